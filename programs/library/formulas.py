"""The element-wise library functions. Each is float32 arithmetic that the vector unit has instructions for.

There are no branches: a choice is a product with a 0-or-1 value, so both sides must stay finite.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from aicore_sim import asc
from aicore_sim.programs.library.expression import Term, Value, as_value, binary

_LARGEST_EXPONENT = 88.0  # exp overflows float32 just above
_LEAST_NORMAL = 2.0**-126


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
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = (total + coefficient) * x
    return total + coefficients[0]


def _fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    """The polynomial through the function's values at the Chebyshev points of an interval."""
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, (low, high))
    return [float(coefficient) for coefficient in series.convert(kind=np.polynomial.Polynomial).coef]


def ceil(x: Value) -> Value:
    return Value("round", x, asc.RoundMode.CAST_CEIL)


def floor(x: Value) -> Value:
    return Value("round", x, asc.RoundMode.CAST_FLOOR)


def trunc(x: Value) -> Value:
    return Value("round", x, asc.RoundMode.CAST_TRUNC)


def rint(x: Value) -> Value:
    return Value("round", x, asc.RoundMode.CAST_RINT)


def frac(x: Value) -> Value:
    return x - trunc(x)


def fmod(x: Value, y: Value) -> Value:
    return x - trunc(x / y) * y


def fma(x: Value, y: Value, z: Value) -> Value:
    return x * y + z


def sign(x: Value) -> Value:
    return _is_positive(x) - _is_positive(-x)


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


def _one_plus_exp(x: Value) -> Value:
    return exp(_min(x, _LARGEST_EXPONENT)) + 1


def sigmoid(x: Value) -> Value:
    return 1 / _one_plus_exp(-x)


def swish(x: Value, beta: float) -> Value:
    return x / _one_plus_exp(x * -beta)


def silu(x: Value) -> Value:
    return swish(x, 1.0)


def swiglu(gate: Value, x: Value, beta: float) -> Value:
    return gate * swish(x, beta)


def gelu(x: Value) -> Value:
    """The tanh approximation, rewritten as a sigmoid."""
    return x / _one_plus_exp((x * x * x * 0.044715 + x) * -math.sqrt(8 / math.pi))


def geglu(gate: Value, x: Value) -> Value:
    return gate * gelu(x)


def faster_gelu(x: Value) -> Value:
    return swish(x, 1.702)


def faster_gelu_v2(x: Value) -> Value:
    short = _min(abs(x * 0.7071), 1.769) - 1.769
    return (short * short * -0.1444 + 0.5) * abs(x) + x * 0.5


def tanh(x: Value) -> Value:
    square = exp(_min(x, 10) * 2)  # from 10 on the quotient rounds to 1
    return (square - 1) / (square + 1)


def cosh(x: Value) -> Value:
    half = exp(abs(x) - math.log(2))
    return half + 0.25 / half


def sinh(x: Value) -> Value:
    half = exp(abs(x) - math.log(2))
    return (half - 0.25 / half) * sign(x)


def asinh(x: Value) -> Value:
    return log(abs(x) + _sqrt(x * x + 1)) * sign(x)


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
    return _angle(abs(x), 1.0) * sign(x)


def asin(x: Value) -> Value:
    return _angle(abs(x), _sqrt((1 - x) * (1 + x))) * sign(x)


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
    small = _min(_max(x, -1), 1)  # here 1 - erfc would lose its leading digits
    near = small * _polynomial(small * small, _fit(lambda s: math.erf(math.sqrt(s)) / math.sqrt(s), 0, 1, 6))
    return near + _is_positive(abs(x) - 1) * ((1 - _tail(x)) * small - near)
