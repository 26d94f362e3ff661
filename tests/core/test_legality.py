"""Calls that the vendor's manual forbids. Each expectation is read from the call's page there."""

import itertools

import numpy as np
import pytest
from core_kit import CHIPS, codes, launch, local, on_chip, stops

from aicore_sim import asc
from aicore_sim.calls.casts import MODES
from aicore_sim.isa.dtypes import INTEGERS

UNARY, BINARY = asc.UnaryRepeatParams(), asc.BinaryRepeatParams()
NONE, RINT, LT = asc.RoundMode.CAST_NONE, asc.RoundMode.CAST_RINT, asc.CMPMODE.LT


def at(dtype, place=0):
    return local(dtype, 4096 * place)


def three(dtype):
    return [at(dtype, place) for place in range(3)]


@pytest.mark.parametrize(
    ("arch", "body", "said", "advised"),
    [
        ("3510", lambda: asc.muls(*three(asc.uint32)[:2], 2, 64), "muls does not take uint32", "int32"),
        ("3510", lambda: asc.mul(*three(asc.int8), 64), "mul does not take int8", "int16"),
        ("3510", lambda: asc.add(*three(asc.int64), 32, 1, BINARY), "int64 with a mask", "with a count"),
        ("3510", lambda: asc.neg(*three(asc.float32)[:2], 64, 1, UNARY), "float32 with a mask", "with a count"),
        ("3510", lambda: asc.duplicate(at(asc.uint8), 0, 64, 1, 1, 8), "uint8 with a mask", "with a count"),
        ("3510", lambda: asc.shift_left(*three(asc.uint32), 64), "counts of uint32", "int32"),
        ("3510", lambda: asc.cast(at(asc.bfloat16), at(asc.float32, 1), NONE, 64), "not take CAST_NONE", "CAST_RINT"),
        ("3510", lambda: asc.cast(at(asc.float32), at(asc.half, 1), RINT, 64), "not take CAST_RINT", "CAST_NONE"),
        ("3510", lambda: asc.cast(at(asc.int64), at(asc.int16, 1), NONE, 32), "no cast from int16", "through"),
        ("3510", lambda: asc.cast(at(asc.uint32), at(asc.int32, 1), NONE, 32), "no cast", "reinterpret_cast"),
        ("3510", lambda: asc.compare(at(asc.uint16), *three(asc.half)[1:], LT, 128), "uint16 for its dst", "uint8"),
        ("3510", lambda: asc.reduce_sum(*three(asc.int16), 64), "reduce_sum does not take int16", "int32"),
        ("3510", lambda: asc.whole_reduce_sum(*three(asc.int16)[:2], 64, 1, 1, 1, 8), "int16 into int16", "int32"),
        ("2201", lambda: asc.bitwise_or(*three(asc.int32), 64, 1, BINARY), "int32 with a mask", "int16"),
        ("2201", lambda: asc.copy(*three(asc.float32)[:2], 64), "no form with a count", "data_copy"),
    ],
)
def test_an_illegal_call_that_can_be_computed_names_its_alternative_and_the_run_goes_on(arch, body, said, advised):
    run = launch(body, chip=CHIPS[arch])
    assert run.complete
    (error,) = run.errors
    assert (error.code, error.locations[0]) == ("unsupported", (__file__, body.__code__.co_firstlineno))
    assert said in error.message
    assert advised in error.fix


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (lambda: asc.prelu(*three(asc.float32), 64), "prelu does not exist on"),
        (lambda: asc.add(*three(asc.bfloat16), 64), "add does not take bfloat16"),
        (lambda: asc.compare(at(asc.uint8), *three(asc.int32)[1:], LT, 64), "int32 with LT"),
    ],
)
def test_what_2201_has_no_instruction_for_stops_the_run(body, said):
    assert said in stops(body, chip="910b1").message


def test_the_number_of_legal_casts_is_that_of_the_vendors_tables():
    """Counted from the manual's table for 910B, and the headers' lists for 950PR, over the common types."""
    common = [asc.half, asc.bfloat16, asc.float32, *INTEGERS]
    pairs = list(itertools.product(common, repeat=2))
    counts = {arch: sum(len(modes.get(pair, ())) for pair in pairs) for arch, modes in MODES.items()}
    assert counts == {"2201": 91, "3510": 91 + 24}


def test_legal_calls_that_take_wide_and_complex_types_on_3510():
    numbers = np.array([1, -1, 2, 0], np.int64)
    result, run = on_chip(lambda y, x: asc.reciprocal(y, x, 4), numbers * 0, numbers, chip="950pr")
    assert (result.tolist(), codes(run)) == ([1, -1, 0, -1], [])
    points = np.array([3 + 4j, -5 + 12j] * 4, np.complex64)
    result, run = on_chip(lambda y, x: asc.abs(y, x, 8), np.zeros(8, np.float32), points, chip="950pr")
    assert (result.tolist(), codes(run)) == (pytest.approx([5, 13] * 4), [])
    result, run = on_chip(lambda y, x: asc.div(y, y, x, 8), points * 2j, points, chip="950pr")
    assert (result.tolist(), codes(run)) == ([2j] * 8, [])


