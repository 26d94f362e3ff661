"""Instructions whose lanes do not affect each other: arithmetic, casts, comparisons and selection."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from aicore_sim.isa import elementwise
from aicore_sim.isa.dtypes import Array, DataType, float16, float32, int16, int64, uint64
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.reg import narrow
from aicore_sim.isa.reg.behaviour import MAYBE, OFF, ON, Behaviour, Context, NotModelled, any_in_lanes, spread
from aicore_sim.isa.reg.function import REGISTER_BYTES, Step
from aicore_sim.isa.rounding import (
    GLOBAL_SATURATION,
    KEEP_INF,
    SATURATE_INTEGERS,
    WRAP_CASTS,
    convert,
    to_integral,
)

_KEEP_FP8_NAN = 1 << 50  # of CTRL
_LARGEST_FP8 = {"float8_e4m3fn": 448.0, "float8_e5m2": 57344.0}
_LAYOUTS = {"ZERO": 0, "ONE": 1, "TWO": 2, "THREE": 3}
_ACCUMULATORS = {"add": np.add, "max": np.maximum, "min": np.minimum}
_COMPARISONS = {
    "LT": np.less,
    "GT": np.greater,
    "EQ": np.equal,
    "LE": np.less_equal,
    "GE": np.greater_equal,
    "NE": np.not_equal,
}


class Lanewise(Behaviour):
    """`function` maps the sources, then the scalar, to one array of lanes for each result. Boolean lanes are a mask.

    Lanes that are off become zero, or, when merging, take the operand before the mask.
    """

    broadcasts = True

    def __init__(
        self,
        step: Step,
        function: Callable[..., Any],
        source: DataType,
        *,
        lane_bytes: int = 0,
        part: int = 0,
        scalar: DataType | None = None,
        merges: bool = False,
    ) -> None:
        """A source narrower than `lane_bytes` has several elements in each lane, of which only `part` is read."""
        self.function = function
        self.source: np.dtype[Any] = source.dtype
        self.lane_bytes = lane_bytes or source.size
        self.merges = merges or "MERGING" in step.mode
        self.takes_scalar = scalar is not None
        self._scalar = scalar
        self._bits = np.dtype(f"u{self.lane_bytes}")
        ratio = self.lane_bytes // source.size
        self._part = slice(part, None, ratio) if ratio > 1 else None
        self._read = np.arange(self.lane_bytes) // source.size == part
        if step.operands.endswith("m"):
            self.lanes = slice(part * source.size, None, self.lane_bytes)

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        sources = [rows.view(self.source) for rows in (values[:-1] if self.merges else values)]
        if self._part is not None:
            sources = [lanes[:, self._part] for lanes in sources]
        if self._scalar is not None:
            sources.append(self.scalars(context.scalar))
        results = self.function(*sources)
        finished = []
        for result in results if type(results) is tuple else (results,):
            if result.dtype == bool:
                result = result.astype(self._bits) << 1  # ON, in the lane's first byte
            if on is not None:
                result = np.where(on, result.view(self._bits), values[-1].view(self._bits) if self.merges else 0)
            finished.append(result)
        return finished

    def scalars(self, bits: Array) -> Array:
        """A column of them, in their own type."""
        assert self._scalar is not None
        return bits.astype(self._scalar.unsigned).view(self._scalar.dtype)[:, None]

    def foresee(self, values: Sequence[Array], context: Context) -> Sequence[Array]:
        return [np.minimum(values[-1][:, self.lanes], MAYBE).astype(self._bits)] * 2

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        width = wanted[0].shape[1]
        lanes = any_in_lanes(np.any(wanted, axis=0), self.lane_bytes)
        if self.lanes is None:
            return [spread(lanes, width)] * len(known)
        mask = known[-1][:, self.lanes]
        needed = [self._source_bytes(lanes & (mask != OFF), width)] * (len(known) - 1 - self.merges)
        if self.merges:
            needed.append(spread(lanes & (mask != ON), width))
        return [*needed, spread(lanes, width)]

    def _source_bytes(self, lanes: Array, width: int) -> Array:
        flags = spread(lanes, width)
        return flags if self._part is None else flags & np.resize(self._read, width)


class Broadcast(Lanewise):
    """Duplicate from a register: one element in every lane."""

    def __init__(self, step: Step, dtype: DataType) -> None:
        self._element = slice(-1, None) if "HIGHEST" in step.mode else slice(0, 1)
        super().__init__(step, lambda x: x[:, self._element], dtype)

    def _source_bytes(self, lanes: Array, width: int) -> Array:
        element = np.zeros_like(lanes)
        element[:, self._element] = lanes.any(axis=1, keepdims=True)
        return spread(element, width)


def arithmetic(row: elementwise.Opcode, step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    function = elementwise.arithmetic(row, dtype, ctrl, "FTZ_FALSE" not in step.mode)
    behaviour = Lanewise(step, function, dtype, scalar=scalar_type(step, dtype) if row.scalar else None)
    behaviour.plain = not behaviour.merges
    if function is row.function and not ctrl & SATURATE_INTEGERS and dtype.dtype.kind in "iuf":
        behaviour.accumulator = _ACCUMULATORS.get(step.op)
    return behaviour


def scalar_type(step: Step, dtype: DataType) -> DataType:
    """The type in which a step takes its scalar."""
    return int16 if step.op.startswith("shift") else float32 if step.op == "muls_cast" else dtype


def shift_by_register(row: elementwise.Opcode, step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    return Lanewise(step, lambda x, count: row.function(x, count.view(f"i{dtype.size}")), dtype)


def bitwise(function: Callable[..., Array], step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    return Lanewise(step, lambda *lanes: function(*(x.view(dtype.unsigned) for x in lanes)), dtype)


def select(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    """Select, and Move, whose masked form selects between its source and the old destination."""
    return Lanewise(step, np.asarray, dtype, merges=step.operands.endswith("m"))


def duplicate(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    return Broadcast(step, dtype) if "BROADCAST" in step.mode else Lanewise(step, np.asarray, dtype, scalar=dtype)


def arange(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    ramp = np.arange(REGISTER_BYTES * (1 + step.paired) // dtype.size).astype(dtype.dtype)
    ramp = ramp[::-1] if "DECREASE_ORDER" in step.mode else ramp
    return Lanewise(step, lambda start: start + ramp, dtype, scalar=dtype)


def compare(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    return Lanewise(step, _COMPARISONS[step.mode[0]], dtype, scalar=dtype if step.op == "compares" else None)


def truncate(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    mode = _round_mode(step)
    return Lanewise(step, lambda x: to_integral(x, mode), dtype)


def with_carry(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    """The adder with its carry exposed. Subtraction adds the complement, so a carry means that nothing was borrowed."""
    subtracts = step.op.startswith("sub")

    def add(a: Array, b: Array, carry: Array | None = None) -> tuple[Array, Array]:
        a, b = a.view(np.uint32), b.view(np.uint32)
        carry_in = subtracts if carry is None else carry & 0xFF != OFF
        total = a.astype(np.uint64) + (~b if subtracts else b) + carry_in
        return total >> 32 != 0, total.astype(np.uint32)

    return Lanewise(step, add, dtype)


def long_multiply(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    wide = (int64 if dtype.is_signed() else uint64).dtype

    def multiply(a: Array, b: Array) -> tuple[Array, Array]:
        product = a.astype(wide) * b.astype(wide)
        return product.astype(np.uint32), (product >> 32).astype(np.uint32)

    return Lanewise(step, multiply, dtype)


def cast(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    source, mode = narrow.element_type(step.source_dtype or step.dtype), _round_mode(step)
    if ctrl & GLOBAL_SATURATION:
        saturates = not ctrl & (WRAP_CASTS if narrow.is_integer(dtype) else KEEP_INF)
    else:
        saturates = "NO_SAT" not in step.mode if narrow.is_integer(dtype) else "SAT" in step.mode
    if narrow.is_integer(source) and (dtype.bits > source.bits or not narrow.is_integer(dtype)):
        saturates = True  # these conversions have no other mode
    if source in narrow.FORMATS:
        function = narrow.decoder(source, dtype)
    elif dtype in narrow.FORMATS:
        function = narrow.encoder(dtype, mode, saturates)
    elif saturates and dtype.is_float() and dtype.size == 1:
        function = _saturating_fp8(dtype, mode, keeps_nan=bool(ctrl & _KEEP_FP8_NAN))
    else:

        def function(x: Array) -> Array:
            return convert(x, dtype, mode, wrap=not saturates, keep_inf=not saturates)

    if source.bits == 4:  # a byte of two elements becomes a lane of two
        return _resized(step, lambda x: function(x).view(np.uint32), source, 4)
    if dtype.bits == 4:
        return _resized(step, lambda x: function(x.view(source.dtype)), narrow.element_type("uint32"), 1)
    return _resized(step, function, source, dtype.size)


def _saturating_fp8(dtype: DataType, mode: RoundMode, keeps_nan: bool) -> Callable[[Array], Array]:
    """Clamps first: e4m3 has no infinity, so after the cast an overflow would look like a NaN."""
    largest = _LARGEST_FP8[dtype.name]

    def function(x: Array) -> Array:
        clamped = np.clip(x, -largest, largest)
        return convert(clamped if keeps_nan else np.nan_to_num(clamped), dtype, mode)

    return function


def exp_sub(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    source = narrow.element_type(step.source_dtype or step.dtype)
    function = elementwise.arithmetic(elementwise.EXP_SUB, dtype, ctrl, True)
    return _resized(step, lambda a, b: function(a.astype(dtype.dtype), b.astype(dtype.dtype)), source, dtype.size)


def muls_cast(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    def multiply(x: Array, factor: Array) -> Array:
        return convert(x * factor, float16, RoundMode.CAST_ROUND, keep_inf=bool(ctrl & KEEP_INF))

    return _resized(step, multiply, float32, float16.size, scalar=float32)


class _Merged(Behaviour):
    """A conversion between sizes with MERGING: it converts, and then moves the lanes that are on at the new size."""

    def __init__(self, converts: Behaviour, size: int, source_size: int) -> None:
        self._converts, self._size, self._pitch = converts, size, min(size, source_size)
        self._wide = max(size, source_size) // self._pitch
        self.lanes = slice(0, None, self._pitch)

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        (result,) = self._converts.run(values[:1], None if on is None else on[:, :: self._wide], context)
        if on is None:
            return [result]
        bits, moved = f"u{self._size}", on[:, :: self._size // self._pitch]
        return [np.where(moved, np.ascontiguousarray(result).view(bits), values[1].view(bits))]

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        source, mask = self._converts.demand(wanted, [known[0], known[-1]])
        return [source, wanted[0] & spread(known[-1][:, :: self._size] != ON, wanted[0].shape[1]), mask]


def _resized(
    step: Step, function: Callable[..., Array], source: DataType, size: int, scalar: DataType | None = None
) -> Behaviour:
    """A conversion has one element in each wide lane. The layout says where in that lane the narrow one lies."""
    if size == source.size:
        return Lanewise(step, function, source, scalar=scalar)
    part = 0 if step.paired else next((_LAYOUTS[name] for name in step.mode if name in _LAYOUTS), 0)
    if "MERGING" in step.mode:
        zeroing = msgspec.structs.replace(step, mode=tuple(name for name in step.mode if name != "MERGING"))
        return _Merged(_resized(zeroing, function, source, size, scalar), size, source.size)
    if part >= max(size // source.size, source.size // size):
        raise NotModelled(f"{step.op} from {step.source_dtype} to {step.dtype} has no form {', '.join(step.mode)}")
    if size > source.size:
        return Lanewise(step, function, source, lane_bytes=size, part=part, scalar=scalar)

    def narrowed(*sources: Array) -> Array:
        lanes: Array = function(*sources).view(f"u{size}").astype(source.unsigned) << 8 * size * part
        return lanes

    return Lanewise(step, narrowed, source, scalar=scalar)


def _round_mode(step: Step) -> RoundMode:
    if "CAST_HYBRID" in step.mode:
        raise NotModelled(f"{step.op} with hybrid rounding is not modelled")
    return next((RoundMode[name] for name in step.mode if name.startswith("CAST_")), RoundMode.CAST_NONE)
