"""The reductions' declarations. Their scratch sizes follow impl/adv_api/tiling/reduce in CANN's asc-devkit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

from aicore_sim.calls.declare import adapter, call, struct
from aicore_sim.calls.parameters import Cpp, Int32, LocalT, Template, Uint32, Unused
from aicore_sim.isa import dtypes
from aicore_sim.library import basic, reg, rules
from aicore_sim.library.normalization.functions import ReducePattern
from aicore_sim.library.parameters import Factors, Flag, Hint, Scratch, Shape, Sizes, TypeCode, size_of
from aicore_sim.library.reductions import memory, registers
from aicore_sim.library.steps import counted, operands
from aicore_sim.library.steps.matrices import check_matrix
from aicore_sim.library.steps.shapes import MAX, MIN, SUM, Reduction, RowTile
from aicore_sim.library.steps.strided import step
from aicore_sim.library.steps.units import BLOCK_BYTES, LANES, ceil_div, power_below, round_up, runs
from aicore_sim.lowering.legality import Takes

__all__ = [
    "mean", "reduce_all", "reduce_any", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum", "sum",
]  # fmt: skip

Tensor = basic.LocalTensor
_FLOAT32 = frozenset({dtypes.float32})
_SUMMED = _FLOAT32 | {dtypes.int32, dtypes.uint32, dtypes.int64, dtypes.uint64}
_WIDENED = frozenset({dtypes.int8, dtypes.uint8, dtypes.bfloat16})  # no instruction reduces a register of these
_ORDERED = _SUMMED | _WIDENED | {dtypes.float16, dtypes.int16, dtypes.uint16}
_TRUTHS = Takes(_FLOAT32 | {dtypes.uint8}, _FLOAT32 | {dtypes.uint8})
_PRODUCT = SUM._replace(pairs=basic.mul)  # only by pairs


class _Reduce(Protocol):
    def __call__(
        self,
        dst: Tensor,
        src: Tensor,
        shape: Sequence[int],
        axis: int = -1,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
    ) -> None: ...


def _reduce_form(
    dst: LocalT,
    src: LocalT,
    *,
    temp_buffer: Scratch,
    shape: Annotated[Sequence[int], Cpp("uint32_t", length=2)],
    is_padded: Unused[bool],
    is_reuse_source: Flag = False,
    axis: Annotated[Template[int], Cpp("int", "P::axis")],
) -> None: ...


def _reduction(name: str, kind: Reduction, takes: Takes, summary: str) -> _Reduce:
    def function(
        dst: Tensor,
        src: Tensor,
        shape: Sequence[int],
        axis: int = -1,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
    ) -> None:
        rows, columns = map(int, shape)
        operands.check_dtype(name, sorted(_ORDERED, key=str), dst=dst, src=src)
        rules.admit(name, takes, src.dtype, goes_on=src.dtype in rules.FLOATS)
        if not rows or not columns:
            return
        if axis and (src.dtype in _WIDENED or kind is _PRODUCT):
            rules.own_steps(f"{name} of {src.dtype} along rows")
        else:
            is_long = (
                columns * src.dtype.size > 4 * LANES if axis else rows > 2 and columns * src.dtype.size > 2 * LANES
            )
            rules.vendors_steps(name, 80 if is_long and operands.has_registers() else 16)
        pitch = columns if operands.has_registers() else round_up(columns, BLOCK_BYTES // src.dtype.size)
        tile, length = RowTile(rows, pitch, columns), rows if axis else columns
        rules.check_apart(name, (dst, length), (src, tile.size), harmless_in_place=True)
        factor = length / (rows * columns) if name == "ReduceMean" else None
        run = _in_registers if operands.has_registers() else _in_memory
        run(name, kind, tile, bool(axis), dst, src, None if is_reuse_source else (temp_buffer,), factor)

    function.__name__ = function.__qualname__ = f"reduce_{name.removeprefix('Reduce').lower()}"
    function.__doc__ = f"""{summary} of a matrix along its rows, or with ``axis=0`` down its columns.

