"""Bytes that were never written, and infinities: reported when they matter, silent in padding."""

import numpy as np
import pytest
from check_kit import barrier, copy_bytes, gm, launch, marks, only, ramp, sync, ub, zeros

from aicore_sim import asc
from aicore_sim.asc import RoundMode, reg
from aicore_sim.testing import assert_clean


@asc.jit
def through(x, out, loaded, stored, compute, pad=None):
    """Load some elements, compute on whole buffers, and store some."""
    a, b = ub(0, 128, x.dtype), ub(1024, 128, out.dtype)
    copy_bytes(a, gm(x), loaded * x.dtype.size, pad=pad)
    sync("MTE2_V")
    compute(b, a)
    sync("V_MTE3")
    asc.data_copy_pad(gm(out), b, asc.DataCopyExtParams(1, stored * out.dtype.size))  # store


def double(b, a):
    asc.muls(a, a, 2, 64)  # first reader
    asc.adds(b, a, 0, 64)


def test_the_finding_names_the_first_reader_and_counts_the_bytes():
    finding = only(launch(through, ramp(64), zeros(64), 8, 11, double), "undefined")
    assert marks(finding) == ["first reader", "store"]
    assert "12 undefined bytes" in finding.message and "UB 0x20..0xff, never written" in finding.message
    assert "UB 0x420..0x42b" in finding.message
    assert_clean(launch(through, ramp(64), zeros(64), 8, 8, double))


def test_filler_is_undefined_unless_its_value_was_stated():
    assert "filler" in only(launch(through, ramp(64), zeros(64), 5, 8, double), "undefined").message
    assert_clean(launch(through, ramp(64), zeros(64), 5, 8, double, asc.DataCopyPadParams(True, 0, 3, 0)))


@pytest.mark.parametrize("reduce", [asc.whole_reduce_sum, asc.whole_reduce_max, asc.whole_reduce_min])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_reduction_over_padding_is_spoilt(reduce, sign):
    x = sign * ramp(64)
    only(launch(through, x, zeros(8), 16, 1, lambda b, a: reduce(b, a, 17, 1, 1, 1, 8)), "undefined")
    assert_clean(launch(through, x, zeros(8), 16, 1, lambda b, a: reduce(b, a, 16, 1, 1, 1, 8)))


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
def test_a_whole_tensor_sum_is_followed_too(chip):
    def total(b, a):
        asc.reduce_sum(b, a, ub(4096, 64), 100)

    assert marks(only(launch(through, ramp(128), zeros(8), 96, 1, total, chip=chip), "undefined"))[-1] == "store"
    assert_clean(launch(through, ramp(128), zeros(8), 100, 1, total, chip=chip))


@pytest.mark.parametrize(
    ("dtype", "compute"),
    [
        (np.float32, lambda b, a: asc.muls(b, a, 0.0, 64)),  # NaN times zero is NaN
        (np.int32, lambda b, a: asc.maxs(b, a, 5, 64)),
        (np.int32, lambda b, a: asc.mins(b, a, -5, 64)),
        (np.int32, lambda b, a: asc.sub(b, a, a[64], 64)),
    ],
)
def test_arithmetic_that_hides_one_fill_does_not_hide_all(dtype, compute):
    only(launch(through, ramp(64, dtype), zeros(64, dtype), 8, 16, compute), "undefined")


def test_select_takes_only_the_chosen_side():
    def choose(limit):
        def compute(b, a):
            bits = ub(2048, 32, asc.uint8)
            asc.compare_scalar(bits, a, limit, asc.CMPMODE.LE, 64)
            asc.select(b, bits, a, ub(4096, 64), asc.SelMode.VSEL_TENSOR_TENSOR_MODE, 64)

        return compute

    assert_clean(launch(through, ramp(64), zeros(64), 5, 5, choose(5.0)))  # one byte holds good and bad bits
    only(launch(through, ramp(64), zeros(64), 5, 5, choose(4.0)), "undefined")


@asc.jit
def selects_twice(out, second):
    bits, good, result = ub(0, 32, asc.uint8), ub(256, 64), ub(512, 64)
    asc.duplicate(good, 1.0, 64)
    for word in (-1, second):
        asc.duplicate(bits.reinterpret_cast(asc.int16), word, 16)
        asc.select(result, bits, good, ub(1024, 64), asc.SelMode.VSEL_TENSOR_TENSOR_MODE, 64)
    sync("V_MTE3")
    asc.data_copy(gm(out), result, 64)


