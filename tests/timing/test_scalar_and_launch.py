"""The scalar unit's costs and the launch, on chips with round numbers."""

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.launcher import retime
from aicore_sim.machine.scalar_unit import busy_cycles

CHIP = sim.load_chip("910b1").replace(
    {
        "core.clock": 1000,
        "launch.start_cycles": 100,
        "launch.start_cycles_per_core": 10,
        "launch.task": 1,
        "launch.task_per_core": 50,
        "scalar.ub_load": 15,
        "scalar.ub_store": 4,
        "scalar.next_load": 6,
        "scalar.behind_vector": 10,
        "scalar.step": 0,
        "scalar.transfer_issue": 7,
        "scalar.queue_call": 20,
        "scalar.operand": 5,
        "scalar.pipe_start": 100,
        "scalar.pipe_lines": 2,
        "scalar.print": 3,
        "dma.hit_latency": 100,
        "dma.miss_latency": 300,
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
    assert any("assumed" in note for note in sim.launch(read_one, np.ones(8, np.float32), chip="950pr").notes)
    assert not sim.launch(two_fills, False, chip="910b1").notes


@asc.jit
def queued_fill(y, tiles):
    pipe, queue, result = asc.TPipe(), asc.TQue(asc.TPosition.VECOUT, 1), asc.GlobalTensor()
    result.set_global_buffer(y)
    pipe.init_buffer(queue, 1, 256)
    for _ in range(tiles):
        tile = queue.alloc_tensor(asc.float32)
        asc.duplicate(tile, 1.0, 64)
        queue.enque(tile)
        asc.data_copy(result, queue.deque(asc.float32), 64)
        queue.free_tensor(tile)


def scalar_time(kernel, *arguments, chip=CHIP, **options):
    return int(busy_cycles(sim.launch(kernel, *arguments, chip=chip, checks=False, **options))[0])


def test_a_queued_tile_costs_its_calls_and_a_pipe_its_misses():
    y = np.zeros(64, np.float32)
    two, three = (scalar_time(queued_fill, y, tiles, auto_sync=False) for tiles in (2, 3))
    assert three - two == 4 * (1 + 20) + (7 + 5) + (7 + 5)
    assert two - scalar_time(queued_fill, y, 2, auto_sync=False, caches="warm") == 2 * (300 - 100)


@asc.jit
def reads(how):
    table = asc.LocalTensor(asc.int32, asc.TPosition.VECCALC, 0, 64)
    table.set_value(0, 0)
    place = total = 0
    if how == "chase":
        for _ in range(10):
            place = table.get_value(place)
    elif how == "sum":
        for _ in range(10):
            total += table.get_value(0)
    else:
        for _ in range(10):
            asc.duplicate(floats(1024), 1.0, 64)
            table.get_value(0)


def test_independent_reads_overlap_and_dependent_ones_do_not():
    assert scalar_time(reads, "sum") == 100 + 4 + 15 + 9 * 6
    chase = sim.launch(reads, "chase", chip=CHIP)
    assert chase.cycles == retime(chase).cycles == 100 + 4 + 10 * 15


def test_a_read_gives_way_to_the_vector_instruction_before_it():
    assert scalar_time(reads, "fill", auto_sync=False) == 100 + 4 + 10 * (7 + 10 + 15)


@asc.jit
def arithmetic(trips):
    x = floats(0)
    for i in range(trips):  # a trip is 2 steps
        offset = i * 3 + 4 * 2  # 2 + 1, as constants fold
        x.set_value(offset % 64, 0.0)  # 3
    for i in range(trips):  # 2
        x.set_value(i, 1.0)
        if i > 99:  # not taken
            x.set_value(i * i, 1.0)


def test_python_lines_are_charged_the_operators_in_them():
    chip = CHIP.replace({"scalar.step": 1})
    assert scalar_time(arithmetic, 5, chip=chip) - scalar_time(arithmetic, 4, chip=chip) == (8 + 4) + (2 + 4)


def test_printing_is_not_free(capsys):
    assert scalar_time(asc.jit(lambda: asc.printf("x\n"))) == 100 + 3000
    assert capsys.readouterr().out == "x\n"
