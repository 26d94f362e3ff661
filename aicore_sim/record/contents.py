"""What a run holds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import msgspec

from aicore_sim.chips import Chip
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import Instruction
from aicore_sim.record.caches import Caches
from aicore_sim.record.cost import Cost
from aicore_sim.record.events import Events
from aicore_sim.record.finding import Finding
from aicore_sim.record.history import History
from aicore_sim.record.sites import Location


class Buffer(msgspec.Struct, frozen=True):
    """A piece of the unified buffer that a kernel set aside: ``count`` slots of ``size`` bytes from ``start``."""

    core: int
    start: int
    size: int
    count: int
    owner: str  # TQue, TBuf, TBufPool or LocalTensor
    position: str  # such as VECIN
    site: int


class Tensor(msgspec.Struct, frozen=True):
    """An argument, as it lay in global memory."""

    name: str
    address: int  # of its first element
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes

    def __str__(self) -> str:
        return f"{self.name} {self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(eq=False, repr=False)
class Contents:
    """The fields of a `Run`, apart from its methods, which need the file format that needs these."""

    name: str
    chip: Chip
    cores: int
    cycles: int  # of the slowest core
    launch_us: float  # what the task takes beyond that
    events: Events
    templates: list[Instruction]
    costs: list[Cost]  # one for each template
    sites: list[Location]  # the innermost line of each; several may share one
    sources: dict[str, str]
    buffers: list[Buffer] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    outputs: dict[str, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # caveats about the result, such as assumed timings
    options: dict[str, Any] = field(default_factory=dict)  # auto_sync, values, checks and order
    complete: bool = True  # False when a KernelError stopped it
    callers: list[int] = field(default_factory=list)  # the site that called each site; empty if not recorded
    gm_names: list[str] = field(default_factory=list)  # by allocation number; empty if not recorded
    tensors: list[Tensor] = field(default_factory=list)  # the arguments; empty if not recorded
    tiling: dict[str, Any] = field(default_factory=dict)  # what an operator's host code chose
    history: History | None = None  # with history=True; it is not saved
    caches: Caches = field(default_factory=Caches)  # what the timing assumes that they held at the start
