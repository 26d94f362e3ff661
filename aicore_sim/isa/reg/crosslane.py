"""Instructions that move data between lanes, or combine lanes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from aicore_sim.isa import elementwise, trees
from aicore_sim.isa.dtypes import Array, DataType, uint8
from aicore_sim.isa.enums import ReduceType
from aicore_sim.isa.reg.behaviour import OFF, Behaviour, Context, Routing, any_in_lanes, spread
from aicore_sim.isa.reg.function import REGISTER_BYTES, Step
from aicore_sim.isa.reg.lanewise import Lanewise
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.isa.work import BLOCK

Move = Callable[..., Sequence[Array]]


def interleaved(a: Array, b: Array, size: int) -> Array:
    """Rows twice as long, with elements of `size` bytes from a and b in turn."""
    bits = f"u{size}"
    return np.stack([a.view(bits), b.view(bits)], axis=2).reshape(len(a), -1).view(np.uint8)


def deinterleaved(rows: Array, size: int) -> list[Array]:
    elements = rows.view(f"u{size}")
    return [np.ascontiguousarray(elements[:, phase::2]).view(np.uint8) for phase in (0, 1)]


def zero_extended(rows: Array, size: int, ratio: int = 2) -> Array:
    return rows.view(f"u{size}").astype(f"u{size * ratio}").view(np.uint8)


def low_parts(rows: Array, size: int, ratio: int = 2) -> Array:
    return rows.view(f"u{size}").astype(f"u{size // ratio}").view(np.uint8)


class Shuffle(Behaviour):
    """Moves whole bytes, so it serves mask registers as well."""

    def __init__(self, step: Step, move: Move, inputs: int) -> None:
        self.unit = "mask" if step.results.startswith("m") else "vector"
        self._move = move
        self._routing = Routing(move, inputs, REGISTER_BYTES * (1 + step.paired))

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return self._move(*values)

    def foresee(self, values: Sequence[Array], context: Context) -> Sequence[Array]:
        return self._move(*values)

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        return self._routing.back(wanted)


def interleave(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    return Shuffle(step, lambda a, b: np.split(interleaved(a, b, dtype.size), 2, axis=1), 2)


def de_interleave(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    return Shuffle(step, lambda a, b: deinterleaved(np.concatenate([a, b], axis=1), dtype.size), 2)


def pack(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    if step.paired:  # the low halves are a whole register already
        return Lanewise(step, np.asarray, element_type(step.source_dtype))

    def move(rows: Array) -> Sequence[Array]:
        half = low_parts(rows, 2 * dtype.size)
        halves = [half, np.zeros_like(half)]
        return [np.concatenate(halves[::-1] if "HIGHEST" in step.mode else halves, axis=1)]

    return Shuffle(step, move, 1)


def unpack(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    source = element_type(step.source_dtype) if step.source_dtype else uint8
    wide = f"{source.dtype.kind}{2 * source.size}"
    if step.paired:
        return Lanewise(step, lambda x: x.astype(wide), source, lane_bytes=dtype.size)
    return _Unpack(step, source, wide)


class _Unpack(Shuffle):
    def __init__(self, step: Step, source: DataType, wide: str) -> None:
        self._half = slice(REGISTER_BYTES // 2, None) if "HIGHEST" in step.mode else slice(REGISTER_BYTES // 2)
        self._source, self._wide = source, wide
        # Every byte of a wide lane may depend on the narrow element, through its sign.
        super().__init__(step, lambda x: [interleaved(x[:, self._half], x[:, self._half], source.size)], 1)

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return [values[0][:, self._half].view(self._source.dtype).astype(self._wide)]

    def foresee(self, values: Sequence[Array], context: Context) -> Sequence[Array]:
        return self.run(values, None, context)


class Reduction(Behaviour):
    """Reduce, ReduceDataBlock and PairReduceElem: each group of lanes gives one result, packed from lane 0."""

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        self._source = element_type(step.source_dtype or step.dtype)
        self._dtype = dtype
        self._kind = ReduceType[step.mode[0]]
        self._width = REGISTER_BYTES * (1 + step.paired)
        self._group = {"reduce": self._width, "reduce_data_block": BLOCK}.get(step.op, 2 * dtype.size)
        self._add = elementwise.arithmetic(elementwise.ADD, dtype, ctrl, False)
        self._identity = trees.identity(self._kind, self._source.dtype)
        self.lanes = slice(0, None, self._source.size)

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        x = values[0].view(self._source.dtype)
        x = x if on is None else np.where(on, x, self._identity)
        groups = x.reshape(len(x), self._width // self._group, -1)
        result = np.zeros((len(x), self._width // self._dtype.size), self._dtype.dtype)
        if self._kind == ReduceType.SUM:
            result[:, : groups.shape[1]] = trees.tree_sum(groups.astype(result.dtype, copy=False), self._add)
        else:
            result[:, : groups.shape[1]], index = trees.extreme(groups, self._kind)
            if self._group == self._width:
                result.view(self._dtype.unsigned)[:, 1:2] = index
        return [result]

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        if self._group == self._width:
            groups = any_in_lanes(wanted[0], self._width)
        else:
            groups = any_in_lanes(wanted[0], self._dtype.size)[:, : self._width // self._group]
        needed = spread(groups, self._width)
        return [needed & spread(known[-1][:, self.lanes] != OFF, self._width), needed]


class Mixing(Behaviour):
    """Any result lane may depend on any enabled source lane. `function` takes typed sources, then the lanes on."""

    def __init__(self, step: Step, function: Callable[..., Array], dtype: DataType) -> None:
        self._function = function
        self._dtype = dtype
        if step.operands.endswith("m"):
            self.lanes = slice(0, None, dtype.size)

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        lanes = np.ones((1, REGISTER_BYTES // self._dtype.size), bool) if on is None else on
        return [self._function(*(rows.view(self._dtype.unsigned) for rows in values), lanes)]


class Squeeze(Mixing):
    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        super().__init__(step, self._squeeze, dtype)
        self.in_order = "STORE_REG" in step.mode

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        if self.in_order:
            context.squeezed = REGISTER_BYTES if on is None else int(on.sum()) * self._dtype.size
        return super().run(values, on, context)

    def origins(self, wanted: Sequence[Array], values: Sequence[Array]) -> Sequence[Array]:
        on = values[-1][:, self.lanes] != OFF
        kept = on & any_in_lanes(wanted[0], self._dtype.size)[:, np.cumsum(on) - 1]
        return [spread(kept), spread(kept if kept.any() else ~on)]

    @staticmethod
    def _squeeze(x: Array, on: Array) -> Array:
        kept_first = np.argsort(~on, axis=1, kind="stable")
        return np.take_along_axis(np.where(on, x, 0), kept_first, axis=1)


def unsqueeze(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    return Mixing(step, lambda on: (np.cumsum(on, axis=1) - on).astype(dtype.unsigned), dtype)


class RegisterGather(Mixing):
    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        super().__init__(step, self._gather, dtype)

    def origins(self, wanted: Sequence[Array], values: Sequence[Array]) -> Sequence[Array]:
        lanes = any_in_lanes(wanted[0], self._dtype.size)
        picked = values[1].view(self._dtype.unsigned)[lanes].astype(np.intp) % lanes.shape[1]
        return [spread(np.isin(np.arange(lanes.shape[1]), picked)[None]), spread(lanes)]

    @staticmethod
    def _gather(x: Array, index: Array, on: Array) -> Array:
        return np.take_along_axis(x, index.astype(np.intp) % x.shape[1], axis=1)


class Histogram(Mixing):
    """Adds to the old destination how often each of 128 byte values occurs, or how often it or a lower one does."""

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        super().__init__(step, self._count, uint8)
        self._bins = slice(128, None) if "BIN1" in step.mode else slice(128)
        self._cumulative = "ACCUMULATE" in step.mode

    def _count(self, x: Array, old: Array, on: Array) -> Array:
        slots = (x + 256 * np.arange(len(x))[:, None])[np.broadcast_to(on, x.shape)]
        counts = np.bincount(slots, minlength=256 * len(x)).reshape(-1, 256)
        counts = counts.cumsum(axis=1) if self._cumulative else counts
        total: Array = old.view(np.uint16) + counts[:, self._bins].astype(np.uint16)
        return total

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        source, _, mask = super().demand(wanted, known)
        return [source, spread(any_in_lanes(wanted[0], 2)), mask]


class ClearAr(Behaviour):
    unit = "mask"
    in_order = True

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        context.ar = 0
        return []
