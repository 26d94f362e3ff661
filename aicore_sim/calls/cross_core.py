"""SyncAll and the cross-core flags, with the manual's rules for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from aicore_sim.calls.declare import adapter, call, struct
from aicore_sim.calls.parameters import (
    Cpp,
    Int32,
    Template,
    Uint8,
    Uint16,
)
from aicore_sim.calls.sync import pipe_number
from aicore_sim.isa.enums import PipeID
from aicore_sim.isa.instruction import ARRIVE, AWAIT, MTE3, Instruction, S
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import BLOCK, CrossSync
from aicore_sim.lowering import flags
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.state import CrossFlag
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor
from aicore_sim.record.finding import Severity

__all__ = ["cross_core_set_flag", "cross_core_wait_flag", "sync_all"]

_FLAGS = 16
_MOST_PENDING = 15  # what a flag's counter holds
_SYNC_ALL_FLAGS = range(11, 15)
_SYNC_ALL_PIPES = {PipeID.PIPE_MTE2, PipeID.PIPE_MTE3, PipeID.PIPE_ALL}

GlobalCounts = Annotated[GlobalTensor, Cpp("const GlobalTensor<int32_t>&")]
LocalCounts = Annotated[LocalTensor, Cpp("const LocalTensor<int32_t>&")]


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


def require_zeros(core: Core, name: str, workspace: GlobalTensor, size: int) -> None:
    """The vendor's routines count in a workspace, from zero. Ours leave it alone."""
    workspace.check(core, name, size, write=False)
    never_set = workspace.address >> ALLOCATION_SHIFT in core.gm.fresh - core.gm.written
    counts = core.gm.view(workspace.address, size).view("u4")[:: BLOCK // 4]
    if never_set or (core.peek() is not None and counts.any()):
        state = "never set" if never_set else "nonzero"
        headline = f"{name} finds its workspace {state}, so the chip may hang or pass too early"
        fix = "fill it with zeros first, on the host or on every core"
        remark = core.gm.describe(workspace.address, workspace.address + size)
        core.report("flag", "warning", headline, remark=remark, fix=fix)


def _hardware(*, is_aiv_only: Template[bool] = True) -> None: ...
def _software(
    gm_workspace: GlobalCounts, ub_workspace: LocalCounts, used_cores: Int32 = 0, is_aiv_only: Template[bool] = True
) -> None: ...


@call("SyncAll", forms=[_hardware, _software])
def sync_all(
    gm_workspace: GlobalTensor | None = None,
    ub_workspace: LocalTensor | None = None,
    used_cores: int = 0,
    is_aiv_only: bool = True,
    *,
    trigger_pipe: PipeID = PipeID.PIPE_ALL,
    wait_pipe: PipeID = PipeID.PIPE_ALL,
) -> None:
    """Hold this core until every core has come here, with its stores complete.

    The software form, with workspaces, may join only the first ``used_cores``. It is timed as the hardware one, and
    leaves its workspaces alone. The pipes can be chosen on arch 3510.
    """
    core = current()
    cores = used_cores or core.count
    if not 0 < cores <= core.count:
        core.fail("deadlock", f"sync_all waits for {used_cores} cores, but the launch has {core.count}")
    if ub_workspace is not None and (ub_workspace.limit - ub_workspace.address) < BLOCK * cores:
        core.report("bounds", "error", f"sync_all needs {BLOCK * cores} bytes of UB workspace: 32 for each core")
    if not is_aiv_only and gm_workspace is None:
        headline = "sync_all is told to wait for cube cores too, and a vector kernel has none, so it hangs"
        core.report("flag", "error", headline, fix="leave is_aiv_only true")
    for pipe in {trigger_pipe, wait_pipe} - _SYNC_ALL_PIPES:
        headline = f"sync_all cannot trigger or wait on {PipeID(pipe).name}"
        core.report("flag", "error", headline, fix="use PIPE_MTE2, PIPE_MTE3 or PIPE_ALL")
    if {trigger_pipe, wait_pipe} != {PipeID.PIPE_ALL}:
        core.expect_arch("3510", "SyncAll with a SyncAllConfig")
    if trigger_pipe == PipeID.PIPE_ALL:
        flags.barrier(core, None, "library", core.site())
    if gm_workspace is None:
        core.sync.sync_all_site = core.site()
        _check_schedule(core, "sync_all", all_cores=True)
    elif not core.gm.holds(gm_workspace.address, BLOCK * cores):
        core.report("bounds", "error", f"sync_all needs {BLOCK * cores} bytes of global workspace: 32 for each core")
    else:
        require_zeros(core, "sync_all", gm_workspace, BLOCK * cores)
    channel = f"sync_all of {cores}"
    arrive(core, "sync_all", channel, MTE3 if trigger_pipe == PipeID.PIPE_ALL else pipe_number(core, trigger_pipe))
    held = S if wait_pipe == PipeID.PIPE_ALL else pipe_number(core, wait_pipe)
    await_cores(core, "sync_all", channel, tuple(range(cores)), held)


@struct(required=None)
@dataclass
class SyncAllConfig:
    trigger_pipe: PipeID = PipeID.PIPE_ALL
    wait_pipe: PipeID = PipeID.PIPE_ALL


@adapter(sync_all, "SyncAll")
def _sync_pipes(is_aiv_only: Template[bool], config: Template[SyncAllConfig]) -> None:
    sync_all(is_aiv_only=is_aiv_only, trigger_pipe=config.trigger_pipe, wait_pipe=config.wait_pipe)


def _members(core: Core, flag_id: int, mode: int) -> tuple[int, ...]:
    if not 0 <= flag_id < _FLAGS:
        core.fail("flag", f"cross-core flag {flag_id} does not exist", fix=f"use an id below {_FLAGS}")
    if mode not in (0, 1):
        core.fail("unsupported", f"cross-core mode {mode} talks to a cube core, which is not modelled")
    return tuple(other for other in range(core.count) if mode == 0 or other // 2 == core.index // 2)


@call("CrossCoreSetFlag")
def cross_core_set_flag(flag_id: Uint16, mode_id: Template[Uint8], pipe: Template[PipeID]) -> None:
    """Signal other cores, once earlier work on the pipe is complete.

    Mode 0 joins all the vector cores; mode 1 joins the two of one AI core.
    """
    core, mode = current(), mode_id
    members, flag = _members(core, flag_id, mode), _flag(core, flag_id)
    if pipe == PipeID.PIPE_S:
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
    arrive(core, "cross_core_set_flag", f"cross-core flag {flag_id}", pipe_number(core, pipe))


@call("CrossCoreWaitFlag")
def cross_core_wait_flag(flag_id: Uint16, mode_id: Template[Uint8] = 0, pipe: Template[PipeID] = PipeID.PIPE_S) -> None:
    """Wait until every core that the set's mode joins has set the flag. Arch 2201 holds up the core, not one pipe."""
    core = current()
    held = pipe_number(core, pipe) if core.traits.cross_waits_hold_one_pipe and pipe != PipeID.PIPE_ALL else S
    flag = _flag(core, flag_id)
    flag.pending -= 1
    members = flag.members or _members(core, flag_id, mode_id)
    await_cores(core, "cross_core_wait_flag", f"cross-core flag {flag_id}", members, held)


def _flag(core: Core, flag_id: int) -> CrossFlag:
    if not core.sync.cross_flags:
        core.at_exit.append(lambda: _report_flags_left(core))
    return core.sync.cross_flags.setdefault(int(flag_id), CrossFlag())


def _check_schedule(core: Core, name: str, all_cores: bool) -> None:
    launch = core.launch
    if launch.task_type.endswith("AIV_ONLY"):
        headline = f"{name} needs the scheduler between cores, which {launch.task_type} leaves off"
        # The vendor's own operators do this with SyncAll.
        severity: Severity = "note" if name == "sync_all" else "error"
        core.report("flag", severity, headline, fix="declare KERNEL_TYPE_MIX_AIV_1_0")
    if launch.batch_mode is False and all_cores and core.count > 1:
        headline = f"{name} without batch scheduling can hang, when a kernel on another stream holds some of the cores"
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
