"""Follow docs/tutorial.md: run its script, then apply each of its patches in turn."""

import re
import runpy
from pathlib import Path

import pytest

from aicore_sim import analysis, launcher

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", TUTORIAL.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def patched(source, patch):
    before, after = ("".join(line[1:] for line in patch.splitlines(True) if line[0] in kept) for kept in (" -", " +"))
    assert source.count(before) == 1
    return source.replace(before, after)


def profiled(source, folder):
    """The script checks its own numbers."""
    script, runs = folder / "swiglu.py", []
    script.write_text(source)
    with launcher.observed(runs.append):
        runpy.run_path(str(script))
    assert not runs[0].findings
    return analysis.verdict(runs[0])


def test_following_the_advice_reaches_the_bound(tmp_path):
    (source,) = blocks("python")
    first = verdict = profiled(source, tmp_path)
    for advice, patch in zip(blocks("text")[:-1], blocks("diff"), strict=True):
        cause = re.search(r"1\. \[([\w-]+)\]", advice)[1]
        (change,) = [change for change in verdict.changes if change.cause == cause]
        source = patched(source, patch)
        verdict = profiled(source, tmp_path)
        assert verdict.cycles < change.before
        if change.basis == "estimate":
            assert verdict.cycles == pytest.approx(change.after, rel=0.05)
    assert verdict.cycles < first.cycles / 10
    assert verdict.cycles < 1.2 * verdict.bound_cycles
