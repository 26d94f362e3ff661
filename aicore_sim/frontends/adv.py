"""``asc.adv``: the high-level library under pyasc's names. Those that pyasc lacks take Ascend C's, in snake case."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NoReturn

from aicore_sim import asc
from aicore_sim.programs import tiles
from aicore_sim.programs.library import broadcast as broadcasting
from aicore_sim.programs.library import integers, normalization, quantization
from aicore_sim.programs.library import softmax as softmaxes
from aicore_sim.programs.library.catalogue import ELEMENTWISE
from aicore_sim.programs.library.elementwise import evaluate
from aicore_sim.programs.tiles import SoftMaxShapeInfo

__all__ = [
    "QuantConfig",
    "RmsNormTiling",
    "SoftMaxShapeInfo",
    "SoftmaxTiling",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "axpy",
    "broadcast",
    "ceil",
    "cos",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "exp",
    "faster_gelu",
    "faster_gelu_v2",
    "floor",
    "fmod",
    "frac",
    "geglu",
    "gelu",
    "lgamma",
    "log",
    "log2",
    "log10",
    "power",
    "quant",
    "rmsnorm",
    "round",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "softmax",
    "swish",
    "tan",
    "tanh",
    "trunc",
    "xor",
]

Tensor = asc.LocalTensor


def _struct(name: str, members: dict[str, asc.DataType]) -> Any:
    return type(name, (asc.Struct,), {member: asc.Field(dtype, default=0) for member, dtype in members.items()})


SoftmaxTiling = _struct("SoftmaxTiling", {field.name: asc.int32 for field in fields(tiles.LogSoftMaxTiling)})
RmsNormTiling = _struct(
    "RmsNormTiling",
    {field.name: asc.float32 if field.type is float else asc.int32 for field in fields(normalization.RmsNormTiling)},
)


@dataclass(frozen=True)
class QuantConfig:
    calc_count: int = 0
    offset_count: int = 0
    scale_count: int = 0
    work_local_size: int = 0


def _unary(name: str) -> Callable[..., None]:
    def call(
        dst: Tensor,
        src: Tensor,
        count: int | None = None,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
    ) -> None:
        evaluate(name, ELEMENTWISE[name].formula, dst, [src], count, temp_buffer)

    return call


def _binary(name: str) -> Callable[..., None]:
    def call(
        dst: Tensor,
        src0: Tensor | float,
        src1: Tensor | float,
        count: int | None = None,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
    ) -> None:
        evaluate(name, ELEMENTWISE[name].formula, dst, [src0, src1], count, temp_buffer)

    return call


acos, acosh, asin, asinh, atan = map(_unary, ("Acos", "Acosh", "Asin", "Asinh", "Atan"))
cos, cosh, sin, sinh, tan, tanh = map(_unary, ("Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh"))
ceil, floor, frac, round, sign, trunc = map(_unary, ("Ceil", "Floor", "Frac", "Round", "Sign", "Trunc"))
erf, erfc, log, log2, log10 = map(_unary, ("Erf", "Erfc", "Log", "Log2", "Log10"))
sigmoid, silu = map(_unary, ("Sigmoid", "Silu"))
gelu, faster_gelu, faster_gelu_v2 = map(_unary, ("Gelu", "FasterGelu", "FasterGeluV2"))
fmod, geglu, power, swish = map(_binary, ("Fmod", "GeGLU", "Power", "Swish"))


def exp(
    dst: Tensor,
    src: Tensor,
    count: int,
    taylor_expand_level: int,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """Every level gives the float32 exponential."""
    evaluate("Exp", ELEMENTWISE["Exp"].formula, dst, [src], count, temp_buffer)


def atanh(
    dst: Tensor, src: Tensor, count: int | None = None, temp_buffer: Tensor | None = None, is_reuse_source: bool = False
) -> None:
    tiles.atanh(dst, src, temp_buffer, count)


def xor(
    dst: Tensor,
    src0: Tensor,
    src1: Tensor,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    integers.xor(dst, src0, src1, count, temp_buffer)


def axpy(
    dst: Tensor,
    src: Tensor,
    scalar: float,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    asc.axpy(dst, src, scalar, src.get_size() if count is None else count)
    asc.pipe_barrier(asc.PipeID.PIPE_V)


def broadcast(
    dst: Tensor, src: Tensor, dst_shape: Sequence[int], src_shape: Sequence[int], temp_buffer: Tensor | None = None
) -> None:
    broadcasting.broadcast(dst, src, dst_shape, src_shape, temp_buffer)


def softmax(
    dst: Tensor,
    sum: Tensor | None,
    max: Tensor | None,
    src: Tensor,
    tiling: object = None,
    temp_buffer: Tensor | SoftMaxShapeInfo | None = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
) -> None:
    """The shape is the one that `src` carries, or a `SoftMaxShapeInfo` in the place of `temp_buffer`."""
    if isinstance(temp_buffer, SoftMaxShapeInfo):
        softmaxes.softmax(dst, sum, max, src, None, temp_buffer, data_format_nz)
    else:
        softmaxes.softmax(dst, sum, max, src, temp_buffer, None, data_format_nz)


def rmsnorm(
    dst: Tensor,
    src: Tensor,
    gamma: Tensor,
    epsilon: float,
    tiling: Any,
    temp_buffer: Tensor | None = None,
    basic_block: bool = False,
) -> None:
    normalization.rms_norm(dst, src, gamma, epsilon, tiling, temp_buffer)


def quant(
    dst: Tensor,
    src: Tensor,
    scale: Tensor | float,
    offset: Tensor | float,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
    reuse_source: bool = False,
    config: QuantConfig | None = None,
) -> None:
    config = config or QuantConfig()
    quantization.quant(dst, src, scale, offset, config.calc_count or count, temp_buffer, config.scale_count)


def digamma(*args: object, **kwargs: object) -> NoReturn:
    asc.fail("unsupported", "asc.adv.digamma is not modelled")


def lgamma(*args: object, **kwargs: object) -> NoReturn:
    asc.fail("unsupported", "asc.adv.lgamma is not modelled")
