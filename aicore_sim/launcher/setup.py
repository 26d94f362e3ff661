"""What a kernel and the launcher know of each other."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from aicore_sim.chips import Chip
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.memory import ALLOCATION_SHIFT, GlobalMemory
from aicore_sim.launcher.arrays import HostArrays
from aicore_sim.lowering.tensors import GlobalAddress
from aicore_sim.record.sites import Sites


@dataclass
class Setup:
    """What a kernel may prepare before the cores start."""

    chip: Chip
    cores: int
    auto_sync: bool
    values: bool
    arrays: HostArrays
    sites: Sites = field(default_factory=Sites)
    tiling: dict[str, Any] = field(default_factory=dict)  # for `Run.tiling`

    @property
    def gm(self) -> GlobalMemory:
        return self.arrays.gm

    def map(
        self, array: Array, name: str, fresh: bool = False, result: bool = False, spare: bool = False
    ) -> GlobalAddress:
        """Put an array into global memory. If the kernel writes to it, it is listed in ``Run.outputs``.
        ``fresh`` says that we allocated it and nobody has written it yet, and ``result`` that it is an output,
        which the kernel may skip if it is ``spare``."""
        dtype = as_dtype(array.dtype)
        address = self.arrays.place(array, name, fresh)
        if fresh and result:
            self.gm.results.add(address >> ALLOCATION_SHIFT)
            if spare:
                self.gm.spare.add(address >> ALLOCATION_SHIFT)
        return GlobalAddress(address, dtype)


class Kernel(Protocol):
    """One that takes keywords also has ``takes(name, chip)``, which says whether a parameter has that name."""

    @property
    def name(self) -> str: ...

    def bind(
        self, setup: Setup, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> contextlib.AbstractContextManager[Callable[[], None]]:
        """Map the arguments and give the function that each core runs."""
