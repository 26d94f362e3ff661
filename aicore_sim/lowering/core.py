"""The state of one core's kernel, and the door through which its instructions leave."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, Protocol

from aicore_sim.chips import Chip
from aicore_sim.isa.architectures import ARCHITECTURES
from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.memory import GlobalMemory, Memory
from aicore_sim.isa.passage import Passage
from aicore_sim.lowering.callers import Callers
from aicore_sim.lowering.state import Compilation, ControlRegisters, RegisterFile, SyncState
from aicore_sim.record.finding import FindingLog, Severity
from aicore_sim.record.run import Buffer, Stop

# What a call wanted, by the attribute that it first looks up. Testing each argument's type would slow every call.
_WANTED = {
    **dict.fromkeys(("key", "slot", "reinterpret_cast"), "a LocalTensor"),
    **dict.fromkeys(("dtype", "bits"), "a tensor"),
    **dict.fromkeys(("strides", "dst_blk_stride"), "repeat parameters"),
    "block_count": "DataCopyParams or DataCopyExtParams",
    "left_padding": "DataCopyPadParams or DataCopyPadExtParams",
}
_OUR_FOLDERS = (Path(__file__).parent, Path(__file__).parent.with_name("calls"))


class Port(Protocol):
    """The machine, as one core's kernel sees it."""

    @property
    def registers(self) -> RegisterFile: ...

    def spend(self, steps: int, site: int = -1) -> None:
        """Put simple scalar instructions ahead of the next row."""

    def next_read_depends(self) -> None:
        """Say that the address of the next read comes from the read before it."""

    def issue_row(self, instruction: Instruction, address: int, site: int, value: Any) -> Any:
        """Add a row to the stream. For a row on S, return what its effect returns."""

    def issue_passage(self, passage: Passage) -> None: ...

    def catch_up(self) -> int:
        """Pause until the scalar unit is done with every row so far, and return that cycle. Other cores run."""

    def peek(self) -> Memory | None:
        """Memory with every earlier effect applied, or None when that is not known."""


class Inserter(Protocol):
    """Adds synchronisation to the stream, as a compiler does."""

    def before(self, instruction: Instruction, address: int, site: int) -> None:
        """Called ahead of each row that does work."""

    def admits(self, instruction: Instruction, token: int) -> bool:
        """Called ahead of each sync row that the kernel asks for. False drops the row."""


class CompilerSync(Inserter, Protocol):
    v_in_flight: bool  # the next vector instruction needs a barrier

    def passes(self, work: Any, v_in_flight: bool) -> bool:
        """Called ahead of a passage, in place of the calls for its rows. False says to issue them one by one."""


