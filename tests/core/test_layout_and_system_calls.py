"""Copies that change the layout, synchronisation between chosen cores, and further scalar calls."""

import numpy as np
import pytest
from core_kit import codes, launch, local, stops

from aicore_sim import asc

both = pytest.mark.parametrize("chip", ["910b1", "950pr"])
ALL = asc.PipeID.PIPE_ALL


def loaded(load, x, count, **options):
    """What ``load(local, remote)`` leaves in a tensor that starts as -1."""
    y = np.full(count, -1, x.dtype)

    def body(source, target):
        tensor = local(x.dtype, 0, count)
        asc.duplicate(tensor, -1, count)
        asc.pipe_barrier(ALL)
        load(tensor, source)
        asc.pipe_barrier(ALL)
        asc.data_copy(target, tensor, count)

    assert not launch(body, x, y, **options).findings
    return y


@both
def test_a_slice_copy_selects_bursts_of_rows(chip):
    x = np.arange(3 * 87, dtype=np.float32).reshape(3, 87)
    source = [asc.SliceInfo(16, 70, 7, 3, 87), asc.SliceInfo(0, 2, 1, 1, 3)]
    target = [asc.SliceInfo(0, 47, 0, 3, 48), asc.SliceInfo(0, 1, 0, 1, 2)]
    y = loaded(lambda to, origin: asc.data_copy(to, origin, target, source, 2), x, 96, chip=chip)
    np.testing.assert_array_equal(y.reshape(2, 48), x[::2, np.r_[16:40, 47:71]])


def test_slices_of_unequal_size_are_refused():
    def body(x):
        asc.data_copy(local(asc.float32, 0, 64), x, [asc.SliceInfo(0, 7, 0, 1)], [asc.SliceInfo(0, 15, 0, 1)], 1)

    assert stops(body, np.zeros(64, np.float32)).code == "bounds"


@both
def test_nd_to_nz_pads_the_last_column_with_zeros_and_nz_to_nd_undoes_it(chip):
    x = np.arange(1, 2 * 5 * 24 + 1, dtype=np.int16).reshape(2, 5, 24)
    params = asc.Nd2NzParams(2, 5, 24, 120, 24, 8, 1, 256)
    y = loaded(lambda to, origin: asc.data_copy(to, origin, params), x, 512, chip=chip).reshape(2, 2, 8, 16)
    padded = np.pad(x, ((0, 0), (0, 0), (0, 8)))
    np.testing.assert_array_equal(y[:, :, :5], padded.reshape(2, 5, 2, 16).swapaxes(1, 2))
    assert (y[:, :, 5:] == -1).all()

    def back(source, target):
        tensor = local(asc.int16, 0, 512)
        asc.data_copy(tensor, source, 512)
        asc.pipe_barrier(ALL)
        asc.data_copy(target, tensor, asc.Nz2NdParamsFull(2, 5, 32, 1, 8, 32, 160))

    z = np.zeros_like(padded)
    assert not launch(back, y, z, chip=chip).findings
    np.testing.assert_array_equal(z, padded)


@pytest.mark.parametrize(
    ("loops", "nearest", "expected"),
    [
        (([1, 6], [1, 8], [6, 4], [1, 3], [1, 1]), False, lambda x: np.pad(x, ((3, 1), (1, 1)), constant_values=9)),
        (([1, 6], [1, 8], [6, 4], [2, 0], [0, 4]), True, lambda x: np.pad(x, ((0, 4), (2, 0)), mode="edge")),
        (([1, 6], [4, 1], [6, 4]), False, lambda x: x.T),
        (([0, 6], [1, 8], [8, 4]), False, lambda x: np.repeat(x[:, :1], 8, axis=1)),
    ],
)
def test_nd_dma_pads_transposes_and_broadcasts(loops, nearest, expected):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    params = asc.NdDmaParams(asc.NdDmaLoopInfo(*loops), 9, asc.NdDmaConfig(nearest))
    y = loaded(lambda to, origin: asc.data_copy(to, origin, params), x, expected(x).size, chip="950pr")
    np.testing.assert_array_equal(y, expected(x).ravel())


@both
@pytest.mark.parametrize("call", [asc.init_output, asc.fill])
def test_filling_global_memory_stops_at_the_last_element(chip, call):
    x = np.zeros(20_100, np.float32)

    def body(remote):
        call(remote, 20_001, 3.0)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        call(remote[20_050], 3, 4.0)

    assert not launch(body, x, chip=chip).findings
    assert x.tolist() == [3] * 20_001 + [0] * 49 + [4] * 3 + [0] * 47


def add_one(x, source, target):
    tensor = local(asc.float32, 0, 8)
    asc.data_copy(tensor, x[8 * source], 8)
    asc.pipe_barrier(ALL)
    asc.adds(tensor, tensor, 1.0, 8)
    asc.pipe_barrier(ALL)
    asc.data_copy(x[8 * target], tensor, 8)


