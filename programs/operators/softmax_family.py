"""The kernel behind softmax and logsoftmax.

Lines that fit a tile take one pass. Longer ones take two: the first finds each tile's maximum and sum and merges those,
also across the cores that share the line, and the second writes the results.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aicore_sim import asc
from aicore_sim.library.steps.convert import Quantization, quantize, widen
from aicore_sim.library.steps.normalise import Formula, Kept, keep_rows
from aicore_sim.library.steps.normalise_registers import normalise_rows, register_space, suits_registers
from aicore_sim.library.steps.operands import carve, space_for
from aicore_sim.library.steps.shapes import MAX, SUM, RowTile, Tile
from aicore_sim.library.steps.strided import Rows, combine, step
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS, round_up
from aicore_sim.programs.operators.long_rows import quickest
from aicore_sim.programs.tiling.arguments import Array, Target
from aicore_sim.programs.tiling.axis import AxisTiling, Piece, plan_axis
from aicore_sim.programs.tiling.banks import in_bank_rows
from aicore_sim.programs.tiling.sharing import gather, my_jobs, publish, workspace_for
from aicore_sim.programs.tiling.transfers import Box, Layout, Queues, global_tensor
from aicore_sim.record.run import Run

_LOWEST = float(np.finfo(np.float32).min)
_RECORDS = 8  # partial results that a core collects before it merges them
_CYCLES_EACH = 0.2  # for an element, roughly


@dataclass(frozen=True)
class Program:
    target: Target
    formula: Formula
    dtype: asc.DataType
    rounding: asc.RoundMode = asc.RoundMode.CAST_RINT
    quantization: Quantization | None = None  # of the output
    statistics: bool = False  # whether each row's sum and maximum are outputs too

    def launch(
        self,
        x: Array,
        outputs: dict[str, Array],
        shape: tuple[int, int, int],
        stored_nz: bool | None,
        options: dict[str, Any],
        notes: list[str],
    ) -> Run:
        tiling = plan_axis(self.target, shape, x.itemsize, self.layout, _CYCLES_EACH, stored_nz)
        workspace = workspace_for(tiling, 1, 2 * _width(tiling))
        arguments = x, outputs["y"], outputs.get("sum"), outputs.get("max"), workspace, tiling, self
        return self.target.launch(
            _kernel, *arguments, cores=tiling.cores, outputs=outputs, options=options, notes=notes
        )

    def in_registers(self, tiling: AxisTiling) -> bool:
        whole = not tiling.streamed and self.quantization is None
        return self.target.registers and whole and suits_registers(tiling.largest)

    def tiles(self, tiling: AxisTiling) -> tuple[int, ...]:
        """In floats: a working tile, exponentials, and staging for bytes."""
        size, works = tiling.largest.size, self.dtype != asc.float32 or tiling.streamed
        apart = self.formula.needs_shifted and not tiling.streamed
        return in_bank_rows(size * works, size * apart, size // 2 * (self.dtype.sizeof() == 1))

    def scratch(self, tiling: AxisTiling) -> tuple[int, ...]:
        """In floats: for reductions, two values a line, and for partial results."""
        tile, width = tiling.largest, _width(tiling)
        merging = _spread_size(tile), 2 * width * _RECORDS, width * max(_RECORDS, tiling.parts)
        reducing = max(quickest(tile).scratch, RowTile(1, 0, tiling.span).scratch)  # a last piece may be short
        return reducing, width, width, *(size * tiling.streamed for size in merging)

    def layout(self, tiling: AxisTiling) -> Layout:
        """An output buffer holds a tile of y, and then any sums and maxima, in Brcb's groups of eight rows."""
        tile = tiling.largest
        size, record = tile.size * self.dtype.sizeof(), 8 * _width(tiling) * (tiling.parts > 1)
        kept = 2 * _width(tiling) * BLOCK_BYTES * self.statistics
        queued = max(size, record * tiling.parts), max(size + kept, record)
        if isinstance(tile, RowTile) and self.in_registers(tiling):
            return Layout(*queued, space_for(register_space(tile)))
        # Three buffers in place overlap as well as two and two, and leave room for longer rows.
        in_place = isinstance(tile, RowTile) and not tiling.streamed and self.target.buffers > 1
        return Layout(*queued, space_for(self.tiles(tiling)), space_for(self.scratch(tiling)), in_place)

    @property
    def padding_value(self) -> float:
        """A value that no step can turn into an overflow."""
        if self.quantization is None:
            return math.nan
        limits = np.iinfo(np.dtype(self.dtype))
        return limits.max if self.formula.beta < 0 else limits.min


