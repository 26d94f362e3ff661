"""What a user installs is whole, and runs away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = {"aicore_sim": "aicore_sim", "programs": "aicore_sim/programs", "analysis": "aicore_sim/analysis"}
OPERATORS = """
import sys, aicore_sim
from aicore_sim.programs.registry import OPERATORS
assert aicore_sim.programs.__file__.startswith(sys.argv[1])
for operator in OPERATORS.values():
    for chip in ("910b1", "950pr"):
        x = operator.generate((3, 70))
        assert operator.check(x, operator.run(x, chip=chip).outputs).ok
"""


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.mark.skipif(not shutil.which("git"), reason="git is missing")
def test_a_wheel_built_from_a_git_url_holds_every_file_and_runs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        subprocess.run(["git", *words], cwd=source, check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", f"git+{source.as_uri()}"], cwd=tmp_path, check=True
    )
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-compile", "--target", site, *tmp_path.glob("*.whl")], check=True
    )

    for name, installed in FOLDERS.items():
        assert files(source / name) - files(site / installed) == set()
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", OPERATORS, str(site)], cwd=tmp_path, env=environment, check=True)


def test_help_imports_nothing_heavy():
    script = "import sys, aicore_sim.cli.main; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "matplotlib", "simpy"}.intersection(modules)
