"""The race checker against brute force, on random kernels and on the operators with a piece of sync deleted."""

import dataclasses
import functools
import itertools
import random

import numpy as np
import pytest
import race_oracle as oracle
from check_kit import barrier, copy_bytes, gm, launch, sync, ub

from aicore_sim import asc, programs
from aicore_sim.checks import intervals
from aicore_sim.checks.checker import Checker
from aicore_sim.checks.replay import first_race
from aicore_sim.isa.instruction import BARRIER, BARRIER_ALL, SET, WAIT
from aicore_sim.lowering.core import current
from aicore_sim.testing import assert_clean

PIPES = ("S", "V", "MTE2", "MTE3")
INT = asc.int32


def random_work(rng, data, span, own):
    """A call and its pipe. ``span`` is the blocks of UB in play, and ``own`` the first of this core's global words."""

    def local():
        return ub(32 * rng.randrange(span), dtype=INT)

    remote = data[own + rng.randrange(4 * span)]
    pitch = rng.choice((1, 2))
    rows = rng.randint(1, 3), (rng.choice((0, 4, 40)), rng.randrange(2))
    choice = rng.randrange(7)
    if choice == 0:
        return "MTE2", lambda: copy_bytes(local(), remote, 4 * rng.randint(1, 12), *rows)
    if choice in (1, 2):

        def store():
            choice == 2 and asc.set_atomic_add(INT)
            copy_bytes(remote, local(), 4 * rng.randint(1, 12), rows[0], rows[1][::-1])
            asc.set_atomic_none()

        return "MTE3", store
    if choice == 3:
        mask = [rng.getrandbits(12) & rng.getrandbits(12) | 1 << rng.randrange(12), 0]
        strides = asc.UnaryRepeatParams(pitch, 1, 4, rng.randrange(3))
        return "V", lambda: asc.adds(local(), local(), 1, mask, rng.randint(1, 2), strides)
    if choice == 4:
        return "V", lambda: asc.duplicate(local(), 7, rng.randint(1, 20))
    tensor, index = (local(), rng.randrange(8)) if choice == 5 else (remote, 0)
    return "S", (lambda: tensor.set_value(index, 3)) if rng.random() < 0.5 else (lambda: tensor.get_value(index))


@asc.jit
def random_kernel(data, seed):
    _random_steps(gm(data), seed)


def _random_steps(data, seed):
    """Every step gets a line of its own, so that a finding names two exact instructions."""
    core, plan = current(), random.Random(seed)
    rng = random.Random(f"{seed} {core.index}")
    span, care, steps = plan.choice((4, 12, 60)), plan.choice((0.3, 0.9, 1.0, 1.0)), plan.choice((3, 6, 12, 40))
    meetings = {plan.randrange(steps) for _ in range(plan.randrange(4))}
    shared, owed, previous = plan.random() < 0.4, [], None
    for step in range(steps):
        core.pinned_site = core.sites.intern("random", 1000 * core.index + step)
        if step in meetings:
            _settle(owed)
            ends = [plan.choice((asc.PipeID.PIPE_ALL, asc.PipeID.PIPE_MTE3, asc.PipeID.PIPE_MTE2)) for _ in range(2)]
            asc.sync_all(trigger_pipe=ends[0], wait_pipe=ends[1])
        pipe, call = random_work(rng, data, span, 0 if shared else 512 * core.index)
        if previous and rng.random() < care:
            if rng.random() < 0.1:
                _settle(owed)
                barrier("ALL")
            elif previous != pipe:
                _settle(owed) if pipe == "S" else None
                sync(f"{previous}_{pipe}")
            elif pipe != "S":
                barrier(pipe)
        if rng.random() < 0.2 and not owed:  # a pair with work between its halves; the wait may come first
            source, target = rng.sample(PIPES, 2)
            halves = [
                functools.partial(f, asc.HardEvent[f"{source}_{target}"], 1) for f in (asc.set_flag, asc.wait_flag)
            ]
            early_wait = target != "S" and pipe != "S" and rng.random() < 0.5
            halves[early_wait]()
            owed.append(halves[not early_wait])
            if early_wait:
                call()
                _settle(owed)
                call = None
        call and call()
        previous = pipe
    _settle(owed)


def _settle(owed):
    while owed:
        owed.pop()()


def random_run(seed, **options):
    data = np.arange(2048, dtype=np.int32)
    chip, cores = ("910b1", "950pr")[seed % 2], 1 + seed // 2 % 3
    return launch(random_kernel, data, seed, chip=chip, cores=cores, auto_sync=False, **options), data


def race_lines(run):
    return {frozenset(line for _, line in f.locations) for f in run.findings if f.code == "race"}


def lines(run, *rows):
    return frozenset(run.sites[row.site][1] for row in rows)


