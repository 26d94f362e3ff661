"""A softmax of 256 rows of 2,048 floats on 32 cores of a 950PR, tuned in eight steps. Each is a first launch."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from aicore_sim import asc
from aicore_sim.accuracy.case import SMALL, Case
from aicore_sim.accuracy.kernels.pipeline import drain, hand_over, in_memory, load_rows, local, on_every_buffer
from aicore_sim.accuracy.published import silicon_case
from aicore_sim.accuracy.registers.loops import LANES, registers
from aicore_sim.asc import reg
from aicore_sim.chips import Chip
from aicore_sim.launcher import launch
from aicore_sim.record.run import Run

WIDTH, CORE_ROWS, _CORES = 2048, 8, 32
_LOWEST = -3.0e38
_MERGING = reg.MaskMergeMode.MERGING
_BROADCAST = reg.LoadDist.DIST_BRC_B32
_Event = asc.HardEvent


class Tuning(NamedTuple):
    form: str  # calls, passes (a register function for each), recompute or reload (one for all three passes)
    tile_rows: int = 2
    together: int = 1  # rows that one function interleaves
    fold: int = 1  # vectors of a row in each trip of the first two passes
    prefetch: bool = False


TUNINGS = (
    Tuning("calls"),
    Tuning("passes"),
    Tuning("passes", fold=2),
    Tuning("passes", together=2),
    Tuning("passes", together=2, prefetch=True),
    Tuning("passes", 4, 2),
    Tuning("recompute", 4, 2),
    Tuning("reload", 4, 2),
)


@asc.jit
def softmax_kernel(x: asc.GlobalAddress, y: asc.GlobalAddress, tuning: Tuning) -> None:
    asc.init_soc_state()
    x_gm, y_gm, tile = in_memory(x), in_memory(y), tuning.tile_rows * WIDTH
    *tiles, work, small = _buffers([tile] * 4 + [WIDTH, 16], piped=tuning.form == "calls")
    first, count = asc.get_block_idx() * CORE_ROWS * WIDTH, CORE_ROWS // tuning.tile_rows

    def load(number: int) -> None:
        asc.wait_flag(_Event.V_MTE2, number % 2)
        load_rows(tiles[number % 2], x_gm[first + number * tile :], tuning.tile_rows, 4 * WIDTH, 4 * WIDTH)
        asc.set_flag(_Event.MTE2_V, number % 2)

    on_every_buffer(asc.set_flag, 2)
    if tuning.prefetch:
        load(0)
    for number in range(count):
        slot = number % 2
        if number + tuning.prefetch < count:
            load(number + tuning.prefetch)
        asc.wait_flag(_Event.MTE2_V, slot)
        asc.wait_flag(_Event.MTE3_V, slot)
        for start in range(0, tile, tuning.together * WIDTH):
            _rows(tiles[2 + slot][start:], tiles[slot][start:], work, small, tuning)
        asc.set_flag(_Event.V_MTE2, slot)
        hand_over(_Event.V_MTE3, slot)
        shape = asc.DataCopyExtParams(tuning.tile_rows, 4 * WIDTH, 0, 0, 0)
        asc.data_copy_pad(y_gm[first + number * tile :], tiles[2 + slot], shape)
        asc.set_flag(_Event.MTE3_V, slot)
    on_every_buffer(asc.wait_flag, 2)
    drain()


def _buffers(counts: list[int], piped: bool) -> list[asc.LocalTensor]:
    if not piped:
        return [local(asc.float32, 4 * sum(counts[:number]), count) for number, count in enumerate(counts)]
    pipe, buffers = asc.TPipe(), [asc.TBuf() for _ in counts]
    for buffer, count in zip(buffers, counts, strict=True):
        pipe.init_buffer(buffer, 4 * count)
    return [buffer.get(asc.float32) for buffer in buffers]


def _rows(y: asc.LocalTensor, x: asc.LocalTensor, work: Any, small: Any, tuning: Tuning) -> None:
    if tuning.form == "calls":
        asc.reduce_max(small, x, work, WIDTH)
        asc.adds(x, x, -small.get_value(0), WIDTH)
        asc.exp(y, x, WIDTH)
        asc.reduce_sum(small, y, work, WIDTH)
        asc.muls(y, y, 1 / small.get_value(0), WIDTH)
    elif tuning.form == "passes":
        _largest(small, x, tuning.together, tuning.fold)
        _exponentiate(small[8:], y, x, small, tuning.together, tuning.fold)
        _normalise(y, small[8:], tuning.together)
    else:
        _merged(y, x, tuning.together, tuning.form == "reload")


def _trips(rows: int, fold: int = 1) -> Iterator[tuple[int, Any, reg.MaskReg]]:
    """A hardware loop over the rows side by side, in ``fold`` parts each: the part, its offset and its mask."""
    length = WIDTH // fold
    left = reg.Count(length)
    for trip in reg.loop(length // LANES):
        mask = reg.update_mask(asc.float32, left)
        for part in range(rows * fold):
            yield part, part * length + trip * LANES, mask


def _filled(count: int, value: float) -> list[reg.RegTensor]:
    made = registers(count)
    for register in made:
        reg.duplicate(register, value)
    return made


def _peaks(x: reg.Pointer, rows: int, fold: int) -> list[reg.RegTensor]:
    peaks, values = _filled(rows * fold, _LOWEST), registers(rows * fold)
    for part, offset, mask in _trips(rows, fold):
        reg.load_align(values[part], x + offset)
        reg.max(peaks[part], peaks[part], values[part], mask, mode=_MERGING)
    return _reduced(peaks, fold, reg.ReduceType.MAX)


def _sums(y: reg.Pointer | None, x: reg.Pointer, peaks: list[reg.RegTensor], fold: int) -> list[reg.RegTensor]:
    sums, values = _filled(len(peaks) * fold, 0.0), registers(len(peaks) * fold)
    for part, offset, mask in _trips(len(peaks), fold):
        _load_exponential(values[part], x + offset, peaks[part // fold], mask)
        if y is not None:
            reg.store_align(y + offset, values[part], mask)
        reg.add(sums[part], sums[part], values[part], mask, mode=_MERGING)
    return _reduced(sums, fold, reg.ReduceType.SUM)


def _load_exponential(value: reg.RegTensor, source: reg.Pointer, peak: reg.RegTensor, mask: reg.MaskReg) -> None:
    reg.load_align(value, source)
    reg.sub(value, value, peak, mask)
    reg.exp(value, value, mask)


def _divide(y: reg.Pointer, sums: list[reg.RegTensor], x: reg.Pointer | None = None, peaks: Any = None) -> None:
    """The exponentials are in ``y``, or else are made again from ``x``."""
    values = registers(len(sums))
    for row, offset, mask in _trips(len(sums)):
        if x is None:
            reg.load_align(values[row], y + offset)
        else:
            _load_exponential(values[row], x + offset, peaks[row], mask)
        reg.div(values[row], values[row], sums[row], mask)
        reg.store_align(y + offset, values[row], mask)


def _reduced(parts: list[reg.RegTensor], fold: int, kind: reg.ReduceType) -> list[reg.RegTensor]:
    full = reg.create_mask(asc.float32)
    for first in range(0, len(parts), fold):
        for other in parts[first + 1 : first + fold]:
            (reg.max if kind == reg.ReduceType.MAX else reg.add)(parts[first], parts[first], other, full)
        reg.reduce(parts[first], parts[first], full, kind)
    return parts[::fold]


def _put(results: reg.Pointer, values: list[reg.RegTensor]) -> None:
    at, stream = reg.Cursor(results), reg.UnalignReg()
    for value in values:
        reg.store_unalign(at, value, stream, 1)
    reg.store_unalign_post(at, stream)


def _got(results: reg.Pointer, rows: int) -> list[reg.RegTensor]:
    values = registers(rows)
    for row, value in enumerate(values):
        reg.load_align(value, results + row, dist=_BROADCAST)
    return values


def _spread(values: list[reg.RegTensor]) -> list[reg.RegTensor]:
    full = reg.create_mask(asc.float32)
    for value in values:
        reg.duplicate(value, value, full)
    return values


@reg.vf
def _largest(peaks: reg.Pointer, x: reg.Pointer, rows: int, fold: int) -> None:
    _put(peaks, _peaks(x, rows, fold))


@reg.vf
def _exponentiate(sums: reg.Pointer, y: reg.Pointer, x: reg.Pointer, peaks: reg.Pointer, rows: int, fold: int) -> None:
    _put(sums, _sums(y, x, _got(peaks, rows), fold))


@reg.vf
def _normalise(y: reg.Pointer, sums: reg.Pointer, rows: int) -> None:
    _divide(y, _got(sums, rows))


@reg.vf
def _merged(y: reg.Pointer, x: reg.Pointer, rows: int, reload: bool) -> None:
    peaks = _spread(_peaks(x, rows, 1))
    sums = _spread(_sums(y if reload else None, x, peaks, 1))
    if reload:
        reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
    _divide(y, sums, None if reload else x, peaks)


def _record(tuning: Tuning, chip: Chip) -> Run:
    x, y = np.zeros((2, _CORES * CORE_ROWS, WIDTH), np.float32)
    values = tuning.form == "calls"  # only that form reads its results
    return launch(softmax_kernel, x, y, tuning, chip=chip, cores=_CORES, values=values, checks=False, caches="first")


def cases() -> list[Case]:
    return [
        silicon_case(f"softmax_950.{step}", "950pr", SMALL, functools.partial(_record, tuning), quick=step in (1, 3, 7))
        for step, tuning in enumerate(TUNINGS)
    ]
