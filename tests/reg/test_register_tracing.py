"""Loops traced once, and what calls of one function share."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from register_bench import loaded, reg, run_on

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.isa.reg.function import Loop
from aicore_sim.lowering.reg import issue, layout
from aicore_sim.lowering.reg.trace import write_out


def works(run):
    return [template.work for template in run.templates if template.op == "vf"]


def row_sums(loop):
    @reg.vf
    def function(sums, x):
        term, total, every = reg.RegTensor(asc.float32), reg.RegTensor(asc.float32), reg.create_mask(asc.float32)
        for row in loop(3):
            left = reg.Count(600)
            reg.duplicate(total, row)
            for chunk in loop(10):
                reg.load_align(term, x + row * 600 + chunk * 64)
                reg.add(total, total, term, reg.update_mask(asc.float32, left), reg.MaskMergeMode.MERGING)
            reg.store_align(sums + row * 64, total, every)

    return function


@pytest.mark.parametrize("loop", [reg.loop, range])
def test_nested_loops_accumulate_in_trip_order(loop):
    x, sums = np.random.default_rng(0).normal(size=(3, 600)).astype(np.float32), np.zeros((3, 64), np.float32)
    expected = np.repeat(np.arange(3, dtype=np.float32), 64).reshape(3, 64)
    for start in range(0, 600, 64):
        expected[:, : min(64, 600 - start)] += x[:, start : start + 64]
    run = run_on(row_sums(loop), sums, x)
    assert run.findings == []
    assert np.array_equal(sums, expected)
    (work,) = works(run)
    ops = ["create_mask", "duplicate", "load_align", "update_mask", "add", "store_align"]
    assert [step.op for step in work.body.steps] == ops
    assert work.body.loops == (Loop(1, 5, 1, loop is reg.loop), Loop(2, 4, 1, loop is reg.loop))
    assert work.body.active_bytes[work.body.order == 4].tolist() == ([256] * 9 + [96]) * 3


def test_calls_at_new_addresses_with_new_scalars_share_one_analysis(monkeypatch):
    built = []
    for module, name in ((issue, "Routine"), (layout, "Plan")):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args, make=original: built.append(make) or make(*args))

    @reg.vf
    def scale(row, factor):
        for i in reg.loop(2):
            x = loaded(row + i * 64)
            reg.muls(x, x, factor, reg.create_mask(asc.float32))
            reg.store_align(row + i * 64, x, reg.create_mask(asc.float32))

    def kernel(x):
        for row in range(20):
            scale(x[row * 128 :], -0.0 if row == 1 else row)

    x = np.ones((20, 128), np.float32)
    assert run_on(kernel, x).findings == []
    assert x[:, -1].tobytes() == np.array([0, -0.0, *range(2, 20)], np.float32).tobytes()
    assert len(built) == 2


def test_timing_does_not_need_values():
    x, sums = np.ones((3, 600), np.float32), np.zeros((3, 64), np.float32)
    cycles = [run_on(row_sums(reg.loop), sums, x, values=values).cycles for values in (True, False)]
    assert cycles[0] == cycles[1]


def carries_an_offset(p):
    for _ in reg.loop(4):
        loaded(p)
        p += 64


def carries_a_register(p):
    total = loaded(p)
    for _ in reg.loop(4):
        new = reg.RegTensor(p.dtype)
        reg.add(new, total, total, reg.create_mask(p.dtype))
        total = new


def branches_on_the_index(p):
    for i in reg.loop(4):
        if i == 2:
            loaded(p)


def breaks_out(p):
    for _ in reg.loop(4):
        loaded(p)
        break


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (carries_an_offset, "changes a Python variable"),
        (carries_a_register, "changes a Python variable"),
        (branches_on_the_index, "cannot decide a branch"),
        (breaks_out, "left by break"),
        (lambda p: reg.add(loaded(p), loaded(p), 1.0, reg.create_mask(p.dtype)), "registers of one type"),
        (lambda p: reg.neg(loaded(p), loaded(p), 64), "takes a mask register"),
        (lambda p: reg.load_align(loaded(p), p, post_update=64), "reg.Cursor"),
    ],
)
def test_what_one_trace_cannot_stand_for_is_refused(function, message):
    with pytest.raises(TypeError, match=message):
        run_on(reg.vf(function), np.zeros(256, np.float32))


def test_registers_need_a_function_and_their_architecture():
    with pytest.raises(RuntimeError, match="only inside a register function"):
        run_on(loaded, np.zeros(64, np.float32))
    with pytest.raises(sim.KernelError, match="only on arch 3510"):
        run_on(reg.vf(loaded), np.zeros(64, np.float32), chip="910b1")


@pytest.mark.parametrize(
    "call",
    [lambda x: asc.adds(x, x, 1.0, 64), lambda x: x.get_value(0), lambda x: asc.pipe_barrier(asc.PipeID.PIPE_ALL)],
)
def test_other_instructions_inside_a_function_are_refused(call):
    with pytest.raises(sim.KernelError, match="inside a register function"):
        run_on(lambda x: asc.vf_call(lambda: call(x)), np.zeros(64, np.float32))


def test_a_runaway_function_is_refused_before_it_is_written_out():
    @reg.vf
    def function(p):
        for _ in reg.loop(60000):
            for _ in reg.loop(60000):
                loaded(p)

    with pytest.raises(sim.KernelError, match="1,048,576 instructions"):
        run_on(function, np.zeros(64, np.float32))


@pytest.mark.parametrize(("stored", "expected"), [(8, []), (9, ["overflow"])])
def test_overflow_is_reported_only_in_lanes_that_are_stored(stored, expected):
    @reg.vf
    def function(data):
        x = loaded(data)
        reg.exp(x, x, reg.create_mask(asc.float32))
        reg.adds(x, x, 1, reg.create_mask(asc.float32))
        reg.store_align(data, x, reg.update_mask(asc.float32, stored))

    data = np.zeros(64, np.float32)
    data[8] = 100
    findings = run_on(function, data).findings
    assert [finding.code for finding in findings] == expected
    assert all("reg.exp(x" in finding.message for finding in findings)


def test_the_example_in_the_manual_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "registers.md").read_text(encoding="utf-8")
    script = tmp_path / "example.py"
    script.write_text(page.split("```python\n")[1].split("```")[0])
    assert np.array_equal(runpy.run_path(str(script))["data"], np.arange(200) ** 2)


def test_a_pure_function_is_traced_once_for_each_set_of_arguments():
    traced = []

    def add_zero(dst, src, zero):
        traced.append(zero)
        x, every = loaded(src), reg.create_mask(asc.float32)
        reg.adds(x, x, zero, every)
        reg.store_align(dst, x, every)

    def calls(function):
        def kernel(dst, src):
            for row, zero in ((0, 0.0), (0, 0.0), (0, -0.0), (1, -0.0), (1, 0.0), (0, -0.0)):
                function(dst[64 * row :], src, zero=zero)

        result = np.ones(128, np.float32)
        run = run_on(kernel, result, np.full(64, -0.0, np.float32))
        return np.signbit(result[::64]).tolist(), run.instructions, run.findings

    plain = calls(reg.vf(add_zero))
    traced.clear()
    assert calls(reg.vf(pure=True)(add_zero)) == plain
    assert plain[0] == [True, False]
    assert len(traced) == 4


def test_a_function_that_is_written_out_has_a_step_for_each_call():
    @reg.vf
    def function(p):
        write_out()
        every = reg.create_mask(asc.float32)
        for i in reg.loop(2):
            x = loaded(p + 64 * i)
            for _ in range(3):
                reg.adds(x, x, 1.0, every)
            reg.store_align(p + 64 * i, x, every)

    data = np.zeros(128, np.float32)
    (body,) = (each.work.body for each in run_on(function, data).templates if each.op == "vf")
    assert ([step.op for step in body.steps].count("adds"), len(body.loops), set(data)) == (3, 1, {3})
