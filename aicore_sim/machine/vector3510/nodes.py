"""The form that is scheduled: hardware instructions in the order that the compiler emits them."""

from __future__ import annotations

from typing import NamedTuple

from aicore_sim.machine.vector3510.banks import BankUse
from aicore_sim.machine.vector3510.unit import LOAD, STORE, TimingClass


class Fence(NamedTuple):
    """A memory barrier: later accesses by the `holds` units wait for earlier ones by the `awaits` units."""

    awaits: tuple[int, ...]
    holds: tuple[int, ...]


STORE_TO_LOAD = Fence((STORE,), (LOAD,))


class Node(NamedTuple):
    operation: TimingClass
    sources: tuple[int, ...]  # the earlier nodes whose results it reads, each once
    register: bool  # its result takes a vector register
    memory: BankUse | None = None  # None also for a gather or scatter, whose addresses are data
    fence: Fence | None = None
    enters_loop: bool = False
    step: int = -1  # the static step of the register function that it comes from
    site: int = -1
    spill: bool = False  # the compiler added it for want of registers
