"""Each register instruction against NumPy, or against a figure in the vendor's documents."""

import ml_dtypes
import numpy as np
import pytest
from register_bench import apply, loaded, reg, run_on

import aicore_sim as sim
from aicore_sim import asc

RNG = np.random.default_rng(5)
A, B, C = (RNG.uniform(0.5, 4, 64).astype(np.float32) * sign for sign in (1, RNG.choice([-1, 1], 64).astype("f"), 1))
I, J = (RNG.integers(-(2**31), 2**31, 64).astype(np.int32) for _ in range(2))  # noqa: E741
LANE = np.arange(64)
WIDE = np.float64


@pytest.mark.parametrize(
    ("instruction", "inputs", "expected"),
    [
        (reg.abs, [B], np.abs(B)),
        (reg.neg, [B], -B),
        (reg.relu, [B], np.maximum(B, 0)),
        (reg.exp, [B], np.exp(WIDE(B))),
        (reg.ln, [A], np.log(WIDE(A))),
        (reg.log2, [A], np.log2(WIDE(A))),
        (reg.log10, [A], np.log10(WIDE(A))),
        (reg.sqrt, [A], np.sqrt(A)),
        (reg.add, [A, B], A + B),
        (reg.sub, [A, B], A - B),
        (reg.mul, [A, B], A * B),
        (reg.div, [A, B], A / B),
        (reg.max, [A, B], np.maximum(A, B)),
        (reg.min, [A, B], np.minimum(A, B)),
        (reg.abs_sub, [A, B], np.abs(A - B)),
        (reg.exp_sub, [A, B], np.exp(WIDE(A - B))),
        (reg.prelu, [B, A], np.where(B > 0, B, A * B)),
        (reg.mul_add_dst, [A, B], WIDE(A) * B + C),
        (reg.mul_dst_add, [A, B], WIDE(C) * A + B),
        (lambda d, a, m: reg.axpy(d, a, 3, m), [A], WIDE(A) * 3 + C),
        (lambda d, a, m: reg.muls(d, a, 0.1, m), [A], A * np.float32(0.1)),
        (lambda d, a, m: reg.mins(d, a, 2, m), [A], np.minimum(A, 2)),
        (lambda d, a, m: reg.leaky_relu(d, a, 0.25, m), [B], np.where(B > 0, B, B / 4)),
        (lambda d, a, m: reg.truncate(d, a, m, asc.RoundMode.CAST_FLOOR), [B], np.floor(B)),
        (reg.duplicate, [A], np.full(64, A[0])),
    ],
)
def test_float_lanes_that_are_off_become_zero(instruction, inputs, expected):
    result = apply(instruction, C, *inputs, lanes=50)
    assert np.array_equal(result, np.where(LANE < 50, expected, 0).astype(np.float32))


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        (reg.add, (I.astype(np.int64) + J).astype(np.int32)),
        (reg.and_, I & J),
        (reg.or_, I | J),
        (reg.xor, I ^ J),
        (reg.div, np.array([int(a / b) for a, b in zip(I.tolist(), J.tolist(), strict=True)])),
        (lambda d, a, b, m: reg.not_(d, a, m), ~I),
        (lambda d, a, b, m: reg.shift_rights(d, a, 5, m), I >> 5),
        (lambda d, a, b, m: reg.shift_rights(d, a, 40, m), -(I < 0).astype(int)),
        (lambda d, a, b, m: reg.mull(a, d, a, b, m), I.astype(np.int64) * J >> 32),
    ],
)
def test_integers(instruction, expected):
    assert np.array_equal(apply(instruction, np.int32, I, J), expected)


