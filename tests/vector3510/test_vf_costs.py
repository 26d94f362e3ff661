"""What kernels pay on the 3510 vector pipe, and where the lost cycles are said to go."""

import linecache

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.accuracy.registers.loops import floats_at as floats
from aicore_sim.chips import load_chip
from aicore_sim.isa.elementwise import OPCODES
from aicore_sim.isa.instruction import COMPUTE, V
from aicore_sim.isa.reg.function import Step
from aicore_sim.isa.reg.table import INSTRUCTIONS
from aicore_sim.launcher import retime
from aicore_sim.machine.vector3510 import pricing
from aicore_sim.machine.vector3510.recipes import recipe
from aicore_sim.machine.vector3510.unit import vector_unit

reg = asc.reg
UNIT = vector_unit(load_chip("950pr"))


@asc.jit
def _kernel(body):
    body()


def run(body):
    return sim.launch(_kernel, body, chip="950pr", values=False, checks=False)


def vector_costs(result):
    pairs = zip(result.templates, result.costs, strict=True)
    return [cost for template, cost in pairs if template.pipe == V and template.kind == COMPUTE]


def cost_of(body):
    (cost,) = vector_costs(run(body))
    return cost


def loop_of(trip, trips=64, unroll=1, **store):
    @reg.vf
    def function(dst, src):
        x, mask = reg.RegTensor(asc.float32), reg.create_mask(asc.float32)
        for i in reg.loop(trips, unroll=unroll):
            reg.load_align(x, src + i * 64)
            trip(x, mask)
            reg.store_align(dst + i * (8 if store else 64), x, mask, **store)

    return lambda: function(floats(0x10000, 16384), floats(0, 16384))


def chain(x, mask):
    for _ in range(100):
        reg.adds(x, x, 1.0, mask)


def exponential(x, mask):
    reg.exp(x, x, mask)


def fenced(x, mask):
    reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)


def short_inner_loop(x, mask):
    for _ in reg.loop(2):
        reg.maxs(x, x, 0.0, mask)


def many_values(x, mask):
    values = [reg.RegTensor(asc.float32) for _ in range(40)]
    for value in values:
        reg.muls(value, x, 2.0, mask)
    for value in values:
        reg.add(x, x, value, mask)


@pytest.mark.parametrize(
    ("body", "cause", "line"),
    [
        (loop_of(chain, trips=8), "dependence", "reg.adds("),
        (loop_of(exponential, trips=128), "ports", "reg.exp("),
        (loop_of(fenced), "memory-barrier", "reg.local_mem_bar("),
        (loop_of(short_inner_loop), "loop-overhead", "reg.maxs("),
        (loop_of(lambda *_: None, block_stride=16), "bank-conflict", "reg.store_align("),
    ],
)
def test_a_planted_bottleneck_is_named_with_its_line_and_removing_it_helps(body, cause, line):
    result = run(body)
    (cost,) = vector_costs(result)
    worst = max(cost.losses, key=lambda loss: loss.cycles)
    assert worst.cause == cause
    assert line in linecache.getline(*result.sites[worst.site])
    assert worst.advice
    assert retime(result, ideal=[cause]).cycles <= result.cycles - worst.cycles // 2


def test_a_colliding_stride_names_its_banks_and_a_better_stride():
    (loss, *_) = sorted(cost_of(loop_of(lambda *_: None, trips=1, block_stride=16)).losses, key=lambda x: x.cause)
    assert (loss.cycles, loss.banks) == (7, ((0, 0, 7),))  # eight passes over bank 0 of group 0, for one
    assert "such as 17" in loss.advice


def test_spilled_registers_cost_time_and_are_assumed():
    cost = cost_of(loop_of(many_values, trips=4))
    assert cost.assumed
    assert any(loss.cause in ("registers", "memory-barrier") for loss in cost.losses)
    stores = np.frombuffer(cost.schedule.lane, "i1") == cost.schedule.lane_names.index("store")
    assert stores.sum() == 4 * (1 + 41 - 32)  # x and 40 values, in 32 registers


def test_unrolling_interleaves_independent_chains():
    # One chain issues every third cycle, and the queue holds little of the next. Four together fill a port and more.
    assert cost_of(loop_of(chain, trips=8, unroll=4)).latency < 0.55 * cost_of(loop_of(chain, trips=8)).latency


