"""Signals between cores, and the manual's rules for the hardware's cross-core flags."""

from __future__ import annotations

from aicore_sim.isa.instruction import ARRIVE, AWAIT, Instruction, S
from aicore_sim.isa.work import BLOCK, CrossSync
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.state import CrossFlag
from aicore_sim.lowering.tensors import GlobalTensor
from aicore_sim.record.finding import Severity

_FLAGS = 16
_MOST_PENDING = 15  # what a flag's counter holds
_SYNC_ALL_FLAGS = range(11, 15)


def _issue(core: Core, op: str, kind: int, pipe: int, work: CrossSync) -> None:
    key = op, kind, pipe, work
    if key not in core.templates:
        core.templates[key] = Instruction(op, pipe, kind, work)
    core.port.issue_row(core.templates[key], core.sync.turn((kind, work.channel)), core.site(), None)


def arrive(core: Core, op: str, channel: str, pipe: int, member: int | None = None) -> None:
    """Tell other cores, once earlier work on the pipe is complete. ``member`` is who it speaks for, if not itself."""
    _issue(core, op, ARRIVE, pipe, CrossSync(channel, () if member is None else (member,)))


def await_cores(core: Core, op: str, channel: str, members: tuple[int, ...], pipe: int = S) -> None:
    """Hold the pipe until each member has arrived as often as this core has now waited."""
    _issue(core, op, AWAIT, pipe, CrossSync(channel, members))


def require_zeros(core: Core, call: str, workspace: GlobalTensor, size: int) -> None:
    """The vendor's routines count in a workspace, from zero. Ours leave it alone."""
    workspace.check(core, call, size, write=False)
    if core.peek() is not None and core.gm.view(workspace.address, size).view("u4")[:: BLOCK // 4].any():
        headline = f"{call} finds its workspace nonzero, so the chip may hang or pass too early"
        fix = "fill it with zeros first, on the host or on every core"
        remark = core.gm.describe(workspace.address, workspace.address + size)
        core.report("flag", "warning", headline, remark=remark, fix=fix)


def _members(core: Core, flag_id: int, mode: int) -> tuple[int, ...]:
    if not 0 <= flag_id < _FLAGS:
        core.fail("flag", f"cross-core flag {flag_id} does not exist", fix=f"use an id below {_FLAGS}")
    if mode not in (0, 1):
        core.fail("unsupported", f"cross-core mode {mode} talks to a cube core, which is not modelled")
    return tuple(other for other in range(core.count) if mode == 0 or other // 2 == core.index // 2)


def set_flag(core: Core, flag_id: int, mode: int, pipe: int) -> None:
    members, flag = _members(core, flag_id, mode), _flag(core, flag_id)
    if pipe == S:
        headline = "a cross-core flag cannot be set on PIPE_S, and the chip may hang"
        core.report("flag", "error", headline, fix="set it on the pipe that makes the data, usually PIPE_MTE3")
    if flag.pending > 0 and flag.mode != mode:
        headline = f"cross-core flag {flag_id} is set in mode {mode}, while a set in mode {flag.mode} has had no wait"
        core.report("flag", "error", headline, also=[(flag.site, "set it")], fix="wait for it first, or use another id")
    flag.mode, flag.members, flag.site, flag.pending = mode, members, core.site(), flag.pending + 1
    if flag.pending > _MOST_PENDING:
        headline = f"cross-core flag {flag_id} is set {flag.pending} times with no wait; it counts to {_MOST_PENDING}"
        core.report("flag", "error", headline, fix="wait for it as the loop goes, or use more ids")
    _check_schedule(core, "cross_core_set_flag", all_cores=mode == 0)
    arrive(core, "cross_core_set_flag", f"cross-core flag {flag_id}", pipe)


def wait_flag(core: Core, flag_id: int, mode: int, pipe: int) -> None:
    """The set decides the mode."""
    flag = _flag(core, flag_id)
    flag.pending -= 1
    members = flag.members or _members(core, flag_id, mode)
    await_cores(core, "cross_core_wait_flag", f"cross-core flag {flag_id}", members, pipe)


def note_hardware_barrier(core: Core) -> None:
    core.sync.sync_all_site = core.site()
    _check_schedule(core, "sync_all", all_cores=True)


def _flag(core: Core, flag_id: int) -> CrossFlag:
    if not core.sync.cross_flags:
        core.at_exit.append(lambda: _report_flags_left(core))
    return core.sync.cross_flags.setdefault(int(flag_id), CrossFlag())


def _check_schedule(core: Core, call: str, all_cores: bool) -> None:
    launch = core.launch
    if launch.task_type.endswith("AIV_ONLY"):
        headline = f"{call} needs the scheduler between cores, which {launch.task_type} leaves off"
        # The vendor's own operators do this with SyncAll.
        severity: Severity = "note" if call == "sync_all" else "error"
        core.report("flag", severity, headline, fix="declare KERNEL_TYPE_MIX_AIV_1_0")
    if launch.batch_mode is False and all_cores and core.count > 1:
        headline = f"{call} without batch scheduling can hang, when a kernel on another stream holds some of the cores"
        fix = "mark the kernel __schedmode__(1), or call SetScheduleMode(1) in its tiling"
        core.report("flag", "note", headline, fix=fix, key="batch scheduling")


def _report_flags_left(core: Core) -> None:
    for flag_id, flag in core.sync.cross_flags.items():
        if flag.pending > 0:
            headline = f"cross-core flag {flag_id} is set and never waited for, so the next kernel's wait passes early"
            fix = "call cross_core_wait_flag on every core that sets it"
            core.report("flag", "warning", headline, fix=fix, site=flag.site)
        if flag_id in _SYNC_ALL_FLAGS and flag.site >= 0 and core.sync.sync_all_site >= 0:
            headline = f"cross-core flag {flag_id} is one of those that sync_all uses, 11 to 14"
            also = [(core.sync.sync_all_site, "uses them")]
            core.report("flag", "warning", headline, also=also, fix="use an id from 0 to 10", site=flag.site)
