"""`aicore-sim accuracy`, as a user runs it."""

import json

import pytest
from typer.testing import CliRunner

from aicore_sim.cli.main import app


def accuracy(*arguments):
    return CliRunner().invoke(app, ["accuracy", *map(str, arguments)], catch_exceptions=False).stdout


def test_json_holds_each_figure_with_its_source_and_the_plot_is_drawn(tmp_path):
    report = json.loads(accuracy("bank2201", "--json", "--plot", tmp_path / "a b.png"))
    row = report["results"][4]
    assert (row["case"], row["kind"], row["published"]) == ("bank2201.a2a3.5", "silicon", 135.036)
    assert "bank_conflict_ub" in row["source"]
    assert row["error"] == pytest.approx(row["predicted"] / 135.036 - 1)
    # Only these cases show the write lag, so a fit without them must miss the one that depends on it most.
    assert abs(row["error"]) < 0.01 < abs(row["left_out_error"])
    assert (tmp_path / "a b.png").read_bytes().startswith(b"\x89PNG")


def test_text_labels_what_is_scaled_unscored_and_in_sample(tmp_path):
    text = accuracy("add.a2.0", "--no-left-out", "-o", tmp_path / "a.svg")
    (vector,) = [line for line in text.splitlines() if " vector " in line]
    assert "not scored; scaled: runs 1/4096 of the size" in vector
    assert "in-sample" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["ad"], "no case 'ad'"), (["rescan", "--quick"], "quick subset"), (["-o", "plot.txt"], "must end in")],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        accuracy(*arguments)
