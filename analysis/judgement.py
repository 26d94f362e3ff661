"""Reach a verdict: what bounds a kernel, how far it is from that bound, and which changes pay."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

import numpy as np

from aicore_sim.analysis.changes import sync
from aicore_sim.analysis.changes.miniature import Timer, Trial
from aicore_sim.analysis.changes.proposal import WORTHWHILE, heaviest_sites
from aicore_sim.analysis.changes.search import Change, Changes, Progress, best_changes
from aicore_sim.analysis.experiments import overlapped
from aicore_sim.analysis.losses import losses_of
from aicore_sim.analysis.memory import gigabytes_per_second
from aicore_sim.analysis.names import place
from aicore_sim.analysis.path import START_UP, path_of, path_shares
from aicore_sim.analysis.pipes import stalls_of
from aicore_sim.analysis.rows import issue_cycles, rows_of
from aicore_sim.analysis.segments import BUSY, busy_cycles, slowest_core, state_cycles
from aicore_sim.analysis.verdicts import Verdict
from aicore_sim.analysis.wording import count_of, listed, size_of
from aicore_sim.isa.instruction import MTE2, MTE3, PIPE_NAMES, S
from aicore_sim.machine.expected_error import expected_error
from aicore_sim.record.caches import Caches
from aicore_sim.record.cost import SHARED_BANDWIDTH
from aicore_sim.record.run import Run

_BOUNDS = {
    "S": "the scalar unit (S)",
    "V": "vector arithmetic (V)",
    "MTE2": "loads (MTE2)",
    "MTE3": "stores (MTE3)",
    "AICPU": "the AI CPU",
    "memory": "the memory bandwidth that the cores share",
    "start-up": "the cores' start-up",
}
_BOTTLENECKS = {
    "single-buffer": "a single buffer",
    "few-buffers": "too few buffers",
    "late-load": "a load that is issued late",
    "barrier": "a barrier",
    "flag": "a needless flag",
    "reduction": "a long reduction",
    "library-wait": "a scalar wait inside the library call",
    "scalar-read": "the scalar unit's wait for data",
    "scalar-loop": "a scalar loop",
    "scalar-work": "scalar code",
    "printing": "printing",
    "queue-overhead": "the scalar cost of the TPipe",
    "small-transfers": "small transfers",
    "misaligned-transfers": "misaligned transfers",
    "l2-cache": "a load that floods L2",
    "repeated-load": "a load that is repeated",
    "l2-reuse": "data that has left L2, read again",
    "short-calls": "short vector calls",
    "bank-conflict": "a bank conflict",
    "memory-barrier": "a memory barrier",
    "loop-overhead": "a short register loop",
    "dependence": "a chain of dependent instructions",
    "uneven-cores": "work spread unevenly over the cores,",
    "idle-cores": "idle cores",
    "too-many-cores": "the start of too many cores",
}
_WAITING = {
    "flag": "waits on a flag",
    "barrier": "is held up by the barrier",
    "auto-sync": "is held up by compiler auto-sync",
    "cross-core": "waits for other cores",
    "queue-full": "is held up by a full instruction queue",
    "scalar": "has nothing to do while the scalar unit works",
}
_CONTENDED = 0.3  # when other traffic takes this share of the copies' time, memory is the bound and not the pipe
_NOTABLE = 0.1  # of the run
_CACHE_BOUND = 0.25  # of the run, saved by warm caches


def verdict(run: Run, progress: Progress = lambda _: None, *, prove_on: Iterable[Run] = ()) -> Verdict:
    """Judge a run. Every gain is found by simulating the changed stream, and ``progress`` is told what is being tried.

    ``prove_on`` are runs of the same source with other shapes. A barrier or flag that one of them needs is then never
    advised away.
    """
    rows, others, caveats = rows_of(run), list(prove_on), list(run.notes)
    for reason in filter(None, (sync.unfit_for_proof(run, other) for other in others)):
        raise ValueError(f"prove_on proves nothing: {reason}")
    codes = listed([finding.code for finding in run.errors])
    if not run.complete:
        headline = (
            f"The kernel stopped at cycle {run.cycles:,} ({codes or 'see its findings'}). Fix that before tuning it."
        )
        return Verdict("", run.cycles, run.cycles, headline, caveats=tuple(caveats))
    if not len(rows.pipe):
        return Verdict("", run.cycles, run.cycles, "The kernel issued no instructions.", caveats=tuple(caveats))
    if run.errors:
        caveats.insert(
            0, f"The run has {count_of(len(run.errors), 'error')} ({codes}). Fixing that may change its timing."
        )

    progress("re-simulating the run as it is")
    recorded, timer = run, Timer(run)
    run = timer.run
    progress("re-simulating with all pipes overlapped")
    best = timer.time(overlapped)
    bound, sites = _bound(run, best)
    floor = min(best.cycles, run.cycles)
    pipes_wait = floor < run.cycles * (1 - WORTHWHILE)

    progress("looking for changes")
    weaker, kept = sync.propose(run, others) if pipes_wait or not run.options.get("auto_sync") else ([], [])
    changes = Changes([], (), None) if bound == "AICPU" else best_changes(timer, weaker, pipes_wait, progress)
    where = "".join(f", costliest at {place(run, site)}" for site in sites)
    headline = (
        f"{_bottleneck(changes.ranked)}The bound is {_BOUNDS[bound]}{where}: "
        f"{floor:,} cycles for these instructions, if no pipe waited for another. The run takes {run.cycles:,}, "
    )
    headline += f"{run.cycles / floor:.2f} times that." if pipes_wait else "so it is at that bound."
    evidence = [_path_in_words(run), *_stalls_in_words(run, bound, pipes_wait), *_scalar_in_words(run)]
    evidence += [*_traffic_in_words(run), *_caches_in_words(timer)]
    caveats = [
        *kept,
        *caveats,
        f"The timing assumes {run.caches}. Its likely error is {expected_error(run) or 'unknown'}.",
    ]
    if timer.timed_rows < run.instructions:
        caveats.append(f"The bound and the gains are scaled up from {timer.timed_rows:,} of the run's instructions.")
    if run.cycles != recorded.cycles:
        caveats.append(f"The run was recorded at {recorded.cycles:,} cycles. The verdict is on it as it is timed now.")
    return Verdict(
        bound, run.cycles, floor, headline, tuple(evidence), tuple(changes.ranked), changes.combined_cycles,
        tuple(caveats), changes.combined
    )  # fmt: skip


def _bottleneck(changes: list[Change]) -> str:
    """The cause behind the best change, if that matters much. If it lies in the launch, the kernel's own follows."""
    named = {
        change.cause: _BOTTLENECKS[change.cause] + f" at {change.place}" * bool(change.place) for change in changes
    }
    words = []
    for change in (change for change in changes if change.gain >= _NOTABLE):
        words.append(", and behind it ".join(named[cause] for cause in (*change.needs[:1], change.cause)))
        if change.place:
            break
    return f"The main bottleneck is {', and then '.join(words)}. " if words else ""


