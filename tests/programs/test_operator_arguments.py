"""Bad arguments, the ArgMax dispatch table, and the registry's own checking."""

import re

import numpy as np
import pytest
from program_helpers import checked_run

from aicore_sim import analysis, programs
from aicore_sim.programs.registry import OPERATORS

FLOATS = np.ones((4, 8), np.float32)
BYTES = np.ones((4, 8), np.int8)


@pytest.mark.parametrize(
    ("name", "x", "arguments", "error", "words"),
    [
        ("atanh", FLOATS.astype(np.float64), {}, TypeError, "not float64"),
        ("atanh", "text", {}, TypeError, "not str"),
        ("abs_extend", BYTES, {}, TypeError, "not int8"),
        ("argmax", FLOATS > 0, {"dim": 0}, TypeError, "not bool"),
        ("atanh", np.ma.masked_array(FLOATS), {}, TypeError, "mask"),
        ("logsoftmax", FLOATS, {"layout": "NHWC"}, ValueError, "layout"),
        ("softmax", FLOATS, {"axis": 2}, ValueError, "axes -2 to 1"),
        ("softmax", FLOATS, {"axis": 1.0}, TypeError, "axis"),
        ("softmax", FLOATS, {"beta": np.nan}, ValueError, "beta"),
        ("softmax", FLOATS, {"scale": 0.5}, ValueError, "uint8 or int8"),
        ("softmax", BYTES, {}, ValueError, "give its scale"),
        ("softmax", BYTES, {"scale": 0}, ValueError, "above zero"),
        ("argmax", FLOATS, {"dim": -3}, ValueError, "dim is -3"),
        ("argmax", FLOATS, {"dim": 0, "keepdim": "no"}, TypeError, "keepdim"),
        ("atanh", FLOATS, {"chip": "911"}, ValueError, "no chip"),
        ("atanh", FLOATS, {"chip": "310p"}, ValueError, "runs only argmax"),
        ("atanh", FLOATS, {"cores": 0}, ValueError, "cores"),
        ("atanh", FLOATS, {"cores": 49}, ValueError, "from 1 to 48"),
        ("atanh", FLOATS, {"tile": 0}, ValueError, "tile"),
        ("atanh", FLOATS, {"buffers": 0}, ValueError, "buffers"),
        ("atanh", FLOATS, {"tiles": 64}, TypeError, "tiles"),
    ],
)
def test_a_bad_argument_is_named(name, x, arguments, error, words):
    with pytest.raises(error, match=words):
        getattr(programs, name)(x, **arguments)


@pytest.mark.parametrize("name", OPERATORS)
def test_an_oversized_tile_is_refused_with_the_largest_that_works(name):
    x = OPERATORS[name].generate((2, 30000))
    with pytest.raises(ValueError, match="at most tile=") as refusal:
        OPERATORS[name].run(x, tile=1 << 20)
    largest = int(re.search(r"at most tile=(\d+)", str(refusal.value))[1])
    checked_run(name, x, tile=largest)
    with pytest.raises(ValueError, match="does not fit"):
        OPERATORS[name].run(x, tile=largest + 1)


@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("softmax", "float16", {"tile": 23504, "buffers": 1}),
        ("softmax", "uint8", {"tile": 25376, "buffers": 1, "chip": "950pr", "scale": 0.1, "is_log": True}),
        ("logsoftmax", "float32", {"tile": 12688, "chip": "950pr"}),
        ("atanh", "float32", {"tile": 9416}),
        ("abs_extend", "float16", {"tile": 47088, "in_place": True}),
    ],
)
def test_the_largest_tiles_of_the_first_release_still_run(name, dtype, options):
    checked_run(name, OPERATORS[name].generate((2, options["tile"]), dtype), cores=1, **options)


@pytest.mark.parametrize(
    ("chip", "on_ai_core"),
    [
        ("910", "float16 float32 int64"),
        ("310p", "float16 float32"),
        ("610lite", "float16 float32 int32"),
        ("910b1", "float16 float32 bfloat16 int32 int64"),
        ("910b3", "float16 float32 bfloat16 int32 int64"),
        ("950pr", "float16 float32 bfloat16 int32 int64"),
    ],
)
def test_argmax_goes_to_the_ai_cpu_for_other_dtypes(chip, on_ai_core):
    for dtype in OPERATORS["argmax"].dtypes:
        run = checked_run("argmax", OPERATORS["argmax"].generate((3, 9), dtype), dim=0, chip=chip)
        pipes = list(analysis.timeline(run)["pipe"])
        assert run.outputs["y"].dtype == np.int32
        if dtype in on_ai_core.split():
            assert "V" in pipes and "AICPU" not in pipes
        else:
            assert pipes == ["AICPU"]
            assert any("AI CPU" in note for note in run.notes)


def test_logsoftmax_says_that_it_is_base_10():
    run = programs.logsoftmax(np.zeros((1, 100), np.float32))
    np.testing.assert_allclose(run.outputs["y"], -2, rtol=1e-6)
    assert sum("base 10" in note for note in run.notes) == 1
    assert "base 10" in OPERATORS["logsoftmax"].description.lower()


@pytest.mark.parametrize(("wrong", "worst"), [(0.5, 0.5), (np.nan, np.inf), (np.inf, np.inf)])
def test_the_comparison_finds_one_wrong_element(wrong, worst):
    x = np.zeros((2, 3), np.float32)
    y = x.copy()
    y[1, 2] = wrong
    comparison = OPERATORS["atanh"].check(x, {"y": y})
    assert (comparison.ok, comparison.worst_error) == (False, worst)
    assert "1 of 6" in comparison.message and "y[1, 2]" in comparison.message


def test_the_comparison_rejects_a_missing_or_misshapen_output():
    assert not OPERATORS["atanh"].check(FLOATS * 0, {}).ok
    assert not OPERATORS["atanh"].check(FLOATS * 0, {"y": FLOATS.T * 0}).ok


def test_generated_input_depends_only_on_the_seed():
    first, again, other = (OPERATORS["argmax"].generate((5, 5), "bfloat16", seed) for seed in (1, 1, 2))
    assert first.tobytes() == again.tobytes() != other.tobytes()
    with pytest.raises(ValueError, match="negative"):
        OPERATORS["argmax"].generate((-1,))
    with pytest.raises(TypeError, match="not int32"):
        OPERATORS["atanh"].generate((1,), "int32")
