"""Races inside one register function (VF).

The hardware runs a VF's instructions out of order. It follows dependences through registers, but not through the
unified buffer, so two accesses to the same bytes are ordered only by registers, by LocalMemBar, or by a chain of both.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicore_sim.checks.reach import describe
from aicore_sim.chips import Chip
from aicore_sim.isa.reg.function import NO_VALUE, RESULT_SLOTS, FunctionBody
from aicore_sim.isa.reg.overlaps import Overlaps
from aicore_sim.record.finding import FindingLog, Severity

_KINDS = ("store", "load", "scalar_store", "scalar_load")
_MEM_TYPES = ("VEC_STORE", "VEC_LOAD", "SCALAR_STORE", "SCALAR_LOAD")
_COVERS = {name: (kind,) for kind, name in enumerate(_MEM_TYPES)} | {"VEC_ALL": (0, 1), "SCALAR_ALL": (2, 3)}
_HORIZON = 1 << 14  # instructions; a load this far back finished long ago, so its dependences are not followed
_DOUBTS: dict[str, tuple[Severity, str]] = {
    "own order": (
        "note",
        "the vendor says that stores from one register keep their order, and its samples rely on that",
    ),
    "fill": ("warning", "the manual asks for a barrier, though a fill waits for no load and is seldom overtaken"),
    "consumed": ("warning", "an earlier store has used the loaded value, so this is safe if stores keep their order"),
    "scalar": (
        "warning",
        "this is safe if the stored value is computed from the scalar, which the simulator cannot see",
    ),
}


class Hazard(NamedTuple):
    """The closest unordered pair of executions of two steps."""

    earlier: int
    later: int
    distance: int  # in executed instructions
    start: int  # of the shared bytes, counted from the later step's base
    stop: int
    doubt: str  # a key of _DOUBTS, or ""


def find_hazards(body: FunctionBody, bases: Sequence[int], overlaps: Overlaps) -> list[Hazard]:
    if not len(overlaps.earlier):
        return []
    order = body.order.tolist()
    kinds = [_KINDS.index(step.unit) if step.unit in _KINDS else -1 for step in body.steps]
    producers = [[value // RESULT_SLOTS for value in row if value != NO_VALUE] for row in body.sources.tolist()]
    finished = _finished_before(body, order, kinds, producers)
    pairs = [
        pair
        for pair in zip(*(column.tolist() for column in overlaps), strict=True)
        if pair[0] >= finished[pair[1]][kinds[order[pair[0]]]] and min(kinds[order[at]] for at in pair[:2]) < 2
    ]
    if not pairs:
        return []
    linked = _linked_by_registers(producers, [pair[:2] for pair in pairs])
    dependent = _first_dependents(order, kinds, producers)
    pairs = [
        pair
        for pair in pairs
        if pair[:2] not in linked
        and not any(first < limit for first, limit in zip(dependent[pair[0]], finished[pair[1]], strict=True))
        and not _stores_the_same(body, *pair[:2])
    ]
    # Once a load waits for a store, a later store to those bytes usually does too. One fix gets one finding.
    read_early = {earlier for earlier, later, _, _ in pairs if _KINDS[kinds[order[later]]].endswith("load")}
    pairs = [pair for pair in pairs if pair[0] not in read_early or _KINDS[kinds[order[pair[1]]]].endswith("load")]
    loaded = _after_loads(order, kinds, producers)

    def doubt(earlier: int, later: int) -> str:
        units, user = [_KINDS[kinds[order[at]]] for at in (earlier, later)], dependent[earlier][0]
        if units == ["store", "store"]:
            return "own order" if order[earlier] == order[later] else "" if loaded[earlier] else "fill"
        if units == ["load", "store"] and user < later:
            return "own order" if order[user] == order[later] else "consumed"
        return "scalar" if units[0] == "scalar_load" else ""

    closest: dict[tuple[int, int], Hazard] = {}
    for earlier, later, start, stop in sorted(pairs, key=lambda pair: (bool(doubt(*pair[:2])), pair[1] - pair[0])):
        steps, base = (order[earlier], order[later]), bases[order[later]]
        closest.setdefault(steps, Hazard(*steps, later - earlier, start - base, stop - base, doubt(earlier, later)))
    return list(closest.values())


def _after_loads(order: list[int], kinds: list[int], producers: list[list[int]]) -> list[bool]:
    """For each executed step: whether it is a load, or needs the result of one."""
    loaded: list[bool] = []
    for number, row in zip(order, producers, strict=True):
        loaded.append(kinds[number] == _KINDS.index("load") or any(loaded[producer] for producer in row))
    return loaded


def _finished_before(
    body: FunctionBody, order: list[int], kinds: list[int], producers: list[list[int]]
) -> list[tuple[int, ...]]:
    """For each executed step and each kind of access: barriers hold the step until all below this index are done."""
    nothing: tuple[int, ...] = (0,) * len(_KINDS)
    if not any(step.unit == "barrier" for step in body.steps):
        return [nothing] * len(order)
    behind = [nothing] * len(_KINDS)  # what the accesses of each kind so far have waited for
    fence = [nothing] * len(_KINDS)  # what the next access of each kind must wait for
    finished: list[tuple[int, ...]] = []
    for executed, number in enumerate(order):
        kind = kinds[number]
        clock = fence[kind] if kind >= 0 else nothing
        for producer in producers[executed]:
            clock = _latest(clock, finished[producer])
        finished.append(clock)
        if kind >= 0:
            behind[kind] = _latest(behind[kind], clock)
        elif body.steps[number].unit == "barrier":
            sources, targets = (_COVERS[name] for name in body.steps[number].mode)
            clock = tuple(executed if source in sources else 0 for source in range(len(_KINDS)))
            for source in sources:
                clock = _latest(clock, behind[source])
            for target in targets:
                fence[target] = _latest(fence[target], clock)
    return finished


def _latest(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    return a if a is b else tuple(map(max, a, b))


def _first_dependents(order: list[int], kinds: list[int], producers: list[list[int]]) -> list[tuple[int, ...]]:
    """For each executed step and each kind of access: the first one that needs its result, or is the step itself."""
    first: list[tuple[int, ...]] = [(len(order),) * len(_KINDS)] * len(order)
    for executed in reversed(range(len(order))):
        if (kind := kinds[order[executed]]) >= 0:
            first[executed] = (*first[executed][:kind], executed, *first[executed][kind + 1 :])
        for producer in producers[executed]:
            first[producer] = tuple(map(min, first[producer], first[executed]))
    return first


def _linked_by_registers(producers: list[list[int]], pairs: list[tuple[int, ...]]) -> set[tuple[int, ...]]:
    questions: dict[int, list[int]] = {}
    for earlier, later in pairs:
        questions.setdefault(later, []).append(earlier)
    last_use = {producer: executed for executed, row in enumerate(producers) for producer in row}
    within = (1 << min(_HORIZON, max(later - earlier for earlier, later in pairs) + 1)) - 1
    ancestry: dict[int, int] = {}  # bit d is set when the step depends on the one d places before it
    linked: set[tuple[int, ...]] = set()
    for executed, row in enumerate(producers):
        bits = 1
        for producer in set(row):
            inherited = ancestry.pop(producer) if last_use[producer] == executed else ancestry[producer]
            if executed - producer < _HORIZON:
                bits |= inherited << executed - producer & within
        if executed in last_use:
            ancestry[executed] = bits
        for earlier in questions.get(executed, ()):
            if bits >> executed - earlier & 1 or (executed - earlier >= _HORIZON and earlier in last_use):
                linked.add((earlier, executed))
    return linked


def _stores_the_same(body: FunctionBody, earlier: int, later: int) -> bool:
    """A store repeated with the same register, mask and address gives the same bytes in either order."""
    same = (np.array_equal(array[earlier], array[later]) for array in (body.order, body.sources, body.offsets))
    return body.steps[body.order[later]].unit == "store" and all(same)


def _severity(hazard: Hazard, window: int) -> tuple[Severity, str]:
    if hazard.doubt:
        return _DOUBTS[hazard.doubt]
    if hazard.distance > window:
        return "warning", f"that is beyond the issue window of {window}, so it works until the loops get shorter"
    return "error", ""


def report_hazard(
    findings: FindingLog, core: int, chip: Chip, body: FunctionBody, bases: Sequence[int], hazard: Hazard
) -> None:
    first, second = body.steps[hazard.earlier], body.steps[hazard.later]
    window = int(chip["vf.compute_queue"] + chip["vf.memory_queue"])
    severity, doubt = _severity(hazard, window)
    if first.site == second.site and first.site in findings.library_sites:
        severity = "warning"  # which the log makes a note, as the user cannot mend it
    key = ("race", first.site, second.site, first.unit, second.unit, severity)
    if findings.repeat(key, core):
        return
    shared = describe(bases[hazard.later] + hazard.start, bases[hazard.later] + hazard.stop, hazard.stop - hazard.start)
    earlier, later = (step.unit.replace("_", " ") for step in (first, second))
    wrote, writes = (step.unit.endswith("store") for step in (first, second))
    headline = (
        f"in a register function, the {later} may {'overwrite' if writes else 'read'} {shared} "
        f"before the {'earlier ' * (earlier == later)}{earlier} has {'written' if wrote else 'read'} it"
    )
    source, target = (_MEM_TYPES[_KINDS.index(step.unit)] for step in (first, second))
    if findings.sites.locations[second.site][0].endswith((".py", ">")):
        barrier = f"asc.reg.local_mem_bar(MemType.{source}, MemType.{target})"
    else:
        barrier = f"LocalMemBar<MemType::{source}, MemType::{target}>()"
    carried = hazard.later <= hazard.earlier
    where = "between one trip and the next" if carried else "between these lines"
    detail = f"the hardware orders registers, not addresses; these are {hazard.distance} instructions apart"
    detail += f"\nnote: {doubt}" * bool(doubt)
    lines = [
        (step.site, f"V     {'writes' if is_store else 'reads':6} {shared}")
        for step, is_store in ((first, wrote), (second, writes))
    ]
    findings.add("race", severity, headline, lines, core=core, fix=f"put {barrier} {where}", detail=detail, key=key)
