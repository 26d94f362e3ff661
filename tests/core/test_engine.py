"""Timelines worked out by hand, on a chip with round numbers."""

import numpy as np
import pytest
from core_kit import codes, launch, local, stops

import aicore_sim as sim
from aicore_sim import analysis, asc, launcher

Event, Pipe = asc.HardEvent, asc.PipeID

# Every issue takes one cycle and a flag two. A fill of r repeats takes 10 + r.
CHIP = sim.load_chip("910b1").replace(
    {
        "core.clock": 1000,
        "core.counter": 1000,
        "launch.start_cycles": 0,
        "scalar.step": 0,
        "launch.start_cycles_per_core": 0,
        "scalar.sync_issue": 1,
        "scalar.vector_issue": 1,
        "scalar.mask_issue": 0,
        "scalar.transfer_issue": 1,
        "scalar.register": 1,
        "sync.flag_latency": 2,
        "sync.barrier": 0,
        "sync.cross_core": 50,
        "vector.fixed.duplicate": 10,
        "vector.min_interval": 1,
    }
)


def fill(repeats, address=0):
    """It leaves the mask alone, so the next one may start before it ends."""
    asc.duplicate(local(asc.float32, address), 0, 0, repeats, 1, 8, is_set_mask=False)


def rows(run, core=0):
    table = analysis.timeline(run)
    return [tuple(row) for row in table[table.core == core][["pipe", "op", "issue", "start", "end"]].to_numpy()]


def timed(body, *arrays, **options):
    return launch(body, *arrays, **{"chip": CHIP, "auto_sync": False} | options)


def test_a_pipe_starts_in_order_and_overlaps_until_a_barrier():
    def body():
        fill(20)
        fill(5, 8192)
        asc.pipe_barrier(Pipe.PIPE_V)
        fill(1)

    run = timed(body)
    assert rows(run) == [
        ("V", "duplicate", 1, 1, 31),
        ("V", "duplicate", 2, 21, 36),
        ("V", "pipe_barrier", 3, 26, 36),
        ("V", "duplicate", 4, 36, 47),
    ]
    assert run.cycles == 47
    assert analysis.utilisation(run).set_index("pipe").busy_cycles["V"] == 46


def test_a_set_waits_for_earlier_work_but_holds_up_nothing():
    def body():
        fill(20)
        asc.set_flag(Event.V_MTE3, 0)
        fill(40, 8192)
        asc.wait_flag(Event.V_MTE3, 0)

    assert rows(timed(body)) == [
        ("V", "duplicate", 1, 1, 31),
        ("V", "set_flag", 2, 21, 31),
        ("V", "duplicate", 3, 21, 71),
        ("MTE3", "wait_flag", 4, 4, 33),
    ]


def test_only_a_wait_on_the_scalar_pipe_stalls_the_program():
    ticks = []

    def body():
        fill(20)
        asc.set_flag(Event.V_S, 0)
        ticks.append(asc.get_system_cycle())
        asc.wait_flag(Event.V_S, 0)
        ticks.append(asc.get_system_cycle())

    timed(body)
    assert ticks == [3, 34]


def test_a_barrier_on_all_pipes_drains_them():
    def body():
        fill(20)
        asc.pipe_barrier(Pipe.PIPE_ALL)
        fill(1)

    assert rows(timed(body))[1:] == [("S", "pipe_barrier_all", 2, 2, 31), ("V", "duplicate", 32, 32, 43)]


def test_a_full_queue_stalls_the_scalar_unit():
    def body():
        for number in range(4):
            fill(20, 8192 * number)

    run = timed(body, chip=CHIP.replace({"scalar.queue_depth": 1}))
    assert [row[2:4] for row in rows(run)] == [(1, 1), (2, 21), (21, 41), (41, 61)]


def test_sync_all_ends_after_the_slowest_core():
    def body():
        asc.scalar_cycles(100 * asc.get_block_idx())
        asc.sync_all()

    run = timed(body, cores=3)  # core 2 drains at 201, and its signal is issued at 202
    assert [rows(run, core)[-1][-1] for core in range(3)] == [252] * 3


def test_blocks_beyond_the_cores_run_in_waves_and_cannot_meet():
    chip = CHIP.replace({"core.count": 2})
    assert timed(lambda: asc.scalar_cycles(100), chip=chip, cores=5).cycles == 300
    assert "at most 2 cores" in stops(asc.sync_all, chip=chip, cores=3).message


