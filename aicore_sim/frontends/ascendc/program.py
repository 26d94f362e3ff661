"""Run a program that has its own ``main()``."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aicore_sim import launcher
from aicore_sim.chips import Chip, load_chip
from aicore_sim.frontends.ascendc.addresses import MAX_BYTES, SLOTS, pointer_to, slot_of
from aicore_sim.frontends.ascendc.build import Recipe, build
from aicore_sim.frontends.ascendc.child import Child, ChildEnded
from aicore_sim.frontends.ascendc.chip_facts import chip_facts
from aicore_sim.frontends.ascendc.cpu_mode import SharedMemory, with_cpu_macros
from aicore_sim.frontends.ascendc.errors import UnsupportedSource
from aicore_sim.frontends.ascendc.host import HostLink
from aicore_sim.frontends.ascendc.link import Session, is_workspace
from aicore_sim.frontends.ascendc.refusal import Refusal
from aicore_sim.frontends.ascendc.sources import Sources, StrPath, checked_defines
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.launcher import Setup
from aicore_sim.record.run import Run


class ProgramResult(NamedTuple):
    runs: list[Run]  # one for each launch
    status: int  # what main() returned


def run_program(
    sources: StrPath | Iterable[StrPath],
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[StrPath] = (),
    argv: Sequence[str] = (),
    on_run: Callable[[Run], object] | None = None,
    **launch_options: Any,
) -> ProgramResult:
    """Build the source files into one program and run it in the current folder, simulating each launch.

    ``argv`` follows the program's name. ``on_run`` is called after each launch. The program decides ``cores``.
    """
    units = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not units:
        raise ValueError("give at least one source file")
    return run_sources(Sources.scan(units, include_dirs), defines, [os.fspath(units[0]), *argv], on_run, launch_options)


def chosen_chip(options: Mapping[str, Any]) -> Chip:
    return load_chip(options.get("chip", launcher.default_option("chip")))


def run_sources(
    files: Sources,
    defines: Mapping[str, object] | None,
    argv: Sequence[str],
    on_run: Callable[[Run], object] | None,
    options: Mapping[str, Any],
) -> ProgramResult:
    """``argv`` starts with the program's name."""
    if "cores" in options:
        raise TypeError("a program sets its own core count, in <<<...>>>")
    chip = chosen_chip(options)
    try:
        program = build(Recipe(files, chip.arch, with_cpu_macros(files, checked_defines(defines))))
    except UnsupportedSource as error:
        launcher.launch(Refusal(Path(argv[0]).stem, error), chip=chip, cores=1)
        raise
    with Child.start(program, argv) as child, launcher.observed(None, chip=chip):
        host = _Host(child, {**options, "chip": chip}, files.kernel_parameters(), on_run)
        try:
            while True:
                host.serve()
        except ChildEnded as ended:
            return ProgramResult(host.runs, ended.status if ended.status >= 0 else 128 - ended.status)


@dataclass
class _Allocation:
    data: Array
    is_fresh: bool = True  # neither the host nor a kernel has written to it
    shared_at: int | None = None


