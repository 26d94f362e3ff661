"""Gathers, transposes, sorting and fused casts, against NumPy and plain Python."""

import heapq

import numpy as np
import pytest
from core_kit import codes, launch, local, on_chip, stops

import aicore_sim as sim
from aicore_sim import asc

both = pytest.mark.parametrize("chip", ["910b1", "950pr"])


def numbers(count, dtype, seed=0):
    return np.random.default_rng(seed).integers(-100, 100, count).astype(dtype)


def clean(body, *arrays, **options):
    result, run = on_chip(body, *arrays, **options)
    assert not run.findings, run.findings
    return result


def fatal(body, *arrays, **options):
    with pytest.raises(sim.KernelError) as caught:
        on_chip(body, *arrays, **options)
    return caught.value.run.errors[-1]


@both
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float16, np.float32])
@pytest.mark.parametrize("count", [1, 8, 21, 64, 300])
def test_create_vec_index_counts_and_leaves_the_rest(chip, dtype, count):
    result = clean(lambda t: asc.create_vec_index(t, -3, count), np.full(320, 7, dtype), chip=chip, auto_sync=False)
    assert result.tolist() == [*range(-3, count - 3), *[7] * (320 - count)]


@both
@pytest.mark.parametrize(("mask", "lanes"), [(19, range(19)), ([0b1010_0000_0101, 0], [0, 2, 9, 11])])
def test_create_vec_index_follows_mask_and_strides(chip, mask, lanes):
    expected = np.full(256, -1, np.int32)
    for repeat in range(2):
        for lane in lanes:
            expected[repeat * 128 + lane // 8 * 16 + lane % 8] = 5 + 64 * repeat + lane
    result = clean(lambda t: asc.create_vec_index(t, 5, mask, 2, 2, 16), np.full(256, -1, np.int32), chip=chip)
    np.testing.assert_array_equal(result, expected)


@both
@pytest.mark.parametrize(("pattern", "kept"), [(1, np.s_[::2]), (2, np.s_[1::2]), (5, np.s_[2::4]), (7, np.s_[:])])
def test_gather_mask_with_a_built_in_pattern(chip, pattern, kept):
    x, counts = numbers(384, np.float16), []

    def body(dst, src):
        counts.append(asc.gather_mask(dst, src, pattern, False, 0, asc.GatherMaskParams(1, 3, 8, 0)))

    result = clean(body, np.zeros_like(x), x, chip=chip)
    assert counts == [len(x[kept])]
    np.testing.assert_array_equal(result, np.pad(x[kept], (0, 384 - len(x[kept]))))


@both
def test_gather_mask_drops_row_padding_by_a_tensor_of_bits(chip):
    x, counts = numbers(3 * 80, np.float32).reshape(3, 80), []
    wanted = np.random.default_rng(1).random((3, 256)) < 0.4

    def body(dst, src, bits):
        counts.append(asc.gather_mask(dst, src, bits, True, 70, asc.GatherMaskParams(1, 3, 10, 1)))

    bits = np.packbits(wanted, bitorder="little").view(np.uint32)
    result, expected = clean(body, np.zeros(240, np.float32), x, bits, chip=chip), x[:, :70][wanted[:, :70]]
    assert counts == [len(expected)]
    np.testing.assert_array_equal(result[: len(expected)], expected)
    assert not result[len(expected) :].any()


def test_gather_mask_does_not_spread_the_unwritten_elements_that_it_drops():
    def body(dst):
        src = local(asc.float32, 1024, 64)
        asc.duplicate(src, 2.0, [0x5555555555555555, 0], 1, 1, 8)
        asc.gather_mask(dst, src, pattern, False, 0, asc.GatherMaskParams(1, 1, 8, 0))

    for pattern, expected in ((1, []), (2, ["undefined"])):  # noqa: B007
        assert codes(on_chip(body, np.zeros(32, np.float32))[1]) == expected


@both
@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_gather_follows_byte_offsets_that_change_between_calls(chip, dtype):
    x, size = numbers(208, dtype), np.dtype(dtype).itemsize
    index = np.random.default_rng(2).integers(0, 190, 160)

    def body(dst, src, offsets):
        asc.gather(dst, src, offsets, 0, 150)
        asc.adds(offsets.reinterpret_cast(asc.int32), offsets.reinterpret_cast(asc.int32), size, 160)
        asc.gather(dst, src, offsets, 4 * size, 150)

    result = clean(body, np.zeros(160, dtype), x, (index * size).astype(np.uint32), chip=chip)
    np.testing.assert_array_equal(result, np.pad(x[index[:150] + 5], (0, 10)))


@pytest.mark.parametrize(("offset", "expected"), [(0, []), (128, ["race"])])
def test_a_gather_races_only_on_the_bytes_that_its_offsets_name(offset, expected):
    def body(remote):
        src, offsets, dst = local(asc.float32, 0, 64), local(asc.uint32, 256, 8), local(asc.float32, 512, 8)
        asc.duplicate(src, 1.0, 32)
        asc.duplicate(offsets, offset, 8)
        asc.data_copy(src[32], remote, 32)
        asc.gather(dst, src, offsets, 0, 8)

    assert codes(launch(body, np.ones(32, np.float32))) == expected
    assert not launch(body, np.ones(32, np.float32), values=False).findings


@pytest.mark.parametrize(("offset", "code"), [(2, "alignment"), (1 << 20, "bounds")])
def test_a_bad_gather_offset_is_named(offset, code):
    arrays = np.zeros(8, np.float32), np.zeros(8, np.float32), np.array([0, 4, offset, 0, 0, 0, 0, 0], np.uint32)
    finding = fatal(lambda dst, src, offsets: asc.gather(dst, src, offsets, 0, 8), *arrays)
    assert finding.code == code
    assert f"offset 2 is {offset}" in finding.message


def test_gather_takes_the_same_time_with_values_off():
    arrays = np.zeros(64, np.float32), np.ones(64, np.float32), np.arange(0, 256, 4, dtype=np.uint32)
    runs = [on_chip(lambda a, b, c: asc.gather(a, b, c, 0, 64), *arrays, values=values)[1] for values in (True, False)]
    assert runs[0].cycles == runs[1].cycles
    assert not runs[1].findings


def test_scatter_inverts_a_permutation_and_exists_only_on_3510():
    x, order = numbers(96, np.float32), np.random.default_rng(3).permutation(96)

    def body(dst, src, offsets):
        asc.scatter(dst, src, offsets, 0, 96)

    arrays = np.zeros_like(x), x, (4 * order).astype(np.uint32)
    np.testing.assert_array_equal(clean(body, *arrays, chip="950pr")[order], x)
    assert fatal(body, *arrays, chip="910b1").code == "unsupported"
    assert codes(on_chip(body, *arrays[:2], np.zeros(96, np.uint32), chip="950pr")[1]) == ["overlap"]


@both
def test_gatherb_moves_whole_blocks(chip):
    x, order = numbers(256, np.int16).view(np.uint16), np.random.default_rng(4).permutation(16)
    arrays = np.zeros_like(x), x, (32 * order).astype(np.uint32)
    result = clean(lambda a, b, c: asc.gatherb(a, b, c, 2, asc.GatherRepeatParams()), *arrays, chip=chip)
    np.testing.assert_array_equal(result.reshape(16, 16), x.reshape(16, 16)[order])


@both
@pytest.mark.parametrize("by_block", [False, True])
def test_bilinear_interpolation_weights_and_sums_gathered_vectors(chip, by_block):
    x, weights, order = numbers(512, np.int8) // 10, numbers(32, np.int8, 1) // 10, np.arange(32)[::-1]
    factors = np.repeat(weights, 16) if by_block else np.repeat(weights[:4], 128)
    expected = (x.reshape(32, 16)[order].ravel().astype(int) * factors).reshape(2, 2, 128).sum(axis=1)

    def body(dst, src, offsets, src1):
        asc.bilinear_interpolation(dst, src, offsets, src1, 128, 2, by_block, 1, 128, 2, local(asc.uint8, 8192, 4096))

    arrays = np.zeros(256, "f2"), x.astype("f2"), (32 * order).astype(np.uint32), weights.astype("f2")
    np.testing.assert_array_equal(clean(body, *arrays, chip=chip), expected.ravel())


@both
def test_copy_in_counter_mode_counts_for_each_repeat(chip):
    x = numbers(3 * 96, np.int32)

    def body(dst, src):
        asc.set_mask_count()
        asc.set_vector_mask(72, mode=asc.MaskMode.COUNTER)
        asc.copy(dst, src, 0, 3, asc.CopyRepeatParams(1, 1, 9, 12), is_set_mask=False)
        asc.set_mask_norm()
        asc.reset_mask()

    result = clean(body, np.zeros(216, np.int32), x, chip=chip)
    np.testing.assert_array_equal(result.reshape(3, 72), x.reshape(3, 96)[:, :72])


@both
def test_transpose_of_a_square_in_place(chip):
    x = numbers(256, np.float16)
    np.testing.assert_array_equal(clean(lambda t: asc.transpose(t, t), x, chip=chip), x.reshape(16, 16).T.ravel())


@both
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize("kind", ["NCHW2NHWC", "NHWC2NCHW"])
def test_transpose_between_channel_orders(chip, dtype, kind):
    nchw = numbers(2 * 3 * 4 * 8, dtype).reshape(2, 3, 4, 8)
    source, expected = (nchw, nchw.transpose(0, 2, 3, 1))[:: 1 if kind == "NCHW2NHWC" else -1]
    params = asc.TransposeParamsExt(2, 3, 4, 8, asc.TransposeType[f"TRANSPOSE_{kind}"])
    arrays = np.zeros_like(source), np.ascontiguousarray(source)
    result = clean(lambda a, b: asc.transpose(a, b, local(asc.uint8, 4096, 8192), params), *arrays, chip=chip)
    np.testing.assert_array_equal(result, expected.ravel())
    short = on_chip(lambda a, b: asc.transpose(a, b, local(asc.uint8, 4096, 512), params), *arrays, chip=chip)[1]
    assert codes(short) == ["bounds"]


@both
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_trans_data_to_5hd_transposes_16_rows(chip, dtype):
    per_block = 32 // np.dtype(dtype).itemsize
    x = numbers(16 * 3 * per_block, dtype).reshape(16, -1)

    def body(dst, src):
        lists = [dst[row * per_block] for row in range(16)], [src[row * x.shape[1]] for row in range(16)]
        asc.trans_data_to_5hd(*lists, asc.TransDataTo5HDParams(False, False, 3, 16, 1))

    np.testing.assert_array_equal(clean(body, np.zeros_like(x), x, chip=chip), x.T.ravel())


def test_trans_data_to_5hd_takes_halves_of_bytes_and_starts_a_single_repeat_one_stride_in():
    x, expected = numbers(17 * 32, np.int8).reshape(17, 32), np.zeros((16, 32), np.int8)
    expected[:, :16] = x[1:, 16:].T

    def body(dst, src):
        lists = ([tensor.get_phy_addr(32 * row) for row in range(16)] for tensor in (dst, src))
        asc.trans_data_to_5hd(*lists, asc.TransDataTo5HDParams(False, True, 1, 0, 1), dtype=asc.int8)

    np.testing.assert_array_equal(clean(body, np.zeros_like(expected), x), expected.ravel())


def test_interleave_and_deinterleave():
    x = numbers(160, np.int32)
    mixed = clean(lambda d, s: asc.interleave(d, d[80], s, s[80], 80), np.zeros_like(x), x, chip="950pr")
    assert (mixed[::2].tolist(), mixed[1::2].tolist()) == (x[:80].tolist(), x[80:].tolist())
    for body in (
        lambda d, s: asc.deinterleave(d, d[80], s, s[80], 80),
        lambda d, s: asc.deinterleave(d, d[80], s, 160),
    ):
        np.testing.assert_array_equal(clean(body, np.zeros_like(x), mixed, chip="950pr"), x)


@both
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("groups", [1, 2, 5, 16, 23])
def test_a_full_sort_is_descending_and_stable(chip, dtype, groups):
    x = numbers(32 * groups, dtype)

    def body(result, scores, index):
        records, scratch = local(dtype, 16384, 4 * len(x)), local(dtype, 32768, 4 * len(x))
        prepared = asc.LocalTensor(dtype)
        asc.concat(prepared, scores, scratch, 2 * groups)
        asc.sort(records, prepared, index, scratch, groups, is_full_sort=True)
        asc.extract(scores, result, records, groups)

    order = clean(body, np.zeros(len(x), np.uint32), x, np.arange(len(x), dtype=np.uint32), chip=chip, auto_sync=False)
    assert order.tolist() == sorted(range(len(x)), key=lambda place: -x[place])


@pytest.mark.parametrize("stop", [False, True])
def test_mrg_sort_merges_unequal_queues(stop):
    lengths = [9, 4, 14]
    queues = [[(score, 100 * way + n) for n, score in enumerate(sorted(numbers(length, int, way) // 20, reverse=True))]
              for way, length in enumerate(lengths)]  # fmt: skip
    expected = list(heapq.merge(*queues, key=lambda record: -record[0]))
    if stop:
        expected = expected[: min(expected.index(queue[-1]) for queue in queues) + 1]
    record, taken = np.dtype([("score", "f4"), ("index", "u4")]), [0] * 4

    def body(dst, src):
        sources = asc.MrgSortSrcList(asc.float32, src, src[18], src[26])
        asc.mrg_sort(dst, sources, [*lengths, 0], taken, 0b111, 1, is_exhausted_suspension=stop)

    packed = np.array([each for queue in queues for each in queue], record).view(np.float32)
    result = clean(body, np.zeros(54, np.float32), packed).view(record)
    assert result.tolist() == expected + [(0, 0)] * (27 - len(expected))
    assert taken == [stop * sum(index // 100 == way for _, index in expected) for way in range(4)]


@both
@pytest.mark.parametrize(
    ("call", "source", "target", "a", "b", "expected"),
    [
        (asc.add_relu_cast, np.float16, np.int8, [1.25, -4, 100, 2], [1.25, 1, 100, 1.5], [2, 0, 127, 4]),
        (asc.add_relu_cast, np.int16, np.int8, [30000, -3, 5, 0], [30000, 1, 6, 0], [127, 0, 11, 0]),
        (asc.sub_relu_cast, np.float32, np.float16, [2049, 1, 0.5, 0], [0, 2, 0.25, 0], [2048, 0, 0.25, 0]),
        (asc.mul_cast, np.float16, np.uint8, [20, -2, 1.5, 2.5], [20, 3, 1, 1], [255, 0, 2, 2]),
        (asc.add_deq_relu, np.int32, np.float16, [100000, -9, 3, 0], [100000, 1, 2, 0], [50000 - 16, 0, 1.25, 0]),
    ],
)
def test_fused_casts_round_to_even_and_saturate(chip, call, source, target, a, b, expected):
    def body(dst, src0, src1):
        asc.set_deq_scale(0.25)
        call(dst, src0, src1, 4)

    assert clean(body, np.zeros(4, target), np.array(a, source), np.array(b, source), chip=chip).tolist() == expected


@both
@pytest.mark.parametrize("per_element", [False, True])
def test_cast_deq_fills_half_of_each_block(chip, per_element):
    x = 4 * numbers(32, np.int16)
    scales, offsets = (np.arange(1, 17) / 4, np.arange(16) - 8) if per_element else (0.5, -3)

    def body(dst, src):
        if per_element:
            asc.set_deq_scale(local(asc.uint64, 1024, 16), asc.VdeqInfo(scales, offsets, [True] * 16))
        else:
            asc.set_deq_scale(scales, offsets, True)
        asc.cast_deq(dst, src, 32, is_vec_deq=per_element, half_block=True)

    result = clean(body, np.zeros(64, np.int8), x, chip=chip).reshape(2, 32)
    np.testing.assert_array_equal(result[:, 16:], np.clip(x.reshape(2, 16) * scales + offsets, -128, 127))
    assert not result[:, :16].any()


def test_cast_deq_without_a_scale_is_refused():
    assert stops(lambda: asc.cast_deq(local(asc.int8, 0, 64), local(asc.int16, 64, 32), 32)).code == "undefined"
