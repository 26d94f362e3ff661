"""The verdict: what bounds a kernel, how far it is from that bound, and which changes pay."""

from __future__ import annotations

import textwrap

import msgspec
import numpy as np

from aicore_sim.analysis.changes.proposal import WORTHWHILE, at, heaviest_sites
from aicore_sim.analysis.changes.search import Change, Progress, best_changes
from aicore_sim.analysis.experiments import overlapped
from aicore_sim.analysis.losses import losses_of
from aicore_sim.analysis.memory import gigabytes_per_second
from aicore_sim.analysis.names import label
from aicore_sim.analysis.path import START_UP, path_of, path_shares
from aicore_sim.analysis.pipes import stalls
from aicore_sim.analysis.rows import rows_of
from aicore_sim.analysis.segments import BUSY, slowest_core, state_cycles
from aicore_sim.analysis.wording import count_of, listed, size_of
from aicore_sim.isa.instruction import MTE2, MTE3, PIPE_NAMES
from aicore_sim.launcher import retime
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
    "barrier": "a barrier",
    "flag": "a needless flag",
    "scalar-read": "the scalar unit's wait for data",
    "scalar-loop": "a scalar loop",
    "small-transfers": "small transfers",
    "misaligned-transfers": "misaligned transfers",
    "l2-cache": "an overflowing L2 cache, filled",
    "short-calls": "short vector calls",
    "bank-conflict": "a bank conflict",
    "memory-barrier": "a memory barrier",
    "loop-overhead": "a short register loop",
    "dependence": "a chain of dependent instructions",
    "uneven-cores": "work spread unevenly over the cores,",
}
_WAITING = {
    "flag": "waits on a flag",
    "barrier": "is held up by the barrier",
    "auto-sync": "is held up by compiler auto-sync",
    "cross-core": "waits for other cores",
    "queue-full": "is held up by a full instruction queue",
    "not-issued": "has nothing issued before its work",
}
_CONTENDED = 0.3  # when other traffic takes this share of the copies' time, memory is the bound and not the pipe
_NOTABLE = 0.1  # of the run


class Verdict(msgspec.Struct, frozen=True):
    """``str(verdict)`` is the whole verdict in words."""

    bound: str  # a pipe, "memory" or "start-up"; empty for a run that stopped early or did nothing
    cycles: int
    bound_cycles: int  # of the same instructions, if no pipe waited for another
    headline: str
    evidence: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    combined_cycles: int | None = None  # with all the changes to the kernel, if there are several
    caveats: tuple[str, ...] = ()

    @property
    def conclusion(self) -> str:
        if self.combined_cycles is not None:
            kernel = [change for change in self.changes if change.cause != "idle-cores"]
            bounded = any(change.basis == "upper bound" for change in kernel)
            return (
                f"Changes 1 {'and' if len(kernel) == 2 else 'to'} {len(kernel)} together save "
                f"{'at most' if bounded else 'about'} {1 - self.combined_cycles / self.cycles:.0%}: "
                f"{self.cycles:,} to {self.combined_cycles:,} cycles."
            )
        if self.bound and self.bound != "AICPU" and not self.changes:
            return f"No change that was tried saves {WORTHWHILE:.0%}. To go faster, {_last_resort(self)}."
        return ""

    def __str__(self) -> str:
        lines = [*_wrap(self.headline), *(row for fact in self.evidence for row in _wrap(fact, "  - "))]
        if self.changes:
            lines += ["", "Changes, each simulated again:"]
        for number, change in enumerate(self.changes, 1):
            lines += [*_wrap(f"[{change.cause}] {change.advice}", f"  {number}. "), *_wrap(change.effect, "     ")]
        lines += _wrap(self.conclusion)
        return "\n".join([*lines, *(row for caveat in self.caveats for row in _wrap(caveat, "note: "))])


def _wrap(text: str, lead: str = "") -> list[str]:
    indents = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
    return textwrap.TextWrapper(110, **indents, break_long_words=False, break_on_hyphens=False).wrap(text)  # type: ignore[arg-type]


def _last_resort(verdict: Verdict) -> str:
    if verdict.cycles > verdict.bound_cycles * (1 + 2 * _NOTABLE):
        return "give the pipes independent work to overlap, such as more tiles for each core"
    return {
        "S": "issue fewer, larger instructions",
        "V": "use fewer or cheaper vector instructions, or a narrower type",
        "start-up": "give each launch more work, for instance by fusing it with its neighbours",
    }.get(verdict.bound, "move fewer bytes: use a narrower type, or fuse the kernel with its neighbours")


