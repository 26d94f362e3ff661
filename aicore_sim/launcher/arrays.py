"""Place the host's arrays in global memory. Arrays that overlap on the host overlap there too."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.memory import ALLOCATION_SHIFT, GlobalMemory
from aicore_sim.launcher.aliases import Aliases
from aicore_sim.record.run import Tensor

_MOST_WORK = 100_000  # for NumPy's exact test of overlap, which can take exponential time

_Identity = tuple[int, tuple[int, ...], tuple[int, ...], int, bool]


def as_array(value: Any, name: str) -> Array | None:
    """A NumPy array as it is, a torch tensor as an array that shares its memory, and None for anything else."""
    if isinstance(value, np.ndarray):
        return value
    torch = sys.modules.get("torch")  # no dependency: whoever holds one of its tensors has imported it
    if torch is None or not isinstance(value, torch.Tensor):
        return None
    if value.device.type != "cpu":
        raise ValueError(f"{name} is a tensor on {value.device}; the simulator takes CPU tensors")
    dtype = as_dtype(str(value.dtype).removeprefix("torch."))
    # NumPy lacks some of torch's types, so the bits travel as integers of the same width.
    bits: Array = value.detach().view(getattr(torch, f"int{8 * dtype.size}")).numpy()
    return bits.view(dtype.dtype)


def arrays_in(values: Iterable[Any]) -> Iterator[Array]:
    """Also those inside tuples, lists and dicts. One that cannot be taken is left for the kernel to refuse by name."""
    for value in values:
        if type(value) in (tuple, list, dict):
            yield from arrays_in(value.values() if isinstance(value, dict) else value)
            continue
        try:
            array = as_array(value, "")
        except (TypeError, ValueError):
            continue
        if array is not None:
            yield array


class _Placed(NamedTuple):
    name: str
    address: int
    host: Array
    contents: Array  # the host's array, or a dense copy to write back
    strides: tuple[int, ...]  # as the kernel sees it


class HostArrays:
    def __init__(self, given: Iterable[Array] = (), real_storage: bool = False) -> None:
        """``given`` are the arrays that may overlap. With ``real_storage``, a strided view is not copied."""
        self.gm = GlobalMemory()
        self.aliases = Aliases(self.gm)
        self._real_storage = real_storage
        self._placed: dict[_Identity, _Placed] = {}
        self._copied: list[str] = []  # the names of the strided views
        self._regions: dict[_Identity, Array] = {}  # the bytes in which an array lies, unless it has them to itself
        self._region_addresses: dict[int, int] = {}
        spans = {_identity(array): self._span(array) for array in given if array.size}
        for group in _overlapping(spans):
            if len(group) > 1:
                self._regions |= dict.fromkeys(group, _bytes_around([spans[member] for member in group]))

    def place(self, array: Array, name: str, fresh: bool) -> int:
        """The address of the array's first element."""
        identity = _identity(array)
        if identity in self._placed and array.size:
            return self._placed[identity].address
        region, contents, seen = self._regions.get(identity), array, array
        if region is None and (span := self._span(array)) is not array:
            region = span
        if self._is_copied(array):
            seen = np.array(array, array.dtype.newbyteorder("="), order="C")
            seen.flags.writeable = array.flags.writeable or region is not None
            self._copied += [name] * (not array.flags.c_contiguous)
            address = self.gm.add(seen, name)
            if region is None:
                contents = seen
            else:
                self.aliases.add(address, array, self._within(region, array, name))
        else:
            address = self.gm.add(array, name, fresh) if region is None else self._within(region, array, name)
        key = identity if array.size else (address, *identity[1:])
        self._placed[key] = _Placed(name, address, array, contents, seen.strides)
        return address

    def tensors(self) -> list[Tensor]:
        return [Tensor(p.name, p.address, p.host.dtype.name, p.host.shape, p.strides) for p in self._placed.values()]

    def notes(self) -> list[str]:
        return [
            f"{name} is a strided view, and the kernel got a dense copy of it. An NPU would get the view's storage: "
            "pass strided='storage' (--strided storage) for that."
            for name in self._copied
        ]

    def collect(self) -> dict[str, Array]:
        """Write the dense copies back, and return the arrays that the kernel wrote, or was meant to."""
        numbers = self.gm.written | self.gm.results
        written = [each for each in self._placed.values() if each.address >> ALLOCATION_SHIFT in numbers]
        for each in written:
            if each.contents is not each.host:
                each.host[...] = each.contents
        return {each.name: each.contents for each in written}

    def release(self) -> None:
        """The machine's objects refer to each other, so only a late garbage collection would free the user's arrays."""
        for holder in (self.gm.allocations, self._placed, self._regions):
            holder.clear()

    def _is_copied(self, array: Array) -> bool:
        return not array.dtype.isnative or not (array.flags.c_contiguous or self._real_storage)

    def _span(self, array: Array) -> Array:
        """What the kernel can reach through this array."""
        if array.flags.c_contiguous or self._is_copied(array):
            return array
        owner: Any = array
        while getattr(owner, "base", None) is not None and hasattr(owner.base, "__array_interface__"):
            owner = owner.base
        if hasattr(getattr(owner, "base", None), "untyped_storage"):
            storage = owner.base.untyped_storage()
            return _bytes_at(storage.data_ptr(), storage.nbytes(), [array])
        low, high = byte_bounds(np.asarray(owner))
        return _bytes_at(low, high - low, [array])

    def _within(self, region: Array, array: Array, name: str) -> int:
        start = _start(region)
        if start not in self._region_addresses:
            self._region_addresses[start] = self.gm.add(region, name)
        else:
            self.gm.names[self._region_addresses[start] >> ALLOCATION_SHIFT] += f"/{name}"
        return self._region_addresses[start] + _start(array) - start


def _start(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _identity(array: Array) -> _Identity:
    return _start(array), array.shape, array.strides, array.itemsize, array.dtype.isnative


def _overlapping(spans: dict[_Identity, Array]) -> list[list[_Identity]]:
    """Groups of arrays that are linked by shared bytes."""
    bounds = {identity: byte_bounds(span) for identity, span in spans.items()}
    groups = {identity: [identity] for identity in spans}
    reaching: list[_Identity] = []
    for identity in sorted(spans, key=bounds.__getitem__):
        reaching = [other for other in reaching if bounds[other][1] > bounds[identity][0]]
        for other in reaching:
            if groups[other] is not groups[identity] and _share_bytes(spans[other], spans[identity]):
                merged = groups[other] + groups[identity]
                groups |= dict.fromkeys(merged, merged)
        reaching.append(identity)
    return list({id(group): group for group in groups.values()}.values())


def _share_bytes(first: Array, second: Array) -> bool:
    try:
        return np.shares_memory(first, second, _MOST_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _bytes_around(arrays: list[Array]) -> Array:
    lows, highs = zip(*map(byte_bounds, arrays), strict=True)
    return _bytes_at(min(lows), max(highs) - min(lows), arrays)


def _bytes_at(start: int, size: int, owners: list[Array]) -> Array:
    read_only = not any(owner.flags.writeable for owner in owners)
    interface = {"data": (start, read_only), "shape": (size,), "typestr": "|u1", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owners=owners))
