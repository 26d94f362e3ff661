"""The element-wise library functions, as arithmetic that the vector unit has instructions for.

There are no branches: a choice is a product with a 0-or-1 value, so both sides must stay finite.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from aicore_sim.library import basic
from aicore_sim.library.steps.expression import Term, Value, as_value, binary

_LEAST_NORMAL = 2.0**-126
# The vendor's rational approximation of erf(x) / x, in powers of x * x (asc-devkit, impl/adv_api/detail/math/erf).
_ERF_ABOVE = (29639.384698, 5063.7915060, 1393.8061484, 101.62808918, 7.5517016694, 0.053443748819)
_ERF_BELOW = (26267.224157, 13243.365831, 3023.1248150, 398.56963806, 31.212858877, 1)


def _sqrt(x: Value) -> Value:
    return Value("sqrt", x)


def _min(x: Value, y: Term) -> Value:
    return binary("min", x, y)


def _max(x: Value, y: Term) -> Value:
    return binary("max", x, y)


def _is_positive(x: Value) -> Value:
    return _min(_max(ceil(x), 0), 1)


def _is_odd(whole: Value) -> Value:
    return whole - 2 * floor(0.5 * whole)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Coefficients from the constant term up."""
    total = x if coefficients[-1] == 1 else x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


def _fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    """The polynomial through the function's values at the Chebyshev points of an interval."""
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, (low, high))
    return [float(coefficient) for coefficient in series.convert(kind=np.polynomial.Polynomial).coef]


def ceil(x: Value) -> Value:
    return Value("round", x, basic.RoundMode.CAST_CEIL)


def floor(x: Value) -> Value:
    return Value("round", x, basic.RoundMode.CAST_FLOOR)


def trunc(x: Value) -> Value:
    return Value("round", x, basic.RoundMode.CAST_TRUNC)


def rint(x: Value) -> Value:
    return Value("round", x, basic.RoundMode.CAST_RINT)


def frac(x: Value) -> Value:
    return x - trunc(x)


def fmod(x: Value, y: Value) -> Value:
    return x - trunc(x / y) * y


def fma(x: Value, y: Value, z: Value) -> Value:
    return x * y + z


def sign(x: Value) -> Value:
    """By way of integers, where NaN becomes 0."""
    above = Value("whole", _min(_max(x, 0), 1), basic.RoundMode.CAST_CEIL)
    return above + Value("whole", _max(_min(x, 0), -1), basic.RoundMode.CAST_FLOOR)


def whole_sign(x: Value) -> Value:
    return _max(_min(x, 1), -1)


def exp(x: Value) -> Value:
    return Value("exp", x)


def log(x: Value) -> Value:
    return Value("ln", x)


def log2(x: Value) -> Value:
    return log(x) * (1 / math.log(2))


def log10(x: Value) -> Value:
    return log(x) * (1 / math.log(10))


def power(base: Term, exponent: Term) -> Value:
    x, y = as_value(base), as_value(exponent)
    is_zero, is_negative = 1 - _is_positive(abs(x)), _is_positive(-x)
    magnitude = exp(y * log(_max(abs(x), _LEAST_NORMAL) + is_zero))
    magnitude = magnitude * (1 - is_zero * _is_positive(y)) / (1 - is_zero * _is_positive(-y))
    nan_unless_real = _sqrt(-(is_negative * abs(frac(y))))
    return magnitude * (1 - 2 * is_negative * _is_odd(y)) + nan_unless_real


def whole_power(base: Term, exponent: Term, bits: int) -> Value:
    """For signed integers of this many bits, by squaring. A negative exponent gives 0, unless the base is 1 or -1."""
    square = as_value(base)
    size = _max(square, -square)
    is_other = _min(_max(size - 1, 1 - size), 1)
    if not isinstance(exponent, Value):
        result, left = as_value(1) if exponent >= 0 else 1 - is_other, abs(int(exponent))
        while left:
            result, square, left = result * square if left & 1 else result, square * square, left >> 1
        return result
    result, rest = Value("shift_right", exponent, bits - 1) * is_other + 1, _max(exponent, -exponent)
    for _ in range(bits - 1):
        half = Value("shift_right", rest, 1)
        result, square, rest = result * ((rest - half * 2) * (square - 1) + 1), square * square, half
    return result


def _over(x: Value, divisor: Value, quickly: bool) -> Value:
    return x * Value("reciprocal", divisor) if quickly else x / divisor


def sigmoid(x: Value) -> Value:
    return 1 / (exp(-x) + 1)


def swish(x: Value, beta: float, quickly: bool = False) -> Value:
    return _over(x, exp(x * -beta) + 1, quickly)


def silu(x: Value) -> Value:
    return swish(x, 1.0)


def swiglu(gate: Value, x: Value, beta: float) -> Value:
    return gate * swish(x, beta)