def verdict(run: Run, progress: Progress = lambda _: None) -> Verdict:
    """Judge a run. Every gain is found by simulating the changed stream, so this takes a few times as long as timing
    the run once. ``progress`` is told what is being tried."""
    caveats = list(run.notes)
    if not len(rows_of(run).pipe) or not run.complete:
        headline = "The kernel issued no instructions."
        if not run.complete:
            codes = listed([finding.code for finding in run.errors]) or "see its findings"
            headline = f"The kernel stopped at cycle {run.cycles:,} ({codes}). Fix that before tuning it."
        return Verdict("", run.cycles, run.cycles, headline, caveats=tuple(caveats))
    if run.errors:
        codes = listed([finding.code for finding in run.errors])
        caveats.insert(
            0, f"The run has {count_of(len(run.errors), 'error')} ({codes}). Fixing that may change its timing."
        )

    # A run from another release, or from a what-if, was timed otherwise. Gains measured against it would be false.
    progress("re-simulating the run as it is")
    recorded, run = run, retime(run)
    if run.cycles != recorded.cycles:
        caveats.append(f"The run was recorded at {recorded.cycles:,} cycles. The verdict is on it as it is timed now.")

    progress("re-simulating with all pipes overlapped")
    best = overlapped(run)
    bound, sites = _bound(best)
    floor = min(best.cycles, run.cycles)
    pipes_wait = floor < run.cycles * (1 - WORTHWHILE)
    changes, together = ([], None) if bound == "AICPU" else best_changes(run, pipes_wait, progress)
    headline = (
        f"{_bottleneck(changes)}The bound is {_BOUNDS[bound]}{f', mostly at {at(run, sites)}' if sites else ''}: "
    )
    headline += (
        f"{floor:,} cycles for these instructions, if no pipe waited for another. The run takes {run.cycles:,}, "
    )
    headline += f"{run.cycles / floor:.2f} times that." if pipes_wait else "so it is at that bound."
    evidence = [_path_in_words(run), *_stalls_in_words(run, bound, pipes_wait), *_traffic_in_words(run)]
    return Verdict(bound, run.cycles, floor, headline, tuple(evidence), tuple(changes), together, tuple(caveats))


def _bottleneck(changes: list[Change]) -> str:
    """The cause behind the best change, if that matters much."""
    if not changes or not changes[0].locations or changes[0].gain < _NOTABLE:
        return ""
    return f"The main bottleneck is {_BOTTLENECKS[changes[0].cause]} at {label(*changes[0].locations[0])}. "


def _bound(best: Run) -> tuple[str, list[int]]:
    """With nothing waiting, the critical path runs along whatever is slowest."""
    bound = next((name for name in path_shares(best) if name != "sync"), "S")
    if bound == "start-up":
        return bound, []
    path, pipe = path_of(best), PIPE_NAMES.index(bound)
    sites = heaviest_sites(
        best.events.site[path.row], path.cycles * ((path.pipe == pipe) & (path.activity != START_UP))
    )
    losses = losses_of(best)
    shared = losses["cycles"][losses["cause"] == SHARED_BANDWIDTH].sum()
    contended = shared >= _CONTENDED * state_cycles(best)[:, [MTE2, MTE3], BUSY].sum()
    # Other traffic also stretches the latency of small copies, long before the bandwidth runs out.
    rate = gigabytes_per_second(best, int(rows_of(best).bytes.sum()), best.cycles)
    if pipe in (MTE2, MTE3) and contended and rate >= best.chip["hbm.bandwidth"] / 2:
        bound = "memory"
    return bound, sites[:3]


def _path_in_words(run: Run) -> str:
    shares = [
        f"{cycles / run.cycles:.0%} {name}" for name, cycles in path_shares(run).items() if cycles >= run.cycles / 100
    ]
    return f"The critical path is {listed(shares, 7)}."


def _stalls_in_words(run: Run, bound: str, pipes_wait: bool) -> list[str]:
    """What keeps the bounding pipe of the slowest core from working, and what it loses while it does."""
    core, table = slowest_core(run), stalls(run)
    pipe = "MTE2" if bound == "memory" else bound
    table = table[(table["core"] == core) & (table["pipe"] == pipe) & (table["cause"] != "finished")]
    table = table[table["busy"] | pipes_wait].sort_values("cycles", ascending=False, kind="stable")
    where, facts = f" of core {core}" * (run.cores > 1), []
    for (cause, busy), group in table.groupby(["cause", "busy"], sort=False):
        share, worst = group["cycles"].sum() / run.cycles, group.iloc[0]
        if share < _NOTABLE:
            continue
        place = label(worst["file"], worst["line"])
        if busy:
            facts.append(f"While busy, {pipe}{where} loses {share:.0%} of the run to {cause}, most of all at {place}.")
            continue
        awaited = label(worst["waits_for_file"], worst["waits_for_line"])
        until = f", until {worst['waits_for']} has done {awaited}" if awaited and awaited != place else ""
        facts.append(f"For {share:.0%} of the run, {pipe}{where} {_WAITING[str(cause)]} at {place}{until}.")
    return facts[:3]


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
