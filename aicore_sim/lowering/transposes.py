"""Transpose, TransDataTo5HD, Interleave and DeInterleave."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from operator import index as whole_number
from typing import Any

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import Array, DataType, as_dtype
from aicore_sim.isa.instruction import UB, S, V, pieces
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK, REPEAT, Stream
from aicore_sim.lowering import flags, moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import MAX_REPEATS
from aicore_sim.lowering.templates import Builder, Template, issue
from aicore_sim.lowering.tensors import UNBOUNDED, LocalTensor

_SIDE = 16  # of the square that the hardware transposes, and the length of an address list


class TransposeType(enum.IntEnum):
    TRANSPOSE_TYPE_NONE = 0
    TRANSPOSE_ND2ND_B16 = 10
    TRANSPOSE_NCHW2NHWC = 11
    TRANSPOSE_NHWC2NCHW = 12


@dataclass(slots=True)
class TransposeParamsExt:
    n_size: int = 0
    c_size: int = 0
    h_size: int = 0
    w_size: int = 0
    transpose_type: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16


@dataclass(slots=True)
class TransDataTo5HDParams:
    """The halves concern 8-bit types only. Strides count 32-byte blocks."""

    dst_high_half: bool = False
    src_high_half: bool = False
    repeat_times: int = 1
    dst_rep_stride: int = 0
    src_rep_stride: int = 0


def transpose(
    dst: LocalTensor,
    src: LocalTensor,
    shared_tmp_buffer: LocalTensor | None = None,
    params: TransposeParamsExt | None = None,
) -> None:
    """A 16 x 16 matrix of 16-bit elements, or with ``params``, a tensor between NCHW and NHWC."""
    core, params = current(), params or TransposeParamsExt()
    if params.transpose_type != TransposeType.TRANSPOSE_TYPE_NONE:
        key = "transpose", astuple(params), dst.key, src.key, shared_tmp_buffer and shared_tmp_buffer.key
        issue(core, moves.interned(core, key, _build_transpose, dst, src, shared_tmp_buffer, params))


def _build_transpose(
    core: Core, dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, params: TransposeParamsExt
) -> Template:
    builder, dtype = Builder(core, "transpose"), dst.dtype
    builder.require_same_dtype(dst, src)
    square = params.transpose_type == TransposeType.TRANSPOSE_ND2ND_B16
    builder.require_dtype(
        dtype, {each for each in moves.WORDS if each.size == 2} if square else moves.WORDS | moves.BYTES
    )
    shape, scratch = (1, _SIDE, _SIDE), 0
    if not square:
        channels, plane = params.c_size, params.h_size * params.w_size
        builder.require_range("c_size", channels, 4095)
        builder.require_range("h_size * w_size", plane, 4095)
        if plane * dtype.size % BLOCK:
            core.fail("alignment", f"transpose: h_size * w_size is {plane} elements, which is no multiple of 32 bytes")
        to_last = params.transpose_type == TransposeType.TRANSPOSE_NCHW2NHWC
        shape = (params.n_size, channels, plane) if to_last else (params.n_size, plane, channels)
        scratch = (channels + 2 if to_last else 2 * channels + 1) * max(_SIDE, BLOCK // dtype.size) * BLOCK
    count, to, origin = int(np.prod(shape)), dst.address, src.address
    moves.dense_stream(builder, "dst", dst, count * dtype.size, write=True)
    moves.dense_stream(builder, "src", src, count * dtype.size, write=False)
    if scratch and count:
        builder.dense("shared_tmp_buffer", tmp, scratch, write=True)
    if not square or to != origin:
        moves.forbid_overlap(builder)

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        turned = memory.elements(origin, count, dtype.unsigned).reshape(shape).swapaxes(1, 2)
        memory.elements(to, count, dtype.unsigned)[:] = turned.flatten()

    template = moves.moved(builder, count, dtype, effect)
    if template.instruction is not None and scratch:
        template.instruction.unspecified = builder.accesses[-1]
    return template


def trans_data_to_5hd(
    dst_list: Any = None,
    src_list: Any = None,
    params: TransDataTo5HDParams | None = None,
    *,
    dst: Any = None,
    src: Any = None,
    dtype: Any = None,
) -> None:
    """Transpose the 16 blocks of one list into those of another, once for each repeat.

    A list holds 16 tensors, or their addresses, or is a uint64 tensor of addresses. Addresses carry no type, so
    give ``dtype`` with them; pyasc cannot, and means 16-bit elements."""
    core, params = current(), params or TransDataTo5HDParams()
    lists = [dst if dst_list is None else dst_list, src if src_list is None else src_list]
    if isinstance(lists[0], LocalTensor):
        lists = [[table.get_value(place) for place in range(_SIDE)] for table in lists]
        flags.order(core, S, V, moves.LIBRARY, core.site())
    if any(len(each) != _SIDE for each in lists):
        raise TypeError(f"trans_data_to_5hd takes two lists of {_SIDE}")
    dtype = as_dtype(
        dtype or getattr(lists[0][0] if isinstance(lists[0][0], LocalTensor) else None, "dtype", dt.float16)
    )
    places = tuple(tuple(map(_place, each)) for each in lists)
    key = "trans_data_to_5hd", places, dtype, astuple(params)
    issue(core, moves.interned(core, key, _build_5hd, *places, dtype, params))


def _place(entry: Any) -> tuple[int, int]:
    """The address of a list's entry, and the limit of its tensor."""
    return (entry.address, entry.limit) if isinstance(entry, LocalTensor) else (int(entry) & 0xFFFFFFFF, UNBOUNDED)


