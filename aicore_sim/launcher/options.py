"""The options of a launch."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass

from aicore_sim.chips import DEFAULT_CHIP, Chip
from aicore_sim.machine.device import Device
from aicore_sim.record.caches import STATES

MAX_INSTRUCTIONS = 10_000_000
MAX_BLOCKS = 2048

_CHOICES = {"order": ("program", "timeline"), "strided": ("copy", "storage"), "caches": tuple(STATES)}


@dataclass(frozen=True)
class _FirstOptions:
    """Those of the first release, which win over a kernel's parameter of the same name."""

    chip: str | os.PathLike[str] | Chip = DEFAULT_CHIP
    cores: int = 1
    auto_sync: bool = True
    values: bool = True
    checks: bool = True
    order: str = "program"
    needless_sync: bool = False
    dirty_mask: bool = False
    max_instructions: int = MAX_INSTRUCTIONS
    progress: Callable[[int], None] | None = None
    operator: str = ""  # the built-in operator that is launching, if one is


@dataclass(frozen=True)
class Options(_FirstOptions):
    """The keywords of ``launch``. A kernel's own parameter wins over those below, so that old programs keep working."""

    strided: str = "copy"
    caches: str = "cold"
    warm: Collection[str] = ()  # the arguments that are in L2, by name
    device: Device | None = None
    history: bool = False
    label_prints: bool = False

    def __post_init__(self) -> None:
        for name, limit in (("cores", MAX_BLOCKS), ("max_instructions", 2**31 - 1)):
            number = getattr(self, name)
            if isinstance(number, bool) or not hasattr(number, "__index__"):
                raise TypeError(f"{name} must be a whole number, not {number!r}")
            if not 1 <= number <= limit:
                raise ValueError(f"{name} must be from 1 to {limit:,}, not {number}")
        if not isinstance(self.device, Device | None):
            raise TypeError(f"device must be an aicore_sim.Device, not {self.device!r}")
        if self.history and (not self.values or self.order != "program"):
            raise ValueError("history follows values in program order: leave out values=False and order='timeline'")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {getattr(self, name)!r}")


FIRST_OPTIONS = frozenset(option.name for option in dataclasses.fields(_FirstOptions))
LATER_OPTIONS = frozenset(option.name for option in dataclasses.fields(Options)) - FIRST_OPTIONS
