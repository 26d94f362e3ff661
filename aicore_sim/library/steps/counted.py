"""Memory-based instructions in counter mode, where one setting of the mask register serves a whole series."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aicore_sim.library import basic
from aicore_sim.library.steps.strided import VectorCall, barrier
from aicore_sim.library.steps.units import LANES, ceil_div

DENSE_ONE, DENSE_TWO = basic.UnaryRepeatParams(), basic.BinaryRepeatParams()
_WIDENING, _NARROWING = basic.UnaryRepeatParams(1, 1, 8, 4), basic.UnaryRepeatParams(1, 1, 4, 8)


@contextmanager
def counter_mode(elements: int | None = None) -> Iterator[None]:
    basic.set_mask_count()
    if elements is not None:
        count(elements)
    yield
    basic.set_mask_norm()
    basic.reset_mask()


@contextmanager
def mask_mode() -> Iterator[None]:
    """An interlude inside `counter_mode`."""
    basic.set_mask_norm()
    yield
    basic.set_mask_count()


def count(elements: int) -> None:
    basic.set_vector_mask(0, elements)


def issue(call: VectorCall, dst: basic.LocalTensor, *sources: Any, strides: Any = None) -> None:
    """An element-wise call over the count that is set."""
    if call is basic.duplicate:
        basic.duplicate(dst, sources[0], 0, 1, 1, 8, False)
    else:
        has_two = isinstance(sources[-1], basic.LocalTensor) and len(sources) == 2
        call(dst, *sources, 0, 1, strides or (DENSE_TWO if has_two else DENSE_ONE), False)


def step(call: VectorCall, dst: basic.LocalTensor, *sources: Any, strides: Any = None) -> None:
    issue(call, dst, *sources, strides=strides)
    barrier()


def convert(dst: basic.LocalTensor, src: basic.LocalTensor, rounding: basic.RoundMode | None = None) -> None:
    """Between types that differ in size by a factor of two at most. A float narrows with ties to even."""
    growth = dst.dtype.size - src.dtype.size
    usual = basic.RoundMode.CAST_RINT if dst.dtype == basic.bfloat16 else basic.RoundMode.CAST_NONE
    strides = _WIDENING if growth > 0 else _NARROWING if growth else DENSE_ONE
    issue(basic.cast, dst, src, usual if rounding is None else rounding, strides=strides)


def cast(dst: basic.LocalTensor, src: basic.LocalTensor, rounding: basic.RoundMode | None = None) -> None:
    convert(dst, src, rounding)
    barrier()


def sum_up(dst: basic.LocalTensor, src: basic.LocalTensor, elements: int, work: basic.LocalTensor) -> None:
    """dst[0] = the sum of src, by summing each repeat, then each repeat of those sums, and so on."""
    lanes = LANES * 4 // src.dtype.size
    while True:
        count(elements)
        elements = ceil_div(elements, lanes)
        basic.repeat_reduce_sum(work if elements > 1 else dst, src, 1, 0, 1, 1, 1, 8, False)
        barrier()
        if elements == 1:
            return
        src = work