def _bound(run: Run, best: Trial) -> tuple[str, list[int]]:
    """With nothing waiting, the critical path runs along whatever is slowest. Also gives its heaviest site."""
    shares = path_shares(best.run, best.weights)
    # Start-up is the scalar unit's work too, so the two are weighed against the pipes together.
    scalar = {name: shares.pop(name, 0) for name in ("S", "start-up")}
    shares |= {max(scalar, key=scalar.__getitem__): sum(scalar.values()), "sync": -1}
    bound = max(shares, key=shares.__getitem__)
    if bound == "start-up":
        return bound, []
    path, pipe = path_of(best.run), PIPE_NAMES.index(bound)
    on_pipe = (path.pipe == pipe) & (path.activity != START_UP)
    sites = heaviest_sites(best.run.events.site[path.row], path.cycles * best.weights * on_pipe)
    losses = losses_of(best.run)
    shared = losses["cycles"][losses["cause"] == SHARED_BANDWIDTH].sum()
    contended = shared >= _CONTENDED * state_cycles(best.run)[:, [MTE2, MTE3], BUSY].sum()
    # Other traffic also stretches the latency of small copies, long before the bandwidth runs out.
    rate = gigabytes_per_second(run, int(rows_of(run).bytes.sum()), best.cycles)
    if pipe in (MTE2, MTE3) and contended and rate >= run.chip["hbm.bandwidth"] / 2:
        bound = "memory"
    return bound, sites[:1]


