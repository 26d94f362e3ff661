"""Packing templates away changes nothing that a user sees."""

import numpy as np
import pandas as pd
import pytest

import aicore_sim as sim
from aicore_sim import analysis, asc
from aicore_sim.launcher import shelf


@asc.jit
def restless(y, calls, passes):
    tile, out = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 8192), asc.GlobalTensor()
    out.set_global_buffer(y + 8192 * asc.get_block_idx())
    asc.duplicate(tile, 0.0, 8192)
    for _ in range(passes):
        for call in range(calls):
            asc.adds(tile[8 * call :], tile[8 * call :], 1.0, 1 + call % 70)
    asc.data_copy(out, tile, 8192)  # a race, which the checks must still find


@pytest.mark.filterwarnings("ignore::aicore_sim.KernelWarning")
@pytest.mark.parametrize("chip", ["910b1", "950pr"])
def test_the_same_bytes_cycles_and_findings(monkeypatch, tmp_path, chip):
    expected = np.zeros(8192, np.float32)
    for call in range(900):
        expected[8 * call : 8 * call + 1 + call % 70] += 1
    plain = sim.launch(restless, np.zeros((2, 8192), np.float32), 900, 1, cores=2, chip=chip)
    monkeypatch.setattr(shelf, "_BATCH", 100)
    packed = sim.launch(restless, np.zeros((2, 8192), np.float32), 900, 1, cores=2, chip=chip)
    assert type(packed.templates) is not list and np.array_equal(packed.outputs["y"][1], expected)
    assert (packed.cycles, packed.findings, packed.notes) == (plain.cycles, plain.findings, plain.notes)
    packed.save(tmp_path / "a.run")
    pd.testing.assert_frame_equal(analysis.lines(sim.Run.load(tmp_path / "a.run")), analysis.lines(plain))


@pytest.mark.filterwarnings("ignore::aicore_sim.KernelWarning")
def test_a_long_loop_is_not_lowered_anew_on_every_pass(monkeypatch):
    monkeypatch.setattr(shelf, "_BATCH", 100)
    assert len(sim.launch(restless, np.zeros(8192, np.float32), 900, 12).templates) < 4 * 900
