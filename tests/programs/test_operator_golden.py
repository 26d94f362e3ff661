"""The operators' worked cases from the vendors' manuals and reference code."""

import json
from pathlib import Path

import numpy as np
import pytest

from aicore_sim import programs

GOLDEN = Path(__file__).parents[1] / "golden_cases.json"
both = pytest.mark.parametrize(("chip", "arch"), [("910b1", "2201"), ("950pr", "3510")])


def case(name):
    return next(found for found in json.loads(GOLDEN.read_text("utf-8"))["cases"] if found["id"] == name)


def given(worked, key="src"):
    return np.array(worked["inputs"][key], float).astype(worked["dtype"].partition("->")[0])


def assert_matches(actual, expected, worked):
    tolerance = {} if worked["tolerance"] == "exact" else worked["tolerance"]
    np.testing.assert_allclose(actual, np.array(expected, float), tolerance.get("rtol", 0), tolerance.get("atol", 0))


@both
def test_logsoftmax_printed_example(chip, arch):
    worked = case("logsoftmax_doc_8x8")
    outputs, expected = programs.logsoftmax(given(worked), chip=chip).outputs, worked["expected"]
    if arch == "3510":  # exp(-90) is subnormal, and flushed there
        expected["dst"][0][0] = "-inf"
    for name, key in (("y", "dst"), ("sum", "sum"), ("max", "max")):
        assert_matches(outputs[name], expected[key], worked)


@both
def test_logsoftmax_underflow(chip, arch):
    worked = case("logsoftmax_underflow")
    assert_matches(
        programs.logsoftmax(given(worked), chip=chip).outputs["y"], worked["expected"][f"dst@{arch}"], worked
    )


@both
@pytest.mark.parametrize("name", ["atanh_doc", "atanh_cancellation"])
def test_atanh(chip, arch, name):
    worked = case(name)
    assert_matches(programs.atanh(given(worked), chip=chip).outputs["y"], worked["expected"]["dst"], worked)


@both
@pytest.mark.parametrize("in_place", [False, True])
def test_abs_extend(chip, arch, in_place):
    worked = case("absextend_int32")
    assert programs.abs_extend(given(worked), in_place, chip=chip).outputs["y"].tolist() == worked["expected"]["dst"]


@both
@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize("name", ["acl_qasymm8", "acl_qasymm8_signed", "acl_f32_beta_axis1"])
def test_softmax(chip, arch, is_log, name):
    worked = case(name)
    params = worked["params"]
    arguments = params["beta"], params.get("numpyAxis", -1), is_log, params.get("scale"), params.get("offset", 0)
    y = programs.softmax(given(worked), *arguments, chip=chip).outputs["y"]
    assert_matches(y, worked["expected"]["log_softmax" if is_log else "softmax"], worked)


@both
def test_argmax(chip, arch):
    worked = case("argmax_ties_nan_zero")
    y = programs.argmax(given(worked, "x"), **worked["params"], chip=chip).outputs["y"]
    assert (y.dtype, y.tolist()) == (np.int32, worked["expected"]["y"])