def gelu(x: Value, quickly: bool = False) -> Value:
    """The tanh approximation, as x * sigmoid(y), in a form whose exponentials cannot overflow."""
    y = (x * x * x * 0.044715 + x) * math.sqrt(8 / math.pi)
    return exp(_min(y, 0)) * _over(x, exp(-abs(y)) + 1, quickly)


def geglu(gate: Value, x: Value) -> Value:
    return gate * (x / (exp((x * x + 1 / 0.044715) * x * (-0.044715 * math.sqrt(8 / math.pi))) + 1))


def reglu(gate: Value, x: Value) -> Value:
    return gate * _max(x, 0)


def faster_gelu(x: Value, quickly: bool = False) -> Value:
    return swish(x, 1.702, quickly)


def faster_gelu_v2(x: Value, quickly: bool = False) -> Value:
    short, nudged = _min(abs(x * 0.7071), 1.769) - 1.769, x + 1e-12
    return x * ((short * short * -0.1444 + 0.5) * _over(nudged, abs(nudged), quickly) + 0.5)


def tanh(x: Value) -> Value:
    square = exp(_max(_min(x, 8.8), -8.8) * 2)  # from there on the quotient rounds to 1
    return (square - 1) / (square + 1)


def atanh(x: Value) -> Value:
    return log((x + 1) / (1 - x)) * 0.5


def atanh_in_registers(x: Value) -> Value:
    """There a constant costs nothing."""
    return log((x + 1) / (as_value(1.0) - x)) * 0.5


def cosh(x: Value) -> Value:
    half = exp(abs(x) - math.log(2))
    return half + 0.25 / half


def sinh(x: Value) -> Value:
    return exp(x - math.log(2)) - exp(-math.log(2) - x)


def _unit(x: Value) -> Value:
    """The sign of x, or NaN."""
    return _is_positive(x) - _is_positive(-x)


def asinh(x: Value) -> Value:
    return log(abs(x) + _sqrt(x * x + 1)) * _unit(x)


def acosh(x: Value) -> Value:
    return log(x + _sqrt(x - 1) * _sqrt(x + 1))


def _sine_of_remainder(x: Value, turns: Value) -> Value:
    """sin(x - turns * pi). Pi is taken eight bits at a time, so the products are exact for |x| up to 65504."""
    rest = math.pi
    for _ in range(3):
        mantissa, exponent = math.frexp(rest)
        part = math.ldexp(round(mantissa * 256), exponent - 8)
        x, rest = x - turns * part, rest - part
    x = x - turns * rest
    return x * _polynomial(x * x, _fit(lambda s: math.sin(math.sqrt(s)) / math.sqrt(s), 0, 2.5, 4))


def sin(x: Value) -> Value:
    turns = rint(x * (1 / math.pi))
    return _sine_of_remainder(x, turns) * (1 - 2 * _is_odd(turns))


def cos(x: Value) -> Value:
    turns = floor(x * (1 / math.pi))
    return _sine_of_remainder(x, turns + 0.5) * (2 * _is_odd(turns) - 1)


def tan(x: Value) -> Value:
    return sin(x) / cos(x)


def _angle(rise: Value, run: Term) -> Value:
    """atan2 in the first quadrant."""
    ratio = _min(rise, run) / _max(rise, run)
    shallow = ratio * _polynomial(ratio * ratio, _fit(lambda s: math.atan(math.sqrt(s)) / math.sqrt(s), 0, 1, 8))
    return shallow + _is_positive(rise - run) * (math.pi / 2 - 2 * shallow)


def atan(x: Value) -> Value:
    return _angle(abs(x), 1.0) * _unit(x)


def asin(x: Value) -> Value:
    return _angle(abs(x), _sqrt((1 - x) * (1 + x))) * _unit(x)


def acos(x: Value) -> Value:
    return 2 * _angle(_sqrt(1 - x), _sqrt(1 + x))


def _tail(x: Value) -> Value:
    """erfc(|x|), as t * exp(p(t) - x * x) with t = 2 / (2 + |x|), which leaves p smooth."""

    def exponent(t: float) -> float:
        size = 2 / t - 2
        return math.log(math.erfc(size) / t) + size * size

    size = _min(abs(x), 10.5)  # beyond this, erfc underflows
    t = 2 / (size + 2)
    return t * exp(_polynomial(t, _fit(exponent, 2 / 12.5, 1, 9)) - size * size)


def erfc(x: Value) -> Value:
    tail = _tail(x)
    return tail + _is_positive(-x) * (2 - 2 * tail)


def erf(x: Value) -> Value:
    near = _max(_min(x, 3.92), -3.92)
    square = near * near
    return near * _polynomial(square, _ERF_ABOVE) / _polynomial(square, _ERF_BELOW)
