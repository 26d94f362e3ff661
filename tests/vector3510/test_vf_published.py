"""The rewrites of the published register functions: that they are those functions, and that the model times them."""

import csv
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim.accuracy import registers
from aicore_sim.accuracy.registers.softmax import softmax_kernel
from aicore_sim.chips import load_chip
from aicore_sim.isa.reg.function import RESULT_SLOTS, FunctionWork

CHIP = load_chip("950pr")
CASES = {case.id: case for case in registers.cases()}
TABLE = Path(__file__).with_name("published_loops.csv")


def predicted(case):
    return case.predict(case.record(CHIP))[0]


@pytest.mark.parametrize(("group", "mean", "worst"), [("register_simulator", 5, 15), ("register_silicon", 10, 25)])
def test_the_quick_cases_meet_their_targets(group, mean, worst):
    chosen = [case for case in CASES.values() if case.group == group and case.quick]
    errors = [100 * abs(predicted(case) / case.figures[0].published - 1) for case in chosen]
    assert len(errors) >= 6
    assert np.mean(errors) <= mean
    assert max(errors) <= worst


def test_softmax_versions_rank_as_on_silicon():
    times = [(case.figures[0].published, predicted(case)) for case in CASES.values() if case.kernel == "softmax"]
    for (fast, ours_fast), (slow, ours_slow) in combinations(sorted(times), 2):
        assert ours_fast < ours_slow or slow <= 1.1 * fast


@pytest.mark.parametrize("case", range(6))
def test_each_softmax_version_computes_a_softmax(case):
    x = np.random.default_rng(case).normal(size=(128, 128)).astype(np.float32)
    y = np.zeros_like(x)
    sim.launch(softmax_kernel, x, y, case, chip=CHIP, checks=False)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)


def test_the_fit_finds_a_planted_parameter():
    planted = CHIP.replace({"vf.register_release": 4, "vf.loop_setup": 9})
    case = CASES["softmax.950.4"]
    figure = replace(case.figures[0], published=case.predict(case.record(planted))[0])
    fitted = registers.fit([replace(case, figures=(figure,))], CHIP)
    assert fitted["vf.loop_setup"] == 9


def published_trip(body):
    """Each step's name, and the steps whose results it reads."""
    steps, holder = [], {}
    for text in body.split(";"):
        result, op, operands, repeats = re.fullmatch(r"\s*(?:(\w+)=)?(\w+)([\w ]*?)(?: \*(\d+))?", text).groups()
        for _ in range(int(repeats or 1)):
            steps.append((op, sorted(holder[name] for name in operands.split() if name in holder)))
            holder[result] = len(steps) - 1
    return steps


def test_the_loops_are_the_published_ones():
    rows = list(csv.DictReader(TABLE.read_text(encoding="utf-8").splitlines()))
    assert len(rows) == sum(case.group == "register_simulator" for case in CASES.values())
    for row in rows:
        case = CASES[row["id"]]
        assert case.figures[0].published == float(row["cycles"])
        if not case.quick:
            continue
        (body,) = [t.work.body for t in case.record(CHIP).templates if isinstance(t.work, FunctionWork)]
        expected = published_trip(row["body"])
        assert len(body.order) == 1 + int(row["trips"]) * len(expected)  # the mask comes first
        assert max(loop.unroll for loop in body.loops) == int(row["unroll"])
        trip = [
            (body.steps[number].op.removesuffix("_align"), sorted(int(p) - 1 for p in sources // RESULT_SLOTS if p > 0))
            for number, sources in zip(body.order[1 : 1 + len(expected)], body.sources[1:], strict=False)
        ]
        assert trip == expected, row["id"]
