"""Follow docs/tutorial.md from top to bottom: apply its patches, run its commands, and find what it quotes."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aicore_sim import analysis
from aicore_sim.cli.main import main
from aicore_sim.record.run import Run

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL | re.MULTILINE)


def apply(patch):
    head, *lines = patch.splitlines(True)
    path = Path(head.removeprefix("--- ").strip())
    before, after = ("".join(line[1:] for line in lines if line[0] in kept) for kept in (" -", " +"))
    assert path.read_text().count(before) == 1
    path.write_text(path.read_text().replace(before, after))


def without_figures(text):
    """Cycles move with the timing model. The words and the source lines must not."""
    return " ".join(re.sub(r"(?<![:\w.])[-+]?\d[\d,.]*(e[-+]\d+)?", "#", text).split())


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++ on PATH")
def test_the_tutorial(tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples/add_rms_norm", tmp_path / "norm")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("aicore_sim.analysis.report.page.CHARTS", {})  # tested elsewhere, and slow
    statuses, printed = [], ""
    for language, text in BLOCKS:
        if language == "diff":
            apply(text)
        elif language == "python":
            Path("test_norm.py").write_text(text)
        elif language == "text":
            for quoted in re.split(r"(?m)^ *\.\.\.$", text):
                assert without_figures(quoted) in without_figures(printed)
        elif text.startswith("aicore-sim"):
            for line in text.splitlines():
                monkeypatch.setattr(sys, "argv", shlex.split(line))
                with pytest.raises(SystemExit) as stop:
                    main()
                statuses.append(stop.value.code or 0)
            printed = capfd.readouterr().out
        else:
            subprocess.run(text.replace("python", shlex.quote(sys.executable)), shell=True, check=True)
    assert statuses == [1, 1, 0, 0, 0] and Path("cycles/norm_96x4096.json").is_file()

    before, after = (Run.load(f"{name}/profile.run") for name in ("before", "after"))
    best = analysis.verdict(before).changes[0]
    assert best.cause == "scalar-read" and not after.findings
    assert 0.95 * best.after <= after.cycles < 0.9 * before.cycles