def test_unrolling_keeps_the_order_of_a_carried_chain():
    def carried(unroll):
        with reg.scope():
            total, mask = reg.RegTensor(asc.float32), reg.create_mask(asc.float32)
            reg.duplicate(total, 0.0)
            for _ in reg.loop(10, unroll=unroll):
                reg.adds(total, total, 1.0, mask)
                reg.muls(total, total, 2.0, mask)

    assert cost_of(lambda: carried(4)).latency == cost_of(lambda: carried(1)).latency >= 35 + 10 * (3 + 4)


def test_a_python_loop_is_written_out_and_pays_no_set_up():
    def written_out(x, mask):
        for _ in range(2):
            reg.maxs(x, x, 0.0, mask)

    assert cost_of(loop_of(short_inner_loop)).latency > 64 * 6 > 2 * cost_of(loop_of(written_out)).latency


def test_the_trace_has_every_instruction_inside_the_call():
    cost = cost_of(loop_of(exponential, trips=5))
    lanes = [cost.schedule.lane_names[lane].split()[0] for lane in np.frombuffer(cost.schedule.lane, "i1")]
    assert lanes == ["compute", *["load", "compute", "store"] * 5]
    start, end = np.frombuffer(cost.schedule.start, "<i4"), np.frombuffer(cost.schedule.end, "<i4")
    assert (start.min(), end.max()) == (23, cost.latency - 12)


@pytest.mark.parametrize(
    ("call", "sources", "vectors", "published"),
    [(asc.add, 2, 1, 55), (asc.add, 2, 20, 80), (asc.exp, 1, 1, 64), (asc.exp, 1, 20, 102), (asc.sqrt, 1, 10, 82)],
)
def test_memory_based_calls_match_the_tile_times_of_pto_isa(call, sources, vectors, published):
    operands = [0x2000 * number for number in range(1 + sources)]
    cost = cost_of(lambda: call(*(floats(address, 2048) for address in operands), 64 * vectors))
    assert cost.latency == pytest.approx(published, rel=0.04)
    assert not cost.assumed


def test_the_repeat_form_waits_at_a_barrier_in_every_repeat():
    cost = cost_of(lambda: asc.abs(floats(0x4000, 4096), floats(0, 4096), 64, 32, asc.UnaryRepeatParams()))
    assert cost.latency > 32 * (6 + 3 + 9)  # load, abs and store, one after another
    assert max(cost.losses, key=lambda loss: loss.cycles).cause == "memory-barrier"


def test_finding_the_index_makes_a_reduction_longer():
    def reduction(indexed):
        return cost_of(lambda: asc.reduce_max(floats(0x4000, 8), floats(0, 4096), floats(0x5000, 256), 4096, indexed))

    # Two more reductions' worth of latency, at the least
    assert reduction(True).latency > reduction(False).latency + 2 * 13


def test_calls_in_the_same_banks_share_a_schedule():
    def calls():
        for shift in (0, 512, 4096, 32):
            asc.add(floats(0x8000 + shift, 1984), floats(0, 1984), floats(0x4000, 1984), 1984)

    pricing._cost.cache_clear()
    first, second, third, _ = vector_costs(run(calls))
    assert first == second == third
    assert pricing._cost.cache_info().misses == 2


def test_an_assumed_register_call_is_named_in_the_run():
    result = run(loop_of(lambda x, mask: reg.exp_sub(x, x, x, mask)))
    assert [note for note in result.notes if "exp_sub is assumed" in note]
    assert not run(loop_of(exponential)).notes


def test_every_compute_call_has_a_row_of_the_tables():
    accesses = ("load", "store", "scalar_", "local_mem_bar", "copy")
    calls = [op for op in (*INSTRUCTIONS, *OPCODES) if not op.startswith(accesses)]
    fallback = recipe(UNIT, "no_such_call", "float32")
    assert fallback.assumed
    assert [op for op in calls if recipe(UNIT, op, "float32") == fallback] == []


@pytest.mark.parametrize(
    ("step", "per_cycle"),
    [
        (Step("add", dtype="int32"), 32),
        (Step("max", dtype="int32"), 64),
        (Step("abs", dtype="int16"), 64),
        (Step("mul", dtype="float16"), 128),
        (Step("exp", dtype="float16"), 16),
        (Step("div", dtype="float32"), 16),
        (Step("cast", dtype="int32", source_dtype="float32"), 32),
        (Step("cast", dtype="float32", source_dtype="float16"), 64),
    ],
)
def test_rates_are_the_documented_elements_per_cycle(step, per_cycle):
    (operation,) = recipe(UNIT, step.op, step.dtype, step.source_dtype).chain
    assert 256 // np.dtype(step.dtype).itemsize // operation.interval == per_cycle
