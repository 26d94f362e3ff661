"""Call stacks and scalar steps, in a run and in its saved form."""

import linecache

import numpy as np

import aicore_sim as sim
from aicore_sim import asc, launcher
from aicore_sim.lowering.core import current


def wrapper():
    asc.pipe_barrier(asc.PipeID.PIPE_V)  # inner


@asc.jit
def calls_twice():
    for _ in range(3):
        wrapper()  # first
        wrapper()  # second


def test_a_row_knows_the_calls_that_led_to_it(tmp_path):
    sim.launch(calls_twice, cores=2).save(tmp_path / "a.run")
    run = sim.Run.load(tmp_path / "a.run")
    marks = [[linecache.getline(*line).split("# ")[1].strip() for line in run.stack(site)] for site in run.events.site]
    assert marks == [["inner", "first"], ["inner", "second"]] * 6


def test_scalar_steps_delay_the_next_row_and_need_no_template_of_their_own():
    @asc.jit
    def kernel(scale):
        for steps in range(1, 101):
            current().port.spend(scale * steps)
            asc.scalar_cycles(1)
        current().port.spend(scale * 50)

    chip = sim.load_chip("910b1").replace({"scalar.step": 2})
    free, run = (sim.launch(kernel, scale, chip=chip) for scale in (0, 1))
    assert run.cycles - free.cycles == 2 * (5050 + 50) and len(run.templates) == 2
    assert launcher.retime(run, chip.replace({"scalar.step": 3})).cycles - free.cycles == 3 * 5100
    assert np.array_equal(run.issue_cycles()[:100] - free.issue_cycles(), 2 * np.arange(1, 101))
