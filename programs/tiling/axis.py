"""Tiling for operators that run along one axis.

A tensor is seen as (outer, length, inner), and a line is the `length` elements along the axis. A job is a set of whole
lines. It is one tile when they fit, and otherwise *streamed*: several tiles, one after another along the axis.
When there are few jobs with long lines, several cores each take a *part* of one.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from aicore_sim.library.steps.shapes import ColumnTile, RowTile, Tile, nz_tile
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, FRACTAL, ceil_div, round_up, runs
from aicore_sim.programs.tiling.arguments import Target
from aicore_sim.programs.tiling.capacity import (
    cycles_to_add_a_core,
    fewest,
    largest_tile,
    level,
    preferred_tile,
    too_small,
    useful_cores,
)
from aicore_sim.programs.tiling.transfers import Box, Layout, Steps

_STREAMED_WIDTH = 128  # columns: wide enough for a fast burst, narrow enough to share among cores
_PART_UNIT = 256  # elements of a row, so that parts start on the 512-byte lines of global memory
_ROOMY = 4096  # elements in a tile that is never made smaller for the sake of its banks
_MEETING = 3  # what sharing a line costs, in barriers among cores: one, a round trip to memory, and a merge


class Piece(NamedTuple):
    """One tile of a job."""

    tile: Tile
    boxes: list[Box]
    start: int  # its first position along the axis


@dataclass(frozen=True)
class AxisTiling(ABC):
    outer: int
    length: int
    inner: int
    granule: int  # runs are padded to a multiple of this, which fills whole blocks both as stored and as float32
    span: int  # positions along the axis in one tile
    share: int = field(default=0, kw_only=True)  # positions in one part; 0 if a core takes whole lines
    cores: int = field(default=1, kw_only=True)  # that have work

    @property
    def parts(self) -> int:
        return ceil_div(self.length, self.share or self.length)

    @property
    def streamed(self) -> bool:
        return self.span < self.length

    @property
    @abstractmethod
    def jobs(self) -> int: ...

    @abstractmethod
    def piece(self, job: int, start: int, span: int) -> Piece: ...

    @abstractmethod
    def results(self, job: int) -> Box:
        """Where a job's results go in an (outer, inner) tensor, from one value a line."""

    @property
    def largest(self) -> Tile:
        return self.piece(0, 0, self.span).tile

    def pieces(self, job: int, part: int = 0) -> Iterator[Piece]:
        first = part * self.share
        length = min(self.share or self.length, self.length - first)
        return (self.piece(job, first + start, span) for start, span in runs(length, self.span))


@dataclass(frozen=True)
class RowTiling(AxisTiling):
    """The axis is the innermost, so lines are rows."""

    rows: int

    @property
    def jobs(self) -> int:
        return ceil_div(self.outer, self.rows)

    def results(self, job: int) -> Box:
        rows = min(self.rows, self.outer - job * self.rows)
        return Box(job * self.rows, 0, rows, rows)

    def piece(self, job: int, start: int, span: int) -> Piece:
        first, _, rows, *_ = self.results(job)
        pitch = round_up(span, self.granule)
        box = Box(first * self.length + start, 0, span, pitch, Steps(rows, self.length, pitch))
        return Piece(RowTile(rows, pitch, span), [box], start)


@dataclass(frozen=True)
class FractalTiling(RowTiling):
    """Rows that lie as NZ in the unified buffer. In global memory they are NZ if `stored_nz`, and otherwise ND."""

    stored_nz: bool

    def piece(self, job: int, start: int, span: int) -> Piece:
        first, _, rows, *_ = self.results(job)
        row_step, fractal_step = (FRACTAL, self.outer * FRACTAL) if self.stored_nz else (self.length, FRACTAL)
        origin = first * row_step + start // FRACTAL * fractal_step
        whole, tail = divmod(span, FRACTAL)
        down = Steps(rows, row_step, FRACTAL)
        boxes = [Box(origin, 0, FRACTAL, FRACTAL, down, Steps(whole, fractal_step, rows * FRACTAL))] if whole else []
        if tail:
            boxes.append(Box(origin + whole * fractal_step, whole * rows * FRACTAL, tail, FRACTAL, down))
        return Piece(nz_tile(rows, round_up(span, FRACTAL), span), boxes, start)


@dataclass(frozen=True)
class ColumnTiling(AxisTiling):
    """Lines are columns. A tile holds `width` of them from each of `batch` outer positions, side by side."""

    width: int
    batch: int

    @property
    def jobs(self) -> int:
        return ceil_div(self.outer, self.batch) * ceil_div(self.inner, self.width)

    def results(self, job: int) -> Box:
        down, across = divmod(job, ceil_div(self.inner, self.width))
        outer, column = down * self.batch, across * self.width
        columns = min(self.width, self.inner - column)
        pitch = round_up(columns, self.granule)
        sets = Steps(min(self.batch, self.outer - outer), self.inner, pitch)
        return Box(outer * self.inner + column, 0, columns, pitch, sets)

    def piece(self, job: int, start: int, span: int) -> Piece:
        lines = self.results(job)
        outer, column = divmod(lines.gm, self.inner)
        tile = ColumnTile(span, lines.first.times * lines.width)
        box = lines._replace(
            gm=(outer * self.length + start) * self.inner + column,
            first=lines.first._replace(gm=self.length * self.inner),
            second=Steps(span, self.inner, tile.width),
        )
        return Piece(tile, [box], start)