def test_one_select_is_judged_by_its_own_mask_each_time():
    assert_clean(launch(selects_twice, zeros(64), -1))
    assert "16 undefined bytes" in only(launch(selects_twice, zeros(64), -2), "undefined").message


def test_masked_off_elements_stay_unwritten():
    def evens(b, a):
        asc.abs(b, a, [0x5555, 0], 1, asc.UnaryRepeatParams())

    assert_clean(launch(through, ramp(64), zeros(64), 64, 1, evens))
    assert "16 undefined bytes" in only(launch(through, ramp(64), zeros(64), 64, 8, evens), "undefined").message


@asc.jit
def spoils_a_good_buffer(out, last):
    good, result = ub(0, 64), ub(256, 64)
    asc.duplicate(good, 1.0, 64)
    for turn in range(3):
        if turn == last:
            asc.add(good, good, ub(512, 64), 64)  # spoils
        asc.abs(result, good, 64)
        barrier("ALL")
        asc.data_copy(gm(out + 64 * turn), result, 64)  # store
        barrier("ALL")


def test_a_call_that_was_clean_before_is_looked_at_again():
    finding = only(launch(spoils_a_good_buffer, zeros(192), 2), "undefined")
    assert (marks(finding), finding.count) == (["spoils", "store"], 1)
    assert only(launch(spoils_a_good_buffer, zeros(192), 0), "undefined").count == 3


@asc.jit
def whole_blocks(out, written):
    a = ub(0, 16)
    asc.duplicate(a, 1.0, written)
    sync("V_MTE3")
    asc.data_copy(gm(out), a, 16)


@pytest.mark.parametrize(("written", "severity"), [(9, "note"), (15, "note"), (8, "error"), (7, "error")])
def test_rounding_a_store_up_to_a_block_earns_only_a_note(written, severity):
    assert only(launch(whole_blocks, zeros(16), written), "undefined").severity == severity


@asc.jit
def reads_a_scalar(index):
    a = ub(0, 64)
    a.set_value(3, 1.0)
    a.get_value(index)  # read


def test_a_scalar_read():
    assert marks(only(launch(reads_a_scalar, 4), "undefined")) == ["read"]
    assert_clean(launch(reads_a_scalar, 3))


@reg.vf
def _exp_in_registers(dst, src, invert):
    value, one, mask = reg.RegTensor(asc.float32), reg.RegTensor(asc.float32), reg.create_mask(asc.float32)
    reg.load_align(value, src)
    reg.exp(value, value, mask)  # register exp
    if invert:
        reg.duplicate(one, 1.0)
        reg.div(value, one, value, mask)
    reg.store_align(dst, value, mask)


def test_undefined_lanes_pass_through_a_register_function():
    def compute(b, a):
        _exp_in_registers(b, a, False)

    assert_clean(launch(through, ramp(64), zeros(64), 8, 8, compute, chip="950pr"))
    only(launch(through, ramp(64), zeros(64), 8, 9, compute, chip="950pr"), "undefined")


def exp_then_more(b, a):
    asc.exp(b, a, 64)  # exp
    asc.muls(b, b, 2.0, 64)


def test_only_the_first_instruction_to_overflow_is_named():
    x = 2 * ramp(64)  # exp overflows float32 from 88.8, which is element 44
    finding = only(launch(through, x, zeros(64), 64, 64, exp_then_more), "overflow")
    assert (marks(finding), finding.severity) == (["exp"], "warning") and "UB 0x4b0..0x4ff" in finding.message


def test_overflow_in_lanes_that_are_never_stored_is_silent():
    assert_clean(launch(through, 2 * ramp(64), zeros(64), 64, 40, exp_then_more))
    zero_padded = asc.DataCopyPadParams(True, 0, 3, 0)
    assert_clean(launch(through, ramp(8), zeros(8), 5, 5, lambda b, a: asc.ln(b, a, 8), zero_padded))
    only(launch(through, ramp(8), zeros(8), 5, 6, lambda b, a: asc.ln(b, a, 8), zero_padded), "overflow")


