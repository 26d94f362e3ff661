"""Masks and strides against the manual's address formula, applied one element at a time."""

import contextlib

import numpy as np
import pytest
from core_kit import CHIPS, codes, launch, local, on_chip, stops

from aicore_sim import asc

F32 = asc.float32
SIZE = 4096
both_chips = pytest.mark.parametrize("chip", CHIPS.values())


class Case:
    """A random mask, in one of its three modes, and the (repeat, lane) pairs that it enables."""

    def __init__(self, seed, width):
        self.rng = rng = np.random.default_rng(seed)
        self.width, self.repeats, self.counter = width, int(rng.integers(1, 5)), seed % 3 == 2
        lanes = range(int(rng.integers(1, width + 1)))
        self.mask = len(lanes)
        if seed % 3 == 1:
            lanes = sorted({int(lane) for lane in rng.integers(0, width, rng.integers(1, width))})
            bits = sum(1 << lane for lane in lanes)
            self.mask = [bits % 2**64, bits >> 64]
        self.active = [(repeat, lane) for repeat in range(self.repeats) for lane in lanes]
        if self.counter:
            self.mask = int(rng.integers(1, 4 * width))
            self.active = [divmod(element, width) for element in range(self.mask)]

    def values(self, dtype):
        return self.rng.integers(-8, 9, SIZE).astype(dtype)

    def strides(self, writes=False):
        block = int(self.rng.integers(writes, 3))
        return block, int(self.rng.integers(8 * block if writes else 0, 20))

    @contextlib.contextmanager
    def masked(self):
        """Gives a call's mask, repeat count and is_set_mask."""
        if not self.counter:
            yield self.mask, self.repeats, True
            return
        asc.set_mask_count()
        asc.set_vector_mask(self.mask, mode=asc.MaskMode.COUNTER)
        yield 0, 0, False
        asc.set_mask_norm()
        asc.reset_mask()


def at(array, strides, repeat, lane):
    per_block = 32 // array.itemsize
    return (repeat * strides[1] + lane // per_block * strides[0]) * per_block + lane % per_block


def interleaved(*strides):
    return [each[0] for each in strides] + [each[1] for each in strides]


@both_chips
@pytest.mark.parametrize("seed", range(12))
def test_cast_and_select(chip, seed):
    case = Case(seed, 64)
    old, halves, floats, bits = case.values("f4"), case.values("f2"), case.values("f4"), case.values("u1")
    to, first, second = case.strides(writes=True), case.strides(), case.strides()
    mode = (asc.SelMode.VSEL_CMPMASK_SPR, asc.SelMode.VSEL_TENSOR_TENSOR_MODE)[seed % 2]

    def cast(dst, src):
        with case.masked() as (mask, repeats, sets):
            params = asc.UnaryRepeatParams(*interleaved(to, first))
            asc.cast(dst, src, asc.RoundMode.CAST_NONE, mask, repeats, params, sets)

    def select(dst, src, chooser):
        with case.masked() as (mask, repeats, sets):
            params = asc.BinaryRepeatParams(*interleaved(to, first, second))
            asc.select(dst, chooser, src, src[64:], mode, mask, repeats, params, sets)

    widened, selected = old.copy(), old.copy()
    for repeat, lane in case.active:
        widened[at(old, to, repeat, lane)] = halves[at(halves, first, repeat, lane)]
        bit = lane + 64 * repeat * (seed % 2)
        taken = at(old, first, repeat, lane) if bits[bit // 8] >> bit % 8 & 1 else 64 + at(old, second, repeat, lane)
        selected[at(old, to, repeat, lane)] = floats[taken]
    for expected, body, *sources in ((widened, cast, halves), (selected, select, floats, bits)):
        result, run = on_chip(body, old, *sources, chip=chip)
        assert np.array_equal(result, expected) and codes(run) == []


@both_chips
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("call", "group"), [(asc.reduce_repeat, 0), (asc.reduce_data_block, 32), (asc.reduce_pair_elem, 2)]
)
def test_sums_of_groups(chip, seed, call, group):
    dtype = np.dtype(("f2", "f4")[seed % 2])
    case = Case(seed, 256 // dtype.itemsize)
    group = {0: case.width, 32: case.width // 8, 2: 2}[group]
    old, x, strides, apart = case.values(dtype), case.values(dtype), case.strides(), 1 + seed // 6

    def body(dst, src):
        with case.masked() as (mask, repeats, sets):
            call(asc.ReduceType.SUM, dst, src, mask, repeats, apart, *strides, is_set_mask=sets)

    groups, sums = case.width // group, {}
    if chip == CHIPS["3510"]:  # it writes 0 for a group with no active lane
        sums = {repeat * apart * groups + each: 0 for repeat, _ in case.active for each in range(groups)}
    for repeat, lane in case.active:
        place = repeat * apart * groups + lane // group
        sums[place] = sums.get(place, 0) + int(x[at(x, strides, repeat, lane)])
    expected = old.copy()
    expected[list(sums)] = list(sums.values())
    result, run = on_chip(body, old, x, chip=chip)
    assert np.array_equal(result, expected) and codes(run) == []


@both_chips
@pytest.mark.parametrize("count", [1, 64, 65, 2049, SIZE])
def test_reduce_max_may_use_its_source_as_scratch(chip, count):
    x = np.random.default_rng(count).integers(0, 50, SIZE).astype(np.float32)
    result, run = on_chip(lambda tensor: asc.reduce_max(tensor, tensor, tensor, count, True), x, chip=chip)
    assert (result[0], result.view(np.uint32)[1], codes(run)) == (x[:count].max(), x[:count].argmax(), [])


def test_a_2201_index_counts_the_gaps_between_repeats():
    x = np.zeros(512, np.float32)
    x[2 * 128 + 5] = 1
    result, _ = on_chip(lambda dst, src, tmp: asc.reduce_max(dst, src, tmp, 64, 4, 16, True), x[:8], x, x)
    assert result.view(np.uint32)[1] == 2 * 128 + 5


@pytest.mark.parametrize("form", [(64,), (64, 1, asc.UnaryRepeatParams())])
def test_a_2201_compare_leaves_the_mask_alone(form):
    def body(x, bits):
        asc.set_vector_mask(3, dtype=F32)
        asc.compare_scalar(bits, x, 0.0, asc.CMPMODE.EQ, *form)
        asc.adds(x, x, 1.0, 0, 1, asc.UnaryRepeatParams(), False)
        asc.reset_mask()

    assert on_chip(body, np.zeros(64, np.float32), np.zeros(32, np.uint8))[0].sum() == 3


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: asc.exp(x, x, 64, 1, asc.UnaryRepeatParams()), ["capacity"]),
        (lambda x: asc.exp(x, x, 64), []),
        (lambda x: asc.cast(x, x, asc.RoundMode.CAST_RINT, 64, 1, asc.UnaryRepeatParams()), []),
        (lambda x: asc.duplicate(x, 1.0, 64, 1), []),
        (
            lambda x: asc.select(
                x, x.reinterpret_cast(asc.uint8), x, 1.0, asc.SelMode(1), 64, 1, asc.BinaryRepeatParams()
            ),
            [],
        ),
    ],
)
def test_only_some_3510_repeat_forms_use_the_reserved_top(call, expected):
    def body():
        x = local(F32, 255 * 1024, 64)
        asc.duplicate(x, 1.0, 64)
        call(x)

    assert codes(launch(body, chip="950pr")) == expected


