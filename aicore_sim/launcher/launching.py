"""Run a kernel: its cores, the machine and the checks."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from aicore_sim.chips import Chip, load_chip
from aicore_sim.launcher.arrays import HostArrays, arrays_in
from aicore_sim.launcher.cores import Cores
from aicore_sim.launcher.observers import current_observer
from aicore_sim.launcher.options import FIRST_OPTIONS, LATER_OPTIONS, Options
from aicore_sim.launcher.retiming import retime
from aicore_sim.launcher.setup import Kernel, Setup
from aicore_sim.launcher.watchdog import watched
from aicore_sim.machine.costs import Table
from aicore_sim.machine.deadlock import report_deadlock
from aicore_sim.machine.device import leave_caches, overflows, starting_caches
from aicore_sim.machine.engine import Engine
from aicore_sim.machine.stream import join
from aicore_sim.record.caches import Caches
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.run import KernelError, KernelWarning, Run, Stop


def launch(kernel: Kernel, /, *args: Any, **keywords: Any) -> Run:
    """Run a kernel on ``cores`` cores of ``chip``. Array arguments are updated in place.

    The options are ``chip``, ``cores``, ``caches``, ``warm``, ``device``, ``auto_sync``, ``values``, ``checks``,
    ``history``, ``needless_sync``, ``order``, ``strided``, ``dirty_mask``, ``label_prints`` and ``max_instructions``;
    docs/kernels.md describes them. Any other keyword goes to the kernel.
    """
    if not hasattr(kernel, "bind"):
        raise TypeError(f"{kernel!r} is not a kernel: decorate it with @asc.jit, or get one from aicore_sim.load")
    observer = current_observer()
    chip, options = _take_options(kernel, keywords, observer.defaults)
    if chip.operators and options.operator not in chip.operators:
        raise ValueError(f"chip {chip.name} runs only {', '.join(chip.operators)}; use 910b1, 910b3 or 950pr")
    arrays = HostArrays(arrays_in([args, keywords]), real_storage=options.strided == "storage")
    setup = Setup(chip, int(options.cores), options.auto_sync, options.values, arrays)
    with kernel.bind(setup, args, keywords) as body:
        run = _simulate(kernel.name, body, setup, options)
    if options.values:
        run.outputs = arrays.collect()
    arrays.release()
    if not run.complete:
        if observer.on_run is not None and observer.is_remote:
            observer.on_run(run)
        raise KernelError("\n".join(map(str, run.errors)), run)
    if options.needless_sync:
        from aicore_sim.checks import needless

        run.findings += needless.find(run, retime)
    if observer.on_run is not None:
        observer.on_run(run)
    elif run.errors:
        warnings.warn(f"{kernel.name} has {len(run.errors)} error(s); the first is\n{run.errors[0]}", KernelWarning, 2)
    return run


def _take_options(kernel: Kernel, keywords: dict[str, Any], defaults: Mapping[str, Any]) -> tuple[Chip, Options]:
    """Remove the launch's own keywords, and leave the kernel's."""
    given = {**defaults, **{name: keywords.pop(name) for name in FIRST_OPTIONS.intersection(keywords)}}
    chip, takes = load_chip(given.get("chip", Options.chip)), getattr(kernel, "takes", None)
    for name in LATER_OPTIONS.intersection(keywords):
        if takes is None or not takes(name, chip):
            given[name] = keywords.pop(name)
    return chip, Options(**given)


def _simulate(name: str, body: Callable[[], None], setup: Setup, options: Options) -> Run:
    caches = starting_caches(name, setup.gm, options.caches, options.warm, options.device)
    chip, log, table = setup.chip, FindingLog(setup.sites), Table(setup.chip, caches=caches)
    cores = Cores(body, setup, options, table, log)
    streams, lowering = cores.streams, cores.lowering
    engine = Engine(table, streams)
    try:
        with watched(streams, lowering.callers, log):
            blocked = engine.run()
        failure = cores.failure
    finally:
        for stream in streams:
            stream.close()
    if failure is not None and not isinstance(failure, Stop):
        raise failure
    if blocked and failure is None:
        report_deadlock(blocked, streams, table, log)
    complete = not blocked and failure is None
    templates, costs = cores.finish()
    events, cycles = join(streams, engine.startup.cycles)
    leave_caches(name, setup.gm, engine.memory, options.device)
    run = Run(
        name=name,
        chip=chip,
        cores=setup.cores,
        cycles=cycles,
        launch_us=engine.startup.launch_us,
        events=events,
        templates=templates,
        costs=costs,
        sites=setup.sites.locations,
        sources=setup.sites.sources(),
        buffers=lowering.buffers,
        findings=log.findings(),
        notes=setup.arrays.notes() + lowering.notes + table.caveats(),
        options={
            "auto_sync": setup.auto_sync,
            "values": options.values,
            "checks": options.checks,
            "order": options.order,
            "caches": caches.state,
        },
        complete=complete,
        callers=setup.sites.callers,
        gm_names=setup.gm.names,
        tensors=setup.arrays.tensors(),
        tiling=setup.tiling,
        history=cores.history,
        caches=caches,
    )
    return retime(run, caches=Caches("warm")) if complete and overflows(caches, engine.memory) else run
