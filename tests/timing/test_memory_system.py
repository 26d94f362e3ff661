"""Each mechanism of the memory system alone, on a chip with round numbers, against times derived by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aicore_sim.chips import load_chip
from aicore_sim.isa.work import ScalarWork, Transfer
from aicore_sim.machine.dma import MemorySystem
from aicore_sim.machine.transfer_shape import shape_of
from aicore_sim.record.caches import Caches
from aicore_sim.record.cost import SHARED_BANDWIDTH

# At 1000 MHz a nanosecond is a cycle and a GB/s is a byte per cycle. A 512-byte request takes 4 cycles from L2,
# 10 from HBM and 8 as a store.
PLAIN = {
    "core.clock": 1000,
    "dma.hit_latency": 100,
    "dma.miss_latency": 400,
    "dma.store_latency": 50,
    "dma.open_misses": 40,
    "dma.in_flight": 20,
    "dma.load_port": 128,
    "dma.first_transfer": 0,
    "dma.setup": 0,
    "dma.store_buffer": 0,
    "dma.shared_path": 0,
    "dma.lone_core": 0,
    "l2.line_service": 0,
    "l2.spread": 0,
    "launch.task_per_core": 0,
    "launch.start_cycles_per_core": 0,
    "dma.load_stretch": 0,
    "dma.hit_stretch": 0,
    "dma.same_address": 0,
    "dma.blocking": 0,
    "l2.size": 1,
    "l2.bandwidth": 1e9,
    "hbm.bandwidth": 1e9,
    "hbm.burst_overhead": 0,
    "hbm.misaligned_overhead": 0,
    "hbm.turnaround": 0,
}
X, Y = 1 << 40, 2 << 40
KIB = 1024
MISS, HIT = 16 * 10 + 400, 16 * 4 + 100  # of 8 KiB


def system(cores=1, ideal=(), caches="cold", **changes):
    changes = {name.replace("_", ".", 1): value for name, value in changes.items()}
    return MemorySystem(load_chip("910b1").replace(PLAIN | changes), cores, Caches(caches), ideal)


def load(size=8 * KIB, **options):
    return Transfer(False, 1, size, size, **options)


def store(size=8 * KIB, **options):
    return Transfer(True, 1, size, size, **options)


class Alone:
    """Times transfers far enough apart that none meets another."""

    def __init__(self, **changes):
        self.memory, self.now = system(**changes), 0

    def __call__(self, work, address):
        self.now += 10**7
        return self.memory.transfer(0, work, address, self.now)[1] - self.now


def test_the_next_transfer_starts_once_this_one_has_streamed():
    assert system().transfer(0, load(), X, 1000) == (1160, 1560, 0)


def test_small_transfers_are_limited_by_how_many_are_in_flight():
    assert system().transfer(0, load(32), X, 0) == (400 // 20, 410, 0)


def test_each_pipes_first_transfer_takes_longer_unless_the_core_is_warm():
    time = Alone(dma_first_transfer=8, dma_first_store=0.5)
    assert [time(load(), X), time(load(), X), time(store(), X), time(store(), X)] == [MISS + 8, HIT, 178 + 4, 178]
    assert Alone(dma_first_transfer=8, caches="warm")(load(), X) == MISS


def test_a_first_launch_translates_each_page_once():
    time = Alone(caches="first", dma_translation=70, dma_page=1)
    addresses = X, X + 8 * KIB, X + 1024 * KIB, Y
    assert [time(load(), address) - MISS for address in addresses] == [70, 0, 70, 70]
    assert Alone(dma_translation=70)(load(), X) == MISS


def test_a_store_is_acknowledged_while_its_end_is_in_the_buffer():
    # 2 KiB take 32 cycles to leave, and no store is done before it has passed the port, at 4 cycles a request.
    assert system(dma_store_buffer=2 * KIB).transfer(0, store(), X, 0) == (128, 128 - 32 + 50, 0)
    assert system(dma_store_buffer=64 * KIB).transfer(0, store(), X, 0) == (128, 64 + 50, 0)


def test_a_cores_load_waits_for_its_store_to_pass():
    memory = system(2, dma_shared_path=1)
    memory.transfer(0, store(), X, 0)
    assert [memory.transfer(core, load(), X, 10)[1] for core in (0, 1)] == [64 + HIT, 10 + HIT]


@pytest.mark.parametrize(("cores", "paces"), [(2, [5, 5]), (3, [10, 5, 10]), (4, [10] * 4)])
def test_a_core_whose_neighbour_is_idle_has_its_misses_too(cores, paces):
    memory = system(cores, core_count=4, dma_lone_core=1)
    assert [memory.transfer(core, load(), X + core * 8 * KIB, 0)[0] for core in range(cores)] == [16 * p for p in paces]


def test_a_line_serves_one_request_at_a_time():
    memory = system(4, l2_line_service=30)
    ends = [memory.transfer(core, store(32), X + offset, 0)[1] for core, offset in enumerate((0, 64, 128, 512))]
    assert ends == [8 + 50, 30 + 50, 60 + 50, 8 + 50]
    assert memory.scalar_access(3, ScalarWork("gm_load", 4), X + 256, 0) == 90 + 100


def test_cores_that_start_in_turn_do_not_queue_for_a_line_again():
    memory = system(4, l2_line_service=30, launch_task_per_core=30)
    assert {memory.transfer(core, store(32), X, 0)[1] for core in range(4)} == {8 + 50}


@pytest.mark.parametrize(("tiles", "least", "most"), [(128, 1, 1), (150, 0.5, 0.85), (220, 0, 0)])
def test_a_scan_a_little_larger_than_l2_hits_in_part(tiles, least, most):
    time = Alone(l2_spread=0.5)
    passes = [[time(load(), X + 8 * KIB * tile) for tile in range(tiles)] for _ in range(2)]
    assert least <= passes[1].count(HIT) / tiles <= most


def test_old_lines_stay_evicted_however_much_passes_through():
    time = Alone()
    assert {time(load(), X + 8 * KIB * tile) for tile in range(1100)} == {MISS}
    assert {time(load(), X + 8 * KIB * tile) for tile in range(1000, 1100)} == {HIT}
    assert {time(load(), X + 8 * KIB * tile) for tile in reversed(range(960))} == {MISS}


def test_l2_starts_cold_and_keeps_what_is_read_or_written():
    time = Alone()
    assert [time(load(), X), time(load(), X), time(load(), Y)] == [MISS, HIT, MISS]
    assert time(store(), X + 8 * KIB) == 16 * 8 + 50
    assert time(load(), X + 8 * KIB) == HIT
    assert time(load(), X + 12 * KIB) == 8 * 4 + 8 * 10 + 400


def test_bypass_neither_uses_nor_fills_l2():
    time = Alone()
    assert [time(load(bypass_l2=True), X), time(load(), X), time(load(bypass_l2=True), X)] == [MISS] * 3


@pytest.mark.parametrize(("tiles", "again"), [(128, HIT), (140, MISS)])
def test_a_rescan_hits_only_if_it_fits(tiles, again):
    time = Alone()
    passes = [[time(load(), X + 8 * KIB * tile) for tile in range(tiles)] for _ in range(2)]
    assert passes == [[MISS] * tiles, [again] * tiles]


@pytest.mark.parametrize(("fill", "turnaround", "cycles"), [(load, 0.5, 1024), (store, 0, 2048), (store, 0.5, 2560)])
def test_evicting_dirty_lines_takes_hbm_time(fill, turnaround, cycles):
    time = Alone(hbm_bandwidth=8, hbm_turnaround=turnaround)
    for tile in range(128):
        time(fill(), X + 8 * KIB * tile)
    assert time(load(), Y) == cycles + 400


def test_each_burst_is_at_least_one_request():
    assert Alone()(Transfer(False, 64, 128, 4096), X) == 64 * 10 + 400


def test_a_misaligned_burst_takes_one_more_request_and_more_of_hbm():
    assert Alone()(load(2 * KIB), X + 32) == 5 * 10 + 400
    time = Alone(hbm_bandwidth=8, hbm_burst_overhead=40, hbm_misaligned_overhead=80)
    assert time(load(2 * KIB), X) == (4 * 512 + 40) // 8 + 400
    assert time(load(2 * KIB), Y + 32) == (5 * 512 + 40 + 80) // 8 + 400


def test_cores_share_hbm_and_the_wait_is_reported():
    memory = system(3, hbm_bandwidth=64)
    results = [memory.transfer(core, load(), X + core * 8 * KIB, 0) for core in range(3)]
    assert results == [(160, 560, 0), (256, 656, 96), (384, 784, 224)]


def test_with_ideal_bandwidth_each_core_is_alone():
    memory = system(3, (SHARED_BANDWIDTH,), hbm_bandwidth=64)
    assert {memory.transfer(core, load(), X + core * 8 * KIB, 0) for core in range(3)} == {(160, 560, 0)}


def test_loads_and_stores_share_l2():
    memory = system(2, l2_bandwidth=32)
    assert memory.transfer(0, store(), X, 0)[1] == 256 + 50
    assert memory.transfer(1, load(4 * KIB), X + 4 * KIB, 0)[1] == 256 + 128 + 100


def test_a_small_transfer_does_not_wait_behind_a_whole_large_one():
    memory = system(2, hbm_bandwidth=8)
    memory.transfer(0, load(64 * KIB), X, 0)
    assert memory.transfer(1, load(512), Y, 0)[1] == 4 * 64 + 400  # its turn among four pipes


def test_a_store_into_l2_is_held_up_by_the_queue_for_hbm():
    memory = system(2, hbm_bandwidth=8, dma_blocking=0.5)
    memory.transfer(0, load(), X, 0)
    assert memory.transfer(1, store(), Y, 0)[1] == 1024 // 2 + 50


def test_latency_grows_with_the_load_of_other_cores_only():
    def end(cores):
        return system(cores, hbm_bandwidth=1, dma_load_stretch=1).transfer(0, load(), X, 0)[1]

    assert (end(1), end(2)) == (8192 + 400, 8192 + 600)


def test_cores_at_one_address_slow_each_other():
    memory = system(3, dma_same_address=0.5)
    work = load(bypass_l2=True)
    assert [memory.transfer(core, work, X, 0)[1] for core in range(3)] == [MISS, 1.5 * MISS, 2 * MISS]
    assert memory.transfer(0, work, Y, 200)[1] == 200 + 2 * MISS  # the leader does not get away
    assert memory.transfer(1, work, X, 5000)[1] == 5000 + MISS


def test_an_atomic_store_must_fetch_its_lines():
    time = Alone(hbm_bandwidth=8)
    assert [time(store(atomic="add"), X), time(store(atomic="add"), X)] == [1024 + 50, 128 + 50]


def test_scalar_accesses_go_through_each_cores_data_cache():
    memory = system(2)
    read, write, clean = ScalarWork("gm_load", 4), ScalarWork("gm_store", 4), ScalarWork("dcci", 64)
    assert [memory.scalar_access(0, read, X + offset, 0) for offset in (0, 60, 64)] == [400, 0, 100]
    assert memory.scalar_access(1, read, X, 0) == 100
    assert [memory.scalar_access(0, work, X, 0) for work in (write, clean, read, clean)] == [0, 50, 100, 0]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(1, 12), st.integers(1, 1500), st.sampled_from([0, 100, 512, 1024, 1500, 2047]), st.integers(0, 511))
def test_a_shape_names_exactly_the_lines_of_its_bytes(bursts, size, pitch, offset):
    shape = shape_of(Transfer(False, bursts, size, pitch), offset, 512, 128)
    addresses = offset + pitch * np.arange(bursts)[:, None] + np.arange(size)
    lines = sorted(offset // 128 + line for run in shape.lines for line in range(*run))
    assert lines == np.unique(addresses // 128).tolist()
    assert shape.requests == sum(len(np.unique(burst // 512)) for burst in addresses)
