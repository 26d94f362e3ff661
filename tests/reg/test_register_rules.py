"""Counts that run out, the order of unaligned accesses, and lanes that point nowhere."""

import numpy as np
import pytest
from register_bench import loaded, run_on

from aicore_sim import asc

reg = asc.reg
COUNTING = reg.GatherMaskMode.STORE_REG


def found(function, *arrays, **options):
    """Each finding's code, severity, and the call on its first line."""
    arrays = arrays or (np.zeros(512, np.float32), np.ones(512, np.float32))
    findings = run_on(reg.vf(function), *arrays, **options).findings
    return [(f.code, f.severity, f.message.splitlines()[1].split("reg.")[1].split("(")[0]) for f in findings]


def copy_rows(dst, src, left, trips, pitch=64, dtype=asc.float32):
    for i in reg.loop(trips):
        mask = reg.update_mask(dtype, left)
        reg.store_align(dst + i * pitch, loaded(src + i * pitch), mask)


SPENT = [("mask", "warning", "update_mask")]


def test_a_count_that_is_not_set_again_for_each_row():
    def rows(dst, src, again):
        left = reg.Count(128)
        for row in reg.loop(4):
            copy_rows(dst + row * 128, src + row * 128, reg.Count(128) if again else left, 2)

    assert found(lambda dst, src: rows(dst, src, False)) == SPENT
    assert found(lambda dst, src: rows(dst, src, True)) == []


def test_a_count_that_an_earlier_loop_used_up():
    def twice(dst, src):
        left = reg.Count(60)
        copy_rows(dst, src, left, 1)
        copy_rows(dst + 64, src, left, 1)

    assert found(twice) == SPENT


def test_a_count_that_goes_down_at_another_pace_than_the_stores():
    assert found(lambda dst, src: copy_rows(dst, src, reg.Count(256), 4, dtype=asc.float16)) == SPENT
    assert found(lambda dst, src: copy_rows(dst, src, reg.Count(40), 4, pitch=40)) == SPENT


def test_empty_trips_and_empty_tails_are_ordinary():
    def tails(dst, src):
        for row in reg.loop(2):
            left = reg.Count(128)
            copy_rows(dst + row * 192, src, left, 2)
            reg.store_align(dst + row * 192 + 128, loaded(src), reg.update_mask(asc.float32, left))

    assert found(tails) == []
    assert found(lambda dst, src: copy_rows(dst, src, reg.Count(70), 8)) == []
    assert found(lambda dst, src: copy_rows(dst, src, reg.Count(0), 8)) == []


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("cqsqs", []),
        ("cqqss", [("order", "error", "squeeze")]),
        ("cqss", [("order", "error", "store_unalign")]),
        ("cqsq", [("order", "warning", "squeeze")]),
        ("qs", [("order", "warning", "store_unalign")]),
    ],
)
def test_counting_squeezes_and_their_stores_take_turns_after_a_clear(order, expected):
    def compact(dst, src):
        x, stream, every = loaded(src), reg.UnalignReg(), reg.create_mask(asc.float32)
        for letter in order:
            if letter == "c":
                reg.clear_spr()
            elif letter == "q":
                reg.squeeze(x, x, every, COUNTING)
            else:
                reg.store_unalign(dst, x, stream)
        reg.store_unalign_post(dst, stream)

    assert found(compact) == expected


@pytest.mark.parametrize("astray", [False, True])
def test_an_unaligned_stream_begins_and_ends_at_its_own_address(astray):
    def moved(dst, src):
        x, reading, writing, at = reg.RegTensor(asc.float32), reg.UnalignReg(), reg.UnalignReg(), reg.Cursor(dst)
        reg.load_unalign_pre(reading, src + (1 if astray else 17))
        reg.load_unalign(x, reading, src + 17)
        reg.store_unalign(at, x, writing, 21)
        reg.store_unalign_post(dst if astray else at, writing)

    assert found(moved) == [("order", "warning", "load_unalign"), ("order", "warning", "store_unalign_post")] * astray


@pytest.mark.parametrize("narrow", [False, True])
def test_a_gather_reads_in_every_lane_that_is_on(narrow):
    def pick(dst, indices):
        x, few = reg.RegTensor(asc.float32), reg.update_mask(asc.float32, 8)
        reg.gather(x, dst + 64, loaded(indices), few if narrow else reg.create_mask(asc.float32))
        reg.store_align(dst, x, few)

    indices = np.uint32([3] * 8 + [1 << 28] * 56)
    assert found(pick, np.zeros(128, np.float32), indices) == [("bounds", "warning", "gather")] * (not narrow)


def test_a_gather_may_start_at_any_element():
    def pick(dst, indices):
        x, every = reg.RegTensor(asc.float32), reg.create_mask(asc.float32)
        reg.gather(x, dst + 65, loaded(indices), every)
        reg.store_align(dst, x, every)

    data = np.arange(128, dtype=np.float32)
    assert found(pick, data, np.full(64, 2, np.uint32)) == [("alignment", "note", "gather")]
    assert set(data[:64]) == {67}
