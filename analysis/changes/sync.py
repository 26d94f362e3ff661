"""Hand-written barriers and flags that can go, or be weakened. The race checker decides which."""

from __future__ import annotations

import functools

import numpy as np

from aicore_sim.analysis.changes.proposal import Proposal, at
from aicore_sim.analysis.rows import origin_of
from aicore_sim.checks.needless import Weakening, weakenings
from aicore_sim.isa.instruction import BARRIER, BARRIER_ALL, V
from aicore_sim.record.run import Run


def propose(run: Run) -> list[Proposal]:
    """One proposal for barriers and one for flags: several of a kind usually hide one another's cost."""
    written = [template for template in run.templates if origin_of(template) == "user"]
    if run.options.get("auto_sync") and all(t.kind == BARRIER and t.pipe == V for t in written):
        return []  # the compiler would put each one back, so the search can be spared
    found = [weakening for weakening in weakenings(run) if not weakening.restored]
    barriers = [weakening for weakening in found if weakening.calls[0][1] in (BARRIER, BARRIER_ALL)]
    flags = [weakening for weakening in found if weakening not in barriers]
    return [_proposal(run, cause, group) for cause, group in (("barrier", barriers), ("flag", flags)) if group]


def _proposal(run: Run, cause: str, group: list[Weakening]) -> Proposal:
    calls = np.bincount(run.events.site, minlength=len(run.sites))
    group = sorted(group, key=lambda weakening: -calls[weakening.sites[0]])
    alike: dict[str, list[int]] = {}
    for weakening in group:
        alike.setdefault(weakening.fix, []).extend(weakening.sites)
    steps = " ".join(f"At {at(run, sites)}: {fix}." for fix, sites in alike.items())
    if any(weakening.calls[0][1] == BARRIER_ALL for weakening in group):
        advice = f"A PIPE_ALL barrier stops every pipe, and the race checker finds that less is enough. {steps}"
    else:
        advice = f"The race checker finds that no data needs this {cause}. {steps}"
    sites = [site for weakening in group for site in weakening.sites]
    return Proposal(cause, advice, sites, "estimate", functools.partial(_weakened, group))


def _weakened(group: list[Weakening], run: Run) -> Run:
    for weakening in group:
        run = weakening.edit(run)
    return run
