"""The element-wise high-level functions, with quantisation and Broadcast, bound to the routines in ``programs``."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from aicore_sim import asc
from aicore_sim.frontends import adv
from aicore_sim.frontends.ascendc.api.library_overloads import overloads
from aicore_sim.frontends.ascendc.rows import Call, Code, Enum, Row, Struct
from aicore_sim.programs import tiles
from aicore_sim.programs.library import integers, quantization
from aicore_sim.programs.library.broadcast import broadcast
from aicore_sim.programs.library.catalogue import ELEMENTWISE
from aicore_sim.programs.library.elementwise import evaluate
from aicore_sim.programs.vector.shapes import RowTile
from aicore_sim.programs.vector.units import BLOCK_BYTES

_PLAIN = "<class T, bool _isReuseSource = false>"
# These choose among the vendor's algorithms. We have one sequence for each function, so they are accepted and unused.
_ALGORITHMS = {
    "Atan": ("TAYLOR_EXPANSION POLYNOMIAL_APPROXIMATION", "defaultAtanConfig"),
    "Cos": ("POLYNOMIAL_APPROXIMATION RADIAN_REDUCTION", "defaultCosConfig"),
    "Erf": ("PADE_APPROXIMATION SUBSECTION_POLYNOMIAL_APPROXIMATION", "defaultErfConfig"),
    "Fmod": ("NORMAL ITERATION_COMPENSATION", "DEFAULT_FMOD_CONFIG"),
    "Power": ("INTRINSIC DOUBLE_FLOAT_TECH", "defaultPowerConfig"),
    "Sin": ("POLYNOMIAL_APPROXIMATION RADIAN_REDUCTION", "defaultSinConfig"),
    "Tanh": ("INTRINSIC SUBSECTION_COMPENSATION", "DEFAULT_TANH_CONFIG"),
}
_CONFIG_FIRST = {"Clamp": "DEFAULT_CLAMP_CONFIG", "Fma": "DEFAULT_FMA_CONFIG", "Rint": "DEFAULT_RINT_CONFIG"}


def _template(name: str) -> str:
    if name in _ALGORITHMS:
        return f"{_PLAIN[:-1]}, const {name}Config& _config = {_ALGORITHMS[name][1]}>"
    if name in _CONFIG_FIRST:
        return f"<const {name}Config& _config = {_CONFIG_FIRST[name]}, class T>"
    return "<class T, bool _highPrecision = false, bool _highPerformance = false>" if "Gelu" in name else _PLAIN


def _configs() -> Iterator[Row]:
    yield Code("FMOD_ITERATION_NUM_MAX", "constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;")
    for name, (algorithms, default) in _ALGORITHMS.items():
        yield Enum(f"{name}Algo", algorithms)
        members = f"{name}Algo algo{{}}; {'uint32_t iterationNum = FMOD_ITERATION_NUM_MAX;' * (name == 'Fmod')}"
        yield Code(
            f"{name}Config {default}", f"struct {name}Config {{ {members} }}; constexpr {name}Config {default}{{}};"
        )
    for name, default in _CONFIG_FIRST.items():
        text = f"struct {name}Config {{ bool isReuseSource; }}; constexpr {name}Config {default}{{}};"
        yield Code(f"{name}Config {default}", text)


def _evaluate(
    name: str, dst: asc.LocalTensor, tmp: asc.LocalTensor | None = None, count: int | None = None, **arguments: Any
) -> None:
    evaluate(name, ELEMENTWISE[name].formula, dst, list(arguments.values()), count, tmp)


def _elementwise() -> Iterator[Row]:
    special = {
        "Swish": ["Local<T> src, count, Scalar<T> beta"],
        "SwiGLU": ["Local<T> src0, Local<T> src1, float beta, tmp?, count?"],
        "Power": [
            f"{base} src0, {exponent} src1, tmp?, count?"
            for base, exponent in (("Local<T>", "Local<T>"), ("Local<T>", "Scalar<T>"), ("Scalar<T>", "Local<T>"))
        ],
        "Exp": ["Local<T> src, tmp?, count"],
    }
    for name, entry in ELEMENTWISE.items():
        sources = "".join(f"Local<T> src{number}, " for number in range(entry.tensors))
        # The basic Exp has the same name. The level, which has no default, tells them apart.
        template = "<class T, uint8_t _level, bool _isReuseSource = false>" if name == "Exp" else _template(name)
        for parameters in special.get(name, [f"{sources}tmp?, count?"]):
            yield from overloads(name, template, f"Local<T> dst, {parameters}", partial(_evaluate, name))


def _atanh(dst: asc.LocalTensor, src: asc.LocalTensor, tmp: Any = None, count: int | None = None) -> None:
    tiles.atanh(dst, src, tmp, count)


def _clamp(dst: Any, src: Any, count: int, low: Any = None, high: Any = None, tmp: Any = None) -> None:
    integers.clamp(dst, src, low, high, count)


def _axpy(dst: Any, src: Any, scalar: float, tmp: Any, count: int) -> None:
    adv.axpy(dst, src, scalar, count)


def _quant(config: Any, count: int | None = None, channels: int = 0, offsets: int = 0, **arguments: Any) -> None:
    quantization.quant(count=config.calc_count or count, channels=config.scale_count or channels, **arguments)


def _dequant(dst: Any, src: Any, scale: Any, tmp: Any = None, params: Any = None, count: int | None = None) -> None:
    if params is None:
        pitch = scale.get_size()
        matrix = RowTile(src.get_size() // pitch, pitch, pitch if count is None else count)
    else:
        matrix = RowTile(params.m, params.n, params.cal_count)
    quantization.dequant(dst, src, scale, matrix, tmp)


def _quantization() -> Iterator[Row]:
    fields = "uint32_t calcCount = 0; uint32_t offsetCount = 0; uint32_t scaleCount = 0; uint32_t workLocalSize = 0"
    yield Struct("AscendQuantConfig", fields)
    yield Code("ASCEND_QUANT_DEFAULT_CFG", "constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG{};")
    template = f"{_PLAIN[:-1]}, const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>"
    for factors in (
        "float scale, float offset, count?",
        "Local<T> scale, Scalar<T> offset",
        "Local<T> scale, Scalar<T> offset, uint32_t channels, count",
        "Local<T> scale, Local<T> offset",
        "Local<T> scale, Local<T> offset, uint32_t channels, uint32_t offsets, count",
    ):
        yield from overloads("AscendQuant", template, f"Local<int8_t> dst, Local<T> src, tmp?, {factors}", _quant)
    yield Enum("DeQuantMode", "DEQUANT_WITH_SINGLE_ROW DEQUANT_WITH_MULTI_ROW")
    yield Struct("DequantParams", "uint32_t m = 0; uint32_t n = 0; uint32_t calCount = 0")
    template = "<class T, class S, DeQuantMode _mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>"
    for rest in (
        "Local<S> scale, tmp?, DequantParams params",
        "S scale, tmp?, DequantParams params",
        "Local<S> scale, tmp?, count?",
    ):
        yield from overloads("AscendDequant", template, f"Local<T> dst, Local<int32_t> src, {rest}", _dequant)


def _others() -> Iterator[Row]:
    pair = "Local<T> dst, Local<T> src"
    yield from overloads("Atanh", _PLAIN, f"{pair}, tmp?, count?", _atanh)
    yield from overloads("ClampMax", _PLAIN, f"{pair}, tmp?, Scalar<T> high, count", _clamp)
    yield from overloads("ClampMin", _PLAIN, f"{pair}, tmp?, Scalar<T> low, count", _clamp)
    for low in ("Local<T>", "Scalar<T>"):
        for high in ("Local<T>", "Scalar<T>"):
            yield from overloads("Clamp", _template("Clamp"), f"{pair}, {low} low, {high} high, count", _clamp)
    yield from overloads("Xor", _PLAIN, "Local<T> dst, Local<T> src0, Local<T> src1, tmp?, count?", integers.xor)
    template = "<class T, class U, bool _isReuseSource = false>"
    yield from overloads("Axpy", template, "Local<T> dst, Local<U> src, Scalar<U> scalar, tmp, count", _axpy)
    parameters = "Local<T> dst, Scalar<T> first, Scalar<T> difference, int32_t count"
    yield from overloads("Arange ArithProgression", "<class T>", parameters, integers.arange)
    template = "<class T, int32_t _dim, int32_t _axis, bool _isReuseSource = false>"
    parameters = f"{pair}, uint32_t dst_shape[_dim], uint32_t src_shape[_dim], tmp?"
    yield from overloads("Broadcast BroadCast", template, parameters, broadcast)
    yield Code(
        "BroadcastTiling GetBroadcastTilingInfo",
        """struct BroadcastTiling { uint32_t rank = 0; bool padded = false; };
