"""The result of a launch."""

from __future__ import annotations

import html
import os

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.record import storage
from aicore_sim.record.contents import Buffer, Contents, Tensor
from aicore_sim.record.finding import Finding
from aicore_sim.record.sites import Location, stack_of

__all__ = ["Buffer", "KernelError", "KernelWarning", "Run", "Stop", "Tensor"]


class Run(Contents):
    """Numbers, findings and timing of one launch. docs/kernels.md lists the attributes that are public."""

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
        """Write the run to one file, which `Run.load` and the commands open."""
        storage.save(self, path)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Run:
        """Read a saved run. A file that is damaged, newer or of another kind raises ValueError."""
        return Run(**vars(storage.load(path)))


class KernelError(Exception):
    """The kernel cannot go on. ``run`` holds the findings and the timeline so far."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


class KernelWarning(UserWarning):
    """The kernel ran to its end, but its run holds errors."""


class Stop(BaseException):
    """Unwinds a kernel once a fatal finding is logged. A kernel's own ``except Exception`` must not swallow it."""
