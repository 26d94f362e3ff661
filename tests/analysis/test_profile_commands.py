import json
import sys

import pytest

from aicore_sim.cli.main import main


@pytest.fixture
def command(monkeypatch, capfd, tmp_path, example):
    monkeypatch.chdir(tmp_path)
    for name in ("queues", "deadlock"):
        example(name).save(f"{name}.run")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["aicore-sim", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run


def test_profile_writes_its_folder_and_diff_reads_it(command, tmp_path):
    stale = tmp_path / "out/core9.veccore0/core9.veccore0_code_exe.csv"
    stale.parent.mkdir(parents=True)
    stale.touch()
    status, out, _ = command("profile atanh --shape 4096 --cores 2 --out out")
    assert status == 0 and "The bound is" in out and "Top lines" in out
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        *("report.html", "trace.json", "profile.run", "core0.veccore0", "core0.veccore1"),
        *("OpBasicInfo.csv", "PipeUtilization.csv", "ResourceConflictRatio.csv"),
    }
    status, out, _ = command("diff out queues.run --json")
    assert status == 0 and "a ran on 2 cores and b on 3." in json.loads(out)["reasons"]
    status, out, _ = command("diff out/PipeUtilization.csv out --out both.svg")
    assert status == 0 and "as long as a" in out and (tmp_path / "both.svg").exists()


def test_profile_as_json(command, example):
    status, out, _ = command("profile queues.run --json --top 2 --without bank-conflict")
    (profile,) = json.loads(out)["runs"]
    assert status == 0 and len(profile["lines"]) == 2
    assert profile["without"]["cycles"] < profile["cycles"] == example("queues").cycles
    assert "bank-conflict" in [change["cause"] for change in profile["verdict"]["changes"]]


def test_a_failed_run_is_shown_and_exits_1(command, tmp_path):
    status, out, _ = command("profile deadlock.run")
    assert status == 1 and "error[deadlock]" in out
    status, out, _ = command("plot deadlock.run --core 1 --window 0:1,000")
    assert status == 1 and "error[deadlock]" in out and (tmp_path / "timeline.png").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("profile missing.run", "missing.run"),
        ("profile queues.run --without luck", "'luck' is not a cause"),
        ("profile queues.run --out deadlock.run", "takes a folder"),
        ("plot queues.run --chart pie", "no chart 'pie'"),
        ("plot queues.run --out chart.gif", ".png, .svg or .pdf"),
        ("plot queues.run --window soon", "1000:5000"),
        ("plot queues.run --chart stalls --core 0", "only to the timeline"),
        ("diff queues.run missing.csv", "missing.csv"),
        ("diff queues.run .", "0 PipeUtilization.csv files"),
    ],
)
def test_bad_input_exits_2(command, line, message):
    status, out, err = command(line)
    assert (status, out) == (2, "") and message in err
