"""Python's end of one actor in the child: take its batches of calls, make them, and send back answers."""

from __future__ import annotations

import functools
import signal
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from aicore_sim.calls.declare import ascendc_names
from aicore_sim.frontends.ascendc import decoding
from aicore_sim.frontends.ascendc.addresses import pointer_to, slot_of
from aicore_sim.frontends.ascendc.child import Batch, Child, ChildEnded
from aicore_sim.frontends.ascendc.constants import constant_at
from aicore_sim.frontends.ascendc.frames import users_frames
from aicore_sim.frontends.ascendc.protocol import ASKING, DEVICE_END, DONE, UB_BASE, UB_WINDOW
from aicore_sim.frontends.ascendc.table import load_chapters
from aicore_sim.frontends.ascendc.user_library import route_note
from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.enums import CacheRwMode, TPosition
from aicore_sim.launcher.watchdog import hang_seconds
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.tensors import UNBOUNDED, GlobalTensor, LocalTensor
from aicore_sim.machine.stream import Stream
from aicore_sim.record.sites import NO_CALLER

_NUMBER = struct.Struct("Qd")
_NULL_PAGES = 1 << 22  # a null pointer plus an offset lies below the program
_SIGNALS = {
    signal.SIGSEGV: "an invalid memory access or a stack overflow",
    signal.SIGBUS: "an invalid memory access",
    signal.SIGFPE: "an integer division by zero",
    signal.SIGABRT: "a failed assert, an abort or an uncaught exception",
}
_FIXES: dict[int, str] = {signal.SIGFPE: "skip the division when the divisor is 0, as for an empty tile, tail or split"}


@functools.cache
def _spellings() -> dict[str, str]:
    load_chapters()
    return ascendc_names()


def encode(answer: Any) -> bytes:
    """Bytes go as they are. Each number goes as an integer and as a real, and C++ takes the one it wants."""
    if isinstance(answer, bytes):
        return answer
    parts = []
    for number in answer if isinstance(answer, tuple | list) else (answer or 0,):
        real = float(number)
        parts.append(_NUMBER.pack(int(number) % (1 << 64) if real - real == 0 else 0, real))
    return b"".join(parts)


def describe_signal(number: int, seconds: float) -> str:
    if not number:
        return "calls exit"
    if number == signal.SIGVTALRM:
        return f"seems stuck in an endless loop: it issued nothing for {seconds:g} s (see AICORE_SIM_HANG_SECONDS)"
    return f"crashed on {_SIGNALS.get(signal.Signals(number), signal.Signals(number).name)}"


def is_workspace(parameter: str) -> bool:
    return "workspace" in parameter.lower().replace("_", "")


class Link:
    """What the host's end and a core's end share."""

    def __init__(self, child: Child) -> None:
        self.child = child
        self._blob = b""

    def blob(self, start: int, size: int) -> bytes:
        return self._blob[start : start + size]


@dataclass
class Session:
    """What the cores of one launch share."""

    child: Child
    addresses: dict[int, int] = field(default_factory=dict)  # each slot's address in the simulator
    constants: dict[int, int] = field(default_factory=dict)  # the same for __gm__ constants, by the child's pointer
    workspace: int = 0  # the child's pointer to it
    hooks: dict[str, Callable[..., Any]] = field(default_factory=dict)  # these come before the table's
    before_read: Callable[[int], None] | None = None  # told of each pointer to GM that is used
    plans: dict[int, tuple[int, decoding.Action]] = field(default_factory=dict)
    sites: dict[int, int] = field(default_factory=dict)

    def run_core(self) -> None:
        CoreLink(self, current()).run()


