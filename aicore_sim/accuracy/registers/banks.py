"""The vendor's bank-conflict sample for architecture 3510: one short function, called again and again."""

from __future__ import annotations

from collections.abc import Callable

from aicore_sim import asc
from aicore_sim.accuracy.registers.loops import LANES, floats_at, registers
from aicore_sim.asc import reg

CALLS = 3  # the sample makes 1000; every call after the first takes the same time
_VECTORS = 64
_FLOATS_PER_BLOCK = 8


@reg.vf
def add(a: reg.Pointer, b: reg.Pointer, c: reg.Pointer, together: int, chain: int = 0) -> None:
    """c = a + b. A trip handles `together` vectors, and first adds a scalar to a, `chain` times."""
    mask = reg.create_mask(asc.float32)
    trips = _VECTORS // together
    lefts, rights = registers(together), registers(together)
    for i in reg.loop(trips):
        offsets = [(i + part * trips) * LANES for part in range(together)]
        for left, right, offset in zip(lefts, rights, offsets, strict=True):
            reg.load_align(left, a + offset)
            reg.load_align(right, b + offset)
        for left, right in zip(lefts, rights, strict=True):
            for _ in reg.loop(chain):
                reg.adds(left, left, 1.0, mask)
            reg.add(left, left, right, mask)
        for left, offset in zip(lefts, offsets, strict=True):
            reg.store_align(c + offset, left, mask)


@reg.vf
def gather_and_scatter(a: reg.Pointer, b: reg.Pointer, c: reg.Pointer) -> None:
    mask = reg.create_mask(asc.float32)
    index, value = reg.RegTensor(asc.uint32), reg.RegTensor(asc.float32)
    for i in reg.loop(4):
        reg.load_align(index, a.reinterpret_cast(asc.uint32) + i * LANES)
        reg.gather(value, b, index, mask)
        reg.adds(value, value, 1.0, mask)
        reg.scatter(c, value, index, mask)


@reg.vf
def strided(a: reg.Pointer, _: reg.Pointer, c: reg.Pointer, load: tuple[int, int], store: tuple[int, int]) -> None:
    """`load` and `store` are each a block stride and the step from trip to trip, in blocks."""
    mask = reg.create_mask(asc.float32)
    (value,) = registers(1)
    for i in reg.loop(8):
        reg.load_align(value, a + i * load[1] * _FLOATS_PER_BLOCK, mask, block_stride=load[0])
        reg.adds(value, value, 0.0, mask)
        reg.store_align(c + i * store[1] * _FLOATS_PER_BLOCK, value, mask, block_stride=store[0])


@asc.jit
def bank_kernel(function: Callable[..., None], b: int, c: int, arguments: tuple[object, ...]) -> None:
    buffers = [floats_at(address, _VECTORS * LANES) for address in (0, b, c)]
    for _ in range(CALLS):
        function(*buffers, *arguments)
