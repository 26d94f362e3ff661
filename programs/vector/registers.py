"""What the register functions share: loops, and float32 arithmetic on tensors of float32 or float16."""

from collections.abc import Iterable
from typing import Any

from aicore_sim import asc
from aicore_sim.asc import reg


def inner_loop(trips: int) -> Iterable[Any]:
    """A hardware loop, unless it is so short that entering it would cost more than writing it out."""
    return range(trips) if trips <= 4 else reg.loop(trips)


def load_float(value: reg.RegTensor, src: reg.Pointer, mask: reg.MaskReg) -> None:
    """Load 64 elements as float32. Halves are unpacked, one to a lane, and widened."""
    if src.dtype == asc.float32:
        reg.load_align(value, src)
    else:
        halves = value.reinterpret_cast(src.dtype)
        reg.load_align(halves, src, dist=reg.LoadDist.DIST_UNPACK_B16)
        reg.cast(value, halves, mask, reg.CastTrait(layout=reg.RegLayout.ZERO))


def store_float(dst: reg.Pointer, value: reg.RegTensor, mask: reg.MaskReg) -> None:
    """Store the masked lanes of a float32 register, rounding to even and packing if `dst` is narrower."""
    if dst.dtype == asc.float32:
        reg.store_align(dst, value, mask)
    else:
        halves = reg.RegTensor(dst.dtype)
        trait = reg.CastTrait(layout=reg.RegLayout.ZERO, sat=reg.SatMode.NO_SAT, round_mode=asc.RoundMode.CAST_RINT)
        reg.cast(halves, value, mask, trait)
        reg.store_align(dst, halves, mask, dist=reg.StoreDist.DIST_PACK_B32)
