import numpy as np
import pytest
from faulty_kernels import launch, marks

import aicore_sim as sim
from aicore_sim import analysis, programs


def test_a_right_output_has_no_rows():
    run, _, y = launch(history=False)
    assert analysis.mismatches(run, {"y": y}).empty


@pytest.mark.parametrize(
    ("fault", "pattern", "counts"),
    [
        ("tail", "tail: the last 16 elements of a row", {0: 64, 1: 64, 2: 64}),
        ("core", "one core", {1: 640}),
        ("blocks", "every 4th block of 8 elements", {0: 160, 1: 160, 2: 160}),
    ],
)
def test_wrong_elements_are_grouped_by_store_and_core_in_a_saved_run_too(tmp_path, fault, pattern, counts):
    run, _, y = launch(fault, history=False)
    run.save(tmp_path / "a.run")
    table = analysis.mismatches(sim.Run.load(tmp_path / "a.run"), {"y": y}, rtol=1e-5, atol=0)
    assert dict(zip(table.core, table["count"], strict=True)) == counts
    assert set(marks(table)) == {"store"} and all(pattern in each for each in table.pattern)


def test_a_rounding_fault_is_called_one_and_a_tolerance_allows_it():
    run, _, y = launch("ceil")
    assert all(each.startswith("rounding only") for each in analysis.mismatches(run, {"y": y}).pattern)
    assert analysis.mismatches(run, {"y": y}, rtol=2**-10).empty


def test_elements_that_nothing_wrote_have_no_line():
    run, _, y = launch("skip")
    (row,) = analysis.mismatches(run, {"y": y}, atol=0).to_dict("records")
    assert (row["count"], row["core"], row["line"], row["where"]) == (160, -1, 0, "y[11, 0:160]")
    assert row["pattern"] == "never written, tail: the last 160 elements"


def test_an_operators_output_is_found_by_its_own_name_and_shape():
    x = np.random.default_rng(0).normal(size=(6, 7, 40)).astype(np.float32)
    run, expected = programs.argmax(x, -1), x.argmax(-1)
    expected[4, 2] += 3
    assert analysis.mismatches(run, {"y": expected})["index"].tolist() == [(4, 2)]


@pytest.mark.parametrize(
    ("expected", "cause"),
    [({"z": np.ones(3)}, "its outputs are y"), ({"y": np.ones((160, 12))}, "has shape"), ({"y": "text"}, "numbers")],
)
def test_a_bad_reference_is_named(expected, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        analysis.mismatches(launch()[0], expected)
