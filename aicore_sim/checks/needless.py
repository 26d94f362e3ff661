"""Barriers and flags that can go, or be weakened.

Each is taken out of the recorded stream in turn, and the stream is checked for races again. Every change is tried on
top of those before it, so the advice is safe in full or in any part. It holds for the shapes that were run, and
says which those are.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aicore_sim.checks.replay import first_race, sites_of
from aicore_sim.checks.shapes import distinct_cores, launch_in_words
from aicore_sim.checks.sync_calls import Call, candidates_of, deletable_lines, rows_making, stacks_as_lines
from aicore_sim.checks.wording import barrier_call
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import (
    BARRIER,
    BARRIER_ALL,
    CHANNELS,
    IDS_PER_EVENT,
    PIPE_NAMES,
    SET,
    WAIT,
    Instruction,
    V,
)
from aicore_sim.isa.work import Sync
from aicore_sim.record.finding import Finding, FindingLog
from aicore_sim.record.run import Run

_TRIAL_ROWS = 4000  # of each core. Most calls show within these that they are needed
_SPARE_ID = IDS_PER_EVENT - 2


class Link(NamedTuple):
    """A flag pair, or a barrier if the two pipes are one."""

    source: int
    target: int
    lagged: bool = False  # it waits for the set of the loop's previous pass

    @property
    def event(self) -> str:
        return f"{PIPE_NAMES[self.source]}_{PIPE_NAMES[self.target]}"


_Found = tuple[tuple[Call, ...], tuple[Link, ...]]


@dataclass(frozen=True)
class Weakening:
    calls: tuple[Call, ...]
    links: tuple[Link, ...] = ()  # what takes their place
    restored: bool = False  # compiler auto-sync would put the same back
    headline: str = ""
    fix: str = ""
    sites: tuple[int, ...] = ()  # of the calls, in the run that was judged
    proved_for: tuple[str, ...] = ()  # the launches that make these calls, and have no race without them
    needed_by: str = ""  # a launch that does need them, so they must stay

    def edit(self, run: Run) -> Run:
        """The run's stream with this change, ready to be timed again."""
        return run if self.restored else _edited(run, self.calls, self.links)


def proof_in_words(launches: Iterable[str]) -> str:
    return f"proved only for {'; '.join(dict.fromkeys(launches))}. Other shapes may need it"


def weakenings(run: Run, others: Sequence[Run] = (), least_share: float = 0) -> list[Weakening]:
    """Nothing, if the run stopped early or already has a race. ``others`` are runs of the same source with other
    shapes. Calls that hold their pipes for less than ``least_share`` of the run are not tried."""
    if not run.complete or any(finding.code == "race" for finding in run.errors):
        return []
    whole, lines, waited = distinct_cores(run), deletable_lines([run, *others]), run.events.end - run.events.start
    candidates = [
        c for c in candidates_of(whole, lines) if waited[rows_making(run, c)].sum() >= least_share * run.cycles
    ]
    found = _proved(whole, candidates) if candidates else []

    streams, described = [distinct_cores(other) for other in others] if found else [], []
    free = [list(candidates_of(stream, lines)) for stream in streams]
    for calls, links in found:
        trials = [_edited(stream, calls, links) for stream in streams]
        making = [number for number, stream in enumerate(streams) if len(rows_making(stream, calls))]
        needing = (n for n in making if _is_tied(streams[n], calls, free[n]) or first_race(trials[n]))
        needed_by = next((launch_in_words(others[number]) for number in needing), "")
        streams = streams if needed_by else trials
        launches = tuple(launch_in_words(each) for each in (run, *(others[number] for number in making)))
        described.append(replace(_described(run, calls, links), proved_for=launches, needed_by=needed_by))
    return described


def _is_tied(run: Run, calls: tuple[Call, ...], candidates: list[tuple[Call, ...]]) -> bool:
    """Whether, in this run, one of the calls pairs up with a call that stays."""
    closed = {call for group in candidates if set(group) <= set(calls) for call in group}
    return bool(len(rows_making(run, [call for call in calls if call not in closed])))


def _proved(run: Run, candidates: list[tuple[Call, ...]]) -> list[_Found]:
    """Search the opening of a long run, and check the whole only once if that holds."""
    core = run.events.core
    early = np.arange(len(core)) - np.searchsorted(core, core) < _TRIAL_ROWS
    if not early.all() and not first_race(opening := replace(run, events=run.events.take(early))):
        found = _search(opening, candidates)
        if not found or not first_race(functools.reduce(lambda stream, each: _edited(stream, *each), found, run)):
            return found
    return [] if first_race(run) else _search(run, candidates)


def _search(run: Run, candidates: list[tuple[Call, ...]]) -> list[_Found]:
    found = []
    for calls in candidates:
        links = _replacement(run, calls)
        if links is not None:
            run = _edited(run, calls, links)
            found.append((calls, links))
    return found


