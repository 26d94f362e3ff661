"""The error guard, and the machinery that scores and fits."""

import dataclasses
import functools
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import scipy.special

from aicore_sim import launcher
from aicore_sim.accuracy import least_squares, registers, score, stored_fit
from aicore_sim.accuracy.case import Case, Figure, Scale
from aicore_sim.accuracy.catalogue import all_cases, runnable, select_cases
from aicore_sim.accuracy.causes import likely_cause
from aicore_sim.accuracy.fit import StageFit
from aicore_sim.accuracy.kernels import add, read
from aicore_sim.accuracy.small import launches, softmax
from aicore_sim.accuracy.unknowns import STAGES, Stage, Unknown
from aicore_sim.chips import load_chip
from aicore_sim.machine.expected_error import expected_error
from aicore_sim.record.caches import Caches

needs_compiler = pytest.mark.skipif(shutil.which("g++") is None, reason="running Ascend C needs g++")


@pytest.fixture(scope="module")
def quick():
    return [
        result for case in runnable(select_cases(quick=True)) for result in score.results_of(case, score.record(case))
    ]


def test_the_quick_subset_meets_every_target(quick):
    summaries = [summary for summary in score.summarise(quick) if summary.target.mean]
    assert len(summaries) == 9
    assert [summary for summary in summaries if not summary.met] == []


