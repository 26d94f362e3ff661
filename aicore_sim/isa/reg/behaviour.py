"""What every register instruction can do: compute a batch of results, and say which of its input bytes matter.

Registers travel as rows of 256 bytes, one row for each execution in the batch. A mask register is a row too, with
a byte for each of its bits. That byte has a third state, so that the same code can work out what is known about a
mask before any data is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.reg.function import REGISTER_BYTES, Unit

if TYPE_CHECKING:
    from aicore_sim.isa.reg.buffer import Cover

OFF: Final = 0
MAYBE: Final = 1
ON: Final = 2

_NOTHING: Final = np.zeros(0, np.int64)


class NotModelled(Exception):
    """A combination of instruction, types and modes that the hardware lacks, or that we do not simulate."""


class Context:
    """The state of a running VF, and the parts of the current batch that are not registers."""

    __slots__ = ("addresses", "ar", "counts", "cover", "scalar", "squeezed", "touched", "ub")

    def __init__(self, ub: Array, ar: int = 0) -> None:
        self.ub = ub
        self.ar = ar  # the AR special register: bytes that squeezed stores have written so far
        self.squeezed = 0  # bytes kept by the latest Squeeze
        self.addresses: Array = _NOTHING
        self.counts: Array = _NOTHING  # bytes, for UpdateMask and the unaligned stores
        self.scalar: Array = _NOTHING  # raw bits, one for each row or one for all
        self.cover: Cover | None = None  # what a store writes, where that was known beforehand
        self.touched: tuple[Array, Array] | None = None  # addresses and enabled bytes, where it was not


class Behaviour:
    unit: Unit = "vector"
    lanes: slice | None = None  # the bits of the last operand that switch lanes on and off
    takes_scalar = False
    broadcasts = False  # an operand may be one row that stands for all
    in_order = False  # it uses the AR register, so the VF cannot be batched
    plain = False  # with every lane on, its function gives lanes of the source's type, or it moves a register unchanged
    accumulator: np.ufunc | None = None  # does the same as `run`, unless a result is zero or NaN

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        """The results, in any element type. `values` leaves out the governing mask; `on` is None for every lane."""
        raise NotImplementedError

    def foresee(self, values: Sequence[Array], context: Context) -> Sequence[Array]:
        """What is known of each mask result, given what is known of all the operands. Other results are ignored."""
        return [np.full((1, 1), MAYBE, np.uint8)]

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        """Which bytes of each operand can change the wanted bytes of the results. More is allowed, fewer is not."""
        needed = np.any([bytes_.any(axis=1, keepdims=True) for bytes_ in wanted], axis=0)
        if self.lanes is None:
            return [needed] * len(known)
        enabled = needed & spread(known[-1][:, self.lanes] != OFF)
        return [*[enabled] * (len(known) - 1), needed]

    def origins(self, wanted: Sequence[Array], values: Sequence[Array]) -> Sequence[Array]:
        """The same for one execution whose operands are all known, which may narrow it down."""
        return self.demand(wanted, values)


def spread(lanes: Array, width: int = REGISTER_BYTES) -> Array:
    """A flag for each lane, repeated for each of its bytes."""
    return np.repeat(lanes, width // lanes.shape[1], axis=1)


def any_in_lanes(flags: Array, lane_bytes: int) -> Array:
    if lane_bytes > 8:
        return any_in_lanes(any_in_lanes(flags, 8), lane_bytes // 8)
    lanes: Array = np.ascontiguousarray(flags).view(f"u{lane_bytes}") != 0
    return lanes


def as_rows(result: Array, count: int, width: int = REGISTER_BYTES) -> Array:
    """A result of `run` as plain rows of bytes."""
    rows = np.empty((count, width), np.uint8)
    rows.view(result.dtype)[...] = result
    return rows


class Routing:
    """Where a function that only moves bytes, or fills in zeros, takes each byte of its results from."""

    def __init__(self, move: Callable[..., Sequence[Array]], inputs: int, width: int = REGISTER_BYTES) -> None:
        labels = np.arange(1, inputs * width + 1).reshape(inputs, 1, width)
        low, high = (_joined(move(*plane.astype(np.uint8))) for plane in (labels & 0xFF, labels >> 8))
        origins = (low | high << 8) - 1
        self._inputs = inputs
        unmoved = np.array_equal(origins, labels.ravel() - 1)
        self._matrix = None if unmoved else (origins[:, None] == np.arange(inputs * width)).astype(np.float32)

    def back(self, wanted: Sequence[Array]) -> list[Array]:
        if self._matrix is None:
            return list(wanted)
        flags = np.concatenate(wanted, axis=1)
        # A loop's trips mostly want the same bytes, so work out each run of equal rows once.
        starts = np.append(True, (flags[1:] != flags[:-1]).any(axis=1))
        needed = flags[starts].astype(np.float32) @ self._matrix > 0
        return np.split(needed[np.cumsum(starts) - 1], self._inputs, axis=1)


def _joined(results: Sequence[Array]) -> Array:
    return np.concatenate([np.ascontiguousarray(result).view(np.uint8)[0] for result in results]).astype(np.int64)
