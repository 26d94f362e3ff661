"""The commands, given an operator's folder."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim.cli.main import main

HEADS = Path(__file__).parent / "folders/library/index/heads"
EXAMPLE = Path(__file__).parents[2] / "examples/add_rms_norm"
REFERENCE = ("--reference", EXAMPLE / "reference.py")
SMALL = (EXAMPLE, "x1=4xN", "x2=4xN", "gamma=N")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    def run(*words):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["aicore-sim", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        return ended.value.code or 0, printed.out + printed.err * ("--json" not in words)

    return run


@pytest.mark.parametrize("name", ["run", "profile", "sweep"])
def test_with_no_inputs_a_command_lists_what_the_operator_takes(command, name):
    status, text = command(name, HEADS)
    assert status == 0
    assert "bias: float32, int32; optional" in text and "scale: int; default 1" in text
    assert "add: x=SHAPE[:DTYPE] size=[VALUES]" in text
    listed = json.loads(command(name, HEADS, "--json")[1])["operator"]
    assert listed["inputs"][0] == {"name": "x", "kind": "dynamic", "dtypes": ["float32", "int32"]}


def test_run_takes_shapes_checks_against_a_reference_and_shows_the_tiling(command):
    status, text = command("run", *SMALL, "N=48", "epsilon=0.5", "tiling.buffers=1", *REFERENCE)
    assert status == 0
    assert "tiling_key=1 block_dim=4 rows=4 columns=48 rowsPerCore=1 buffers=1 epsilon=0.5" in text
    assert "result: within the tolerance of the reference" in text
    status, text = command("profile", *SMALL, "N=48", "tiling.meanFactor=1", *REFERENCE)
    assert status == 1 and "WRONG RESULT" in text and "row_helpers.h" in text


def test_run_takes_files_lists_and_values_and_writes_the_outputs(command, tmp_path):
    x = np.arange(16, dtype=np.float32)
    np.save(tmp_path / "x.npy", x)
    (x[:8] + 1).tofile(tmp_path / "bias.bin")
    np.save(tmp_path / "y.npy", x[:8] * 17 + 1)
    words = (HEADS, "x=x.npy+32:5..5", "bias=bias.bin", "size=[8]", "scale=16", "--out", "out")
    assert command("run", *words, "--expect", "y[0]=y.npy")[0] == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out/y[1].npy"), x[:8] + 81)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("x=16", "size=1"), "the values of size steer the tiling, so give them"),
        (("x=16xM", "size=[8]"), "'16xM' is no file, shape"),
        (("x=16", "size=[8]", "M=3"), "no shape names the size M"),
        (("x=16", "size=[8]", "scael=2"), "did you mean scale?"),
        (("x=16:f16", "size=[8]"), "does not take float16 for x: float32, int32"),
        (("x=absent.npy", "size=[8]"), "absent.npy: No such file"),
        (("16",), "give each argument once, as NAME=VALUE"),
        (("x=16", "--tile", "3"), "--tile does not apply to a folder"),
        (("x=16", "size=[8]", "--reference", "absent.py"), "absent.py is no file"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(command, words, message):
    status, text = command("run", HEADS, *words)
    assert status == 2 and message in text


def test_a_sweep_varies_sizes_and_tiling_fields_and_never_picks_a_wrong_row(command):
    axes = ("N=32,48", "tiling.rowsPerCore=1,4", "tiling.block_dim=1")  # one core with one row leaves three out
    status, text = command("sweep", *SMALL, *axes, *REFERENCE, "--workers", 1, "--json")
    rows = json.loads(text)["rows"]
    assert status == 0
    assert [(row["N"], row["correct"], row["best"]) for row in rows] == [
        (size, right, right) for size in (32, 48) for right in (False, True)
    ]


def test_a_sweep_with_no_reference_does_not_call_a_row_correct():
    grid = {"x1": [(2, 32)], "x2": [(2, 32)], "gamma": 32, "cores": [1, 2]}
    table = sim.sweep.sweep(sim.load_op(EXAMPLE), grid, workers=1, progress=False)
    assert table["status"].tolist() == ["ok", "ok"] and table["correct"].isna().all()
