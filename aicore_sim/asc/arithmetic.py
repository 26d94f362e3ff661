"""Typed run-time scalars, and what the operators in a `@jit` function do with them.

A number that is only known on the core (an argument, a loop counter, a loaded value) carries its type as a subclass
of `int` or `float` that overloads nothing. Compile-time numbers are plain, and keep Python's rules.

Run-time integers divide as in C. pyasc also converts both operands to the type of the first run-time one, and wraps
at that width; ``kernel[cores](...)`` does the same, while `launch` promotes as C does.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np

from aicore_sim.calls.declare import call
from aicore_sim.isa import dtypes
from aicore_sim.isa.dtypes import DataType, as_dtype
from aicore_sim.lowering.core import current

Operator = Callable[[Any, Any], Any]


class _Typed:
    __slots__ = ()
    dtype: ClassVar[DataType]

    def cast(self, dtype: DataType) -> Any:
        return number(self, dtype)


class Integer(_Typed, int):
    __slots__ = ()
    low: ClassVar[int]
    high: ClassVar[int]

    def ceildiv(self, other: int) -> Any:
        return number(-(-int(self) // other), self.dtype)


class Real(_Typed, float):
    __slots__ = ()


def _integer_class(dtype: DataType) -> type[Integer]:
    limits = np.iinfo(dtype.dtype)
    return type(dtype.name, (Integer,), {"__slots__": (), "dtype": dtype, "low": limits.min, "high": limits.max})


_INTEGERS = {dtype: _integer_class(dtype) for dtype in dtypes.INTEGERS}
_REALS: dict[DataType, type[Real]] = {
    dtype: type(dtype.name, (Real,), {"__slots__": (), "dtype": dtype})
    for dtype in (dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64)
}
_Int32 = _INTEGERS[dtypes.int32]
_WIDER_AND_WIDER = (_Int32, _INTEGERS[dtypes.int64], _INTEGERS[dtypes.uint64])
_MODULAR = (dtypes.uint32, dtypes.uint64)  # the types whose overflow C defines and does not promote away
_PLAIN_INTEGERS = frozenset({int, bool})
_INTEGER_CLASSES = frozenset(_INTEGERS.values())
_TYPED_CLASSES = _INTEGER_CLASSES | frozenset(_REALS.values())
_NUMBERS = (int, float, np.integer, np.floating)


@call()
def number(value: Any, dtype: DataType) -> Any:
    """A run-time scalar of this type, converted as C converts."""
    dtype = as_dtype(dtype)
    if dtype in _INTEGERS:
        kind = _INTEGERS[dtype]
        return kind((int(value) - kind.low) % (1 << dtype.bits) + kind.low)
    if dtype not in _REALS:
        raise TypeError(f"the scalar unit has no {dtype} arithmetic")
    with np.errstate(over="ignore"):
        return _REALS[dtype](dtype.dtype.type(value))


@call("CeilDivision", "DivCeil", "Ceil", "ConstCeil", forms=())
def ceildiv(x: int, y: int) -> int:
    """The quotient, rounded up."""
    quotient = -(-int(x) // int(y))
    typed = isinstance(x, Integer) or isinstance(y, Integer)
    return _widened(quotient) if typed else quotient


@call("AlignUp", forms=())
def align_up(x: int, multiple: int) -> int:
    """The next multiple that is not below ``x``."""
    aligned = ceildiv(x, multiple) * multiple
    return _widened(aligned) if isinstance(x, Integer) else aligned


def run_time(value: Any) -> Any:
    """Give a number its default run-time type. Anything else passes through."""
    kind = type(value)
    if kind in _TYPED_CLASSES:
        return value
    if kind is int:
        return _widened(value)
    if kind is float:
        return number(value, dtypes.float32)
    if isinstance(value, np.integer):
        return _INTEGERS[as_dtype(value.dtype)](value)
    return value


def _loaded(source: Any, *args: Any, **kwargs: Any) -> Any:
    """``source.get_value(...)``, in the tensor's own type. Narrow floats are computed with as float32."""
    value, dtype = source.get_value(*args, **kwargs), getattr(source, "dtype", None)
    if type(value) in (int, float) and type(dtype) is DataType and (dtype.is_int() or dtype is dtypes.float64):
        return number(value, dtype)
    return run_time(value)


