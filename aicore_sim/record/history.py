"""What ``history=True`` keeps: enough to run any one core's effects again, without the kernel or the other cores."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import Effect, Instruction


class Applied(NamedTuple):
    """A row whose effect was applied."""

    turn: int  # its place among those of all cores
    row: int  # in its core's stream
    instruction: Instruction
    address: int
    site: int
    value: Any  # its run-time scalars
    result: Any  # what a scalar read gave the kernel
    loaded: tuple[Array, ...]  # the bytes of each of its reads of global memory
    registers: bytes  # the special registers after it


@dataclass
class History:
    cores: list[list[Applied]]
    sizes: list[int]  # of the allocations in global memory
    effects: dict[Instruction, Effect] = field(default_factory=dict)  # a finished run's templates have lost theirs
