import subprocess
import sys

import numpy as np
import planted_kernels as kernels
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted_kernels import line_of

import aicore_sim as sim
from aicore_sim import analysis, asc
from aicore_sim.chips import load_chip

SYNC_OPS = "flag|barrier|sync_all|mutex"


def check_accounts(run):
    """Busy time against a cycle-by-cycle count, and every other cycle against the run's length."""
    rows, stalls = analysis.timeline(run), analysis.stalls(run)
    work = rows[~rows["op"].astype(str).str.contains(SYNC_OPS)]
    idle = stalls[~stalls["busy"]].groupby(["core", "pipe"])["cycles"].sum()
    lost = stalls[stalls["busy"]].groupby(["core", "pipe"])["cycles"].sum()
    for core, pipe, busy, ratio in analysis.utilisation(run).itertuples(index=False):
        occupied = np.zeros(run.cycles, bool)
        for start, end in work[(work["core"] == core) & (work["pipe"] == pipe)][["start", "end"]].to_numpy():
            occupied[start:end] = True
        # The scalar unit also spends time issuing the other pipes' instructions.
        assert busy >= occupied.sum() if pipe == "S" else busy == occupied.sum()
        assert busy + idle.get((core, pipe), 0) == run.cycles
        assert lost.get((core, pipe), 0) <= busy
        assert ratio == busy / max(run.cycles, 1)
    assert (stalls["cycles"] > 0).all()
    assert (stalls["line"][stalls["core"].isin(rows["core"])] > 0).all()

    path = analysis.critical_path(run)
    assert path["cycles"].sum() == run.cycles
    assert list(path["start"]) == [0, *path["end"]][: len(path)]
    on_lines = path["cycles"][path["activity"] != "start-up"].sum()
    assert (
        analysis.lines(run)["critical_cycles"].sum() == analysis.instructions(run)["critical_cycles"].sum() == on_lines
    )


def test_every_cycle_is_accounted_for(any_run):
    check_accounts(any_run)


@asc.jit
def scripted(x, y, script: asc.ConstExpr):
    source, target = kernels.tensors(x, y)
    a = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 4096)
    for action, event in script[asc.get_block_idx() :]:
        if action == "flag":
            asc.set_flag(event, 0)
        if action in ("flag", "unmatched wait"):
            asc.wait_flag(event, 0)
        steps = {
            "load": lambda: asc.data_copy(a, source, 64),
            "store": lambda: asc.data_copy(target, a, 64),
            "compute": lambda: asc.add(a, a, a[2048:], 2048),
            "read": lambda: a.get_value(0),
            "drain": lambda: asc.pipe_barrier(asc.PipeID.PIPE_ALL),
            "order loads": lambda: asc.pipe_barrier(asc.PipeID.PIPE_MTE2),
        }
        steps.get(action, int)()


ACTIONS = [*["load", "store", "compute", "flag"] * 4, "read", "drain", "order loads", "unmatched wait"]
PIPES = ("S", "V", "MTE2", "MTE3")
EVENTS = [asc.HardEvent[f"{a}_{b}"] for a in PIPES for b in PIPES if a != b]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from(EVENTS)), min_size=8, max_size=30), st.integers(1, 4)
)
def test_random_streams_are_accounted_for(script, depth):
    chip = load_chip("910b1").replace({"scalar.queue_depth": depth})
    check_accounts(kernels.run_plain(scripted, tuple(script), chip=chip, cores=2, checks=False, values=False))


def test_columns(any_run):
    assert list(analysis.timeline(any_run)) == ["core", "pipe", "op", "issue", "start", "end", "file", "line", "stack"]
    assert len(analysis.timeline(any_run)) == any_run.instructions
    assert list(analysis.utilisation(any_run)) == ["core", "pipe", "busy_cycles", "ratio"]
    assert list(analysis.stalls(any_run))[:7] == ["core", "pipe", "cause", "file", "line", "cycles", "busy"]
    assert len(analysis.balance(any_run)) == len(analysis.occupancy(any_run)) == any_run.cores
    assert len(analysis.buffers(any_run)) == len(any_run.buffers)
    assert analysis.traffic(any_run)["bytes"].sum() == analysis.balance(any_run)["bytes"].sum()
    assert analysis.lanes(any_run)["ratio"].between(0, 1).all()


