"""Try the proposals on the simulator, and keep those that pay."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec

from aicore_sim.analysis.changes import (
    buffering,
    cores,
    gathering,
    prefetch,
    reductions,
    scalar,
    tiles,
    transfers,
    vector,
)
from aicore_sim.analysis.changes.miniature import Timer
from aicore_sim.analysis.changes.proposal import WORTHWHILE, Basis, Proposal
from aicore_sim.analysis.names import place, telling_frames
from aicore_sim.analysis.wording import listed
from aicore_sim.machine.startup import startup
from aicore_sim.record.run import Run
from aicore_sim.record.sites import Location

Progress = Callable[[str], None]
_Cycles = Callable[[Collection[Proposal]], int]
_MOST_CHANGES = 4  # to the kernel


class Change(msgspec.Struct, frozen=True):
    """``before`` and ``after`` are simulated cycles. ``before`` is the run's own, unless the change only pays once
    those that it ``needs`` are made."""

    cause: str
    advice: str
    locations: tuple[Location, ...]
    before: int
    after: int
    basis: Basis
    needs_others: bool = False
    needs: tuple[str, ...] = ()  # their causes
    proved_for: tuple[str, ...] = ()  # for removed synchronisation: the launches that have no race without it
    place: str = ""  # the first of its locations, in words
    task_us: tuple[float, float] | None = None  # before and after, if the gain lies partly in the launch

    @property
    def gain(self) -> float:
        before, after = self.task_us or (self.before, self.after)
        return 1 - after / before

    @property
    def effect(self) -> str:
        saving = f"{'at most' if self.basis == 'upper bound' else 'about'} {self.gain:.0%}"
        if self.task_us:
            return f"Saves {saving}: {self.task_us[0]:,.2f} to {self.task_us[1]:,.2f} us, with the launch."
        needs = listed([f"[{cause}]" for cause in self.needs])
        lead = f"Pays only with {needs}, and then saves" if needs else "Saves"
        return f"{lead} {saving}: {self.before:,} to {self.after:,} cycles."


class Changes(NamedTuple):
    ranked: list[Change]  # best first
    combined: tuple[str, ...]  # the causes of those that do best together, if several do
    combined_cycles: int | None


def best_changes(timer: Timer, weaker: list[Proposal], pipes_wait: bool, progress: Progress) -> Changes:
    """The number of cores is a matter of the launch and not of the kernel, so it is left out of the combination."""
    run, proposals = timer.run, [*weaker, *_proposals(timer, weaker, pipes_wait)]

    @functools.cache
    def timed(chosen: frozenset[Proposal]) -> int:
        ordered = [proposal for proposal in proposals if proposal in chosen]
        progress(f"re-simulating with changes to {', '.join(proposal.cause for proposal in ordered)}")
        return _simulate(timer, ordered)

    def cycles(chosen: Collection[Proposal]) -> int:
        return timed(frozenset(chosen)) if chosen else run.cycles

    ranked = sorted(proposals, key=lambda proposal: cycles([proposal]))
    together = _best_combination(ranked, cycles)
    alone = [proposal for proposal in ranked if _pays(run.cycles, cycles([proposal]))]
    changes = []
    for proposal in list(dict.fromkeys([*together, *alone]))[:_MOST_CHANGES]:
        needs = [] if proposal in alone else _needed(proposal, together, cycles)
        changes.append(_change(run, proposal, cycles(needs), cycles([*needs, proposal]), needs))
    changes += _best_launch(timer, progress)
    changes.sort(key=lambda change: -change.gain)
    if len(together) < 2:
        return Changes(changes, (), None)
    return Changes(changes, tuple(proposal.cause for proposal in together), cycles(together))


def _best_combination(ranked: list[Proposal], cycles: _Cycles) -> list[Proposal]:
    """Each is kept only if it pays on top of those before it, so the whole is never worse than its best part."""
    chosen: list[Proposal] = []
    for proposal in ranked:
        if len(chosen) < _MOST_CHANGES and _pays(cycles(chosen), cycles([*chosen, proposal])):
            chosen.append(proposal)
    # Two bottlenecks can hide each other, so the rest are also tried all at once, and then thinned out.
    rest = [p for p in ranked if p not in chosen and not _pays(cycles([p]), cycles([]))]
    if len(rest) < 2 or not _pays(cycles(chosen), cycles([*chosen, *rest])):
        return chosen
    both = [*chosen, *rest]
    for proposal in both[:0:-1] if chosen else both[::-1]:
        if not _pays(cycles(others := [other for other in both if other is not proposal]), cycles(both)):
            both = others
    return both if len(both) <= _MOST_CHANGES and _pays(cycles(chosen), cycles(both)) else chosen


def _needed(proposal: Proposal, together: list[Proposal], cycles: _Cycles) -> list[Proposal]:
    """The one other change that lets this one gain most, or failing that, all that it cannot do without."""
    others = [other for other in together if other is not proposal]
    best = min(others, key=lambda other: cycles([other, proposal]) / cycles([other]))
    if _pays(cycles([best]), cycles([best, proposal])):
        return [best]
    fewer = ([other for other in others if other is not spared] for spared in others[::-1])
    return next((some for some in fewer if _pays(cycles(some), cycles([*some, proposal]))), others)


def _best_launch(timer: Timer, progress: Progress) -> list[Change]:
    run, changes = timer.run, []
    for proposal in filter(None, [cores.propose_more(run), *gathering.propose(run)]):
        progress("re-simulating on another number of cores")
        after = _simulate(timer, [proposal])
        task_us = after / run.chip.clock_mhz + startup(run.chip, proposal.cores, run.caches.state).launch_us
        if _pays(run.task_us, task_us):
            change = _change(run, proposal, run.cycles, after)
            changes.append(msgspec.structs.replace(change, task_us=(run.task_us, task_us)))
    return sorted(changes, key=lambda change: -change.gain)[:1]


def _proposals(timer: Timer, weaker: list[Proposal], pipes_wait: bool) -> Iterator[Proposal]:
    """In the order in which their edits apply, after that of synchronisation: calls, then loops, then cores."""
    run, stream = timer.run, timer.stream
    if pipes_wait:
        # A kernel that only has barriers shows its single buffers once flags have taken their place.
        buffers = list(filter(None, [buffering.propose(_edited(weaker, stream))]))
        yield from buffers
        yield from filter(None, [prefetch.propose(run, _edited([*weaker, *buffers], stream))])
    calls = list(filter(None, [reductions.propose(run)]))
    if pipes_wait:
        # A read of a library call's result has no wait of its own until the call's is gone.
        calls += filter(None, [scalar.propose_library_waits(run, _edited(calls, stream))])
        calls += filter(None, [scalar.propose_reads(run, _edited(calls, stream))])
    yield from calls
    yield from vector.propose(run)
    yield from filter(None, (propose(run) for propose in (*scalar.PROPOSERS, *transfers.PROPOSERS)))
    yield from filter(None, [tiles.propose_calls(run, stream), tiles.propose_copies(run, stream)])
    yield from filter(None, [cores.propose_balance(run)])


def _edited(proposals: Sequence[Proposal], run: Run) -> Run:
    for proposal in proposals:
        run = run if proposal.edit is None else proposal.edit(run)
    return run


def _simulate(timer: Timer, proposals: Sequence[Proposal]) -> int:
    ideal, all_cores = [cause for p in proposals for cause in p.ideal], any(p.cores for p in proposals)
    trial = timer.time(functools.partial(_edited, proposals), ideal, all_cores)
    return trial.cycles if trial.run.complete else timer.run.cycles


def _pays(before: float, after: float) -> bool:
    return after <= before * (1 - WORTHWHILE)


def _change(run: Run, proposal: Proposal, before: int, after: int, needs: Sequence[Proposal] = ()) -> Change:
    frames = (frame for site in proposal.sites for frame in telling_frames(run, tuple(run.stack(site))))
    return Change(
        proposal.cause,
        proposal.advice,
        tuple(dict.fromkeys(frames)),
        before,
        after,
        proposal.basis,
        needs_others=bool(needs),
        needs=tuple(other.cause for other in needs),
        proved_for=proposal.proved_for,
        place=place(run, proposal.sites[0]) if proposal.sites else "",
    )