def _path_in_words(run: Run) -> str:
    shares = [
        f"{cycles / run.cycles:.0%} {name}" for name, cycles in path_shares(run).items() if cycles >= run.cycles / 100
    ]
    return f"The critical path is {listed(shares, 7)}."


def _of_core(run: Run) -> str:
    return f" of core {slowest_core(run)}" * (run.cores > 1)


def _stalls_in_words(run: Run, bound: str, pipes_wait: bool) -> list[str]:
    """What keeps the bounding pipe of the slowest core from working, and what it loses while it does. Each sentence
    is one row of ``stalls``."""
    pipe, table, facts = "MTE2" if bound == "memory" else bound, stalls_of(run, slowest_core(run)), []
    table = table[(table["pipe"] == pipe) & (table["busy"] | (table["cause"].isin(_WAITING) & pipes_wait))]
    for row in table[table["cycles"] >= _NOTABLE * run.cycles].nlargest(2, "cycles").to_dict("records"):
        share, where = f"{row['cycles'] / run.cycles:.0%}", place(run, row["stack"])
        if row["busy"]:
            facts.append(f"While busy, {pipe}{_of_core(run)} loses {share} of the run to {row['cause']} at {where}.")
            continue
        awaited = place(run, row["waits_for_stack"])
        until = f", until {row['waits_for']} has done {awaited}" if awaited else ""
        if awaited == where:
            until = f", inside that call, for {row['waits_for']}"
        facts.append(f"For {share} of the run, {pipe}{_of_core(run)} {_WAITING[row['cause']]} at {where}{until}.")
    return facts


def _scalar_in_words(run: Run) -> list[str]:
    if path_shares(run).get("S", 0) < _NOTABLE * run.cycles:
        return []
    own = run.events.core == slowest_core(run)
    cycles = (issue_cycles(run) + busy_cycles(run) * (rows_of(run).pipe == S))[own]
    by_site = np.bincount(run.events.site[own], cycles) / run.cycles
    costliest = f" Its costliest line is {place(run, int(by_site.argmax()))}, with {by_site.max():.0%}."
    return [
        f"The scalar unit{_of_core(run)} works for {by_site.sum():.0%} of the run."
        + costliest * bool(by_site.max() >= _NOTABLE / 2)
    ]


def _traffic_in_words(run: Run) -> list[str]:
    rows, hbm = rows_of(run), run.chip["hbm.bandwidth"]
    total = int(rows.bytes.sum())
    if not total:
        return []
    rate, mean = gigabytes_per_second(run, total, run.cycles), total / np.count_nonzero(rows.bytes)
    digits = int(rate < 10)
    return [
        f"It moves {size_of(total)} in copies of {size_of(mean)} on average, at {rate:,.{digits}f} GB/s. "
        f"HBM gives all cores together {hbm:,.0f} GB/s{'; the rest stays in L2' * (rate > hbm)}."
    ]


def _caches_in_words(timer: Timer) -> list[str]:
    run = timer.run
    if run.caches.state == "warm" or path_shares(run).get("V", 0) > (1 - _CACHE_BOUND) * run.cycles:
        return []
    cycles = timer.time(lambda stream: dataclasses.replace(stream, caches=Caches("warm"))).cycles
    if cycles > (1 - _CACHE_BOUND) * run.cycles:
        return []
    return [f"Cache misses cost it {1 - cycles / run.cycles:.0%}: with warm caches it would take {cycles:,} cycles."]