@both
@pytest.mark.parametrize("slot", [0, 2])
def test_ib_wait_orders_a_core_after_whichever_core_sets_the_slot(chip, slot):
    def body(x, workspace):
        scratch = local(asc.int32, 64, 8)
        if asc.get_block_idx() == 2:
            add_one(x, 0, 1)
            asc.ib_set(workspace, scratch, slot, 0)
        elif asc.get_block_idx() == 0:
            if waits:
                asc.ib_wait(workspace, scratch, slot, 0)
            add_one(x, 1, 2)

    x, workspace, waits = np.zeros(24, np.float32), np.zeros(24, np.int32), True
    assert not launch(body, x, workspace, chip=chip, cores=3).findings
    assert x[::8].tolist() == [0, 1, 2]
    waits = False
    assert codes(launch(body, x, workspace, chip=chip, cores=3)) == ["race"]


def test_an_ib_wait_for_another_event_is_a_deadlock():
    def body(workspace):
        (asc.ib_wait if asc.get_block_idx() else asc.ib_set)(workspace, local(asc.int32, 0, 8), 0, asc.get_block_idx())

    assert stops(body, np.zeros(64, np.int32), cores=2).code == "deadlock"


@both
def test_cores_take_turns_round_after_round(chip):
    turns = []

    def body(x, workspace):
        scratch = local(asc.int32, 64, 40)
        asc.init_determine_compute_workspace(workspace, scratch)
        for _ in range(3):
            asc.wait_pre_block(workspace, scratch)
            turns.append(asc.get_block_idx())
            add_one(x, 0, 0)
            asc.notify_next_block(workspace, scratch)

    x = np.zeros(8, np.float32)
    assert not launch(body, x, np.zeros(32, np.int32), chip=chip, cores=4).findings
    assert (turns, x[0]) == ([0, 1, 2, 3] * 3, 12)


def test_a_group_barrier_holds_the_waiters_until_all_have_arrived():
    def body(x, workspace):
        barrier, core = asc.GroupBarrier(workspace, 2, 2), asc.get_block_idx()
        for _ in range(2):
            if core >= 2:
                barrier.arrive(core - 2)
            else:
                barrier.wait(core)
        if core >= 2:
            add_one(x, core, core)
            barrier.arrive(core - 2)
        else:
            barrier.wait(core)
            add_one(x, 3 - core, core)

    x = np.zeros(32, np.float32)
    assert not launch(body, x, np.zeros(1024, np.uint8), cores=4).findings
    assert x[::8].tolist() == [2, 2, 1, 1]


def test_scalar_atomics_return_the_old_value_and_do_not_race():
    tickets, winners = [], []

    def body(x):
        tickets.append(asc.atomic_add(x, 1))
        asc.atomic_max(x[1], asc.get_block_idx())
        asc.atomic_min(x[2], 10 + asc.get_block_idx())
        winners.append(asc.atomic_cas(x[3], 0, 7) == 0)
        asc.atomic_exch(x.get_phy_addr(4), 5)

    x = np.array([0, 0, 99, 0, 0], np.uint32)
    assert not launch(body, x, chip="950pr", cores=6).findings
    assert (sorted(tickets), sum(winners), x.tolist()) == (list(range(6)), 1, [6, 5, 10, 7, 5])
    assert stops(body, x, chip="910b1").code == "unsupported"


def test_stores_that_bypass_the_cache_may_share_a_line():
    def body(x):
        core = asc.get_block_idx()
        asc.write_gm_by_pass_dcache(x[core], asc.read_gm_by_pass_dcache(x[core]) + core)

    x = np.full(4, 10, np.int32)
    assert not launch(body, x, cores=4).findings
    assert x.tolist() == [10, 11, 12, 13]
    assert codes(launch(lambda x: x.set_value(asc.get_block_idx(), 1), x, cores=4)) == ["race"]


def test_bit_counts_give_the_manuals_answers():
    assert asc.scalar_count_leading_zero(0x0100000000000020) == 7
    assert asc.scalar_count_leading_zero(0) == 64
    assert [asc.count_bits_cnt_same_as_sign_bit(each) for each in (0x0100000000000020, -2, 0, -1)] == [6, 62, -1, -1]
    assert [asc.scalar_get_sff_value(each, 1) for each in (0x1000000000000100, 0)] == [8, -1]
    assert [asc.scalar_get_count_of_value(0b1011, bit) for bit in (0, 1)] == [61, 3]
    modes = asc.RoundMode.CAST_ROUND, asc.RoundMode.CAST_RINT, asc.RoundMode.CAST_FLOOR
    assert [asc.scalar_cast(2.5, asc.int32, mode) for mode in modes] == [3, 2, 2]


def test_printf_and_dump_tensor(capsys):
    def body(x):
        asc.printf("%s %ld %x %.2f 100%%\\n", "core", asc.get_block_idx(), -1, x.get_value(1))
        asc.dump_tensor(x, 5, 3, asc.ShapeInfo([2, 2]))

    launch(body, np.array([1, 2.5, 3], np.float16))
    assert capsys.readouterr().out.splitlines() == [
        "core 0 ffffffff 2.50 100%",
        "DumpTensor: desc=5, addr=0, data_type=float16, position=GM, dump_size=3",
        "[[1.000000, 2.500000],",
        "[3.000000, -]]",
    ]
