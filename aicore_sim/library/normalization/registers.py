"""The normalisations on arch 3510, in the vendor's steps."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from aicore_sim.library import basic, reg
from aicore_sim.library.steps.registers import (
    after_stores,
    floats,
    in_registers,
    load_float,
    load_spread,
    store_first,
    store_float,
)
from aicore_sim.library.steps.shapes import RowTile
from aicore_sim.library.steps.units import LANES, ceil_div, power_below

Pointer = reg.Pointer
Register = reg.RegTensor
_FLOAT, _SUM = basic.float32, reg.ReduceType.SUM
_PAIR = 2 * LANES


class _Masks:
    def __init__(self, columns: int) -> None:
        self.whole, rest = divmod(columns, LANES)
        self.every, self.one = reg.create_mask(_FLOAT), reg.create_mask(_FLOAT, reg.MaskPattern.VL1)
        self.last = reg.update_mask(_FLOAT, rest) if rest else None

    def slices(self, skipped: int = 0) -> Iterator[tuple[Any, reg.MaskReg]]:
        """Where each register of a row starts, and its lanes: a loop over the whole ones, and then the rest."""
        for index in reg.loop(self.whole - skipped):
            yield (index + skipped) * LANES, self.every
        if self.last is not None:
            yield self.whole * LANES, self.last


@in_registers
def rms_norm(
    tile: RowTile, chunk: int, dst: Pointer, src: Pointer, gamma: Pointer, epsilon: float, sums: Pointer
) -> None:
    x, total, weight = floats(3)
    masks = _Masks(tile.columns)

    def some_rows(first: Any, rows: int) -> None:
        for row in reg.loop(rows):
            reg.duplicate(total, 0.0, masks.every)
            for column, mask in masks.slices():
                load_float(x, src + (first + row) * tile.pitch + column, mask)
                reg.mul(x, x, x, mask)
                reg.add(total, total, x, masks.every)
            reg.reduce(total, total, masks.every, _SUM)
            store_first(sums + row, total, masks.one)
        after_stores()
        for row in reg.loop(rows):
            for column, mask in masks.slices():
                load_float(x, src + (first + row) * tile.pitch + column, mask)
                load_float(weight, gamma + column, mask)
                load_spread(total, sums + row)
                reg.muls(total, total, 1 / tile.columns, mask)
                reg.adds(total, total, epsilon, mask)
                reg.ln(total, total, mask)
                reg.muls(total, total, -0.5, mask)
                reg.exp(total, total, mask)
                reg.mul(x, x, total, mask)
                reg.mul(x, x, weight, mask)
                store_float(dst + (first + row) * tile.pitch + column, x, mask)

    rounds, tail = divmod(tile.rows, chunk)
    for number in reg.loop(rounds):
        some_rows(number * chunk, chunk)
        if tile.rows > chunk:
            reg.local_mem_bar(reg.MemType.VEC_LOAD, reg.MemType.VEC_STORE)
    if tail:
        some_rows(rounds * chunk, tail)


@in_registers
def layer_norm(
    tile: RowTile,
    dst: Pointer,
    means: Pointer,
    variances: Pointer,
    src: Pointer,
    gamma: Pointer,
    beta: Pointer,
    epsilon: float,
) -> None:
    x, mean, variance, length, weight = floats(5)
    masks = _Masks(tile.columns)

    def term(to: Register, row: Pointer, mask: reg.MaskReg, is_square: bool) -> None:
        load_float(to, row, mask)
        if is_square:
            reg.sub(to, to, mean, mask)
            reg.mul(to, to, to, mask)
        reg.div(to, to, length, mask)

    def average(total: Register, kept: Pointer, row: Pointer) -> None:
        reg.duplicate(length, float(tile.columns))
        reg.duplicate(total, 0.0)
        if masks.whole:
            term(total, row, masks.every, total is variance)
        for column, mask in masks.slices(min(masks.whole, 1)):
            term(x, row + column, mask, total is variance)
            reg.add(total, total, x, masks.every)
        reg.reduce(total, total, masks.every, _SUM)
        reg.duplicate(total, total, masks.every)
        store_first(kept, total, masks.one)

    for row in reg.loop(tile.rows):
        start = row * tile.pitch
        average(mean, means + row, src + start)
        average(variance, variances + row, src + start)
        reg.adds(variance, variance, epsilon, masks.every)
        reg.sqrt(variance, variance, masks.every)
        for column, mask in masks.slices():
            load_float(x, src + start + column, mask)
            reg.sub(x, x, mean, mask)
            reg.div(x, x, variance, mask)
            for call, weights in ((reg.mul, gamma), (reg.add, beta)):
                load_float(weight, weights + column, mask)
                call(x, x, weight, mask)
            store_float(dst + start + column, x, mask)


@in_registers
def mean_and_variance(
    tile: RowTile, means: Pointer, variances: Pointer, src: Pointer, work: Pointer, pitch: int
) -> None:
    """The terms are scaled by a power of two, which is exact. A long row's partial sums go `pitch` apart in `work`."""
    columns, head = tile.columns, max(LANES, power_below(tile.columns))
    above = head * (1 + (columns > head))
    every, one = reg.create_mask(_FLOAT), reg.create_mask(_FLOAT, reg.MaskPattern.VL1)
    mean = Register(_FLOAT)

    def scaled_sum(terms: list[tuple[Register, reg.MaskReg]], is_square: bool) -> Register:
        parts = floats(len(terms))
        for part, (x, mask) in zip(parts, terms, strict=True):
            if is_square:
                reg.sub(part, x, mean, mask)
                reg.mul(part, part, part, mask)
            reg.muls(part, part if is_square else x, 1 / above, mask)
        while len(parts) > 1:
            reg.add(parts[0], parts[0], parts[1], every)
            parts = [*parts[2:], parts[0]]
        reg.reduce(parts[0], parts[0], every, _SUM)
        return parts[0]

    def loaded(row: Pointer, places: list[tuple[Any, reg.MaskReg]]) -> list[tuple[Register, reg.MaskReg]]:
        terms = [(Register(_FLOAT), mask) for _, mask in places]
        for (x, mask), (column, _) in zip(terms, places, strict=True):
            load_float(x, row + column, mask)
        return terms

    def conclude(kept: Pointer, total: Register) -> None:
        reg.muls(total, total, above / columns, one)
        store_first(kept, total, one)

    def lanes_from(column: Any) -> tuple[Any, reg.MaskReg]:
        return column, reg.update_mask(_FLOAT, columns - column)

    if columns <= _PAIR:
        places = [lanes_from(column) for column in range(0, columns, LANES)]
        for row in reg.loop(tile.rows):
            terms = loaded(src + row * tile.pitch, places)
            conclude(means + row, total := scaled_sum(terms, False))
            reg.duplicate(mean, total, every)
            conclude(variances + row, scaled_sum(terms, True))
        return
    # Each two registers of the head give a partial sum, and take in those that lie as far beyond the head.
    groups, beyond = head // _PAIR, ceil_div(columns - head, LANES)
    spans = [(0, beyond // 2, 2), (beyond // 2, beyond % 2, 1), (ceil_div(beyond, 2), groups - ceil_div(beyond, 2), 0)]
    for kept in (means, variances):
        for first, trips, more in (span for span in spans if span[1]):
            for row in reg.loop(tile.rows):
                if kept is variances:
                    load_spread(mean, means + row)
                for index in reg.loop(trips):
                    start = (first + index) * _PAIR
                    places = [(start, every), (start + LANES, every)]
                    places += [lanes_from(head + start + LANES * each) for each in range(more)]
                    total = scaled_sum(loaded(src + row * tile.pitch, places), kept is variances)
                    store_first(work + row * pitch + first + index, total, one)
        after_stores()
        lanes = reg.update_mask(_FLOAT, groups)
        for row in reg.loop(tile.rows):
            total, x = floats(2)
            reg.load_align(total, work + row * pitch)
            for column in range(LANES, groups, LANES):
                reg.load_align(x, work + row * pitch + column)
                reg.add(total, total, x, every)
            reg.reduce(total, total, lanes, _SUM)
            conclude(kept + row, total)
        if kept is means:
            after_stores()


def _inverse_root(value: Register, every: reg.MaskReg) -> Register:
    """1 / sqrt(value), with a step of Newton's method to win back what the two instructions lose."""
    root, error, better, one = floats(4)
    is_extreme = reg.MaskReg()
    reg.duplicate(one, 1.0)
    reg.div(root, one, value, every)
    reg.sqrt(root, root, every)
    reg.mul(error, value, root, every)
    reg.muls(error, error, -1.0, every)
    reg.mul_dst_add(error, root, one, every)
    reg.muls(better, root, 0.5, every)
    reg.mul_dst_add(better, error, root, every)
    for extreme in (0.0, math.inf):
        reg.compares(is_extreme, value, extreme, every, basic.CMPMODE.EQ)
        reg.select(better, root, better, is_extreme)
    return better


@in_registers
def normalize(
    tile: RowTile,
    dst: Pointer,
    rstd: Pointer,
    means: Pointer,
    variances: Pointer,
    src: Pointer,
    gamma: Pointer | None,
    beta: Pointer | None,
    epsilon: float,
) -> None:
    """A row from each half of the tile at a time, so that they share the weights."""
    every, one = reg.create_mask(_FLOAT), reg.create_mask(_FLOAT, reg.MaskPattern.VL1)
    half = tile.rows // 2

    def inverse(row: Any) -> Register:
        variance = Register(_FLOAT)
        load_spread(variance, variances + row)
        reg.adds(variance, variance, epsilon, every)
        store_first(rstd + row, root := _inverse_root(variance, every), one)
        return root

    def write(rows: list[Any], roots: list[Register]) -> None:
        centres, values, (scale, shift) = floats(len(rows)), floats(len(rows)), floats(2)
        for row, centre in zip(rows, centres, strict=True):
            load_spread(centre, means + row)
        for index in reg.loop(ceil_div(tile.columns, LANES)):
            mask = reg.update_mask(_FLOAT, tile.columns - index * LANES)
            for row, x in zip(rows, values, strict=True):
                load_float(x, src + row * tile.pitch + index * LANES, mask)
            for weight, weights in ((scale, gamma), (shift, beta)):
                if weights is not None:
                    load_float(weight, weights + index * LANES, mask)
            for row, x, centre, root in zip(rows, values, centres, roots, strict=True):
                reg.sub(x, x, centre, mask)
                reg.mul(x, x, root, mask)
                if gamma is not None and beta is not None:
                    reg.mul_dst_add(x, scale, shift, mask)
                elif gamma is not None or beta is not None:
                    reg.add(x, x, shift, mask) if gamma is None else reg.mul(x, x, scale, mask)
                store_float(dst + row * tile.pitch + index * LANES, x, mask)

    for row in reg.loop(half):
        inverse(row), inverse(row + half)
    after_stores()
    for row in reg.loop(half):
        roots = floats(2)
        load_spread(roots[0], rstd + row)
        load_spread(roots[1], rstd + row + half)
        write([row, row + half], roots)
    if tile.rows % 2:
        write([2 * half], [inverse(2 * half)])
