"""What the manual does not let a register call take. The expected lists are from its pages on each call."""

import ml_dtypes
import numpy as np
import pytest
from register_bench import apply, loaded, run_on

import aicore_sim as sim
from aicore_sim import asc

reg = asc.reg
Round, Layout, MERGING = asc.RoundMode, reg.RegLayout, reg.MaskMergeMode.MERGING
BF16 = ml_dtypes.bfloat16


def verdict(instruction, to, source=None):
    """The messages of the errors, and whether the run went on."""

    @reg.vf
    def function(dst, src):
        register, every = loaded(dst), reg.create_mask(asc.uint8)
        instruction(register, loaded(src), every)
        reg.store_align(dst, register, every)

    arrays = (np.ones(256 // np.dtype(each).itemsize, each) for each in (to, source or to))
    try:
        return [finding.message for finding in run_on(function, *arrays).findings], True
    except sim.KernelError as error:
        return [str(error)], False


def casting(**trait):
    return lambda dst, src, mask: reg.cast(dst, src, mask, reg.CastTrait(**trait))


@pytest.mark.parametrize(
    ("instruction", "to", "source", "headline", "alternative", "goes_on"),
    [
        (lambda d, s, m: reg.muls(d, s, 2, m), BF16, None, "muls does not take bfloat16", "float32", True),
        (lambda d, s, m: reg.and_(d, s, s, m), np.float32, None, "and does not take float32", "uint32", True),
        (lambda d, s, m: reg.mul(d, s, s, m, MERGING), np.float32, None, "MERGING", "Select", True),
        (lambda d, s, m: reg.div(d, s, s, m, subnormals=True), np.int32, None, "this algorithm", "float32", True),
        (lambda d, s, m: reg.arange(d, 0), np.uint32, None, "arange does not take uint32", "int32", True),
        (lambda d, s, m: reg.shift_left(d, s, s, m), np.uint16, None, "counts of type uint16", "as int16", True),
        (lambda d, s, m: reg.gather(d, d, s), np.float32, np.int32, "indices of type int32", "as uint32", True),
        (lambda d, s, m: reg.interleave(d, s, d, s), np.int64, None, "64-bit elements", "RegTraitNumTwo", True),
        (reg.reduce, np.int16, None, "a sum in int16", "32-bit", True),
        (reg.squeeze, BF16, None, "squeeze does not take bfloat16", "uint16", True),
        (casting(), BF16, np.float32, "this round mode from float32 to bfloat16", "CAST_RINT or", True),
        (casting(round_mode=Round.CAST_ODD), np.int32, np.float32, "this round mode", "CAST_TRUNC", True),
        (casting(layout=Layout.UNKNOWN), np.float32, np.float16, "this layout", "ZERO or ONE", True),
        (casting(), np.int8, np.float32, "cast does not take float32 to int8", "float32 to one of bfloat16", False),
        (reg.sqrt, np.int32, None, "sqrt does not take int32", "float16, float32", False),
    ],
)
def test_an_illegal_call_names_its_alternative(instruction, to, source, headline, alternative, goes_on):
    (message,), completed = verdict(instruction, to, source)
    first, line, *_, fix = message.splitlines()
    assert (headline in first, "test_register_legality" in line, alternative in fix, completed) == (True,) * 3 + (
        goes_on,
    )


@pytest.mark.parametrize(
    ("instruction", "to", "source"),
    [
        (lambda d, s, m: reg.add(d, s, s, m, MERGING), BF16, None),
        (lambda d, s, m: reg.adds(d, s, 1, m), np.uint32, None),
        (reg.reduce, np.int32, np.int16),
        (casting(), np.float16, np.float32),
        (casting(layout=Layout.UNKNOWN, round_mode=Round.CAST_FLOOR), np.int32, np.float32),
        (casting(layout=Layout.THREE, round_mode=Round.CAST_CEIL), np.uint32, np.uint8),
    ],
)
def test_its_legal_neighbours_are_clean(instruction, to, source):
    assert verdict(instruction, to, source) == ([], True)


def test_a_cast_between_sizes_merges_at_the_destination_width():
    x, old = np.arange(64, dtype=np.float32), np.full(128, -1, np.float16)
    expected = old.copy()
    expected[:20:2] = x[:10]
    assert np.array_equal(apply(casting(merge=MERGING), old, x, lanes=10), expected)
    widened = apply(casting(merge=MERGING), x, old, lanes=20)
    assert np.array_equal(widened, [-1] * 10 + [*x[10:]])


def test_signatures_and_help_come_from_the_declarations():
    assert "Ascend C: LeakyRelu." in reg.leaky_relu.__doc__
    assert "Arch 3510: float16, float32." in reg.leaky_relu.__doc__
    assert "(dst, src, mask, block_stride=k)" in reg.load_align.__doc__
