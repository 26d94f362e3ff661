"""What orders two accesses and what does not: within a pipe, across cores, and by polling."""

import numpy as np
import pytest
from check_kit import barrier, clean_cache, copy_bytes, gm, launch, marks, only, ramp, sync, ub, zeros

from aicore_sim import analysis, asc
from aicore_sim.asc import HardEvent, PipeID
from aicore_sim.testing import assert_clean


@asc.jit
def missing_flag(x, out, tiles, fixed=False):
    a, y = ub(0, 2048), ub(0x4000, 2048)
    for tile in range(tiles):
        offset = (asc.get_block_idx() * tiles + tile) * 2048
        asc.data_copy(a, gm(x + offset), 2048)
        sync("MTE2_V")
        asc.add(y, a, a, 2048)  # add
        fixed and sync("V_MTE3")
        asc.data_copy(gm(out + offset), y, 2048)  # store
        barrier("ALL")


def test_a_race_in_a_loop_on_many_cores_is_one_finding():
    finding = only(launch(missing_flag, ramp(2048 * 128), zeros(2048 * 128), 16, cores=8), "race")
    headline, first, second, _, fix = str(finding).splitlines()
    assert (
        headline
        == "error[race]: the store may read UB 0x4000..0x5fff before the add has written it (8 cores, 128 times)"
    )
    assert "asc.add(y, a, a, 2048)" in first and first.endswith("V     writes UB 0x4000..0x5fff")
    assert second.endswith("MTE3  reads  UB 0x4000..0x5fff")
    assert fix == "  fix: set and wait HardEvent.V_MTE3 between these lines"


def test_timeline_order_shows_the_wrong_numbers():
    x, in_order, timed, fixed = ramp(4096), zeros(4096), zeros(4096), zeros(4096)
    assert launch(missing_flag, x, in_order, 2).findings == launch(missing_flag, x, timed, 2, order="timeline").findings
    assert (in_order == 2 * x).all()
    assert np.isnan(timed[:2048]).all() and (timed[2048:] == 2 * x[:2048]).all()  # each store is one tile behind
    assert_clean(launch(missing_flag, x, fixed, 2, True, order="timeline"))
    assert (fixed == 2 * x).all()


@asc.jit
def reads_too_soon(out):
    a = ub(0, 4096)
    asc.duplicate(a, 1.0, 4096)
    barrier("ALL")
    asc.duplicate(a, 2.0, 4096)
    gm(out).set_value(0, a.get_value(4095))


@pytest.mark.parametrize(("auto_sync", "seen"), [(False, 1), (True, 2)])
def test_timeline_order_gives_a_scalar_read_the_stale_value(auto_sync, seen):
    out = zeros(1)
    launch(reads_too_soon, out, order="timeline", auto_sync=auto_sync)
    assert out[0] == seen


@asc.jit
def many_rows(x, rows, again):
    for row in range(rows):
        asc.data_copy(ub(32 * row), gm(x), 8)  # rows
    asc.data_copy(ub(32 * again), gm(x), 8)  # again


@pytest.mark.parametrize("again", [0, 150, 283, 299])
def test_a_conflict_far_back_among_unordered_copies(again):
    finding = only(launch(many_rows, ramp(8), 300, again), "race")
    assert marks(finding) == ["rows", "again"] and "PIPE_MTE2" in finding.fix
    assert_clean(launch(many_rows, ramp(8), 300, 300))


@asc.jit
def wait_issued_first(x, out):
    a = ub(0, 64)
    asc.wait_flag(HardEvent.MTE2_MTE3, 0)
    asc.data_copy(gm(out), a, 64)
    asc.data_copy(a, gm(x), 64)
    asc.set_flag(HardEvent.MTE2_MTE3, 0)


def test_a_wait_may_be_issued_before_its_set():
    out = zeros(64)
    assert_clean(launch(wait_issued_first, ramp(64), out))
    assert (out == ramp(64)).all()


@asc.jit
def under_a_mutex(x, second_pipe):
    a = ub(0, 64)
    for pipe in (PipeID.PIPE_MTE2, second_pipe):
        asc.mutex_lock(0, pipe)
        asc.data_copy(a, gm(x), 64) if pipe == PipeID.PIPE_MTE2 else asc.abs(a, a, 64)
        asc.mutex_unlock(0, pipe)


def test_a_mutex_orders_two_pipes_but_not_one():
    assert_clean(launch(under_a_mutex, ramp(64), PipeID.PIPE_V, chip="950pr"))
    only(launch(under_a_mutex, ramp(64), PipeID.PIPE_MTE2, chip="950pr"), "race")


@asc.jit
def accumulate(total, meet, atomic):
    a = ub(0, 64)
    asc.duplicate(a, 0.0, 64)
    sync("V_MTE3")
    if asc.get_block_idx() == 0:
        asc.data_copy(gm(total), a, 64)  # clear
    asc.sync_all() if meet else barrier("ALL")
    atomic and asc.set_atomic_add(asc.float32)
    asc.data_copy(gm(total), a, 64)  # add
    asc.set_atomic_none()


