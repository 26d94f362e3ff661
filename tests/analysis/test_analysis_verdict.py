"""Plant a bottleneck, and see that the verdict names it. Where the kernel can be mended, the mended kernel is the
reference for the gain."""

import dataclasses
import re

import numpy as np
import planted_kernels as kernels
import pytest
from planted_kernels import line_of, run_tiled

from aicore_sim import analysis, programs
from aicore_sim.analysis.changes import miniature
from aicore_sim.checks.needless import weakenings
from aicore_sim.chips import load_chip
from aicore_sim.programs.tiling.transfers import Queues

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
    "a short row a trip": (
        "small-transfers",
        "load",
        lambda: run_tiled(kernels.normalised(fold=True, read=False), tile=512, tiles=64),
        lambda: run_tiled(kernels.row_after_row(kernels.normalised(fold=True, read=False), 512), tiles=8),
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
    "long reduction": (
        "reduction",
        "reduction",
        lambda: run_tiled(kernels.normalised(fold=False, read=False)),
        lambda: run_tiled(kernels.normalised(fold=True, read=False)),
    ),
    "wait in a library call": (
        "library-wait",
        "short reduction",
        lambda: run_tiled(kernels.short_maximum(library=True)),
        lambda: run_tiled(kernels.short_maximum(library=False)),
    ),
    "scalar work": (
        "scalar-work",
        "slow scalar",
        lambda: run_tiled(kernels.thinking(3000)),
        lambda: run_tiled(kernels.thinking(0)),
    ),
    "printing": ("printing", "printing", lambda: run_tiled(kernels.printing, tiles=4), lambda: run_tiled(tiles=4)),
    "queues in a short kernel": (
        "queue-overhead",
        "pipe",
        lambda: run_tiled(tile=512, tiles=2),
        lambda: kernels.run_by_hand(2, tile=512, tiles=2),
    ),
    "read again too late": (
        "l2-reuse",
        "read twice",
        lambda: kernels.run_two_passes(256),
        lambda: kernels.run_two_passes(8),
    ),
    "same load each trip": (
        "repeated-load",
        "weights",
        lambda: kernels.run_weighted(False),
        lambda: kernels.run_weighted(True),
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


def in_kernel(verdict):
    """The changes by cause, best first, without those to the launch."""
    gains = [change.gain for change in verdict.changes]
    assert gains == sorted(gains, reverse=True)
    changes = {change.cause: change for change in verdict.changes if change.locations}
    assert verdict.combined_cycles is None or verdict.combined_cycles <= min(c.after for c in changes.values())
    return changes


def first(verdict):
    return next(iter(in_kernel(verdict).values()))


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_bottleneck_comes_first(name):
    cause, marker, slow, mended = PLANTED[name]
    verdict = analysis.verdict(slow())
    best = first(verdict)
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


def test_a_load_is_advised_one_trip_early_and_no_further():
    late, early = kernels.run_loading_ahead(0), kernels.run_loading_ahead(1)
    change = in_kernel(analysis.verdict(late))["late-load"]
    assert change.locations == (line_of("late load"),) and not early.findings
    assert change.after == pytest.approx(early.cycles, rel=0.05) and early.cycles < 0.9 * late.cycles
    assert "late-load" not in in_kernel(analysis.verdict(early))


def test_a_third_buffer():
    chip = load_chip("910b1").replace({"dma.miss_latency": 600})
    best = first(analysis.verdict(run_tiled(chip=chip)))
    assert best.cause == "few-buffers"
    assert best.after == pytest.approx(run_tiled(chip=chip, buffers=3).cycles, rel=0.05)


def test_a_bottleneck_behind_another():
    verdict = analysis.verdict(run_tiled(buffers=1, barrier=True))
    barrier, buffers = (in_kernel(verdict)[cause] for cause in ("barrier", "single-buffer"))
    assert (barrier.needs, buffers.needs, buffers.before) == ((), ("barrier",), barrier.after)
    assert verdict.combined_cycles == pytest.approx(run_tiled().cycles, rel=0.05)


def test_needed_barriers_become_flags_and_are_not_dropped():
    verdict = analysis.verdict(kernels.run_barriers_only())
    assert "MTE2_V" in in_kernel(verdict)["barrier"].advice
    assert in_kernel(verdict)["barrier"].after == pytest.approx(kernels.run_by_hand(1).cycles, rel=0.05)
    assert verdict.combined_cycles == pytest.approx(kernels.run_by_hand(2).cycles, rel=0.05)


def test_a_second_buffer_that_does_not_fit_is_only_a_bound():
    best = first(analysis.verdict(run_tiled(tile=16384, tiles=8, buffers=1)))
    assert (best.cause, best.basis) == ("single-buffer", "upper bound")
    assert "shrink the tiles" in best.advice


def test_more_cores():
    more = analysis.verdict(run_tiled(tiles=96, buffers=1)).changes[0]
    assert more.cause == "idle-cores"
    assert more.after == pytest.approx(run_tiled(tiles=2, buffers=1, cores=48).cycles, rel=0.05)


@pytest.mark.parametrize(("blocks", "tiles", "buffers"), [(32, 1, 1), (32, 1, 2), (192, 2, 2)])
def test_fewer_cores_for_a_small_launch(blocks, tiles, buffers):
    chip = load_chip("910b1").replace({"launch.task_per_core": 100})
    run = run_tiled(tile=256, tiles=tiles, cores=blocks, buffers=buffers, chip=chip)
    (fewer,) = [change for change in analysis.verdict(run).changes if change.cause == "too-many-cores"]
    cores = int(re.search(r"Use (\d+)", fewer.advice)[1])
    mended = run_tiled(tile=256, tiles=blocks * tiles // cores, cores=cores, buffers=buffers, chip=chip)
    assert fewer.task_us == pytest.approx((run.task_us, mended.task_us), rel=0.05)


def test_a_read_behind_a_library_call_is_not_promised_alone():
    def run(fold, read):
        return run_tiled(kernels.normalised(fold, read))

    changes = in_kernel(analysis.verdict(run(fold=False, read=True)))
    fold, read = changes["reduction"], changes["scalar-read"]
    assert "reduce_max at" in fold.advice and "waits inside it" in fold.advice
    assert fold.after == pytest.approx(run(fold=True, read=True).cycles, rel=0.05)
    assert read.needs == ("reduction",) and read.locations[0] == line_of("read of the maximum")
    assert read.after == pytest.approx(run(fold=True, read=False).cycles, rel=0.05)


def test_a_removal_says_what_it_was_proved_for_and_takes_more_shapes():
    narrow, wide = kernels.run_rows_or_chunks(1), kernels.run_rows_or_chunks(2)
    flag = in_kernel(analysis.verdict(narrow))["flag"]
    assert flag.locations == (line_of("needed by wide rows"),)  # the call of the wrapper, not the line inside it
    assert (
        flag.proved_for == ("x float32[2, 4096] on 1 core",) and f"proved only for {flag.proved_for[0]}" in flag.advice
    )

    careful = analysis.verdict(narrow, prove_on=[wide])
    assert "flag" not in in_kernel(careful)
    assert re.search(r"Keep the flag at .* x float32\[2, 8192\] on 1 core needs it", careful.caveats[0])
    twice = analysis.verdict(narrow, prove_on=[kernels.run_rows_or_chunks(1, cores=1), run_tiled(tiles=1)])
    assert set(in_kernel(twice)["flag"].proved_for) == set(flag.proved_for)  # the last never comes to that line
    with pytest.raises(ValueError, match="not of the same source"):
        analysis.verdict(narrow, prove_on=[programs.atanh(np.zeros(8, np.float32))])


def test_a_line_is_not_advised_away_for_only_some_of_its_callers():
    (weakening,) = weakenings(kernels.run_shared_barrier())
    assert weakening.fix == "in its place, set and wait HardEvent.MTE3_MTE2"


def test_a_wrapper_is_named_with_its_caller():
    place = "planted_kernels.py:{} (from planted_kernels.py:{})".format(
        line_of("wrapped copy")[1], line_of("long load")[1]
    )
    assert f"costliest at {place}" in analysis.verdict(kernels.run_wrapped()).headline


@pytest.mark.parametrize("options", [{"buffers": 1, "barrier": True}, {"compute": kernels.thinking(3000)}])
def test_the_sentences_match_the_table(options):
    run = run_tiled(tiles=8, **options)
    verdict, table = analysis.verdict(run), analysis.stalls(run)
    said = re.findall(r"For (\d+)% of the run, (\w+) .*? at planted_kernels.py:(\d+)", " ".join(verdict.evidence))
    for share, pipe, line in said:
        rows = table[(table["pipe"] == pipe) & (table["line"] == int(line))]
        assert int(share) in (100 * rows["cycles"] / run.cycles).round().to_list()
    if verdict.bound == "S":
        top = analysis.lines(run).nlargest(1, "scalar_cycles").iloc[0]
        assert f"planted_kernels.py:{top.line}, with {top.scalar_cycles / run.cycles:.0%}" in verdict.evidence[1]
    else:
        assert said


@pytest.mark.parametrize(("cores", "tiles"), [(1, 1200), (32, 40)])
def test_a_long_run_is_judged_on_a_miniature(cores, tiles, monkeypatch):
    monkeypatch.setattr(miniature, "_LEAST_ROWS", 1500)

    def run(buffers):
        return run_tiled(tile=2048, tiles=tiles, cores=cores, buffers=buffers, values=False, checks=False)

    whole = run(1)
    verdict = analysis.verdict(whole)
    timed = int(re.search(r"scaled up from ([\d,]+)", " ".join(verdict.caveats))[1].replace(",", ""))
    assert timed < whole.instructions / 5
    assert in_kernel(verdict)["single-buffer"].after == pytest.approx(run(2).cycles, rel=0.05)


def test_the_state_of_the_caches():
    cold, warm = (run_tiled(tile=512, tiles=8, buffers=1, caches=state) for state in ("cold", "warm"))
    assert f"with warm caches it would take {warm.cycles:,} cycles" in analysis.verdict(cold).evidence[-1]
    assert "assumes warm caches" in " ".join(analysis.verdict(warm).caveats)
    assert analysis.what_if(cold, caches="warm").cycles == warm.cycles


def test_a_verdict_shows_itself_in_a_notebook(example):
    page = analysis.verdict(dataclasses.replace(example("queues"), notes=["<script>"]))._repr_html_()
    assert "<li><code>bank-conflict</code>" in page and "&lt;script&gt;" in page


def test_streaming_past_a_full_cache():
    def verdict(mebibytes):
        return analysis.verdict(
            run_tiled(tiles=64, cores=2, chip=load_chip("910b1").replace({"l2.size": mebibytes, "hbm.bandwidth": 60}))
        )

    (bypass,) = [change for change in verdict(2.25).changes if change.cause == "l2-cache"]
    assert bypass.locations == (line_of("load"),)
    assert "l2-cache" not in in_kernel(verdict(8))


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
def test_estimates_hold_for_the_operators(operator, chip, monkeypatch):
    # Given a second buffer, the operators also load a trip early, which is another change.
    monkeypatch.setattr(Queues, "_ahead", property(lambda _: False, lambda *_: None), raising=False)

    def run(tile=1024, buffers=1):
        x = np.full((256, 256), 0.5, np.float32)
        return operator(x, chip=chip, cores=2, tile=tile, buffers=buffers, values=False, checks=False)

    changes = {change.cause: change for change in analysis.verdict(run()).changes}
    assert changes["single-buffer"].after == pytest.approx(run(buffers=2).cycles, rel=0.05)
    assert "4 times as large" in changes["small-transfers"].advice
    assert changes["small-transfers"].after == pytest.approx(run(tile=4096).cycles, rel=0.2)