On arch 2201 each row is padded to 32 bytes, and on 3510 the rows lie densely. ``is_reuse_source`` overwrites src in
place of any scratch."""
    return call(name, takes=takes, forms=[_reduce_form], template=["T", "P"])(function)


_Space = tuple[Tensor | None] | None  # the caller's scratch, if it is needed at all


def _in_memory(
    name: str, kind: Reduction, tile: RowTile, along: bool, dst: Tensor, src: Tensor, tmp: _Space, factor: float | None
) -> None:
    size, work = src.dtype.size, src
    if size == 1 or (along and kind is _PRODUCT):
        rules.not_modelled(f"This {name} of {src.dtype}")
    needed = memory.space_along_rows(kind, tile, size) if along else memory.folded_length(tile.rows) * tile.pitch
    if tmp is not None and needed and (along or tile.rows > 1):
        work = rules.working_space(name, tmp[0], needed * size, needed * size).reinterpret_cast(src.dtype)
    with counted.counter_mode():
        (memory.along_rows if along else memory.down_columns)(kind, tile, dst, src, work)
        if factor is not None:
            counted.count(tile.rows if along else tile.columns)
            counted.step(basic.muls, dst, dst, factor)


def _in_registers(
    name: str, kind: Reduction, tile: RowTile, along: bool, dst: Tensor, src: Tensor, tmp: _Space, factor: float | None
) -> None:
    rows, columns, size = tile.rows, tile.columns, src.dtype.size
    if along and (src.dtype in _WIDENED or kind is _PRODUCT):
        registers.lane_by_lane(kind, rows, columns, dst, src)
        return
    if tmp and columns * size % BLOCK_BYTES and (columns > reg.lanes(src.dtype) if along else rows > 2):
        basic.note(f"{name} overwrote src, as the vendor's does when its rows are no multiple of 32 bytes.")
        tmp = None
    each = registers.folded_length(columns, False) * size * (columns > reg.lanes(src.dtype))
    needed = each if along else registers.folded_length(rows, False) * columns * size * (rows > 2)
    work = rules.working_space(name, tmp[0], needed).reinterpret_cast(src.dtype) if tmp and needed else None
    if along:
        fitting = rows if work is None else operands.byte_size(work) // each
        for row, some in runs(rows, fitting - fitting % 16 if 16 < fitting < rows else fitting):
            registers.along_rows(kind, some, columns, dst[row:], src[row * columns :], work)
    else:
        registers.down_columns(kind, rows, columns, dst, src, work)
    if factor is not None:
        step(basic.muls, dst, dst, factor, rows if along else columns)


reduce_max = _reduction("ReduceMax", MAX, Takes(rules.FLOATS, _ORDERED), "The maxima")
reduce_min = _reduction("ReduceMin", MIN, Takes(rules.FLOATS, _ORDERED), "The minima")
reduce_sum = _reduction("ReduceSum", SUM, Takes(_FLOAT32, _SUMMED), "The sums")
reduce_mean = _reduction("ReduceMean", SUM, Takes(_FLOAT32, _FLOAT32), "The means")
reduce_prod = _reduction("ReduceProd", _PRODUCT, Takes(_FLOAT32, _FLOAT32), "The products")
reduce_any = _reduction("ReduceAny", MAX, _TRUTHS, "The logical ors, of zeros and ones,")
reduce_all = _reduction("ReduceAll", MIN, _TRUTHS, "The logical ands, of zeros and ones,")


def _halved(length: int, rows: int) -> int:
    return power_below(length - (rows > 1))


@call("GetReduceMaxMaxMinTmpSize", "GetReduceMinMaxMinTmpSize")
def _extreme_sizes(shape: Shape, dtype: TypeCode, pattern: ReducePattern, _: bool, is_reuse_source: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    (rows, columns), size = shape, size_of(dtype) if dtype in (0, 1, 3) else 1
    along = size * memory.space_along_rows(MAX, RowTile(rows, columns, columns), size)
    down = _halved(rows, rows) * round_up(columns * size, BLOCK_BYTES)
    both = 0 if is_reuse_source else along if pattern == ReducePattern.AR else down
    return both, both


@call("GetReduceAnyMaxMinTmpSize", "GetReduceAllMaxMinTmpSize")
def _truth_sizes(shape: Shape, dtype: TypeCode, pattern: ReducePattern, _: bool, is_reuse_source: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    if size_of(dtype) == 1 and pattern == ReducePattern.AR:
        return (2 * round_up(shape[1], BLOCK_BYTES) + shape[0] * BLOCK_BYTES,) * 2
    return _extreme_sizes(shape, dtype, pattern, _, is_reuse_source)


@call("GetReduceProdMaxMinTmpSize")
def _product_sizes(shape: Shape, dtype: TypeCode, pattern: ReducePattern, _: bool, is_reuse_source: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    if pattern == ReducePattern.RA:
        return _extreme_sizes(shape, dtype, pattern, _, is_reuse_source)
    return (256 + 4 * (max(8, _halved(shape[1], shape[0])) + 8 * shape[0]) * (not is_reuse_source),) * 2


@call("GetReduceSumMaxMinTmpSize", "GetReduceMeanMaxMinTmpSize")
def _sum_sizes(shape: Shape, dtype: TypeCode, pattern: ReducePattern, _: bool, is_reuse_source: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    rows, columns = shape
    along, down = rows * _halved(columns, rows) * (columns > LANES), _halved(rows, rows) * round_up(columns, 8)
    both = 0 if is_reuse_source else 4 * (along if pattern == ReducePattern.AR else down)
    return both, both


@struct(required=None)
@dataclass(frozen=True)
class SumParams:
    outter: Uint32 = 1
    inner: Uint32 = 0
    n: Uint32 = 0


@struct(required=None)
@dataclass(frozen=True)
class MeanParams(SumParams):
    """The same fields."""


def _sum_rows(
    name: str, dst: Tensor, src: Tensor, shape: Sequence[int], tmp: Tensor | None, dtype: basic.DataType
) -> None:
    tile = RowTile(int(shape[0]), int(shape[2]), int(shape[1]))
    check_matrix(name, tile, dst=dst, src=src)
    rules.vendors_steps(name)
    factor, pitch = 1 / tile.columns if name == "Mean" else None, registers.partial_sums_pitch(tile.columns, dtype)
    is_long = tile.columns > reg.lanes(dtype)
    if operands.has_registers():
        work = (
            rules.working_space(name, tmp, tile.rows * pitch * dtype.size).reinterpret_cast(dtype) if is_long else dst
        )
        while tile.columns > reg.lanes(dtype):
            registers.sum_registers(tile, work, pitch, src, dtype, None)
            tile, src = RowTile(tile.rows, pitch, ceil_div(tile.columns, reg.lanes(dtype))), work
        registers.sum_registers(tile, dst, 1, src, dtype, factor)
        return
    needed = (tile.pitch + pitch if dtype != src.dtype else pitch * is_long) * dtype.size
    work = rules.working_space(name, tmp, needed).reinterpret_cast(src.dtype) if needed else dst
    with counted.counter_mode():
        if dtype != src.dtype:
            memory.mean_as_floats(tile, dst, src, work)
            return
        memory.sum_each_row(tile, dst, src, work)
        if factor is not None:
            counted.count(tile.rows)
            counted.step(basic.muls, dst, dst, factor)


@call(takes=rules.ON_BOTH)
def sum(dst: Tensor, src: Tensor, shape: Sequence[int], temp_buffer: Tensor | None = None) -> None:
    """The sum of each row. ``shape`` is the rows, their length, and their padded length."""
    _sum_rows("Sum", dst, src, shape, temp_buffer, src.dtype)


@call(takes=rules.ON_BOTH)
def mean(
    dst: Tensor, src: Tensor, shape: Sequence[int], temp_buffer: Tensor | None = None, widen: bool = False
) -> None:
    """The mean of each row. ``shape`` is the rows, their length, and their padded length.

    Halves are added as halves, unless ``widen`` is set.
    """
    _sum_rows("Mean", dst, src, shape, temp_buffer, basic.float32 if widen else src.dtype)


_Dim = Unused[Template[Int32]]


def _sum_form(
    dst: LocalT, src: LocalT, *, tmp: Scratch, params: SumParams, dim: _Dim = -1, reuse: Hint = False, _: Hint = False
) -> None: ...
def _mean_form(
    dst: LocalT,
    src: LocalT,
    *,
    tmp: Scratch,
    params: MeanParams,
    accumulator: Annotated[Any, Cpp("U", template=True)],
    reuse: Hint = False,
    _: Hint = False,
    dim: _Dim = -1,
) -> None: ...


@adapter(sum, "Sum", forms=[_sum_form])
def _sum(dst: Tensor, src: Tensor, params: SumParams, tmp: Tensor | None = None) -> None:
    sum(dst, src, (params.outter, params.n, params.inner), tmp)


@adapter(mean, "Mean", forms=[_mean_form], type_defaults={"U": "T"})
def _mean(dst: Tensor, src: Tensor, params: SumParams, accumulator: Any, tmp: Tensor | None = None) -> None:
    mean(dst, src, (params.outter, params.n, params.inner), tmp, accumulator == basic.float32)


@call("GetSumMaxMinTmpSize")
def _row_sum_sizes(columns: Uint32, type_size: Uint32, _: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    both = round_up(ceil_div(columns * type_size, 256) * type_size, BLOCK_BYTES)
    return both, both


@call("GetMeanMaxMinTmpSize")
def _mean_sizes(columns: Uint32, type_size: Uint32, accumulator_size: Uint32, _: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    widened = 4 * round_up(columns, 16) if accumulator_size > type_size else 0
    both = round_up(ceil_div(columns * max(type_size, accumulator_size), 256), BLOCK_BYTES) + widened
    return both, both


@call("GetMeanTmpBufferFactorSize")
def _mean_factors(type_size: Uint32) -> Factors:
    """The tiles of scratch for each tile of input, and the bytes on top."""
    return 1, 0
