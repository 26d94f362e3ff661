"""The reductions on arch 3510, in the vendor's steps: trees of up to sixteen registers. Rows lie densely."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from aicore_sim.library import basic, reg
from aicore_sim.library.steps.registers import NARROWING, after_stores, in_registers, load_float
from aicore_sim.library.steps.shapes import Reduction, RowTile
from aicore_sim.library.steps.units import BLOCK_BYTES, ceil_div, power_below, round_up

Pointer = reg.Pointer
Register = reg.RegTensor
_WAYS = 16


def folded_length(length: int, in_source: bool) -> int:
    """What is left of an axis once its end is folded onto its start. Away from the source, that also copies it."""
    return power_below(length if in_source else length - 1)


class _Tree:
    """Loads, combines and stores registers of a matrix whose rows are `columns` long."""

    def __init__(self, kind: Reduction, dtype: basic.DataType, columns: int) -> None:
        self.dtype, self.lanes, self.combine = dtype, reg.lanes(dtype), getattr(reg, kind.pairs.__name__)
        self.is_aligned = columns * dtype.size % BLOCK_BYTES == 0
        self.every = reg.create_mask(dtype)

    def mask(self, count: Any) -> reg.MaskReg:
        return reg.update_mask(self.dtype, count)

    def of(self, places: Sequence[Pointer], mask: reg.MaskReg) -> Register:
        values = [Register(self.dtype) for _ in places]
        for value, place in zip(values, places, strict=True):
            if self.is_aligned:
                reg.load_align(value, place)
            else:
                reg.load(value, place)
        return self._combined(values, mask)

    def _combined(self, values: list[Register], mask: reg.MaskReg) -> Register:
        while len(values) > 1:
            half = len(values) // 2
            for value, other in zip(values[:half], values[half:], strict=True):
                self.combine(value, value, other, mask)
            values = values[:half]
        return values[0]

    def fold(self, to: Pointer, places: Sequence[Pointer], length: int) -> None:
        """to = the combination of runs of `length` elements."""
        if self.is_aligned:
            left = reg.Count(length)
            for i in reg.loop(ceil_div(length, self.lanes)):
                mask = self.mask(left)
                reg.store_align(to + i * self.lanes, self.of([each + i * self.lanes for each in places], mask), mask)
            return
        (whole, rest), cursor, stream = divmod(length, self.lanes), reg.Cursor(to), reg.UnalignReg()
        readers = [(reg.UnalignReg(), reg.Cursor(each)) for each in places] if len(places) <= 2 else []
        for reader in readers:
            reg.load_unalign_pre(*reader)

        def at(offset: Any) -> Register:
            if not readers:
                return self.of([each + offset for each in places], self.every)
            values = [Register(self.dtype) for _ in readers]
            for value, reader in zip(values, readers, strict=True):
                reg.load_unalign(value, *reader, self.lanes)
            return self._combined(values, self.every)

        for i in reg.loop(whole):
            reg.store_unalign(cursor, at(i * self.lanes), stream, self.lanes)
        if rest:
            reg.store_unalign(cursor, at(length - rest), stream, rest)
        reg.store_unalign_post(cursor, stream, 0)


@in_registers
def down_columns(kind: Reduction, rows: int, columns: int, dst: Pointer, src: Pointer, work: Pointer | None) -> None:
    """Without `work`, src is overwritten."""
    tree, left = _Tree(kind, src.dtype, columns), folded_length(rows, work is None)
    if rows <= 2:
        tree.fold(dst, [src + row * columns for row in range(rows)], columns)
        return
    extra, is_narrow = rows - left, tree.is_aligned and columns <= tree.lanes // 2
    if work is not None and extra < left:
        tree.fold(work + extra * columns, [src + extra * columns], (left - extra) * columns)
    work = src if work is None else work
    if extra:
        tree.fold(work, [src, src + left * columns], extra * columns)
        after_stores()
    while left >= (4 if is_narrow else _WAYS):
        left //= 2 if is_narrow else _WAYS
        if is_narrow:  # several rows share a register
            tree.fold(work, [work, work + left * columns], left * columns)
        else:
            for row in reg.loop(left):
                places = [work + (row + way * left) * columns for way in range(_WAYS)]
                if tree.is_aligned and columns <= tree.lanes:
                    reg.store_align(places[0], tree.of(places, mask := tree.mask(columns)), mask)
                else:
                    tree.fold(places[0], places, columns)
        after_stores()
    tree.fold(dst, [work + row * columns for row in range(left)], columns)


@in_registers
def along_rows(kind: Reduction, rows: int, columns: int, dst: Pointer, src: Pointer, work: Pointer | None) -> None:
    """Without `work`, the rows of src that exceed a register are overwritten."""
    tree, pitch, registers = _Tree(kind, src.dtype, columns), columns, 1
    lanes, block = tree.lanes, BLOCK_BYTES // src.dtype.size
    cursor, stream, total = reg.Cursor(dst), reg.UnalignReg(), Register(src.dtype)
    if columns == 1:
        tree.is_aligned = True
        tree.fold(dst, [src], rows)
        return
    if tree.is_aligned and columns < lanes // 2 and src.dtype.size < 8:
        _eight_rows_at_once(tree, kind, rows, columns // block, dst, src)
        return
    if columns > lanes:
        src, pitch, registers = _fold_rows(tree, rows, columns, src, work)
    mask = tree.mask(min(columns, lanes))
    if not tree.is_aligned and columns <= lanes:  # the rows follow each other, so one stream reads them all
        source, reading, x = reg.Cursor(src), reg.UnalignReg(), Register(src.dtype)
        reg.load_unalign_pre(reading, source)
        for _ in reg.loop(rows):
            reg.load_unalign(x, reading, source, columns)
            reg.reduce(total, x, mask, kind.kind)
            reg.store_unalign(cursor, total, stream, 1)
    else:
        for row in reg.loop(rows):
            reg.reduce(
                total, tree.of([src + row * pitch + each * lanes for each in range(registers)], mask), mask, kind.kind
            )
            reg.store_unalign(cursor, total, stream, 1)
    reg.store_unalign_post(cursor, stream, 0)


def _fold_rows(tree: _Tree, rows: int, columns: int, src: Pointer, work: Pointer | None) -> tuple[Pointer, int, int]:
    """Bring each row down to under sixteen registers. Gives where they are, their pitch, and how many there are."""
    left, lanes = folded_length(columns, work is None), tree.lanes
    extra, pitch = columns - left, columns if work is None else left
    to = src if work is None else work
    if work is None and tree.is_aligned:
        for i in reg.loop(ceil_div(extra, lanes)):
            mask = tree.mask(extra - i * lanes)
            for row in reg.loop(rows):
                place = src + row * pitch + i * lanes
                reg.store_align(place, tree.of([place, place + left], mask), mask)
    elif work is None:
        for row in reg.loop(rows):
            tree.fold(src + row * pitch, [src + row * pitch, src + row * pitch + left], extra)
    else:
        whole = extra // lanes
        for row in reg.loop(rows):
            line, into = src + row * columns, to + row * pitch
            for i in reg.loop(whole):
                reg.store_align(
                    into + i * lanes, tree.of([line + i * lanes, line + left + i * lanes], tree.every), tree.every
                )
            for i in reg.loop(left // lanes - whole):
                reg.store_align(
                    into + (whole + i) * lanes, tree.of([line + (whole + i) * lanes], tree.every), tree.every
                )
        if extra % lanes:
            mask = tree.mask(extra % lanes)
            after_stores()
            for row in reg.loop(rows):
                last = src + row * columns + left + whole * lanes
                reg.store_align(to + row * pitch, tree.of([to + row * pitch, last], mask), mask)
    if extra:
        after_stores()
    registers = left // lanes
    while registers >= _WAYS:
        registers //= _WAYS
        for row in reg.loop(rows):
            for i in reg.loop(registers):
                places = [to + row * pitch + (i + way * registers) * lanes for way in range(_WAYS)]
                if tree.is_aligned:
                    reg.store_align(places[0], tree.of(places, tree.every), tree.every)
                else:
                    reg.store(places[0], tree.of(places, tree.every), lanes)
        after_stores()
    return to, pitch, registers


def _eight_rows_at_once(tree: _Tree, kind: Reduction, rows: int, blocks: int, dst: Pointer, src: Pointer) -> None:
    """A register takes one block from each of eight rows."""
    x, other, block = Register(tree.dtype), Register(tree.dtype), tree.lanes // 8
    cursor, stream = reg.Cursor(dst), reg.UnalignReg()

    left = reg.Count(rows * block)

    def some_rows(first: Any, count: int) -> None:
        mask = tree.mask(left)
        reg.load_align(x, src + first * blocks * block, mask, block_stride=blocks)
        for index in range(1, blocks):
            reg.load_align(other, src + (first * blocks + index) * block, mask, block_stride=blocks)
            tree.combine(x, x, other, mask)
        reg.reduce_data_block(x, x, mask, kind.kind)
        reg.store_unalign(cursor, x, stream, count)

    for group in reg.loop(rows // 8):
        some_rows(8 * group, 8)
    if rows % 8:
        some_rows(rows - rows % 8, rows % 8)
    reg.store_unalign_post(cursor, stream, 0)


@in_registers
def lane_by_lane(kind: Reduction, rows: int, columns: int, dst: Pointer, src: Pointer) -> None:
    """Along rows, where no instruction reduces a register: products, and the extremes of bytes and of bfloat16."""
    is_product, is_bytes = kind.pairs is basic.mul, src.dtype.size == 1
    dtype = basic.int16 if src.dtype == basic.int8 else basic.uint16 if is_bytes else basic.float32
    narrow, x, total, other = Register(src.dtype), Register(dtype), Register(dtype), Register(dtype)
    words, lanes, every = x.reinterpret_cast(basic.uint32), reg.lanes(dtype), reg.create_mask(dtype)
    cursor, stream, combine = reg.Cursor(dst), reg.UnalignReg(), getattr(reg, kind.pairs.__name__)
    low, high = (-128 * (dtype == basic.int16), 255) if is_bytes else (-math.inf, math.inf)
    for row in reg.loop(rows):
        reg.duplicate(total, 1.0 if is_product else low if kind.pairs is basic.max else high)
        for i in reg.loop(ceil_div(columns, lanes)):
            reg.load(x if is_product else narrow, src + row * columns + i * lanes)
            if is_bytes:
                reg.unpack(x, narrow)
            elif not is_product:
                reg.unpack(words, narrow.reinterpret_cast(basic.uint16))
                reg.shift_lefts(words, words, 16, every)
            mask = reg.update_mask(dtype, columns - i * lanes)
            combine(other, total, x, mask)
            reg.select(total, other, total, mask)
        for _ in range(lanes.bit_length() - 1):
            reg.de_interleave(total, other, total, total)
            combine(total, total, other, every)
        if src.dtype == basic.bfloat16:
            reg.shift_rights(total.reinterpret_cast(basic.uint32), total.reinterpret_cast(basic.uint32), 16, every)
        reg.store_unalign(cursor, total.reinterpret_cast(src.dtype), stream, 1)
    reg.store_unalign_post(cursor, stream, 0)


def partial_sums_pitch(columns: int, dtype: basic.DataType) -> int:
    return round_up(ceil_div(columns, reg.lanes(dtype)), BLOCK_BYTES // dtype.size)


@in_registers
def sum_registers(
    tile: RowTile, to: Pointer, pitch: int, src: Pointer, dtype: basic.DataType, factor: float | None
) -> None:
    """Sum each register of each row, as `dtype`. A row's sums start `pitch` after the last's, or follow them."""
    x, lanes, stream = Register(dtype), reg.lanes(dtype), reg.UnalignReg()

    def one(cursor: reg.Cursor, row: Any, index: Any) -> None:
        mask, place = reg.update_mask(dtype, tile.columns - index * lanes), src + row * tile.pitch + index * lanes
        if dtype == src.dtype:
            reg.load_align(x, place)
        else:
            load_float(x, place, mask)
        reg.reduce(x, x, mask, reg.ReduceType.SUM)
        if factor is not None:
            reg.muls(x, x, factor, mask)
        if dtype != to.dtype:
            reg.cast(x.reinterpret_cast(to.dtype), x, mask, NARROWING)
        reg.store_unalign(cursor, x.reinterpret_cast(to.dtype), stream, 1)

    if tile.columns <= lanes:
        cursor = reg.Cursor(to)
        for row in reg.loop(tile.rows):
            one(cursor, row, 0)
        reg.store_unalign_post(cursor, stream, 0)
        return
    for row in reg.loop(tile.rows):
        cursor = reg.Cursor(to + row * pitch)
        for index in reg.loop(ceil_div(tile.columns, lanes)):
            one(cursor, row, index)
        reg.store_unalign_post(cursor, stream, 0)
    after_stores()
