"""Broadcast of a matrix on arch 3510, in the vendor's steps. Elements are unsigned integers of their size."""

from __future__ import annotations

from aicore_sim.isa.instruction import S, V
from aicore_sim.library import basic, reg, rules
from aicore_sim.library.steps.registers import in_registers, load_spread
from aicore_sim.library.steps.strided import order
from aicore_sim.library.steps.units import BLOCK_BYTES, ceil_div

Tensor = basic.LocalTensor
Pointer = reg.Pointer
Register = reg.RegTensor


def repeat_column(dst: Tensor, src: Tensor, rows: int, columns: int, tmp: Tensor | None) -> None:
    size = dst.dtype.size
    if size > 1 and columns * size == BLOCK_BYTES and rows > 1:
        _into_blocks(dst, src, rows)
    elif size > 1 and columns < reg.lanes(dst.dtype) // 2 and rows > 1:
        _gather_rows(dst, src, _indices(dst, columns, False, tmp), rows, columns, False)
    else:
        _spread_rows(dst, src, rows, columns)


def repeat_row(dst: Tensor, src: Tensor, rows: int, columns: int, tmp: Tensor | None) -> None:
    size = dst.dtype.size
    if columns >= reg.lanes(dst.dtype) // 2 or (size == 1 and columns % BLOCK_BYTES):
        _copy_rows(dst, src, rows, columns)
    elif columns * size % BLOCK_BYTES:
        _gather_rows(dst, src, _indices(dst, columns, True, tmp), rows, columns, True)
    else:
        offsets = rules.working_space("Broadcast", tmp, 256).reinterpret_cast(basic.uint32)
        order(V, S)
        for block in range(8):
            offsets.set_value(block, block * BLOCK_BYTES % (columns * size))
        order(S, V)
        _gather_blocks(dst, src, offsets, rows, columns)


def _indices(dst: Tensor, columns: int, in_row: bool, tmp: Tensor | None) -> Tensor:
    table = rules.working_space("Broadcast", tmp, 256).reinterpret_cast(dst.dtype)
    _number_lanes(table.reinterpret_cast(basic.int32 if dst.dtype.size == 4 else basic.int16), columns, in_row)
    return table


@in_registers
def _number_lanes(table: Pointer, columns: int, in_row: bool) -> None:
    """Give each lane the number of its row, or its place in that row."""
    lane, length, row = (Register(table.dtype) for _ in range(3))
    every = reg.create_mask(table.dtype)
    reg.duplicate(length, columns, every)
    reg.arange(lane, 0)
    reg.div(row, lane, length, every)
    if in_row:
        reg.mul(row, row, length, every)
        reg.sub(row, lane, row, every)
    reg.store_align(table, row, every)


@in_registers
def _gather_rows(dst: Pointer, src: Pointer, table: Pointer, rows: int, columns: int, is_same: bool) -> None:
    """A register holds several rows. With `is_same` they all come from the one row of src."""
    x, index, moved = (Register(dst.dtype) for _ in range(3))
    together, cursor, stream = reg.lanes(dst.dtype) // columns, reg.Cursor(dst), reg.UnalignReg()
    trips, mask = ceil_div(rows, together) - 1, reg.update_mask(dst.dtype, min(rows, together) * columns)
    rest = (rows - trips * together) * columns
    reg.load_align(index, table)
    if is_same:
        reg.gather(x, src, index, mask)
    for i in reg.loop(trips):
        if not is_same:
            reg.adds(moved, index, i * together, mask)
            reg.gather(x, src, moved, mask)
        reg.store_unalign(cursor, x, stream, together * columns)
    if not is_same:
        reg.adds(moved, index, trips * together, mask)
        reg.gather(x, src, moved, reg.update_mask(dst.dtype, rest))
    reg.store_unalign(cursor, x, stream, rest)
    reg.store_unalign_post(cursor, stream, 0)


@in_registers
def _gather_blocks(dst: Pointer, src: Pointer, offsets: Pointer, rows: int, columns: int) -> None:
    x, index = Register(dst.dtype), Register(basic.uint32)
    size = reg.lanes(dst.dtype) // columns * columns
    trips, mask = ceil_div(rows * columns, size) - 1, reg.update_mask(dst.dtype, size)
    reg.load_align(index, offsets)
    reg.gather_b(x, src, index, reg.create_mask(dst.dtype))
    for i in reg.loop(trips):
        reg.store_align(dst + i * size, x, mask)
    reg.store_align(dst + trips * size, x, reg.update_mask(dst.dtype, rows * columns - trips * size))


@in_registers
def _into_blocks(dst: Pointer, src: Pointer, rows: int) -> None:
    x, lanes = Register(dst.dtype), reg.lanes(dst.dtype)
    for i in reg.loop(ceil_div(rows, 8)):
        mask = reg.update_mask(dst.dtype, (rows - 8 * i) * (lanes // 8))
        reg.load_align(x, src + 8 * i, dist=reg.LoadDist[f"DIST_E2B_B{8 * dst.dtype.size}"])
        reg.store_align(dst + i * lanes, x, mask)


@in_registers
def _spread_rows(dst: Pointer, src: Pointer, rows: int, columns: int) -> None:
    x, lanes = Register(dst.dtype), reg.lanes(dst.dtype)
    if rows == 1 or (columns > lanes and columns * dst.dtype.size % BLOCK_BYTES == 0):
        for row in reg.loop(rows):
            load_spread(x, src + row)
            for i in reg.loop(ceil_div(columns, lanes)):
                reg.store_align(dst + row * columns + i * lanes, x, reg.update_mask(dst.dtype, columns - i * lanes))
        return
    cursor, stream, whole = reg.Cursor(dst), reg.UnalignReg(), (columns - 1) // lanes
    for row in reg.loop(rows):
        load_spread(x, src + row)
        for _ in reg.loop(whole) if whole else ():
            reg.store_unalign(cursor, x, stream, lanes)
        reg.store_unalign(cursor, x, stream, columns - whole * lanes)
    reg.store_unalign_post(cursor, stream, 0)


@in_registers
def _copy_rows(dst: Pointer, src: Pointer, rows: int, columns: int) -> None:
    x, last, lanes = Register(dst.dtype), Register(dst.dtype), reg.lanes(dst.dtype)
    if columns > lanes and columns % lanes == 0 and rows > 8:
        every = reg.create_mask(dst.dtype)
        for i in reg.loop(columns // lanes):
            reg.load_align(x, src + i * lanes)
            for row in reg.loop(rows):
                reg.store_align(dst + row * columns + i * lanes, x, every)
    elif columns > lanes and columns * dst.dtype.size % BLOCK_BYTES == 0:
        for row in reg.loop(rows):
            for i in reg.loop(ceil_div(columns, lanes)):
                reg.load_align(x, src + i * lanes)
                reg.store_align(dst + row * columns + i * lanes, x, reg.update_mask(dst.dtype, columns - i * lanes))
    else:
        cursor, stream, whole = reg.Cursor(dst), reg.UnalignReg(), (columns - 1) // lanes
        reg.load_align(last, src + whole * lanes)
        for _ in reg.loop(rows):
            for i in reg.loop(whole) if whole else ():
                reg.load_align(x, src + i * lanes)
                reg.store_unalign(cursor, x, stream, lanes)
            reg.store_unalign(cursor, last, stream, columns - whole * lanes)
        reg.store_unalign_post(cursor, stream, 0)
