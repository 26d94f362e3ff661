"""The first maximum of each line of a tile.

The vector unit reduces and compares only floats. So an element becomes float32 *digits*, most significant first: a
float is its own single digit, and an integer has one for every 16 bits. Each digit in turn eliminates the elements that
fall short of their line's best, and a last digit, the *rank*, prefers the lowest index among those left.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from aicore_sim import asc
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.convert import widen
from aicore_sim.library.steps.shapes import MAX, ColumnTile, RowTile, Tile
from aicore_sim.library.steps.strided import extend_ramp, fill_ramp, step
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, LANES, round_up

TILE_DTYPES = (asc.float32, asc.float16, asc.bfloat16, asc.int32, asc.int64)
# A rank is these bits plus the index. Read as a float it is a normal negative number that falls as the index grows.
_FIRST_RANK = -0x7F800000
_ELIMINATED = float(np.finfo(np.float32).min)
MAX_LENGTH = 0x7EFFFFFF  # the rank of this index would be _ELIMINATED


def digit_count(dtype: asc.DataType) -> int:
    return dtype.sizeof() // 2 if dtype.is_int() else 1


def _record_size(pitch: int) -> int:
    return round_up(3 * pitch, LANES)


def argmax_space(tile: Tile, dtype: asc.DataType, parts: int = 2) -> tuple[int, ...]:
    """In floats: three tiles, two bit masks, scratch, and for each digit and the rank three values a line."""
    lines = round_up(tile.lines, BLOCK_FLOATS)
    size = round_up(max(tile.size, parts * lines), LANES)  # Compare takes whole repeats
    per_digit = [_record_size(lines)] * (digit_count(dtype) + 1)
    return size, size, size, size // 32, size // 32, max(tile.scratch, parts // 2 * lines), *per_digit


class ArgMax:
    """Give `take` the tiles of a set of lines in order along the axis, and then call `write`."""

    def __init__(self, largest: Tile, dtype: asc.DataType, space: asc.LocalTensor, parts: int = 2) -> None:
        """``parts`` is the most results that it will be asked to merge."""
        self._dtype, self._pitch = dtype, round_up(largest.lines, BLOCK_FLOATS)
        tensors = operands.carve(space, argmax_space(largest, dtype, parts))
        self._digit, self._best, self._ranks, level, numbers, self._scratch, *self._records = tensors
        self._level, self._numbers = level.reinterpret_cast(asc.uint8), numbers.reinterpret_cast(asc.uint8)
        self._ranked: tuple[Tile, int] | None = None
        # A record is three rows: the best so far, the best of the latest tile, and the better of the two.
        step(asc.duplicate, self._records[0], 0.0, _record_size(self._pitch) * len(self._records))

    def take(self, tile: Tile, src: asc.LocalTensor, start: int = 0, first: bool = True) -> None:
        """`start` is the tile's first position along the axis. The `first` tile replaces what was found before."""
        self.number(tile, 1)
        self._take(tile, self._digits(src, tile.size), self._ranks, start, first)

    def take_candidates(
        self, tile: Tile, values: asc.LocalTensor, places: asc.LocalTensor, length: int, start: int, first: bool
    ) -> None:
        """Each element is the float32 maximum of a stretch of this `length`, with its int32 place in that stretch."""
        self.number(tile, length)
        step(asc.add, places, places, self._ranks.reinterpret_cast(asc.int32), tile.size)
        self._take(tile, [values], places.reinterpret_cast(asc.float32), start, first)

    @property
    def fields(self) -> list[asc.LocalTensor]:
        """The best so far: each digit, and the rank."""
        return self._records

    def merge(self, fields: asc.LocalTensor, parts: int) -> None:
        """Take the best of several finders' results, which lie by field and then by finder."""
        tile = ColumnTile(parts, self._pitch)
        *digits, ranks = (fields[number * tile.size :] for number in range(len(self._records)))
        self._find_best(tile, digits, ranks, self._records)

    def _take(
        self, tile: Tile, digits: Iterable[asc.LocalTensor], ranks: asc.LocalTensor, start: int, first: bool
    ) -> None:
        pitch, records = self._pitch, self._records
        latest = records if first else [record[pitch:] for record in records]
        self._find_best(tile, digits, ranks, latest)
        if start:
            found = latest[-1].reinterpret_cast(asc.int32)
            step(asc.adds, found, found, start, tile.lines)
        if not first:
            better = [record[2 * pitch :] for record in records]
            self._find_best(ColumnTile(2, pitch), records[:-1], records[-1], better)
            for record, winner in zip(records, better, strict=True):
                step(asc.data_copy, record, winner, pitch)

    def write(self, dst: asc.LocalTensor, lines: int) -> None:
        step(asc.adds, dst, self._records[-1].reinterpret_cast(asc.int32), -_FIRST_RANK, lines)

    def number(self, tile: Tile, spacing: int) -> None:
        """Work out the ranks for tiles of this shape, whose elements are `spacing` apart along the axis."""
        if self._ranked is not None and spacing == self._ranked[1] and _starts_alike(tile, self._ranked[0]):
            return
        self._ranked, ranks = (tile, spacing), self._ranks.reinterpret_cast(asc.int32)
        if isinstance(tile, ColumnTile):
            step(asc.duplicate, ranks, _FIRST_RANK, tile.width)
            extend_ramp(ranks, tile.width, 1, tile.size)
        else:
            fill_ramp(ranks, _FIRST_RANK, spacing, tile.pitch)
            extend_ramp(ranks, tile.pitch, 0, tile.size)

    def _digits(self, src: asc.LocalTensor, count: int) -> Iterator[asc.LocalTensor]:
        if self._dtype == asc.float32 and count % LANES:  # Compare would read past the end of src
            step(asc.data_copy, self._digit, src, count)
            src = self._digit
        if not self._dtype.is_int():
            yield widen(self._digit, src, count)
            return
        parts = digit_count(self._dtype)
        first_pattern = 1 if parts == 2 else 3  # the built-in patterns that pick one in two, and one in four
        words, picked = src.reinterpret_cast(asc.int16), self._best.reinterpret_cast(asc.int16)
        for part in reversed(range(parts)):
            step(
                asc.gather_mask,
                picked,
                words,
                first_pattern + part,
                True,
                count * parts,
                asc.GatherMaskParams(1, 1, 8, 0),
            )
            if part < parts - 1:  # only the top part is signed; wrapping puts the others in the same order
                step(asc.adds, picked, picked, -0x8000, count)
            step(asc.cast, self._digit, picked, asc.RoundMode.CAST_NONE, count)
            yield self._digit

    def _find_best(
        self, tile: Tile, digits: Iterable[asc.LocalTensor], ranks: asc.LocalTensor, results: Sequence[asc.LocalTensor]
    ) -> None:
        count, whole = tile.size, round_up(tile.size, LANES)
        for place, digit in enumerate(digits):
            if place:
                digit = self._drop_eliminated(digit, count)
            tile.reduce(MAX, results[place], digit, self._scratch)
            tile.apply(asc.max, self._best, digit, tile.spread(results[place], self._scratch))
            step(asc.compare, self._level, digit, self._best, asc.CMPMODE.EQ, whole)
            if not self._dtype.is_int():  # NE is false for NaN on 2201, so ask for the opposite
                step(asc.compare, self._numbers, digit, digit, asc.CMPMODE.EQ, whole)
        left = self._drop_eliminated(ranks, count)
        if not self._dtype.is_int():  # a NaN is its line's maximum, but equals nothing
            step(asc.select, left, self._numbers, left, ranks, asc.SelMode.VSEL_TENSOR_TENSOR_MODE, count)
        tile.reduce(MAX, results[-1], left, self._scratch)

    def _drop_eliminated(self, digit: asc.LocalTensor, count: int) -> asc.LocalTensor:
        step(asc.select, self._digit, self._level, digit, _ELIMINATED, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, count)
        return self._digit