def find(run: Run, retime: Callable[[Run], Run], others: Sequence[Run] = ()) -> list[Finding]:
    changes = [change for change in weakenings(run, others) if not change.needed_by]
    if not changes:
        return []
    log, stream = FindingLog(sites_of(run)), run
    for change in changes:
        stream = change.edit(stream)
    baseline = retime(run).cycles
    together = baseline - retime(stream).cycles
    for change in changes:
        saved = together if len(changes) == 1 else baseline - retime(change.edit(run)).cycles
        if change.links and max(saved, together) <= 0:
            continue
        detail = f"that saves {saved:,} of {baseline:,} cycles"
        if change.restored:
            detail = "that saves 0 cycles while compiler auto-sync is on, as it puts a barrier here anyway"
        elif len(changes) > 1:
            detail += f" alone, and {together:,} together with the other changes listed"
        lines = [(site, _remark(run, change, site)) for site in change.sites]
        rows = rows_making(run, [call for call in change.calls if call[1] != WAIT])
        for core, count in zip(*np.unique(run.events.core[rows], return_counts=True), strict=True):
            log.add(
                "needless-sync",
                "note",
                change.headline,
                lines,
                core=int(core),
                fix=change.fix,
                detail=f"{detail}\n{proof_in_words(change.proved_for)}",
                key=change,
                count=int(count),
            )
    return log.findings()


def _replacement(run: Run, calls: tuple[Call, ...]) -> tuple[Link, ...] | None:
    """The weakest links that do the job of these calls, or None if the calls must stay."""
    links: list[Link] = []
    while (race := first_race(_edited(run, calls, tuple(links)))) is not None:
        if calls[0][1] != BARRIER_ALL or not race.pipes or Link(race.pipes[0], race.pipes[1]) in links:
            return None
        links.append(Link(race.pipes[0], race.pipes[1]))
    repeats = np.bincount(run.events.core[rows_making(run, calls)]).max(initial=0) > 2
    for link in list(links):
        others = [other for other in links if other != link]
        lagged = [[*others, link._replace(lagged=True)]] if repeats and link.source != link.target else []
        links = next((trial for trial in (others, *lagged) if not first_race(_edited(run, calls, tuple(trial)))), links)
    return tuple(links)


def _edited(run: Run, calls: tuple[Call, ...], links: tuple[Link, ...]) -> Run:
    rows, core = rows_making(run, calls), run.events.core
    if not len(rows):
        return run
    tokens = np.array([template.kind == SET for template in run.templates])[run.events.instruction]
    turn = int(run.events.address[tokens].max(initial=0)) // CHANNELS + 1 + np.arange(len(rows))
    same_core = core[rows[1:]] == core[rows[:-1]]
    always = np.ones(len(rows), bool)
    added: list[tuple[Instruction, Array, Array]] = []  # a template, its addresses, and which rows get it
    for link in sorted(links, key=lambda link: not link.lagged):
        if link.source == link.target:
            added.append((Instruction("pipe_barrier", link.source, BARRIER, Sync("advice")), 0 * turn, always))
            continue
        work = Sync("advice", link.event)
        token = turn * CHANNELS + (4 * link.source + link.target) * IDS_PER_EVENT + _SPARE_ID
        raises, waits = (
            Instruction("set_flag", link.source, SET, work),
            Instruction("wait_flag", link.target, WAIT, work),
        )
        if link.lagged:
            added += [
                (waits, token - CHANNELS, np.append(False, same_core)),
                (raises, token, np.append(same_core, False)),
            ]
        else:
            added += [(raises, token, always), (waits, token, always)]

    kept = np.delete(np.arange(len(core)), rows)
    source = np.concatenate([kept, *(rows[wanted] for _, _, wanted in added)])
    numbers = (np.full(wanted.sum(), len(run.templates) + n, np.int32) for n, (_, _, wanted) in enumerate(added))
    instruction = np.concatenate([run.events.instruction[kept], *numbers])
    address = np.concatenate([run.events.address[kept], *(token[wanted] for _, token, wanted in added)])
    order = np.argsort(source, kind="stable")
    events = replace(run.events.take(source[order]), instruction=instruction[order], address=address[order])
    return replace(run, events=events, templates=[*run.templates, *(template for template, _, _ in added)])


def _described(run: Run, calls: tuple[Call, ...], links: tuple[Link, ...]) -> Weakening:
    (_, kind, pipe, event), lines = calls[0], [stack[0] for stack in stacks_as_lines(run)]
    sites = tuple(sorted({lines.index(call[0]) for call in calls}))
    if kind not in (BARRIER, BARRIER_ALL):
        return Weakening(
            calls, (), False, f"the {event} flag can go: no race needs it", "delete the set and the wait", sites
        )
    if not links:
        name = "PIPE_ALL" if kind == BARRIER_ALL else f"PIPE_{PIPE_NAMES[pipe]}"
        restored = pipe == V and bool(run.options.get("auto_sync"))
        return Weakening(calls, (), restored, f"the {name} barrier can go: no race needs it", "delete it", sites)
    steps = []
    for link in links:
        if link.source == link.target:
            steps.append(f"put {barrier_call(sites_of(run), sites[0], PIPE_NAMES[link.source])}")
        elif link.lagged:
            steps.append(f"wait for the previous pass's HardEvent.{link.event} and set it again")
        else:
            steps.append(f"set and wait HardEvent.{link.event}")
    if any(link.lagged for link in links):
        steps[-1] += " (set such a flag once before the loop, and wait for it once after)"
    headline = "the PIPE_ALL barrier stops every pipe, and something weaker is enough"
    return Weakening(calls, links, False, headline, f"in its place, {'; '.join(steps)}", sites)


def _remark(run: Run, change: Weakening, site: int) -> str:
    rows = rows_making(
        run, [call for call in change.calls if call[0] == stacks_as_lines(run)[site][0] and call[1] != SET]
    )
    held = int((run.events.end[rows] - run.events.start[rows]).sum())
    return f"waits {held:,} cycles, summed over cores" if len(rows) else ""
