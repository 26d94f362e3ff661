"""Casts against exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.rounding import DEFAULT_CTRL, convert

ROUNDERS = {
    RoundMode.CAST_RINT: round,
    RoundMode.CAST_FLOOR: math.floor,
    RoundMode.CAST_CEIL: math.ceil,
    RoundMode.CAST_TRUNC: math.trunc,
    RoundMode.CAST_ROUND: lambda x: math.floor(abs(x) + Fraction(1, 2)) * (1 if x > 0 else -1),
    RoundMode.CAST_ODD: lambda x: x if x.denominator == 1 else (math.floor(abs(x)) | 1) * (1 if x > 0 else -1),
}
FORMATS = {dt.float16: (11, -14), dt.bfloat16: (8, -126), dt.float32: (24, -126)}  # precision, least exponent
modes = st.sampled_from(list(ROUNDERS))


def exactly(value, target, mode):
    precision, exponent = FORMATS[target]
    while abs(value) >= Fraction(2) ** (exponent + 1):
        exponent += 1
    unit = Fraction(2) ** (exponent + 1 - precision)
    return float(ROUNDERS[mode](value / unit) * unit)


# Few significant bits make ties common.
near_ties = st.builds(math.ldexp, st.integers(-8191, 8191), st.integers(-40, 2))


@given(st.floats(-65000, 65000, width=32) | near_ties, st.sampled_from([dt.float16, dt.bfloat16]), modes)
def test_narrowing_floats(value, target, mode):
    assert float(convert(np.array([value], np.float32), target, mode)[0]) == exactly(Fraction(value), target, mode)


@given(st.builds(lambda high, low: (high << 36) + low, st.integers(-(2**26), 2**26), st.integers(-2, 2)), modes)
def test_int64_to_float_rounds_once(value, mode):
    assert float(convert(np.array([value]), dt.float32, mode)[0]) == exactly(Fraction(value), dt.float32, mode)


@given(
    st.floats(width=32, allow_nan=False, allow_infinity=False) | near_ties,
    st.sampled_from([dt.uint8, dt.int32, dt.int64]),
    modes,
)
def test_floats_to_integers_saturate(value, target, mode):
    limits = np.iinfo(target.dtype)
    expected = min(max(ROUNDERS[mode](Fraction(value)), limits.min), limits.max)
    assert int(convert(np.array([value], np.float32), target, mode)[0]) == expected


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (RoundMode.CAST_RINT, [np.inf, -np.inf]),
        (RoundMode.CAST_TRUNC, [65504, -65504]),
        (RoundMode.CAST_FLOOR, [65504, -np.inf]),
        (RoundMode.CAST_CEIL, [np.inf, -65504]),
    ],
)
def test_overflow_follows_the_direction_of_rounding(mode, expected):
    with np.errstate(over="ignore"):
        assert convert(np.array([1e6, -1e6], np.float32), dt.float16, mode).tolist() == expected


def test_wrapping_keeps_the_low_bits_but_not_of_infinity():
    values = np.array([257, -1, np.inf, np.nan], np.float32)
    assert convert(values, dt.uint8, RoundMode.CAST_TRUNC, wrap=True).tolist() == [1, 255, 255, 0]


def test_saturating_float8_stops_at_its_largest_value():
    values = np.array([1000, -np.inf], np.float32)
    assert convert(values, dt.float8_e4m3fn, RoundMode.CAST_RINT, keep_inf=False).tolist() == [448, -448]


def test_max_and_min_order_the_zeros_and_pass_nan():
    a, b = np.array([-0.0, 0.0, np.nan], np.float32), np.array([0.0, -0.0, 1], np.float32)
    assert np.signbit(ops.maximum(a, b)[:2]).tolist() == [False, False]
    assert np.signbit(ops.minimum(a, b)[:2]).tolist() == [True, True]
    assert np.isnan(ops.maximum(a, b)[2])


def test_only_3510_flushes_a_subnormal_exponential():
    x = np.array([-90], np.float32)
    assert ops.arithmetic(ops.EXP, dt.float32, DEFAULT_CTRL, False)(x)[0] == np.float32(math.exp(-90))
    assert ops.arithmetic(ops.EXP, dt.float32, DEFAULT_CTRL, True)(x)[0] == 0
