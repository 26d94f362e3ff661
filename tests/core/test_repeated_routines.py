"""A library routine that is issued again from its first lowering does what its Python would have done."""

import warnings

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.lowering import repeating

ROWS, COLUMNS, TRIPS, LATE = 8, 128, 8, 6
SIZE = ROWS * COLUMNS
ROOMY = sim.load_chip("910b1").replace({"scalar.queue_depth": 256})  # so that a whole routine can wait
ROUTINES = {
    "softmax": lambda dst, src, tmp: asc.adv.softmax(
        dst, None, None, src, None, tmp, shape=asc.adv.SoftMaxShapeInfo(ROWS, COLUMNS, ROWS, COLUMNS)
    ),
    "sigmoid": lambda dst, src, tmp: asc.adv.sigmoid(dst, src, SIZE, tmp),
    "reduce_sum": lambda dst, src, tmp: asc.adv.reduce_sum(dst, src, (ROWS, COLUMNS), 0, tmp),
}
# What happens on one late trip, when the routine has long been repeated, and the finding that it earns.
TWISTS = {
    "none": None,
    "scalar store": None,
    "scalar read": None,
    "early wait": None,
    "work in flight": None,
    "freed": "queue",
    "short load": "undefined",
    "no flag": "race",
}


@asc.jit
def tiles(x, y, routine, twist):
    pipe, inputs, outputs = asc.TPipe(), asc.TQue(asc.TPosition.VECIN), asc.TQue(asc.TPosition.VECOUT)
    space, x_gm, y_gm = asc.TBuf(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * TRIPS * SIZE)
    y_gm.set_global_buffer(y + asc.get_block_idx() * TRIPS * COLUMNS)
    pipe.init_buffer(inputs, 2, 4 * SIZE)
    pipe.init_buffer(outputs, 2, 4 * SIZE)
    pipe.init_buffer(space, 32 * SIZE)
    for trip in range(TRIPS):
        now = twist if trip == LATE else ""
        src, dst = inputs.alloc_tensor(asc.float32), outputs.alloc_tensor(asc.float32)
        asc.data_copy(src, x_gm[trip * SIZE], SIZE - (SIZE - 8) * (now == "short load"))
        if now != "no flag":
            inputs.enque(src)
            src = inputs.deque(asc.float32)
        if now == "scalar store":
            src.set_value(3, 2.5)
        if now == "freed":
            inputs.free_tensor(src)
        if now == "early wait":
            asc.wait_flag(asc.HardEvent.MTE2_V, 5)
        if now != "work in flight":
            asc.pipe_barrier(asc.PipeID.PIPE_V)
        routine(dst, src, space.get(asc.uint8))
        if now == "early wait":  # the routine must see this later load
            asc.pipe_barrier(asc.PipeID.PIPE_MTE2)
            asc.data_copy(src, x_gm, SIZE)
            asc.set_flag(asc.HardEvent.MTE2_V, 5)
        if now == "scalar read":
            dst.set_value(1, dst.get_value(0))
        if now != "freed":
            inputs.free_tensor(src)
        asc.abs(dst[COLUMNS], dst, 8)
        outputs.enque(dst)
        asc.data_copy(y_gm[trip * COLUMNS], outputs.deque(asc.float32), COLUMNS)
        outputs.free_tensor(dst)


def launched(routine, twist):
    x = np.random.default_rng(0).standard_normal(2 * TRIPS * SIZE, np.float32)
    y = np.zeros(2 * TRIPS * COLUMNS, np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sim.KernelWarning)
        return sim.launch(tiles, x, y, ROUTINES[routine], twist, cores=2, chip=ROOMY), x, y


def record(run):
    events = run.events
    rows = [(run.templates[n].op, run.sites[site]) for n, site in zip(events.instruction, events.site, strict=True)]
    return rows, [getattr(events, name).tolist() for name in ("address", "steps", "issue", "start", "end")]


@pytest.mark.parametrize("twist", TWISTS)
@pytest.mark.parametrize("routine", ROUTINES)
def test_repeating_gives_the_same_rows_bytes_and_findings(monkeypatch, routine, twist):
    repeats, repeat = [], repeating._repeat
    monkeypatch.setattr(repeating, "_repeat", lambda *args: repeats.append(repeat(*args)) or repeats[-1])
    fast, _, y = launched(routine, twist)
    monkeypatch.setattr(repeating, "_LONGEST", 0)
    assert sum(repeats) >= TRIPS
    plain, _, plain_y = launched(routine, twist)
    assert record(fast) == record(plain)
    assert y.tobytes() == plain_y.tobytes()
    assert fast.findings == plain.findings
    assert {finding.code for finding in fast.findings} == {TWISTS[twist]} - {None}


def test_a_repeated_routine_computes_on_each_trips_own_data():
    _, x, y = launched("reduce_sum", "none")
    np.testing.assert_allclose(y, x.reshape(-1, ROWS, COLUMNS).sum(axis=1).ravel(), atol=1e-5)
