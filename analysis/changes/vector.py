"""Cycles that the vector pipe loses. The timing models say what would avoid them."""

from __future__ import annotations

from collections.abc import Iterator

from aicore_sim.analysis.changes.proposal import WORTHWHILE, Proposal, at, heaviest_sites
from aicore_sim.analysis.losses import losses_of
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.record.cost import BANK_CONFLICT, DEPENDENCE, LOOP_OVERHEAD, MEMORY_BARRIER, REGISTERS
from aicore_sim.record.run import Run

# A long chain shows as waiting for results or, once the window is full of them, as running out of registers.
_REMEDIES = (
    ("Bank conflicts", (BANK_CONFLICT,)),
    ("Memory barriers", (MEMORY_BARRIER,)),
    ("Short loops", (LOOP_OVERHEAD,)),
    ("Chains of dependent instructions", (DEPENDENCE, REGISTERS)),
)


_PIPELINE_FILL = 40  # cycles; any call waits about this long for its first results, whatever it computes


def _with_long_chains(run: Run) -> list[int]:
    """Only in a register function can the user reorder the steps."""
    return [
        number
        for number, (template, cost) in enumerate(zip(run.templates, run.costs, strict=True))
        if isinstance(template.work, FunctionWork)
        and sum(loss.cycles for loss in cost.losses if loss.cause in (DEPENDENCE, REGISTERS)) > _PIPELINE_FILL
    ]


def propose(run: Run) -> Iterator[Proposal]:
    losses = losses_of(run)
    for title, causes in _REMEDIES:
        lost = losses[losses["cause"].isin(causes)]
        if DEPENDENCE in causes:
            lost = lost[lost["instruction"].isin(_with_long_chains(run))]
        if not len(lost) or lost.groupby("core")["cycles"].sum().max() < WORTHWHILE * run.cycles:
            continue
        sites = heaviest_sites(lost["site"].to_numpy(), lost["cycles"].to_numpy())
        worst = lost[lost["site"] == sites[0]].groupby("advice")["cycles"].sum().idxmax()
        advice = f"{title} slow the vector pipe{', most' * (len(sites) > 1)} at {at(run, sites[:1])}: {worst}."
        if (lines := len({run.sites[site] for site in lost["site"].unique()})) > 1:
            advice += f" The figure is for mending all {lines} lines that lose cycles this way."
        yield Proposal(causes[0], advice, sites, "upper bound", ideal=causes)
