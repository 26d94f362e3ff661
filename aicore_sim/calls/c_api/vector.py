"""The C API's vector calls on the unified buffer. But for sorting and transposing, only arch 2201 has them.

None of them sets the mask. A form with a count puts the mask register into counter mode around the form with repeats,
and so leaves that count in the register, as on the chip.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from aicore_sim.calls import (
    arithmetic,
    casts,
    fills,
    fused_casts,
    gather_mask,
    gathers,
    reductions,
    selection,
    sorting,
    tensor_reductions,
    transposes,
)
from aicore_sim.calls.c_api.names import COMPARISONS, ROUNDINGS, TYPES
from aicore_sim.calls.c_api.system import then_sync
from aicore_sim.calls.control import set_mask_count, set_mask_norm, set_vector_mask
from aicore_sim.calls.declare import CALLS, Function, adapter, spell
from aicore_sim.calls.parameters import (
    Cpp,
    DtypeT,
    Int16,
    Int32,
    Int64,
    Out,
    PointerT,
    Repeats,
    ScalarT,
    ScalarU,
    Stride8,
    Stride16,
    Uint8,
    Uint16,
    Uint32,
)
from aicore_sim.calls.reg.declare import HIDDEN
from aicore_sim.calls.repeats import BinaryRepeatParams, BrcbRepeatParams, CopyRepeatParams, UnaryRepeatParams
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.enums import CMPMODE, ReduceOrder, ReduceType, RoundMode, SelMode
from aicore_sim.lowering.core import current
from aicore_sim.lowering.legality import illegal, report
from aicore_sim.lowering.tensors import LocalTensor

_Src = Annotated[LocalTensor, Cpp("const T*")]
_Other = Annotated[LocalTensor, Cpp("const U*")]
_Words = Annotated[LocalTensor, Cpp("const uint32_t*")]
_WORD = (1 << 64) - 1


# fmt: off
def _unary(dst: PointerT, src: _Src, repeat: Repeats, dst_block_stride: Stride16, src_block_stride: Stride16,
           dst_repeat_stride: Stride16, src_repeat_stride: Stride16) -> None: ...
def _with_scalar(dst: PointerT, src: _Src, value: ScalarT, repeat: Repeats, dst_block_stride: Stride16,
                 src_block_stride: Stride16, dst_repeat_stride: Stride16, src_repeat_stride: Stride16) -> None: ...
def _binary(dst: PointerT, src0: _Src, src1: _Src, repeat: Repeats, dst_block_stride: Stride8,
            src0_block_stride: Stride8, src1_block_stride: Stride8, dst_repeat_stride: Stride8,
            src0_repeat_stride: Stride8, src1_repeat_stride: Stride8) -> None: ...
def _fill(dst: PointerT, value: ScalarT, repeat: Repeats, dst_block_stride: Stride16,
          dst_repeat_stride: Stride16) -> None: ...
def _reduction(dst: PointerT, src: _Src, repeat: Uint8, dst_repeat_stride: Uint16, src_block_stride: Uint16,
               src_repeat_stride: Uint16) -> None: ...
# fmt: on
def _counted(dst: PointerT, src: _Src, src1: _Src, value: ScalarT, count: Uint32) -> None: ...


# For each form with repeats: how many operands it has, and which of `_counted`'s it lacks.
_SHAPES: dict[Function, tuple[int, Sequence[str]]] = {
    _unary: (2, ("src1", "value")),
    _with_scalar: (3, ("src1",)),
    _binary: (3, ("value",)),
    _fill: (2, ("src", "src1")),
    _reduction: (2, ("src1", "value")),
}
_CONVERTING = dict.fromkeys(("src", "src0", "src1"), _Other) | {"value": ScalarU}

Issue = Callable[[Sequence[Any], int, Sequence[int]], None]  # takes the operands, the repeats and the strides


def _only_2201(name: str) -> None:
    core = current()
    if core.arch != "2201":
        headline = f"{name} on pointers does not exist on {core.chip.name} (arch {core.arch})"
        report(core, illegal(headline, "load the data into registers in a __simd_vf__ function, and compute there"))


def _contiguous(form: Function, operands: Sequence[Any]) -> Sequence[int]:
    """The strides of a form with a count. The widest type fills a repeat."""
    if form is _reduction:
        return 1, 1, 8
    bits = [each.dtype.bits for each in operands if type(each) is LocalTensor]
    return *[1] * len(bits), *(8 * each // max(bits) for each in bits)


def _name(
    function: Function,
    word: str,
    form: Function,
    issue: Issue,
    retype: Mapping[str, Any] | None = None,
    *,
    counts: bool = True,
) -> None:
    """``_sync`` adds a barrier after the form with a count, or else after the only form."""
    name, (operands, lacks), retype = f"asc_{word}", _SHAPES[form], retype or {}

    def repeated(*arguments: Any) -> None:
        _only_2201(name)
        issue(arguments[:operands], arguments[operands], arguments[operands + 1 :])

    def counted(*arguments: Any) -> None:
        set_mask_count()
        set_vector_mask(0, arguments[-1])
        repeated(*arguments[:-1], 1, *_contiguous(form, arguments[:-1]))
        set_mask_norm()

    target, forms = repeated, [form]
    adapter(function, name, namespace="", forms=forms, retype=retype)(_by_position(target))
    if counts:
        target, forms, retype = counted, [_counted], {**retype, **dict.fromkeys(lacks, HIDDEN)}
        adapter(function, name, namespace="", forms=forms, retype=retype)(_by_position(target))
    adapter(function, f"{name}_sync", namespace="", forms=forms, retype=retype)(then_sync(_by_position(target)))


def _by_position(target: Function) -> Function:
    """The arguments after one that a spelling leaves out arrive by name, though in their order."""
    return lambda *arguments, **named: target(*arguments, *named.values())


def _elementwise(function: Function, *after: Any, **named: Any) -> Issue:
    def issue(operands: Sequence[Any], repeats: int, strides: Sequence[int]) -> None:
        params = BinaryRepeatParams(*strides) if len(strides) == 6 else UnaryRepeatParams(*strides)
        function(*operands, *after, 0, repeats, params, False, **named)

    return issue


for _form, _functions in (
    (_unary, {"abs": arithmetic.abs, "relu": arithmetic.relu, "exp": arithmetic.exp, "log": arithmetic.ln}),
    (_unary, {"sqrt": arithmetic.sqrt, "rsqrt": arithmetic.rsqrt, "rcp": arithmetic.reciprocal}),
    (_unary, {"not": arithmetic.bitwise_not}),
    (_binary, {"add": arithmetic.add, "sub": arithmetic.sub, "mul": arithmetic.mul, "div": arithmetic.div}),
    (_binary, {"max": arithmetic.max, "min": arithmetic.min}),
    (_binary, {"and": arithmetic.bitwise_and, "or": arithmetic.bitwise_or}),
    (_binary, {"mul_add": arithmetic.fused_mul_add, "mul_add_relu": arithmetic.fused_mul_add_relu}),
    (_with_scalar, {"add_scalar": arithmetic.adds, "mul_scalar": arithmetic.muls, "leakyrelu": arithmetic.leaky_relu}),
    (_with_scalar, {"max_scalar": arithmetic.maxs, "min_scalar": arithmetic.mins}),
    (_with_scalar, {"shiftleft": arithmetic.shift_left, "shiftright": arithmetic.shift_right}),
):
    for _word, _function in _functions.items():
        _name(_function, _word, _form, _elementwise(_function))
_name(arithmetic.shift_right, "shiftright_round", _with_scalar, _elementwise(arithmetic.shift_right, round_en=True))
_name(arithmetic.mul_add_dst, "fma", _binary, _elementwise(arithmetic.mul_add_dst), _CONVERTING)
_name(arithmetic.axpy, "axpy", _with_scalar, _elementwise(arithmetic.axpy), _CONVERTING)
for _word in ("int8", "uint8"):
    _name(fused_casts.mul_cast, f"mul_cast_half2{_word}", _binary, _elementwise(fused_casts.mul_cast), _CONVERTING)


def _subtract(dst: LocalTensor, src: LocalTensor, value: Any, *more: Any) -> None:
    arithmetic.adds(dst, src, -value, *more)


def _rectified(same: Function, converting: Function) -> Function:
    return lambda dst, src, *more: (same if dst.dtype is src.dtype else converting)(dst, src, *more)


def _copy(operands: Sequence[Any], repeats: int, strides: Sequence[int]) -> None:
    fills.copy(operands[0], operands[1], 0, repeats, CopyRepeatParams(*strides), False)


def _duplicate(operands: Sequence[Any], repeats: int, strides: Sequence[int]) -> None:
    fills.duplicate(operands[0], operands[1], 0, repeats, strides[0], strides[1], False)


def _select(
    dst: LocalTensor, a: LocalTensor, b: LocalTensor, _mask: int, repeats: int, params: Any, _sets: bool
) -> None:
    selection.select(dst, a, b, repeats, params, SelMode.VSEL_CMPMASK_SPR)


_name(arithmetic.adds, "sub_scalar", _with_scalar, _elementwise(_subtract))
for _word, _same, _converting in (
    ("add_relu", arithmetic.add_relu, fused_casts.add_relu_cast),
    ("sub_relu", arithmetic.sub_relu, fused_casts.sub_relu_cast),
):
    _name(_same, _word, _binary, _elementwise(_rectified(_same, _converting)), _CONVERTING)
_name(fills.copy, "copy", _unary, _copy)
_name(fills.duplicate, "duplicate", _fill, _duplicate)
_name(selection.select, "select", _binary, _elementwise(_select))


@functools.cache
def _pointer_to(dtype: dt.DataType) -> Any:
    return Annotated[LocalTensor, Cpp("int4b_t*" if dtype is dt.int4 else f"{TYPES[dtype.name][1]}*")]


def _casts(source: dt.DataType, to: dt.DataType) -> None:
    word = "2".join(TYPES[each.name][0].removesuffix("x2") for each in (source, to))
    word = f"deq_{word}" if (source, to) == (dt.int32, dt.float16) else word
    for mode in RoundMode:
        issue = _elementwise(casts.cast, mode)
        retype = {"dst": _pointer_to(to), "src": _pointer_to(source)}
        _name(casts.cast, word + ROUNDINGS.get(mode.name, ""), _unary, issue, retype)


_CAST_TAKES = CALLS[casts.cast].takes
assert _CAST_TAKES is not None
for _pair in _CAST_TAKES.on_2201:
    _casts(*(_pair if isinstance(_pair, tuple) else (_pair, _pair)))
for _word, _table in (("deq", False), ("vdeq", True)):
    for _half, _high in (("l", False), ("h", True)):
        _issue = _elementwise(fused_casts.cast_deq, is_vec_deq=_table, half_block=_high)
        _name(fused_casts.cast_deq, f"{_word}_int162b8_{_half}", _unary, _issue, _CONVERTING)


def _to_register(mode: CMPMODE) -> Function:
    def compare(a: LocalTensor, b: LocalTensor, _repeats: int, *strides: int) -> None:
        selection.compare(a, b, mode, 0, BinaryRepeatParams(*strides), False)

    return _by_position(compare)


for _word, _mode in COMPARISONS.items():
    _issue = _elementwise(selection.compare, _mode)
    _name(selection.compare, _word[4:], _binary, _issue, _CONVERTING, counts=False)
    _issue = _elementwise(selection.compare_scalar, _mode)
    _name(selection.compare_scalar, f"{_word[4:]}_scalar", _with_scalar, _issue, _CONVERTING, counts=False)
    for _spelt, _target in ((_word, _to_register(_mode)), (f"{_word}_sync", then_sync(_to_register(_mode)))):
        adapter(selection.compare, _spelt, namespace="", forms=[_binary], retype={"dst": HIDDEN})(_target)
spell(selection.get_cmp_mask, "asc_get_cmp_mask", namespace="", retype={"dst": PointerT})
spell(selection.set_cmp_mask, "asc_set_cmp_mask", namespace="", retype={"src": PointerT})


def _reduce(function: Function, word: str, kind: ReduceType, **named: Any) -> None:
    def issue(operands: Sequence[Any], repeats: int, strides: Sequence[int]) -> None:
        function(kind, *operands, 0, repeats, *strides, is_set_mask=False, **named)

    _name(function, word, _reduction, issue)


_reduce(reductions.reduce_pair_elem, "pair_reduce_sum", ReduceType.SUM)
_reduce(reductions.reduce_repeat, "repeat_reduce_sum", ReduceType.SUM)
for _kind in (ReduceType.SUM, ReduceType.MAX, ReduceType.MIN):
    _reduce(reductions.reduce_data_block, f"datablock_reduce_{_kind.name.lower()}", _kind)
    for _order in ReduceOrder if _kind != ReduceType.SUM else ():
        _word = f"repeat_reduce_{_kind.name}_{_order.name.removeprefix('ORDER_')}".lower()
        _reduce(reductions.reduce_repeat, _word, _kind, order=_order)


def _both(function: Function, name: str) -> Callable[[Function], None]:
    """Declare a call of its own shape, and its ``_sync`` twin."""

    def declare(target: Function) -> None:
        adapter(function, name, namespace="")(target)
        adapter(function, f"{name}_sync", namespace="", forms=[target])(then_sync(target))

    return declare


@_both(fills.brcb, "asc_brcb")
def _brcb(dst: PointerT, src: _Src, dst_block_stride: Stride16, dst_repeat_stride: Stride16, repeat: Repeats) -> None:
    _only_2201("asc_brcb")
    fills.brcb(dst, src, repeat, BrcbRepeatParams(dst_block_stride, dst_repeat_stride))


@adapter(gathers.gather, "asc_gather", namespace="")
def _gather(dst: PointerT, src: _Src, offsets: _Words, dst_repeat_stride: Stride16, repeat: Repeats) -> None:
    _only_2201("asc_gather")
    mask = current().registers.mask
    gathers.gather(dst, src, offsets, 0, [mask & _WORD, mask >> 64 & _WORD], repeat, dst_repeat_stride)


@_both(gathers.gather, "asc_gather")
def _counted_gather(dst: PointerT, src: _Src, offsets: _Words, count: Uint32) -> None:
    _only_2201("asc_gather")
    gathers.gather(dst, src, offsets, 0, count)


@_both(gathers.gatherb, "asc_gather_datablock")
def _gather_blocks(
    dst: PointerT, src: _Src, offsets: _Words, dst_repeat_stride: Stride16, dst_block_stride: Stride8, repeat: Repeats
) -> None:
    _only_2201("asc_gather_datablock")
    gathers.gatherb(dst, src, offsets, repeat, gathers.GatherRepeatParams(dst_block_stride, dst_repeat_stride))


@_both(gather_mask.gather_mask, "asc_reduce")
def _counted_squeeze(dst: PointerT, src: _Src, pattern: _Other, count: Uint32) -> None:
    _only_2201("asc_reduce")
    gather_mask.gather_mask(dst, src, pattern, True, count, gather_mask.GatherMaskParams(1, 1, 8, 8))


@adapter(gather_mask.gather_mask, "asc_reduce", namespace="")
def _squeeze(
    dst: PointerT,
    src: _Src,
    pattern: _Other,
    repeat: Uint16,
    block_stride: Uint8,
    built_in: Uint8,
    repeat_stride: Uint16,
    pattern_stride: Uint8,
) -> None:
    _only_2201("asc_reduce")
    registers, params = (
        current().registers,
        gather_mask.GatherMaskParams(block_stride, repeat, repeat_stride, pattern_stride),
    )
    count = registers.mask & 0xFFFFFFFF if registers.counter_mode else 0
    gather_mask.gather_mask(dst, src, built_in or pattern, registers.counter_mode, count, params)


def _half_scale(scale: Annotated[float, Cpp("half")]) -> None: ...
def _scale_and_offset(scale: float, offset: Int16, sign_mode: bool) -> None: ...


@adapter(fused_casts.set_deq_scale, "asc_set_deq_scale", namespace="")
def _scale_table(
    table: PointerT,
    scales: Annotated[Sequence[float], Cpp("float", length=16)],
    offsets: Annotated[Sequence[int], Cpp("int16_t", length=16)],
    sign_modes: Annotated[Sequence[bool], Cpp("bool", length=16)],
) -> None:
    fused_casts.set_deq_scale(table, fused_casts.VdeqInfo(scales, offsets, sign_modes))


spell(fused_casts.set_deq_scale, "asc_set_deq_scale", namespace="", forms=[_half_scale, _scale_and_offset])
spell(gather_mask.get_gather_mask_remain_count, "asc_get_rsvd_count", namespace="")


@adapter(tensor_reductions.get_reduce_max_min_count, "asc_get_reduce_max_cnt", "asc_get_reduce_min_cnt", namespace="")
def _extreme(dtype: DtypeT) -> tuple[Out[Annotated[Any, Cpp("T")]], Out[Uint32]]:
    return tensor_reductions.get_reduce_max_min_count(dtype)


@adapter(tensor_reductions.get_acc_val, "asc_get_acc_val", namespace="")
def _accumulated_bits() -> Int64:
    bits: int = tensor_reductions.get_acc_val(dt.uint32)
    return bits


@adapter(sorting.get_mrg_sort_result, "asc_get_vms4_sr", namespace="")
def _merged() -> Out[Annotated[Sequence[int], Cpp("uint16_t", length=4)]]:
    return sorting.get_mrg_sort_result()


@_both(transposes.transpose, "asc_transpose")
def _transpose(dst: PointerT, src: _Src) -> None:
    transposes.transpose(dst, src)


@_both(sorting.sort32, "asc_bitsort")
def _bitsort(dst: PointerT, scores: _Src, indices: _Words, repeat: Int32) -> None:
    sorting.sort32(dst, scores, indices, repeat)


@_both(sorting.mrg_sort, "asc_mrgsort4")
def _merge(
    dst: PointerT,
    lists: Annotated[Sequence[LocalTensor], Cpp("::aicore::PointerTo<T>", length=4)],
    repeat: Uint8,
    length0: Uint16,
    length1: Uint16,
    length2: Uint16,
    length3: Uint16,
    stops_when_exhausted: bool,
    valid_bit: Uint8,
) -> None:
    info = sorting.MrgSort4Info([length0, length1, length2, length3], stops_when_exhausted, valid_bit, repeat)
    sorting.mrg_sort(dst, sorting.MrgSortSrcList(*lists), params=info)
