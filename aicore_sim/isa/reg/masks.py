"""Instructions that make and combine mask registers. The logic is three-valued: OFF < MAYBE < ON."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.reg.behaviour import MAYBE, ON, Behaviour, Context, NotModelled
from aicore_sim.isa.reg.function import REGISTER_BYTES, Step

_BITS = np.arange(REGISTER_BYTES)


def _select(a: Array, b: Array, mask: Array) -> Array:
    chosen: Array = np.maximum(np.minimum(a, mask), np.minimum(b, ON - mask))
    return chosen


LOGIC: dict[str, Callable[..., Array]] = {
    "mask_not": lambda a, mask: np.minimum(ON - a, mask),
    "mask_and": lambda a, b, mask: np.minimum(np.minimum(a, b), mask),
    "mask_or": lambda a, b, mask: np.minimum(np.maximum(a, b), mask),
    "mask_xor": lambda a, b, mask: np.minimum(_select(ON - a, a, b), mask),
    "mask_move": lambda a, mask=ON: np.minimum(a, mask),
    "mask_select": _select,
}


class _FromMasks(Behaviour):
    """Needs no data, so what it computes from knowledge is knowledge."""

    unit = "mask"

    def foresee(self, values: Sequence[Array], context: Context) -> Sequence[Array]:
        return self.run(values, None, context)


class Logic(_FromMasks):
    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        self._function = LOGIC[step.op]
        self._zeroes = step.op != "mask_select" and len(step.operands) > 1

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return [self._function(*values)]

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        enabled = wanted[0] & (known[-1] >= MAYBE) if self._zeroes else wanted[0]
        return [*[enabled] * (len(known) - 1), wanted[0]]


def lane_bytes(step: Step, dtype: DataType) -> int:
    """Mask bits for each element. A register pair holds half of each element in each register."""
    return dtype.size // 2 if "RegTraitNumTwo" in step.mode else dtype.size


class Pattern(_FromMasks):
    """CreateMask, and MoveMask, whose mode is the memory-based instructions' mask in hexadecimal."""

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        size, name = lane_bytes(step, dtype), step.mode[0]
        lane, lanes = _BITS // size, REGISTER_BYTES // size
        if step.op == "move_mask":
            on = np.array([int(name, 16) >> bit & 1 for bit in lane.tolist()])
        elif name in ("M3", "M4"):
            on = _BITS % (size * int(name[1])) == 0
        else:
            counts = {"ALL": lanes, "H": lanes // 2, "Q": lanes // 4, "ALLF": 0}
            on = (lane < (counts[name] if name in counts else int(name[2:]))) & (_BITS % size == 0)
        self._mask = (ON * on).astype(np.uint8)[None]

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return [self._mask]


class Tail(_FromMasks):
    """UpdateMask."""

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        self._lane_starts = (ON * (_BITS % lane_bytes(step, dtype) == 0)).astype(np.uint8)

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return [self._lane_starts * (context.counts[:, None] > _BITS)]


def from_bits(packed: Array, repeat: int = 1) -> Array:
    return np.repeat(np.unpackbits(packed, axis=1, bitorder="little") * np.uint8(ON), repeat, axis=1)


class FromRegister(Behaviour):
    """MaskGenWithRegTensor: one bit for each lane, taken from a piece of a vector register."""

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        length = REGISTER_BYTES // 8 // dtype.size
        if not 0 <= int(step.mode[0]) < 8 * dtype.size:
            raise NotModelled(f"{step.op} of {step.dtype} takes an offset from 0 to {8 * dtype.size - 1}")
        self._piece = slice(int(step.mode[0]) * length, (int(step.mode[0]) + 1) * length)
        self._size = dtype.size

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return [from_bits(values[0][:, self._piece], self._size)]

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        needed = np.zeros_like(wanted[0])
        needed[:, self._piece] = wanted[0].reshape(len(needed), -1, 8 * self._size).any(axis=2)
        return [needed]
