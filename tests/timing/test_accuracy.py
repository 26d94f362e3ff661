"""The error guard, and the machinery that scores and fits."""

import csv
import dataclasses
import functools
import tomllib
from pathlib import Path

import numpy as np
import pytest

from aicore_sim import launcher
from aicore_sim.accuracy import least_squares, registers, score, stored_fit
from aicore_sim.accuracy.case import Case, Figure
from aicore_sim.accuracy.catalogue import all_cases, select_cases
from aicore_sim.accuracy.causes import likely_cause
from aicore_sim.accuracy.fit import StageFit
from aicore_sim.accuracy.kernels import add, read
from aicore_sim.accuracy.unknowns import STAGES
from aicore_sim.chips import load_chip

MEASUREMENTS = Path(__file__).parents[3] / "shared" / "measurements"


@pytest.fixture(scope="module")
def quick():
    return [result for case in select_cases(quick=True) for result in score.results_of(case, score.record(case))]


def test_the_quick_subset_meets_every_target(quick):
    summaries = [summary for summary in score.summarise(quick) if summary.target.mean]
    assert len(summaries) == 7
    assert [summary for summary in summaries if not summary.met] == []


def test_the_quick_probes_stay_close(quick):
    (probes,) = [summary for summary in score.summarise(quick) if summary.target.mean is None]
    assert probes.mean < 0.08
    assert probes.worst < 0.2


def test_the_quick_subset_is_ranked_as_on_silicon(quick):
    pairs = score.ranked_pairs(quick)
    assert len(pairs) > 30
    assert score.misranked(pairs) == []


def test_every_miss_has_a_cause(quick):
    assert [result.case.id for result in quick if result.missed and not likely_cause(result)] == []


def test_the_guard_notices_a_wrong_chip():
    (case,) = select_cases(["read.a2a3.3"])
    results = score.results_of(case, case.record(load_chip("910b1").replace({"hbm.bandwidth": 3000})))
    assert not any(summary.met for summary in score.summarise(results))


def result(name, published, predicted):
    figure = Figure("task", published, "us")
    return score.Result(Case(name, "k", "910b1", "kernel", "silicon", "", (figure,), None), figure, predicted)


def test_only_cases_over_ten_percent_apart_are_ranked():
    a, b, c = result("a", 100, 120), result("b", 109, 100), result("c", 115, 110)
    assert score.ranked_pairs([a, b, c]) == [(a, c)]
    assert score.misranked([(a, c), (b, c)]) == [(a, c)]


def test_a_summary_holds_both_the_mean_and_the_worst_error():
    exact = [result(str(number), 100, 100) for number in range(3)]
    (summary,) = score.summarise([*exact, result("far", 100, 70)])
    assert (summary.mean, summary.worst, summary.met) == (pytest.approx(0.075), pytest.approx(0.3), False)


def test_scaled_down_cases_agree_with_larger_ones():
    chip = load_chip("910b1")
    scalar, small = select_cases(["add.a2.0", "read.a2a3.1"])
    larger = {
        scalar: (2, functools.partial(add.record, add.tunings(48, 16384, 32768)[0], 2 * add.SIDE // scalar.scale)),
        small: (
            2,
            functools.partial(read.record, read.Scan(2 * read.SIDE // small.scale, read.SIDE, (1, 64), read.own_rows)),
        ),
    }
    for case, (times, record) in larger.items():
        twice = dataclasses.replace(case, scale=case.scale / times)
        assert twice.predict(record(chip))[0] == pytest.approx(case.predict(case.record(chip))[0], rel=0.02)


@pytest.mark.parametrize("number", [1, 3, 4])
def test_the_add_program_adds(number):
    tuning = dataclasses.replace(add.tunings(2, 16384, 32768)[number], cores=2)
    x, y = np.random.default_rng(0).normal(size=(2, 9, add.SIDE)).astype(np.float16)
    z = np.zeros_like(x)
    launcher.launch(add.add_kernel, x, y, z, 9, tuning, cores=2)
    np.testing.assert_array_equal(z, x + y)


@pytest.mark.parametrize("stage", STAGES[:2])
def test_the_fit_reproduces_the_vector_pipe_of_the_chip_file(stage):
    cases = select_cases(["instruction", "bank2201"])
    fitted = StageFit(stage, cases).solve({})
    assert fitted == {key: stored_fit.stored_value(*key) for key in fitted}


def test_the_fit_finds_what_the_data_decide_and_keeps_the_prior_elsewhere():
    def residuals(point):
        return np.array([10 * (point[0] - 3)] * 3 + [10 * (point[0] - 30)])  # the last is an outlier

    prior = np.array([0.0, 7.0])
    slope = least_squares.slopes(residuals, prior)
    assert least_squares.descend(residuals, prior, slope, prior, np.zeros(2), 3) == pytest.approx([3, 7], abs=0.05)


def test_writing_a_fit_changes_only_its_values():
    text = '[a]\nx = { value = 1, unit = "u" }\n\n[b]\nxx = { value = 2 , unit = "u" }\nx = { value = 3, unit = "u" }\n'
    assert stored_fit.with_values(text, {"b.x": 0.25}) == text.replace("3", "0.25")
    with pytest.raises(ValueError, match=r"a\.xx"):
        stored_fit.with_values(text, {"a.xx": 1})


def test_a_parents_value_reaches_a_chip_unless_it_sets_its_own():
    chip = stored_fit.chip_with("910b3", {("910b1", "hbm.bandwidth"): 7, ("910b1", "dma.hit_latency"): 9})
    assert (chip["hbm.bandwidth"], chip["dma.hit_latency"]) == (load_chip("910b3")["hbm.bandwidth"], 9)


def test_what_the_fit_sets_is_labelled_fitted():
    keys = [(unknown.file, unknown.name) for stage in STAGES for unknown in stage.unknowns]
    keys += [("950pr", name) for name in registers.PARAMETERS]
    assert {load_chip(file).parameters[name].status for file, name in keys} == {"fitted"}


def test_every_scored_kernel_has_a_fit_without_it():
    assert set(stored_fit.left_out()) == {case.kernel for case in all_cases() if score.has_target(case)}


def test_every_published_figure_has_a_program():
    table = tomllib.loads((Path(score.__file__).parent / "published.toml").read_text(encoding="utf-8"))
    assert {name for source in table["source"] for name in source["cases"]} <= {case.id for case in all_cases()}


@pytest.mark.skipif(not MEASUREMENTS.is_dir(), reason="the collected measurements are not beside this checkout")
def test_no_measured_kernel_is_dropped_or_miscopied():
    with (MEASUREMENTS / "kernels.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "silicon"]
    cases = {case.id: case for case in all_cases()}
    columns = {"task": "task_us", "vector": "vec_us", "mte2": "mte2_us", "mte3": "mte3_us"}
    for row in rows:
        if row["kernel"] not in ("div_i64", "floor_mod", "read_c", "add_c"):
            carried = {figure.measure: figure.published for figure in cases[row["id"]].figures}
            assert {
                measure: float(row[name]) for measure, name in columns.items() if row[name]
            }.items() <= carried.items()
