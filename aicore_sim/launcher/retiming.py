"""Time a recorded stream again."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Collection, Sequence

from aicore_sim.checks.replay import sites_of
from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import UB, Instruction
from aicore_sim.machine.costs import Table
from aicore_sim.machine.deadlock import report_deadlock
from aicore_sim.machine.engine import Engine
from aicore_sim.machine.stream import Stream, join
from aicore_sim.record.caches import Caches
from aicore_sim.record.cost import LOSS_CAUSES
from aicore_sim.record.events import Events
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.run import Run


def retime(
    run: Run,
    chip: Chip | None = None,
    events: Events | None = None,
    templates: Sequence[Instruction] | None = None,
    cores: int | None = None,
    ideal: Collection[str] = (),
    caches: Caches | None = None,
) -> Run:
    """Time a recorded stream again, with its control flow frozen. ``ideal`` names causes of lost cycles to remove."""
    chip, cores = chip or run.chip, cores or run.cores
    if chip.arch != run.chip.arch:
        raise ValueError(f"the run was lowered for arch {run.chip.arch}, and {chip.name} is arch {chip.arch}")
    if chip is not run.chip:
        _require_same_stream(run, chip)
    if unknown := sorted(set(ideal) - set(LOSS_CAUSES)):
        raise ValueError(f"{unknown[0]!r} is not a cause that can be removed; choose from {', '.join(LOSS_CAUSES)}")
    stream = run.events if events is None else events

    def engine_for(caches: Caches) -> Engine:
        table = Table(chip, frozenset(ideal), caches)
        for template in run.templates if templates is None else templates:
            table.add(template)
        return Engine(table, [Stream.recorded(stream, core) for core in range(cores)], reuse_tokens=True)

    caches = caches or run.caches
    if caches == Caches("warm"):  # L2 holds what the same launch has just left there
        rehearsal = engine_for(caches)
        rehearsal.run()
        caches = Caches("warm", resident=rehearsal.memory.resident())
    engine = engine_for(caches)
    blocked = engine.run()
    findings = run.findings
    if blocked and run.complete:
        log = FindingLog(sites_of(run))
        report_deadlock(blocked, engine.streams, engine.table, log)
        findings = log.findings() + findings
    timed, cycles = join(engine.streams, engine.startup.cycles)
    return dataclasses.replace(
        run,
        chip=chip,
        cores=cores,
        cycles=cycles,
        launch_us=engine.startup.launch_us,
        events=timed,
        templates=engine.table.templates,
        costs=engine.table.costs,
        findings=findings,
        complete=run.complete and not blocked,
        options=run.options | {"caches": caches.state},
        caches=caches,
    )


def _require_same_stream(run: Run, chip: Chip) -> None:
    """Refuse a chip on which the kernel would have met other limits, since only its source can show what follows."""
    again = "run its source on that chip"
    for name, harmless in (("sync.event_ids", operator.ge), ("scalar.cache_line", operator.le)):
        if not harmless(chip[name], run.chip[name]):
            raise ValueError(f"{name} changes what the checks find, so a recorded run cannot take it; {again}")
    room = chip.ub_size - chip.ub_reserved
    if room < run.chip.ub_size - run.chip.ub_reserved:
        accesses = (access for template in run.templates for access in template.accesses if access.space == UB)
        ends = [*(access.stop for access in accesses), *(b.start + b.size * b.count for b in run.buffers)]
        if max(ends, default=0) > room:
            raise ValueError(f"the run uses {max(ends):,} bytes of UB, and ub.size leaves {room:,}; {again}")
