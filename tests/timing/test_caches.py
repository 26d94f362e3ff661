"""What a launch finds in the caches, against times derived by hand."""

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.isa.instruction import MTE2
from aicore_sim.launcher import retime
from aicore_sim.record.caches import Caches

# At 1000 MHz a nanosecond is a cycle. An 8 KiB load is 16 requests: 4 cycles each from L2, and 10 from HBM.
OFF = "first_transfer setup lone_core shared_path load_stretch hit_stretch translation blocking"
CHIP = sim.load_chip("910b1").replace(
    {f"dma.{name}": 0 for name in OFF.split()}
    | {"core.clock": 1000, "l2.size": 0.25, "l2.spread": 0, "l2.bandwidth": 1e9, "hbm.bandwidth": 1e9}
    | {"dma.hit_latency": 100, "dma.miss_latency": 400, "dma.open_misses": 40, "dma.load_port": 128}
    | {"launch.start_cycles": 50, "launch.start_cycles_per_core": 10, "launch.task": 1, "launch.task_per_core": 0}
    | {"launch.first_fetch": 3, "launch.first_task": 2}
)
HIT, MISS = 16 * 4 + 100, 16 * 10 + 400
TILE = 8192


def tiles(count=1):
    return np.zeros(count * TILE, np.uint8)


def move(address, store=False, count=1):
    memory, tile = asc.GlobalTensor(), asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, 0, TILE)
    memory.set_global_buffer(address)
    for first in range(0, count * TILE, TILE):
        asc.data_copy(*((memory[first:], tile) if store else (tile, memory[first:])), TILE)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def read(x, y, count=1):
    move(x, count=count)
    move(y)


@asc.jit
def copy(x, y):
    move(x)
    move(y, store=True)


def launch(kernel, *arguments, **options):
    return sim.launch(kernel, *arguments, chip=CHIP, checks=False, **options)


def loads(run):
    rows = np.array([template.pipe == MTE2 for template in run.templates])[run.events.instruction]
    return (run.events.end - run.events.start)[rows].tolist()


@pytest.mark.parametrize(
    ("options", "expected", "words"),
    [
        ({}, [MISS, MISS], "cold caches: code loaded and L2 empty"),
        ({"caches": "first"}, [MISS, MISS], "a first launch"),
        ({"caches": "warm"}, [HIT, HIT], "warm caches"),
        ({"warm": ["y"]}, [MISS, HIT], "code loaded and L2 holding y"),
        ({"warm": "x", "caches": "first"}, [HIT, MISS], "no code loaded and L2 holding x"),
    ],
)
def test_a_run_starts_from_the_state_that_it_names_and_keeps_it(options, expected, words, tmp_path):
    run = launch(read, tiles(), tiles(), **options)
    assert loads(run) == expected
    assert words in str(run.caches)
    run.save(tmp_path / "a.run")
    again = retime(sim.Run.load(tmp_path / "a.run"))
    assert (loads(again), again.task_us, str(again.caches)) == (expected, run.task_us, str(run.caches))


@pytest.mark.parametrize(("caches", "start", "launch_us"), [("warm", 50, 1), ("cold", 80, 1), ("first", 3080, 3)])
def test_start_up_depends_on_the_state(caches, start, launch_us):
    run = launch(asc.jit(lambda: None), cores=4, caches=caches)
    assert (run.cycles, run.launch_us) == (start, launch_us)


def test_a_recorded_run_can_be_timed_in_another_state():
    cold, warm = (launch(read, tiles(), tiles(), caches=state) for state in ("cold", "warm"))
    assert retime(cold, caches=Caches("warm")).cycles == warm.cycles
    assert retime(warm, caches=Caches("cold")).cycles == cold.cycles


def test_a_warm_launch_finds_only_what_fits():
    # L2 holds 32 tiles. A scan of 64 evicts its own start, and a kernel that reads little of a large array does not.
    assert set(loads(launch(read, tiles(64), tiles(), 64, caches="warm"))) == {MISS}
    assert set(loads(launch(read, tiles(64), tiles(64), 8, caches="warm"))) == {HIT}


def test_a_kernel_finds_what_the_one_before_it_wrote():
    device, x, y = sim.Device(), tiles(), tiles(2)
    assert loads(launch(copy, x, y, device=device)) == [MISS]
    second = launch(read, y, tiles(), 2, device=device)
    assert loads(second) == loads(retime(second)) == [HIT, MISS, MISS]
    assert (second.caches.state, second.caches.tensors) == ("cold", ("x",))
    third = launch(read, y[TILE:], x, device=device)  # a view, and an array that the second launch was not given
    assert (loads(third), third.caches.state) == ([HIT, HIT], "warm")


def test_a_device_forgets_what_later_launches_evict():
    device, x = sim.Device(), tiles()
    launch(copy, x, tiles(), device=device)
    launch(read, large := tiles(40), tiles(), 40, device=device)
    assert loads(launch(read, x, large[-TILE:], device=device)) == [MISS, HIT]


def test_a_new_array_is_cold_even_at_the_address_of_a_freed_one():
    device = sim.Device()
    assert [loads(launch(read, tiles(), tiles(), device=device)) for _ in range(3)] == [[MISS, MISS]] * 3


def test_each_kernel_on_a_new_device_has_its_own_first_launch():
    device, x = sim.Device(), tiles()
    states = [launch(kernel, x, x, device=device, caches="first").caches.state for kernel in (read, copy, read, read)]
    assert states == ["first", "first", "cold", "warm"]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"caches": "hot"}, ValueError, "'first' or 'cold' or 'warm'"),
        ({"warm": ["z"]}, ValueError, "'z', and the tensors of read are: x, y"),
        ({"warm": True}, TypeError, "names of tensors"),
        ({"device": "npu:0"}, TypeError, "Device"),
    ],
)
def test_a_bad_state_is_named(options, error, words):
    with pytest.raises(error, match=words):
        launch(read, tiles(), tiles(), **options)
