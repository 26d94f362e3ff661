"""What aicore_sim.testing gives a team's own tests."""

import numpy as np
import planted_kernels as kernels
import pytest

from aicore_sim.testing import assert_cycles, awkward_shapes


def test_a_baseline(tmp_path, monkeypatch):
    path, fast, slow = (
        tmp_path / "cycles/tiled.json",
        kernels.run_tiled(tiles=8),
        kernels.run_tiled(tiles=8, barrier=True),
    )
    with pytest.raises(AssertionError, match=r"no baseline at .* AICORE_SIM_UPDATE_BASELINES=1"):
        assert_cycles(fast, path)
    with monkeypatch.context() as patched:
        patched.setenv("AICORE_SIM_UPDATE_BASELINES", "1")
        assert_cycles(fast, path)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert assert_cycles(fast, path, tolerance=0) is fast

    with pytest.raises(AssertionError) as failure:
        assert_cycles(slow, path)
    said = str(failure.value)
    assert (
        f"{slow.cycles:,} cycles, {slow.cycles / fast.cycles - 1:.1%} more than its baseline of {fast.cycles:,}" in said
    )
    assert any(
        row.split()[0] == f"{slow.instructions - fast.instructions:+}" and row.endswith("instructions")
        for row in said.split("\n")
    )
    assert "# store" in said
    assert_cycles(slow, path, update=True)
    with pytest.raises(AssertionError, match=r"(?s)fewer than.*launch was x float32\[32768\] on 1 core, and is"):
        assert_cycles(kernels.run_tiled(tiles=4), path)


def test_what_a_baseline_refuses(tmp_path, example):
    other = tmp_path / "settings.json"
    other.write_text('{"mine": 1}')
    with pytest.raises(ValueError, match="not a baseline"):
        assert_cycles(example("queues"), other, update=True)
    assert other.read_text() == '{"mine": 1}'
    with pytest.raises(AssertionError, match="did not run to its end"):
        assert_cycles(example("deadlock"), tmp_path / "new.json", update=True)
    with pytest.raises(ValueError, match="share of the cycles"):
        assert_cycles(example("queues"), other, tolerance=5)


def test_awkward_lengths():
    lengths = [length for (length,) in awkward_shapes(tile=1000, cores=4, dtype=np.float16)]
    boundaries = (16, 128, 1000, 2000, 4, 4 * 16, 4 * 1000, 5 * 1000)
    assert lengths == sorted({1, 2, *(edge + step for edge in boundaries for step in (-1, 0, 1))})
    assert (255 * 64 + 1,) in awkward_shapes(tile=20000)
    with pytest.raises(ValueError, match="at least 1"):
        awkward_shapes(0)


def test_awkward_rows():
    shapes = awkward_shapes(tile=512, cores=8, dtype="float32", dims=2)
    assert {rows for rows, _ in shapes} == {1, 7, 8, 9, 17}
    assert {columns for _, columns in shapes} >= {1, 7, 8, 9, 63, 64, 65, 511, 512, 513, 1025}
    assert len(shapes) < 20
