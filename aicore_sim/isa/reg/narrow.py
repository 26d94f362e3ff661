"""Storage formats that only the register Cast reads and writes. Each is a table of the values of its codes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from aicore_sim.isa.dtypes import Array, DataType, as_dtype, int4
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.rounding import convert

float4_e2m1 = DataType("float4_e2m1", np.uint8, bits=4)
float4_e1m2 = DataType("float4_e1m2", np.uint8, bits=4)
float8_e8m0 = DataType("float8_e8m0", np.uint8)
hifloat8 = DataType("hifloat8", np.uint8)
complex32 = DataType("complex32", np.uint32)  # it can be moved, and no more

_HIFLOAT8_INF, _HIFLOAT8_NAN = 0x6F, 0x80


def element_type(name: str) -> DataType:
    """Like `as_dtype`, and certain to know the formats above."""
    return int4 if name == "int4x2" else as_dtype(name)


def is_integer(dtype: DataType) -> bool:
    return "int" in dtype.name


def _hifloat8_magnitude(code: int) -> float:
    """A prefix gives the exponent's width; the exponent is sign and magnitude, with a hidden leading one."""
    if code < 8:
        return 2.0 ** (code - 23) if code else 0.0
    width = code // 32 + 1 if code >= 32 else code // 16
    fraction_bits = min(3, 5 - width)
    field = code >> fraction_bits & (1 << width) - 1
    top = 1 << width >> 1
    exponent = (top | field & top - 1) * (-1 if field & top else 1) if width else 0
    return 2.0**exponent * (1 + (code & (1 << fraction_bits) - 1) / (1 << fraction_bits))


_MAGNITUDES = {
    float4_e2m1: np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6]),
    float4_e1m2: np.arange(8) / 4,
    hifloat8: np.array([_hifloat8_magnitude(code) for code in range(128)]),
}
FORMATS = {dtype: np.concatenate([values, -values]) for dtype, values in _MAGNITUDES.items()}
FORMATS[hifloat8][[_HIFLOAT8_INF, _HIFLOAT8_INF | 0x80, _HIFLOAT8_NAN]] = np.inf, -np.inf, np.nan
FORMATS[float8_e8m0] = np.append(2.0 ** np.arange(-127, 128), np.nan)
FORMATS[int4] = np.array([*range(8), *range(-8, 0)])


def decoder(source: DataType, to: DataType) -> Callable[[Array], Array]:
    """From codes to values. A byte of a 4-bit format gives two, the low nibble first."""
    values = FORMATS[source].astype(to.dtype)
    if source.bits == 8:
        return lambda codes: values[codes]
    every_byte = np.arange(256)
    both = values[np.stack([every_byte & 15, every_byte >> 4], axis=1)]
    return lambda codes: both[codes.view(np.uint8)].reshape(len(codes), -1)


def encoder(to: DataType, mode: RoundMode, saturates: bool) -> Callable[[Array], Array]:
    def encode(x: Array) -> Array:
        if to is int4:
            codes = convert(x, int4, mode, wrap=not saturates).view(np.uint8) & 15
        elif to is float8_e8m0:
            exponents = (x.astype(np.float32).view(np.uint32) >> 23).astype(np.uint8)
            codes = np.where(np.isinf(x), np.uint8(0xFE), exponents)
        else:
            codes = _round_to_table(x.astype(np.float64), to, mode, saturates)
        return codes[:, 0::2] | codes[:, 1::2] << 4 if to.bits == 4 else codes

    return encode


def _round_to_table(x: Array, to: DataType, mode: RoundMode, saturates: bool) -> Array:
    by_size = np.argsort(_MAGNITUDES[to])
    sizes = _MAGNITUDES[to][by_size]
    # hifloat8's inf stands where its largest value would be, so rounding overflows into it.
    last = len(sizes) - 1 - (to is hifloat8 and saturates)
    size, negative, nan = np.abs(x), np.signbit(x), np.isnan(x)
    below = np.minimum(np.searchsorted(sizes, size, side="right") - 1, last)
    above = np.minimum(below + 1, last)
    middle = (sizes[below] + sizes[above]) / 2
    if mode in (RoundMode.CAST_FLOOR, RoundMode.CAST_CEIL, RoundMode.CAST_TRUNC):
        up = (size > sizes[below]) & (negative == (mode == RoundMode.CAST_FLOOR)) & (mode != RoundMode.CAST_TRUNC)
    else:
        up = (size > middle) | (size == middle) & ((below % 2 == 1) | (mode == RoundMode.CAST_ROUND))
    codes = by_size[np.where(up, above, below)]
    if to is hifloat8:  # it has one zero, and keeps the other code for NaN
        negative &= codes != 0
    nan_code = _HIFLOAT8_NAN if to is hifloat8 and not saturates else 0
    return np.where(nan, nan_code, codes + negative * len(sizes)).astype(np.uint8)