@dataclass
class _Launch:
    """One ``<<<...>>>``, as the launcher's kernel. It may reach any allocation, as pointers can hide in structs."""

    name: str
    child: Child
    memory: dict[int, _Allocation]
    names: dict[int, str]

    @contextlib.contextmanager
    def bind(self, setup: Setup, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[Callable[[], None]]:
        session = Session(self.child)
        if any(each.shared_at is not None for each in self.memory.values()):
            session.hooks["heap"] = lambda _link: None  # in CPU mode, a kernel's logging may use it
        for slot, each in self.memory.items():
            if slot in self.names:
                session.addresses[slot] = setup.map(each.data, self.names[slot], each.is_fresh).address
                session.workspace = pointer_to(slot) if is_workspace(self.names[slot]) else session.workspace
            else:
                session.addresses[slot] = setup.gm.add(each.data, f"allocation {slot + 1}", each.is_fresh)
        yield session.run_core
        for slot, address in session.addresses.items():
            self.memory[slot].is_fresh &= address >> ALLOCATION_SHIFT not in setup.gm.written


class _Host(HostLink):
    def __init__(
        self,
        child: Child,
        options: dict[str, Any],
        parameters: dict[str, list[str]],
        report: Callable[[Run], object] | None,
    ) -> None:
        super().__init__(child)
        self.runs: list[Run] = []
        self._options, self._parameters, self._report = options, parameters, report
        self._memory: dict[int, _Allocation] = {}
        self._shared = SharedMemory(child.shared_file)
        self._slots = itertools.cycle(range(SLOTS))  # a freed slot rests, so that a stale pointer is caught

    def on_launch(self, name: str, cores: int, pointers: list[int]) -> None:
        if not 1 <= cores <= launcher.MAX_BLOCKS:
            self.fail(f"{name} is launched with {cores} blocks; the simulator takes 1 to {launcher.MAX_BLOCKS}")
        fitting = [kernel for kernel, names in self._parameters.items() if len(names) == len(pointers)]
        if name not in self._parameters and len(fitting) == 1:  # it is launched through a lambda or a pointer
            name = fitting[0]
        for each in self._memory.values():
            if each.is_fresh and each.shared_at is not None:
                each.is_fresh = self._shared.is_untouched(each.shared_at, len(each.data))
        names = itertools.chain(self._parameters.get(name, ()), (f"argument {n}" for n in itertools.count(1)))
        named = {slot_of(pointer): each for pointer, each in reversed(list(zip(pointers, names, strict=False)))}
        kernel = _Launch(name, self.child, self._memory, named)
        self.runs.append(launcher.launch(kernel, cores=cores, **self._options))
        if self._report is not None:
            self._report(self.runs[-1])

    def on_malloc(self, size: int) -> int:
        slot = self._free_slot("aclrtMalloc", size)
        try:
            self._memory[slot] = _Allocation(np.zeros(size, np.uint8))
        except MemoryError:
            return 0
        return pointer_to(slot)

    def on_allocate_shared(self, size: int) -> tuple[int, int]:
        slot = self._free_slot("GmAlloc", size)
        start, data = self._shared.allocate(size)
        self._memory[slot] = _Allocation(data, shared_at=start)
        return pointer_to(slot), start

    def _free_slot(self, call: str, size: int) -> int:
        if size > MAX_BYTES or len(self._memory) == SLOTS:
            self.fail(f"{call} is limited to {SLOTS} live allocations of {MAX_BYTES >> 30} GiB each")
        return next(slot for slot in self._slots if slot not in self._memory)

    def on_free(self, pointer: int) -> bool:
        return pointer == pointer_to(slot_of(pointer)) and self._memory.pop(slot_of(pointer), None) is not None

    def on_read_device(self, pointer: int, size: int) -> bytes:
        return self._bytes(pointer, size).tobytes()

    def on_write_device(self, pointer: int, data: bytes) -> None:
        self._bytes(pointer, len(data), write=True)[:] = np.frombuffer(data, np.uint8)

    def on_fill_device(self, pointer: int, byte: int, size: int) -> None:
        self._bytes(pointer, size, write=True)[:] = byte

    def on_device_time(self) -> float:
        return sum(run.task_us for run in self.runs)

    def on_chip_fact(self, name: str) -> int:
        return chip_facts(self._options["chip"])[name]

    def _bytes(self, pointer: int, size: int, write: bool = False) -> Array:
        allocation, start = self._memory.get(slot_of(pointer)), pointer - pointer_to(slot_of(pointer))
        if allocation is None:
            self.fail("the host uses device memory that it has freed")
        allocation.is_fresh &= not write
        data = allocation.data
        if start < 0 or start + size > len(data):
            self.fail(f"the host uses bytes {start}..{start + size - 1} of a device allocation of {len(data)}")
        return data[start : start + size]
