"""Welford's running mean and variance, for rows too long to hold. Each lane keeps its own, until the last step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from aicore_sim.calls.declare import adapter, call, constant, struct
from aicore_sim.calls.parameters import LocalT, LocalU, Template, Uint32
from aicore_sim.library import basic, rules
from aicore_sim.library.normalization.functions import WIDER_ON_3510
from aicore_sim.library.parameters import Hint, LocalFloats, LocalInts, Scratch
from aicore_sim.library.steps.convert import widen
from aicore_sim.library.steps.operands import byte_size, carve
from aicore_sim.library.steps.strided import Rows, combine, fill_blocks, step
from aicore_sim.library.steps.units import BLOCK_FLOATS, LANES, ceil_div, runs
from aicore_sim.lowering.legality import Takes

__all__ = ["welford_finalize", "welford_update"]

Tensor = basic.LocalTensor
_FLOAT32 = frozenset({basic.float32})


@call(takes=WIDER_ON_3510)
def welford_update(
    new_mean: Tensor,
    new_squares: Tensor,
    mean: Tensor,
    squares: Tensor,
    src: Tensor,
    reciprocal: float,
    count: int,
    temp_buffer: Tensor | None = None,
) -> None:
    """Take ``count`` more values into as many means and sums of squared deviations.

    ``reciprocal`` is 1 over the number of values that each has then seen. The outputs may be the inputs.
    """
    rules.admit("WelfordUpdate", WIDER_ON_3510, src.dtype)
    rules.own_steps("WelfordUpdate")
    space = rules.working_space("WelfordUpdate", temp_buffer, 128)
    chunk = byte_size(space) // 128 * 16
    before, after = carve(space, (chunk, chunk))
    for start, size in runs(int(count), chunk):
        step(basic.sub, before, widen(after, src[start:], size), mean[start:], size)
        step(basic.muls, after, before, float(reciprocal), size)
        step(basic.add, new_mean[start:], mean[start:], after, size)
        step(basic.sub, after, widen(after, src[start:], size), new_mean[start:], size)
        step(basic.mul, after, after, before, size)
        step(basic.add, new_squares[start:], squares[start:], after, size)


@struct(required=None)
@dataclass(frozen=True)
class WelfordUpdateConfig:
    is_inplace: bool = False


@struct(required=None)
@dataclass(frozen=True)
class WelfordUpdateParam:
    rn_length: Uint32 = 0
    ab_length: Uint32 = 0
    ab_compute_length: Uint32 = 0
    n_rec: float = 0.0


_UPDATE = constant("WFUPDATE_DEFAULT_CFG", WelfordUpdateConfig())


def _update_form(
    new_mean: LocalU,
    new_squares: LocalU,
    mean: LocalU,
    squares: LocalU,
    src: LocalT,
    *,
    temp_buffer: Scratch,
    para: WelfordUpdateParam,
    hint: Hint = False,
    config: Template[WelfordUpdateConfig] = _UPDATE,
) -> None: ...


@adapter(welford_update, "WelfordUpdate", forms=[_update_form], template=["T", "U"])
def _update(
    *tensors: Tensor, para: WelfordUpdateParam, config: WelfordUpdateConfig, temp_buffer: Tensor | None = None
) -> None:
    new_mean, new_squares, mean, squares, src = tensors
    if para.ab_compute_length < para.ab_length and config.is_inplace:  # the other lanes carry over
        step(basic.adds, new_mean, mean, 0.0, para.ab_length)
        step(basic.adds, new_squares, squares, 0.0, para.ab_length)
    welford_update(new_mean, new_squares, mean, squares, src, para.n_rec, para.ab_compute_length, temp_buffer)


@call(takes=Takes(_FLOAT32, _FLOAT32))
def welford_finalize(
    mean: Tensor,
    variance: Tensor,
    means: Tensor,
    squares: Tensor,
    counts: Tensor | tuple[int, int, int],
    lanes: int,
    factors: tuple[float, float],
    temp_buffer: Tensor | None = None,
) -> None:
    """Join the statistics of this many ``lanes`` into one mean and one variance.

    ``counts`` says how many values each lane has seen: int32 for each, or (head's count, head's lanes, the others'
    count). The two ``factors`` multiply the sum of the values, and the sum of the squared deviations.
    """
    rules.own_steps("WelfordFinalize")
    space = rules.working_space("WelfordFinalize", temp_buffer, 16 * LANES)
    width = min(ceil_div(lanes, LANES) or 1, (byte_size(space) // (4 * LANES) - 1) // 3, LANES) * LANES
    weights, terms, totals, centre = carve(space, [width, width, width, LANES])

    def add_up(result: Tensor, factor: float, of_deviations: bool) -> None:
        step(basic.duplicate, totals, 0.0, width)
        for start, size in runs(lanes, width):
            if isinstance(counts, Tensor):
                step(basic.cast, weights, counts[start:], basic.RoundMode.CAST_RINT, size)
            else:
                step(basic.duplicate, weights, float(counts[2]), size)
                if counts[1] > start:
                    step(basic.duplicate, weights, float(counts[0]), min(size, counts[1] - start))
            if of_deviations:
                rows = Rows(terms, width), Rows(means[start:], width), Rows(centre, BLOCK_FLOATS, spread=True)
                combine(basic.sub, *rows, 1, size)
                step(basic.mul, terms, terms, terms, size)
                step(basic.add, totals, totals, squares[start:], size)
            step(basic.mul, terms, terms if of_deviations else means[start:], weights, size)
            step(basic.add, totals, totals, terms, size)
        step(basic.whole_reduce_sum, weights, totals, LANES, width // LANES, 1, 1, 8)
        step(basic.whole_reduce_sum, terms, weights, width // LANES, 1, 1, 1, 8)
        step(basic.muls, result, terms, float(factor), 1)

    add_up(mean, factors[0], False)
    fill_blocks(centre, mean, 1)
    add_up(variance, factors[1], True)


@struct(required=None)
@dataclass(frozen=True)
class WelfordFinalizeConfig:
    is_correction: bool = False


@struct(required=None)
@dataclass(frozen=True)
class WelfordFinalizePara:
    rn_length: Uint32 = 0
    ab_length: Uint32 = 0
    head_count: Uint32 = 0
    head_count_length: Uint32 = 0
    tail_count: Uint32 = 0
    tail_count_length: Uint32 = 0
    ab_rec: float = 0.0
    r_rec: float = 0.0
    r_rec_with_correction: float = 0.0


_FINALIZE = constant("WFFINALIZE_DEFAULT_CFG", WelfordFinalizeConfig())


def _finalize_form(
    *,
    mean: LocalFloats,
    variance: LocalFloats,
    means: LocalFloats,
    squares: LocalFloats,
    counts: LocalInts | None,
    temp_buffer: Scratch,
    para: WelfordFinalizePara,
    hint: Hint = False,
    config: Template[WelfordFinalizeConfig] = _FINALIZE,
) -> None: ...


@adapter(welford_finalize, "WelfordFinalize", forms=[_finalize_form])
def _finalize(para: WelfordFinalizePara, config: WelfordFinalizeConfig, counts: Any = None, **tensors: Any) -> None:
    of_values = para.r_rec
    if counts is None and para.tail_count and para.tail_count_length:
        counts = para.head_count, para.head_count_length, para.tail_count
    elif counts is None:
        counts, of_values = (0, 0, para.rn_length), para.ab_rec / para.rn_length
    factors = of_values, para.r_rec_with_correction if config.is_correction else para.r_rec
    welford_finalize(counts=counts, lanes=para.ab_length, factors=factors, **tensors)
