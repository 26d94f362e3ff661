"""Broadcast's declaration. Its scratch sizes follow impl/adv_api/tiling/pad in CANN's asc-devkit."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Annotated

from aicore_sim.calls.declare import adapter, call
from aicore_sim.calls.parameters import Cpp, Int32, LocalT, Template, Uint32, Unused
from aicore_sim.isa import dtypes
from aicore_sim.library import basic, rules
from aicore_sim.library.broadcast import gathered, memory, registers
from aicore_sim.library.parameters import Arch, Hint, Platform, Scratch, Shape, Sizes
from aicore_sim.library.steps import counted, operands
from aicore_sim.library.steps.strided import step
from aicore_sim.library.steps.units import BLOCK_BYTES, round_up
from aicore_sim.lowering.legality import Takes

__all__ = ["broadcast"]

Tensor = basic.LocalTensor
# The manual names four types for 2201, but the steps there move any of 8, 16 or 32 bits, and operators rely on that.
_TAKES = Takes(frozenset(each for each in dtypes.EVERY_TYPE if each.size <= 4), dtypes.EVERY_TYPE)


def _form(
    dst: LocalT,
    src: LocalT,
    dst_shape: Annotated[Sequence[int], Cpp("uint32_t", length="rank")],
    src_shape: Annotated[Sequence[int], Cpp("uint32_t", length="rank")],
    temp_buffer: Scratch,
    rank: Unused[Template[Int32]],
    axis: Unused[Template[Int32]],
    _: Hint = False,
) -> None: ...


@call("Broadcast", "BroadCast", takes=_TAKES, forms=[_form])
def broadcast(
    dst: Tensor, src: Tensor, dst_shape: Sequence[int], src_shape: Sequence[int], temp_buffer: Tensor | None = None
) -> None:
    """Repeat src along its axes of length 1. Both tensors are dense, and their shapes have the same rank."""
    dst_shape, src_shape = tuple(map(int, dst_shape)), tuple(map(int, src_shape))
    if len(dst_shape) != len(src_shape) or any(a not in (1, b) for a, b in zip(src_shape, dst_shape, strict=True)):
        basic.fail("bounds", f"Broadcast cannot stretch shape {src_shape} to {dst_shape}")
    if dst.dtype != src.dtype:
        basic.fail("unsupported", f"Broadcast takes one dtype, not {src.dtype} to {dst.dtype}")
    if not math.prod(dst_shape):
        return
    rules.check_apart("Broadcast", (dst, math.prod(dst_shape)), (src, math.prod(src_shape)), harmless_in_place=True)
    if dst.dtype.size == 8:  # as pairs of words
        rules.admit("Broadcast", _TAKES, dst.dtype, goes_on=False)
        dst, src = dst.reinterpret_cast(basic.uint32), src.reinterpret_cast(basic.uint32)
        dst_shape, src_shape = (*dst_shape, 2), (*src_shape, 2)
    # Neighbouring axes that are both stretched, or both not, act as one.
    longer = ((a != b, b) for a, b in zip(src_shape, dst_shape, strict=True) if b > 1)
    axes = [
        (key, math.prod(size for _, size in group)) for key, group in itertools.groupby(longer, lambda axis: axis[0])
    ]
    (is_first, rows), (is_last, columns) = [(False, 1), (False, 1), *axes][-2:]
    is_ragged_row = is_first and columns * dst.dtype.size % BLOCK_BYTES
    if len(axes) > 2 or (is_ragged_row and not operands.has_registers()):
        rules.own_steps("Broadcast of this shape")
        gathered.gather(dst, src, dst_shape, src_shape, temp_buffer)
        return
    rules.vendors_steps("Broadcast", 46 if operands.has_registers() else 76 * (is_last and rows > 1))
    if not operands.has_registers():
        _in_memory(dst, src, rows, columns, is_first, is_last, temp_buffer)
    elif is_first or is_last:
        bits = dtypes.as_dtype(dst.dtype.unsigned)
        repeat = registers.repeat_row if is_first else registers.repeat_column
        repeat(dst.reinterpret_cast(bits), src.reinterpret_cast(bits), rows, columns, temp_buffer)
    else:
        step(basic.data_copy, dst, src, round_up(columns, BLOCK_BYTES // dst.dtype.size))


def _in_memory(
    dst: Tensor, src: Tensor, rows: int, columns: int, is_row: bool, is_column: bool, tmp: Tensor | None
) -> None:
    """Bytes travel as halves."""
    is_bytes, size = dst.dtype.size == 1, max(dst.dtype.size, 2)
    given = columns if is_row or not is_column else rows
    halves = [round_up(each, 16) * is_bytes for each in (given, rows * columns)]
    needed = BLOCK_BYTES * (memory.column_space(columns, size) if is_column and rows > 1 else is_row)
    carrier = basic.float16 if size == 2 else basic.float32
    work = rules.working_space("Broadcast", tmp, needed + 2 * sum(halves)) if needed or is_bytes else dst
    work = work.reinterpret_cast(carrier)
    x, y = (work, work[halves[0] :]) if is_bytes else (src.reinterpret_cast(carrier), dst.reinterpret_cast(carrier))
    with counted.counter_mode():
        if is_bytes:
            counted.count(given)
            counted.cast(x, src.reinterpret_cast(basic.uint8))
        if is_row:
            memory.repeat_row(y, x, rows, columns * size // BLOCK_BYTES, work[sum(halves) :])
        elif is_column and rows > 1:
            memory.repeat_column(y, x, rows, columns, work[sum(halves) :])
        elif is_column:
            bits = basic.uint16 if size == 2 else basic.uint32
            memory.repeat_one(y.reinterpret_cast(bits), x.reinterpret_cast(bits), columns)
        else:
            memory.copy(y, x, columns)
        if is_bytes:
            counted.count(rows * columns)
            counted.cast(dst.reinterpret_cast(basic.uint8), y)


_AnyRank = Annotated[Sequence[int], Cpp("uint32_t", length="rank")]


@adapter(broadcast, "BroadcastAnyRank")
def _any_rank(dst: LocalT, src: LocalT, to: _AnyRank, shape: _AnyRank, rank: Uint32, is_padded: bool) -> None:
    """Behind the Broadcast that takes a BroadcastTiling."""
    if is_padded and shape[-1] > 1 and shape[-1] * src.dtype.size % BLOCK_BYTES:
        rules.not_modelled("Broadcast from rows that are padded to 32 bytes")
    broadcast(dst, src, to, shape)


def _size_form(*, _: Platform, src: Shape, dst: Shape, size: Uint32, reuse: Unused[bool], arch: Arch) -> Sizes:
    raise NotImplementedError


@call("GetBroadCastMaxMinTmpSize", "GetBroadcastMaxMinTmpSize", forms=[_size_form])
def _sizes(src: Sequence[int], dst: Sequence[int], size: int, arch: int) -> tuple[int, int]:
    """The most and the least bytes of scratch."""
    halves = 2 * (round_up(math.prod(src), 16) + round_up(math.prod(dst), 16)) if size == 1 else 0
    if math.prod(src) in (1, math.prod(dst)):
        return (halves and halves + BLOCK_BYTES,) * 2
    if arch == 3510:
        return 0, 0
    if src[1] != 1:
        return (halves + BLOCK_BYTES,) * 2
    block = BLOCK_BYTES // size
    row = size * (memory.column_space(dst[1], size) - block)
    return halves + round_up(dst[0], 8) * BLOCK_BYTES + dst[0] * row, halves + block * (BLOCK_BYTES + row)
