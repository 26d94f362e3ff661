"""Try the proposals on the simulator, and keep those that pay."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import msgspec

from aicore_sim.analysis.changes import buffering, cores, scalar, sync, tiles, transfers, vector
from aicore_sim.analysis.changes.proposal import WORTHWHILE, Basis, Proposal
from aicore_sim.launcher import retime
from aicore_sim.record.run import Run
from aicore_sim.record.sites import Location

Progress = Callable[[str], None]
_MOST_CHANGES = 4


class Change(msgspec.Struct, frozen=True):
    """``before`` and ``after`` are simulated cycles. ``before`` is the run's own, unless the change only pays once
    the others are made."""

    cause: str
    advice: str
    locations: tuple[Location, ...]
    before: int
    after: int
    basis: Basis
    needs_others: bool = False

    @property
    def gain(self) -> float:
        return 1 - self.after / self.before

    @property
    def effect(self) -> str:
        saving = f"{'at most' if self.basis == 'upper bound' else 'about'} {self.gain:.0%}"
        lead = "Once the other changes are made, saves" if self.needs_others else "Saves"
        return f"{lead} {saving}: {self.before:,} to {self.after:,} cycles."


def best_changes(run: Run, pipes_wait: bool, progress: Progress) -> tuple[list[Change], int | None]:
    """The changes, best first, and the cycles with all of them made if there are several. Using more cores is a
    matter of the launch and not of the kernel, so it comes last and is left out of that figure."""
    proposals = list(_proposals(run, pipes_wait, progress))
    timed: dict[tuple[Proposal, ...], int] = {(): run.cycles}

    def cycles(chosen: Sequence[Proposal]) -> int:
        key = tuple(proposal for proposal in proposals if proposal in chosen)
        if key not in timed:
            progress(f"re-simulating with changes to {', '.join(proposal.cause for proposal in key)}")
            result = _simulate(run, key)
            timed[key] = result.cycles if result.complete else run.cycles
        return timed[key]

    kept = [proposal for proposal in proposals if _pays(run.cycles, cycles([proposal]))]
    # One bottleneck can hide another, so those that gain nothing alone are tried again among the rest.
    hidden = [proposal for proposal in proposals if proposal not in kept]
    if hidden and _pays(cycles(kept), cycles(proposals)):
        for proposal in hidden[::-1]:
            others = [*kept, *(other for other in hidden if other is not proposal)]
            if not _pays(cycles(others), cycles([*others, proposal])):
                hidden.remove(proposal)
    else:
        hidden = []
    kept = sorted(kept, key=lambda proposal: cycles([proposal]))[:_MOST_CHANGES]
    chosen = [*kept, *hidden][:_MOST_CHANGES]

    changes = [_change(run, proposal, run.cycles, cycles([proposal])) for proposal in kept]
    for proposal in chosen[len(kept) :]:
        before = cycles([other for other in chosen if other is not proposal])
        if _pays(before, cycles(chosen)):
            changes.append(_change(run, proposal, before, cycles(chosen), needs_others=True))
    listed = [proposal for proposal in chosen if proposal.cause in [change.cause for change in changes]]
    together = cycles(listed) if len(listed) > 1 else None

    if more := cores.propose_more(run):
        progress("re-simulating on every core")
        result = _simulate(run, [more])
        if result.complete and _pays(run.task_us, result.task_us) and _pays(run.cycles, result.cycles):
            changes.append(_change(run, more, run.cycles, result.cycles))
    return changes, together


def _proposals(run: Run, pipes_wait: bool, progress: Progress) -> Iterator[Proposal]:
    """In the order in which their edits apply: synchronisation, then loops, then cores."""
    progress("looking for changes")
    weaker = sync.propose(run) if pipes_wait or not run.options.get("auto_sync") else []
    yield from weaker
    if pipes_wait:
        # A kernel that only has barriers shows its single buffers once flags have taken their place.
        yield from filter(None, [buffering.propose(_edited(run, weaker)), scalar.propose_reads(run)])
    yield from vector.propose(run)
    later = (
        scalar.propose_loops,
        transfers.propose_alignment,
        transfers.propose_bypass,
        tiles.propose_calls,
        tiles.propose_copies,
        cores.propose_balance,
    )
    yield from filter(None, (propose(run) for propose in later))


def _edited(run: Run, proposals: Sequence[Proposal]) -> Run:
    for proposal in proposals:
        run = run if proposal.edit is None else proposal.edit(run)
    return run


def _simulate(run: Run, proposals: Sequence[Proposal]) -> Run:
    return retime(_edited(run, proposals), ideal=[cause for proposal in proposals for cause in proposal.ideal])


def _pays(before: float, after: float) -> bool:
    return after <= before * (1 - WORTHWHILE)


def _change(run: Run, proposal: Proposal, before: int, after: int, needs_others: bool = False) -> Change:
    locations = tuple(dict.fromkeys(run.sites[site] for site in proposal.sites))
    return Change(proposal.cause, proposal.advice, locations, before, after, proposal.basis, needs_others)