def test_auto_sync_adds_v_barriers_on_2201_only():
    def body():
        x = local(asc.float32, 0)
        asc.duplicate(x, 1, 64)
        asc.exp(x, x, 64)
        x.get_value(0)

    def ops(**options):
        return analysis.timeline(launch(body, **options)).op.tolist()

    assert ops() == ["duplicate", "pipe_barrier", "exp", "set_flag", "wait_flag", "get_value"]
    assert ops(chip="950pr") == ["duplicate", "exp", "set_flag", "wait_flag", "get_value"]
    assert ops(auto_sync=False) == ["duplicate", "exp", "get_value"]


def test_a_queue_lowers_to_flags():
    def body(x):
        queue = asc.TQue(asc.TPosition.VECIN, 1)
        asc.TPipe().init_buffer(queue, 1, 32)
        for _ in range(2):
            tensor = queue.alloc_tensor(asc.float32)
            asc.data_copy(tensor, x, 8)
            queue.enque(tensor)
            queue.free_tensor(queue.deque(asc.float32))

    tile = [("MTE2", "data_copy"), ("MTE2", "set_flag"), ("V", "wait_flag"), ("V", "set_flag"), ("MTE2", "wait_flag")]
    expected = [("S", "TPipe"), *tile, *tile, ("S", "pipe_barrier_all")]
    assert [row[:2] for row in rows(launch(body, np.zeros(8, np.float32)))] == expected


def test_work_behind_a_wait_sees_what_is_issued_before_the_set():
    def body(y):
        tensor = local(asc.float32, 0)
        asc.wait_flag(Event.V_MTE3, 0)
        asc.data_copy(y, tensor, 8)
        asc.duplicate(tensor, 5, 8)
        asc.set_flag(Event.V_MTE3, 0)

    y = np.zeros(8, np.float32)
    assert codes(launch(body, y)) == []
    assert y.tolist() == [5] * 8


def test_a_deadlock_names_the_pipe_the_flag_and_the_line():
    def body():
        asc.set_flag(Event.MTE2_V, 0)
        asc.wait_flag(Event.MTE2_V, 1)

    finding = stops(body, cores=4)
    assert finding.code == "deadlock"
    assert "cores 0-3: V waits for HardEvent.MTE2_V id 1" in finding.message
    assert finding.locations[0] == (__file__, body.__code__.co_firstlineno + 2)


def test_a_runaway_kernel_stops_at_the_limit_on_its_line():
    def body():
        while True:
            fill(1)

    finding = stops(body, max_instructions=3000)
    assert "3,000 instructions" in finding.message
    assert finding.locations[0][0] == __file__


def scale_by_first(x, y):
    tensor = local(asc.float32, 0)
    asc.data_copy(tensor, x, 64)
    asc.pipe_barrier(Pipe.PIPE_ALL)
    asc.muls(tensor, tensor, 1 / (tensor.get_value(0) + 1), 64)
    asc.pipe_barrier(Pipe.PIPE_ALL)
    asc.data_copy(y, tensor, 64)


def test_values_off_gives_the_same_timeline_and_writes_nothing():
    x, y = np.ones(64, np.float32), np.zeros(64, np.float32)
    without = launch(scale_by_first, x, y, values=False)
    assert not y.any()
    assert rows(without) == rows(launch(scale_by_first, x, y))
    assert y.tolist() == [0.5] * 64


def test_values_off_refuses_a_branch_on_a_value_but_reads_host_data():
    def body(count):
        for _ in range(count.get_value(0)):
            fill(1)
        if local(asc.float32, 0).get_value(0) > 0:
            fill(1)

    finding = stops(body, np.array([2], np.int32), values=False)
    assert (finding.code, finding.locations[0][1]) == ("unsupported", body.__code__.co_firstlineno + 3)


def test_a_run_repeats_and_so_does_its_recording():
    arrays = np.ones(64, np.float32), np.zeros(64, np.float32)
    first, second = (launch(scale_by_first, *arrays, cores=5) for _ in range(2))
    for other in (second, launcher.retime(first)):
        assert analysis.timeline(other).equals(analysis.timeline(first))


def test_errors_return_a_run_and_warn_once():
    @asc.jit
    def leaky():
        asc.set_flag(Event.V_MTE2, 0)
        asc.set_flag(Event.V_MTE3, 0)

    with pytest.warns(sim.KernelWarning) as caught:
        run = sim.launch(leaky)
    assert (len(caught), len(run.errors)) == (1, 2)


@pytest.mark.parametrize("options", [{"cores": 0}, {"cores": 1.5}, {"chip": "911"}, {"chip": "310p"}, {"order": "any"}])
def test_bad_launch_options(options):
    with pytest.raises((ValueError, TypeError)):
        launch(lambda: None, **options)
