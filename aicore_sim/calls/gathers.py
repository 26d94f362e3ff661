"""Gathering and scattering: a tensor of byte offsets says where the elements lie."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from aicore_sim.calls.declare import call, struct
from aicore_sim.calls.parameters import (
    LenientStride8,
    LocalBytes,
    LocalT,
    LocalWords,
    Mask,
    Repeats,
    Stride16,
    Uint8,
    Uint16,
    Uint32,
)
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import BYTES, WORDS, Array
from aicore_sim.isa.instruction import UB, pieces
from aicore_sim.isa.lanes import Lanes, walk
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK, REPEAT
from aicore_sim.lowering import moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import MAX_REPEATS, Form, count_form, repeat_form
from aicore_sim.lowering.legality import Fault, Overlap, Takes
from aicore_sim.lowering.narrowing import REPEATS, Field, fields_of
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = ["GatherRepeatParams", "bilinear_interpolation", "gather", "gatherb", "scatter"]


_GATHER = Takes(WORDS, moves.MOVABLE, BYTES, Overlap.NONE)
_SCATTER = Takes(on_3510=moves.MOVABLE, count_only=BYTES, overlap=Overlap.NONE)
_GATHERB = Takes({dt.uint16, dt.uint32}, moves.MOVABLE, overlap=Overlap.NONE)
_BILINEAR = Takes({dt.float16}, {dt.float16})
_STRIDES = dict.fromkeys(("the block stride", "the field"), Field(16, "make one call for each repeat"))


@struct()
@dataclass(slots=True)
class GatherRepeatParams:
    """The strides of `gatherb`'s destination, in 32-byte blocks."""

    dst_blk_stride: LenientStride8 = 1
    dst_rep_stride: Stride16 = 8


class _Table:
    """The addresses that a call's offsets name. They are data, so each distinct set has a template of its own."""

    def __init__(self, core: Core, target: LocalTensor, base: int, offsets: LocalTensor, lanes: Lanes) -> None:
        self.target, self.offsets, self.start = target, offsets, target.address + int(base)
        self.operand = Operand("offsets", walk(lanes, 4, BLOCK, 4 * lanes.width), offsets.address, dt.uint32)
        memory = core.visible_memory()
        readable = 0 <= offsets.address <= core.chip.ub_size - self.operand.walk.extent
        self.known = self.addresses(memory) if memory is not None and readable else None
        digest = None if self.known is None else hashlib.blake2b(self.known.tobytes(), digest_size=16).digest()
        self.key = digest, self.start, target.key, offsets.key

    def addresses(self, memory: Memory) -> Array:
        return (self.operand.read(memory).astype(np.int64) + self.start) & 0xFFFFFFFF

    def touch(self, builder: Builder, role: str, size: int, write: bool) -> None:
        """Check the offsets and the ``size`` bytes that each one names."""
        core, path, known, self.known = builder.core, self.operand.walk, self.known, None
        builder.require_dtype(self.offsets.dtype, (dt.uint32, dt.int32))
        builder.place("the offsets", self.offsets)
        builder.place(role, self.target)
        if not path.lanes.active:
            return
        builder.touch(self.offsets, path.access(self.offsets.address, False, "offsets"))
        if known is None:
            # A tensor often reaches to the end of a larger buffer, so claiming all of it would raise false races.
            # Only a scatter that does compute values must, or what it writes would count as undefined.
            builder.dense(
                role, self.target, moves.usable_bytes(core, self.target) if write and core.values else size, write
            )
            return
        for code, bad, fault, fix in (
            ("bounds", known + size > core.chip.ub_size, "outside the unified buffer", "write every offset in use"),
            ("alignment", known % size != 0, f"not a multiple of {size}", "offsets count bytes, not elements"),
        ):
            if bad.any():
                place = int(bad.argmax())
                offset = (int(known[place]) - self.start) & 0xFFFFFFFF
                headline = f"{builder.name}: offset {place} is {offset}, which names UB {known[place]:#x}, {fault}"
                core.fail(code, headline, fix=fix)
        if (
            core.traits.gathers_by_short_index
            and size <= 2
            and (far := (int(known.max()) - self.start) & 0xFFFFFFFF) >= size << 16
        ):
            headline = (
                f"{builder.name}: an offset is {far}, and those of {8 * size}-bit elements end at {(size << 16) - 1}"
            )
            builder.faults.append(Fault("bounds", "error", headline, "", "move part of it into the base address"))
        builder.touch(self.target, pieces(UB, write, known, size, role))
        if write and builder.accesses[-1].size < len(known) * size:
            headline = f"{builder.name}: two offsets are equal, so which element lands there is unpredictable"
            builder.faults.append(Fault("overlap", "warning", headline, "", "give each element its own offset"))