@pytest.mark.parametrize("subtract", [False, True])
def test_carries_chain_two_words_into_one_64_bit_sum(subtract):
    x, y = (RNG.integers(0, 2**64, 64, np.uint64) for _ in range(2))
    halves = [np.ascontiguousarray(v.view(np.uint32)[part::2]) for v in (x, y) for part in (0, 1)]

    def high_word(dst, x_low, x_high, y_low, y_high, mask):
        call, carry = reg.sub_c if subtract else reg.add_c, reg.MaskReg()
        call(carry, dst, x_low, y_low, None, mask)
        call(carry, dst, x_high, y_high, carry, mask)

    assert np.array_equal(apply(high_word, np.uint32, *halves), (x - y if subtract else x + y) >> np.uint64(32))


def test_merging_keeps_the_old_lanes():
    merged = apply(lambda d, a, b, m: reg.max(d, a, b, m, reg.MaskMergeMode.MERGING), C, A, B, lanes=9)
    assert np.array_equal(merged, np.where(LANE < 9, np.maximum(A, B), C))
    assert np.array_equal(apply(reg.move, C, A, lanes=9), np.where(LANE < 9, A, C))


def test_division_flushes_subnormals_unless_asked_not_to():
    """The figures are those of the vendor's page on Div."""
    one, tiny = np.ones(64, np.float32), np.full(64, 0x8036A794, np.uint32).view(np.float32)
    assert apply(reg.div, np.float32, one, tiny)[0] == -np.inf
    kept = apply(lambda *r: reg.div(*r, subnormals=True), np.float32, one, tiny)
    assert kept.view(np.uint32)[0] == 0xFF15E301


def test_control_bits_make_arithmetic_saturate():
    big = np.full(128, 60000, np.float16)
    assert apply(reg.add, np.float16, big, big)[0] == np.inf
    assert apply(reg.add, np.float16, big, big, before=lambda: asc.set_ctrl_spr(48, 48, 0))[0] == 65504
    top = np.full(64, 2**31 - 1, np.int32)
    assert apply(reg.add, np.int32, top, top, before=lambda: asc.set_ctrl_spr(53, 53, 1))[0] == 2**31 - 1


def cast(**trait):
    return lambda dst, src, mask: reg.cast(dst, src, mask, reg.CastTrait(**trait))


@pytest.mark.parametrize("layout", [reg.RegLayout.ZERO, reg.RegLayout.ONE])
def test_a_cast_converts_one_element_in_each_wide_lane(layout):
    halves = np.arange(128, dtype=np.float16)
    assert np.array_equal(apply(cast(layout=layout), np.float32, halves), halves[layout::2])
    expected = np.zeros(128, np.float16)
    expected[layout::2] = A
    assert np.array_equal(apply(cast(layout=layout), np.float16, A), expected)


def test_a_trait_decides_saturation_only_once_bit_60_is_clear():
    x, wrapping = np.full(128, 257, np.float16), cast(sat=reg.SatMode.NO_SAT)
    assert apply(wrapping, np.uint8, x)[0] == 255
    assert apply(wrapping, np.uint8, x, before=lambda: asc.set_ctrl_spr(60, 60, 0))[0] == 1


@pytest.mark.parametrize(("bit_50", "for_nan"), [(0, 0), (1, np.nan)])
def test_a_saturating_cast_to_e4m3_clamps_at_448(bit_50, for_nan):
    def controls():
        asc.set_ctrl_spr(60, 60, 0)
        asc.set_ctrl_spr(50, 50, bit_50)

    x = np.resize(np.array([1000, -np.inf, np.nan, 3], np.float32), 64)
    result = apply(
        cast(sat=reg.SatMode.SAT, round_mode=asc.RoundMode.CAST_RINT), ml_dtypes.float8_e4m3fn, x, before=controls
    )
    assert np.array_equal(result[:16:4].astype("f"), [448, -448, for_nan, 3], equal_nan=True)


def cast_as(source, target, **trait):
    return lambda d, s, m: cast(**trait)(d.reinterpret_cast(target), s.reinterpret_cast(source), m)


