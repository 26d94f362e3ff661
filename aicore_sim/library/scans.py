"""Running sums of a matrix, along its rows or down its columns. Halves are summed as float32."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from aicore_sim.calls.declare import adapter, call, constant, enumeration, struct
from aicore_sim.calls.parameters import LocalT, Template, Uint32
from aicore_sim.library import basic, rules
from aicore_sim.library.parameters import Scratch, Shape, Sizes
from aicore_sim.library.rules import working_space
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.convert import convert, widen
from aicore_sim.library.steps.matrices import check_matrix
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.strided import fill_ramp, step
from aicore_sim.library.steps.units import round_up, runs

__all__ = ["cumsum"]

_STRIPS = 5  # float32 tensors to work in, each as wide as the columns that are taken together
_NARROWEST = 16  # columns: a block of halves


@call(takes=rules.ON_BOTH)
def cumsum(
    dst: basic.LocalTensor,
    last_row: basic.LocalTensor | None,
    src: basic.LocalTensor,
    shape: tuple[int, int],
    axis: int = -1,
    temp_buffer: basic.LocalTensor | None = None,
) -> None:
    """Running sums along the rows of a matrix, or with ``axis=0`` down its columns.

    ``last_row``, if given, gets a copy of the result's last row.
    """
    matrix = RowTile(int(shape[0]), int(shape[1]), int(shape[1]))
    check_matrix("CumSum", matrix, dst=dst, src=src)
    operands.check_count("CumSum", matrix.size, dst=dst, src=src)
    rules.own_steps("CumSum")
    space = working_space("CumSum", temp_buffer, 4 * _STRIPS * _NARROWEST)
    room = operands.byte_size(space) // (4 * _STRIPS)
    width = min(matrix.pitch, room - room % _NARROWEST)
    (_along_rows if axis else _down_columns)(dst, src, matrix, space, width)
    if last_row is not None and matrix.rows:
        step(convert, last_row, dst[matrix.size - matrix.pitch :], matrix.pitch)


class CumSumAlgorithm(enum.IntEnum):
    CUMSUM_ALGORITHM_LINEBYLINE = 0
    CUMSUM_ALGORITHM_SKLANSKY = 1


enumeration(CumSumAlgorithm)


@struct(required=None)
@dataclass(frozen=True)
class CumSumConfig:
    is_last_axis: bool = True
    is_reuse_source: bool = False
    output_last_row: bool = False
    algorithm: CumSumAlgorithm = CumSumAlgorithm.CUMSUM_ALGORITHM_LINEBYLINE


@struct(required=None)
@dataclass(frozen=True)
class CumSumInfo:
    outter: Uint32 = 0
    inner: Uint32 = 0


_DEFAULT = constant("defaultCumSumConfig", CumSumConfig(output_last_row=True))


@adapter(cumsum, "CumSum")
def _cumsum(
    dst: LocalT,
    last_row: LocalT,
    src: LocalT,
    *,
    tmp: Scratch = None,
    info: CumSumInfo,
    config: Template[CumSumConfig] = _DEFAULT,
) -> None:
    cumsum(dst, last_row if config.output_last_row else None, src, (info.outter, info.inner), config.is_last_axis, tmp)


@call("GetCumSumMaxMinTmpSize")
def _sizes(shape: Shape, type_size: Uint32, is_last_axis: bool, _: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    if not is_last_axis:
        return (4 * shape[0] * shape[1] * (type_size == 2),) * 2
    row = shape[1] * (6 if type_size == 2 else 8)
    return round_up(shape[0], 16) * row, 16 * row


def _down_columns(
    dst: basic.LocalTensor, src: basic.LocalTensor, matrix: RowTile, space: basic.LocalTensor, width: int
) -> None:
    totals, work = operands.carve(space, (width, width))
    for column, count in runs(matrix.pitch, width):
        step(basic.duplicate, totals, 0.0, count)
        for start in range(column, matrix.size, matrix.pitch):
            step(basic.add, totals, totals, widen(work, src[start:], count), count)
            step(convert, dst[start:], totals, count)


def _along_rows(
    dst: basic.LocalTensor, src: basic.LocalTensor, matrix: RowTile, space: basic.LocalTensor, width: int
) -> None:
    """Add each strip to itself, shifted by 1, 2, 4... Only a gather shifts by less than a block; zeros shift in."""
    zeros, sums, shifted, ramp, carried = operands.carve(space, [width] * _STRIPS)
    step(basic.duplicate, zeros, 0.0, width)
    fill_ramp(ramp.reinterpret_cast(basic.int32), 0, 4, width)
    for row in range(0, matrix.size, matrix.pitch):
        for column, count in runs(matrix.pitch, width):
            if column:
                step(basic.gather, carried, sums, zeros.reinterpret_cast(basic.uint32), 4 * (width - 1), count)
            step(convert, sums, src[row + column :], count)
            for doubling in range((count - 1).bit_length()):
                step(
                    basic.gather, shifted, zeros, ramp.reinterpret_cast(basic.uint32), 4 * (width - 2**doubling), count
                )
                step(basic.add, sums, sums, shifted, count)
            if column:
                step(basic.add, sums, sums, carried, count)
            step(convert, dst[row + column :], sums, count)
