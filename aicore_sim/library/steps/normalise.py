"""The softmax family on one tile: subtract each line's maximum, exponentiate, and normalise by the line's sum."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from aicore_sim.library import basic
from aicore_sim.library.steps.shapes import MAX, SUM, Tile
from aicore_sim.library.steps.strided import step
from aicore_sim.lowering.repeating import repeatable

LOG10_E = 1 / math.log(10)


class Finish(Enum):
    """The last step, from z = beta * (x - max), e = exp(z) and s = sum(e)."""

    QUOTIENT = auto()  # e / s
    LOG10_OF_QUOTIENT = auto()  # log10(e / s), which is -inf once the quotient underflows
    PRODUCT = auto()  # e * (1 / s)
    LOG_DIFFERENCE = auto()  # z - ln(s)


@dataclass(frozen=True)
class Formula:
    """The memory-based steps of one member of the family. All tensors are float32."""

    finish: Finish
    beta: float = 1.0

    @property
    def needs_shifted(self) -> bool:
        """Whether the last step starts from z, not from e."""
        return self.finish is Finish.LOG_DIFFERENCE

    def shift(self, tile: Tile, dst: basic.LocalTensor, src: basic.LocalTensor, maxima: basic.LocalTensor) -> None:
        tile.apply(basic.sub, dst, src, maxima)
        if self.beta != 1:
            step(basic.muls, dst, dst, self.beta, tile.size)

    def spread_sums(self, tile: Tile, sums: basic.LocalTensor, scratch: basic.LocalTensor) -> basic.LocalTensor:
        """Turn the sums, which are overwritten, into the operand of `conclude`."""
        if self.finish is Finish.LOG_DIFFERENCE:
            step(basic.ln, sums, sums, tile.lines)
        elif self.finish is Finish.PRODUCT:  # by Div, because Reciprocal is good to only nine bits
            step(basic.duplicate, scratch, 1.0, tile.lines)
            step(basic.div, sums, scratch, sums, tile.lines)
        return tile.spread(sums, scratch)

    def conclude(self, tile: Tile, y: basic.LocalTensor, sums: basic.LocalTensor) -> None:
        operations = {Finish.PRODUCT: basic.mul, Finish.LOG_DIFFERENCE: basic.sub}
        tile.apply(operations.get(self.finish, basic.div), y, y, sums)
        if self.finish is Finish.LOG10_OF_QUOTIENT:
            step(basic.ln, y, y, tile.size)
            step(basic.muls, y, y, LOG10_E, tile.size)

    def run(
        self,
        tile: Tile,
        dst: basic.LocalTensor,
        src: basic.LocalTensor,
        values: basic.LocalTensor,
        scratch: basic.LocalTensor,
        exponentials: basic.LocalTensor | None = None,
        keep_max: Callable[[], None] | None = None,
        keep_sum: Callable[[], None] | None = None,
    ) -> None:
        """The whole formula. dst may be src. `exponentials` is a further tile, wanted only when `needs_shifted`.

        `keep_max` and `keep_sum` are called while `values` holds each line's maximum, and its sum.
        """
        _find_maxima(tile, values, src, scratch)
        if keep_max:
            keep_max()
        self.shift(tile, dst, src, tile.spread(values, scratch))
        _sum_exponentials(tile, values, dst if exponentials is None else exponentials, dst, scratch)
        if keep_sum:
            keep_sum()
        self._normalise(tile, dst, values, scratch)

    @repeatable
    def _normalise(self, tile: Tile, y: basic.LocalTensor, sums: basic.LocalTensor, scratch: basic.LocalTensor) -> None:
        self.conclude(tile, y, self.spread_sums(tile, sums, scratch))


@repeatable
def _find_maxima(tile: Tile, maxima: basic.LocalTensor, src: basic.LocalTensor, scratch: basic.LocalTensor) -> None:
    tile.reduce(MAX, maxima, src, scratch)


@repeatable
def _sum_exponentials(
    tile: Tile, sums: basic.LocalTensor, dst: basic.LocalTensor, src: basic.LocalTensor, scratch: basic.LocalTensor
) -> None:
    step(basic.exp, dst, src, tile.size)
    tile.reduce(SUM, sums, dst, scratch)