def test_four_bit_floats_match_ml_dtypes():
    x = np.linspace(-8, 7.875, 128).astype(ml_dtypes.bfloat16)
    codes = np.clip(x.astype("f"), -6, 6).astype(ml_dtypes.float4_e2m1fn)
    packed = apply(cast_as(asc.bfloat16, reg.float4_e2m1, round_mode=asc.RoundMode.CAST_RINT), np.uint8, x)
    nibbles = codes.view(np.uint8)
    assert np.array_equal(packed[::4], nibbles[::2] | nibbles[1::2] << 4)
    back = apply(cast_as(reg.float4_e2m1, asc.bfloat16), ml_dtypes.bfloat16, packed)
    assert np.array_equal(back.astype("f"), codes.astype("f"))


def test_hifloat8_has_its_published_range_and_codes():
    x = np.resize(np.array([1, 1.0625, 2.0**15, 1e6, -np.inf, 2.0**-22, 2.0**-24, np.nan], np.float32), 64)
    codes = apply(cast_as(asc.float32, reg.hifloat8, round_mode=asc.RoundMode.CAST_ROUND), np.uint8, x)
    assert codes[12:32:4].tolist() == [0x6F, 0xEF, 0x01, 0x00, 0x80]
    back = apply(cast_as(reg.hifloat8, asc.float32), np.float32, codes)
    assert np.array_equal(back[:8], [1, 1.125, 2.0**15, np.inf, -np.inf, 2.0**-22, 0, np.nan], equal_nan=True)


def test_reduce_gives_the_value_and_the_first_index():
    x = A.copy()
    x[[7, 20]], x[60] = 9, 99
    result = apply(lambda d, s, m: reg.reduce(d, s, m, reg.ReduceType.MAX), np.float32, x, lanes=50)
    assert (result[0], result.view(np.uint32)[1], result[2:].any()) == (9, 7, False)


def test_sums_are_trees_and_widen_16_bit_integers():
    x = np.zeros(128, np.float16)
    x[:4] = 2048, 1, 1, 1  # left to right this stays 2048; in pairs it is 2048 + 2
    assert apply(reg.reduce, np.float16, x)[0] == 2050
    assert apply(reg.reduce, np.int32, np.full(128, 30000, np.int16))[0] == 128 * 30000
    assert np.array_equal(apply(reg.reduce_data_block, np.int32, I >> 4)[:8], (I >> 4).reshape(8, 8).sum(1))
    assert np.array_equal(apply(reg.pair_reduce_elem, np.float32, A), np.append(A[::2] + A[1::2], np.zeros(32)))


def test_rearrangements():
    woven = np.stack([I, J], 1).ravel()
    assert np.array_equal(apply(lambda d, a, b, m: reg.interleave(a, d, a, b), np.int32, I, J), woven[64:])
    assert np.array_equal(
        apply(lambda d, a, b, m: reg.de_interleave(a, d, a, b), np.int32, I, J), np.append(I, J)[1::2]
    )
    packed = apply(lambda d, s, m: reg.pack(d, s, reg.HighLowPart.HIGHEST), np.uint16, I)
    assert np.array_equal(packed, np.append(np.zeros(64), I & 0xFFFF))
    shorts = I.view(np.int16)
    assert np.array_equal(
        apply(lambda d, s, m: reg.unpack(d, s, reg.HighLowPart.HIGHEST), np.int32, shorts), shorts[64:]
    )
    index = J.view(np.uint32)
    assert np.array_equal(apply(lambda d, s, i, m: reg.gather(d, s, i), np.int32, I, index), I[index % 64])
    down = apply(lambda d, m: reg.arange(d, 5, reg.IndexOrder.DECREASE_ORDER), np.int32)
    assert np.array_equal(down, np.arange(68, 4, -1))


