"""The library's mathematical functions."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any

from aicore_sim.calls.declare import call, constant
from aicore_sim.calls.parameters import Cpp, LocalBytes, LocalT, LocalU, ScalarT, ScalarU, Template, Uint8, Uint32
from aicore_sim.library import basic, rules
from aicore_sim.library.elementwise import formulas
from aicore_sim.library.elementwise.families import (
    REPEAT_BYTES,
    InPlace,
    Routine,
    Tensor,
    Unary,
    algorithms,
    binary,
    host_functions,
    reuse_config,
    unary,
)
from aicore_sim.library.parameters import Arch, Factors, Hint, Scratch, Shape, Sizes
from aicore_sim.library.steps.expression import Formula
from aicore_sim.library.steps.strided import step
from aicore_sim.library.steps.units import BLOCK_BYTES, round_up
from aicore_sim.lowering.legality import Takes

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "axpy", "ceil", "cos", "cosh", "erf", "erfc", "exp", "floor",
    "fma", "fmod", "frac", "log", "log2", "log10", "power", "rint", "round", "sign", "sin", "sinh", "tan", "tanh",
    "trunc",
]  # fmt: skip

_ALLOWED = InPlace.ALLOWED
_ONLY_3510 = Takes(on_3510=rules.FLOATS)
_BY_ANGLE = "POLYNOMIAL_APPROXIMATION RADIAN_REDUCTION"


def _function(routine: Routine, summary: str, config: Any = None, reused: int | None = None) -> Unary:
    host_functions(routine.name, routine.tiles, reused)
    return unary(routine, summary, config)


acos = _function(Routine("Acos", formulas.acos, (2, 6)), "The inverse cosine.")
acosh = _function(Routine("Acosh", formulas.acosh, (1, 2)), "The inverse hyperbolic cosine.")
asin = _function(Routine("Asin", formulas.asin, (2, 6)), "The inverse sine.")
asinh = _function(Routine("Asinh", formulas.asinh, (3, 3)), "The inverse hyperbolic sine.")
atan = _function(
    Routine("Atan", formulas.atan, (5, 12)),
    "The inverse tangent.",
    algorithms("Atan", "TAYLOR_EXPANSION POLYNOMIAL_APPROXIMATION", "defaultAtanConfig"),
)
ATANH = Routine("Atanh", formulas.atanh, (1, 4), on_3510=formulas.atanh_in_registers)
atanh = _function(ATANH, "The inverse hyperbolic tangent, which the vendor states for 0.001 < |x| < 0.99.")
ceil = _function(Routine("Ceil", formulas.ceil, (1, 2)), "Round up to a whole number.")
cos = _function(
    Routine("Cos", formulas.cos, (3, 8)), "The cosine.", algorithms("Cos", _BY_ANGLE, "defaultCosConfig"), 2
)
cosh = _function(Routine("Cosh", formulas.cosh, (2, 6)), "The hyperbolic cosine.")
erf = _function(
    Routine("Erf", formulas.erf, (3, 8)),
    "The error function.",
    algorithms("Erf", "PADE_APPROXIMATION SUBSECTION_POLYNOMIAL_APPROXIMATION", "defaultErfConfig"),
)
erfc = _function(Routine("Erfc", formulas.erfc, (7, 16)), "1 - erf(x).")
floor = _function(Routine("Floor", formulas.floor, (0, 2)), "Round down to a whole number.")
frac = _function(Routine("Frac", formulas.frac, (0, 4)), "What follows the point, with the number's sign.")
log = _function(Routine("Log", formulas.log, (0, 0)), "The natural logarithm.")
log2 = _function(Routine("Log2", formulas.log2, (0, 2)), "The logarithm to base 2.")
log10 = _function(Routine("Log10", formulas.log10, (0, 0)), "The logarithm to base 10.")
sin = _function(Routine("Sin", formulas.sin, (3, 8)), "The sine.", algorithms("Sin", _BY_ANGLE, "defaultSinConfig"), 2)
sinh = _function(Routine("Sinh", formulas.sinh, (1, 4)), "The hyperbolic sine.")
tan = _function(Routine("Tan", formulas.tan, (4, 10)), "The tangent.")
tanh = _function(
    Routine("Tanh", formulas.tanh, (1, 4)),
    "The hyperbolic tangent.",
    algorithms("Tanh", "INTRINSIC SUBSECTION_COMPENSATION", "DEFAULT_TANH_CONFIG"),
)
trunc = _function(Routine("Trunc", formulas.trunc, (1, 2), _ALLOWED), "Round towards zero.")

round = unary(Routine("Round", formulas.rint, (0, 1), _ALLOWED), "Round to a whole number, ties to even.")
round.__name__ = "round"  # type: ignore[attr-defined]
rint = unary(
    Routine("Rint", formulas.rint, (0, 0), takes=_ONLY_3510, instead="use Round"),
    "Round to a whole number, ties to even.",
    reuse_config("Rint"),
    config_first=True,
)
constant("FMOD_ITERATION_NUM_MAX", 11, "uint32_t")
fmod = binary(
    Routine("Fmod", formulas.fmod, (1, 8)),
    "The remainder of src0 / src1, with the sign of src0.",
    algorithms("Fmod", "NORMAL ITERATION_COMPENSATION", "DEFAULT_FMOD_CONFIG", iteration_num=11),
)
host_functions("Fmod", (1, 8))
host_functions("Round", (0, 1), by_chip=True)
host_functions("Rint", (0, 0), by_chip=True)

_SIGN = Routine("Sign", formulas.sign, (3, 3), takes=Takes(rules.FLOATS, rules.FLOATS | {basic.int64}))
host_functions("Sign", _SIGN.tiles)


def _sign_form(dst: LocalT, src: LocalT, *, temp_buffer: Scratch, count: Uint32 | None, _: Hint = False) -> None: ...


@call("Sign", takes=_SIGN.takes, forms=[_sign_form])
def sign(
    dst: Tensor, src: Tensor, count: int | None = None, temp_buffer: Tensor | None = None, is_reuse_source: bool = False
) -> None:
    """-1, 0 or 1. NaN gives 0."""
    routine = replace(_SIGN, formula=formulas.whole_sign) if dst.dtype.is_int() else _SIGN
    routine.run(dst, [src], count, temp_buffer)


_EXP = Routine("Exp", formulas.exp, (3, 8))
host_functions("Exp", _EXP.tiles, 2)


# The basic Exp has the same name. The level, which has no default, tells them apart.
def _exp_form(
    dst: LocalT,
    src: LocalT,
    *,
    temp_buffer: Scratch,
    count: Uint32,
    taylor_expand_level: Template[Uint8],
    _: Hint = False,
) -> None: ...


@call("Exp", takes=_EXP.takes, forms=[_exp_form])
def exp(
    dst: Tensor,
    src: Tensor,
    count: int,
    taylor_expand_level: int,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """The exponential. Every level gives that of float32."""
    _EXP.run(dst, [src], count, temp_buffer)


_FMA = Routine("Fma", formulas.fma, (0, 0), takes=_ONLY_3510, instead="use MulAddDst or FusedMulAdd")
_FmaConfig: Any = reuse_config("Fma")
host_functions("Fma", _FMA.tiles, by_chip=True)


def _fma_form(
    dst: LocalT, src0: LocalT, src1: LocalT, src2: LocalT, *, temp_buffer: Scratch, count: Uint32 | None, _: _FmaConfig
) -> None: ...


@call("Fma", takes=_FMA.takes, forms=[_fma_form], template=["_"])
def fma(
    dst: Tensor, src0: Tensor, src1: Tensor, src2: Tensor, count: int | None = None, temp_buffer: Tensor | None = None
) -> None:
    """src0 * src1 + src2."""
    _FMA.run(dst, [src0, src1, src2], count, temp_buffer)


_NARROW = frozenset({basic.int8, basic.uint8, basic.uint16, basic.uint32})
_POWER = Routine(
    "Power",
    formulas.power,
    (4, 7),
    takes=Takes(rules.FLOATS | {basic.int32}, rules.WITH_BFLOAT | _NARROW | {basic.int16, basic.int32}),
)
_PowerConfig: Any = algorithms("Power", "INTRINSIC DOUBLE_FLOAT_TECH", "defaultPowerConfig")


def _of_tensor(
    dst: LocalT,
    src0: LocalT,
    src1: LocalT | ScalarT,
    *,
    temp_buffer: Scratch,
    count: Uint32 | None,
    _: Hint = False,
    config: _PowerConfig,
) -> None: ...
def _of_number(
    dst: LocalT,
    src0: ScalarT,
    src1: LocalT,
    *,
    temp_buffer: Scratch,
    count: Uint32 | None,
    _: Hint = False,
    config: _PowerConfig,
) -> None: ...


@cache
def _whole_power(bits: int) -> Formula:
    return partial(formulas.whole_power, bits=bits)


@call("Power", takes=_POWER.takes, forms=[_of_tensor, _of_number])
def power(
    dst: Tensor,
    src0: Tensor | float,
    src1: Tensor | float,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """src0 to the power src1. Either may be a number. Integers wrap."""
    if dst.dtype in _NARROW:
        rules.not_modelled(f"Power of {dst.dtype}")
    whole = replace(_POWER, formula=_whole_power(8 * dst.dtype.size))
    (whole if dst.dtype.is_int() else _POWER).run(dst, [src0, src1], count, temp_buffer)


@call("GetPowerTmpBufferFactorSize")
def _power_factors(base_is_tensor: bool, exponent_is_tensor: bool, is_int: bool, size: Uint32, arch: Arch) -> Factors:
    """The tiles of scratch for each tile of input, and the bytes on top."""
    if arch == 3510:
        return 0 if is_int else 12 // size, 0
    more = not (base_is_tensor and exponent_is_tensor)
    return (6 + more, 0) if is_int else (4 + more if size == 4 else 14, REPEAT_BYTES)


@call("GetPowerMaxMinTmpSize")
def _power_sizes(base: Shape, exponent: Shape, is_int: bool, size: Uint32, _: bool, arch: Arch) -> Sizes:
    """The most and the least bytes of scratch."""
    tiles, extra = _power_factors(list(base) != [1], list(exponent) != [1], is_int, size, arch)
    whole = math.prod(exponent if list(base) == [1] else base) * size
    if arch == 3510:
        return tiles * whole, tiles * whole
    least = REPEAT_BYTES * size // 4
    return tiles * max(whole, least) + extra, tiles * least + extra


_AngleConfig = Annotated[Any, Cpp("const SinConfig&")] | Annotated[Any, Cpp("const CosConfig&")]


@call("GetSinMaxMinTmpSize", "GetCosMaxMinTmpSize")
def _angle_sizes(config: _AngleConfig, shape: Shape, size: Uint32, _: bool) -> Sizes:
    """The most and the least bytes of scratch, for one of 3510's algorithms."""
    both = 8 * round_up(math.prod(shape), BLOCK_BYTES) + BLOCK_BYTES if config.algo else 0
    return both, both


@call("GetSinTmpBufferFactorSize", "GetCosTmpBufferFactorSize")
def _angle_factors(config: _AngleConfig, size: Uint32) -> Factors:
    """The tiles of scratch for each tile of input, and the bytes on top, for one of 3510's algorithms."""
    return (8 // size, BLOCK_BYTES * (size == 4)) if config.algo else (0, 0)


def _axpy_form(
    dst: LocalT, src: LocalU, scalar: ScalarU, *, temp_buffer: LocalBytes, count: Uint32, _: Hint = False
) -> None: ...


@call("Axpy", takes=rules.ON_BOTH, forms=[_axpy_form])
def axpy(
    dst: Tensor,
    src: Tensor,
    scalar: float,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst += src * scalar."""
    rules.own_steps("Axpy")
    step(basic.axpy, dst, src, scalar, src.get_size() if count is None else count)


host_functions("Axpy", (0, 4))