def _width(tiling: AxisTiling) -> int:
    return round_up(tiling.largest.lines, BLOCK_FLOATS)


def _spread_size(tile: Tile) -> int:
    return round_up(tile.lines, 8) * BLOCK_FLOATS if isinstance(tile, RowTile) else 0


@asc.jit
def _kernel(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    sums: asc.GlobalAddress | None,
    maxima: asc.GlobalAddress | None,
    workspace: asc.GlobalAddress | None,
    tiling: AxisTiling,
    program: Program,
) -> None:
    jobs, part = my_jobs(tiling)
    if jobs:
        core = _Core(program, tiling, x, y, [global_tensor(each) for each in (sums, maxima) if each is not None])
        if tiling.streamed:
            for job in jobs:
                core.long_lines(job, part, workspace)
        else:
            pieces = [next(tiling.pieces(job)) for job in jobs]
            for job, (piece, src) in zip(jobs, core.loaded(pieces), strict=True):
                core.whole_lines(job, piece, src)
        core.close()


class _Core:
    def __init__(
        self,
        program: Program,
        tiling: AxisTiling,
        x: asc.GlobalAddress,
        y: asc.GlobalAddress,
        statistics: list[asc.GlobalTensor],
    ) -> None:
        self._program, self._formula, self._tiling, self._width = program, program.formula, tiling, _width(tiling)
        self._x, self._y, self._statistics = global_tensor(x), global_tensor(y), statistics
        self._queues = Queues(program.layout(tiling), program.target.buffers)
        self._slots = BLOCK_BYTES // program.dtype.sizeof()
        if not program.in_registers(tiling):
            self._work, self._exponentials, self._staging = carve(self._queues.temporary, program.tiles(tiling))
            parts = carve(self._queues.scratch, program.scratch(tiling))
            self._scratch, self._values, self._spare, self._spread, self._records, self._terms = parts
            # Lanes that belong to no line take part in a Brcb or a merge all the same.
            lanes, groups = (self._records, 2 * _RECORDS) if tiling.streamed else (self._values, 1)
            step(asc.duplicate, lanes, 0.0, groups * self._width)

    def loaded(self, pieces: list[Piece]) -> Iterator[tuple[Piece, asc.LocalTensor]]:
        tiles = self._queues.stream(self._x, (piece.boxes for piece in pieces), self._program.padding_value)
        return zip(pieces, tiles, strict=True)

    def whole_lines(self, job: int, piece: Piece, src: asc.LocalTensor) -> None:
        tile, queues, dst = piece.tile, self._queues, self._queues.output(self._y.dtype)
        places = [tile.size + n * self._width * self._slots for n in range(len(self._statistics))]
        if isinstance(tile, RowTile) and self._program.in_registers(self._tiling):
            normalise_rows(self._formula, tile, dst, src, queues.temporary, *(dst[at:] for at in places))
            queues.release()
        else:
            x, y = self._widened(src, tile), dst if dst.dtype == asc.float32 else self._work
            kept = Kept(self._width, self._spare, dst[places[0]], dst[places[1]]) if places else None
            exponentials = self._exponentials if self._formula.needs_shifted else None
            self._formula.run(quickest(tile), y, x, self._values, self._scratch, exponentials, kept)
            self._finish(dst, tile)
        queues.send(dst, (self._y, piece.boxes), *self._statistics_at(job, places))

    def long_lines(self, job: int, part: int, workspace: asc.GlobalAddress | None) -> None:
        queues, pieces = self._queues, list(self._tiling.pieces(job, part))
        maxima, sums, count = self._records, self._records[self._width :], 0
        for piece, src in self.loaded(pieces):
            if count == _RECORDS:
                count = self._merge(self._records, count)
            tile = quickest(piece.tile)
            self._summarise(tile, self._widened(src, tile), self._records[2 * self._width * count :])
            queues.release()
            count += 1
        if count > 1:
            self._merge(self._records, count)
        if workspace is not None:
            publish(queues, workspace, self._tiling, [self._records], 2 * self._width)
            gathered = gather(queues, workspace, self._tiling, 1, 2 * self._width)
            self._merge(gathered, self._tiling.parts)
            queues.release()
        first = quickest(pieces[0].tile)
        if self._statistics and not part:
            self._send_statistics(job, maxima, sums)
        spread_maxima, spread_sums = (
            first.spread(maxima, self._spread),
            self._formula.spread_sums(first, sums, self._scratch),
        )
        for piece, src in self.loaded(pieces):
            tile = replace(first, **vars(piece.tile))  # of the kind that spread the values
            dst = queues.output(self._y.dtype)
            y = dst if dst.dtype == asc.float32 else self._work
            self._formula.shift(tile, y, self._widened(src, tile), spread_maxima)
            if not self._formula.needs_shifted:
                step(asc.exp, y, y, tile.size)
            self._formula.conclude(tile, y, spread_sums)
            self._finish(dst, tile)
            queues.send(dst, (self._y, piece.boxes))

    def close(self) -> None:
        self._queues.close()

    def _widened(self, src: asc.LocalTensor, tile: Tile) -> asc.LocalTensor:
        return widen(self._work, src, tile.size, self._staging)

    def _finish(self, dst: asc.LocalTensor, tile: Tile) -> None:
        self._queues.release()
        if self._program.quantization is not None:
            quantize(dst, self._work, tile.size, self._staging, self._program.quantization)
        elif dst.dtype != asc.float32:
            step(asc.cast, dst, self._work, self._program.rounding, tile.size)

    def _summarise(self, tile: Tile, x: asc.LocalTensor, record: asc.LocalTensor) -> None:
        """A record is each line's maximum, then the sum of exponentials that were shifted by it."""
        tile.reduce(MAX, record, x, self._scratch)
        step(asc.maxs, self._values, record, _LOWEST, tile.lines)  # a stretch of -inf must give 0, and not NaN
        self._formula.shift(tile, self._work, x, tile.spread(self._values, self._scratch))
        step(asc.exp, self._work, self._work, tile.size)
        tile.reduce(SUM, record[self._width :], self._work, self._scratch)

    def _merge(self, records: asc.LocalTensor, count: int) -> int:
        """Combine records into the first of this core's own, and return how many that leaves."""
        width, terms, top = self._width, Rows(self._terms, self._width), Rows(self._values, 0)
        step(asc.duplicate, self._values, -math.inf, width)
        combine(asc.max, top, Rows(records, 2 * width), top, count, width)
        step(asc.maxs, self._spare, self._values, _LOWEST, width)
        combine(asc.sub, terms, Rows(records, 2 * width), Rows(self._spare, 0), count, width)
        if self._formula.beta != 1:
            step(asc.muls, self._terms, self._terms, self._formula.beta, count * width)
        step(asc.exp, self._terms, self._terms, count * width)
        combine(asc.mul, terms, terms, Rows(records[width:], 2 * width), count, width)
        step(asc.data_copy, self._records, self._values, width)
        step(asc.duplicate, self._records[width:], 0.0, width)
        combine(asc.add, Rows(self._records[width:], 0), terms, Rows(self._records[width:], 0), count, width)
        return 1

    def _send_statistics(self, job: int, maxima: asc.LocalTensor, sums: asc.LocalTensor) -> None:
        step(asc.sub, self._values, maxima, maxima, 1)  # a row of nothing but -inf sums to NaN
        step(asc.add, sums, sums, self._values, 1)
        blocks = self._queues.output(self._y.dtype)
        keep_rows(blocks, 0, 1, sums, self._spare, self._scratch)
        keep_rows(blocks, 1, 1, maxima, self._spare, self._scratch)
        self._queues.send(blocks, *self._statistics_at(job, [0, self._slots]))

    def _statistics_at(self, job: int, places: list[int]) -> list[tuple[asc.GlobalTensor, list[Box]]]:
        rows, slots = self._tiling.results(job), self._slots
        boxes = (Box(rows.gm * slots, at, rows.run * slots, rows.run * slots) for at in places)
        return [(tensor, [box]) for tensor, box in zip(self._statistics, boxes, strict=True)]