def test_compare_steers_select_squeeze_and_unsqueeze():
    def where_positive(then):
        def instruction(dst, src, mask):
            positive = reg.MaskReg()
            reg.compares(positive, src, 0, mask, asc.CMPMODE.GT)
            then(dst, src, positive)

        return instruction

    on = I > 0
    assert np.array_equal(apply(where_positive(lambda d, s, m: reg.select(d, s, d, m)), J, I), np.where(on, I, J))
    assert np.array_equal(apply(where_positive(reg.squeeze), J, I), np.append(I[on], np.zeros(64 - on.sum())))
    assert np.array_equal(apply(where_positive(lambda d, s, m: reg.unsqueeze(d, m)), J, I), np.cumsum(on) - on)


def test_histograms_add_to_the_destination():
    data, old = RNG.integers(0, 256, 256).astype(np.uint8), np.arange(128, dtype=np.uint16)
    high = apply(lambda *r: reg.histograms(*r, reg.HistogramsBinType.BIN1), old, data, lanes=200)
    assert np.array_equal(high, old + [(data[:200] == value).sum() for value in range(128, 256)])
    running = apply(lambda *r: reg.histograms(*r, kind=reg.HistogramsType.ACCUMULATE), old, data)
    assert np.array_equal(running, old + [(data <= value).sum() for value in range(128)])


def mask_bits(make, *inputs, before=lambda: None):
    out = np.zeros(32, np.uint8)
    function = reg.vf(lambda dst, *sources: reg.store_align(dst, make(*sources)))
    assert run_on(function, out, *inputs, before=before).findings == []
    return np.flatnonzero(np.unpackbits(out, bitorder="little")).tolist()


@pytest.mark.parametrize(
    ("pattern", "lanes"),
    [
        ("ALL", range(64)),
        ("VL3", range(3)),
        ("VL128", range(64)),
        ("M3", range(0, 64, 3)),
        ("Q", range(16)),
        ("ALLF", []),
    ],
)
def test_a_mask_has_one_bit_for_each_byte(pattern, lanes):
    assert mask_bits(lambda: reg.create_mask(asc.float32, reg.MaskPattern[pattern])) == [4 * lane for lane in lanes]


def test_mask_logic_and_rearrangement():
    def made_by(call, *counts, **options):
        def make():
            result = reg.MaskReg()
            call(result, *(reg.update_mask(asc.uint8, count) for count in counts), **options)
            return result

        return mask_bits(make)

    assert made_by(reg.xor, 3, 9, 6) == [3, 4, 5]
    assert made_by(reg.not_, 3, 5) == [3, 4]
    assert made_by(reg.select, 2, 6, 4) == [0, 1, 4, 5]
    assert made_by(reg.unpack, 3) == [0, 2, 4]
    assert made_by(reg.pack, 5, part=reg.HighLowPart.HIGHEST) == [128, 129, 130]
    assert made_by(lambda d, a, b: reg.interleave(d, b, a, b, asc.float16), 4, 1) == [0, 1, 2, 4, 5]


def test_masks_from_a_register_and_from_the_vector_mask():
    def from_register(src):
        mask = reg.MaskReg()
        reg.mask_gen_with_reg_tensor(mask, loaded(src), 1)
        return mask

    words = np.zeros(64, np.uint32)
    words[2] = 0b101
    assert mask_bits(from_register, words) == [0, 1, 2, 3, 8, 9, 10, 11]

    def moved():
        mask = reg.move_mask(asc.float16)
        asc.reset_mask()
        return mask

    assert mask_bits(moved, before=lambda: asc.set_vector_mask(1, 2)) == [2, 3, 128, 129]


def test_a_type_that_the_instruction_lacks_is_refused_by_name():
    with pytest.raises(sim.KernelError, match="exp does not take int32"):
        apply(reg.exp, np.int32, I)
    with pytest.raises(sim.KernelError, match="cast does not take float32 to int8"):
        apply(reg.cast, np.int8, A)
    with pytest.raises(sim.KernelError, match="no form that takes float32 and gives int32"):
        apply(reg.reduce, np.int32, A)
