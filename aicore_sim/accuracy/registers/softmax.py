"""The six versions of the vendor's softmax tuning sample: 128 rows of 128 floats, on one core."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from aicore_sim import asc
from aicore_sim.accuracy.registers.loops import LANES, floats_at, registers
from aicore_sim.asc import reg

ROWS = COLUMNS = 128
_LOWEST = -3.0e38
_MERGING, _ZEROING = reg.MaskMergeMode.MERGING, reg.MaskMergeMode.ZEROING


@asc.jit
def softmax_kernel(source: asc.GlobalAddress, result: asc.GlobalAddress, case: int) -> None:
    x_global, y_global = asc.GlobalTensor(), asc.GlobalTensor()
    x_global.set_global_buffer(source)
    y_global.set_global_buffer(result)
    x, y, e, s = (floats_at(65536 * number, ROWS * COLUMNS) for number in range(4))
    starts = range(0, ROWS * COLUMNS, COLUMNS)
    for start in starts:
        asc.data_copy(x[start:], x_global[start:], COLUMNS)
    asc.set_flag(asc.HardEvent.MTE2_V, 0)
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)
    if case == 0:
        for start in starts:
            _row_by_calls(y[start:], x[start:], e[start:], s[start:])
    elif case == 1:
        _in_stages(y, x, e, s)
    else:
        _fused(y, x, e, together=2 if case in (3, 5) else 1, masked=case in (2, 3))
    asc.set_flag(asc.HardEvent.V_MTE3, 0)
    asc.wait_flag(asc.HardEvent.V_MTE3, 0)
    for start in starts:
        asc.data_copy(y_global[start:], y[start:], COLUMNS)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def _row_by_calls(y: asc.LocalTensor, x: asc.LocalTensor, e: asc.LocalTensor, s: asc.LocalTensor) -> None:
    asc.reduce_max(e, x, s, COLUMNS)
    asc.duplicate(e, e, COLUMNS)
    asc.sub(e, x, e, COLUMNS)
    asc.exp(e, e, COLUMNS)
    asc.reduce_sum(s, e, y, COLUMNS)
    asc.duplicate(s, s, COLUMNS)
    asc.div(y, e, s, COLUMNS)


def _vectors(row: Any, mask: reg.MaskReg | None = None) -> Iterator[tuple[Any, reg.MaskReg]]:
    """A hardware loop over one row: each vector's offset, and its mask, which counts down unless one is given."""
    left = reg.Count(COLUMNS)
    for j in reg.loop(COLUMNS // LANES):
        yield row * COLUMNS + j * LANES, reg.update_mask(asc.float32, left) if mask is None else mask


@reg.vf
def _in_stages(y: reg.Pointer, x: reg.Pointer, e: reg.Pointer, s: reg.Pointer) -> None:
    """The seven calls written out as stages that go through the buffer, with a barrier after each."""
    full = reg.create_mask(asc.float32)
    a, b, total = registers(3)

    def end_stage() -> None:
        reg.local_mem_bar(reg.MemType.VEC_ALL, reg.MemType.VEC_ALL)

    def finish(kind: reg.ReduceType, target: reg.Pointer) -> None:
        reg.reduce(total, total, full, kind)
        reg.store_align(target, total, full, dist=reg.StoreDist.DIST_FIRST_ELEMENT_B32)
        end_stage()

    def spread(buffer: reg.Pointer, row: Any) -> None:
        reg.load_align(a, buffer + row * COLUMNS)
        reg.duplicate(b, a, full)
        for offset, mask in _vectors(row):
            reg.store_align(buffer + offset, b, mask)
        end_stage()

    def apply(operation: Callable[..., None], row: Any, target: reg.Pointer, *sources: reg.Pointer) -> None:
        for offset, mask in _vectors(row):
            operands = (a, b)[: len(sources)]
            for operand, source in zip(operands, sources, strict=True):
                reg.load_align(operand, source + offset)
            operation(a, *operands, mask)
            reg.store_align(target + offset, a, mask)
        end_stage()

    for row in reg.loop(ROWS):
        reg.duplicate(total, _LOWEST, full)
        for offset, _ in _vectors(row):
            reg.load_align(a, x + offset)
            reg.max(total, total, a, full)
        finish(reg.ReduceType.MAX, e + row * COLUMNS)
    for row in reg.loop(ROWS):
        spread(e, row)
        apply(reg.sub, row, e, x, e)
        apply(reg.exp, row, e, e)
        reg.duplicate(total, 0.0, full)
        for offset, mask in _vectors(row):
            reg.load_align(a, e + offset)
            reg.add(total, total, a, mask, mode=_MERGING)
        finish(reg.ReduceType.SUM, s + row * COLUMNS)
    for row in reg.loop(ROWS):
        spread(s, row)
        apply(reg.div, row, y, e, s)


@reg.vf
def _fused(y: reg.Pointer, x: reg.Pointer, e: reg.Pointer, together: int, masked: bool) -> None:
    """Two passes that keep each row's maximum, then its sum, in a register. A trip handles `together` rows."""
    full = reg.create_mask(asc.float32)
    constant_mask, mode = (None, _MERGING) if masked else (full, _ZEROING)
    trips = ROWS // together
    totals, values = registers(together), registers(together)
    apart = [part * trips * COLUMNS for part in range(together)]
    passes: list[tuple[float, Callable[..., None], reg.ReduceType, Callable[..., None], reg.Pointer, reg.Pointer]] = [
        (_LOWEST, reg.max, reg.ReduceType.MAX, reg.exp_sub, x, e),
        (0.0, reg.add, reg.ReduceType.SUM, reg.div, e, y),
    ]
    for identity, combine, kind, scale, source, target in passes:
        if kind is reg.ReduceType.SUM:
            # As published. The stores of the first pass would need a store-to-load barrier.
            reg.local_mem_bar(reg.MemType.VEC_LOAD, reg.MemType.VEC_STORE)
        for row in reg.loop(trips):
            for total in totals:
                reg.duplicate(total, identity, full)
            for offset, mask in _vectors(row, constant_mask):
                for value, shift in zip(values, apart, strict=True):
                    reg.load_align(value, source + offset + shift)
                for total, value in zip(totals, values, strict=True):
                    combine(total, total, value, mask, mode=mode)
            for total in totals:
                reg.reduce(total, total, full, kind)
            for total in totals:
                reg.duplicate(total, total, full)
            for offset, mask in _vectors(row, constant_mask):
                for value, shift in zip(values, apart, strict=True):
                    reg.load_align(value, source + offset + shift)
                for total, value in zip(totals, values, strict=True):
                    scale(value, value, total, mask)
                for value, shift in zip(values, apart, strict=True):
                    reg.store_align(target + offset + shift, value, mask)