def test_atomics_race_only_with_plain_accesses():
    assert_clean(launch(accumulate, zeros(64), True, True, cores=4))
    assert marks(only(launch(accumulate, zeros(64), False, True, cores=4), "race")) == ["clear", "add"]
    assert marks(only(launch(accumulate, zeros(64), True, False, cores=4), "race")) == ["add"]


@asc.jit
def all_store_one_place(out, step):
    asc.duplicate(ub(0), 1.0 + step * asc.get_block_idx(), 64)
    sync("V_MTE3")
    asc.data_copy(gm(out), ub(0), 64)


@pytest.mark.parametrize(("step", "severity"), [(0, "warning"), (1, "error")])
def test_cores_that_store_equal_bytes_earn_a_warning(step, severity):
    assert only(launch(all_store_one_place, zeros(64), step, cores=4), "race").severity == severity


@asc.jit
def columns(out, width):
    asc.duplicate(ub(0), 1.0, 16 * 1000)
    sync("V_MTE3")
    copy_bytes(gm(out + 8 * asc.get_block_idx()), ub(0), 4 * width, 1000, (0, 4 * (40 - width)))


def test_interleaved_columns_race_only_where_they_overlap():
    assert_clean(launch(columns, zeros(40_000), 8, cores=4))
    finding = only(launch(columns, zeros(40_000), 9, cores=4), "race")
    assert finding.count == 3 and "on GM out bytes 32..35" in finding.message


def spin_on_scalar(flag):
    while flag.get_value(0) == 0:
        clean_cache(flag)


def peek(flag):
    clean_cache(flag)
    return flag.get_value(0)


def spin_through_a_function(flag):
    while peek(flag) == 0:
        pass


def spin_for_a_while(flag):
    for _ in range(100_000):
        if flag.get_value(0):
            break
        clean_cache(flag)


def spin_on_copies(flag):
    seen = ub(64 * 1024, 8, asc.int32)
    while True:
        asc.data_copy(seen, flag, 8)
        sync("MTE2_S")
        if seen.get_value(0):
            return
        sync("S_MTE2")


def look_once(flag):
    flag.get_value(0)


@asc.jit
def hand_over(data, flag, out, writer, wait, by_copy, fenced=True):
    a, one = ub(0, 8192), ub(32 * 1024, 8, asc.int32)
    if asc.get_block_idx() == writer:
        asc.duplicate(a, 5.0, 8192)
        asc.duplicate(one, 1, 8)
        sync("V_MTE3")
        asc.data_copy(gm(data), a, 8192)  # produce
        fenced and (barrier("MTE3") if by_copy else sync("MTE3_S"))
        asc.data_copy(gm(flag), one, 8) if by_copy else gm(flag).set_value(0, 1)
        clean_cache(gm(flag))
    else:
        wait(gm(flag))
        asc.data_copy(a, gm(data), 8192)  # consume
        sync("MTE2_MTE3")
        asc.data_copy(gm(out), a, 8192)


@pytest.mark.parametrize("by_copy", [False, True])
@pytest.mark.parametrize("writer", [0, 1])
@pytest.mark.parametrize("wait", [spin_on_scalar, spin_through_a_function, spin_for_a_while, spin_on_copies])
def test_polling_orders_the_reader_after_the_writer(wait, writer, by_copy):
    out = zeros(8192)
    run = assert_clean(launch(hand_over, zeros(8192), zeros(8, np.int32), out, writer, wait, by_copy, cores=2))
    assert (out == 5).all()
    rows = analysis.timeline(run).query("op == 'data_copy'")
    produced, consumed = rows[rows.core == writer].iloc[0], rows[rows.core != writer].iloc[-2]
    assert consumed.start >= produced.end


@pytest.mark.parametrize("by_copy", [False, True])
def test_a_flag_that_may_overtake_its_data_orders_nothing(by_copy):
    run = launch(hand_over, zeros(8192), zeros(8, np.int32), zeros(8192), 0, spin_on_scalar, by_copy, False, cores=2)
    assert marks(only(run, "race")) == ["produce", "consume"]


@pytest.mark.parametrize("writer", [0, 1])
def test_one_look_at_a_flag_is_a_race(writer):
    run = launch(hand_over, zeros(8192), zeros(8, np.int32), zeros(8192), writer, look_once, True, cores=2)
    assert [finding.code for finding in run.findings] == ["race", "race"]


@asc.jit
def barrier_by_hand(counts, slots, out):
    me, cores = asc.get_block_idx(), asc.get_block_num()
    gm(slots).set_value(16 * me, me + 1)
    for turn in (1, 2):
        gm(counts).set_value(16 * me, turn)
        clean_cache(gm(counts))
        for other in range(cores):
            while gm(counts).get_value(16 * other) < turn:
                clean_cache(gm(counts))
    gm(out).set_value(16 * me, sum(gm(slots).get_value(16 * other) for other in range(cores)))


@pytest.mark.parametrize("order", ["program", "timeline"])
def test_a_barrier_made_of_flags(order):
    counts, slots, out = (zeros(64, np.int32) for _ in range(3))
    assert_clean(launch(barrier_by_hand, counts, slots, out, cores=4, order=order))
    assert out[::16].tolist() == [10] * 4
