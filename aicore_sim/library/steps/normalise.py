"""The softmax family on one tile: subtract each line's maximum, exponentiate, and normalise by the line's sum."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from aicore_sim.library import basic
from aicore_sim.library.steps.convert import library_rounding
from aicore_sim.library.steps.shapes import MAX, SUM, Tile
from aicore_sim.library.steps.strided import fill_blocks, step
from aicore_sim.library.steps.units import BLOCK_BYTES, BLOCK_FLOATS
from aicore_sim.lowering.repeating import repeatable

Tensor = basic.LocalTensor
LOG10_E = 1 / math.log(10)


class Finish(Enum):
    """The last step, from z = beta * (x - max), e = exp(z) and s = sum(e)."""

    QUOTIENT = auto()  # e / s
    LOG10_OF_QUOTIENT = auto()  # log10(e / s), which is -inf once the quotient underflows
    PRODUCT = auto()  # e * (1 / s)
    LOG_DIFFERENCE = auto()  # z - ln(s)


class Kept(NamedTuple):
    """Where each of so many rows leaves its sum and its maximum, in a block each. `spare` is for narrowing them."""

    rows: int
    spare: Tensor
    sums: Tensor | None
    maxima: Tensor | None


@dataclass(frozen=True)
class Formula:
    """The memory-based steps of one member of the family. All tensors are float32."""

    finish: Finish
    beta: float = 1.0

    @property
    def needs_shifted(self) -> bool:
        """Whether the last step starts from z, not from e."""
        return self.finish is Finish.LOG_DIFFERENCE

    def shift(self, tile: Tile, dst: Tensor, src: Tensor, maxima: Tensor) -> None:
        tile.apply(basic.sub, dst, src, maxima)
        if self.beta != 1:
            step(basic.muls, dst, dst, self.beta, tile.size)

    def spread_sums(self, tile: Tile, sums: Tensor, scratch: Tensor) -> Tensor:
        """Turn the sums, which are overwritten, into the operand of `conclude`."""
        if self.finish is Finish.LOG_DIFFERENCE:
            step(basic.ln, sums, sums, tile.lines)
        elif self.finish is Finish.PRODUCT:  # by Div, because Reciprocal is good to only nine bits
            step(basic.duplicate, scratch, 1.0, tile.lines)
            step(basic.div, sums, scratch, sums, tile.lines)
        return tile.spread(sums, scratch)

    def conclude(self, tile: Tile, y: Tensor, sums: Tensor) -> None:
        operations = {Finish.PRODUCT: basic.mul, Finish.LOG_DIFFERENCE: basic.sub}
        tile.apply(operations.get(self.finish, basic.div), y, y, sums)
        if self.finish is Finish.LOG10_OF_QUOTIENT:
            step(basic.ln, y, y, tile.size)
            step(basic.muls, y, y, LOG10_E, tile.size)

    def run(
        self,
        tile: Tile,
        dst: Tensor,
        src: Tensor,
        values: Tensor,
        scratch: Tensor,
        exponentials: Tensor | None = None,
        kept: Kept | None = None,
    ) -> None:
        """The whole formula. dst may be src. `exponentials` is a further tile, wanted only when `needs_shifted`."""
        rows, spare, sums, maxima = kept or (0, values, None, None)
        _find_maxima(tile, values, src, scratch, maxima, rows, spare)
        self.shift(tile, dst, src, tile.spread(values, scratch))
        self._normalise(tile, dst, dst if exponentials is None else exponentials, values, scratch, sums, rows, spare)

    @repeatable
    def _normalise(
        self,
        tile: Tile,
        y: Tensor,
        exponentials: Tensor,
        sums: Tensor,
        scratch: Tensor,
        blocks: Tensor | None,
        rows: int,
        spare: Tensor,
    ) -> None:
        _sum_exponentials(tile, sums, exponentials, y, scratch)
        if blocks is not None:
            keep_rows(blocks, 0, rows, sums, spare, scratch)
        self.conclude(tile, y, self.spread_sums(tile, sums, scratch))


@repeatable
def _find_maxima(
    tile: Tile, maxima: Tensor, src: Tensor, scratch: Tensor, blocks: Tensor | None, rows: int, spare: Tensor
) -> None:
    tile.reduce(MAX, maxima, src, scratch)
    if blocks is not None:
        keep_rows(blocks, 0, rows, maxima, spare, scratch)


@repeatable
def _sum_exponentials(tile: Tile, sums: Tensor, dst: Tensor, src: Tensor, scratch: Tensor) -> None:
    step(basic.exp, dst, src, tile.size)
    tile.reduce(SUM, sums, dst, scratch)


@repeatable
def keep_rows(
    blocks: Tensor,
    first: int,
    rows: int,
    values: Tensor,
    spare: Tensor,
    scratch: Tensor,
) -> None:
    """Fill a block of `blocks` with each of the float32 `values`, from row `first` on."""
    slots = BLOCK_BYTES // blocks.dtype.sizeof()
    if blocks.dtype != basic.float32:
        spare = spare.reinterpret_cast(blocks.dtype)
        step(basic.cast, spare, values, library_rounding(), rows)
        values = spare
    if rows % BLOCK_FLOATS == 0:
        fill_blocks(blocks[first * slots :], values, rows)
    else:  # Brcb would write past the last row
        scratch = scratch.reinterpret_cast(blocks.dtype)
        fill_blocks(scratch, values, rows)
        step(basic.data_copy, blocks[first * slots :], scratch, rows * slots)