def _element_call(
    op: str, dense: LocalTensor, indexed: LocalTensor, offsets: LocalTensor, base: int, form: Form
) -> None:
    core = current()
    lanes = Builder(core, op).lanes(form, min(width_of(dense.dtype), 128))
    table = _Table(core, indexed, base, offsets, lanes)
    issue(core, moves.interned(core, (op, form, dense.key, table.key), _build, op, form, dense, table))


def _form(count: Any, mask: Any, repeats: int | None, repeat_stride: int) -> Form:
    if repeats is None:
        return count_form(current(), count)
    return repeat_form(current(), count if mask is None else mask, repeats, (1, repeat_stride))


# fmt: off
@overload
def gather(dst: LocalT, src: LocalT, src_offset: LocalWords, src_base: Uint32, count: Uint32) -> None: ...
@overload
def gather(dst: LocalT, src: LocalT, src_offset: LocalWords, src_base: Uint32, mask: Mask, repeat_times: Repeats,
           dst_rep_stride: Stride16 = ...) -> None: ...
# fmt: on
@call("Gather", takes=_GATHER)  # type: ignore[misc]
def gather(
    dst: LocalTensor,
    src: LocalTensor,
    src_offset: LocalTensor,
    src_base: int,
    count: Any = None,
    repeat_times: int | None = None,
    dst_rep_stride: int = 8,
    *,
    mask: Any = None,
) -> None:
    """Element i comes from ``src_base + src_offset[i]`` bytes into ``src``."""
    _element_call("gather", dst, src, src_offset, src_base, _form(count, mask, repeat_times, dst_rep_stride))


# fmt: off
@overload
def scatter(dst: LocalT, src: LocalT, dst_offset: LocalWords, dst_base: Uint32, count: Uint32) -> None: ...
@overload
def scatter(dst: LocalT, src: LocalT, dst_offset: LocalWords, dst_base: Uint32, mask: Mask, repeat_times: Repeats,
            src_rep_stride: Stride16 = ...) -> None: ...
# fmt: on
@call("Scatter", takes=_SCATTER)  # type: ignore[misc]
def scatter(
    dst: LocalTensor,
    src: LocalTensor,
    dst_offset: LocalTensor,
    dst_base: int,
    count: Any = None,
    repeat_times: int | None = None,
    src_rep_stride: int = 8,
    *,
    mask: Any = None,
) -> None:
    """Element i goes to ``dst_base + dst_offset[i]`` bytes into ``dst``."""
    _element_call("scatter", src, dst, dst_offset, dst_base, _form(count, mask, repeat_times, src_rep_stride))


def _build(core: Core, op: str, form: Form, dense: LocalTensor, table: _Table) -> Template:
    builder, dtype, scatters, lanes = Builder(core, op), dense.dtype, op == "scatter", table.operand.walk.lanes
    takes = _SCATTER if scatters else _GATHER
    builder.allow(takes, dtype, form, goes_on=dtype in takes.on(core.arch))
    builder.require_same_dtype(dense, table.target)
    builder.lanes(form, lanes.width)  # for its findings
    form = builder.fit_strides(form, lanes, _STRIDES)
    bits = dense.reinterpret_cast(dtype.unsigned)
    operand = builder.operand("src" if scatters else "dst", bits, lanes, form.strides, write=not scatters)
    known = table.known
    table.touch(builder, "dst" if scatters else "src", dtype.size, write=scatters)
    # Gathering over the offsets themselves is common: each is read before its own result is written.
    offsets = [access for access in builder.accesses if access.role == "offsets"]
    builder.accesses = [access for access in builder.accesses if access.role != "offsets"]
    if fault := moves.overlap_fault(builder):
        ends = (known, dense.address + operand.walk.offsets())[:: 1 if scatters else -1]
        builder.faults.append(
            fault if known is not None and _feeds_itself(lanes, *ends) else fault._replace(severity="note")
        )
    builder.accesses += offsets

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        places = table.addresses(memory) // dtype.size
        if scatters:
            moves.raw(memory, dtype).put(places, operand.read(memory).copy(), mode="clip")
        else:
            operand.write(memory, moves.raw(memory, dtype).take(places, mode="clip"))

    return builder.vector(form, lanes, dtype, dtype, effect, bitwise=True)


def _feeds_itself(lanes: Lanes, written: Any, read: Any) -> bool:
    """Whether a repeat reads an earlier one's result. If not, a call works in place, though the manual forbids it."""
    repeat = lanes.positions() // lanes.width
    addresses, first = np.unique(written, return_index=True)
    at = np.minimum(np.searchsorted(addresses, read), len(addresses) - 1)
    return bool(((addresses[at] == read) & (repeat[first[at]] < repeat)).any())


