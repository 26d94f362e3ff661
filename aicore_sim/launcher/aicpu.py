"""Operators that run on the AI CPU."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import AICPU, COMPUTE, Instruction
from aicore_sim.isa.work import ScalarWork
from aicore_sim.launcher.launching import launch
from aicore_sim.launcher.setup import Setup
from aicore_sim.lowering.callers import Callers
from aicore_sim.lowering.core import current
from aicore_sim.record.run import Run


@dataclass
class _AicpuKernel:
    name: str
    compute: Callable[[], None]
    size: int

    @contextlib.contextmanager
    def bind(self, setup: Setup, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Callable[[], None]]:
        if kwargs:
            raise TypeError(f"{self.name} got an unexpected keyword argument {next(iter(kwargs))!r}")
        work = ScalarWork("aicpu", self.size)
        instruction = Instruction(self.name, AICPU, COMPUTE, work, effect=lambda *_: self.compute())
        site = Callers(setup.sites, stacks=False).site_of(sys._getframe())
        yield lambda: current().port.issue_row(instruction, 0, site, None)


def launch_aicpu(op: str, compute: Callable[[], None], x: Array, y: Array, **options: Any) -> Run:
    """Run an operator on the AI CPU, as one instruction. ``compute`` reads ``x`` and fills in ``y``."""
    return launch(_AicpuKernel(op, compute, x.nbytes + y.nbytes), **options | {"cores": 1})
