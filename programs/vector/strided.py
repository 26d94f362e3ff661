"""Memory-based instructions over a rectangle of 32-bit elements, within the limits of their fields."""

from collections.abc import Callable
from typing import Any, NamedTuple

from aicore_sim import asc
from aicore_sim.asc import reg
from aicore_sim.programs.vector.operands import has_registers
from aicore_sim.programs.vector.registers import inner_loop
from aicore_sim.programs.vector.units import BLOCK, BLOCK_BYTES, LANES, MAX_PITCH, MAX_REPEATS, ceil_div, runs

Operation = Callable[..., None]


class Rows(NamedTuple):
    """An operand whose rows are `pitch` elements apart. Pitch 0 names the same row every time."""

    tensor: asc.LocalTensor
    pitch: int
    spread: bool = False  # each row is one block, which stands for all its columns

    def at(self, row: int, column: int = 0) -> asc.LocalTensor:
        offset = row * self.pitch + (0 if self.spread else column)
        return self.tensor[offset:] if offset else self.tensor


def barrier() -> None:
    asc.pipe_barrier(asc.PipeID.PIPE_V)


def step(operation: Operation, *operands: object) -> None:
    """One instruction and its barrier. Every helper here ends in one, so none relies on compiler auto-sync."""
    operation(*operands)
    barrier()


def combine(operation: Operation, dst: Rows, left: Rows, right: Rows, rows: int, columns: int) -> None:
    """dst = operation(left, right), in as few instructions as the strides allow.

    With `dst` and `right` the same row of pitch 0, the rows of `left` accumulate into it.
    """
    issue(operation, dst, left, right, rows, columns)
    barrier()


def issue(operation: Operation, dst: Rows, left: Rows, right: Rows, rows: int, columns: int) -> None:
    """`combine` without the closing barrier, for a series of independent rectangles."""
    pitches = (dst.pitch, left.pitch, right.pitch)
    strips = ceil_div(columns, LANES) * ceil_div(rows, MAX_REPEATS)
    if pitches == (columns,) * 3:
        operation(dst.tensor, left.tensor, right.tensor, rows * columns)
    elif has_registers() and (rows > 1 or left.spread or right.spread):
        tensors = dst.tensor, left.tensor, right.tensor
        _in_registers(operation.__name__, *tensors, pitches, left.spread, right.spread, rows, columns)
    elif max(pitches) <= MAX_PITCH and strips <= rows:
        _by_strips(operation, dst, left, right, rows, columns)
    elif left.spread or right.spread:
        _by_spread_rows(operation, dst, left, right, rows, columns)
    else:
        for row in range(rows):
            if row and not dst.pitch:
                barrier()
            operation(dst.at(row), left.at(row), right.at(row), columns)


def _by_strips(operation: Operation, dst: Rows, left: Rows, right: Rows, rows: int, columns: int) -> None:
    """A repeat is 64 columns of one row."""
    strides = asc.BinaryRepeatParams(
        1, int(not left.spread), int(not right.spread), dst.pitch // BLOCK, left.pitch // BLOCK, right.pitch // BLOCK
    )
    for row, repeats in runs(rows, MAX_REPEATS):
        if row and not dst.pitch:
            barrier()
        for column, mask in runs(columns, LANES):
            operation(dst.at(row, column), left.at(row, column), right.at(row, column), mask, repeats, strides)


def _by_spread_rows(operation: Operation, dst: Rows, left: Rows, right: Rows, rows: int, columns: int) -> None:
    """An instruction is one row. A counter mask lifts the limit on repeats and covers the tail."""
    moves = [int(not operand.spread) for operand in (dst, left, right)]
    strides = asc.BinaryRepeatParams(*moves, *(8 * move for move in moves))
    asc.set_mask_count()
    asc.set_vector_mask(columns, dtype=dst.tensor.dtype, mode=asc.MaskMode.COUNTER)
    for row in range(rows):
        operation(dst.at(row), left.at(row), right.at(row), 0, 1, strides, is_set_mask=False)
    asc.set_mask_norm()
    asc.reset_mask()


@reg.vf
def _in_registers(
    operation: str,
    dst: reg.Pointer,
    left: reg.Pointer,
    right: reg.Pointer,
    pitches: tuple[int, int, int],
    left_spread: bool,
    right_spread: bool,
    rows: int,
    columns: int,
) -> None:
    """Arch 3510 emulates the strided forms with a memory barrier in every repeat; a register loop needs none."""
    a, b = reg.RegTensor(dst.dtype), reg.RegTensor(dst.dtype)
    compute = getattr(reg, operation)

    def load(value: reg.RegTensor, row: reg.Pointer, column: Any, spread: bool) -> None:
        if spread:
            reg.load_align(value, row, dist=reg.LoadDist.DIST_BRC_B32)
        else:
            reg.load_align(value, row + column)

    for strip in reg.loop(ceil_div(columns, LANES)):
        column = strip * LANES
        mask = reg.update_mask(dst.dtype, columns - column)
        if not pitches[2]:
            load(b, right, column, right_spread)
        for row in inner_loop(rows):
            load(a, left + row * pitches[1], column, left_spread)
            if pitches[2]:
                load(b, right + row * pitches[2], column, right_spread)
            compute(a if pitches[0] else b, a, b, mask)
            if pitches[0]:
                reg.store_align(dst + row * pitches[0] + column, a, mask)
        if not pitches[0]:
            reg.store_align(dst + column, b, mask)


def fill_blocks(dst: asc.LocalTensor, values: asc.LocalTensor, count: int, stride: int = 1) -> None:
    """Fill every `stride`-th block of `dst` with one of `values`. Brcb writes eight blocks at a time."""
    per_block = BLOCK_BYTES // values.dtype.sizeof()
    params = asc.BrcbRepeatParams(stride, 8 * stride)
    # An even number of repeats keeps a 16-bit source on a block boundary.
    for first, repeats in runs(ceil_div(count, 8), MAX_REPEATS - 1):
        asc.brcb(dst[first * 8 * stride * per_block :], values[first * 8 :], repeats, params)
    barrier()


def fill_ramp(dst: asc.LocalTensor, first: float, difference: float, count: int) -> None:
    """dst[i] = first + i * difference: one block by masked adds, and the rest by doubling it."""
    per_block = BLOCK_BYTES // dst.dtype.sizeof()
    head = min(count, per_block)
    step(asc.duplicate, dst, first, head)
    done = 1
    while done < head:
        lanes = sum(1 << lane for lane in range(head) if lane & done)
        step(asc.adds, dst, dst, done * difference, [lanes, 0], 1, asc.UnaryRepeatParams())
        done *= 2
    extend_ramp(dst, per_block, per_block * difference, count)


def extend_ramp(dst: asc.LocalTensor, done: int, difference: float, count: int) -> None:
    """Repeat the first `done` elements up to `count`, adding `difference` to each further copy."""
    while done < count:
        step(asc.adds, dst[done:], dst, difference, min(done, count - done))
        done, difference = done * 2, difference * 2
