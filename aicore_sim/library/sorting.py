"""TopK and Sort, by the basic API's sort of 32 records and its merges.

Their scratch sizes follow impl/adv_api/tiling/sort in CANN's asc-devkit.
"""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any

from aicore_sim.calls.declare import adapter, call, constant, enumeration, struct
from aicore_sim.calls.parameters import Cpp, Int32, LocalT, LocalU, LocalWords, Out, Template, Uint16, Uint32, Unused
from aicore_sim.isa import dtypes
from aicore_sim.isa.instruction import S, V
from aicore_sim.library import basic, rules
from aicore_sim.library.parameters import (
    Arch,
    Flag,
    Hint,
    LocalInts,
    Platform,
    Scratch,
    Shape,
    Sizes,
    TypeCode,
    record,
    size_of,
)
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.strided import fill_ramp, order, step
from aicore_sim.library.steps.units import BLOCK_BYTES, round_up
from aicore_sim.lowering.legality import Takes

__all__ = ["sort_values", "top_k"]

Tensor = basic.LocalTensor
_GROUP = 32  # the records that one repeat sorts
_EVEN, _ODD, _FIRST_OF_FOUR = 1, 2, 3  # of GatherMask's patterns
_SORTED = Takes(on_3510=frozenset(each for each in dtypes.EVERY_TYPE if each.is_int()) | rules.WITH_BFLOAT)


