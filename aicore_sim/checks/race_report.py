"""The wording of a race."""

from __future__ import annotations

from typing import NamedTuple

from aicore_sim.checks.wording import barrier_call, noun, place_between
from aicore_sim.isa.instruction import PIPE_NAMES, Instruction, S, V
from aicore_sim.record.finding import FindingLog, Severity


class RaceKey(NamedTuple):
    """Races that agree in all this are one finding."""

    kind: str  # "UB" or "GM" within a core; between cores, "cores", "line", or "alike" for equal bytes
    sites: tuple[int, ...]
    pipes: tuple[int, ...] = ()  # within a core: the earlier and the later


class Party(NamedTuple):
    """One side of a race."""

    core: int
    instruction: Instruction
    site: int
    write: bool
    where: str
    step: int = -1  # the site of the load or store, inside a register function


def report_in_core(
    findings: FindingLog, key: RaceKey, first: Party, second: Party, shared: str, barrier: tuple[int, int] | None
) -> None:
    """``barrier`` is the pipe and site of a barrier that stands between the two, and may have been meant for this."""
    source, target = first.instruction.pipe, second.instruction.pipe
    between = place_between(findings.sites, first.site, second.site)
    notes = []
    if source == target:
        fix = f"put {barrier_call(findings.sites, second.site, PIPE_NAMES[source])} {between}"
        notes.append(f"an instruction on {PIPE_NAMES[source]} may start before the one ahead of it has finished")
        if source == V:
            notes.append("compiler auto-sync adds this barrier only when it is on, and only for tensor operands")
    else:
        fix = f"set and wait HardEvent.{PIPE_NAMES[source]}_{PIPE_NAMES[target]} {between}"
        if barrier:
            label = findings.sites.label(barrier[1])
            notes.append(
                f"the barrier at {label} orders one pipe only ({PIPE_NAMES[barrier[0]]}), and holds up no other"
            )
        if S in (source, target):
            notes.append(
                "compiler auto-sync adds this pair only when it is on, and never for raw pointers, "
                "scalar atomics or SetValue on a global tensor"
            )
    lines = [(party.site, _remark(party)) for party in (first, second)]
    lines += [(party.step, "      is the step") for party in (first, second) if party.step not in (-1, party.site)]
    detail = "\n".join([f"{_hazard(first, second)} on {shared}", *(f"note: {note}" for note in notes)])
    headline = _headline(first, second, shared, noun(first.instruction), noun(second.instruction))
    # The manual asks for a flag here too, but the scalar unit has begun its load before it issues what follows.
    severity: Severity = "warning" if source == S and not first.write else "error"
    findings.add("race", severity, headline, lines, core=second.core, fix=fix, detail=detail, key=key, count=0)


def report_across_cores(findings: FindingLog, key: RaceKey, first: Party, second: Party, shared: str) -> None:
    names = [f"{noun(party.instruction)} on core {party.core}" for party in (first, second)]
    fix = "call SyncAll on every core between these accesses"
    if first.write and second.write and not any(name.startswith("atomic") for name in names):
        fix = f"give each core its own bytes (DataCopyPad stores an exact length), use atomics, or {fix}"
    detail = f"{_hazard(first, second)} on {shared}; nothing orders the two cores"
    headline = _headline(first, second, shared, *names)
    lines = _core_lines(first, second)
    severity: Severity = "error"
    if key.kind == "alike":
        severity, detail = (
            "warning",
            f"{detail}\nnote: in this run both store the same bytes, so the order does not show",
        )
    findings.add("race", severity, headline, lines, core=second.core, fix=fix, detail=detail, key=key, count=0)


def report_shared_line(findings: FindingLog, key: RaceKey, first: Party, second: Party, line: str, size: int) -> None:
    findings.add(
        "race",
        "error",
        f"cores {first.core} and {second.core} write to one {size}-byte cache line, and one write may be lost",
        _core_lines(first, second),
        core=second.core,
        fix=f"keep each core's scalar stores in {size}-byte lines of its own, or store from UB with DataCopyPad",
        detail=f"a scalar store goes through its core's cache, which writes back all of {line}, stale bytes included",
        key=key,
        count=0,
    )


def _headline(first: Party, second: Party, shared: str, earlier: str, later: str) -> str:
    earlier = f"earlier {earlier}" if earlier == later else earlier
    if not second.write:
        return f"the {later} may read {shared} before the {earlier} has written it"
    return f"the {later} may overwrite {shared} before the {earlier} has {'written' if first.write else 'read'} it"


def _hazard(first: Party, second: Party) -> str:
    later, earlier = ("write" if party.write else "read" for party in (second, first))
    return f"{later}-after-{earlier} ({later[0].upper()}A{earlier[0].upper()})"


def _remark(party: Party) -> str:
    return f"{PIPE_NAMES[party.instruction.pipe]:4}  {'writes' if party.write else 'reads':6} {party.where}"


def _core_lines(first: Party, second: Party) -> list[tuple[int, str]]:
    return [(party.site, f"core {party.core}  {_remark(party)}") for party in (first, second)]