@asc.jit
def handed_over(x, y):
    asc.wait_flag(asc.HardEvent.S_V, 0)
    asc.scalar_cycles(100)
    asc.set_flag(asc.HardEvent.S_V, 0)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.scalar_cycles(10)


def test_stalls_worked_out_by_hand():
    start = {"launch.start_cycles": 20, "launch.start_cycles_per_core": 0}
    chip = load_chip("910b1").replace(start | {"scalar.sync_issue": 1, "sync.flag_latency": 5, "sync.barrier": 0})
    run = kernels.run_plain(handed_over, chip=chip)
    # The wait is issued at 21. The set is issued at 122 and seen at 127. The barrier is issued at 123 and ends at 127.
    assert run.cycles == 137
    table = analysis.stalls(run)
    first = handed_over.__wrapped__.__code__.co_firstlineno + 2
    found = {(r.pipe, r.cause, r.line - first): r.cycles for r in table.itertuples() if r.pipe in ("S", "V")}
    assert found == {
        ("S", "not-issued", 0): 20,
        ("S", "barrier", 3): 4,
        ("V", "not-issued", 0): 20,
        ("V", "scalar", 0): 1,
        ("V", "flag", 0): 106,
        ("V", "finished", 0): 10,
    }
    (wait,) = table[table["cause"] == "flag"].itertuples()
    assert (wait.waits_for, wait.waits_for_line - first) == ("S", 1)
    path = analysis.critical_path(run).groupby("activity")["cycles"].sum()
    assert path.to_dict() == {"start-up": 20, "issue": 2, "busy": 110, "flag": 5}


@pytest.mark.parametrize(
    ("name", "pipe", "cause", "marker"),
    [
        ("queues", "MTE2", "flag", "claim"),
        ("queues", "V", "bank-conflict", "strided"),
        ("scalar read", "S", "auto-sync", "scalar read"),
        ("scalar read", "MTE2", "barrier", "barrier"),
        ("registers", "V", "dependence", "chain"),
        ("full queue", "S", "queue-full", "short call"),
        ("cross-core", "S", "cross-core", "meet"),
        ("scalar work", "V", "scalar", "slow scalar"),
        ("deadlock", "V", "flag", "never set"),
    ],
)
def test_a_stall_names_its_line(example, name, pipe, cause, marker):
    table = analysis.stalls(example(name))
    worst = table[(table["pipe"] == pipe) & (table["cause"] == cause)].nlargest(1, "cycles").iloc[0]
    assert (worst["file"], worst["line"]) == line_of(marker)


def test_a_wait_names_the_work_that_it_waits_for(example):
    table = analysis.stalls(example("queues"))
    waits = table[(table["line"] == line_of("await load")[1]) & (table["cause"] == "flag")]
    assert set(zip(waits["waits_for"], waits["waits_for_line"], strict=True)) == {("MTE2", line_of("load")[1])}


def test_a_shared_wrapper_is_charged_to_each_caller():
    run = kernels.run_wrapped()
    wrapper, short, long = (line_of(marker) for marker in ("wrapped copy", "short load", "long load"))
    assert set(analysis.timeline(run).query("pipe == 'MTE2'")["stack"]) == {(wrapper, short), (wrapper, long)}
    copies = analysis.traffic(run)
    assert copies[["tensor", "bytes"]].to_numpy().tolist() == [["x", 8 * 256], ["y", 8 * 32768]]
    assert [stack[1] for stack in copies["stack"]] == [short, long]

    by_line = analysis.lines(run).set_index(["file", "line"])
    by_stack = analysis.lines(run, by="stack").query("bytes > 0")
    assert by_line.index.is_unique and by_line["bytes"][wrapper] == by_stack["bytes"].sum()
    assert [stack[1] for stack in by_stack["stack"]] == [long, short]
    assert by_line["critical_cycles"][long] == 0
    assert by_line["inclusive_cycles"][long] == by_stack["critical_cycles"].iloc[0]