def _sort(records: Tensor, keys: Tensor, index: Tensor, spare: Tensor, count: int, factor: float) -> None:
    """Sort keys * factor downwards, keeping the order of equal ones. `spare` may hold the keys."""
    length, spare = round_up(count, _GROUP), spare.reinterpret_cast(keys.dtype)
    if factor != 1 or count < length:
        step(basic.muls, spare, keys, factor, count)
        keys = spare
    if count < length:
        lanes = (1 << _GROUP) - (1 << count % _GROUP)
        step(basic.duplicate, keys[length - _GROUP :], -math.inf, [lanes, 0], 1, 1, 8)
    words = index.reinterpret_cast(basic.uint32)
    step(basic.sort, records.reinterpret_cast(keys.dtype), keys, words, spare, length // _GROUP, length > _GROUP)


def _take(dst: Tensor, records: Tensor, pattern: int, count: int, rows: int = 1) -> None:
    """One field of the first `count` records of each row of 32."""
    params = basic.GatherMaskParams(1, rows, 8, 0)
    step(
        basic.gather_mask, dst, records.reinterpret_cast(dst.dtype), pattern, True, count * 8 // dst.dtype.size, params
    )


@call(takes=rules.ON_BOTH)
def top_k(
    values: Tensor,
    indices: Tensor,
    src: Tensor,
    k: int,
    shape: tuple[int, int, int],
    is_largest: bool = True,
    src_indices: Tensor | None = None,
    temp_buffer: Tensor | None = None,
    is_dense: bool = False,
) -> None:
    """The ``k`` largest or smallest values of each row, in order, and their int32 places or ``src_indices``.

    ``shape`` is the rows, their length, and their length padded to 32. A row of results is padded to 32 bytes. With
    ``is_dense`` it is not; then rows are 32 long, and each has its own ``src_indices``.
    """
    (rows, columns, pitch), dtype, factor = shape, src.dtype, 1.0 if is_largest else -1.0
    if dtype not in rules.FLOATS and operands.has_registers():
        rules.not_modelled(f"TopK of {dtype}")
    operands.check_dtype("TopK", operands.FLOATS, values=values, src=src)
    if not 1 <= k <= columns <= pitch or pitch % _GROUP or (is_dense and pitch != _GROUP):
        basic.fail("bounds", f"TopK cannot take {k} of {columns} values, from rows that are padded to {pitch}")
    rules.own_steps("TopK")
    counts = 2 * pitch * (rows if is_dense else 1), 2 * pitch, pitch * (src_indices is None)
    records, spare, ramp = operands.carve(rules.working_space("TopK", temp_buffer, operands.space_for(counts)), counts)
    if src_indices is None:
        fill_ramp(ramp.reinterpret_cast(basic.int32), 0, 1, pitch)
    field, step_of = _EVEN if dtype.size == 4 else _FIRST_OF_FOUR, round_up(k, BLOCK_BYTES // dtype.size)
    for row in range(rows):
        index = ramp if src_indices is None else src_indices[row * pitch * is_dense :]
        _sort(records[2 * pitch * row * is_dense :], src[row * pitch :], index, spare, columns, factor)
        if not is_dense or row == rows - 1:
            first, some = (0, rows) if is_dense else (row, 1)
            _take(values[first * step_of :], records, field, k, some)
            _take(indices[first * round_up(k, 8) :], records, _ODD, k, some)
            if not is_largest:
                step(basic.muls, values[first * step_of :], values[first * step_of :], -1.0, k * some)


class TopKMode(enum.IntEnum):
    TOPK_NORMAL = 0
    TOPK_NSMALL = 1


class TopKAlgo(enum.IntEnum):
    RADIX_SELECT = 0
    MERGE_SORT = 1


class TopKOrder(enum.IntEnum):
    UNSET = 0
    LARGEST = 1
    SMALLEST = 2


class SortType(enum.IntEnum):
    RADIX_SORT = 0
    MERGE_SORT = 1


for _kind in (TopKMode, TopKAlgo, TopKOrder, SortType):
    enumeration(_kind)


@struct(required=None)
@dataclass(frozen=True)
class TopKConfig:
    algo: TopKAlgo = TopKAlgo.MERGE_SORT
    order: TopKOrder = TopKOrder.UNSET
    sorted: bool = True


@struct(required=None)
@dataclass(frozen=True)
class TopKInfo:
    outter: Int32 = 1
    inner: Int32 = 0
    n: Int32 = 0


_TILING_FIELDS = """tmp_local_size all_data_size inner_data_size sort_repeat mrg_sort_repeat k_align_four_bytes
k_align_two_bytes mask_offset mask_vreducev2_four_bytes mask_vreducev2_two_bytes mrg_sort_src1offset mrg_sort_src2offset
mrg_sort_src3offset mrg_sort_two_queue_src1_offset mrg_four_queue_tail_para1 mrg_four_queue_tail_para2 src_index_offset
copy_ub_to_ub_block_count topk_mrg_src1_mask_size_offset topk_n_small_src_index_offset vreduce_val_mask0
vreduce_val_mask1 vreduce_idx_mask0 vreduce_idx_mask1"""
_fields = [(name, Int32, 0) for name in _TILING_FIELDS.split()]
_fields += [(f"vreducehalf_val_mask{number}", Uint16, 0) for number in range(8)]
TopkTiling: Any = make_dataclass("TopkTiling", _fields, frozen=True)
TopkTiling.__module__ = __name__
record()(TopkTiling)
_TOP_K = constant("defaultTopKConfig", TopKConfig())


def _top_k_form(
    values: LocalT,
    indices: LocalInts,
    src: LocalT,
    src_indices: LocalInts,
    finished: Annotated[Tensor, Cpp("const LocalTensor<bool>&")],
    *,
    tmp: Scratch,
    k: Int32,
    tiling: Unused[TopkTiling],
    info: TopKInfo,
    is_largest: bool = True,
    has_indices: Flag = False,
    has_finished: Flag = False,
    _: Hint = False,
    mode: Template[TopKMode] = TopKMode.TOPK_NORMAL,
    config: Template[TopKConfig] = _TOP_K,
) -> None: ...


@adapter(top_k, "TopK", forms=[_top_k_form])
def _top_k(
    *tensors: Tensor,
    k: int,
    info: TopKInfo,
    is_largest: bool,
    has_indices: bool,
    has_finished: bool,
    mode: TopKMode,
    config: TopKConfig,
    tmp: Tensor | None = None,
) -> None:
    values, indices, src, src_indices, finished = tensors
    is_largest = is_largest if config.order == TopKOrder.UNSET else config.order == TopKOrder.LARGEST
    shape, given = (info.outter, info.n, info.inner), src_indices if has_indices else None
    top_k(values, indices, src, k, shape, is_largest, given, tmp, mode == TopKMode.TOPK_NSMALL)
    if has_finished and not operands.has_registers():  # a finished row's places are all n
        order(V, S)
        for row in [row for row in range(info.outter) if finished.get_value(row)]:
            step(basic.duplicate, indices[row * round_up(k, 8) :], info.n, k)


def _size_form(
    *,
    _: Platform,
    pitch: Int32,
    rows: Int32,
    reuse: Unused[bool],
    has_indices: bool,
    mode: TopKMode,
    is_largest: bool,
    size: Unused[Uint32],
    arch: Arch,
) -> tuple[bool, Out[Uint32], Out[Uint32]]:
    raise NotImplementedError


@call("GetTopKMaxMinTmpSize", forms=[_size_form])
def _top_k_sizes(
    pitch: int, rows: int, has_indices: bool, mode: TopKMode, is_largest: bool, arch: int
) -> tuple[bool, int, int]:
    """True, and the most and the least bytes of scratch."""
    each = 4 * (not has_indices)
    if mode == TopKMode.TOPK_NORMAL:
        both = (16 + each) * pitch
    else:
        both = rows * pitch * (8 + each) + (arch != 3510) * (64 + rows * pitch * 4 * (not is_largest))
    return True, both, both


def _tiling_form(
    *,
    _: Platform,
    pitch: Int32,
    rows: Int32,
    k: Int32,
    size: Uint32,
    has_indices: bool,
    mode: TopKMode,
    is_largest: bool,
    arch: Arch,
) -> tuple[bool, Annotated[int, Cpp("uint32_t", length=7, out=True)]]:
    raise NotImplementedError


@call("TopKTilingFunc", forms=[_tiling_form])
def _top_k_tiling(pitch: int, rows: int, k: int, size: int, **options: Any) -> tuple[int, ...]:
    """Fill the sizes in the tiling record. Its other fields steer the vendor's steps, which ours are not."""
    space = _top_k_sizes(pitch, rows, **options)[1] // size
    return True, space, rows * pitch, pitch * 8 // size, pitch // _GROUP, pitch // 4, round_up(k, 8), round_up(k, 16)


@call(takes=_SORTED)
def sort_values(
    dst: Tensor,
    src: Tensor,
    count: int,
    indices: Tensor | None = None,
    src_indices: Tensor | None = None,
    is_descending: bool = False,
    temp_buffer: Tensor | None = None,
) -> None:
    """Sort ``count`` values, keeping equal ones in order. ``indices`` get their old places or ``src_indices``."""
    dtype, length, factor = src.dtype, round_up(int(count), _GROUP), 1.0 if is_descending else -1.0
    rules.admit("Sort", _SORTED, dtype, "use the Sort that takes the result of Concat", goes_on=False)
    if dtype.size == 1:
        rules.not_modelled(f"Sort of {dtype}")
    rules.own_steps("Sort")
    counts = 2 * length, 2 * length, length
    records, spare, places = operands.carve(
        rules.working_space("Sort", temp_buffer, operands.space_for(counts)), counts
    )
    places, offsets = places.reinterpret_cast(basic.int32), spare.reinterpret_cast(basic.int32)

    def in_order(to: Tensor, source: Tensor, size: int, skipped: int = 0) -> None:
        """to = the elements of `source` at the places, which are `size` bytes apart."""
        bits = dtypes.as_dtype(to.dtype.unsigned)
        step(basic.muls, offsets, places, size, count)
        gathering = source.reinterpret_cast(bits), offsets.reinterpret_cast(basic.uint32)
        step(basic.gather, to.reinterpret_cast(bits), *gathering, skipped, count)

    fill_ramp(places, 0, 1, length)
    # A float holds 16 bits exactly, so integers are sorted by one such digit at a time, from the lowest.
    for skipped in range(0, dtype.size, 2) if dtype.is_int() else [0]:
        if dtype.is_int():
            digits = records.reinterpret_cast(basic.int16)
            in_order(digits, src, dtype.size, skipped)
            if skipped < dtype.size - 2 or dtype.name.startswith("u"):
                step(basic.adds, digits, digits, -(1 << 15), count)
        if dtype not in rules.FLOATS:
            step(basic.cast, spare, digits if dtype.is_int() else src, basic.RoundMode.CAST_NONE, count)
        _sort(records, src if dtype in rules.FLOATS else spare, places, spare, count, factor)
        _take(places, records, _ODD, count)
    in_order(dst, src, dtype.size)
    if indices is not None and src_indices is not None:
        in_order(indices, src_indices, indices.dtype.size)
    elif indices is not None:
        step(basic.adds, indices.reinterpret_cast(basic.int32), places, 0, count)


@struct(required=None)
@dataclass(frozen=True)
class SortConfig:
    type: SortType = SortType.RADIX_SORT
    is_descend: bool = False
    has_src_index: bool = False  # these two are the host's
    has_dst_index: bool = False


_SORT = constant("DEFAULT_SORT_CONFIG", SortConfig())


def _with_places(
    *,
    dst: LocalT,
    indices: LocalWords | None,
    src: LocalT,
    temp_buffer: Scratch,
    count: Uint32,
    _: Hint = False,
    config: Template[SortConfig] = _SORT,
) -> None: ...
def _with_indices(
    *,
    dst: LocalT,
    indices: LocalU,
    src: LocalT,
    src_indices: LocalU,
    temp_buffer: Scratch,
    count: Uint32,
    _: Hint = False,
    config: Template[SortConfig] = _SORT,
) -> None: ...


@adapter(sort_values, "Sort", forms=[_with_places, _with_indices])
def _sort_values(config: SortConfig, **arguments: Any) -> None:
    sort_values(is_descending=config.is_descend, **arguments)


@call("GetSortMaxMinTmpSize")
def _sort_sizes(shape: Shape, value: TypeCode, index: TypeCode, is_reuse_source: bool, config: SortConfig) -> Sizes:
    """The most and the least bytes of scratch."""
    if config.type == SortType.MERGE_SORT:
        return (8 * math.prod(shape),) * 2
    kept, only_places = not is_reuse_source, config.has_dst_index and not config.has_src_index
    indices = 4 if only_places else size_of(index) * kept * config.has_src_index
    each = 7 + (size_of(value) * kept + indices if size_of(value) > 1 else -2 * only_places)
    return (512 + each * round_up(math.prod(shape), _GROUP),) * 2


def _records_form(*, _: Platform, count: Uint32, size: Uint32) -> Uint32:
    raise NotImplementedError


@call("GetSortTmpSize", forms=[_records_form])
def _records_size(count: int, size: int) -> int:
    """The bytes of scratch for the basic Sort."""
    return 8 * count


@call("GetConcatTmpSize", forms=[_records_form])
def _concat_size(count: int, size: int) -> int:
    """Concat takes no scratch on these chips."""
    return 0
