import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def golden_cases():
    path = Path(__file__).with_name("golden_cases.json")
    return {case["id"]: case for case in json.loads(path.read_text(encoding="utf-8"))["cases"]}


@pytest.fixture
def command(tmp_path):
    """Run aicore-sim in a scratch folder, as a user would."""

    def run(*arguments):
        words = [sys.executable, "-m", "aicore_sim", *map(os.fspath, arguments)]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert "Traceback" not in done.stdout + done.stderr
        return done

    return run
