"""Trips and cores that are checked by precedent get the findings that checking each row would give."""

import random

import numpy as np
import pytest
import race_oracle as oracle
from check_kit import barrier, clean_cache, gm, launch, marks, only, sync, ub, zeros
from test_race_oracle import lines, race_lines, random_work

from aicore_sim import asc
from aicore_sim.checks.precedents import Precedents
from aicore_sim.lowering.core import current
from aicore_sim.machine import live


@pytest.fixture
def repeated(monkeypatch):
    """The length of each stretch that a precedent stood in for."""
    lengths, repeat = [], Precedents._repeat

    def counting(self, precedent, before, rows):
        lengths.append(len(rows.sites))
        repeat(self, precedent, before, rows)

    monkeypatch.setattr(Precedents, "_repeat", counting)
    monkeypatch.setattr("aicore_sim.checks.precedents._SHORTEST", 1)
    return lengths


def row_by_row(*args, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Precedents, "follow", lambda self, rows, _: self._order.follow(self.state(rows.core), rows))
        return launch(*args, **options)


@asc.jit
def random_loop(data, seed, trips):
    _random_trips(gm(data), seed, trips)


def _random_trips(data, seed, trips):
    """Every trip makes the same calls, with a flag that spans trips. One trip of one core may leave out some sync."""
    core, plan = current(), random.Random(seed)
    steps, meets_every = plan.choice((2, 4, 7)), plan.choice((5, trips))
    core_pitch, trip_pitch = plan.choice((0, 4096, 4096)), plan.choice((0, 8, 96))
    slip = plan.randrange(core.count), plan.randrange(trips // 2, 2 * trips), plan.randrange(steps)
    spanning, previous = asc.HardEvent[plan.choice(("V_MTE2", "MTE3_V", "MTE3_S"))], None
    asc.set_flag(spanning, 2)
    for trip in range(trips):
        rng = random.Random(seed)
        for step in range(steps):
            core.pinned_site = core.sites.intern("random", step)
            pipe, call = random_work(rng, data, 8, core_pitch * core.index + trip_pitch * trip)
            if previous and (core.index, trip, step) != slip:
                if previous != pipe:
                    sync(f"{previous}_{pipe}")
                elif pipe != "S":
                    barrier(pipe)
            call()
            previous = pipe
        asc.wait_flag(spanning, 2)
        asc.set_flag(spanning, 2)
        if trip % meets_every == meets_every - 1:
            asc.sync_all()
    asc.wait_flag(spanning, 2)


@pytest.mark.parametrize("run_ahead", [5, 23])
def test_random_loops_get_the_same_findings_as_row_by_row(monkeypatch, repeated, run_ahead):
    monkeypatch.setattr(live, "_RUN_AHEAD", run_ahead)
    rows = racy = 0
    for seed in range(40):
        options = {"chip": ("910b1", "950pr")[seed % 2], "cores": 1 + seed // 2 % 3, "auto_sync": False}
        fast, plain = (how(random_loop, zeros(16384, np.int32), seed, 40, **options) for how in (launch, row_by_row))
        assert fast.complete, seed
        assert fast.findings == plain.findings, seed
        rows, racy = rows + fast.instructions, racy + bool(race_lines(fast))
    assert sum(repeated) > rows / 5
    assert 8 < racy < 32


def test_random_loops_agree_with_brute_force(monkeypatch, repeated):
    monkeypatch.setattr(live, "_RUN_AHEAD", 3)
    for seed in range(30):
        run = launch(random_loop, zeros(16384, np.int32), seed, 10, cores=2, auto_sync=False)
        true_races = {lines(run, *pair) for pair in oracle.races(oracle.rows_of(run), run.chip.arch)}
        assert race_lines(run) <= true_races, seed
        assert bool(race_lines(run)) == bool(true_races), seed
    assert len(repeated) > 100


@asc.jit
def slips_late(x, y, slip):
    tile, first = ub(0, 64), 64 * 600 * asc.get_block_idx()
    for trip in range(600):
        asc.data_copy(tile, gm(x + first + 64 * trip), 64)  # load
        if (asc.get_block_idx(), trip) != slip:
            sync("MTE2_MTE3")
        asc.data_copy(gm(y + first + 64 * trip), tile, 64)  # store
        sync("MTE3_MTE2")
        barrier("MTE2")


def test_one_missing_flag_late_in_the_last_core_is_found(repeated):
    assert not launch(slips_late, zeros(3 * 64 * 600), zeros(3 * 64 * 600), None, cores=3).findings
    assert sum(repeated) > 2 * 600 * 6
    finding = only(launch(slips_late, zeros(3 * 64 * 600), zeros(3 * 64 * 600), (2, 577), cores=3), "race")
    assert (marks(finding), finding.count, finding.cores) == (["load", "store"], 1, (2,))


@asc.jit
def reads_back(data, lag):
    """A trip's load is ordered after the store of two trips before, and not after that of the last."""
    stored, loaded = ub(0, 64), ub(1024, 64)
    asc.duplicate(stored, 1.0, 64)
    sync("V_MTE3")
    for trip in range(900):
        if trip >= 2:
            asc.wait_flag(asc.HardEvent.MTE3_MTE2, trip % 2)
            asc.data_copy(loaded, gm(data + 64 * (trip - (lag if trip == 850 else 2))), 64)  # load
            barrier("MTE2")
        asc.data_copy(gm(data + 64 * trip), stored, 64)  # store
        asc.set_flag(asc.HardEvent.MTE3_MTE2, trip % 2)
    for event in (0, 1):
        asc.wait_flag(asc.HardEvent.MTE3_MTE2, event)


def test_a_precedent_gives_global_memory_the_clocks_of_its_own_trip(monkeypatch, repeated):
    monkeypatch.setattr(live, "_RUN_AHEAD", 49)
    assert not launch(reads_back, zeros(64 * 900), 2).findings
    repeated.clear()
    finding = only(launch(reads_back, zeros(64 * 900), 1), "race")
    assert (marks(finding), finding.count) == (["store", "load"], 1)
    assert sum(repeated) > 4000


@asc.jit
def hands_over(flags, data):
    tile, mine = ub(0, 64), asc.get_block_idx()
    for turn in range(3):
        flag = gm(flags + 32 * turn)
        if mine == 0:
            asc.scalar_cycles(6000 if turn == 0 else 100)
            asc.data_copy(ub(2048, 8, asc.int32), flag[8], 8)
            sync("MTE2_S")  # here the others catch up, and poll in vain
            asc.duplicate(tile, 1.0, 64)
            sync("V_MTE3")
            asc.data_copy(gm(data + 64 * turn), tile, 64)
            barrier("ALL")
            flag.set_value(0, 1)
            clean_cache(flag)
        else:
            seen = ub(1024, 8, asc.int32)
            while True:
                asc.data_copy(seen, flag, 8)
                sync("MTE2_S")
                if seen.get_value(0) == 1:
                    break
            asc.data_copy(tile, gm(data + 64 * turn), 64)
            barrier("ALL")


def test_a_poll_that_finds_its_flag_is_never_taken_for_one_that_did_not(repeated):
    assert not launch(hands_over, zeros(32 * 3, np.int32), zeros(64 * 3), cores=3).findings
    assert len(repeated) > 10


@asc.jit
def strays(stray):
    tile = ub(0, 128)
    for trip in range(600):
        asc.duplicate(tile, 1.0, 64)  # fill
        tile.set_value(0 if trip == stray else 64, 2.0)  # store
        barrier("ALL")


def test_a_scalar_access_that_moves_is_checked_where_it_lands(monkeypatch, repeated):
    monkeypatch.setattr(live, "_RUN_AHEAD", 29)
    finding = only(launch(strays, 555, auto_sync=False), "race")
    assert (marks(finding), finding.count) == (["fill", "store"], 1)
    assert sum(repeated) > 1500