def _blocks(memory: Memory, table: _Table) -> Array:
    return memory.ub.reshape(-1, BLOCK).take(table.addresses(memory) // BLOCK, axis=0, mode="clip")


@call("Gatherb", takes=_GATHERB)
def gatherb(
    dst: LocalT, src0: LocalT, offset: LocalWords, repeat_times: Repeats, repeat_params: GatherRepeatParams
) -> None:
    """Each repeat gathers eight 32-byte blocks."""
    core = current()
    form = repeat_form(core, [-1] * 4, repeat_times, (repeat_params.dst_blk_stride or 1, repeat_params.dst_rep_stride))
    table = _Table(core, src0, 0, offset, Lanes.masked(REPEATS.cut(repeat_times), 8, -1))
    issue(core, moves.interned(core, ("gatherb", form, dst.key, table.key), _build_blocks, form, dst, table))


def _build_blocks(core: Core, form: Form, dst: LocalTensor, table: _Table) -> Template:
    builder, dtype = Builder(core, "gatherb"), dst.dtype
    builder.allow(_GATHERB, dtype, goes_on=dtype in WORDS)
    builder.require_same_dtype(dst, table.target)
    lanes = Lanes.masked(table.operand.walk.lanes.repeats, width_of(dtype), -1)
    form = builder.fit_strides(form, lanes, fields_of(GatherRepeatParams))
    output = builder.operand("dst", dst.reinterpret_cast(dtype.unsigned), lanes, form.strides, write=True)
    table.touch(builder, "src0", BLOCK, write=False)
    moves.forbid_overlap(builder)

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        output.write(memory, _blocks(memory, table).view(dtype.unsigned).ravel())

    return builder.vector(Form("count", lanes.active), lanes, dtype, dtype, effect, bitwise=True)


@call("BilinearInterpolation", takes=_BILINEAR)
def bilinear_interpolation(
    dst: LocalT,
    src0: LocalT,
    src0_offset: LocalWords,
    src1: LocalT,
    mask: Mask,
    h_repeat: Uint8,
    repeat_mode: bool,
    dst_blk_stride: Uint16,
    v_r_offset: Uint16,
    v_repeat: Uint8,
    shared_tmp_buffer: LocalBytes,
) -> None:
    """Each of ``v_repeat`` results sums ``h_repeat`` gathered vectors, weighted whole or block by block."""
    core, builder = current(), Builder(current(), "bilinear_interpolation")
    builder.require_range("h_repeat", h_repeat, MAX_REPEATS, 1)
    builder.require_range("v_repeat", v_repeat, MAX_REPEATS, 1)
    if v_r_offset * dst.dtype.size % BLOCK:
        core.fail("alignment", f"v_r_offset is {v_r_offset} elements, which is no multiple of 32 bytes")
    form = repeat_form(core, mask, v_repeat, (dst_blk_stride, v_r_offset * dst.dtype.size // BLOCK))
    table = _Table(core, src0, 0, src0_offset, Lanes.masked(h_repeat * v_repeat, 8, -1))
    key = builder.op, form, h_repeat, repeat_mode, dst.key, src1.key, shared_tmp_buffer.key, table.key
    arguments = form, dst, table, src1, shared_tmp_buffer, int(h_repeat), 8 if repeat_mode else 1
    issue(core, moves.interned(core, key, _build_bilinear, *arguments))


def _build_bilinear(
    core: Core, form: Form, dst: LocalTensor, table: _Table, src1: LocalTensor, tmp: LocalTensor, terms: int, per: int
) -> Template:
    builder, half, vectors = Builder(core, "bilinear_interpolation"), dt.float16, table.operand.walk.lanes.repeats
    builder.allow(_BILINEAR, dst.dtype)
    builder.require_same_dtype(dst, table.target, src1)
    lanes, weights_address = builder.lanes(form, width_of(half)), src1.address
    output = builder.operand("dst", dst, lanes, form.strides, write=True)
    table.touch(builder, "src0", BLOCK, write=False)
    builder.dense("src1", src1, vectors * per * half.size, write=False)
    if not core.traits.runs_calls_on_registers:  # the library gathers and broadcasts into the scratch tensor
        needed, room = vectors * REPEAT + -(-vectors * per // 8) * REPEAT, moves.usable_bytes(core, tmp)
        builder.dense("shared_tmp_buffer", tmp, min(needed, room), write=True)
        if needed > room:
            headline = f"bilinear_interpolation uses {needed} bytes of scratch, and shared_tmp_buffer has {room}"
            builder.faults.append(Fault("bounds", "warning", headline, "", "make that buffer larger"))

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        weights = memory.elements(weights_address, vectors * per, half.dtype).reshape(-1, terms, per, 1)
        products = _blocks(memory, table).view(half.dtype).reshape(-1, terms, 8, 16) * weights
        total = products[:, 0]
        for term in range(1, terms):  # in order, rounding each sum
            total = total + products[:, term]
        output.write(memory, total.ravel()[lanes.positions()])

    passes = 3 * vectors  # each vector is gathered, multiplied and added
    return builder.vector(form, Lanes.masked(passes, lanes.width, lanes.bits), half, half, effect)
