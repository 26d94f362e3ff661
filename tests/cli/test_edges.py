"""The edges of a command: saved runs, threads, files that must survive, and bad input."""

import dataclasses
import json

import msgspec
import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc, programs
from aicore_sim.cli.execute import execute
from aicore_sim.cli.target import Target

RACY = """
import concurrent.futures, threading, time
import numpy as np
import aicore_sim as sim
from aicore_sim import asc

@asc.jit
def racy(y):
    out, tile = asc.GlobalTensor(), asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 64)
    out.set_global_buffer(y)
    asc.duplicate(tile, 1.0, 64)
    asc.data_copy(out, tile, 64)

def work(size=64):
    time.sleep(0.1)
    sim.launch(racy, np.zeros(size, np.float32))
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    @asc.jit
    def meet():
        tile = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 16384)
        asc.duplicate(tile, 1.0, 16384)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.sync_all()

    path = tmp_path_factory.mktemp("saved") / "meet.run"
    sim.launch(meet, cores=48).save(path)
    return str(path)


def test_a_saved_run_hangs_where_its_source_would(saved):
    assert execute(Target([saved])).status == 0
    outcome = execute(Target([saved], chip="910b3"))
    assert outcome.status == 1 and "at most 40 cores" in outcome.runs[0].errors[0].fix


@pytest.mark.parametrize(
    "options",
    [{"auto_sync": False}, {"checks": False}, {"values": False}, {"order": "timeline"}, {"max_instructions": 5}],
)
def test_a_saved_run_refuses_an_option_that_it_cannot_apply(saved, options):
    with pytest.raises(ValueError, match="does not apply"):
        execute(Target([saved], **options))


def test_a_saved_run_applies_the_options_that_it_can(saved):
    with pytest.raises(ValueError, match="uses 65,536 bytes of UB"):
        execute(Target([saved], settings=["ub.size=32768"]))
    assert execute(Target([saved], settings=["ub.size=131072"], checks=True)).status == 0
    assert "needless-sync" in {f.code for f in execute(Target([saved], needless_sync=True)).runs[0].findings}
    assert execute(Target([saved], caches="first")).runs[0].task_us > sim.Run.load(saved).task_us


@pytest.mark.parametrize(
    ("start", "code"),
    [
        ("threading.Thread(target=work).start()", "race"),
        ("pool = concurrent.futures.ThreadPoolExecutor(); pool.submit(work)", "race"),
        ("concurrent.futures.ThreadPoolExecutor().submit(work, 8).exception()", "bounds"),
        ("concurrent.futures.ThreadPoolExecutor().submit(work, 8).result()", "bounds"),
    ],
)
def test_a_launch_from_a_thread_takes_the_chip_and_sets_the_status(tmp_path, start, code):
    (tmp_path / "threads.py").write_text(RACY + start)
    outcome = execute(Target([str(tmp_path / "threads.py")], chip="950pr"))
    assert outcome.status == 1
    assert [(run.chip.name, run.errors[0].code) for run in outcome.runs] == [("950pr", code)]


def test_no_output_replaces_an_input(command, tmp_path, saved):
    np.save(tmp_path / "x.npy", np.ones(64, np.float32))
    (tmp_path / "kernel.py").write_text(RACY + "work()")
    sim.Run.load(saved).save(tmp_path / "old.run")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for words in (
        ("atanh", "--input", "x.npy", "--save", "x.npy"),
        ("kernel.py", "--save", "./kernel.py"),
        ("old.run", "--set", "core.clock=1000", "--save", "old.run"),
    ):
        done = command("run", *words)
        assert done.returncode == 2 and "overwrite" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--cores", "many"], "--cores"),
        (["--no-such"], "--no-such"),
        (["--set", "core.clock=1850000000"], "core.clock"),
    ],
)
def test_a_bad_option_is_an_error_in_json_too(command, words, cause):
    done = command("run", "atanh", *words, "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["ok"]) == (2, False) and cause in answer["error"]


def with_events(run, **columns):
    return {"events": dataclasses.replace(run.events, **columns)}


def with_works(run, **fields):
    for template in run.templates:
        if fields.keys() <= set(getattr(template.work, "__struct_fields__", ())):
            template.work = msgspec.structs.replace(template.work, **fields)
    return {}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda run: {"cycles": -5},
        lambda run: {"cycles": 1},
        lambda run: {"launch_us": float("nan")},
        lambda run: {"callers": [0] * len(run.sites)},
        lambda run: {"costs": [msgspec.structs.replace(cost, latency=-1) for cost in run.costs]},
        lambda run: with_events(run, end=run.events.start - 1),
        lambda run: with_events(run, steps=run.events.steps * 0 - 1),
        lambda run: with_events(run, core=run.events.core[::-1]),
        lambda run: with_works(run, bursts=0),
        lambda run: with_works(run, dtype="float7"),
        lambda run: with_works(run, repeats=1 << 40),
    ],
)
def test_a_saved_run_with_impossible_values_is_refused(tmp_path, spoil):
    run = programs.abs_extend(np.ones(4096, np.float32), cores=2)
    dataclasses.replace(run, **spoil(run)).save(tmp_path / "odd.run")
    with pytest.raises(ValueError, match="is damaged"):
        sim.Run.load(tmp_path / "odd.run")
