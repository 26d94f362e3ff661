"""Hand-written barriers and flags that can go, or be weakened. The race checker decides which."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from aicore_sim.analysis.changes.proposal import Proposal
from aicore_sim.analysis.names import label
from aicore_sim.analysis.rows import origin_of, rows_of
from aicore_sim.analysis.wording import listed
from aicore_sim.checks.needless import Weakening, proof_in_words, weakenings
from aicore_sim.checks.shapes import launch_in_words
from aicore_sim.isa.instruction import BARRIER, BARRIER_ALL, V
from aicore_sim.record.run import Run

_LEAST_SHARE = 0.005  # of the run, for which a call must hold a pipe to be worth a proof


def unfit_for_proof(run: Run, other: Run) -> str:
    """Why another run can prove nothing about this one's synchronisation. Empty if it can."""
    rows_of(other)  # refuses what is not a Run
    ours, theirs = ({PurePath(file).name: text for file, text in each.sources.items()} for each in (run, other))
    if not ours.keys() & theirs.keys() or any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys()):
        return f"the run with {launch_in_words(other)} is not of the same source"
    if not other.complete or any(finding.code == "race" for finding in other.errors):
        return f"the run with {launch_in_words(other)} has a race already, or stopped early"
    return ""


def propose(run: Run, others: Sequence[Run]) -> tuple[list[Proposal], list[str]]:
    """One proposal for barriers and one for flags, as several of a kind usually hide one another's cost. Then a
    remark on each that only the other runs need."""
    written = [template for template in run.templates if origin_of(template) == "user"]
    if run.options.get("auto_sync") and all(t.kind == BARRIER and t.pipe == V for t in written):
        return [], []  # the compiler would put each one back, so the search can be spared
    found = [weakening for weakening in weakenings(run, others, _LEAST_SHARE) if not weakening.restored]
    kept = [
        f"Keep the {_cause(weakening)} at {_lines(run, weakening.sites)}. This run can do without it, but the one "
        f"with {weakening.needed_by} needs it."
        for weakening in found
        if weakening.needed_by
    ]
    groups = {cause: [w for w in found if _cause(w) == cause and not w.needed_by] for cause in ("barrier", "flag")}
    return [_proposal(run, cause, group) for cause, group in groups.items() if group], kept


def _cause(weakening: Weakening) -> str:
    return "barrier" if weakening.calls[0][1] in (BARRIER, BARRIER_ALL) else "flag"


def _lines(run: Run, sites: Sequence[int]) -> str:
    """All of them, and without callers: a line goes for every call that reaches it."""
    return listed([label(*run.sites[site]) for site in sites], len(sites))


def _proposal(run: Run, cause: str, group: list[Weakening]) -> Proposal:
    calls = np.bincount(run.events.site, minlength=len(run.sites))
    group = sorted(group, key=lambda weakening: -calls[weakening.sites[0]])
    alike: dict[str, list[int]] = {}
    for weakening in group:
        alike.setdefault(weakening.fix, []).extend(weakening.sites)
    steps = " ".join(f"At {_lines(run, sites)}: {fix}." for fix, sites in alike.items())
    if any(weakening.calls[0][1] == BARRIER_ALL for weakening in group):
        finding = "A PIPE_ALL barrier stops every pipe, and less is enough."
    else:
        finding = f"No data needs this {cause}."
    proved = tuple(launch for launch in group[0].proved_for if all(launch in other.proved_for for other in group))
    advice = f"{finding} {steps} That is {proof_in_words(proved)}."
    sites = [site for weakening in group for site in weakening.sites]
    return Proposal(cause, advice, sites, "estimate", functools.partial(_weakened, group), proved_for=proved)


def _weakened(group: list[Weakening], run: Run) -> Run:
    for weakening in group:
        run = weakening.edit(run)
    return run
