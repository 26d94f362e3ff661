"""Bytes left over in a queue's buffer, and the first instruction that makes a NaN."""

import numpy as np
import pytest
from check_kit import barrier, gm, launch, marks, only, ramp, sync, ub, zeros

from aicore_sim import asc


@asc.jit
def sums(x, out, lengths, summed):
    """Sum each tile of up to 64 elements."""
    pipe, tiles, totals = asc.TPipe(), asc.TQue(asc.TPosition.VECIN), asc.TQue(asc.TPosition.VECOUT)
    pipe.init_buffer(tiles, 2, 256)
    pipe.init_buffer(totals, 1, 32)
    for number, length in enumerate(lengths):
        tile = tiles.alloc_tensor(asc.float32)  # take
        asc.data_copy(tile, gm(x)[64 * number], length)
        tiles.enque(tile)
        tile, total = tiles.deque(asc.float32), totals.alloc_tensor(asc.float32)
        asc.whole_reduce_sum(total, tile, summed or length, 1, 1, 1, 8)  # sum
        tiles.free_tensor(tile)
        totals.enque(total)
        asc.data_copy_pad(gm(out)[number], totals.deque(asc.float32), asc.DataCopyExtParams(1, 4))  # store
        totals.free_tensor(total)


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
def test_a_tail_that_sums_what_an_earlier_tile_left(chip):
    lengths = (64, 64, 64, 24)
    assert not launch(sums, ramp(256), zeros(4), lengths, 0, chip=chip).findings
    stale = only(launch(sums, ramp(256), zeros(4), lengths, 64, chip=chip), "undefined")
    assert stale.severity == "warning" and marks(stale) == ["sum", "take", "store"]
    assert "UB 0x160..0x1ff, left over" in stale.message and "stopped writing" in stale.message


@asc.jit
def reuses(x, out, buffers, reloaded):
    pipe, tiles, result = asc.TPipe(), asc.TQue(asc.TPosition.VECIN), ub(4096, 64)
    pipe.init_buffer(tiles, buffers, 256)
    for count in [64] * buffers + [reloaded]:
        tile = tiles.alloc_tensor(asc.float32)
        if count:
            asc.data_copy(tile, gm(x), count)
        tiles.enque(tile)
        tile = tiles.deque(asc.float32)
        asc.adds(result, tile, 1.0, 64)
        tiles.free_tensor(tile)
    sync("V_MTE3")
    asc.data_copy(gm(out), result, 64)


@pytest.mark.parametrize(("buffers", "reloaded", "severity"), [(1, 0, "note"), (1, 8, "warning"), (2, 0, "warning")])
def test_keeping_all_of_a_queues_only_buffer_may_be_meant(buffers, reloaded, severity):
    assert only(launch(reuses, ramp(64), zeros(64), buffers, reloaded), "undefined").severity == severity


@asc.jit
def through(x, out, compute):
    a, b = ub(0, 64, x.dtype), ub(256, 64, x.dtype)
    asc.data_copy(a, gm(x), 16)
    sync("MTE2_V")
    compute(b, a)
    sync("V_MTE3")
    asc.data_copy_pad(gm(out), b, asc.DataCopyExtParams(1, 8 * x.dtype.size))  # store


def normalise(b, a):
    asc.sqrt(b, a, 16)  # root
    asc.div(b, a, b, 16)  # divide
    asc.adds(b, b, 1.0, 16)


def with_value(value, at, dtype=np.float32):
    return np.where(np.arange(16) == at, value, 4).astype(dtype), zeros(8, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("value", "line"), [(-1, "root"), (0, "divide"), (np.inf, "divide")])
def test_the_first_nan_that_is_stored(value, line, dtype):
    assert marks(only(launch(through, *with_value(value, 3, dtype), normalise), "nan")) == [line, "store"]
    assert not launch(through, *with_value(value, 12, dtype), normalise).findings


def test_a_nan_that_came_with_the_input_is_not_blamed_on_a_line():
    x, out = with_value(np.nan, 3)
    x[12] = -1
    assert not launch(through, x, out, normalise).findings


def test_a_nan_that_select_leaves_out():
    def guarded(b, a):
        chosen = ub(512, 32, asc.uint8)
        asc.sqrt(b, a, 16)
        asc.compare_scalar(chosen, a, 0.0, asc.CMPMODE.GE, 64, 1, asc.UnaryRepeatParams())
        asc.select(b, chosen, b, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 16)

    assert not launch(through, *with_value(-1, 3), guarded).findings


def test_an_overflow_that_leads_to_nan_is_one_finding():
    def naive(b, a):
        asc.exp(b, a, 16)  # exp
        asc.div(b, b, b, 16)

    assert marks(only(launch(through, *with_value(100, 3), naive), "overflow")) == ["exp"]


def test_the_overflow_inside_a_sigmoid_is_a_note():
    def sigmoid(b, a):
        asc.exp(b, a, 16)
        asc.adds(b, b, 1.0, 16)
        asc.div(b, a, b, 16)

    assert only(launch(through, *with_value(100, 3), sigmoid), "overflow").severity == "note"
    assert only(launch(through, *with_value(100, 3, np.float16), sigmoid), "overflow").severity == "warning"


@pytest.mark.parametrize("length", [1, 2])
def test_a_row_of_one_element_is_broadcast_over_its_block(length):
    @asc.jit
    def kernel(x, out):
        asc.data_copy_pad(ub(0), gm(x), asc.DataCopyExtParams(2, 4 * length), asc.DataCopyPadExtParams(asc.float32))
        sync("MTE2_MTE3")
        asc.data_copy(gm(out), ub(0), 16)

    run = launch(kernel, ramp(4), out := zeros(16))
    if length == 1:
        assert not run.findings and out.tolist() == [1] * 8 + [2] * 8
    else:
        assert "filler" in only(run, "undefined").message


@asc.jit
def read_comparisons(x, word):
    asc.data_copy(ub(0), gm(x), 8)
    barrier("ALL")
    asc.compare_scalar(ub(512, dtype=asc.uint8), ub(0), 0.0, asc.CMPMODE.GT, 64)
    ub(512, dtype=asc.uint32).get_value(word)


@pytest.mark.parametrize(("word", "severity"), [(0, "note"), (1, "error")])
def test_a_word_of_comparisons_that_is_only_partly_defined_is_a_note(word, severity):
    assert only(launch(read_comparisons, ramp(8), word), "undefined").severity == severity