def _starts_alike(tile: Tile, other: Tile) -> bool:
    """Whether each element of the tile has the same place along its line as the other's at that address."""
    if isinstance(tile, ColumnTile) or isinstance(other, ColumnTile):
        return type(tile) is type(other) and tile.lines == other.lines and tile.size <= other.size
    return tile.size <= other.size and (tile.pitch == other.pitch or tile.size <= min(tile.pitch, other.pitch))


def _cut(shape: Sequence[int], dim: int, item_bytes: int) -> tuple[int, Tile]:
    """How many tiles a padded tensor is along `dim`, and their shape."""
    sizes = [*shape] or [1]
    if not -len(sizes) <= dim < len(sizes):
        raise ValueError(f"dim is {dim}, but a tile of shape {tuple(shape)} has axes {-len(sizes)} to {len(sizes) - 1}")
    dim %= len(sizes)
    pitch = round_up(sizes[-1], max(BLOCK_FLOATS, BLOCK_BYTES // item_bytes))
    if dim == len(sizes) - 1:
        return 1, RowTile(math.prod(sizes[:-1]), pitch, sizes[-1])
    return math.prod(sizes[:dim]), ColumnTile(sizes[dim], math.prod(sizes[dim + 1 : -1]) * pitch)


def argmax_tmp_size(shape: Sequence[int], dim: int, dtype: asc.DataType) -> int:
    """The bytes of temporary space that `argmax_tile` needs."""
    return operands.space_for(argmax_space(_cut(shape, dim, dtype.sizeof())[1], dtype))


def argmax_tile(
    dst: asc.LocalTensor,
    src: asc.LocalTensor,
    dim: int,
    keepdim: bool = False,
    *,
    shape: Sequence[int],
    tmp: asc.LocalTensor | None = None,
) -> None:
    """int32 indices of the first maxima along `dim`; a NaN counts as the maximum.

    `src` has this `shape`, with its innermost rows padded to whole blocks and to at least eight elements. Unless `dim`
    is the innermost axis, dst's rows have the same number of elements. `keepdim` changes no byte of the result.
    """
    operands.check_dtype("ArgMaxV2", TILE_DTYPES, src=src)
    operands.check_dtype("ArgMaxV2", [asc.int32], dst=dst)
    tiles, tile = _cut(shape, dim, src.dtype.sizeof())
    if not tiles * tile.size:
        return
    operands.check_count("ArgMaxV2", tiles * tile.size, src=src)
    operands.check_count("ArgMaxV2", tiles * tile.lines, dst=dst)
    finder = ArgMax(tile, src.dtype, operands.temporary("ArgMaxV2", tmp, argmax_tmp_size(shape, dim, src.dtype)))
    for index in range(tiles):
        finder.take(tile, src[index * tile.size :])
        finder.write(dst[index * tile.lines :], tile.lines)