def test_the_quick_probes_stay_close(quick):
    (probes,) = [summary for summary in score.summarise(quick) if summary.target.name == "Memory probes"]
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
        scalar: (2, functools.partial(add.record, add.tunings(48, 16384, 32768)[0], 2 * add.SIDE // scalar.scale.mean)),
        small: (
            2,
            functools.partial(
                read.record, read.Scan(2 * read.SIDE // small.scale.mean, read.SIDE, (1, 64), read.own_rows)
            ),
        ),
    }
    for case, (times, record) in larger.items():
        twice = dataclasses.replace(case, scale=Scale(case.scale.mean / times, case.scale.slowest / times))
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
    for ceiling, best in ((99, 3), (2, 2)):
        search = least_squares.Search(prior, np.zeros(2), np.array([ceiling, 99]), pull=0.05)
        assert search.descend(residuals, prior, slope, 3) == pytest.approx([best, 7], abs=0.05)


def test_writing_a_fit_changes_only_its_values():
    text = '[a]\nx = { value = 1, unit = "u" }\n\n[b]\nxx = { value = 2 , unit = "u" }\nx = { value = 3, unit = "u" }\n'
    assert stored_fit.with_values(text, {"b.x": 0.25}) == text.replace("3", "0.25")
    with pytest.raises(ValueError, match=r"a\.xx"):
        stored_fit.with_values(text, {"a.xx": 1})


def test_a_parents_value_reaches_a_chip_unless_it_sets_its_own():
    chip = stored_fit.chip_with("910b3", {("910b1", "hbm.bandwidth"): 7, ("910b1", "dma.hit_latency"): 9})
    assert (chip["hbm.bandwidth"], chip["dma.hit_latency"]) == (load_chip("910b3")["hbm.bandwidth"], 9)


def test_exactly_what_the_fit_sets_is_labelled_fitted():
    keys = {(unknown.file, unknown.name) for stage in STAGES for unknown in stage.unknowns}
    keys |= {("arch3510", name) for name in registers.PARAMETERS}
    for chip in ("910b1", "950pr"):
        labelled = {name for name, each in load_chip(chip).parameters.items() if each.status == "fitted"}
        assert labelled == {name for file, name in keys if file in stored_fit.FILES_OF[chip]}


def test_a_fit_without_a_kernel_forgets_what_only_that_kernel_shows():
    cases = select_cases(["empty", "chase"])
    stage = Stage(
        (Unknown("910b1", "launch.task_per_core", 5, 4), Unknown("910b1", "dma.miss_latency", 150, 10)),
        lambda *_: True,
        pull=0.05,
    )
    fitter = StageFit(stage, cases)
    full, without = fitter.solve({}), fitter.solve({}, "empty")
    assert full["910b1", "launch.task_per_core"] > 15
    assert without == pytest.approx({**full, ("910b1", "launch.task_per_core"): 5}, rel=0.01)


def test_every_scored_kernel_has_a_fit_without_it():
    assert set(stored_fit.left_out()) == {case.kernel for case in all_cases() if score.has_target(case)}


def test_every_published_figure_has_a_program():
    table = tomllib.loads((Path(score.__file__).parent / "published.toml").read_text(encoding="utf-8"))
    assert {name for source in table["source"] for name in source["cases"]} <= {case.id for case in all_cases()}


def test_small_kernels_weigh_equally_however_many_sizes_they_have():
    results = [result("a", 100, 100)] * 3 + [result("b", 100, 120)]
    results[-1] = dataclasses.replace(results[-1], case=dataclasses.replace(results[-1].case, kernel="other"))
    assert score.mean_and_worst(results, by_kernel=True) == pytest.approx((0.1, 0.2))


def test_the_quick_small_kernels_meet_their_target_when_left_out():
    cases = [case for case in runnable(select_cases(quick=True)) if case.group == "small_kernel"]
    results = [result for case in cases for result in score.results_left_out(case, score.record(case))]
    (tasks,) = [summary for summary in score.summarise(results) if summary.target is score.SMALL_TASKS]
    assert tasks.within(*score.SMALL_TASKS.left_out)


@needs_compiler
@pytest.mark.parametrize(
    ("name", "units", "reference"),
    [
        ("relu", 3, lambda x: np.maximum(x, 0)),
        ("add4", 3, lambda a, b, c, d: a + b + c + d),
        ("div", 1, lambda x, below: x / np.repeat(below, launches.DIVIDED_WIDTH)),
        ("equal", 1, np.equal),
        ("expand", 45, lambda x: np.repeat(x, launches.EXPANDED_WIDTH)),
    ],
)
def test_the_queued_kernels_compute_what_was_measured(name, units, reference):
    rng = np.random.default_rng(0)
    given, cores = launches.arguments(name, units, lambda count: rng.choice(np.float16([-2, 0.5, 3]), count))
    run = launcher.launch(launches.kernel(name), *given, chip="910b4", cores=cores, checks=False)
    *inputs, output, _ = given
    np.testing.assert_array_equal(output, reference(*inputs))
    assert expected_error(run).kind.startswith("scalar-bound" if name == "equal" else "small")


@pytest.mark.parametrize("tuning", softmax.TUNINGS)
def test_each_softmax_tuning_is_a_softmax(tuning):
    x = np.random.default_rng(0).normal(size=(softmax.CORE_ROWS, softmax.WIDTH)).astype(np.float32)
    y = np.zeros_like(x)
    launcher.launch(softmax.softmax_kernel, x, y, tuning, chip="950pr", checks=False)
    np.testing.assert_allclose(y, scipy.special.softmax(x, axis=1), rtol=1e-5)


@needs_compiler
def test_a_pair_of_registers_divides_faster_than_one_as_on_silicon():
    one, pair = (score.record(case).task_us for case in select_cases(["div_i64"]))
    assert one / pair == pytest.approx(1.47, rel=0.05)


def test_every_kind_of_run_has_an_error_to_expect():
    run = score.record(select_cases(["empty.2"])[0])
    runs = [
        dataclasses.replace(run, chip=load_chip(chip), cycles=cycles, caches=Caches(state))
        for chip in ("910b2", "950pr")
        for cycles in (3000, 10**6)
        for state in ("first", "cold")
    ]
    errors = [expected_error(each) for each in runs]
    assert len({error.kind for error in errors}) == 5
    assert all(0 < error.mean <= error.worst for error in errors)
    assert ["uncalibrated" in str(error) for error in errors] == [True] * 4 + [False] * 4
