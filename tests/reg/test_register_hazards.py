"""Missing LocalMemBar."""

import itertools
import random

import numpy as np
import pytest
from register_bench import loaded, reg, run_on

import aicore_sim as sim
from aicore_sim import asc

STORE, LOAD, ALL = reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD, reg.MemType.VEC_ALL


def races(function, words=8192):
    return [
        finding for finding in run_on(reg.vf(function), np.ones(words, np.int32)).findings if finding.code == "race"
    ]


def through_scratch(trips, barrier):
    def function(p):
        every = reg.create_mask(asc.int32)
        for i in reg.loop(trips):
            reg.store_align(p + 8192 + i * 64, loaded(p + i * 64), every)
        if barrier:
            reg.local_mem_bar(*barrier)
        for i in reg.loop(trips):
            reg.store_align(p + 16384 + i * 64, loaded(p + 8192 + i * 64), every)

    return races(function, 3 * 8192)


def test_a_load_after_a_store_needs_a_barrier_of_that_kind():
    (finding,) = through_scratch(2, None)
    assert (finding.severity, len(finding.locations)) == ("error", 2)
    assert "local_mem_bar(MemType.VEC_STORE, MemType.VEC_LOAD)" in finding.fix
    assert "UB 0x8000..0x80ff" in finding.message
    assert len(through_scratch(2, (LOAD, STORE))) == 1
    assert through_scratch(2, (STORE, LOAD)) == through_scratch(2, (ALL, ALL)) == []


def test_beyond_the_issue_window_it_is_a_warning():
    assert [finding.severity for finding in through_scratch(128, None)] == ["warning"]


def test_working_in_place_on_short_rows_is_clean():
    """Each load runs on into the next rows, which the loop then stores to. Those lanes are never used."""

    def function(p):
        for row in reg.loop(20):
            x = loaded(p + row * 16)
            reg.adds(x, x, 1, reg.create_mask(asc.int32))
            reg.store_align(p + row * 16, x, reg.update_mask(asc.int32, 13))

    assert races(function) == []


def test_a_sum_kept_in_memory_races_from_trip_to_trip():
    def function(p):
        for _ in reg.loop(3):
            x = loaded(p)
            reg.adds(x, x, 1, reg.create_mask(asc.int32))
            reg.store_align(p, x, reg.create_mask(asc.int32))

    (finding,) = races(function)
    assert "MemType.VEC_LOAD) between one trip and the next" in finding.fix


def test_a_barrier_that_the_hardware_lacks_is_refused():
    with pytest.raises(sim.KernelError, match="no LocalMemBar from VEC_LOAD to VEC_LOAD"):
        races(lambda p: reg.local_mem_bar(LOAD, LOAD))


def test_one_store_that_overlaps_its_own_next_trip_is_only_noted():
    def function(p):
        for row in reg.loop(3):
            reg.store_align(p + 1024 + row * 32, loaded(p + row * 64), reg.create_mask(asc.int32))

    assert [finding.severity for finding in races(function)] == ["note"]


def test_folding_rows_in_place_relies_on_the_order_of_one_store():
    def function(p):
        every = reg.create_mask(asc.int32)
        for i in reg.loop(4):
            total = loaded(p + 128 * i)
            reg.add(total, total, loaded(p + 128 * i + 64), every)
            reg.store_align(p + 64 * i, total, every)

    assert {finding.severity for finding in races(function, 512)} == {"note"}


def test_a_store_over_a_fill_is_a_warning_and_over_loaded_data_an_error():
    def function(p, fills):
        every, first = reg.create_mask(asc.int32), loaded(p + 64)
        if fills:
            reg.duplicate(first, 0)
        reg.store_align(p, first, every)
        reg.store_align(p, loaded(p + 128), every)

    assert [finding.severity for finding in races(lambda p: function(p, True), 256)] == ["warning"]
    assert [finding.severity for finding in races(lambda p: function(p, False), 256)] == ["error"]


def has_unordered_conflict(program):
    """The definition, by brute force: the transitive closure of register and barrier order."""
    count = len(program)
    before = np.zeros((count, count), bool)
    for a, b in itertools.combinations(range(count), 2):
        barriers = [step[1:] for step in program[a:b] if step[0] == "barrier"]
        fenced = any(
            program[a][0] in (src, *[STORE, LOAD] * (src == ALL))
            and program[b][0] in (dst, *[STORE, LOAD] * (dst == ALL))
            for src, dst in barriers
        )
        before[a, b] = fenced or (program[b][0] == STORE and a in program[b][2])
    for middle in range(count):
        before |= before[:, [middle]] & before[[middle]]
    return any(
        {first[0], second[0]} in ({STORE}, {STORE, LOAD}) and first[1] == second[1] and not before[a, b]
        for (a, first), (b, second) in itertools.combinations(enumerate(program), 2)
    )


@pytest.mark.parametrize("seed", range(100))
def test_agrees_with_a_brute_force_oracle(seed):
    rng, program = random.Random(seed), []
    for _ in range(rng.randrange(3, 11)):
        loads = [n for n, step in enumerate(program) if step[0] == LOAD]
        barrier = ("barrier", *rng.choice([(STORE, LOAD), (LOAD, STORE), (STORE, STORE), (ALL, ALL)]))
        store = (STORE, rng.randrange(3), rng.sample(loads, min(len(loads), rng.randrange(3))))
        program.append(rng.choice([(LOAD, rng.randrange(3)), store, barrier, barrier]))

    def function(p):
        every, values = reg.create_mask(asc.int32), {}

        def store_sum(slot, terms):
            total = reg.RegTensor(asc.int32)
            reg.duplicate(total, 0)
            for term in terms:
                reg.add(total, total, values[term], every)
            reg.store_align(p + 64 * slot, total, every)

        for n, (kind, *rest) in enumerate(program):
            if kind == "barrier":
                reg.local_mem_bar(*rest)
            elif kind == LOAD:
                values[n] = loaded(p + 64 * rest[0])
            else:
                store_sum(*rest)
        store_sum(3, values)  # so that every load matters

    assert bool(races(function, 256)) == has_unordered_conflict(program)
