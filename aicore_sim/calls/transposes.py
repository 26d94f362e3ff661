"""Transposing and interleaving."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from operator import index as whole_number
from typing import Annotated, Any, overload

import numpy as np

from aicore_sim.calls.declare import adapter, call, enumeration, struct
from aicore_sim.calls.parameters import (
    Cpp,
    DtypeT,
    Int32,
    LocalBytes,
    LocalT,
    Repeats,
    Stride16,
    Uint16,
)
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import BYTES, FLOATS, INTEGERS, WORDS, Array, DataType, as_dtype
from aicore_sim.isa.instruction import UB, S, V, pieces
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.work import BLOCK, REPEAT, Stream
from aicore_sim.lowering import flags, moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.legality import Overlap, Takes
from aicore_sim.lowering.narrowing import fields_of
from aicore_sim.lowering.templates import Builder, Template, issue
from aicore_sim.lowering.tensors import UNBOUNDED, LocalTensor

__all__ = [
    "TransDataTo5HDParams", "TransposeParamsExt", "TransposeType", "deinterleave", "interleave", "trans_data_to_5hd",
    "transpose",
]  # fmt: skip

_SIDE = 16  # of the square that the hardware transposes, and the length of an address list


_ANY_LAYOUT = Takes(FLOATS | INTEGERS & (WORDS | BYTES), WORDS | BYTES)
_SHORTS = {each for each in WORDS if each.size == 2}
_SQUARE = Takes(_SHORTS, _SHORTS)
_SHUFFLE = Takes(on_3510=FLOATS | INTEGERS | {dt.bfloat16}, overlap=Overlap.NONE)


class TransposeType(enum.IntEnum):
    """What `transpose` does."""

    TRANSPOSE_TYPE_NONE = 0
    TRANSPOSE_ND2ND_B16 = 10
    TRANSPOSE_NCHW2NHWC = 11
    TRANSPOSE_NHWC2NCHW = 12


_OF_THE_LIBRARY = "NZ2ND_0213 NZ2NZ_0213 NZ2NZ_012_WITH_N NZ2ND_012_WITH_N NZ2ND_012_WITHOUT_N NZ2NZ_012_WITHOUT_N"
_OF_THE_LIBRARY += " ND2ND_ONLY ND_UB_GM GRAD_ND_UB_GM - - - ND2ND_021 ND2ND_102 ND2ND_210 ND2NZ_WITH_INTLV"
_MORE: dict[str, Any] = {f"TRANSPOSE_{name}": n for n, name in enumerate(_OF_THE_LIBRARY.split(), 1) if name != "-"}
enumeration(TransposeType, **_MORE)


@struct()
@dataclass(slots=True)
class TransposeParamsExt:
    """The shape of a tensor for `transpose`."""

    n_size: Uint16 = 0
    c_size: Uint16 = 0
    h_size: Uint16 = 0
    w_size: Uint16 = 0
    transpose_type: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16


@struct()
@dataclass(slots=True)
class TransDataTo5HDParams:
    """The halves concern 8-bit types only. Strides count 32-byte blocks."""

    dst_high_half: bool = False
    src_high_half: bool = False
    repeat_times: Repeats = 1
    dst_rep_stride: Stride16 = 0
    src_rep_stride: Stride16 = 0


# fmt: off
@overload
def transpose(dst: LocalT, src: LocalT) -> None: ...
@overload
def transpose(dst: LocalT, src: LocalT, shared_tmp_buffer: LocalBytes, params: TransposeParamsExt) -> None: ...
# fmt: on
@call("Transpose", takes=_ANY_LAYOUT)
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
    builder.allow(_SQUARE if square else _ANY_LAYOUT, dtype, goes_on=not square and dtype in _ANY_LAYOUT.on_3510)
    shape, scratch = (1, _SIDE, _SIDE), 0
    if not square:
        channels, plane = params.c_size, params.h_size * params.w_size
        builder.require_range("c_size", channels, 4095)
        builder.require_range("h_size * w_size", plane, 4095)
        if plane * dtype.size % BLOCK:
            core.fail(
                "alignment", f"{builder.name}: h_size * w_size is {plane} elements, which is no multiple of 32 bytes"
            )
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


@call("TransDataTo5HD", takes=_ANY_LAYOUT, forms=())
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


_Pointers = Annotated[Any, Cpp("T*", length=_SIDE)]
_Tensors = Annotated[Any, Cpp("LocalTensor<T>", length=_SIDE)]
_Addresses = Annotated[Any, Cpp("uint64_t", length=_SIDE)]
_Table = Annotated[Any, Cpp("const LocalTensor<uint64_t>&")]


def _by_lists(dst: Any, src: Any, params: TransDataTo5HDParams, dtype: DtypeT) -> None:
    trans_data_to_5hd(dst, src, params, dtype=dtype)


for _list in (_Tensors, _Addresses, _Table):
    adapter(trans_data_to_5hd, "TransDataTo5HD", retype={"dst": _list, "src": _list})(_by_lists)
# What lies behind it is not documented, but the vendor's own operators call it.
adapter(trans_data_to_5hd, "TransDataTo5HDImpl", retype={"dst": _Pointers, "src": _Pointers})(_by_lists)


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
    builder, size = Builder(core, "trans_data_to_5hd"), dtype.size
    builder.allow(_ANY_LAYOUT, dtype, goes_on=dtype in _ANY_LAYOUT.on_3510)
    fields = fields_of(TransDataTo5HDParams).items()
    repeats, dst_stride, src_stride = (builder.fit(field, name, getattr(params, name)) for name, field in fields)
    if not repeats:
        return Template(None, tuple(builder.faults))

    def part(high: bool) -> slice:
        return slice(0, BLOCK) if size > 1 else slice(_SIDE * bool(high), _SIDE * bool(high) + _SIDE)

    written = _list_operand(builder, "dst", dst, repeats, dst_stride, part(params.dst_high_half))
    read = _list_operand(builder, "src", src, repeats, src_stride, part(params.src_high_half))
    # Column j of the 16 source blocks becomes a row of 16 elements; rows fill the destination blocks in order.
    to, origin = written[..., ::size].ravel() // size, read[..., ::size].swapaxes(1, 2).ravel() // size

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        elements = moves.raw(memory, dtype)
        elements[to] = elements[origin]

    return moves.moved(builder, repeats * 2 * REPEAT // size, dtype, effect)


@call("Interleave", takes=_SHUFFLE)
def interleave(dst0: LocalT, dst1: LocalT, src0: LocalT, src1: LocalT, count: Int32) -> None:
    """The elements of the sources alternate. The first ``count`` of the result go to ``dst0``, the rest to ``dst1``."""
    _shuffle("interleave", (dst0, dst1), (src0, src1), whole_number(count))


# fmt: off
@overload
def deinterleave(dst0: LocalT, dst1: LocalT, src0: LocalT, src1: LocalT, count: Int32) -> None: ...
@overload
def deinterleave(dst0: LocalT, dst1: LocalT, src0: LocalT, count: Int32) -> None: ...
# fmt: on
@call("DeInterleave", takes=_SHUFFLE)  # type: ignore[misc]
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
    builder, dtype, half = Builder(core, op), inputs[0].dtype, count * len(inputs) // 2
    builder.allow(_SHUFFLE, dtype, goes_on=bool(_SHUFFLE.on(core.arch)))
    builder.require_same_dtype(*outputs, *inputs)
    builder.require_range("the count", count, core.chip.ub_size)
    if count % 2:
        core.fail("alignment", f"{builder.name} is given {count} elements", fix="use an even count")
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
