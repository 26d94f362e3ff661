"""Wire a kernel, the machine and the checks together."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from aicore_sim.checks.checker import Checker
from aicore_sim.chips import DEFAULT_CHIP, Chip, load_chip
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import AICPU, COMPUTE, Instruction
from aicore_sim.isa.memory import GlobalMemory, Memory
from aicore_sim.isa.work import ScalarWork
from aicore_sim.lowering import flags, registers
from aicore_sim.lowering.auto_sync import AutoSync
from aicore_sim.lowering.callers import Callers
from aicore_sim.lowering.core import Core, Launch, current
from aicore_sim.lowering.tensors import GlobalAddress
from aicore_sim.machine import scalar_costs
from aicore_sim.machine.costs import Table
from aicore_sim.machine.deadlock import report_deadlock
from aicore_sim.machine.engine import Engine
from aicore_sim.machine.live import LiveStream, Shared
from aicore_sim.machine.register_file import RegisterFile
from aicore_sim.machine.sequencer import Sequencer
from aicore_sim.machine.stream import Stream, join
from aicore_sim.machine.timeline_order import TimelineOrder
from aicore_sim.machine.unified_buffer import UnifiedBuffer
from aicore_sim.record.cost import LOSS_CAUSES
from aicore_sim.record.events import Events
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.run import KernelError, KernelWarning, Run, Stop
from aicore_sim.record.sites import Sites

MAX_INSTRUCTIONS = 10_000_000
MAX_BLOCKS = 2048


@dataclass(frozen=True)
class Options:
    """The keywords of ``launch``. Any other keyword goes to the kernel."""

    chip: str | os.PathLike[str] | Chip = DEFAULT_CHIP
    cores: int = 1
    auto_sync: bool = True
    values: bool = True
    checks: bool = True
    order: str = "program"
    needless_sync: bool = False
    dirty_mask: bool = False
    max_instructions: int = MAX_INSTRUCTIONS
    progress: Callable[[int], None] | None = None
    operator: str = ""  # the built-in operator that is launching, if one is

    def __post_init__(self) -> None:
        for name, limit in (("cores", MAX_BLOCKS), ("max_instructions", 2**31 - 1)):
            number = getattr(self, name)
            if isinstance(number, bool) or not hasattr(number, "__index__"):
                raise TypeError(f"{name} must be a whole number, not {number!r}")
            if not 1 <= number <= limit:
                raise ValueError(f"{name} must be from 1 to {limit:,}, not {number}")
        if self.order not in ("program", "timeline"):
            raise ValueError(f"order must be 'program' or 'timeline', not {self.order!r}")


_OPTION_NAMES = frozenset(option.name for option in dataclasses.fields(Options))


@dataclass
class Setup:
    """What a kernel may prepare before the cores start."""

    chip: Chip
    cores: int
    auto_sync: bool
    values: bool
    gm: GlobalMemory = field(default_factory=GlobalMemory)
    sites: Sites = field(default_factory=Sites)
    arrays: dict[int, Array] = field(default_factory=dict)  # by allocation number
    tiling: dict[str, Any] = field(default_factory=dict)  # for `Run.tiling`

    def map(self, array: Array, name: str, fresh: bool = False) -> GlobalAddress:
        """Put a contiguous array into global memory. If the kernel writes to it, it is listed in ``Run.outputs``.
        ``fresh`` says that we allocated it, and that nobody has written it yet."""
        dtype = as_dtype(array.dtype)
        self.arrays[len(self.gm.allocations)] = array
        return GlobalAddress(self.gm.add(array, name, fresh), dtype)


class Kernel(Protocol):
    name: str

    def bind(
        self, setup: Setup, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> contextlib.AbstractContextManager[Callable[[], None]]:
        """Map the arguments and give the function that each core runs. On leaving, copy results back."""


OnRun = Callable[[Run], None]
_OBSERVERS: ContextVar[tuple[OnRun | None, dict[str, Any]]] = ContextVar("observers")


@contextlib.contextmanager
def observed(on_run: OnRun | None, **defaults: Any) -> Iterator[None]:
    """Report each finished launch, in place of warning about its errors, and supply options that it leaves out.
    Where these nest, the outer defaults win."""
    outer_on_run, outer_defaults = _OBSERVERS.get((None, {}))
    token = _OBSERVERS.set((on_run or outer_on_run, defaults | outer_defaults))
    try:
        yield
    finally:
        _OBSERVERS.reset(token)


def default_option(name: str) -> Any:
    """What a launch would use for an option that it is not given."""
    return _OBSERVERS.get((None, {}))[1].get(name, getattr(Options, name))


def launch(kernel: Kernel, /, *args: Any, **keywords: Any) -> Run:
    """Run a kernel on ``cores`` cores of ``chip``. Array arguments are updated in place."""
    if not hasattr(kernel, "bind"):
        raise TypeError(f"{kernel!r} is not a kernel: decorate it with @asc.jit, or get one from aicore_sim.load")
    on_run, defaults = _OBSERVERS.get((None, {}))
    options = Options(**defaults | {name: keywords.pop(name) for name in _OPTION_NAMES.intersection(keywords)})
    chip = load_chip(options.chip)
    if chip.operators and options.operator not in chip.operators:
        raise ValueError(f"chip {chip.name} runs only {', '.join(chip.operators)}; use 910b1, 910b3 or 950pr")
    setup = Setup(chip, int(options.cores), options.auto_sync, options.values)
    with kernel.bind(setup, args, keywords) as body:
        run = _simulate(kernel.name, body, setup, options)
    if options.values:
        written = sorted(setup.gm.written.intersection(setup.arrays))
        run.outputs = {setup.gm.names[number]: setup.arrays[number] for number in written}
    # The machine's objects refer to each other, so only a late garbage collection would let go of the user's arrays.
    setup.gm.allocations.clear()
    setup.arrays.clear()
    if not run.complete:
        raise KernelError("\n".join(map(str, run.errors)), run)
    if options.needless_sync:
        from aicore_sim.checks import needless

        run.findings += needless.find(run, retime)
    if on_run is not None:
        on_run(run)
    elif run.errors:
        warnings.warn(f"{kernel.name} has {len(run.errors)} error(s); the first is\n{run.errors[0]}", KernelWarning, 2)
    return run


def _simulate(name: str, body: Callable[[], None], setup: Setup, options: Options) -> Run:
    chip, log, table = setup.chip, FindingLog(setup.sites), Table(setup.chip)
    register_files = [RegisterFile(options.dirty_mask) for _ in range(setup.cores)]
    memories = [Memory(UnifiedBuffer(chip).data, setup.gm, file.special) for file in register_files]
    timeline = TimelineOrder(memories, chip) if options.order == "timeline" and options.values else None
    memories = memories if timeline is None else timeline.copies
    checker = Checker(chip, memories, log, setup.sites, options.values) if options.checks else None
    shared = Shared(
        table, Sequencer(memories, checker, options.values, timeline), log, options.max_instructions, options.progress
    )
    lowering = Launch(chip, setup.cores, setup.gm, log, Callers(setup.sites), options.values, options.checks)
    streams = [LiveStream(shared, index, file) for index, file in enumerate(register_files)]
    for index, stream in enumerate(streams):
        core = Core(lowering, index, stream)
        core.inserter = AutoSync(core) if setup.auto_sync else None
        core.counter_mode = options.dirty_mask
        core.at_exit += [
            functools.partial(flags.report_flags_left_set, core),
            functools.partial(registers.report_state_left, core),
        ]
        stream.load(functools.partial(core.run, body))
    try:
        blocked = Engine(table, streams).run()
        failure = shared.failure
    finally:
        for stream in streams:
            stream.close()
    if failure is not None and not isinstance(failure, Stop):
        raise failure
    if blocked and failure is None:
        report_deadlock(blocked, streams, table, log)
    complete = not blocked and failure is None
    if checker is not None:
        checker.finish()
    if timeline is not None:
        timeline.run_until(sys.maxsize)
    events, cycles = join(streams)
    return Run(
        name=name,
        chip=chip,
        cores=setup.cores,
        cycles=cycles,
        launch_us=scalar_costs.launch_us(chip, min(setup.cores, chip.cores)),
        events=events,
        templates=_without_effects(table.templates),
        costs=table.costs,
        sites=setup.sites.locations,
        sources=setup.sites.sources(),
        buffers=lowering.buffers,
        findings=log.findings(),
        notes=lowering.notes + table.caveats(),
        options={
            "auto_sync": setup.auto_sync,
            "values": options.values,
            "checks": options.checks,
            "order": options.order,
        },
        complete=complete,
        callers=setup.sites.callers,
        gm_names=setup.gm.names,
        tiling=setup.tiling,
    )


def _without_effects(templates: list[Instruction]) -> list[Instruction]:
    """Effects hold on to the kernel's working memory, and a finished run has no use for them."""
    for template in templates:
        template.effect = None
    return templates


