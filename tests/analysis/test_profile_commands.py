import json
import sys

import pytest

from aicore_sim.analysis.report import page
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
        return stop.value.code or 0, *capfd.readouterr()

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


SCRIPT = """import sys
import planted_kernels
for chunks in sys.argv[1:]:
    planted_kernels.run_rows_or_chunks(int(chunks))
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "CHARTS", {})  # they take most of the time
    (tmp_path / "rows.py").write_text(SCRIPT)


def test_an_earlier_profile_goes_and_nothing_else(command, tmp_path, script):
    def listing():
        return {path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*")}

    assert command("profile rows.py --out out -- 1")[0] == 0
    single, theirs = listing(), {"notes.txt", "launch-2/trace.json.bak", "launch-7/PipeUtilization.csv"}
    assert command("profile rows.py --out out -- 1 2")[0] == 0
    assert listing() == {"launch-1", "launch-2", *(f"launch-{n}/{name}" for n in (1, 2) for name in single)}
    status, _, err = command("profile out/launch-1/profile.run --out out")
    assert status == 2 and "would overwrite the input" in err and "launch-1/profile.run" in listing()

    for name in theirs:
        (tmp_path / "out" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "out" / name).touch()
    assert command("profile rows.py --out out -- 2")[0] == 0
    assert listing() == {*single, *theirs, "launch-2", "launch-7"}


def test_more_shapes_to_prove_a_removal_on(command, script):
    def advised(line):
        status, out, _ = command(f"profile --json --needless-sync rows.py {line}")
        assert status == 0
        run = json.loads(out)["runs"][0]
        found = any("MTE3_MTE2 flag can go" in finding["message"] for finding in run["findings"])
        assert found == ("flag" in [change["cause"] for change in run["verdict"]["changes"]])
        return found

    assert advised("-- 1") and not advised("--prove-on 2 -- 1") and not advised("-- 1 2")
    command("run rows.py --save wide.run -- 2")
    assert not advised("--prove-on wide.run -- 1")
    status, _, err = command("profile atanh --shape 8 --prove-on wide.run")
    assert status == 2 and "not of the same source" in err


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