def _list_operand(
    builder: Builder, role: str, places: Sequence[tuple[int, int]], repeats: int, stride: int, part: slice
) -> Array:
    """Check a list, and give the address of each byte in use: (repeat, entry, byte)."""
    # A single repeat starts one stride in. Several start at the list itself.
    steps = (np.arange(repeats) + (repeats == 1)) * stride * BLOCK
    starts = steps[:, None] + np.array([address for address, _ in places]) + part.start
    for limit in dict.fromkeys(limit for _, limit in places):
        entries = [entry for entry, place in enumerate(places) if place[1] == limit]
        tensor = LocalTensor()
        tensor.limit = limit
        for entry in entries:
            tensor.address = places[entry][0]
            builder.place(f"entry {entry} of {role}", tensor)
        builder.touch(tensor, pieces(UB, role == "dst", starts[:, entries], part.stop - part.start, role))
    spacing = max(places[1][0] - places[0][0], 0)
    builder.streams.append(Stream(role, role == "dst", places[0][0], spacing, stride * BLOCK))
    addresses: Array = starts[..., None] + np.arange(part.stop - part.start)
    return addresses


def _build_5hd(
    core: Core,
    dst: Sequence[tuple[int, int]],
    src: Sequence[tuple[int, int]],
    dtype: DataType,
    params: TransDataTo5HDParams,
) -> Template:
    builder, repeats, size = Builder(core, "trans_data_to_5hd"), int(params.repeat_times), dtype.size
    builder.require_dtype(dtype, moves.WORDS | moves.BYTES)
    builder.require_range("the repeat count", repeats, MAX_REPEATS)
    if not repeats:
        return Template(None)

    def part(high: bool) -> slice:
        return slice(0, BLOCK) if size > 1 else slice(_SIDE * bool(high), _SIDE * bool(high) + _SIDE)

    written = _list_operand(builder, "dst", dst, repeats, params.dst_rep_stride, part(params.dst_high_half))
    read = _list_operand(builder, "src", src, repeats, params.src_rep_stride, part(params.src_high_half))
    # Column j of the 16 source blocks becomes a row of 16 elements; rows fill the destination blocks in order.
    to, origin = written[..., ::size].ravel() // size, read[..., ::size].swapaxes(1, 2).ravel() // size

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        elements = moves.raw(memory, dtype)
        elements[to] = elements[origin]

    return moves.moved(builder, repeats * 2 * REPEAT // size, dtype, effect)


def interleave(dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """The elements of the sources alternate. The first ``count`` of the result go to ``dst0``, the rest to ``dst1``."""
    _shuffle("interleave", (dst0, dst1), (src0, src1), whole_number(count))


def deinterleave(
    dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor | int | None = None, count: int = 0
) -> None:
    """Even elements go to ``dst0`` and odd ones to ``dst1``. There is one source or two, each of ``count`` elements."""
    if isinstance(src1, LocalTensor):
        _shuffle("deinterleave", (dst0, dst1), (src0, src1), whole_number(count))
    else:
        _shuffle("deinterleave", (dst0, dst1), (src0,), whole_number(count if src1 is None else src1))


def _shuffle(op: str, outputs: tuple[LocalTensor, ...], inputs: tuple[LocalTensor, ...], count: int) -> None:
    core = current()
    key = op, count, *(tensor.key for tensor in (*outputs, *inputs))
    issue(core, moves.interned(core, key, _build_shuffle, op, outputs, inputs, count))


def _build_shuffle(
    core: Core, op: str, outputs: tuple[LocalTensor, ...], inputs: tuple[LocalTensor, ...], count: int
) -> Template:
    core.require_arch("3510", op)
    builder, dtype, half = Builder(core, op), inputs[0].dtype, count * len(inputs) // 2
    builder.require_same_dtype(*outputs, *inputs)
    builder.require_range("the count", count, core.chip.ub_size)
    if count % 2:
        core.fail("alignment", f"{op} is given {count} elements", fix="use an even count")
    for number, tensor in enumerate(outputs):
        moves.dense_stream(builder, f"dst{number}", tensor, half * dtype.size, write=True)
    for number, tensor in enumerate(inputs):
        moves.dense_stream(builder, f"src{number}", tensor, count * dtype.size, write=False)
    moves.forbid_overlap(builder)
    targets, origins = ([tensor.address for tensor in each] for each in (outputs, inputs))

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        rows = np.stack([memory.elements(origin, count, dtype.unsigned) for origin in origins])
        results = rows.T.reshape(2, half) if op == "interleave" else rows.reshape(half, 2).T
        for target, result in zip(targets, results, strict=True):
            memory.elements(target, half, dtype.unsigned)[:] = result

    return moves.moved(builder, half, dtype, effect)