@pytest.mark.parametrize("batch", range(2))
def test_the_checker_agrees_with_brute_force(batch):
    verdicts = []
    for seed in range(100 * batch, 100 * batch + 100):
        run, _ = random_run(seed)
        assert run.complete, seed
        rows = oracle.rows_of(run)
        true_races = oracle.races(rows, run.chip.arch)
        reported = race_lines(run)
        assert reported <= {lines(run, a, b) for a, b in true_races}, f"false alarm with seed {seed}"
        assert bool(reported) == bool(true_races) == (first_race(run) is not None), f"miss with seed {seed}"
        # A race may go unlisted only as the echo of a nearer one: a third instruction touches all of its bytes.
        touches = {row.number: oracle.touched(row, True) | oracle.touched(row, False) for row in rows}
        for a, b in true_races:
            others = set().union(*(touches[row.number] for row in rows if row is not a and row is not b))
            if touches[a.number] & touches[b.number] and others.isdisjoint(touches[a.number] & touches[b.number]):
                assert lines(run, a, b) in reported, f"miss with seed {seed}"
        verdicts.append(bool(true_races))
    assert 20 < sum(verdicts) < 80


def test_small_windows_of_global_memory_give_the_same_findings(monkeypatch):
    whole = [race_lines(random_run(seed)[0]) for seed in range(30)]
    monkeypatch.setattr(intervals, "_BATCH", 0)
    assert [race_lines(random_run(seed)[0]) for seed in range(30)] == whole


def test_a_clean_stream_gives_the_same_bytes_under_any_legal_schedule(monkeypatch):
    monkeypatch.setattr("aicore_sim.launcher.shelf._drop_effects", list)
    clean = differing = 0
    for seed in range(120):
        run, _ = random_run(seed)
        initial = [np.arange(2048, dtype=np.int32)]
        first, *others = (oracle.bytes_after_random_schedule(run, initial, random.Random(n)) for n in range(3))
        same = all(other == first for other in others)
        assert same or race_lines(run), seed
        clean, differing = clean + (not race_lines(run)), differing + (not same)
    assert clean > 20 and differing > 10


def test_a_clean_stream_gives_the_same_bytes_in_timeline_order():
    differing = 0
    for seed in range(90):
        (run, expected), (timed, data) = random_run(seed), random_run(seed, order="timeline")
        assert (data == expected).all() or race_lines(run), seed
        assert bool(race_lines(timed)) == bool(race_lines(run)), seed
        differing += (data != expected).any()
    assert differing > 5


def values(*shape, dtype=np.float32):
    return np.random.default_rng(0).uniform(-0.9, 0.9, shape).astype(dtype)


OPERATORS = {
    "abs_extend": lambda **options: programs.abs_extend((values(300) * 99).astype(np.int32), tile=64, **options),
    "atanh": lambda **options: programs.atanh(values(300, dtype=np.float16), tile=64, **options),
    "logsoftmax": lambda **options: programs.logsoftmax(values(20, 21), tile=192, **options),
    "softmax": lambda **options: programs.softmax(values(5, 21), tile=32, **options),
    "argmax": lambda **options: programs.argmax(values(20, 21), 1, tile=192, **options),
}


@pytest.mark.parametrize("auto_sync", [True, False])
@pytest.mark.parametrize("chip", ["910b1", "910b3", "950pr"])
@pytest.mark.parametrize("name", OPERATORS)
def test_the_operators_are_clean_and_give_the_same_bytes_in_timeline_order(name, chip, auto_sync):
    run, timed = (OPERATORS[name](chip=chip, cores=2, auto_sync=auto_sync, order=o) for o in ("program", "timeline"))
    assert_clean(run)
    assert all(run.outputs[key].tobytes() == timed.outputs[key].tobytes() for key in run.outputs)


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
@pytest.mark.parametrize("name", OPERATORS)
def test_each_deleted_flag_pair_or_barrier_is_reported_or_was_needless(name, chip):
    run = OPERATORS[name](chip=chip, cores=1, auto_sync=False)
    rows = oracle.rows_of(run)
    pairs = oracle.conflicts(rows)
    deletions = [{row.number} for row in rows if row.instruction.kind in (BARRIER, BARRIER_ALL)]
    flags = [row for row in rows if row.instruction.kind in (SET, WAIT)]
    deletions += [{row.number for row in flags if row.address == token} for token in {row.address for row in flags}]
    caught = 0
    for deleted in deletions:
        kept = [row for row in rows if row.number not in deleted]
        reported = first_race(dataclasses.replace(run, events=run.events.take([row.number for row in kept])))
        assert (reported is not None) == bool(oracle.races(kept, run.chip.arch, pairs)), deleted
        caught += reported is not None
    assert caught > len(deletions) / 3


def test_forgetting_the_templates_changes_no_finding(monkeypatch):
    def findings():
        return [[(f.code, f.locations, f.count) for f in random_run(seed)[0].findings] for seed in range(20)]

    def forgetful(self, *row):
        observe(self, *row)
        if next(rows) % 3 == 0:
            self.forget()

    remembered, rows, observe = findings(), itertools.count(), Checker.observe
    monkeypatch.setattr(Checker, "observe", forgetful)
    assert findings() == remembered
