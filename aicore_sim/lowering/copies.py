"""The instruction behind every copy of rows: between global memory and the unified buffer, or within the latter."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from aicore_sim.isa import copies
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.copies import Rows
from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.instruction import GM, MTE2, MTE3, TRANSFER, UB, Access, Instruction, pieces
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK, Stream, Transfer
from aicore_sim.lowering.buffers import round_to_block
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.forms import Form
from aicore_sim.lowering.legality import Fault, Takes
from aicore_sim.lowering.moves import MOVABLE
from aicore_sim.lowering.templates import Builder, Template, issue
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor

_ON_2201 = dt.EVERY_TYPE - {dt.float8_e4m3fn, dt.float8_e5m2, dt.complex64}
TAKES = Takes(_ON_2201, MOVABLE)
_LOAD, _STORE = (LocalTensor, GlobalTensor), (GlobalTensor, LocalTensor)
MAX_ROWS = 4095
_MAX_ROW_BYTES = (1 << 21) - 1


class Shape(NamedTuple):
    """What a call asks to move. Gaps run from a row's end, or from the end of its last block, to the next row."""

    op: str
    rows: int
    length: int  # bytes
    src_gap: int = 0
    dst_gap: int = 0
    left: int = 0  # bytes of padding
    right: int = 0
    filler_is_set: bool = False
    compact: bool = False


def copy_in_loops(core: Core, dst: Any, src: Any, shape: Shape, filler: Any = None) -> None:
    """A padded copy, which the loop mode repeats."""
    mode = core.control.loops.get(type(src) is GlobalTensor)
    if mode is None:
        copy(core, dst, src, shape, filler)
        return
    for outer, inner in itertools.product(range(mode.outer.passes), range(mode.inner.passes)):
        to = dst.view(outer * mode.outer.dst_stride + inner * mode.inner.dst_stride, dst.dtype)
        origin = src.view(outer * mode.outer.src_stride + inner * mode.inner.src_stride, src.dtype)
        copy(core, to, origin, shape, filler)


def copy(core: Core, dst: Any, src: Any, shape: Shape, filler: Any = None) -> None:
    kinds = type(dst), type(src)
    if kinds == _LOAD:
        local, remote, storing = dst, src, False
        key: tuple[Any, ...] = shape, dst.key, src.bypass_reads, src.dtype
    elif kinds == _STORE:
        local, remote, storing = src, dst, True
        key = shape, src.key, dst.bypass_writes, core.control.atomic, dst.dtype
    elif kinds == (LocalTensor, LocalTensor):
        key = shape, dst.key, src.key
        issue(core, core.templates.get(key) or core.templates.setdefault(key, _build_local(core, dst, src, shape)))
        return
    elif kinds == (GlobalTensor, GlobalTensor):
        core.fail("unsupported", "no pipe copies from global memory to global memory", fix="go through a LocalTensor")
    else:
        raise TypeError(
            f"{shape.op} takes a LocalTensor and a GlobalTensor, not {kinds[0].__name__} and {kinds[1].__name__}"
        )
    built = core.templates.get(key)
    if built is None:
        built = core.templates[key] = _build(core, local, remote, storing, shape)
    template, extent = built
    if extent:
        remote.check(core, shape.op, extent, storing, padded=True)
    issue(core, template, remote.address, filler)


def _checked(builder: Builder, shape: Shape, dtype: DataType, loading: bool = False) -> Shape:
    """The shape that the hardware really moves."""
    shape = Shape._make((shape.op, *map(int, shape[1:7]), *shape[7:]))  # NumPy integers could overflow
    if dtype is not dt.int4:  # it moves as bytes
        builder.allow(TAKES, dtype, goes_on=True)
    builder.require_range("block_count", shape.rows, MAX_ROWS)
    builder.require_range("the length in bytes", shape.length, _MAX_ROW_BYTES)
    builder.require_range("the source gap", shape.src_gap, 1 << 40, -shape.length * builder.core.traits.rereads_rows)
    may_overlap = loading and builder.core.traits.rereads_rows
    builder.require_range("the destination gap", shape.dst_gap, 1 << 40, -shape.length * may_overlap)
    if shape.dst_gap < 0:
        headline = f"{builder.name}: its rows of {shape.length} bytes overwrite each other in the unified buffer"
        fix = "make the destination's stride at least a row long; in the C API it runs from start to start"
        builder.faults.append(Fault("overlap", "warning", headline, "", fix))
    for padding in (shape.left, shape.right):
        builder.require_range("the padding on one side, in bytes,", padding, BLOCK)
    if shape.compact:
        builder.core.require_arch("3510", "PaddingMode.Compact")
    if shape.op == "data_copy_pad":
        if shape.length % dtype.size:
            headline = f"block_len is {shape.length} bytes, which is no whole number of {dtype} elements"
            builder.core.fail("alignment", headline, fix="block_len counts bytes: multiply the elements by their size")
        return shape
    moved = shape.length - shape.length % BLOCK
    if moved != shape.length:
        headline = f"data_copy moves whole 32-byte blocks only: {shape.length} B asked, {moved} B moved"
        remark = f"the last {(shape.length - moved) // dtype.size} elements are never written"
        fix = f"use data_copy_pad with block_len={shape.length}"
        builder.faults.append(Fault("truncated-copy", "error", headline, remark, fix))
    return shape._replace(length=moved)