def split_shape(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    shape = shape or (1,)
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def plan_axis(
    target: Target,
    shape: tuple[int, int, int],
    item_bytes: int,
    layout: Callable[[AxisTiling], Layout],
    cycles_each: float,
    stored_nz: bool | None = None,
    tile_bytes: int = 0,
) -> AxisTiling:
    """The tiling of an (outer, length, inner) tensor with the largest tiles that are wanted and fit.

    `layout` gives the buffers that a tiling needs, and `cycles_each` an element's rough cost.
    Tiles are NZ unless `stored_nz` is None. `tile_bytes` asks for tiles larger than usual.
    """
    granule = max(BLOCK_FLOATS, BLOCK_BYTES // item_bytes) if stored_nz is None else FRACTAL
    outer, length, inner = shape if all(shape) else (0, 1, 1)

    def space_for(tiling: AxisTiling) -> int:
        return layout(tiling).total(target.buffers)

    cores = useful_cores(target, outer * length * inner * cycles_each)
    levelled = cores if target.tile is None else 0  # the cores over which jobs are evened out, unless the user chose

    def cut(capacity: int) -> AxisTiling:
        tiling: AxisTiling
        if inner > 1:
            tiling = _cut_columns(outer, length, inner, granule, capacity, cores, levelled)
        else:
            tiling = _cut_rows(outer, length, granule, capacity, levelled, stored_nz)
        return _shared(tiling, cores, cycles_each, target, item_bytes, tile_bytes // item_bytes)

    capacity = target.tile
    if capacity is None:
        line = round_up(length, granule) if inner == 1 else length * min(round_up(inner, granule), 4 * granule)
        elements = outer * (line if inner == 1 else length * round_up(inner, granule))
        capacity = preferred_tile(elements, cores, tile_bytes // item_bytes)
        while capacity > line and layout(cut(capacity)).crowded(target.buffers, target.chip):
            capacity = capacity * 15 // 16
        capacity = min(max(capacity, line), target.space // item_bytes)
    else:
        largest_tile(target, lambda tile: space_for(RowTiling(1, tile, 1, granule, tile, 1)), item_bytes)
    capacity = max(granule, capacity)
    # Short lines and streaming need more space an element than one plain row does, so a tile may have to shrink.
    while space_for(tiling := cut(capacity)) > target.space or (levelled and _crowded(tiling, layout, target)):
        if capacity == granule:
            raise too_small(target)
        capacity = max(granule, capacity * 15 // 16)
    return tiling


def _crowded(tiling: AxisTiling, layout: Callable[[AxisTiling], Layout], target: Target) -> bool:
    """A line that is streamed anyway can take smaller tiles, which leave the temporary space its own banks."""
    return tiling.streamed and tiling.largest.size > _ROOMY and layout(tiling).crowded(target.buffers, target.chip)


def _shared(
    tiling: AxisTiling, cores: int, cycles_each: float, target: Target, item_bytes: int, wanted: int
) -> AxisTiling:
    """Give each job several cores, if that saves more than their launch and their meeting cost."""
    chip, lines, parts = target.chip, tiling.largest.lines, max(cores // max(tiling.jobs, 1), 1)
    alone = tiling.length * lines * cycles_each
    reading = tiling.jobs * tiling.length * lines * item_bytes * chip.clock_mhz / 1000 / chip["hbm.bandwidth"]
    launching = (parts - 1) * tiling.jobs * cycles_to_add_a_core(chip) * (target.cores is None)
    saved = alone - max(alone / parts, reading) - launching
    if saved <= _MEETING * chip["sync.cross_core"] or (isinstance(tiling, RowTiling) and lines > 1):
        return replace(tiling, cores=fewest(tiling.jobs, cores))
    unit = tiling.granule if isinstance(tiling, RowTiling) else 1
    share = round_up(ceil_div(tiling.length, parts), _PART_UNIT if unit > 1 else 1)
    most = min(tiling.span, share if target.tile else max(preferred_tile(share * lines, 1, wanted) // lines, 1))
    span = min(round_up(ceil_div(share, ceil_div(share, most)), unit), tiling.span)
    return replace(tiling, span=span, share=share, cores=tiling.jobs * ceil_div(tiling.length, share))


def _cut_rows(outer: int, length: int, granule: int, capacity: int, levelled: int, stored_nz: bool | None) -> RowTiling:
    rows = max(1, min(outer, capacity // round_up(length, granule)))
    if levelled:
        rows = level(outer, rows, levelled)
    fields = outer, length, 1, granule, min(length, capacity // granule * granule), rows
    return RowTiling(*fields) if stored_nz is None else FractalTiling(*fields, stored_nz)


def _cut_columns(
    outer: int, length: int, inner: int, granule: int, capacity: int, cores: int, levelled: int
) -> ColumnTiling:
    pitch = round_up(inner, granule)
    widest = capacity // length // granule * granule
    if widest >= pitch:
        batch = min(outer, widest // pitch)
        batch = level(outer, batch, levelled) if levelled else batch
        return ColumnTiling(outer, length, inner, granule, length, pitch, batch)
    if widest < 2 * granule:  # bursts of one block are slower than reading the lines again
        share = round_up(ceil_div(outer * inner, cores), granule)
        widest = min(pitch, max(share, 2 * granule), _STREAMED_WIDTH, capacity // granule * granule)
    width = round_up(ceil_div(inner, ceil_div(inner, widest)), granule)
    return ColumnTiling(outer, length, inner, granule, min(length, capacity // width), width, 1)
