"""Advice on barriers and flags that can go, and the one-line assertion."""

import pytest
from check_kit import barrier, gm, launch, marks, only, ramp, sync, ub, zeros

from aicore_sim import asc, programs
from aicore_sim.asc import HardEvent, PipeID
from aicore_sim.testing import assert_clean


@asc.jit
def cautious(x, out, spare):
    a, b, c = ub(0, 64), ub(256, 64), ub(512, 64)
    asc.data_copy(a, gm(x), 64)
    sync("MTE2_V")
    asc.abs(b, a, 64)
    if spare == "barrier":
        asc.pipe_barrier(PipeID.PIPE_V)  # spare
    if spare == "flag":
        asc.set_flag(HardEvent.V_S, 0)  # set
        asc.wait_flag(HardEvent.V_S, 0)  # wait
    asc.exp(c, a, 64)
    barrier("V")
    asc.add(b, b, c, 64)
    sync("V_MTE3")
    asc.data_copy(gm(out), b, 64)


@pytest.mark.parametrize(("spare", "lines"), [("barrier", ["spare"]), ("flag", ["set", "wait"])])
def test_the_saving_is_what_deleting_it_gives(spare, lines):
    run, lean = (launch(cautious, ramp(64), zeros(64), s, auto_sync=False, needless_sync=True) for s in (spare, ""))
    finding = only(run, "needless-sync")
    assert (marks(finding), finding.severity) == (lines, "note")
    assert f"saves {run.cycles - lean.cycles} of" in finding.message
    assert "proved only for x float32[64] on 1 core" in finding.message
    assert not lean.findings and (run.cycles > lean.cycles or spare == "barrier")


@asc.jit
def late_reuse(x, tiles):
    """Only the last tile goes back to a place that a store may still be reading."""
    for tile in range(tiles):
        a = ub(32 * tile if tile < 9 else 0, 8)
        sync("MTE3_MTE2")
        asc.data_copy(a, gm(x)[8 * tile :], 8)
        sync("MTE2_MTE3")
        asc.data_copy(gm(x)[128 + 8 * tile :], a, 8)


@pytest.mark.parametrize(("tiles", "removable"), [(9, 1), (10, 0)])
def test_a_need_beyond_the_opening_of_a_long_run_is_seen(tiles, removable, monkeypatch):
    monkeypatch.setattr("aicore_sim.checks.needless._TRIAL_ROWS", 12)
    assert len(launch(late_reuse, ramp(256), tiles, needless_sync=True).findings) == removable


@asc.jit
def one_core_reuses(x, out):
    core = asc.get_block_idx()
    asc.data_copy(ub(0, 8), gm(x), 8)
    sync("MTE2_MTE3")
    asc.data_copy(gm(out)[16 * core :], ub(0, 8), 8)
    barrier("MTE3")
    asc.data_copy(gm(out)[16 * core + 8 * (core != 2) :], ub(0, 8), 8)


@pytest.mark.parametrize(("cores", "removable"), [(2, 1), (4, 0)])
def test_a_core_that_differs_only_in_its_addresses_is_checked_too(cores, removable):
    run = launch(one_core_reuses, ramp(8), zeros(64), cores=cores, needless_sync=True)
    assert sum(finding.code == "needless-sync" for finding in run.findings) == removable


def test_it_is_only_on_request():
    assert not launch(cautious, ramp(64), zeros(64), "barrier", auto_sync=False).findings


def test_nothing_is_promised_where_the_compiler_puts_the_barrier_back():
    finding = only(launch(cautious, ramp(64), zeros(64), "barrier", needless_sync=True), "needless-sync")
    assert "saves 0 cycles while compiler auto-sync is on" in finding.message


@asc.jit
def twice(x, both):
    a = ub(0, 64)
    asc.data_copy(a, gm(x), 64)
    if both:
        asc.set_flag(HardEvent.MTE2_V, 0)
        asc.wait_flag(HardEvent.MTE2_V, 0)
        asc.set_flag(HardEvent.MTE2_V, 1)
        asc.wait_flag(HardEvent.MTE2_V, 1)
    asc.abs(a, a, 64)
    barrier("MTE3")


def test_of_two_flags_that_cover_each_other_only_one_can_go():
    findings = launch(twice, ramp(64), True, needless_sync=True).findings
    assert sum("MTE2_V flag can go" in finding.message for finding in findings) == 1


def test_a_run_with_a_race_gets_no_advice():
    only(launch(twice, ramp(64), False, needless_sync=True), "race")


@asc.jit
def times_itself():
    asc.duplicate(ub(0, 64), 1.0, 64)
    barrier("ALL")
    asc.get_system_cycle()


def test_a_barrier_ahead_of_the_cycle_counter_stays():
    assert not launch(times_itself, needless_sync=True).findings


def test_assert_clean():
    racy = launch(twice, ramp(64), False)
    with pytest.raises(AssertionError, match=r"(?s)twice on 910b1 is not clean.*HardEvent\.MTE2_V"):
        assert_clean(racy)
    assert assert_clean(racy, allow="race") is racy
    with pytest.raises(ValueError, match="unknown codes"):
        assert_clean(racy, allow=["races"])
    with pytest.raises(AssertionError, match="checks=False"):
        assert_clean(programs.atanh(zeros(8), checks=False))
    with pytest.raises(TypeError, match="Run"):
        assert_clean(zeros(8))