def test_infinity_in_the_input_is_no_overflow():
    assert_clean(launch(through, np.full(64, np.inf, np.float32), zeros(64), 64, 64, exp_then_more))


@pytest.mark.parametrize("dtype", [asc.float16, asc.bfloat16])
@pytest.mark.parametrize("mode", [RoundMode.CAST_RINT, RoundMode.CAST_ROUND])
def test_a_narrowing_cast_overflows(dtype, mode):
    x, out = np.full(64, np.finfo(np.float32).max), zeros(64, dtype.dtype)
    assert (
        dtype.name in only(launch(through, x, out, 64, 64, lambda b, a: asc.cast(b, a, mode, 64)), "overflow").message
    )


@pytest.mark.parametrize("invert", [False, True])
def test_overflow_in_a_register_names_its_step(invert):
    run = launch(through, 2 * ramp(64), zeros(64), 64, 64, lambda b, a: _exp_in_registers(b, a, invert), chip="950pr")
    assert marks(only(run, "overflow")) == ["register exp"]


@asc.jit
def stores_nothing():
    a = ub(0, 64)
    asc.duplicate(a, 1e30, 64)
    asc.mul(a, a, a, 64)  # mul


def test_overflow_is_reported_when_nothing_is_stored():
    assert marks(only(launch(stores_nothing), "overflow")) == ["mul"]


@asc.jit
def gather_twice(x, out, second):
    """Elements 8 and 9 were never loaded. The first gather puts element 8 where it is not stored."""
    table, offsets, result = ub(0, 16), ub(256, 2, asc.uint32), ub(512, 2)
    asc.data_copy(table, gm(x), 8)
    for elements in ((0, 8), second):
        for place, element in enumerate(elements):
            offsets.set_value(place, 4 * element)
        barrier("ALL")
        asc.gather(result, table, offsets, 0, 2)
        barrier("ALL")
        copy_bytes(gm(out), result, 4)
        barrier("ALL")


def test_a_gather_is_followed_afresh_when_its_offsets_change():
    assert_clean(launch(gather_twice, ramp(8), zeros(1), (0, 8)))
    only(launch(gather_twice, ramp(8), zeros(1), (8, 0)), "undefined")


@pytest.mark.parametrize(("mode", "threshold"), [(asc.CMPMODE.EQ, 3.0), (asc.CMPMODE.GT, 1e38)])
def test_a_comparison_with_undefined_bytes_is_undefined_whatever_the_threshold(mode, threshold):
    def compare(b, a):
        asc.compare_scalar(b.reinterpret_cast(asc.uint8), a, threshold, mode, 64)

    only(launch(through, ramp(64), zeros(8), 56, 2, compare), "undefined")
    assert_clean(launch(through, ramp(64), zeros(8), 56, 1, compare))


@asc.jit
def scale_fresh_integers(out, last):
    factor, fresh, product = (ub(256 * place, 8, asc.int32) for place in range(3))
    for number in (0, last):
        asc.duplicate(factor, number, 8)
        asc.mul(product, factor, fresh, 8)
        sync("V_MTE3")
        asc.data_copy(gm(out), product, 8)
        barrier("ALL")


def test_an_integer_zero_hides_undefined_bytes_only_while_it_is_zero():
    assert_clean(launch(scale_fresh_integers, zeros(8, np.int32), 0))
    only(launch(scale_fresh_integers, zeros(8, np.int32), 1), "undefined")


@pytest.mark.parametrize("from_data", [False, True])
def test_infinity_made_of_constants_in_a_register_function_is_meant(from_data):
    def divide(b, a):
        with reg.scope():
            top, zero, lanes = reg.RegTensor(asc.float32), reg.RegTensor(asc.float32), reg.create_mask(asc.float32)
            reg.load_align(top, reg.pointer(a)) if from_data else reg.duplicate(top, 1.0, lanes)
            reg.duplicate(zero, 0.0)
            reg.div(top, top, zero, lanes)
            reg.store_align(reg.pointer(b), top, lanes)

    run = launch(through, ramp(64), zeros(64), 64, 64, divide, chip="950pr")
    assert [finding.code for finding in run.findings] == ["overflow"] * from_data
