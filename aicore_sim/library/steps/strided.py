"""Memory-based instructions over a rectangle of 32-bit elements, within the limits of their fields."""

from collections.abc import Callable
from typing import Any, NamedTuple

from aicore_sim.isa.instruction import V
from aicore_sim.library import basic, reg
from aicore_sim.library.steps.operands import has_registers
from aicore_sim.library.steps.registers import inner_loop
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, LANES, MAX_PITCH, MAX_REPEATS, ceil_div, runs
from aicore_sim.lowering import flags
from aicore_sim.lowering.core import current
from aicore_sim.lowering.moves import LIBRARY

VectorCall = Callable[..., None]


class Rows(NamedTuple):
    """An operand whose rows are `pitch` elements apart. Pitch 0 names the same row every time."""

    tensor: basic.LocalTensor
    pitch: int
    spread: bool = False  # each row is one block, which stands for all its columns

    def at(self, row: int, column: int = 0) -> basic.LocalTensor:
        offset = row * self.pitch + (0 if self.spread else column)
        return self.tensor[offset:] if offset else self.tensor


def barrier() -> None:
    core = current()
    flags.barrier(core, V, LIBRARY, core.site())


def order(source: int, destination: int) -> None:
    """A flag between two pipes, set and awaited."""
    core = current()
    flags.order(core, source, destination, LIBRARY, core.site())


def step(operation: VectorCall, *operands: object) -> None:
    """One instruction and its barrier. Every helper here ends in one, so none relies on compiler auto-sync."""
    operation(*operands)
    barrier()


def combine(operation: VectorCall, dst: Rows, left: Rows, right: Rows, rows: int, columns: int) -> None:
    """dst = operation(left, right), in as few instructions as the strides allow.

    With `dst` and `right` the same row of pitch 0, the rows of `left` accumulate into it.
    """
    issue(operation, dst, left, right, rows, columns)
    barrier()


def issue(operation: VectorCall, dst: Rows, left: Rows, right: Rows, rows: int, columns: int) -> None:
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


def _by_strips(operation: VectorCall, dst: Rows, left: Rows, right: Rows, rows: int, columns: int) -> None:
    """A repeat is 64 columns of one row."""
    strides = basic.BinaryRepeatParams(
        1,
        int(not left.spread),
        int(not right.spread),
        dst.pitch // BLOCK_FLOATS,
        left.pitch // BLOCK_FLOATS,
        right.pitch // BLOCK_FLOATS,
    )
    for row, repeats in runs(rows, MAX_REPEATS):
        if row and not dst.pitch:
            barrier()
        for column, mask in runs(columns, LANES):
            operation(dst.at(row, column), left.at(row, column), right.at(row, column), mask, repeats, strides)


def _by_spread_rows(operation: VectorCall, dst: Rows, left: Rows, right: Rows, rows: int, columns: int) -> None:
    """An instruction is one row. A counter mask lifts the limit on repeats and covers the tail."""
    moves = [int(not operand.spread) for operand in (dst, left, right)]
    strides = basic.BinaryRepeatParams(*moves, *(8 * move for move in moves))
    basic.set_mask_count()
    basic.set_vector_mask(columns, dtype=dst.tensor.dtype, mode=basic.MaskMode.COUNTER)
    for row in range(rows):
        operation(dst.at(row), left.at(row), right.at(row), 0, 1, strides, is_set_mask=False)
    basic.set_mask_norm()
    basic.reset_mask()


@reg.vf(pure=True)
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


def fill_blocks(dst: basic.LocalTensor, values: basic.LocalTensor, count: int, stride: int = 1) -> None:
    """Fill every `stride`-th block of `dst` with one of `values`. Brcb writes eight blocks at a time."""
    per_block = BLOCK_BYTES // values.dtype.sizeof()
    params = basic.BrcbRepeatParams(stride, 8 * stride)
    # An even number of repeats keeps a 16-bit source on a block boundary.
    for first, repeats in runs(ceil_div(count, 8), MAX_REPEATS - 1):
        basic.brcb(dst[first * 8 * stride * per_block :], values[first * 8 :], repeats, params)
    barrier()


def fill_ramp(dst: basic.LocalTensor, first: float, difference: float, count: int) -> None:
    """dst[i] = first + i * difference: one block by masked adds, and the rest by doubling it."""
    per_block = BLOCK_BYTES // dst.dtype.sizeof()
    head = min(count, per_block)
    step(basic.duplicate, dst, first, head)
    done = 1
    while done < head:
        lanes = sum(1 << lane for lane in range(head) if lane & done)
        step(basic.adds, dst, dst, done * difference, [lanes, 0], 1, basic.UnaryRepeatParams())
        done *= 2
    extend_ramp(dst, per_block, per_block * difference, count)


def extend_ramp(dst: basic.LocalTensor, done: int, difference: float, count: int) -> None:
    """Repeat the first `done` elements up to `count`, adding `difference` to each further copy."""
    while done < count:
        step(basic.adds, dst[done:], dst, difference, min(done, count - done))
        done, difference = done * 2, difference * 2
