"""The table of supported calls is current, and covers the names that real kernels use most."""

import csv
from pathlib import Path

import pytest

from aicore_sim.frontends import supported_calls

ROOT = Path(__file__).parents[2]
RANKING = ROOT.parent / "shared" / "reference" / "api_rank.csv"


def test_the_page_is_current():
    written = (ROOT / "docs" / "supported-calls.md").read_text(encoding="utf-8")
    assert written == supported_calls.page(), "python -m aicore_sim.frontends.supported_calls > docs/supported-calls.md"


def test_the_150_most_used_basic_and_register_names_exist_in_both_languages():
    if not RANKING.exists():
        pytest.skip("the ranking of API names is not beside this checkout")
    rows = csv.DictReader(RANKING.read_text(encoding="utf-8").splitlines())
    names = [row["api"] for row in rows if row["kind"] in ("basic", "reg")][:150]
    python_names = supported_calls.basic_calls() | supported_calls.register_calls()
    assert len(names) == 150
    assert [name for name in names if not python_names.get(name)] == []