def _widened(value: int) -> int:
    for kind in _WIDER_AND_WIDER:
        if kind.low <= value <= kind.high:
            return kind(value)
    return value


def _counter(values: Iterable[Any]) -> Iterable[Any]:
    return map(_Int32, values) if type(values) is range else values


def _negate(value: Any) -> Any:
    if type(value) in _INTEGER_CLASSES:
        return _fitted(-value, type(value))
    return type(value)(-value) if type(value) in _TYPED_CLASSES else -value


def _as_in_pyasc() -> bool:
    try:
        return current().compilation.pyasc_typing
    except RuntimeError:  # a device function, called on the host
        return False


def _fitted(value: int, kind: type[Integer]) -> Any:
    if kind.low <= value <= kind.high:
        return kind(value)
    return number(value, kind.dtype) if kind.dtype in _MODULAR or _as_in_pyasc() else _widened(value)


def _quotient(left: int, right: int) -> int:
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def _remainder(left: int, right: int) -> int:
    return left - _quotient(left, right) * right


def _operator(plain: Operator, on_integers: Operator, on_reals: Operator | None) -> Operator:
    def apply(left: Any, right: Any) -> Any:
        first, second = type(left), type(right)
        if first in _INTEGER_CLASSES:
            if second in _PLAIN_INTEGERS or second in _INTEGER_CLASSES:
                value = on_integers(left, right)
                return first(value) if first.low <= value <= first.high else _fitted(value, first)
        elif second in _INTEGER_CLASSES:
            if first in _PLAIN_INTEGERS:
                return _fitted(on_integers(left, right), second)
        elif first not in _TYPED_CLASSES and second not in _TYPED_CLASSES:
            return plain(left, right)
        if not (isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS)):
            return plain(_untyped(left), _untyped(right))
        dtype = _common_type(left, right)
        if dtype.is_int():
            return _fitted(on_integers(int(left), int(right)), _INTEGERS[dtype])
        if on_reals is None:
            return plain(float(left), float(right))  # Python names the operator that floats lack
        with np.errstate(all="ignore"):
            return _REALS[dtype](on_reals(dtype.dtype.type(left), dtype.dtype.type(right)))

    return apply


def _untyped(value: Any) -> Any:
    """NumPy would widen an array to 64 bits for a subclass of a Python number."""
    if isinstance(value, _Typed):
        return int(value) if isinstance(value, int) else float(value)  # type: ignore[arg-type]
    return value


def _common_type(left: Any, right: Any) -> DataType:
    types = [as_dtype(value.dtype) for value in (left, right) if hasattr(value, "dtype")]
    if _as_in_pyasc() or not any(isinstance(value, float | np.floating) for value in (left, right)):
        return types[0]
    return max((dtype for dtype in types if dtype.is_float()), key=DataType.sizeof, default=dtypes.float32)


# By the name of the operator's `ast` node: Python's, Python's in place, on run-time integers, on run-time floats.
_OPERATORS: dict[str, tuple[Operator, Operator, Operator, Operator | None]] = {
    "Add": (operator.add, operator.iadd, operator.add, operator.add),
    "Sub": (operator.sub, operator.isub, operator.sub, operator.sub),
    "Mult": (operator.mul, operator.imul, operator.mul, operator.mul),
    "Div": (operator.truediv, operator.itruediv, _quotient, operator.truediv),
    "FloorDiv": (operator.floordiv, operator.ifloordiv, _quotient, operator.truediv),
    "Mod": (operator.mod, operator.imod, _remainder, np.fmod),
    "LShift": (operator.lshift, operator.ilshift, operator.lshift, None),
    "RShift": (operator.rshift, operator.irshift, operator.rshift, None),
    "BitAnd": (operator.and_, operator.iand, operator.and_, None),
    "BitOr": (operator.or_, operator.ior, operator.or_, None),
    "BitXor": (operator.xor, operator.ixor, operator.xor, None),
}

HELPERS: dict[str, Callable[..., Any]] = {
    "run_time": run_time,
    "counter": _counter,
    "loaded": _loaded,
    "negate": _negate,
    **{name: _operator(row[0], *row[2:]) for name, row in _OPERATORS.items()},
    **{"InPlace" + name: _operator(*row[1:]) for name, row in _OPERATORS.items()},
}
