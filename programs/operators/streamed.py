"""The softmax family on lines too long for one tile: one pass for the maxima, one for the sums, one for the results."""

from collections.abc import Callable

from aicore_sim import asc
from aicore_sim.library.steps.convert import widen
from aicore_sim.library.steps.normalise import Formula
from aicore_sim.library.steps.operands import carve
from aicore_sim.library.steps.shapes import MAX, SUM, Reduction, Tile
from aicore_sim.library.steps.strided import step
from aicore_sim.programs.tiling.axis import AxisTiling, Piece
from aicore_sim.programs.tiling.transfers import Queues


def streamed_space(tile: Tile, item_bytes: int) -> tuple[int, ...]:
    """In floats: a working tile, running totals, staging for bytes, and two sets of line values with their scratch."""
    staging = tile.size // 2 if item_bytes == 1 else 0
    return tile.size, tile.size, staging, tile.lines, tile.scratch, tile.lines, tile.scratch


class StreamedSoftmax:
    """Call `find_maxima`, `find_sums` and `write` in that order for each job."""

    def __init__(
        self, formula: Formula, tiling: AxisTiling, queues: Queues, x: asc.GlobalTensor, padding_value: float
    ) -> None:
        self._formula, self._tiling, self._queues, self._x, self._padding = formula, tiling, queues, x, padding_value
        parts = carve(queues.temporary, streamed_space(tiling.largest, x.dtype.sizeof()))
        self.work, self._running, self.staging, self.maxima, self._max_scratch, self.sums, self.scratch = parts

    def find_maxima(self, job: int) -> None:
        tile = self._reduce(job, MAX, self.maxima, lambda piece, x: x)
        self._spread_maxima = tile.spread(self.maxima, self._max_scratch)

    def find_sums(self, job: int) -> None:
        def exponentials(piece: Piece, x: asc.LocalTensor) -> asc.LocalTensor:
            self._formula.shift(piece.tile, self.work, x, self._spread_maxima)
            step(asc.exp, self.work, self.work, piece.tile.size)
            return self.work

        self._reduce(job, SUM, self.sums, exponentials)

    def write(self, job: int, y: asc.GlobalTensor, narrow: Callable[[asc.LocalTensor, int], None]) -> None:
        """Unless y is float32, `narrow(dst, count)` must convert the results from `work`."""
        queues, formula = self._queues, self._formula
        sums = formula.spread_sums(next(self._tiling.pieces(job)).tile, self.sums, self.scratch)
        for piece in self._tiling.pieces(job):
            tile, src = piece.tile, queues.fetch(self._x, piece.boxes, self._padding)
            dst = queues.output(y.dtype)
            result = dst if y.dtype == asc.float32 else self.work
            formula.shift(tile, result, widen(self.work, src, tile.size, self.staging), self._spread_maxima)
            queues.release(src)
            if not formula.needs_shifted:
                step(asc.exp, result, result, tile.size)
            formula.conclude(tile, result, sums)
            if result is not dst:
                narrow(dst, tile.size)
            queues.send(dst, (y, piece.boxes))

    def _reduce(
        self,
        job: int,
        kind: Reduction,
        values: asc.LocalTensor,
        terms_of: Callable[[Piece, asc.LocalTensor], asc.LocalTensor],
    ) -> Tile:
        """Combine the tiles element by element, and reduce along the lines only once, at the end."""
        first = next(self._tiling.pieces(job)).tile
        for piece in self._tiling.pieces(job):
            src = self._queues.fetch(self._x, piece.boxes, self._padding)
            terms = terms_of(piece, widen(self.work, src, piece.tile.size, self.staging))
            if piece.start:
                step(kind.pairs, self._running, terms, self._running, piece.filled)
            else:
                step(asc.data_copy, self._running, terms, first.size)
            self._queues.release(src)
        first.reduce(kind, values, self._running, self.scratch)
        return first
