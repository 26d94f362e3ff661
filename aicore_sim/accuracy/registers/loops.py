"""Single loops that were timed on the vendor's simulator. Each function is one trip, at the given pointers."""

from __future__ import annotations

from collections.abc import Callable

from aicore_sim import asc
from aicore_sim.asc import reg

LANES = 64
VECTOR_BYTES = 256
_SPACING = 0x2000  # buffers start at multiples of this, so all in the same bank
_CONSTANT = 0.5  # scalar operands do not affect the time

Trip = Callable[..., None]


def registers(count: int) -> list[reg.RegTensor]:
    return [reg.RegTensor(asc.float32) for _ in range(count)]


def gelu_polynomial(mask: reg.MaskReg, source: reg.Pointer, result: reg.Pointer) -> None:
    x, half, clipped, square, top, bottom, y = registers(7)
    reg.load_align(x, source)
    reg.muls(half, x, _CONSTANT, mask)
    reg.muls(clipped, x, _CONSTANT, mask)
    reg.mins(clipped, clipped, _CONSTANT, mask)
    reg.maxs(clipped, clipped, _CONSTANT, mask)
    reg.mul(square, clipped, clipped, mask)
    reg.muls(top, square, _CONSTANT, mask)
    for factor in (square, square, square, square, clipped):
        reg.adds(top, top, _CONSTANT, mask)
        reg.mul(top, top, factor, mask)
    reg.adds(bottom, square, _CONSTANT, mask)
    for _ in range(4):
        reg.mul(bottom, bottom, square, mask)
        reg.adds(bottom, bottom, _CONSTANT, mask)
    reg.div(bottom, top, bottom, mask)
    reg.adds(bottom, bottom, _CONSTANT, mask)
    reg.mul(y, bottom, half, mask)
    reg.store_align(result, y, mask)


def gelu_exponential(mask: reg.MaskReg, source: reg.Pointer, result: reg.Pointer) -> None:
    x, size, top, bottom, difference = registers(5)
    reg.load_align(x, source)
    reg.abs(size, x, mask)
    reg.muls(bottom, size, _CONSTANT, mask)
    reg.muls(top, x, _CONSTANT, mask)
    reg.exp(top, top, mask)
    reg.mul(top, x, top, mask)
    reg.sub(difference, x, size, mask)
    reg.mul(top, difference, top, mask)
    reg.exp(bottom, bottom, mask)
    reg.adds(bottom, bottom, _CONSTANT, mask)
    reg.div(top, top, bottom, mask)
    reg.store_align(result, top, mask)


def silu(mask: reg.MaskReg, source: reg.Pointer, result: reg.Pointer) -> None:
    x, bottom, top = registers(3)
    reg.load_align(x, source)
    reg.muls(bottom, x, _CONSTANT, mask)
    reg.exp(bottom, bottom, mask)
    reg.adds(bottom, bottom, _CONSTANT, mask)
    reg.muls(top, x, _CONSTANT, mask)
    reg.adds(top, top, _CONSTANT, mask)
    reg.div(top, top, bottom, mask)
    reg.mul(top, x, top, mask)
    reg.store_align(result, top, mask)


def online_update(mask: reg.MaskReg, *buffers: reg.Pointer) -> None:
    """The running maximum and sum of an online softmax."""
    old_max, new_max, old_sum, new_sum, both_max, old_scale, new_scale, both_sum = buffers
    old, new, top, left, right = registers(5)
    reg.load_align(old, old_max)
    reg.load_align(new, new_max)
    reg.max(top, old, new, mask)
    reg.store_align(both_max, top, mask)
    for value, scale in ((old, old_scale), (new, new_scale)):
        reg.sub(value, value, top, mask)
        reg.exp(value, value, mask)
        reg.store_align(scale, value, mask)
    for term, total, value in ((left, old_sum, old), (right, new_sum, new)):
        reg.load_align(term, total)
        reg.mul(term, value, term, mask)
    reg.add(left, left, right, mask)
    reg.store_align(both_sum, left, mask)


def fan_out(mask: reg.MaskReg, source: reg.Pointer, result: reg.Pointer) -> None:
    x, a, b, c, d = registers(5)
    reg.load_align(x, source)
    for branch in (a, b, c, d):
        reg.adds(branch, x, _CONSTANT, mask)
    reg.add(a, a, b, mask)
    reg.add(c, c, d, mask)
    reg.add(a, a, c, mask)
    reg.store_align(result, a, mask)


def shared_operand(mask: reg.MaskReg, first: reg.Pointer, result: reg.Pointer, second: reg.Pointer) -> None:
    x, y, a, b = registers(4)
    reg.load_align(x, first)
    reg.load_align(y, second)
    for branch in (a, b):
        reg.adds(branch, x, _CONSTANT, mask)
    for branch in (a, b):
        reg.add(branch, branch, y, mask)
    reg.add(a, a, b, mask)
    reg.store_align(result, a, mask)


def add_chain(length: int) -> Trip:
    def trip(mask: reg.MaskReg, *buffers: reg.Pointer) -> None:
        (x,) = registers(1)
        for source, result in zip(buffers[::2], buffers[1::2], strict=True):
            reg.load_align(x, source)
            for _ in range(length):
                reg.adds(x, x, _CONSTANT, mask)
            reg.store_align(result, x, mask)

    return trip


def exp_chain(mask: reg.MaskReg, source: reg.Pointer, result: reg.Pointer) -> None:
    (x,) = registers(1)
    reg.load_align(x, source)
    for _ in range(512):
        reg.exp(x, x, mask)
    reg.store_align(result, x, mask)


def floats_at(address: int, count: int) -> asc.LocalTensor:
    return asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, address, count)


@asc.jit
def loop_kernel(trip: Trip, buffers: int, trips: int, unroll: int, loops: int) -> None:
    """One call of one function. With several loops, each reads what the one before it wrote."""
    spacing = (trips * VECTOR_BYTES + _SPACING - 1) // _SPACING * _SPACING
    with reg.scope():
        pointers = [reg.pointer(floats_at(number * spacing, trips * LANES)) for number in range(buffers)]
        mask = reg.create_mask(asc.float32)
        for number in range(loops):
            if number:
                reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
                pointers.reverse()
            for i in reg.loop(trips, unroll=unroll):
                trip(mask, *(pointer + i * LANES for pointer in pointers))
