"""The scalar unit's costs and the launch, on chips with round numbers."""

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc

CHIP = sim.load_chip("910b1").replace(
    {
        "core.clock": 1000,
        "launch.start_cycles": 100,
        "launch.start_cycles_per_core": 10,
        "launch.task": 1,
        "launch.task_per_core": 50,
        "scalar.ub_load": 15,
        "scalar.ub_store": 4,
    }
)


def floats(address):
    return asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, address, 64)


@asc.jit
def scalar_work():
    x = floats(0)
    x.set_value(0, 1.0)
    x.set_value(1, x.get_value(0))
    asc.scalar_cycles(7)


@pytest.mark.parametrize(("cores", "start", "launch_us"), [(1, 100, 1), (5, 140, 1.2)])
def test_start_up_and_launch_grow_with_the_cores(cores, start, launch_us):
    run = sim.launch(scalar_work, chip=CHIP, cores=cores)
    assert run.cycles == start + 4 + 15 + 4 + 7
    assert run.task_us == pytest.approx(run.cycles / 1000 + launch_us)


@asc.jit
def two_fills(barrier):
    asc.duplicate(floats(0), 1.0, 64)
    if barrier:
        asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.duplicate(floats(256), 1.0, 64)


@pytest.mark.parametrize(
    ("auto_sync", "barrier", "cycles"),
    # A fill takes 7 cycles to issue and 17 + 1 to run.
    [(True, False, 7 + 18 + 18), (True, True, 7 + 18 + 18), (False, True, 7 + 18 + 18), (False, False, 7 + 7 + 18)],
)
def test_independent_calls_overlap_only_when_nothing_drains_the_pipe(auto_sync, barrier, cycles):
    assert sim.launch(two_fills, barrier, chip=CHIP, auto_sync=auto_sync).cycles == 100 + cycles


@asc.jit
def read_one(x):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(x)
    tensor.get_value(0)


def test_a_run_says_when_it_relies_on_an_assumed_cost():
    assert any("assumed" in note for note in sim.launch(read_one, np.ones(8, np.float32), chip="910b1").notes)
    assert not sim.launch(two_fills, False, chip="910b1").notes
