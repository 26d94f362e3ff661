"""Sorting and merging."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import index as whole_number
from typing import Annotated, Any

import numpy as np

from aicore_sim.calls.copies import data_copy
from aicore_sim.calls.declare import adapter, call, struct
from aicore_sim.calls.gather_mask import GatherMaskParams, gather_mask
from aicore_sim.calls.parameters import (
    Cpp,
    Int32,
    LocalT,
    LocalWords,
    Out,
    Repeats,
    Uint16,
)
from aicore_sim.calls.parameters import Template as Angled
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import sorting
from aicore_sim.isa.dtypes import FLOATS, DataType, as_dtype
from aicore_sim.isa.instruction import UB, V, pieces
from aicore_sim.isa.memory import SPARE_REGISTERS, Memory
from aicore_sim.isa.sorting import GROUP, RECORD
from aicore_sim.lowering import flags, moves, scalars
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import MAX_REPEATS
from aicore_sim.lowering.legality import Overlap, Takes
from aicore_sim.lowering.narrowing import REPEATS
from aicore_sim.lowering.templates import Builder, Template, issue
from aicore_sim.lowering.tensors import LocalTensor

__all__ = [
    "MrgSort4Info", "MrgSortSrcList", "concat", "extract", "get_mrg_sort_result", "get_sort_len", "get_sort_offset",
    "mrg_sort", "sort", "sort32",
]  # fmt: skip

_WAYS = 4
_LONGEST_QUEUE = 4095
_TAKEN = SPARE_REGISTERS + 8  # four uint16: how many records the latest merge took from each queue


_SCORES = Takes(FLOATS, FLOATS)
_MERGE = Takes(FLOATS, FLOATS, overlap=Overlap.NONE)
_Lengths = Annotated[Any, Cpp("uint16_t", length=_WAYS)]
_Taken = Out[Annotated[Any, Cpp("uint16_t")]]
_Queue = Annotated[Any, Cpp("const LocalTensor<T>&")]


@struct()
@dataclass(init=False)
class MrgSortSrcList:
    """Two to four sorted queues. pyasc names their type first."""

    src1: _Queue
    src2: _Queue
    src3: _Queue
    src4: _Queue

    def __init__(self, *given: Any, dtype: Any = None, **named: LocalTensor | None) -> None:
        queues = [each for each in given if not isinstance(each, DataType)]
        queues += [named.pop(f"src{number}", None) for number in range(len(queues) + 1, _WAYS + 1)]
        if named or len(queues) > _WAYS:
            raise TypeError("MrgSortSrcList takes up to four tensors, src1 to src4")
        self.src1, self.src2, self.src3, self.src4 = queues


@struct(required=4)
@dataclass(slots=True)
class MrgSort4Info:
    """Lengths count 8-byte records. Bit i of ``valid_bit`` enables queue i."""

    element_lengths: _Lengths
    if_exhausted_suspension: bool = False
    valid_bit: Annotated[Uint16, Cpp(default="0")] = 15
    repeat_times: Repeats = 1


@call("Sort32", takes=_SCORES)
def sort32(dst: LocalT, src0: LocalT, src1: LocalWords, repeat_time: Int32) -> None:
    """Each repeat orders 32 scores from high to low, and writes them with their indices as 8-byte records."""
    core = current()
    key = "sort32", repeat_time, dst.key, src0.key, src1.key
    issue(core, moves.interned(core, key, _build_sort32, dst, src0, src1, whole_number(repeat_time)))


def _build_sort32(core: Core, dst: LocalTensor, scores: LocalTensor, indices: LocalTensor, repeats: int) -> Template:
    builder, dtype, count = Builder(core, "sort32"), scores.dtype, GROUP * repeats
    builder.allow(_SCORES, dtype)
    builder.require_dtype(indices.dtype, (dt.uint32, dt.int32))
    builder.require_same_dtype(dst, scores)
    builder.require_range("the repeat count", repeats, MAX_REPEATS)
    builder.dense("dst", dst, count * RECORD, write=True)
    builder.dense("src0", scores, count * dtype.size, write=False)
    builder.dense("src1", indices, count * 4, write=False)
    to, score_address, index_address = dst.address, scores.address, indices.address

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        operands = (
            memory.elements(score_address, count, dtype.dtype),
            memory.elements(index_address, count, dt.uint32.dtype),
        )
        memory.elements(to, count, dt.uint64.dtype)[:] = sorting.sort_groups(*operands)

    return moves.moved(builder, count, dtype, effect, GROUP)


@call("MrgSort", takes=_MERGE, forms=())
def mrg_sort(
    dst: LocalTensor,
    sort_list: MrgSortSrcList,
    element_count_list: Any = None,
    sorted_num: Any = None,
    valid_bit: int = 15,
    repeat_time: int = 1,
    is_exhausted_suspension: bool = False,
    *,
    params: MrgSort4Info | None = None,
) -> None:
    """Merge sorted queues, described by a ``MrgSort4Info`` or by its fields.

    If the merge stops where a queue runs out, ``sorted_num`` receives how many records came from each.
    """
    info = params or element_count_list
    if not isinstance(info, MrgSort4Info):
        info = MrgSort4Info(element_count_list, is_exhausted_suspension, valid_bit, repeat_time)
    core, stops, repeats = current(), bool(info.if_exhausted_suspension), whole_number(info.repeat_times)
    tensors = (sort_list.src1, sort_list.src2, sort_list.src3, sort_list.src4)
    queues = [
        (tensors[way], whole_number(info.element_lengths[way])) for way in range(_WAYS) if info.valid_bit >> way & 1
    ]
    if info.valid_bit not in (1, 3, 7, 15) or any(tensor is None for tensor, _ in queues):
        core.fail("bounds", f"mrg_sort: valid_bit is {info.valid_bit}", fix="use 3, 7 or 15, and give that many queues")
    builder, repeats = Builder(core, "mrg_sort"), REPEATS.fit(core, "the repeat count", repeats)
    for way, (tensor, length) in enumerate(queues):
        builder.require_range(f"the length of queue {way + 1}", length, _LONGEST_QUEUE)
        builder.place(f"src{way + 1}", tensor, RECORD)

    lengths = [length for _, length in queues]
    in_a_row = [(queues[0][0].address + way * lengths[0] * RECORD, lengths[0]) for way in range(_WAYS)]
    if stops or [(tensor.address, length) for tensor, length in queues] != in_a_row:
        repeats = min(repeats, 1)  # the hardware repeats only over four equal queues that follow each other
    if stops and (memory := core.visible_memory()) is not None:
        lengths = _merge(memory, [(tensor.address, length) for tensor, length in queues], dst.dtype, stops)[1]
    key = "mrg_sort", repeats, stops, *lengths, dst.key, *((tensor.key, length) for tensor, length in queues)
    issue(core, moves.interned(core, key, _build_merge, dst, queues, sum(lengths), repeats, stops))
    if stops and sorted_num is not None:
        for way, taken in enumerate(get_mrg_sort_result()):
            sorted_num[way] = taken


@adapter(mrg_sort, "MrgSort")
def _merge_by_struct(dst: LocalT, queues: MrgSortSrcList, params: MrgSort4Info) -> None:
    mrg_sort(dst, queues, params)


@adapter(mrg_sort, "MrgSort")
def _merge_by_fields(
    dst: LocalT, queues: MrgSortSrcList, lengths: _Lengths, valid: Uint16, repeats: Int32, stops: Angled[bool] = False
) -> Out[Annotated[list[int], Cpp("uint32_t", length=_WAYS, place=3)]]:
    taken = [0] * _WAYS
    mrg_sort(dst, queues, lengths, taken, valid, repeats, stops)
    return taken


@call("GetMrgSortResult")
def get_mrg_sort_result() -> tuple[_Taken, _Taken, _Taken, _Taken]:
    """How many records the latest ``mrg_sort`` took from each queue. The scalar unit waits for it."""
    packed = scalars.read_register(current(), "get_mrg_sort_result", _TAKEN, dt.uint64, V)
    return packed & 0xFFFF, packed >> 16 & 0xFFFF, packed >> 32 & 0xFFFF, packed >> 48 & 0xFFFF


def _merge(memory: Memory, queues: Sequence[tuple[int, int]], dtype: DataType, stops: bool) -> tuple[Any, list[int]]:
    records = moves.raw(memory, dt.uint64)
    return sorting.merge([records[at // RECORD : at // RECORD + length] for at, length in queues], dtype, stops)


def _build_merge(
    core: Core, dst: LocalTensor, queues: list[tuple[LocalTensor, int]], total: int, repeats: int, stops: bool
) -> Template:
    builder, dtype, to, step = Builder(core, "mrg_sort"), dst.dtype, dst.address, total * RECORD
    builder.allow(_MERGE, dtype)
    builder.dense("dst", dst, repeats * step, write=True)
    for way, (tensor, length) in enumerate(queues):
        if length and repeats:
            starts = tensor.address + np.arange(repeats) * step
            builder.touch(tensor, pieces(UB, False, starts, length * RECORD, f"src{way + 1}"))
    moves.forbid_overlap(builder)
    places = [(tensor.address, length) for tensor, length in queues]

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        for shift in range(0, repeats * step or 1, step or 1):
            records, taken = _merge(memory, [(at + shift, length) for at, length in places], dtype, stops)
            memory.elements(to + shift, min(len(records), total), records.dtype)[:] = records[:total]
            memory.registers[_TAKEN : _TAKEN + 8].view(np.uint16)[:] = taken + [0] * (_WAYS - len(taken))

    return moves.moved(builder, max(total, 1) * repeats, dtype, effect, GROUP)


@call("Sort", takes=_SCORES)
def sort(
    dst: LocalT, concat: LocalT, index: LocalWords, tmp: LocalT, repeat_time: Int32, is_full_sort: Angled[bool] = False
) -> None:
    """``sort32``, followed for a full sort by rounds of four-way merges, each from a copy in ``tmp``."""
    sort32(dst, concat, index, repeat_time)
    if not is_full_sort:
        return
    core, total, run = current(), GROUP * repeat_time, GROUP
    tmp, per_record = tmp.reinterpret_cast(dst.dtype), RECORD // dst.dtype.size

    def merge(first: int, lengths: list[int], repeats: int) -> None:
        sources = MrgSortSrcList(*(tmp[(first + way * run) * per_record] for way in range(len(lengths))))
        mrg_sort(dst[first * per_record], sources, MrgSort4Info(lengths, False, (1 << len(lengths)) - 1, repeats))

    while True:
        flags.barrier(core, V, moves.LIBRARY, core.site())
        data_copy(tmp, dst, total * per_record)
        flags.barrier(core, V, moves.LIBRARY, core.site())
        if run >= total:
            return
        whole, rest = divmod(total, _WAYS * run)
        if whole:
            merge(0, [run] * _WAYS, whole)
        if rest > run:  # a single run at the end is in its place already
            merge(total - rest, [min(run, rest - first) for first in range(0, rest, run)], 1)
        run *= _WAYS


@call("Concat", forms=())
def concat(concat: LocalTensor, src: LocalTensor, tmp: LocalTensor, repeat_time: int) -> None:
    """Prepare scores for ``sort``. These chips sort them as they lie, so ``concat`` just comes to name ``src``."""
    concat.point(src.dtype, src.address, src.length, src.limit, src.position, src.slot)


@call("Extract", takes=_SCORES)
def extract(dst_value: LocalT, dst_index: LocalWords, sorted: LocalT, repeat_time: Int32) -> None:
    """Split records into scores and indices, 32 to a repeat."""
    core, params = current(), GatherMaskParams(1, repeat_time, 8, 0)
    _SCORES.check(core, "extract", sorted.dtype)
    gather_mask(dst_value, sorted, 1 if sorted.dtype is dt.float32 else 3, False, 0, params)
    flags.barrier(core, V, moves.LIBRARY, core.site())
    gather_mask(dst_index.reinterpret_cast(dt.uint32), sorted.reinterpret_cast(dt.uint32), 2, False, 0, params)


@call("GetSortLen", forms=())
def get_sort_len(elem_count: int, dtype: Any = dt.float32) -> int:
    """The elements of ``dtype`` that this many records fill."""
    return int(elem_count) * RECORD // as_dtype(dtype).size


@call("GetSortOffset", forms=())
def get_sort_offset(elem_offset: int, dtype: Any = dt.float32) -> int:
    """The element of ``dtype`` at which this record starts."""
    return get_sort_len(elem_offset, dtype)