@dataclass
class Launch:
    """What the cores of one launch share."""

    chip: Chip
    cores: int
    gm: GlobalMemory
    findings: FindingLog
    callers: Callers
    values: bool
    checks: bool
    templates: dict[Hashable, Any] = field(default_factory=dict)  # a cache, which issuing any row may empty
    buffers: list[Buffer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    label_prints: bool = False  # printf and dump_tensor say their core and line
    constants: set[int] = field(default_factory=set)  # addresses of arrays in the program, which no allocator pads
    # What Ascend C source or host code declares about the kernel. A Python kernel cannot say.
    batch_mode: bool | None = None  # whether it waits to have all its cores at once
    task_type: str = ""  # such as KERNEL_TYPE_AIV_ONLY


class Core:
    def __init__(self, launch: Launch, index: int, port: Port) -> None:
        self.launch = launch
        self.chip, self.gm, self.templates = launch.chip, launch.gm, launch.templates
        self.arch, self.values, self.sites = launch.chip.arch, launch.values, launch.findings.sites
        self.traits = ARCHITECTURES[self.arch]
        self.index, self.count = index, launch.cores
        self.port = port
        self._site_of, self._sites_by_frame = launch.callers.site_of, launch.callers.by_frame
        self.inserter: Inserter | None = None
        self.auto_sync: CompilerSync | None = None  # the compiler's own, which heeds only the flags to and from S
        self.pinned_site = -1  # set by a front end whose kernel is not Python
        self.function: Any = None  # the register function being traced
        self.at_exit: list[Callable[[], None]] = []  # run last to first when the kernel returns

        self.registers = port.registers
        self.ar_cleared = False  # whether the kernel has cleared AR, the register that counting stores advance
        self.mask_site = -1  # of the set_vector_mask call whose partial mask still holds
        self.counter_site = -1
        self.control = ControlRegisters()
        self.sync = SyncState()
        self.compilation = Compilation()
        self.buffers: dict[tuple[int, int], Buffer] = {}
        self.freed: dict[int, int] = {}  # the queue buffers that are free, by address, with the site that freed each
        self.pipe: Any = None  # the live TPipe
        self.tags: dict[Hashable, int] = {}  # the user's, by queue buffer or address
        self.clear_of_reserve = -1  # how many buffers there were when none was last found in the reserved top
        self.arrays_start = launch.chip.ub_size - launch.chip.ub_reserved  # C++ arrays go down from here
        self.mid_line = False  # the last text that it printed did not end its line
        self.last_fill = (0, b"")  # where filling global memory last put its pattern, and the pattern
        self.workspace: Any = None  # the GlobalAddress of the system's

    def site(self) -> int:
        """The kernel's current line. The function that asks is taken to be ours."""
        if self.pinned_site >= 0:
            return self.pinned_site
        frame = sys._getframe(2)
        sites = self._sites_by_frame.get(frame)
        return (sites and sites.get(frame.f_lasti)) or self._site_of(frame)

    def emit(self, instruction: Instruction, address: int = 0, value: Any = None) -> Any:
        """Issue work, after whatever synchronisation the compiler would put ahead of it."""
        site = self.pinned_site if self.pinned_site >= 0 else self._site_of(sys._getframe(2))
        if self.inserter is not None:
            self.inserter.before(instruction, address, site)
        return self.port.issue_row(instruction, address, site, value)

    def ask(self, instruction: Instruction, address: int = 0, value: Any = None) -> Any:
        """Emit scalar work that other cores can affect, once they have caught up with this one."""
        if self.count > 1:
            self.port.catch_up()
        return self.emit(instruction, address, value)

    def peek(self) -> Memory | None:
        return self.port.peek()

    def visible_memory(self) -> Memory | None:
        """The memory that the next instruction will find, for a call that depends on data. None with values off."""
        if self.values and self.peek() is None:  # an earlier row waits for a set, which another core may yet issue
            self.port.catch_up()
        return self.peek()

    def note(self, text: str) -> None:
        if text not in self.launch.notes:
            self.launch.notes.append(text)

    def report(
        self,
        code: str,
        severity: Severity,
        headline: str,
        *,
        remark: str = "",
        fix: str = "",
        also: Sequence[tuple[int, str]] = (),
        detail: str = "",
        site: int | None = None,
        key: Hashable = None,
    ) -> None:
        """Log a finding at the kernel's current line, and at the ``also`` sites. Those with one ``key`` are merged."""
        if self.launch.checks:
            lines = [(self.site() if site is None else site, remark), *also]
            self.launch.findings.add(code, severity, headline, lines, core=self.index, fix=fix, detail=detail, key=key)

    def fail(
        self,
        code: str,
        headline: str,
        *,
        remark: str = "",
        fix: str = "",
        also: Sequence[tuple[int, str]] = (),
        detail: str = "",
    ) -> NoReturn:
        """Log an error and stop the launch."""
        lines = [(self.site(), remark), *also]
        self.launch.findings.add(code, "error", headline, lines, core=self.index, fix=fix, detail=detail, key=Stop)
        raise Stop

    def require_arch(self, arch: str, call: str) -> None:
        if self.arch != arch:
            self.fail("unsupported", self._lacks(arch, call))

    def expect_arch(self, arch: str, call: str) -> None:
        """As `require_arch`, for a call that we can carry out all the same."""
        if self.arch != arch:
            self.report("unsupported", "error", self._lacks(arch, call), fix="keep it out of this chip's code")

    def _lacks(self, arch: str, call: str) -> str:
        return f"{call} exists only on arch {arch}, and {self.chip.name} is arch {self.arch}"

    def run(self, kernel: Callable[[], None]) -> None:
        """Run the kernel to its end. Each core calls this in a greenlet, which has its own context."""
        _CURRENT.set(self)
        try:
            kernel()
        except AttributeError as error:
            folder = Path(traceback.extract_tb(error.__traceback__)[-1].filename).parent
            if error.name not in _WANTED or folder not in _OUR_FOLDERS:
                raise
            given = "NumPy array" if error.name == "bits" else type(error.obj).__name__
            message = f"this call takes {_WANTED[error.name]} where it is given a {given}"
            raise TypeError(message).with_traceback(error.__traceback__) from None
        while self.at_exit:
            self.at_exit.pop()()


_CURRENT: ContextVar[Core] = ContextVar("core")


def current() -> Core:
    try:
        return _CURRENT.get()
    except LookupError:
        raise RuntimeError("the kernel API works only inside a kernel: start one with aicore_sim.launch") from None