def test_a_3510_run_says_that_its_repeat_forms_are_unconfirmed():
    def notes(*form):
        return " ".join(launch(lambda: asc.duplicate(local(F32, 0, 64), 1.0, *form), chip="950pr").notes)

    assert "repeat forms" in notes(64, 1) and "repeat forms" not in notes(64)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x, _: asc.add(x, x, x, 64, 2, asc.BinaryRepeatParams(1, 1, 1, 8, 8, 256)), "repeat stride is 256"),
        (lambda x, _: asc.add(x, x, x, 64, 1, asc.BinaryRepeatParams(1, 1, 256, 8, 8, 8)), "block stride is 256"),
        (lambda x, gm: asc.data_copy(x, gm, asc.DataCopyParams(2, 1, 65536, 0)), "65535"),
        (lambda x, gm: asc.data_copy_pad(x, gm, asc.DataCopyParams(1, 65536)), "65535"),
        (lambda *_: asc.LocalMemAllocator().alloc(asc.TPosition.VECIN, F32, -64), "-256 bytes"),
    ],
)
def test_a_number_that_its_field_cannot_hold_stops_the_run(body, words):
    finding = stops(lambda gm: body(local(F32, 0), gm), np.zeros(1 << 20, np.float32))
    assert finding.code == "bounds" and words in finding.message


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda x, y: asc.abs(x, y, 16, 1, asc.UnaryRepeatParams(0, 1, 8, 8)), ["overlap"]),
        (lambda x, y: asc.abs(x, y, 8, 1, asc.UnaryRepeatParams(0, 1, 8, 8)), []),
        (lambda x, _: asc.data_copy(x[8:], x, 16), ["overlap"]),
        (lambda x, _: asc.data_copy(x[16:], x, 16), []),
    ],
)
def test_a_write_with_no_defined_result_is_reported(body, expected):
    assert codes(on_chip(body, np.ones(64, np.float32), np.ones(64, np.float32))[1]) == expected
