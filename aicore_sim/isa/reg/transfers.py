"""Loads and stores: which bytes of the unified buffer go to which bytes of a register."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.reg.behaviour import OFF, Behaviour, Context, NotModelled, Routing, any_in_lanes, spread
from aicore_sim.isa.reg.buffer import Cover, read
from aicore_sim.isa.reg.crosslane import Move, deinterleaved, interleaved, low_parts, zero_extended
from aicore_sim.isa.reg.function import REGISTER_BYTES, Step, Unit
from aicore_sim.isa.reg.masks import from_bits
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.isa.work import BLOCK

_MASK_BYTES = REGISTER_BYTES // 8


class Transfer(Behaviour):
    """One execution moves `size` bytes, as pieces of `piece` bytes that start `pitch` apart."""

    writes = False
    indexed = False  # its addresses are data

    def __init__(self, size: int, alignment: int, block_stride: int | None = None) -> None:
        self.size = size
        self.alignment = alignment
        self.piece = size if block_stride is None else BLOCK
        self._starts = None if block_stride is None else np.arange(size // BLOCK) * block_stride * BLOCK

    def piece_addresses(self, addresses: Array) -> Array:
        return addresses if self._starts is None else (addresses[:, None] + self._starts).ravel()

    def bytes_used(self, wanted: Sequence[Array], known: Sequence[Array], counts: Array) -> Array:
        """For each execution, which of its `size` bytes may be written, or may be read and then matter."""
        raise NotImplementedError

    def demand_for(self, used: Array, known: Sequence[Array]) -> Sequence[Array]:
        """For a store: which bytes of each operand bear on these of its bytes."""
        raise NotImplementedError


class Load(Transfer):
    unit = "load"

    def __init__(self, size: int, alignment: int, arrange: Move, block_stride: int | None = None) -> None:
        super().__init__(size, alignment, block_stride)
        self._arrange = arrange
        self._routing = Routing(arrange, 1, size)
        self.plain = arrange is _unchanged and self.piece == REGISTER_BYTES

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return self._arrange(read(context.ub, self.piece_addresses(context.addresses), self.piece))

    def bytes_used(self, wanted: Sequence[Array], known: Sequence[Array], counts: Array) -> Array:
        return self._routing.back(wanted)[0]


class BlockLoad(Load):
    """Eight blocks at a stride. A block is read whole if any of its lanes is on."""

    def __init__(self, dtype: DataType, block_stride: int) -> None:
        super().__init__(REGISTER_BYTES, BLOCK, _unchanged, block_stride)
        self.lanes = slice(0, None, dtype.size)

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        rows = super().run(values, on, context)[0].reshape(-1, REGISTER_BYTES)
        return [rows if on is None else rows * self._blocks(on)]

    def bytes_used(self, wanted: Sequence[Array], known: Sequence[Array], counts: Array) -> Array:
        used: Array = wanted[0] & self._blocks(known[-1][:, self.lanes] != OFF)
        return used

    @staticmethod
    def _blocks(on: Array) -> Array:
        return spread(any_in_lanes(spread(on), BLOCK))


class MaskLoad(Transfer):
    unit = "load"

    def __init__(self, dist: str) -> None:
        size = {"NORM": _MASK_BYTES, "US": _MASK_BYTES // 2, "DS": 2 * _MASK_BYTES}[dist]
        super().__init__(size, min(size, BLOCK))

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        bits = from_bits(read(context.ub, context.addresses, self.size), max(1, _MASK_BYTES // self.size))
        return [bits[:, :: bits.shape[1] // REGISTER_BYTES]]

    def bytes_used(self, wanted: Sequence[Array], known: Sequence[Array], counts: Array) -> Array:
        return any_in_lanes(wanted[0], REGISTER_BYTES // self.size)


class Gather(Transfer):
    """Gather and GatherB. Each piece has an index; a byte source is zero-extended into a 16-bit lane."""

    unit: Unit = "load"
    indexed = True

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        by_block = step.op == "gather_b"
        self._width = REGISTER_BYTES * (1 + step.paired)
        self._lane_bytes = BLOCK if by_block else max(dtype.size, 2)
        self._count = self._width // self._lane_bytes
        piece = BLOCK if by_block else element_type(step.source_dtype or step.dtype).size
        super().__init__(self._count * piece, piece)
        if piece not in (self._lane_bytes, self._lane_bytes // 2 if self._lane_bytes == 2 else 0):
            raise NotModelled(f"{step.op} does not convert {step.source_dtype} to {step.dtype}")
        self.piece = piece
        self._index_unit = 1 if by_block else piece
        self._index = element_type("uint32" if by_block else step.mode[0]).unsigned
        if not by_block and self._index.itemsize not in (self._lane_bytes, min(self._lane_bytes, 4)):
            raise NotModelled(f"{step.op} of {step.dtype} takes uint{8 * min(self._lane_bytes, 4)} indices")
        self._index = np.dtype("u8") if step.paired and dtype.size == 8 else self._index
        self.lanes = slice(0, BLOCK, 4) if by_block else slice(0, None, self._lane_bytes)

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        addresses = self._locate(values[0], on, context)
        rows = read(context.ub, addresses, self.piece).reshape(-1, self.size)
        rows = rows if self.size == self._width else zero_extended(rows, 1)
        return [rows if on is None else rows * spread(on, self._width)]

    def bytes_used(self, wanted: Sequence[Array], known: Sequence[Array], counts: Array) -> Array:
        lanes = known[-1][:, self.lanes] != OFF
        return spread(lanes & any_in_lanes(wanted[0], self._lane_bytes) if wanted else lanes, self.size)

    def demand(self, wanted: Sequence[Array], known: Sequence[Array]) -> Sequence[Array]:
        return self._steering(any_in_lanes(self.bytes_used(wanted, known, np.empty(0)), self.piece))

    def _steering(self, lanes: Array) -> Sequence[Array]:
        """The bytes of the index and of the mask that these lanes need."""
        index = np.zeros((len(lanes), self._width), bool)
        index[:, : self._count * self._index.itemsize] = np.repeat(lanes, self._index.itemsize, axis=1)
        return [index, np.ones((1, 1), bool)]

    def _locate(self, index_rows: Array, on: Array | None, context: Context) -> Array:
        index = np.minimum(index_rows.view(self._index)[:, : self._count].astype(np.uint64), 1 << 32)
        addresses: Array = (context.addresses[:, None] + index.astype(np.int64) * self._index_unit).ravel()
        lanes = np.ones(index.shape, bool) if on is None else on
        context.touched = addresses, np.broadcast_to(lanes.reshape(-1, 1), (len(addresses), self.piece))
        return addresses


class Scatter(Gather):
    unit = "store"
    writes = True

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        self._locate(values[1], on, context)
        rows = values[0] if self.size == self._width else low_parts(values[0], 2)
        _write_touched(context, rows.reshape(-1, self.piece))
        return []

    def demand_for(self, used: Array, known: Sequence[Array]) -> Sequence[Array]:
        lanes = any_in_lanes(used, self.piece)
        return [spread(lanes, self._width), *self._steering(lanes)]


def _write_touched(context: Context, pieces: Array) -> None:
    """Addresses that come from data may lie outside the buffer. That is reported elsewhere."""
    assert context.touched is not None
    addresses, enabled = context.touched
    if addresses.min() < 0 or addresses.max() + enabled.shape[1] > len(context.ub):
        every_byte = addresses[:, None] + np.arange(enabled.shape[1])
        enabled = enabled & (every_byte >= 0) & (every_byte < len(context.ub))
    Cover(enabled).write(context.ub, addresses, pieces)


class Store(Transfer):
    """`lane_bytes` is the width at which the mask is read. Without it, the mask is ignored."""

    unit: Unit = "store"
    writes = True

    def __init__(
        self,
        size: int,
        alignment: int,
        arrange: Move,
        inputs: int = 1,
        lane_bytes: int = 0,
        block_stride: int | None = None,
        width: int = REGISTER_BYTES,
    ) -> None:
        super().__init__(size, alignment, block_stride)
        self._arrange, self._inputs = arrange, inputs
        self._routing = Routing(arrange, inputs, width)
        if lane_bytes:
            self.lanes = slice(0, None, lane_bytes)
            self.plain = arrange is _unchanged and self.piece == REGISTER_BYTES

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        addresses = self.piece_addresses(context.addresses)
        pieces = self._pieces(values, context).reshape(-1, self.piece)
        if context.cover is not None:
            context.cover.write(context.ub, addresses, pieces)
        else:
            context.touched = addresses, self._enabled(on, context.counts).reshape(-1, self.piece)
            _write_touched(context, pieces)
        return []

    def bytes_used(self, wanted: Sequence[Array], known: Sequence[Array], counts: Array) -> Array:
        return self._enabled(None if self.lanes is None else known[-1][:, self.lanes] != OFF, counts)

    def demand_for(self, used: Array, known: Sequence[Array]) -> Sequence[Array]:
        mask = [np.full((1, 1), self.lanes is not None)] * (len(known) - self._inputs)
        return [*self._routing.back([used]), *mask]

    def _pieces(self, values: Sequence[Array], context: Context) -> Array:
        return self._arrange(*values[: self._inputs])[0]

    def _enabled(self, on: Array | None, counts: Array) -> Array:
        return np.ones((len(counts), self.size), bool) if on is None else spread(on, self.size)


class CountedStore(Store):
    """An unaligned store. Its bytes land at once; that the last of them wait for StoreUnAlignPost is only checked."""

    def __init__(self, width: int, alignment: int) -> None:
        super().__init__(width, alignment, _unchanged, width=width)

    def _enabled(self, on: Array | None, counts: Array) -> Array:
        enabled: Array = counts[:, None] > np.arange(self.size)
        return enabled


class SqueezedStore(CountedStore):
    """The unaligned store that takes its offset from the AR register, and its length from the latest Squeeze."""

    indexed = in_order = True

    def __init__(self, alignment: int, advances: bool) -> None:
        super().__init__(REGISTER_BYTES, alignment)
        self._advances = advances

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        context.addresses = context.addresses + context.ar
        context.counts = np.array([context.squeezed])
        context.ar += context.squeezed * self._advances
        return super().run(values, on, context)

    def bytes_used(self, wanted: Sequence[Array], known: Sequence[Array], counts: Array) -> Array:
        return np.ones((len(counts), self.size), bool)


class MaskStore(Store):
    """Every `stride`-th bit of a mask register, packed."""

    def __init__(self, stride: int) -> None:
        size = _MASK_BYTES // stride
        super().__init__(size, size, _unchanged)
        self._stride = stride

    def demand_for(self, used: Array, known: Sequence[Array]) -> Sequence[Array]:
        return [np.arange(REGISTER_BYTES)[None] % self._stride == 0]

    def _pieces(self, values: Sequence[Array], context: Context) -> Array:
        return np.packbits(values[0][:, :: self._stride] != OFF, axis=1, bitorder="little")


class ScalarStore(Store):
    unit = "scalar_store"
    takes_scalar = True

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        super().__init__(dtype.size, 1, _unchanged)

    def demand_for(self, used: Array, known: Sequence[Array]) -> Sequence[Array]:
        return []

    def _pieces(self, values: Sequence[Array], context: Context) -> Array:
        bits = np.broadcast_to(context.scalar, context.addresses.shape)
        return bits.astype(f"u{self.size}").view(np.uint8)


class Touch(Transfer):
    """Has an address, and no result to compute: a scalar load, or the first or last call of an unaligned stream."""

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        self._reads = step.op == "scalar_load"
        super().__init__(dtype.size if self._reads else BLOCK, 1)
        self.unit = "scalar_load" if self._reads else "load" if step.op == "load_unalign_pre" else "store"

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return []

    def bytes_used(self, wanted: Sequence[Array], known: Sequence[Array], counts: Array) -> Array:
        return np.full((len(counts), self.size), self._reads)


def _unchanged(rows: Array) -> Sequence[Array]:
    return [rows]


def _repeated(rows: Array, size: int, times: int) -> Sequence[Array]:
    return [np.repeat(rows.view(f"u{size}"), times, axis=1)]


_VL = REGISTER_BYTES
# Each distribution, for an element size: the bytes that it moves, and how it arranges them.
_LOADS: dict[str, Callable[[int], tuple[int, Move]]] = {
    "BRC": lambda size: (size, lambda rows: _repeated(rows, size, _VL // size)),
    "BLK": lambda size: (BLOCK, lambda rows: [np.tile(rows, _VL // BLOCK)]),
    "E2B": lambda size: (_VL // BLOCK * size, lambda rows: _repeated(rows, size, BLOCK // size)),
    "US": lambda size: (_VL // 2, lambda rows: _repeated(rows, size, 2)),
    "DS": lambda size: (2 * _VL, lambda rows: deinterleaved(rows, size)[:1]),
    "UNPACK": lambda size: (_VL // 2, lambda rows: [zero_extended(rows, size)]),
    "UNPACK4": lambda size: (_VL // 4, lambda rows: [zero_extended(rows, size, 4)]),
    "DINTLV": lambda size: (2 * _VL, lambda rows: deinterleaved(rows, size)),
}
_STORES: dict[str, Callable[[int], tuple[int, Move]]] = {
    "FIRST_ELEMENT": lambda size: (size, lambda rows: [rows[:, :size]]),
    "PACK": lambda size: (_VL // 2, lambda rows: [low_parts(rows, size)]),
    "PACK4": lambda size: (_VL // 4, lambda rows: [low_parts(rows, size, 4)]),
    "INTLV": lambda size: (2 * _VL, lambda a, b: [interleaved(a, b, size)]),
}


def _distribution(step: Step, dtype: DataType, registers: str) -> tuple[str, int]:
    """Splits a name such as UNPACK_B16 into its family and its element size."""
    family, _, bits = step.mode[0].rpartition("_B")
    family, size = (family, int(bits) // 8) if bits.isdigit() else (step.mode[0], dtype.size)
    if family != "NORM":
        known = family in (_LOADS if step.op == "load_align" else _STORES) and not step.paired
        if not known or registers.count("v") != 1 + family.endswith("INTLV"):
            raise NotModelled(f"{step.op} of {registers.count('v')} register(s) has no distribution {step.mode[0]}")
    elif registers.count("v") != 1 + step.paired:
        raise NotModelled(f"{step.op} of two registers needs an interleaving distribution")
    return family, 8 if family.endswith("INTLV") and dtype.size == 8 else size


def load_align(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    if step.results == "m":
        return MaskLoad(step.mode[0])
    if "DATA_BLOCK_COPY" in step.mode:
        return BlockLoad(dtype, step.block_stride)
    family, element = _distribution(step, dtype, step.results)
    size, arrange = (_VL * (1 + step.paired), _unchanged) if family == "NORM" else _LOADS[family](element)
    return Load(size, min(size, BLOCK), arrange)


def store_align(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    if step.operands == "m":
        return MaskStore(1 if step.mode[0] == "NORM" else 2)
    if "DATA_BLOCK_COPY" in step.mode:
        return Store(_VL, BLOCK, _unchanged, lane_bytes=dtype.size, block_stride=step.block_stride)
    family, element = _distribution(step, dtype, step.operands)
    if family == "NORM":
        width = _VL * (1 + step.paired)
        return Store(width, BLOCK, _unchanged, lane_bytes=element, width=width)
    size, arrange = _STORES[family](element)
    return Store(size, min(size, BLOCK), arrange, 1 + (family == "INTLV"), element * family.startswith("PACK"))


def load_unalign(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    return Load(_VL * (1 + step.paired), min(dtype.size, 4), _unchanged)


def store_unalign(step: Step, dtype: DataType, ctrl: int) -> Behaviour:
    if step.operands.startswith("m"):
        return MaskStore(dtype.size)
    if "AR" in step.mode:
        return SqueezedStore(min(dtype.size, 4), "POST_MODE_UPDATE" in step.mode)
    return CountedStore(_VL * (1 + step.paired), min(dtype.size, 4))
