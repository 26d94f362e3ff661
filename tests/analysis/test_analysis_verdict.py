"""Plant a bottleneck, and see that the verdict names it. Where the kernel can be mended, the mended kernel is the
reference for the gain."""

import numpy as np
import planted_kernels as kernels
import pytest
from planted_kernels import line_of, run_tiled

from aicore_sim import analysis, programs
from aicore_sim.chips import load_chip

PLANTED = {
    "single buffer": ("single-buffer", "input queue", lambda: run_tiled(buffers=1), run_tiled),
    "single buffer by hand": (
        "single-buffer",
        "reuse by hand",
        lambda: kernels.run_by_hand(1),
        lambda: kernels.run_by_hand(2),
    ),
    "barrier": ("barrier", "barrier", lambda: run_tiled(barrier=True), run_tiled),
    "bank conflict": (
        "bank-conflict",
        "strided",
        lambda: run_tiled(kernels.strided(16)),
        lambda: run_tiled(kernels.strided(17)),
    ),
    "tiny tiles": ("small-transfers", "load", lambda: run_tiled(tile=256, tiles=128), lambda: run_tiled(tiles=8)),
    "tiny register tiles": (
        "small-transfers",
        "load",
        lambda: run_tiled(kernels.doubled, tile=256, tiles=128, chip="950pr"),
        lambda: run_tiled(kernels.doubled, tiles=8, chip="950pr"),
    ),
    "row by row": (
        "small-transfers",
        "row copy",
        lambda: kernels.run_row_by_row(1),
        lambda: kernels.run_row_by_row(128),
    ),
    "short calls": (
        "short-calls",
        "short call",
        lambda: run_tiled(kernels.short_calls(64), tiles=8),
        lambda: run_tiled(kernels.short_calls(4096), tiles=8),
    ),
    "scalar read": ("scalar-read", "scalar read", lambda: run_tiled(kernels.scaled_by_result), None),
    "misaligned rows": (
        "misaligned-transfers",
        "pitched",
        lambda: kernels.run_pitched(17),
        lambda: kernels.run_pitched(16),
    ),
    "scalar loop": ("scalar-loop", "element", kernels.run_elementwise, None),
    "register chain": ("dependence", "chain", lambda: run_tiled(kernels.chain, tiles=4, chip="950pr"), None),
    "uneven cores": (
        "uneven-cores",
        "load",
        lambda: run_tiled(tiles=8, first_extra=32, cores=4),
        lambda: run_tiled(tiles=16, cores=4),
    ),
}


def causes(verdict):
    return [change.cause for change in verdict.changes]


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_bottleneck_comes_first(name):
    cause, marker, slow, mended = PLANTED[name]
    verdict = analysis.verdict(slow())
    best = verdict.changes[0]
    assert best.cause == cause
    assert line_of(marker) in best.locations
    assert verdict.headline.startswith("The main bottleneck is")
    assert 0 < best.after < 0.9 * best.before
    if mended is not None:
        run = mended()
        assert not run.findings
        if best.basis == "estimate":
            assert best.after == pytest.approx(run.cycles, rel=0.05)
        else:
            assert 0.8 * run.cycles <= best.after <= 1.02 * run.cycles


def test_a_third_buffer():
    chip = load_chip("910b1").replace({"dma.miss_latency": 600})
    best = analysis.verdict(run_tiled(chip=chip)).changes[0]
    assert best.cause == "few-buffers"
    assert best.after == pytest.approx(run_tiled(chip=chip, buffers=3).cycles, rel=0.05)


def test_a_bottleneck_behind_another():
    verdict = analysis.verdict(run_tiled(buffers=1, barrier=True))
    assert causes(verdict)[:2] == ["barrier", "single-buffer"]
    assert verdict.changes[1].needs_others
    assert verdict.combined_cycles == pytest.approx(run_tiled().cycles, rel=0.05)


def test_needed_barriers_become_flags_and_are_not_dropped():
    verdict = analysis.verdict(kernels.run_barriers_only())
    assert "MTE2_V" in verdict.changes[0].advice
    assert verdict.changes[0].after == pytest.approx(kernels.run_by_hand(1).cycles, rel=0.05)
    assert verdict.combined_cycles == pytest.approx(kernels.run_by_hand(2).cycles, rel=0.05)


def test_a_second_buffer_that_does_not_fit_is_only_a_bound():
    best = analysis.verdict(run_tiled(tile=16384, tiles=8, buffers=1)).changes[0]
    assert (best.cause, best.basis) == ("single-buffer", "upper bound")
    assert "shrink the tiles" in best.advice


def test_more_cores_come_last():
    more = analysis.verdict(run_tiled(tiles=96, buffers=1)).changes[-1]
    assert more.cause == "idle-cores"
    assert more.after == pytest.approx(run_tiled(tiles=2, buffers=1, cores=48).cycles, rel=0.05)


def test_streaming_past_a_full_cache():
    def verdict(mebibytes):
        return analysis.verdict(
            run_tiled(tiles=64, cores=2, chip=load_chip("910b1").replace({"l2.size": mebibytes, "hbm.bandwidth": 60}))
        )

    (bypass,) = [change for change in verdict(2.25).changes if change.cause == "l2-cache"]
    assert bypass.locations == (line_of("load"),)
    assert "l2-cache" not in causes(verdict(8))


def test_a_tuned_kernel_gets_no_advice():
    verdict = analysis.verdict(run_tiled(tiles=16, cores=48, values=False, checks=False))
    assert (verdict.bound, verdict.changes) == ("memory", ())
    assert verdict.cycles <= 1.1 * verdict.bound_cycles
    assert "No change" in str(verdict)


def test_gains_are_never_measured_against_another_timing(example):
    run = example("queues")
    verdict = analysis.verdict(analysis.what_if(run, without="bank-conflict"))
    assert verdict.changes == analysis.verdict(run).changes
    assert "was recorded at" in verdict.caveats[-1]


def test_bounds():
    assert analysis.verdict(run_tiled(kernels.strided(16), tiles=8)).bound == "V"
    assert analysis.verdict(kernels.run_elementwise()).bound == "S"
    assert analysis.verdict(run_tiled(kernels.doubled, tile=64, tiles=1, cores=64, chip="950pr")).bound == "start-up"


def test_every_sort_of_run_gets_a_verdict(any_run):
    verdict = analysis.verdict(any_run)
    assert verdict.bound_cycles <= verdict.cycles == any_run.cycles
    assert bool(verdict.bound) == (any_run.complete and any_run.instructions > 0)
    assert ("deadlock" in str(verdict)) == (not any_run.complete)


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
@pytest.mark.parametrize("operator", [programs.softmax, programs.atanh])
def test_estimates_hold_for_the_operators(operator, chip):
    def run(tile=1024, buffers=1):
        x = np.full((256, 256), 0.5, np.float32)
        return operator(x, chip=chip, cores=2, tile=tile, buffers=buffers, values=False, checks=False)

    changes = {change.cause: change for change in analysis.verdict(run()).changes}
    assert changes["single-buffer"].after == pytest.approx(run(buffers=2).cycles, rel=0.05)
    assert "4 times as large" in changes["small-transfers"].advice
    assert changes["small-transfers"].after == pytest.approx(run(tile=4096).cycles, rel=0.2)
