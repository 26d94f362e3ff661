"""The library's activations. All but ReGlu take the vendor's steps, in the vendor's precision."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Protocol

from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import Cpp, LocalT, Out, ScalarT, Uint32
from aicore_sim.library import basic, rules
from aicore_sim.library.elementwise import formulas
from aicore_sim.library.elementwise.families import (
    REPEAT_BYTES,
    InPlace,
    Routine,
    Tensor,
    binary,
    declare,
    host_functions,
    unary,
)
from aicore_sim.library.parameters import Factors, Flag, Hint, Scratch, Shape, Sizes
from aicore_sim.library.steps.expression import Formula
from aicore_sim.library.steps.operands import has_registers
from aicore_sim.lowering.legality import Takes

__all__ = ["faster_gelu", "faster_gelu_v2", "geglu", "gelu", "reglu", "sigmoid", "silu", "swiglu", "swish"]

_BOTH = ("2201", "3510")

sigmoid = unary(Routine("Sigmoid", formulas.sigmoid, (1, 1), in_halves=("2201",)), "1 / (1 + exp(-x)).")
silu = unary(Routine("Silu", formulas.silu, (0, 0), InPlace.WRONG, _BOTH), "x / (1 + exp(-x)).")
geglu = binary(Routine("GeGLU", formulas.geglu, (0, 4), InPlace.WRONG_IN_DST), "src0 * gelu(src1).")
reglu = binary(
    Routine("ReGlu", formulas.reglu, (0, 6), takes=Takes(rules.WITH_BFLOAT, rules.WITH_BFLOAT)),
    "src0 * max(src1, 0).",
)
host_functions("Sigmoid", (1, 1))
host_functions("GeGLU", (0, 4))


@call("GetReGluMaxMinTmpSize")
def _reglu_sizes(shape: Shape, type_size: Uint32, _: bool) -> Sizes:
    """The most and the least bytes of scratch."""
    return (REPEAT_BYTES,) * 2 if type_size == 4 else (6 * max(2 * math.prod(shape), REPEAT_BYTES), 6 * REPEAT_BYTES)


@call("GetSiluTmpSize", "GetSwishTmpSize", "GetSiluMaxMinTmpSize", "GetSwishMaxMinTmpSize")
def _no_scratch(shape: Shape, type_size: Uint32, _: bool) -> Sizes:
    """Neither takes any scratch."""
    return 0, 0


_SWISH = Routine("Swish", formulas.swish, (0, 0), InPlace.WRONG, _BOTH)


def _swish_form(dst: LocalT, src0: LocalT, *, count: Uint32, src1: ScalarT, _: Hint = False) -> None: ...


@call("Swish", takes=_SWISH.takes, forms=[_swish_form])
def swish(
    dst: Tensor,
    src0: Tensor,
    src1: float,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """x / (1 + exp(-beta * x)), where src0 is x and src1 is beta."""
    _SWISH.run(dst, [src0, src1], count, temp_buffer)


_SWIGLU = Routine("SwiGLU", formulas.swiglu, (0, 6), InPlace.WRONG_IN_DST)


def _swiglu_form(
    dst: LocalT, src0: LocalT, src1: LocalT, beta: float, *, temp_buffer: Scratch, count: Uint32 | None, _: Hint = False
) -> None: ...


@call("SwiGLU", takes=_SWIGLU.takes, forms=[_swiglu_form])
def swiglu(
    dst: Tensor,
    src0: Tensor,
    src1: Tensor,
    beta: float = 1.0,
    count: int | None = None,
    temp_buffer: Tensor | None = None,
) -> None:
    """src0 * swish(src1, beta)."""
    count = src0.get_size() if count is None else int(count)
    # On 2201 the vendor's steps take the whole blocks of float32 first, and then the rest.
    first = count - count % 8 if count > 8 and dst.dtype == basic.float32 and not has_registers() else count
    _SWIGLU.run(dst, [src0, src1, beta], first, temp_buffer)
    if first < count:
        _SWIGLU.run(dst[first:], [src0[first:], src1[first:], beta], count - first, temp_buffer)


@call("GetSwiGLUMaxMinTmpSize")
def _swiglu_sizes(
    shape: Shape, type_size: Uint32, _: bool
) -> tuple[Annotated[Out[Uint32], Cpp(place=2)], Annotated[Out[Uint32], Cpp(place=3)]]:
    """The most and the least bytes of scratch."""
    return _SWIGLU.sizes(math.prod(shape), type_size)


@call("GetSwiGLUTmpBufferFactorSize")
def _swiglu_factors(type_size: Uint32) -> Factors:
    """The tiles of scratch for each tile of input, and the bytes on top."""
    return _SWIGLU.tiles[type_size != 4], 0


class _Gelu(Protocol):
    def __call__(
        self,
        dst: Tensor,
        src: Tensor,
        count: int | None = None,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
        *,
        high_precision: bool = False,
        high_performance: bool = False,
    ) -> None: ...


def _gelu_form(
    dst: LocalT,
    src: LocalT,
    *,
    temp_buffer: Scratch,
    count: Uint32 | None,
    high_precision: Flag = False,
    high_performance: Flag = False,
) -> None: ...


def _gelu(name: str, formula: Formula, tiles: int, summary: str) -> _Gelu:
    plain = Routine(name, formula, (tiles, tiles), InPlace.ALLOWED, _BOTH)
    quick = partial(formula, quickly=True)

    def function(
        dst: Tensor,
        src: Tensor,
        count: int | None = None,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
        *,
        high_precision: bool = False,
        high_performance: bool = False,
    ) -> None:
        routine = replace(plain, formula=quick) if high_performance and not has_registers() else plain
        if high_precision and dst.dtype == basic.float16:
            routine = replace(routine, tiles=(tiles, 2 * tiles + 2), in_halves=())
        routine.run(dst, [src], count, temp_buffer)

    options = "``high_precision`` computes halves as float32; ``high_performance`` divides by a rough reciprocal."
    declared: _Gelu = declare(plain, function, f"{summary}\n\n{options}", forms=[_gelu_form])
    return declared


gelu = _gelu("Gelu", formulas.gelu, 2, "The tanh approximation of GELU.")
faster_gelu = _gelu("FasterGelu", formulas.faster_gelu, 1, "x / (1 + exp(-1.702 * x)).")
faster_gelu_v2 = _gelu("FasterGeluV2", formulas.faster_gelu_v2, 3, "GELU by a clipped parabola.")


@call("GetGeluMaxMinTmpSize")
def _gelu_sizes(shape: Shape, _: Uint32) -> Sizes:
    """The most and the least bytes of scratch, for any of the three."""
    return _gelu_most(shape, _), _gelu_least(shape, _)


@call("GetGeluMaxTmpSize")
def _gelu_most(shape: Shape, _: Uint32) -> Uint32:
    """The most bytes of scratch that are of use."""
    return 3 * max(4 * math.prod(shape), REPEAT_BYTES)


@call("GetGeluMinTmpSize")
def _gelu_least(shape: Shape, _: Uint32) -> Uint32:
    """The least bytes of scratch."""
    return 3 * REPEAT_BYTES