def test_buffers_have_their_names_from_the_source(example):
    assert list(analysis.buffers(example("queues"))["name"][:2]) == ["loaded", "done"]
    assert list(analysis.buffers(kernels.run_wrapped())["name"]) == ["narrow", "wide"]


def test_closing_a_pipe_is_no_stall(example):
    assert "barrier" not in set(analysis.stalls(example("queues"))["cause"])


def test_the_critical_path_crosses_cores_and_waves(example):
    path = analysis.critical_path(example("cross-core"))
    assert path.nlargest(1, "cycles")[["core", "cycles"]].to_numpy().tolist() == [[0, 5000]]
    assert analysis.critical_path(example("waves"))["core"].nunique() == 2


def test_bytes_buffers_and_balance(example):
    run, tile = example("queues"), 4096 * 4
    assert analysis.traffic(run)[["pipe", "transfers", "bytes"]].to_numpy().tolist() == [
        ["MTE2", 11, 11 * tile],
        ["MTE3", 11, 11 * tile],
    ]
    assert list(analysis.traffic(run)["gbps"]) == pytest.approx([11 * tile / run.time_us / 1000] * 2)
    assert list(analysis.balance(run)["bytes"]) == [10 * tile, 6 * tile, 6 * tile]
    assert list(analysis.occupancy(run)["allocated_bytes"]) == [2 * tile] * 3
    assert list(analysis.buffers(run)["line"][:2]) == [line_of("input queue")[1], line_of("output queue")[1]]


@asc.jit
def partly_masked(x, y):
    pipe, scratch = asc.TPipe(), asc.TBuf()
    pipe.init_buffer(scratch, 4096)
    asc.duplicate(scratch.get(asc.float32), 1.0, 80)


def test_masked_lanes_and_untouched_bytes():
    run = kernels.run_plain(partly_masked)
    assert analysis.lanes(run)[["active", "lanes"]].to_numpy().tolist() == [[80, 128]]
    assert analysis.buffers(run)[["bytes", "touched_bytes"]].to_numpy().tolist() == [[4096, 320]]


def test_a_register_function_is_opened_up(example):
    run = example("registers")
    top = analysis.lines(run).query("pipe == 'V'").iloc[0]
    assert (top["file"], top["line"]) == line_of("chain")
    assert top["calls"] == 3 * 8 * 4  # tiles, vectors in a tile, divisions
    assert analysis.instructions(run).query("pipe == 'V'")["busy_cycles"].sum() == analysis.balance(run)["V"].sum()


def test_what_if(example):
    run = example("queues")
    assert analysis.what_if(run).cycles == run.cycles
    assert (
        analysis.what_if(run, {"launch.start_cycles": run.chip["launch.start_cycles"] + 500}).cycles == run.cycles + 500
    )
    assert analysis.what_if(run, chip="910b3").chip.name == "910b3"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("queues", "bank-conflict"),
        ("queues", "flag"),
        ("scalar read", "barrier"),
        ("scalar read", "auto-sync"),
        ("cross-core", "cross-core"),
        ("full queue", "queue-full"),
        ("registers", "dependence"),
    ],
)
def test_what_if_removes_a_cause(example, name, cause):
    better = analysis.what_if(example(name), without=cause)
    assert cause not in set(analysis.stalls(better)["cause"])
    assert better.complete and better.cycles < example(name).cycles


def test_bad_requests_are_named(example):
    with pytest.raises(ValueError, match="'luck' is not a cause"):
        analysis.what_if(example("queues"), without="luck")
    with pytest.raises(ValueError, match="stopped early"):
        analysis.what_if(example("deadlock"))
    with pytest.raises(TypeError, match=r"Run\.load"):
        analysis.stalls("saved.run")


def test_tables_do_not_import_matplotlib():
    code = (
        f"import sys; from {sim.__name__}.analysis import lines, stalls, verdict; sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