def test_int16_to_int4_and_back_saturates():
    def there_and_back(wide, narrow):
        asc.cast(narrow.reinterpret_cast(asc.int4), wide, NONE, 16)
        asc.cast(wide, narrow.reinterpret_cast(asc.int4), NONE, 16)

    values = np.arange(-16, 16, 2, dtype=np.int16)
    result, run = on_chip(there_and_back, values, np.zeros(32, np.int8), chip="950pr")
    assert (result.tolist(), codes(run)) == (np.clip(values, -8, 7).tolist(), [])


@pytest.mark.parametrize(
    ("mask", "repeats", "stride", "said"),
    [
        (100, 1, 8, "ignores its mask of 100 beyond the 64 lanes"),
        (128, 4, 16, "ignores its mask of 128"),
        ([0, 255], 1, 8, "does nothing"),
        (128, 4, 8, None),  # the repeats cover what the mask asks for
        ([-1, -1], 1, 8, None),
        (0, 1, 8, None),
    ],
)
def test_mask_bits_beyond_a_repeats_lanes_are_reported_where_the_call_needs_them(mask, repeats, stride, said):
    run = launch(lambda: asc.duplicate(at(asc.float32), 0, mask, repeats, 1, stride))
    assert [said in found.message for found in run.findings] == ([True] if said else [])


@pytest.mark.parametrize(("chip", "mask", "expected"), [("910b1", 8, ["mask"]), ("910b1", 64, []), ("950pr", 8, [])])
def test_2201_ignores_the_mask_of_a_comparison(chip, mask, expected):
    run = launch(lambda: asc.compare(at(asc.uint8), *three(asc.float32)[1:], LT, mask, 1, BINARY), chip=chip)
    assert codes(run) == expected


@pytest.mark.parametrize("call", [asc.gather, asc.scatter])
@pytest.mark.parametrize(("lanes", "expected"), [(8, []), (9, ["bounds"])])
def test_the_address_of_every_active_lane_is_checked_and_no_other(call, lanes, expected):
    offsets = np.where(np.arange(64) < 8, 4 * np.arange(64), 1024).astype(np.uint32)
    tiles = np.zeros((2, 64), np.float32)
    _, run = on_chip(lambda y, x, where: call(y, x, where, 0, lanes, 1, 8), *tiles, offsets, chip="950pr")
    assert [found.code for found in run.errors[:1]] == expected


def test_3510_gathers_16_bit_elements_only_from_the_first_128_kib_of_a_tensor():
    def body(offset):
        offsets = local(asc.uint32, 256)
        asc.duplicate(offsets, offset, 16)
        asc.gather(local(asc.half, 0, 16), local(asc.half, 512), offsets, 0, 16)

    assert codes(launch(lambda: body((1 << 17) - 2), chip="950pr")) == []
    assert "an offset is 131072" in launch(lambda: body(1 << 17), chip="950pr").errors[0].message


@pytest.mark.parametrize(
    ("name", "wide", "mode", "expected"),
    [  # from the formats' definitions: HiFloat8 has three fraction bits near 1, and E2M1 ends at 6
        ("hifloat8", np.float32, asc.RoundMode.CAST_ROUND, [0, 1, 1.375, -2.75, 5, 10]),
        ("float4_e2m1", asc.bfloat16, asc.RoundMode.CAST_FLOOR, [0, 1, 1, -3, 4, 6]),
    ],
)
def test_casts_to_and_from_the_narrow_formats_of_3510(name, wide, mode, expected):
    def there_and_back(values, codes):
        asc.cast(codes.reinterpret_cast(name), values, mode, 6)
        asc.cast(values, codes.reinterpret_cast(name), NONE, 6)

    values = np.array([0, 1, 1.4, -2.7, 5.1, 10], wide)
    result, run = on_chip(there_and_back, values, np.zeros(32, np.uint8), chip="950pr")
    assert (result.tolist(), codes(run)) == (expected, [])


@pytest.mark.parametrize("chip", CHIPS.values())
def test_an_index_stride_that_overflows_its_field_is_named_and_cut(chip):
    result, run = on_chip(lambda x: asc.create_vec_index(x, 0, 64, 2, 1, 256 + 8), np.zeros(128, np.int32), chip=chip)
    assert "a repeat stride is 264, and dst_rep_stride has 8 bits" in run.errors[0].message
    assert result.tolist() == list(range(128))


@pytest.mark.parametrize(("place", "expected"), [(63, ["overlap"]), (64, [])])
def test_a_scalar_in_a_tensor_must_lie_outside_the_destination(place, expected):
    run = launch(lambda: asc.subs(at(asc.float32), at(asc.float32), at(asc.float32)[place], 64), chip="950pr")
    assert codes(run) == expected


@pytest.mark.parametrize(("sources", "severity"), [(np.arange(128) ^ 1, "note"), (np.arange(128)[::-1], "error")])
def test_a_gather_in_place_is_an_error_only_if_a_repeat_reads_an_earlier_ones_result(sources, severity):
    offsets = (4 * sources).astype(np.uint32)
    _, run = on_chip(lambda x, where: asc.gather(x, x, where, 0, 128), np.zeros(128, np.float32), offsets)
    assert [(found.code, found.severity) for found in run.findings] == [("overlap", severity)]