template <class T, int constRank = -1, uint32_t* = nullptr, uint32_t* = nullptr>
void GetBroadcastTilingInfo(uint32_t rank, const uint32_t*, const uint32_t*, bool padded, BroadcastTiling& tiling) {
    tiling = {constRank < 0 ? rank : constRank, padded};
}""",
    )
    yield Call(
        "BroadcastAnyRank",
        "<class T> (Local<T> dst, Local<T> src, uint32_t to[rank], uint32_t from[rank], uint32_t rank, bool padded)",
        _broadcast_any_rank,
    )
    yield Code(
        "Broadcast",
        """template <class T, int = -1, uint32_t* = nullptr, uint32_t* = nullptr, bool = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* to, const uint32_t* from,
               BroadcastTiling* tiling) {
    BroadcastAnyRank(dst, src, to, from, tiling->rank, tiling->padded);
}""",
    )


def _broadcast_any_rank(dst: Any, src: Any, to: list[int], shape: list[int], rank: int, padded: bool) -> None:
    if padded and shape[-1] > 1 and shape[-1] * src.dtype.sizeof() % BLOCK_BYTES:
        asc.fail("unsupported", "Broadcast from rows that are padded to 32 bytes is not modelled")
    broadcast(dst, src, to, shape)


ROWS = [*_configs(), *_elementwise(), *_quantization(), *_others()]
