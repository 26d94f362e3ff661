"""Memory-based calls against loops written from the manual's addressing rule."""

import numpy as np
import pytest
from core_kit import CHIPS, codes, launch, local, on_chip, stops
from hypothesis import given, settings
from hypothesis import strategies as st

from aicore_sim import asc

both_chips = pytest.mark.parametrize("chip", CHIPS.values())
RANDOM = np.random.default_rng(0)


def element(repeat, lane, block_stride, repeat_stride, per_block):
    return (repeat * repeat_stride + lane // per_block * block_stride) * per_block + lane % per_block


@settings(max_examples=60)
@given(
    st.sampled_from([np.float16, np.int32]),
    st.one_of(
        st.integers(1, 130), st.lists(st.integers(0, 2**64 - 1), min_size=2, max_size=2), st.tuples(st.integers(1, 300))
    ),
    st.integers(1, 4),
    st.tuples(st.integers(1, 3), st.integers(0, 3), st.integers(0, 3), *[st.integers(0, 24)] * 3),
)
def test_masks_and_strides(dtype, mask, repeats, strides):
    size, per_block = 2560, 32 // np.dtype(dtype).itemsize
    a, b = np.random.default_rng(1).integers(-100, 100, (2, size)).astype(dtype)
    width, expected = 8 * per_block, np.full(size, 999, dtype)
    if isinstance(mask, tuple):
        active = [divmod(position, width) for position in range(mask[0])]
    else:
        lanes = [n for n in range(width) if (n < mask if isinstance(mask, int) else mask[n // 64] >> n % 64 & 1)]
        active = [(repeat, lane) for repeat in range(repeats) for lane in lanes]
    for repeat, lane in active:
        to, left, right = (element(repeat, lane, strides[n], strides[n + 3], per_block) for n in range(3))
        expected[to] = a[left] - b[right]

    def body(dst, x, y):
        if isinstance(mask, tuple):
            asc.set_mask_count()
        asc.sub(dst, x, y, mask[0] if isinstance(mask, tuple) else mask, repeats, asc.BinaryRepeatParams(*strides))

    np.testing.assert_array_equal(on_chip(body, np.full(size, 999, dtype), a, b)[0], expected)


def test_the_mask_register_persists_until_a_count_form_resets_it():
    def body(dst):
        asc.set_vector_mask(0, 0b101, dtype=asc.float32, mode=asc.MaskMode.NORMAL)
        asc.adds(dst, dst, 1, 0, 1, asc.UnaryRepeatParams(), is_set_mask=False)
        asc.adds(dst, dst, 10, 2)
        asc.adds(dst, dst, 100, 0, 1, asc.UnaryRepeatParams(), is_set_mask=False)

    result, run = on_chip(body, np.zeros(64, np.float32))
    assert result.tolist() == [111, 110, 101] + [100] * 61
    assert codes(run) == []


@both_chips
@pytest.mark.parametrize("lanes", [128, 100])
def test_repeats_accumulate_in_turn_through_src1(chip, lanes):
    rows = RANDOM.uniform(0, 60, (40, 128)).astype(np.float16)
    expected = np.ones(128, np.float16)
    for row in rows:
        expected[:lanes] += row[:lanes]
    strides = asc.BinaryRepeatParams(1, 1, 1, 0, 8, 0)
    result, run = on_chip(
        lambda total, x: asc.add(total, x, total, lanes, 40, strides), np.ones(128, np.float16), rows, chip=chip
    )
    np.testing.assert_array_equal(result, expected)
    assert codes(run) == []


@both_chips
@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 5), (np.float32, 9000), (np.float16, 20001)])
def test_reduce_max_finds_the_first_index(chip, dtype, count):
    x = RANDOM.uniform(-9, -1, count).astype(dtype)
    x[[count - 2, count - 1]] = -0.5
    result, run = on_chip(
        lambda dst, src, tmp: asc.reduce_max(dst, src, tmp, count, True),
        np.zeros(2, dtype),
        x,
        np.zeros(512, dtype),
        chip=chip,
    )
    assert (result[0], result.view(f"u{result.itemsize}")[1]) == (-0.5, count - 2)
    assert codes(run) == []


@both_chips
@pytest.mark.parametrize("form", [(6400,), (64, 100, 8)])
def test_reduce_sum_is_right_and_clean_without_auto_sync(chip, form):
    x, read = RANDOM.integers(-50, 50, 6400).astype(np.float32), []

    def body(dst, src, tmp):
        asc.reduce_sum(dst, src, tmp, *form)
        read.append(asc.get_acc_val(asc.float32))

    result, run = on_chip(body, np.zeros(1, np.float32), x, np.zeros(128, np.float32), chip=chip, auto_sync=False)
    assert result[0] == x.sum()
    assert len(form) > 1 or read == [x.sum()]
    assert codes(run) == []


@both_chips
def test_compare_then_select_with_a_scalar(chip):
    x = RANDOM.normal(size=128).astype(np.float32)

    def body(dst, src, bits):
        asc.compare_scalar(bits, src, 0.25, asc.CMPMODE.GT, 128)
        asc.select(dst, bits, src, -1.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 128)

    np.testing.assert_array_equal(on_chip(body, x, x, np.zeros(32, np.uint8), chip=chip)[0], np.where(x > 0.25, x, -1))


def test_select_can_use_the_compare_register():
    a, b = RANDOM.normal(size=(2, 64)).astype(np.float32)

    def body(dst, x, y):
        asc.compare(x, y, asc.CMPMODE.LT, 64, asc.BinaryRepeatParams())
        asc.select(dst, x, y, 1, asc.BinaryRepeatParams(), asc.SelMode.VSEL_CMPMASK_SPR)

    np.testing.assert_array_equal(on_chip(body, a, a, b)[0], np.minimum(a, b))


def test_int4_is_packed_low_nibble_first_and_saturates():
    def body(packed, x):
        asc.cast(packed.reinterpret_cast(asc.int4), x, asc.RoundMode.CAST_RINT, 4)

    assert on_chip(body, np.zeros(2, np.uint8), np.array([1, -2, 100, -100], np.float16))[0].tolist() == [0xE1, 0x87]


def test_atomic_stores_add_across_cores():
    def body(total):
        tensor = local(asc.float32, 0, 8)
        asc.duplicate(tensor, asc.get_block_idx() + 1, 8)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.set_atomic_add(asc.float32)
        asc.data_copy(total, tensor, 8)
        asc.set_atomic_none()

    total = np.full(8, 100, np.float32)
    assert codes(launch(body, total, cores=4)) == []
    assert total.tolist() == [110] * 8


def test_the_unified_buffer_never_starts_as_zeros():
    out = np.zeros(8, np.float32)
    assert codes(launch(lambda y: asc.data_copy(y, local(asc.float32, 0), 8), out)) == ["undefined"]
    assert np.isnan(out).all()


@pytest.mark.parametrize(
    ("call", "found"),
    [
        (lambda x: asc.adds(x, x, 1, 256), []),
        (lambda x: asc.add(x, x, x[128:], 128), []),
        (lambda x: asc.adds(x, x[64:], 1, 192), []),
        (lambda x: asc.cast(x.reinterpret_cast(asc.half), x, asc.RoundMode.CAST_RINT, 256), []),
        (lambda x: asc.cast(x, x.reinterpret_cast(asc.half)[256:], asc.RoundMode.CAST_NONE, 256), []),
        (lambda x: asc.adds(x, x[8:], 1, 64), ["overlap"]),
        (lambda x: asc.adds(x[64:], x, 1, 192), ["overlap"]),
        (lambda x: asc.cast(x, x.reinterpret_cast(asc.half), asc.RoundMode.CAST_NONE, 256), ["overlap"]),
        (lambda x: asc.duplicate(x, 0, 257), ["bounds"]),
        (lambda x: asc.duplicate(x[16:][-8:], 0, 8), []),
        (lambda x: asc.duplicate(local(asc.float32, 64, 8)[-8:], 0, 8), ["bounds"]),
    ],
)
def test_overlap_and_tensor_bounds(call, found):
    assert codes(on_chip(call, np.ones(256, np.float32))[1]) == found


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        (lambda gm: asc.abs(local(asc.int32, 0), local(asc.int32, 0), 8), "unsupported", "does not take int32"),
        (
            lambda gm: asc.cast(local(asc.int8, 0), local(asc.float32, 64), asc.RoundMode.CAST_RINT, 8),
            "unsupported",
            "through float16",
        ),
        (lambda gm: asc.duplicate(local(asc.float32, 0)[1:], 0, 8), "alignment", "32-byte"),
        (lambda gm: asc.duplicate(local(asc.float32, 196608 - 32), 0, 9), "bounds", "outside the unified buffer"),
        (lambda gm: asc.duplicate(local(asc.float32, 0), 0, 2**40), "bounds", "no unified buffer can hold"),
        (lambda gm: asc.duplicate(local(asc.float32, 0), 0, 64, 256, 1, 8), "bounds", "0 to 255"),
        (lambda gm: asc.data_copy(local(asc.float32, 0), gm[9:], 8), "bounds", "has 32 bytes"),
        (lambda gm: gm.get_value(-1), "bounds", "bytes -4..-1"),
        (lambda gm: asc.TPipe().init_buffer(asc.TQue(), 2, 100 * 1024), "capacity", "200 KiB wanted of 192 KiB"),
    ],
)
def test_faults_stop_the_run_at_the_users_line(call, code, words):
    finding = stops(call, np.zeros(8, np.float32))
    assert finding.code == code
    assert words in finding.message
    assert finding.locations[0][0] == __file__
    assert 0 <= finding.locations[0][1] - call.__code__.co_firstlineno <= 1


@pytest.mark.parametrize(("taken_again", "found"), [(False, ["queue"]), (True, [])])
def test_use_after_free_is_a_warning(taken_again, found):
    def body():
        queue = asc.TQue()
        asc.TPipe().init_buffer(queue, 1, 32)
        tensor = queue.alloc_tensor(asc.float32)
        queue.free_tensor(tensor)
        if taken_again:
            queue.alloc_tensor(asc.float32)
        asc.duplicate(tensor, 0, 8)
        if taken_again:
            queue.free_tensor(tensor)

    assert codes(launch(body)) == found


def test_a_number_in_place_of_a_tensor_is_a_type_error():
    with pytest.raises(TypeError, match="LocalTensor where it is given a float"):
        launch(lambda: asc.add(local(asc.float32, 0), local(asc.float32, 0), 1.0, 8))


def test_the_reserved_top_may_be_used():
    assert codes(launch(lambda: asc.TPipe().init_buffer(asc.TBuf(), 192 * 1024))) == []