def _build(core: Core, local: LocalTensor, remote: GlobalTensor, storing: bool, shape: Shape) -> tuple[Template, int]:
    builder, dtype, role = Builder(core, shape.op), local.dtype, "src" if storing else "dst"
    if dtype.size != remote.dtype.size:
        builder.require_same_dtype(local, remote)  # type: ignore[arg-type]
    shape = _checked(builder, shape, dtype, not storing)
    if not shape.rows or not shape.length:
        return Template(None, tuple(builder.faults)), 0
    builder.place(role, local)
    ub_gap, gm_gap = (shape.src_gap, shape.dst_gap) if storing else (shape.dst_gap, shape.src_gap)
    gm = Rows(shape.rows, shape.length, shape.length + gm_gap)
    data = shape.length * (shape.rows if shape.compact else 1)
    padded_length = round_to_block(shape.left + data + shape.right)
    padded = Rows(1 if shape.compact else shape.rows, padded_length, padded_length + ub_gap)
    ub = Rows(shape.rows, shape.length, shape.length if shape.compact else padded.pitch)

    builder.touch(local, (ub if storing else padded).access(UB, not storing, local.address, role))
    builder.accesses.append(gm.access(GM, storing, 0, "dst" if storing else "src", moving=True))
    atomic, unspecified = core.control.atomic if storing else None, None
    if storing:
        if atomic and shape.length % atomic[1].size:
            core.fail("alignment", f"an atomic store of {shape.length} bytes splits a {atomic[1]} element")
        effect = copies.store(local.address, ub, gm, atomic)
    elif padded_length == data:
        effect = copies.load(local.address, ub, gm)
    else:
        effect = copies.padded_load(local.address, padded, shape.left, ub, gm, dtype)
        # With no padding asked for, the manual fills with the row's first element. Kernels broadcast that way.
        broadcasts = data == dtype.size and not (shape.left or shape.right)
        if not (shape.filler_is_set or broadcasts):
            unspecified = _filler(local.address, padded, shape.left, data)
    bypass = remote.bypass_writes if storing else remote.bypass_reads
    work = Transfer(storing, gm.number, gm.length, gm.pitch, bypass, atomic[0] if atomic else "")
    pipe, accesses = MTE3 if storing else MTE2, tuple(builder.accesses)
    instruction = Instruction(shape.op, pipe, TRANSFER, work, accesses, effect, dtype.name, True, unspecified)
    return Template(instruction, tuple(builder.faults), queue_buffers=builder.queue_buffers), gm.extent


def _filler(address: int, padded: Rows, left: int, data: int) -> Access:
    parts = np.array([part for part in ((0, left), (left + data, padded.length - left - data)) if part[1]])
    starts = address + np.arange(padded.number)[:, None] * padded.pitch + parts[:, 0]
    return pieces(UB, True, starts, np.tile(parts[:, 1], padded.number), "filler")


def _build_local(core: Core, dst: LocalTensor, src: LocalTensor, shape: Shape) -> Template:
    """Within the unified buffer, a copy runs on the vector pipe."""
    builder = Builder(core, shape.op)
    shape = _checked(builder, shape, src.dtype)
    form = Form("count", shape.rows * shape.length // dst.dtype.size, sets_mask=False)
    if not form.mask:
        return Template(None, tuple(builder.faults))
    to, origin = (Rows(shape.rows, shape.length, shape.length + gap) for gap in (shape.dst_gap, shape.src_gap))
    for role, tensor, rows in (("dst", dst, to), ("src", src, origin)):
        builder.place(role, tensor)
        builder.touch(tensor, rows.access(UB, role == "dst", tensor.address, role))
        step = rows.pitch if shape.length == BLOCK else BLOCK
        builder.streams.append(Stream(role, role == "dst", tensor.address, step, 8 * step))
    dst_address, src_address = dst.address, src.address
    if -origin.extent < src_address - dst_address < to.extent:
        written, read = (access.byte_addresses() for access in builder.accesses)
        if not np.array_equal(written, read) and np.isin(written, read).any():
            headline, remark = f"{shape.op}: dst and src partly overlap", f"dst {dst_address:#x}, src {src_address:#x}"
            builder.faults.append(Fault("overlap", "warning", headline, remark, "copy to a separate buffer"))

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        to.view(memory.ub, dst_address)[...] = origin.view(memory.ub, src_address)

    lanes = form.lanes(256 // dst.dtype.size)
    lanes = lanes._replace(repeats=shape.rows * -(-shape.length // 256))  # a row never shares a repeat
    return builder.vector(form, lanes, dst.dtype, dst.dtype, effect, bitwise=True)
