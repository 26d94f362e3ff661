"""The result of a launch."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from aicore_sim.chips import Chip
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import Instruction
from aicore_sim.record.caches import Caches
from aicore_sim.record.cost import Cost
from aicore_sim.record.events import Events
from aicore_sim.record.finding import Finding
from aicore_sim.record.history import History
from aicore_sim.record.sites import Location, stack_of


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
class Run:
    """Numbers, findings and timing of one launch. docs/kernels.md lists the attributes that are public."""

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

    @property
    def time_us(self) -> float:
        return self.cycles / self.chip.clock_mhz

    @property
    def task_us(self) -> float:
        return self.time_us + self.launch_us

    @property
    def instructions(self) -> int:
        return len(self.events)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def stack(self, site: int) -> list[Location]:
        """The user's lines that led to a site, innermost first."""
        return [self.sites[frame] for frame in stack_of(site, self.callers)]

    def issue_cycles(self) -> Array:
        """How long the scalar unit works on each row before it is issued."""
        fixed = np.array([cost.issue for cost in self.costs], np.int64)[self.events.instruction]
        cycles: Array = fixed + np.rint(self.events.steps * self.chip["scalar.step"]).astype(np.int64)
        return cycles

    def __repr__(self) -> str:
        return (
            f"<Run {self.name} on {self.chip.name}: {self.cores} cores, {self.cycles:,} cycles, "
            f"{self.instructions:,} instructions, {len(self.findings)} findings>"
        )

    def _repr_html_(self) -> str:
        facts = {
            "time": f"{self.cycles:,} cycles, {self.time_us:,.2f} µs ({self.task_us:,.2f} µs with the launch)",
            "on": f"{self.cores} of {self.chip.cores} cores of {self.chip.name}, {self.instructions:,} instructions",
            "assumes": str(self.caches),
            "tensors": "; ".join(map(str, self.tensors)),
            "tiling": ", ".join(f"{name}={value}" for name, value in self.tiling.items()),
            "notes": " ".join(self.notes),
        }
        cell = '<td style="text-align: left">'
        rows = "".join(f"<tr><th>{key}</th>{cell}{html.escape(text)}</td></tr>" for key, text in facts.items() if text)
        state = "" if self.complete else " (stopped early)"
        clean = "No findings." if self.options.get("checks", True) else "The checks were off."
        findings = "".join(finding._repr_html_() for finding in self.findings) or clean
        body = f"<b>{html.escape(self.name)}</b>{state}<table>{rows}</table>{findings}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def save(self, path: str | os.PathLike[str]) -> None:
        from aicore_sim.record import storage

        storage.save(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Run:
        from aicore_sim.record import storage

        return storage.load(path)


class KernelError(Exception):
    """The kernel cannot go on. ``run`` holds the findings and the timeline so far."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


class KernelWarning(UserWarning):
    """The kernel ran to its end, but its run holds errors."""


class Stop(BaseException):
    """Unwinds a kernel once a fatal finding is logged. A kernel's own ``except Exception`` must not swallow it."""
