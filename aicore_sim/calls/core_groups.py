"""Synchronisation between chosen cores: IBSet and IBWait, taking turns, and GroupBarrier.

The vendor's routines poll a workspace in global memory. Here they are signals between cores, with the same ordering,
so a missing partner is a reported deadlock and not an endless loop. The workspace only names the channel.
"""

from __future__ import annotations

from aicore_sim.calls import cross_core
from aicore_sim.calls.cross_core import GlobalCounts, LocalCounts
from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import (
    Int32,
    PointerT,
    Template,
    Uint32,
)
from aicore_sim.isa.instruction import MTE3, S
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering import flags, moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.tensors import GlobalAddress, GlobalTensor, LocalTensor

__all__ = [
    "GroupBarrier", "ib_set", "ib_wait", "init_determine_compute_workspace", "notify_next_block", "wait_pre_block",
]  # fmt: skip

_BARRIER_BYTES = 512  # of workspace for each member of a GroupBarrier
_NOTE = "Synchronisation through a workspace is timed as a hardware signal between cores; real polling takes longer."


def _drain(core: Core) -> None:
    core.note(_NOTE)
    flags.barrier(core, None, moves.LIBRARY, core.site())


def _name(core: Core, address: int) -> str:
    number, offset = core.gm.locate(address)
    return f"{core.gm.names[number]}+{offset}"


def _slot(core: Core, name: str, workspace: GlobalTensor, block_idx: int, event_id: int) -> str:
    slot = workspace.view((core.count * event_id + block_idx) * BLOCK, workspace.dtype)
    cross_core.require_zeros(core, name, slot, BLOCK)
    _drain(core)
    return f"block {block_idx}, event {event_id} at {_name(core, slot.address)}"


@call("IBSet")
def ib_set(
    gm_workspace: GlobalCounts,
    ub_workspace: LocalCounts,
    block_idx: Int32,
    event_id: Int32,
    is_aiv_only: Template[bool] = True,
) -> None:
    """Signal the core that calls ``ib_wait`` with the same block and event, once it has taken the previous signal."""
    core = current()
    slot = _slot(core, "ib_set", gm_workspace, block_idx, event_id)
    if core.sync.turn(("ib_set", slot)):
        cross_core.await_cores(core, "ib_set", f"ib_wait of {slot}", (block_idx,))
    cross_core.arrive(core, "ib_set", f"ib_set of {slot}", MTE3, member=block_idx)


@call("IBWait")
def ib_wait(
    gm_workspace: GlobalCounts,
    ub_workspace: LocalCounts,
    block_idx: Int32,
    event_id: Int32,
    is_aiv_only: Template[bool] = True,
) -> None:
    """Wait for the `ib_set` with the same block and event."""
    core = current()
    slot = _slot(core, "ib_wait", gm_workspace, block_idx, event_id)
    cross_core.await_cores(core, "ib_wait", f"ib_set of {slot}", (block_idx,))
    cross_core.arrive(core, "ib_wait", f"ib_wait of {slot}", MTE3, member=block_idx)


def _turn_channel(core: Core, name: str, gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> str:
    gm_workspace.check(core, name, core.count * BLOCK, write=False)
    if moves.usable_bytes(core, ub_workspace) < (core.count + 1) * BLOCK:
        headline = f"{name} needs {(core.count + 1) * BLOCK} bytes of UB workspace: 32 for each core, and 32 more"
        core.report("bounds", "error", headline, fix="make ub_workspace larger")
    _drain(core)
    return f"notify_next_block at {_name(core, gm_workspace.address)}"


@call("InitDetermineComputeWorkspace")
def init_determine_compute_workspace(gm_workspace: GlobalCounts, ub_workspace: LocalCounts) -> None:
    """Prepare for cores to take turns in order, which makes floating-point atomics repeatable."""
    _turn_channel(current(), "init_determine_compute_workspace", gm_workspace, ub_workspace)


@call("WaitPreBlock")
def wait_pre_block(gm_workspace: GlobalCounts, ub_workspace: LocalCounts) -> None:
    """Wait for this core's turn. After the first round, core 0 follows the last core."""
    core = current()
    channel = _turn_channel(core, "wait_pre_block", gm_workspace, ub_workspace)
    if core.index or core.sync.turn(("wait_pre_block", channel)):
        cross_core.await_cores(core, "wait_pre_block", channel, ((core.index - 1) % core.count,))


@call("NotifyNextBlock")
def notify_next_block(gm_workspace: GlobalCounts, ub_workspace: LocalCounts) -> None:
    """End this core's turn."""
    core = current()
    cross_core.arrive(
        core, "notify_next_block", _turn_channel(core, "notify_next_block", gm_workspace, ub_workspace), MTE3
    )


class GroupBarrier:
    """One group of cores waits until every core of another group has finished its stores."""

    def __init__(self, group_workspace: GlobalAddress | GlobalTensor, arrive_size: int, wait_size: int) -> None:
        self._sizes = {"arrive": int(arrive_size), "wait": int(wait_size)}
        self._name = f"the group barrier at {_name(current(), group_workspace.address)}"

    @call("Arrive", forms=[])
    def arrive(self, arrive_index: int) -> None:
        """Say that this member of the first group has issued its stores."""
        core, waits = current(), f"wait of {self._name}"
        self._check(core, "arrive", arrive_index)
        if core.sync.turn(("arrive", self._name)):  # the round before must be over
            cross_core.await_cores(core, "group_arrive", waits, tuple(range(self._sizes["wait"])))
        self._signal(core, "arrive", arrive_index)

    @call("Wait", forms=[])
    def wait(self, wait_index: int) -> None:
        """Hold this member of the second group until all of the first have arrived."""
        core = current()
        self._check(core, "wait", wait_index)
        cross_core.await_cores(core, "group_wait", f"arrive of {self._name}", tuple(range(self._sizes["arrive"])))
        self._signal(core, "wait", wait_index)

    @call("GetWorkspaceLen", forms=[])
    def get_workspace_len(self) -> int:
        """The bytes of workspace that it needs."""
        return max(self._sizes.values()) * _BARRIER_BYTES

    def _signal(self, core: Core, side: str, index: int) -> None:
        flags.order(core, S, MTE3, moves.LIBRARY, core.site())
        cross_core.arrive(core, f"group_{side}", f"{side} of {self._name}", MTE3, member=index)

    def _check(self, core: Core, side: str, index: int) -> None:
        core.note(_NOTE)
        if not 0 <= index < self._sizes[side]:
            core.fail("bounds", f"{side} index {index} is outside a group of {self._sizes[side]}")


@call("MeetGroup", namespace="aicore")
def _meet_group(workspace: PointerT, arrivers: Uint32, waiters: Uint32, waits: bool, index: Uint32) -> None:
    """What the methods of C++'s GroupBarrier reach."""
    barrier = GroupBarrier(workspace, arrivers, waiters)
    (barrier.wait if waits else barrier.arrive)(index)
