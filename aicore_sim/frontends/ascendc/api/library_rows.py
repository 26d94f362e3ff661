"""The high-level functions that work along rows: the softmax family, reductions, normalisations and scans."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.ascendc.api.library_overloads import overloads
from aicore_sim.frontends.ascendc.rows import Code, Enum, Row, Struct
from aicore_sim.programs import tiles
from aicore_sim.programs.library import masking, normalization, reductions, scans, softmax
from aicore_sim.programs.library.space import TIMING_NOTE
from aicore_sim.programs.vector.shapes import MAX, MIN, SUM, Reduction, RowTile
from aicore_sim.programs.vector.units import BLOCK_BYTES, round_up


def _logsoftmax(dst: Any, sums: Any, maxima: Any, src: Any, tmp: Any, shape: Any, is_nz: bool) -> None:
    asc.note(TIMING_NOTE)
    tiles.logsoftmax(dst, sums, maxima, src, tmp, None, shape, is_data_format_nz=bool(is_nz))


def _softmax(
    dst: Any,
    src: Any,
    shape: Any,
    config: Any,
    sums: Any = None,
    maxima: Any = None,
    tmp: Any = None,
    is_nz: bool = False,
) -> None:
    softmax.softmax(dst, sums, maxima, src, tmp, _configured("SoftMax", src, shape, config), bool(is_nz))


def _softmax_flash(src: Any, shape: Any, config: Any, is_nz: bool, **arguments: Any) -> None:
    _refuse_nz("SoftmaxFlashV2", is_nz)
    softmax.softmax_flash(src=src, shape=_configured("SoftmaxFlashV2", src, shape, config), **arguments)


def _softmax_grad(is_nz: bool, is_front: bool = True, **arguments: Any) -> None:
    _refuse_nz("SoftmaxGrad", is_nz)
    softmax.softmax_grad(is_front=is_front, **arguments)


def _refuse_nz(name: str, is_nz: bool) -> None:
    if is_nz:
        asc.fail("unsupported", f"{name} on the NZ layout is not modelled")


def _configured(name: str, src: Any, shape: Any, config: Any) -> Any:
    """A SoftmaxConfig may fix the shape at compile time."""
    if config.mode != "SOFTMAX_NORMAL":
        asc.fail("unsupported", f"{name} with SoftmaxMode::{config.mode} is not modelled")
    if config.ori_src_m and config.ori_src_k and not shape.src_m:
        pitch = round_up(config.ori_src_k, BLOCK_BYTES // src.dtype.sizeof())
        shape = tiles.SoftMaxShapeInfo(config.ori_src_m, pitch, config.ori_src_m, config.ori_src_k)
    return shape


def _adjust(result: Any, maxima: Any, bits: int, value: float, shape: Any, is_nz: bool, step_size_mode: int) -> bool:
    _refuse_nz("AdjustSoftMaxRes", is_nz)
    return softmax.adjust_softmax_result(result, maxima, bits, value, shape, dense=step_size_mode != 0)


def _softmaxes() -> Iterator[Row]:
    yield Struct(
        "SoftMaxShapeInfo",
        "uint32_t srcM = 0; uint32_t srcK = 0; uint32_t oriSrcM = 0; uint32_t oriSrcK = 0",
        tiles.SoftMaxShapeInfo,
    )
    yield Enum("SoftmaxMode", "SOFTMAX_NORMAL SOFTMAX_OUTPUT_WITHOUT_BRC")
    yield Struct(
        "SoftmaxConfig", "bool isCheckTiling = true; uint32_t oriSrcM = 0; uint32_t oriSrcK = 0; SoftmaxMode mode"
    )
    yield Code("SOFTMAX_DEFAULT_CFG", "constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG{};")
    shape = "SoftMaxShapeInfo shape = {}"
    yield from overloads(
        "LogSoftMax LogSoftMaxImpl",
        "<class T, bool _isReuseSource = false, bool isNz = false>",
        f"Local<T> dst, Local<T> sums, Local<T> maxima, Local<T> src, tmp, const LogSoftMaxTiling& _tiling, {shape}",
        _logsoftmax,
    )
    flags = "class T, bool _isReuseSource = false, bool _isBasicBlock = false"
    config, rest = "const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG", f"tmp?, const SoftMaxTiling& _tiling, {shape}"
    yield from overloads("SoftMax", f"<{flags}, {config}>", f"Local<T> dst, Local<T> src, {rest}", _softmax)
    for data, statistic in (("T", "T"), ("half", "float")):
        tensors = f"Local<{data}> dst, Local<{statistic}> sums, Local<{statistic}> maxima, Local<{data}> src"
        yield from overloads("SoftMax", f"<{flags}, bool isNz = false, {config}>", f"{tensors}, {rest}", _softmax)
        template = f"<{flags.replace('T,', 'T, bool isUpdate = false,')}, bool isNz = false, {config}>"
        earlier = f"Local<{data}> factors, Local<{statistic}> old_sums, Local<{statistic}> old_maxima"
        yield from overloads("SoftmaxFlashV2", template, f"{tensors}, {earlier}, {rest}", _softmax_flash)
    template = "<class T, bool _hint = false, bool isNz = false>"
    tensors = "Local<T> dst, Local<T> grad, Local<T> src, tmp?, const SoftMaxTiling& _tiling"
    yield from overloads("SoftmaxGrad", template, f"{tensors}, bool is_front = false, {shape}", _softmax_grad)
    yield from overloads("SoftmaxGradFront", template, f"{tensors}, {shape}", _softmax_grad)
    yield from overloads(
        "AdjustSoftMaxRes",
        "<class T, class U, bool isNz = false, uint8_t stepSizeMode = 0> bool",
        "Local<T> result, Local<U> maxima, uint32_t bits, Scalar<T> value, SoftMaxShapeInfo shape",
        _adjust,
    )


def _sum_rows(name: str, dst: Any, src: Any, params: Any, tmp: Any = None) -> None:
    reductions.reduce_rows(name, SUM, dst, src, RowTile(params.outter, params.inner, params.n), tmp, name == "Mean")


def _reduce(
    name: str,
    kind: Reduction,
    dst: Any,
    src: Any,
    shape: list[int],
    padded: bool,
    along_rows: bool,
    reuse: bool,
    tmp: Any = None,
) -> None:
    rows, columns = shape
    pitch = round_up(columns, BLOCK_BYTES // src.dtype.sizeof()) if padded else columns
    if pitch * src.dtype.sizeof() % BLOCK_BYTES:
        asc.fail("unsupported", f"{name} on rows that are not padded to 32 bytes is not modelled")
    if reuse and src.dtype == asc.float32:
        reductions.reduce_in_place(kind, dst, src, RowTile(rows, pitch, columns), along_rows, name == "ReduceMean")
        return
    routine = reductions.reduce_rows if along_rows else reductions.reduce_columns
    routine(name, kind, dst, src, RowTile(rows, pitch, columns), tmp, name == "ReduceMean")


def _reductions() -> Iterator[Row]:
    for name, template in (
        ("Sum", "<class T, int32_t _dim = -1, bool _isReuseSource = false, bool _isBasicBlock = false>"),
        ("Mean", "<class T, class U = T, bool _isReuseSource = false, bool _isBasicBlock = false, int32_t _dim = -1>"),
    ):
        yield Struct(f"{name}Params", "uint32_t outter = 1; uint32_t inner = 0; uint32_t n = 0")
        parameters = f"Local<T> dst, Local<T> src, tmp?, {name}Params params"
        yield from overloads(name, template, parameters, partial(_sum_rows, name))
    yield Code(
        "Pattern",
        "namespace Pattern { namespace Reduce { struct AR { static constexpr bool rows = true; }; "
        "struct RA { static constexpr bool rows = false; }; } }",
    )
    template = "<class T, class P, bool reuse = false, bool alongRows = P::rows>"
    for name, kind in (("ReduceMax", MAX), ("ReduceMin", MIN), ("ReduceSum", SUM), ("ReduceMean", SUM)):
        parameters = "Local<T> dst, Local<T> src, tmp?, uint32_t shape[2], bool padded"
        yield from overloads(name, template, parameters, partial(_reduce, name, kind))
    parameters = "Local<T> dst, Local<T> src, Local<T> gamma, tmp?, Scalar<T> epsilon, RmsNormTiling tiling"
    yield from overloads("RmsNorm", "<class T, bool _isBasicBlock = false>", parameters, normalization.rms_norm)
    parameters = (
        "Local<T> dst, Local<T> mean, Local<T> variance, Local<T> src, Local<T> gamma, Local<T> beta, tmp?, "
        "Scalar<T> epsilon, LayerNormTiling tiling"
    )
    yield from overloads("LayerNorm", "<class T, bool _isReuseSource = false>", parameters, normalization.layer_norm)


def _cumsum(dst: Any, last_row: Any, src: Any, info: Any, config: Any, tmp: Any = None) -> None:
    matrix = RowTile(info.outter, info.inner, info.inner)
    scans.cumsum(dst, last_row if config.output_last_row else None, src, matrix, bool(config.is_last_axis), tmp)


def _select(keep_zeros: bool, info: Any, **operands: Any) -> None:
    matrix = RowTile(info.first_axis, info.src_last_axis, info.src_last_axis)
    masking.select_by_bytes(matrix=matrix, mask_pitch=info.mask_last_axis, keep_zeros=keep_zeros, **operands)


def _others() -> Iterator[Row]:
    yield Enum("CumSumAlgorithm", "CUMSUM_ALGORITHM_LINEBYLINE CUMSUM_ALGORITHM_SKLANSKY")
    fields = "bool isLastAxis = true; bool isReuseSource = false; bool outputLastRow = false; CumSumAlgorithm algorithm"
    yield Struct("CumSumConfig", fields)
    yield Struct("CumSumInfo", "uint32_t outter = 0; uint32_t inner = 0")
    yield Code("defaultCumSumConfig", "constexpr CumSumConfig defaultCumSumConfig{true, false, true};")
    parameters = "Local<T> dst, Local<T> last_row, Local<T> src, tmp?, CumSumInfo info"
    yield from overloads("CumSum", "<class T, const CumSumConfig& config = defaultCumSumConfig>", parameters, _cumsum)
    fields = "uint32_t firstAxis = 0; uint32_t srcLastAxis = 0; uint32_t maskLastAxis = 0"
    yield Struct("SelectWithBytesMaskShapeInfo", fields)
    for sources, keep_zeros in (("Local<T> src, Scalar<T> scalar", True), ("Scalar<T> scalar, Local<T> src", False)):
        parameters = f"Local<T> dst, {sources}, Local<U> mask, tmp, SelectWithBytesMaskShapeInfo info"
        template = "<class T, class U, bool _isReuseMask = true>"
        yield from overloads("Select SelectWithBytesMask", template, parameters, partial(_select, keep_zeros))


ROWS = [*_softmaxes(), *_reductions(), *_others()]
