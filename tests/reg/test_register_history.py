"""Following a stored byte back through a register function."""

import numpy as np
import pytest
from register_bench import loaded, run_on

from aicore_sim import asc
from aicore_sim.isa.memory import GlobalMemory, Memory
from aicore_sim.lowering.core import Core

reg = asc.reg


@pytest.fixture
def history(monkeypatch):
    """Runs a function on arrays that lie one after another from UB address 0, and returns its history."""
    calls, emit = [], Core.emit

    def spy(core, instruction, address=0, value=None):
        if instruction.op == "vf":
            calls.append(instruction.effect.history(Memory(core.peek().ub.copy(), GlobalMemory()), value))
        return emit(core, instruction, address, value)

    def run(function, *arrays):
        run_on(function, *arrays)
        return calls.pop()

    monkeypatch.setattr(Core, "emit", spy)
    return run


def word(index):
    return np.arange(4 * index, 4 * index + 4)


def story(ancestry):
    return [(step.op, step.iteration, step.lanes, step.values.tolist()) for step in ancestry.steps]


@reg.vf
def scaled(dst, src):
    left = reg.Count(100)
    for i in reg.loop(2):
        mask, x = reg.update_mask(asc.float32, left), loaded(src + i * 64)
        reg.muls(x, x, 3.0, mask)
        reg.store_align(dst + i * 64, x, mask)


def test_an_element_leads_to_its_own_trip_and_lane(history):
    past = history(scaled, np.zeros(128, np.float32), np.arange(128, dtype=np.float32))
    found = past.explain(word(70))
    assert story(found) == [("store_align", 1, (6,), [210]), ("muls", 1, (6,), [210]), ("load_align", 1, (6,), [70])]
    assert found.loaded.tolist() == word(128 + 70).tolist() == found.steps[-1].addresses.tolist()

    untouched = past.explain(word(100))
    assert (untouched.steps, untouched.loaded.tolist()) == ([], word(100).tolist())

    (register,) = past.registers({found.steps[1].site}, 1)
    assert register.values.tolist() == [3 * x if x < 100 else 0 for x in range(64, 128)]
    assert [each.iteration for each in past.registers({found.steps[0].site})] == [0, 1]


def test_a_selection_leads_to_the_side_taken_and_to_its_comparison(history):
    @reg.vf
    def larger(dst, a, b, c):
        every, chosen, x = reg.create_mask(asc.float32), reg.MaskReg(), reg.RegTensor(asc.float32)
        reg.compares(chosen, loaded(c), 0.0, every, asc.CMPMODE.GT)
        reg.select(x, loaded(a), loaded(b), chosen)
        reg.store_align(dst, x, every)

    signs = np.float32([1, -1] * 32)
    past = history(larger, *(np.full(64, value, np.float32) for value in (0, 1, 2)), signs)
    for lane, side in ((4, 1), (5, 2)):
        found = past.explain(word(lane))
        assert found.loaded.tolist() == [*word(64 * side + lane), *word(192 + lane)]
        assert ("compares", 0, (lane,), [side == 1]) in story(found)


def test_a_sum_covers_its_active_lanes_and_is_followed_through_scratch(history):
    @reg.vf
    def total(dst, scratch, src):
        some, x = reg.update_mask(asc.float32, 10), reg.RegTensor(asc.float32)
        reg.reduce(x, loaded(src), some)
        reg.store_align(scratch, x, some, dist=reg.StoreDist.DIST_FIRST_ELEMENT_B32)
        reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
        reg.load_align(x, scratch, dist=reg.LoadDist.DIST_BRC_B32)
        reg.store_align(dst, x, some)

    found = history(total, np.zeros(64, np.float32), np.zeros(64, np.float32), np.ones(64, np.float32)).explain(word(7))
    assert [step.op for step in found.steps] == ["store_align", "load_align", "store_align", "reduce", "load_align"]
    assert found.steps[3].values.tolist() == [10]
    assert found.loaded.tolist() == list(range(512, 552))


def test_a_lane_that_was_off_leads_to_its_mask(history):
    @reg.vf
    def short(dst, src):
        x = loaded(src)
        reg.abs(x, x, reg.update_mask(asc.float32, 8))
        reg.store_align(dst, x, reg.create_mask(asc.float32))

    found = history(short, np.zeros(64, np.float32), np.ones(64, np.float32)).explain(word(9))
    assert story(found)[1:] == [("abs", 0, (9,), [0]), ("update_mask", 0, (9,), [False])]
    assert not len(found.loaded)


def test_indices_and_squeezes_lead_to_the_element_that_moved(history):
    @reg.vf
    def shuffled(dst, table, indices):
        every, x, at = reg.create_mask(asc.float32), reg.RegTensor(asc.float32), loaded(indices)
        reg.gather(x, table, at, every)
        reg.gather(x, x, at)
        reg.squeeze(x, x, reg.create_mask(asc.float32, reg.MaskPattern.M4))
        reg.scatter(dst, x, at, every)

    order = np.roll(np.arange(64, dtype=np.uint32), -1)
    found = history(shuffled, np.zeros(64, np.float32), np.arange(64, dtype=np.float32), order).explain(word(3))
    assert story(found)[:4] == [
        ("scatter", 0, (2,), [10]),
        ("squeeze", 0, (2,), [10]),
        ("gather_reg", 0, (8,), [10]),
        ("gather", 0, (9,), [10]),
    ]
    assert found.loaded.tolist() == [*word(64 + 10), *word(128 + 2), *word(128 + 8), *word(128 + 9)]
