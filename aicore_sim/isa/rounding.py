"""Conversions between element types, and the control bits that decide what happens out of range."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Final

import ml_dtypes
import numpy as np

from aicore_sim.isa.dtypes import Array, DataType, float32, int4
from aicore_sim.isa.enums import RoundMode

# Bits of the CTRL register.
KEEP_INF: Final = 1 << 48  # clear: 16-bit float results saturate, and NaN becomes 0
SATURATE_INTEGERS: Final = 1 << 53
WRAP_CASTS: Final = 1 << 59
GLOBAL_SATURATION: Final = 1 << 60  # set: the bits above override a register cast's own trait
DEFAULT_CTRL: Final = KEEP_INF | GLOBAL_SATURATION


def _ties_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _to_odd(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where((whole != x) & (whole % 2 == 0), whole + np.sign(x), whole)


_TO_INTEGRAL: dict[RoundMode, Callable[[Array], Array]] = {
    RoundMode.CAST_NONE: np.rint,
    RoundMode.CAST_RINT: np.rint,
    RoundMode.CAST_FLOOR: np.floor,
    RoundMode.CAST_CEIL: np.ceil,
    RoundMode.CAST_ROUND: _ties_away,
    RoundMode.CAST_TRUNC: np.trunc,
    RoundMode.CAST_ODD: _to_odd,
}


def to_integral(x: Array, mode: RoundMode) -> Array:
    """Round floats to whole numbers, keeping their type."""
    return _TO_INTEGRAL[mode](x.astype(np.float32) if x.itemsize < 4 else x).astype(x.dtype, copy=False)


def saturate(x: Array) -> Array:
    """What saturating mode makes of a float result: the largest finite value for inf, and 0 for NaN."""
    largest = float(ml_dtypes.finfo(x.dtype).max)
    return np.nan_to_num(x.astype(np.float32), nan=0.0, posinf=largest, neginf=-largest).astype(x.dtype)


def flush_subnormals(x: Array) -> Array:
    """Subnormals become zeros of the same sign."""
    unsigned, signed, sign, normal = _bit_fields(x.dtype)
    bits = np.asarray(x).view(unsigned)
    if not bits.size or np.minimum.reduce(bits.view(signed), None) >= normal:  # all are positive
        return x
    sizes = np.bitwise_and(bits, ~sign)
    if np.minimum.reduce(sizes, None) >= normal:
        return x
    return np.where(sizes < normal, bits & sign, bits).view(x.dtype)


@functools.cache
def _bit_fields(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], np.dtype[Any], Any, int]:
    """A float's type as unsigned and as signed bits, its sign bit, and the bits of its smallest normal number."""
    unsigned, signed = np.dtype(f"u{dtype.itemsize}"), np.dtype(f"i{dtype.itemsize}")
    return unsigned, signed, unsigned.type(1 << 8 * dtype.itemsize - 1), 1 << ml_dtypes.finfo(dtype).nmant


def convert(x: Array, to: DataType, mode: RoundMode, *, wrap: bool = False, keep_inf: bool = True) -> Array:
    """Cast. Integer results saturate unless ``wrap``; narrow float results overflow to inf if ``keep_inf``.
    An int4 result is one value per int8, not yet packed."""
    if to.is_int():
        return _to_integer(x, to, mode, wrap)
    if not keep_inf and to.size == 1:  # e4m3 has no inf, so it would overflow to NaN, which saturates to 0
        largest = float(ml_dtypes.finfo(to.dtype).max)
        x = np.clip(x.astype(np.float32), -largest, largest)
    result = _to_float(x, to, mode)
    if to.dtype.kind != "f" and (np.isinf(result) & np.isfinite(x)).any():
        np.multiply(np.finfo(np.float32).max, 2)  # ml_dtypes overflows silently, and the checker listens for the flag
    return result if keep_inf or to.size >= 4 else saturate(result)


def _to_integer(x: Array, to: DataType, mode: RoundMode, wrap: bool) -> Array:
    low, high = (-8, 7) if to is int4 else (int(np.iinfo(to.dtype).min), int(np.iinfo(to.dtype).max))
    if x.dtype.kind in "iu":
        own = np.iinfo(x.dtype)
        return (x if wrap else np.clip(x, max(low, own.min), min(high, own.max))).astype(to.dtype)
    whole = _TO_INTEGRAL[mode](x.astype(np.float64))
    above, below = whole >= float(high + 1), whole < low
    if wrap:
        finite = np.isfinite(whole)
        above, below = above & ~finite, below & ~finite
        low_bits = np.abs(np.fmod(np.where(finite, whole, 0), 2.0**64)).astype(np.uint64)
        result = np.where(whole < 0, ~low_bits + np.uint64(1), low_bits).astype(to.dtype)
    else:
        result = np.where(above | below | np.isnan(whole), 0, whole).astype(to.dtype)
    result[above], result[below] = high, low
    return result


def _to_float(x: Array, to: DataType, mode: RoundMode) -> Array:
    if x.dtype == to.dtype:
        return to_integral(x, mode)
    nearest = mode <= RoundMode.CAST_RINT
    if to.size >= 4 and x.itemsize < to.size:  # exact
        return x.astype(to.dtype)
    if nearest and x.dtype == float32.dtype:
        return x.astype(to.dtype)
    info = ml_dtypes.finfo(to.dtype)
    exact = _as_float64(x)
    # Count in units of the result's last place, round that count, and scale back. Every step is exact.
    last_place = np.maximum(np.frexp(exact)[1] - 1, info.minexp) - info.nmant
    rounded = np.ldexp(_TO_INTEGRAL[mode](np.ldexp(exact, -last_place)), last_place)
    if not nearest and mode != RoundMode.CAST_ROUND:  # rounding towards zero stops at the largest finite value
        largest = float(info.max)
        low = -np.inf if mode == RoundMode.CAST_FLOOR else -largest
        high = np.inf if mode == RoundMode.CAST_CEIL else largest
        rounded = np.where(np.isfinite(exact), np.clip(rounded, low, high), exact)
    result: Array = rounded.astype(to.dtype)
    return result


def _as_float64(x: Array) -> Array:
    if x.dtype.kind in "iu" and x.itemsize == 8:
        # Too wide for float64: fold the low bits into a sticky bit, so that the second rounding is still right.
        low = x & x.dtype.type(0x7FF)
        sticky = (x - low) | ((low != 0).astype(x.dtype) << x.dtype.type(11))
        x = np.where(np.abs(x.astype(np.float64)) >= 2.0**53, sticky, x)
    return x.astype(np.float64)
