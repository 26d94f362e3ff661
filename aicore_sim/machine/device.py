"""The state of the caches when a launch starts: as the user says, or as earlier launches on a device left them."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.memory import GlobalMemory
from aicore_sim.machine.dma import MemorySystem
from aicore_sim.record.caches import Caches, Resident


class _Held(NamedTuple):
    """Bytes in L2, by their addresses on the host, which stand for those on the device."""

    owner: weakref.ref[Any]  # once it is gone, the addresses may be another array's
    start: int
    stop: int
    dirty: bool


class Device:
    """An NPU that several launches share: each finds in L2 what those before it read and wrote.

    Pass it to each launch as ``device=``, along with the same arrays or views of them.
    """

    def __init__(self) -> None:
        self._held: list[_Held] = []  # oldest first
        self._kernels: list[str] = []  # those that have run, in order of their latest launch

    def _starting(self, kernel: str, gm: GlobalMemory, asked: Caches) -> Caches:
        if not self._kernels:
            return asked
        if asked.state == "warm" or kernel == self._kernels[-1]:
            state = "warm"
        else:
            state = "cold" if kernel in self._kernels else asked.state
        resident = (*_resident(self._held, gm), *asked.resident)
        return Caches(state, _names(resident, gm), resident, shared=True)

    def _finish(self, kernel: str, gm: GlobalMemory, left: Sequence[Resident], capacity: int) -> None:
        """``left`` is what L2 holds of this launch's arrays. Other arrays keep what room remains."""
        self._kernels = [*(other for other in self._kernels if other != kernel), kernel]
        spans = [(_address(data), _address(data) + len(data)) for data in gm.allocations]
        older = [held for held in self._held if held.owner() is not None]
        for start, stop in spans:
            older = [part for held in older for part in _outside(held, start, stop)]
        for number, start, stop, dirty in left:
            base, end = spans[number]
            older.append(_Held(_owner(gm.allocations[number]), base + start, min(base + stop, end), dirty))
        self._held = []
        for held in reversed(older):
            if capacity > 0:
                self._held.append(held._replace(start=max(held.start, held.stop - capacity)))
                capacity -= held.stop - held.start
        self._held.reverse()


def starting_caches(kernel: str, gm: GlobalMemory, state: str, warm: Collection[str], device: Device | None) -> Caches:
    """``warm`` names the arguments that are in L2 whatever the state."""
    if not isinstance(warm, Collection) or not all(isinstance(name, str) for name in warm):
        raise TypeError(f"warm takes the names of tensors, such as ['x'], not a {type(warm).__name__} like this one")
    names = [warm] if isinstance(warm, str) else list(warm)
    if unknown := [name for name in names if name not in gm.names[1:]]:
        raise ValueError(f"warm names {unknown[0]!r}, and the tensors of {kernel} are: {', '.join(gm.names[1:])}")
    chosen = [data for data, name in zip(gm.allocations, gm.names, strict=True) if name in names or state == "warm"]
    resident = _resident(
        [_Held(_owner(data), _address(data), _address(data) + len(data), False) for data in chosen], gm
    )
    asked = Caches(state, () if state == "warm" else _names(resident, gm), resident)
    return asked if device is None else device._starting(kernel, gm, asked)


def leave_caches(kernel: str, gm: GlobalMemory, memory: MemorySystem, device: Device | None) -> None:
    """Hand what a finished launch left in L2 to the next one on its device."""
    if device is not None:
        device._finish(kernel, gm, memory.resident(), memory.l2_bytes)


def overflows(caches: Caches, memory: MemorySystem) -> bool:
    """Whether a warm launch's tensors do not all fit in L2, so that only timing it twice shows which parts stay."""
    held = sum(each.stop - each.start for each in caches.resident)
    return caches.state == "warm" and not caches.shared and held > memory.l2_bytes


def _resident(contents: Sequence[_Held], gm: GlobalMemory) -> tuple[Resident, ...]:
    bases = [(_address(data), len(data)) for data in gm.allocations]
    return tuple(
        Resident(number, max(held.start - base, 0), min(held.stop - base, size), held.dirty)
        for held in contents
        for number, (base, size) in enumerate(bases)
        if held.owner() is not None and size and held.start < base + size and base < held.stop
    )


def _names(resident: Sequence[Resident], gm: GlobalMemory) -> tuple[str, ...]:
    return tuple(dict.fromkeys(gm.names[number] for number in sorted(each.allocation for each in resident)))


def _outside(held: _Held, start: int, stop: int) -> list[_Held]:
    parts = held._replace(stop=min(held.stop, start)), held._replace(start=max(held.start, stop))
    return [part for part in parts if part.start < part.stop]


def _address(data: Array) -> int:
    return int(data.__array_interface__["data"][0])


def _owner(data: Array) -> weakref.ref[Any]:
    while isinstance(data.base, np.ndarray):
        data = data.base
    return weakref.ref(data)