def retime(
    run: Run,
    chip: Chip | None = None,
    events: Events | None = None,
    templates: Sequence[Instruction] | None = None,
    cores: int | None = None,
    ideal: Collection[str] = (),
) -> Run:
    """Time a recorded stream again, with its control flow frozen. ``ideal`` names causes of lost cycles to remove."""
    chip, cores = chip or run.chip, cores or run.cores
    if chip.arch != run.chip.arch:
        raise ValueError(f"the run was lowered for arch {run.chip.arch}, and {chip.name} is arch {chip.arch}")
    if unknown := sorted(set(ideal) - set(LOSS_CAUSES)):
        raise ValueError(f"{unknown[0]!r} is not a cause that can be removed; choose from {', '.join(LOSS_CAUSES)}")
    table = Table(chip, frozenset(ideal))
    for template in run.templates if templates is None else templates:
        table.add(template)
    streams = [Stream.recorded(run.events if events is None else events, core) for core in range(cores)]
    blocked = Engine(table, streams, reuse_tokens=True).run()
    timed, cycles = join(streams)
    return dataclasses.replace(
        run,
        chip=chip,
        cores=cores,
        cycles=cycles,
        launch_us=scalar_costs.launch_us(chip, min(cores, chip.cores)),
        events=timed,
        templates=table.templates,
        costs=table.costs,
        complete=run.complete and not blocked,
    )


@dataclass
class _AicpuKernel:
    name: str
    compute: Callable[[], None]
    size: int

    @contextlib.contextmanager
    def bind(self, setup: Setup, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Iterator[Callable[[], None]]:
        if kwargs:
            raise TypeError(f"{self.name} got an unexpected keyword argument {next(iter(kwargs))!r}")
        work = ScalarWork("aicpu", self.size)
        instruction = Instruction(self.name, AICPU, COMPUTE, work, effect=lambda *_: self.compute())
        site = Callers(setup.sites, stacks=False).site()
        yield lambda: current().port.issue_row(instruction, 0, site, None)


def launch_aicpu(op: str, compute: Callable[[], None], x: Array, y: Array, **options: Any) -> Run:
    """Run an operator on the AI CPU, as one instruction. ``compute`` reads ``x`` and fills in ``y``."""
    return launch(_AicpuKernel(op, compute, x.nbytes + y.nbytes), **options | {"cores": 1})
