"""What the register functions share: loops, and float32 arithmetic on tensors of float32 or float16."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from aicore_sim.library import basic, reg
from aicore_sim.lowering.reg.trace import write_out

NARROWING = reg.CastTrait(layout=reg.RegLayout.ZERO, sat=reg.SatMode.NO_SAT, round_mode=basic.RoundMode.CAST_RINT)


def in_registers(function: Callable[..., None]) -> Callable[..., None]:
    """A register function of its arguments alone. Its Python loops stand for code that is written out in full."""

    @functools.wraps(function)
    def traced(*arguments: Any) -> None:
        write_out()
        function(*arguments)

    return reg.vf(traced, pure=True)


def inner_loop(trips: int) -> Iterable[Any]:
    """A hardware loop, unless it is so short that entering it would cost more than writing it out."""
    return range(trips) if trips <= 4 else reg.loop(trips)


def load_float(value: reg.RegTensor, src: reg.Pointer, mask: reg.MaskReg) -> None:
    """Load 64 elements as float32. Halves are unpacked, one to a lane, and widened."""
    if src.dtype == basic.float32:
        reg.load_align(value, src)
    else:
        halves = value.reinterpret_cast(src.dtype)
        reg.load_align(halves, src, dist=reg.LoadDist.DIST_UNPACK_B16)
        reg.cast(value, halves, mask, reg.CastTrait(layout=reg.RegLayout.ZERO))


def store_float(dst: reg.Pointer, value: reg.RegTensor, mask: reg.MaskReg) -> None:
    """Store the masked lanes of a float32 register, rounding to even and packing if `dst` is narrower."""
    if dst.dtype == basic.float32:
        reg.store_align(dst, value, mask)
    else:
        halves = reg.RegTensor(dst.dtype)
        reg.cast(halves, value, mask, NARROWING)
        reg.store_align(dst, halves, mask, dist=reg.StoreDist.DIST_PACK_B32)


def after_stores() -> None:
    """Loads from here on see what the function has stored so far."""
    reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)


def floats(count: int) -> list[reg.RegTensor]:
    return [reg.RegTensor(basic.float32) for _ in range(count)]


def load_spread(value: reg.RegTensor, src: reg.Pointer) -> None:
    """Fill the register with one element."""
    reg.load_align(value, src, dist=reg.LoadDist[f"DIST_BRC_B{8 * src.dtype.size}"])


def store_first(dst: reg.Pointer, value: reg.RegTensor, mask: reg.MaskReg) -> None:
    """Store the first lane of a float32 register, anywhere."""
    if dst.dtype != basic.float32:
        halves = reg.RegTensor(dst.dtype)
        reg.cast(halves, value, mask, NARROWING)
        value = halves
    reg.store_align(dst, value, mask, dist=reg.StoreDist[f"DIST_FIRST_ELEMENT_B{8 * dst.dtype.size}"])