class CoreLink(Link):
    def __init__(self, session: Session, core: Core) -> None:
        super().__init__(session.child)
        self.session, self.core = session, core
        core.launch.findings.spellings = _spellings()
        self.objects: list[Any] = [None]  # by handle
        self._tensors: dict[Any, LocalTensor] = {}
        self._rows, self._idle_since = 0, 0.0

    def run(self) -> None:
        core, answer = self.core, b""
        try:
            while True:
                batch = self.child.resume(core.index, answer)
                result = self._make_calls(batch)
                self._watch_for_idling()
                if batch.state == DONE:
                    return
                answer = encode(result) if batch.state == ASKING else b""
        except decoding.Missing as missing:
            core.fail("unsupported", f"{missing} is unsupported")
        except ChildEnded as ended:
            core.pinned_site = core.sites.intern("<unknown>", 0) if core.pinned_site < 0 else core.pinned_site
            core.fail("crash", f"the kernel's process ended, with status {ended.status}, some time after this line")

    def _make_calls(self, batch: Batch) -> Any:
        core, plans, result = self.core, self.session.plans, None
        self._blob = batch.blob
        words = iter(batch.words)
        take = words.__next__
        for number in words:
            core.pinned_site, act = plans.get(number) or self._plan(number)
            result = act(self, take)
        return result

    def _watch_for_idling(self) -> None:
        """A loop may make calls for ever and issue nothing, which neither the child's timer nor the limit sees."""
        rows = len(self.core.port.site) if isinstance(self.core.port, Stream) else 0
        if rows != self._rows:
            self._rows, self._idle_since = rows, 0.0
        elif not self._idle_since:
            self._idle_since = time.process_time()
        elif time.process_time() - self._idle_since > hang_seconds():
            self._stopped(signal.SIGVTALRM, 0)

    def _plan(self, number: int) -> tuple[int, decoding.Action]:
        """A record's first word holds its call's id, whether it is a dependent read, and the steps ahead of it."""
        call, is_dependent, steps = number & 0xFFFF_FFFF, number >> 32 & 1, number >> 33
        if call != number:
            site, act = self.session.plans.get(call) or self._plan(call)
            act = _after_scalar_work(act, steps, bool(is_dependent))
        else:
            stack, tokens = self.child.calls[call]
            site = self.core.pinned_site = self.site(stack)
            act = decoding.action(tokens, _OWN_HOOKS | self.session.hooks)
        self.session.plans[number] = site, act
        return site, act

    def _spend_on_own_line(self, steps: int) -> None:
        self.core.port.spend(steps, self.core.pinned_site)

    def _stopped(self, number: int, address: int, _quiet_ms: int = 0) -> NoReturn:
        if number == signal.SIGSEGV and UB_BASE <= address < DEVICE_END:
            self.core.fail("unsupported", "a library function is given a pointer to GM or UB")
        code = "deadlock" if number == signal.SIGVTALRM else "bounds" if number == signal.SIGSEGV else "crash"
        self.core.fail(code, f"the kernel {describe_signal(number, hang_seconds())}", fix=_FIXES.get(number, ""))

    def _refuse_simt(self, name: str) -> NoReturn:
        self.core.fail("unsupported", f"{name} is unsupported: SIMT is not modelled")

    def _report_heap(self) -> None:
        headline = "the kernel allocates from the heap, as std::vector, std::string and new do; a core has none"
        fix = "use an array of a fixed size, or a tensor: the vendor's compiler does not take this"
        self.core.report("unsupported", "error", headline, fix=fix)

    def _report_unset_scalar(self, read: int) -> None:
        headline = "a variable is read before it has a value, and what the kernel issues depends on it"
        call, site = self.core.pinned_site, self.site(read)
        also = [] if call == site else [(call, "the first call that depends on it")]
        fix = "give the variable a value where it is declared, or on every path to this line"
        self.core.report(
            "undefined", "warning", headline, remark="reads it", fix=fix, also=also, site=site, key=("unset", site)
        )

    def _set_batch_mode(self, mode: int) -> None:
        self.core.launch.batch_mode = self.core.launch.batch_mode or mode == 1

    def site(self, stack: int) -> int:
        """The core's site for an ``aicore::site()``."""
        sites = self.session.sites
        if stack not in sites:
            site, frames = NO_CALLER, self.child.frames(stack)
            for file, line in reversed(users_frames(frames)):
                site = self.core.sites.intern(file, line, site)
            if note := route_note(frames):
                self.core.note(note)
                self.core.launch.findings.library_sites.add(site)
            sites[stack] = site
        return sites[stack]

    def keep(self, made: Any) -> None:
        """Give an object the next handle. Equal tensors are kept once, as a long kernel takes millions."""
        if type(made) is LocalTensor:
            made = self._tensors.setdefault((made.key, made.slot), made)
        self.objects.append(made)

    def local(self, dtype: DataType, handle_and_position: int, offset: int, length: int) -> LocalTensor:
        base: LocalTensor | None = self.objects[handle_and_position >> 8]
        if base is None:
            position = handle_and_position & 0xFF
            known = TPosition(position) if position < TPosition.MAX else TPosition.VECCALC
            return LocalTensor.__new__(LocalTensor).point(dtype, offset, length, UNBOUNDED, known, None)
        if not offset and dtype is base.dtype and length == base.length:
            return base
        view = base.view(offset, dtype)
        view.length = length
        return view

    def remote(self, dtype: DataType, pointer: int, end: int, bypass: int) -> GlobalTensor:
        tensor = GlobalTensor(dtype)
        tensor.address = self.gm_address(pointer)
        if end:
            tensor.limit = tensor.address + end - pointer
        if bypass:
            tensor.bypass_reads, tensor.bypass_writes = (
                bool(bypass & CacheRwMode.READ),
                bool(bypass & CacheRwMode.WRITE),
            )
        return tensor

    def tensor_at(self, dtype: DataType, pointer: int) -> LocalTensor | GlobalTensor:
        if 0 <= pointer - UB_BASE < UB_WINDOW:
            return self.local(dtype, TPosition.VECCALC, pointer - UB_BASE, 0)
        return self.remote(dtype, pointer, 0, 0)

    def gm_address(self, pointer: int) -> int:
        slot = slot_of(pointer)
        if slot in self.session.addresses:
            if self.session.before_read is not None:
                self.session.before_read(slot)
            return self.session.addresses[slot] + pointer - pointer_to(slot)
        if not 0 <= pointer < _NULL_PAGES:
            if constant := constant_at(self.child.program, pointer):
                mapped = self.session.constants
                if constant.start not in mapped:
                    mapped[constant.start] = self.core.gm.add(constant.data, constant.name)
                    self.core.launch.constants.add(mapped[constant.start])
                return mapped[constant.start] + pointer - constant.start
            fix = "pass memory from aclrtMalloc that is not yet freed, or an array argument, and check the offset"
            self.core.fail("bounds", f"the pointer {pointer % (1 << 64):#x} is not in global memory", fix=fix)
        return 0


def _after_scalar_work(act: decoding.Action, steps: int, is_dependent: bool) -> decoding.Action:
    def run(link: CoreLink, take: decoding.Take) -> Any:
        link.core.port.spend(steps)
        if is_dependent:
            link.core.port.next_read_depends()
        return act(link, take)

    return run


_OWN_HOOKS: dict[str, Callable[..., Any]] = {
    "signal": CoreLink._stopped,
    "scalar_work": CoreLink._spend_on_own_line,
    "heap": CoreLink._report_heap,
    "is_users_read": lambda link, stack: link.child.is_users_read(stack),
    "unset_scalar": CoreLink._report_unset_scalar,
    "simt": CoreLink._refuse_simt,
    "schedule_mode": CoreLink._set_batch_mode,
}
