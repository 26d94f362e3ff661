"""Copies between global memory and the unified buffer that change the layout: slices, NZ and ND-DMA."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np

from aicore_sim.calls.declare import call, struct
from aicore_sim.calls.parameters import (
    Cpp,
    ScalarT,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
)
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.copies import with_padding
from aicore_sim.isa.instruction import GM, MTE2, TRANSFER, UB, Instruction, pieces
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK, Transfer
from aicore_sim.lowering import copies, moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.legality import Takes
from aicore_sim.lowering.templates import Builder, Template, issue
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor

__all__ = ["Nd2NzParams", "NdDmaConfig", "NdDmaLoopInfo", "NdDmaParams", "Nz2NdParamsFull", "SliceInfo"]

_FRACTAL = 16  # elements across one column of an NZ matrix
_UNSET_PAD = 0xFFFF
_UP_TO_WORDS = frozenset(dtype for dtype in moves.MOVABLE if dtype.size <= 4)
_SLICES = Takes(_UP_TO_WORDS & copies.TAKES.on_2201, moves.MOVABLE)
_TO_NZ = Takes(_SLICES.on_2201, _UP_TO_WORDS)
_FROM_NZ = Takes(dt.WORDS, moves.MOVABLE)


def _rows(dst: Any, src: Any, rows: int, length: int, dst_pitch: int, src_pitch: int, zeros: int = 0) -> None:
    """Copy rows of ``length`` elements, followed in the unified buffer by ``zeros``. Pitches count elements."""
    core, size, loading = current(), dst.dtype.size, isinstance(src, GlobalTensor)
    if loading == isinstance(dst, GlobalTensor):
        current().fail("unsupported", "this copy is modelled only between global memory and the unified buffer")
    ub_pitch, gm_pitch = (dst_pitch, src_pitch) if loading else (src_pitch, dst_pitch)
    if rows > 1 and ub_pitch * size % BLOCK:
        current().fail("alignment", f"data_copy: rows in the unified buffer are {ub_pitch * size} bytes apart")
    ub_gap = (ub_pitch - length - zeros) * size // BLOCK * BLOCK
    gaps = ((gm_pitch - length) * size, ub_gap)[:: 1 if loading else -1] if rows > 1 else (0, 0)
    filler = 0 if loading and (zeros or core.traits.pads_every_row) else None
    for first in range(0, rows, copies.MAX_ROWS):
        count = min(rows - first, copies.MAX_ROWS)
        shape = copies.Shape("data_copy_pad", count, length * size, gaps[0], gaps[1], 0, zeros * size, filler == 0)
        copies.copy_in_loops(core, dst[first * dst_pitch], src[first * src_pitch], shape, filler)


@struct()
@dataclass(slots=True)
class SliceInfo:
    """One dimension, the innermost first: bursts from ``start_index`` to ``end_index``, with ``stride`` elements
    between them. The innermost ``burst_len`` counts 32-byte blocks; the others are 1."""

    start_index: Uint32 = 0
    end_index: Uint32 = BLOCK - 1
    stride: Uint32 = 0
    burst_len: Annotated[Uint32, Cpp(default="32")] = 1
    shape_value: Uint32 = 0


def _slice_starts(tensor: Any, slices: Sequence[SliceInfo], burst: int) -> tuple[list[int], range]:
    """Where each innermost line starts, and where its bursts do within it."""
    shape = [each.shape_value for each in slices]
    if len(slices) > 1 and not all(shape):
        if tensor.shape_info is None:
            current().fail("bounds", "a slice needs the length of each dimension", fix="set shape_value")
        shape = list(tensor.shape_info.dims[::-1])
    outer = [
        [index * math.prod(shape[:axis]) for index in range(each.start_index, each.end_index + 1, each.stride + 1)]
        for axis, each in enumerate(slices)
        if axis
    ]
    inner = range(slices[0].start_index, slices[0].end_index + 1, burst + slices[0].stride)
    return [sum(parts) for parts in itertools.product(*reversed(outer))], inner


def copy_slices(
    dst: Any, src: Any, dst_slices: Sequence[SliceInfo], src_slices: Sequence[SliceInfo], dims: int = 1
) -> None:
    """The library issues one copy for each innermost line."""
    _SLICES.check(current(), "DataCopy with slices", src.dtype, goes_on=True)
    burst = src_slices[0].burst_len * BLOCK // src.dtype.size
    Builder(current(), "data_copy").require_range("burst_len", src_slices[0].burst_len, 0xFFFF, 1)
    dst_lines, to = _slice_starts(dst, dst_slices[:dims], burst)
    src_lines, origin = _slice_starts(src, src_slices[:dims], burst)
    if (len(dst_lines), len(to), dst_slices[0].burst_len) != (len(src_lines), len(origin), src_slices[0].burst_len):
        counts = f"{len(src_lines)} x {len(origin)} bursts into {len(dst_lines)} x {len(to)}"
        current().fail("bounds", f"data_copy is asked to put {counts}", fix="select as much on both sides")
    for dst_line, src_line in zip(dst_lines, src_lines, strict=True):
        _rows(dst[dst_line + to.start], src[src_line + origin.start], len(to), burst, to.step, origin.step)


@struct(required=8)
@dataclass(slots=True)
class Nd2NzParams:
    """Load row-major matrices as columns one block wide. The two ``dst_nz`` strides within a matrix count blocks."""

    nd_num: Uint16 = 0
    n_value: Uint16 = 0
    d_value: Uint32 = 0
    src_nd_matrix_stride: Uint64 = 0
    src_d_value: Uint64 = 0
    dst_nz_c0_stride: Uint16 = 0
    dst_nz_n_stride: Uint16 = 0
    dst_nz_matrix_stride: Uint32 = 0

    def copy(self, dst: LocalTensor, src: GlobalTensor) -> None:
        _TO_NZ.check(current(), "DataCopy with Nd2NzParams", src.dtype, goes_on=True)
        per_block = BLOCK // dst.dtype.size
        width = current().traits.float_nz_width if dst.dtype is dt.float32 else per_block
        for matrix, first in itertools.product(range(self.nd_num), range(0, self.d_value, width)):
            to = dst[matrix * self.dst_nz_matrix_stride + first // width * self.dst_nz_c0_stride * per_block]
            origin, length = src[matrix * self.src_nd_matrix_stride + first], min(width, self.d_value - first)
            pitches = self.dst_nz_n_stride * per_block, self.src_d_value
            _rows(to, origin, self.n_value, length, *pitches, zeros=-length % per_block)


@struct(required=7)
@dataclass(slots=True)
class Nz2NdParamsFull:
    """Store columns 16 elements wide as row-major matrices. The source strides count 256 and 16 elements."""

    nd_num: Uint16 = 1
    n_value: Uint16 = 0
    d_value: Uint16 = 0
    src_nd_matrix_stride: Uint16 = 1
    src_n_stride: Uint16 = 0
    dst_d_stride: Uint16 = 0
    dst_nd_matrix_stride: Uint16 = 1

    def copy(self, dst: GlobalTensor, src: LocalTensor) -> None:
        _FROM_NZ.check(current(), "DataCopy with Nz2NdParamsFull", src.dtype, goes_on=True)
        for matrix, first in itertools.product(range(self.nd_num), range(0, self.d_value, _FRACTAL)):
            origin = src[matrix * self.src_nd_matrix_stride * _FRACTAL**2 + first * self.src_n_stride]
            to, length = dst[matrix * self.dst_nd_matrix_stride + first], min(_FRACTAL, self.d_value - first)
            _rows(to, origin, self.n_value, length, self.dst_d_stride, _FRACTAL)


@dataclass(slots=True)
class NdDmaLoopInfo:
    """An entry for each of up to five dimensions, the innermost first. All count elements."""

    loop_src_stride: Sequence[int]
    loop_dst_stride: Sequence[int]
    loop_size: Sequence[int]
    loop_lp_size: Sequence[int] = (0,) * 5
    loop_rp_size: Sequence[int] = (0,) * 5


@struct(required=None, members=f"bool ascOptimize = false; static constexpr uint16_t unsetPad = {_UNSET_PAD};")
@dataclass(slots=True)
class NdDmaConfig:
    """Padding repeats the nearest element, or is a constant. A padding size set here holds for every dimension."""

    is_nearest_value_mode: bool = False
    loop_lp_size: Uint16 = _UNSET_PAD
    loop_rp_size: Uint16 = _UNSET_PAD


class _Axis(NamedTuple):
    src_stride: int
    dst_stride: int
    size: int
    left: int
    right: int


@dataclass(slots=True)
class NdDmaParams:
    """A load with any strides on both sides, so it can pad, transpose, broadcast and slice. 3510 only."""

    loop_info: NdDmaLoopInfo
    constant_value: Any = 0
    config: NdDmaConfig = field(default_factory=NdDmaConfig)

    def copy(self, dst: LocalTensor, src: GlobalTensor) -> None:
        core, info, config = current(), self.loop_info, self.config
        lefts = info.loop_lp_size if config.loop_lp_size == _UNSET_PAD else itertools.repeat(config.loop_lp_size)
        rights = info.loop_rp_size if config.loop_rp_size == _UNSET_PAD else itertools.repeat(config.loop_rp_size)
        columns = info.loop_src_stride, info.loop_dst_stride, info.loop_size, lefts, rights
        axes = tuple(_Axis(*map(int, row)) for row in zip(*columns, strict=False))
        nearest = bool(config.is_nearest_value_mode)
        key = "nd_dma", axes, nearest, dst.key, src.bypass_reads
        template, extent = moves.interned(core, key, _build_nd_dma, dst, axes, nearest, src.bypass_reads)
        if extent:
            src.check(core, "data_copy", extent, write=False, padded=True)
        issue(core, template, src.address, self.constant_value)


def _per_dimension(kind: str) -> Cpp:
    return Cpp(kind, length="dims")


@call("NdDmaCopy", namespace="aicore")
def _nd_dma_copy(
    dst: Annotated[LocalTensor, Cpp("const AscendC::LocalTensor<T>&")],
    src: Annotated[GlobalTensor, Cpp("const AscendC::GlobalTensor<T>&")],
    dims: Uint8,
    src_strides: Annotated[list[int], _per_dimension("uint64_t")],
    dst_strides: Annotated[list[int], _per_dimension("uint32_t")],
    sizes: Annotated[list[int], _per_dimension("uint32_t")],
    lefts: Annotated[list[int], _per_dimension("uint8_t")],
    rights: Annotated[list[int], _per_dimension("uint8_t")],
    constant: ScalarT,
    config: NdDmaConfig,
) -> None:
    """What DataCopy with NdDmaParams reaches."""
    NdDmaParams(NdDmaLoopInfo(src_strides, dst_strides, sizes, lefts, rights), constant, config).copy(dst, src)


def _build_nd_dma(
    core: Core, dst: LocalTensor, axes: tuple[_Axis, ...], nearest: bool, bypass: bool
) -> tuple[Template, int]:
    core.require_arch("3510", "DataCopy with NdDmaParams")
    builder, dtype, size = Builder(core, "data_copy"), dst.dtype, dst.dtype.size
    builder.require_range("the number of dimensions", len(axes), 5, 1)
    builder.require_range(
        "the number of elements", math.prod(a.left + a.size + a.right for a in axes), core.chip.ub_size
    )
    builder.place("dst", dst)
    if not all(axis.size for axis in axes):
        return Template(None), 0
    core.note("ND-DMA copies are timed as ordinary copies of the same bursts; no measurement covers them.")
    to, origin, padding = np.array(dst.address // size), np.array(0), np.array(False)
    for axis in reversed(axes):
        index = np.arange(-axis.left, axis.size + axis.right)
        inside = index.clip(0, axis.size - 1)
        to = np.add.outer(to, (index + axis.left) * axis.dst_stride)
        origin = np.add.outer(origin, inside * axis.src_stride)
        padding = np.logical_or.outer(padding, index != inside)
    builder.touch(dst, pieces(UB, True, to * size, size, "dst"))
    read = pieces(GM, False, origin * size, size, "src", moving=True)

    def effect(memory: Memory, address: int, constant: Any) -> None:
        values = with_padding(memory.gm, address, read.stop).view(dtype.unsigned)[origin]
        if not nearest:
            values[padding] = np.array(dtype.scalar(constant)).view(dtype.unsigned)
        moves.raw(memory, dtype)[to] = values

    bursts = 1 if read.spans is None else len(read.spans)
    pitch = read.stop if read.spans is None else int(read.spans[-1, 0]) // (bursts - 1)
    work = Transfer(False, bursts, read.size // bursts, pitch, bypass)
    instruction = Instruction("data_copy", MTE2, TRANSFER, work, (*builder.accesses, read), effect, dtype.name, True)
    return Template(instruction, tuple(builder.faults), queue_buffers=builder.queue_buffers), read.stop
