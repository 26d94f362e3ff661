"""Synchronisation between chosen cores: IBSet and IBWait, taking turns, and GroupBarrier.

The vendor's routines poll a workspace in global memory. Here they are signals between cores, with the same ordering,
so a missing partner is a reported deadlock and not an endless loop. The workspace only names the channel.
"""

from __future__ import annotations

from aicore_sim.isa.instruction import MTE3, S
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering import cross_core, flags, moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.tensors import GlobalAddress, GlobalTensor, LocalTensor

_BARRIER_BYTES = 512  # of workspace for each member of a GroupBarrier
_NOTE = "Synchronisation through a workspace is timed as a hardware signal between cores; real polling takes longer."


def _drain(core: Core) -> None:
    core.note(_NOTE)
    flags.barrier(core, None, moves.LIBRARY, core.site())


def _name(core: Core, address: int) -> str:
    number, offset = core.gm.locate(address)
    return f"{core.gm.names[number]}+{offset}"


def _slot(core: Core, call: str, workspace: GlobalTensor, block_idx: int, event_id: int) -> str:
    slot = workspace.view((core.count * event_id + block_idx) * BLOCK, workspace.dtype)
    cross_core.require_zeros(core, call, slot, BLOCK)
    _drain(core)
    return f"block {block_idx}, event {event_id} at {_name(core, slot.address)}"


def ib_set(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool = True
) -> None:
    """Signal the core that calls ``ib_wait`` with the same block and event, once it has taken the previous signal."""
    core = current()
    slot = _slot(core, "ib_set", gm_workspace, block_idx, event_id)
    if core.sync.turn(("ib_set", slot)):
        cross_core.await_cores(core, "ib_set", f"ib_wait of {slot}", (block_idx,))
    cross_core.arrive(core, "ib_set", f"ib_set of {slot}", MTE3, member=block_idx)


def ib_wait(
    gm_workspace: GlobalTensor, ub_workspace: LocalTensor, block_idx: int, event_id: int, is_aiv_only: bool = True
) -> None:
    core = current()
    slot = _slot(core, "ib_wait", gm_workspace, block_idx, event_id)
    cross_core.await_cores(core, "ib_wait", f"ib_set of {slot}", (block_idx,))
    cross_core.arrive(core, "ib_wait", f"ib_wait of {slot}", MTE3, member=block_idx)


def _turn_channel(core: Core, call: str, gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> str:
    gm_workspace.check(core, call, core.count * BLOCK, write=False)
    if moves.usable_bytes(core, ub_workspace) < (core.count + 1) * BLOCK:
        headline = f"{call} needs {(core.count + 1) * BLOCK} bytes of UB workspace: 32 for each core, and 32 more"
        core.report("bounds", "error", headline, fix="make ub_workspace larger")
    _drain(core)
    return f"notify_next_block at {_name(core, gm_workspace.address)}"


def init_determine_compute_workspace(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Prepare for cores to take turns in order, which makes floating-point atomics repeatable."""
    _turn_channel(current(), "init_determine_compute_workspace", gm_workspace, ub_workspace)


def wait_pre_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Wait for this core's turn. After the first round, core 0 follows the last core."""
    core = current()
    channel = _turn_channel(core, "wait_pre_block", gm_workspace, ub_workspace)
    if core.index or core.sync.turn(("wait_pre_block", channel)):
        cross_core.await_cores(core, "wait_pre_block", channel, ((core.index - 1) % core.count,))


def notify_next_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    core = current()
    cross_core.arrive(
        core, "notify_next_block", _turn_channel(core, "notify_next_block", gm_workspace, ub_workspace), MTE3
    )


class GroupBarrier:
    """One group of cores waits until every core of another group has finished its stores."""

    def __init__(self, group_workspace: GlobalAddress | GlobalTensor, arrive_size: int, wait_size: int) -> None:
        self._sizes = {"arrive": int(arrive_size), "wait": int(wait_size)}
        self._name = f"the group barrier at {_name(current(), group_workspace.address)}"

    def arrive(self, arrive_index: int) -> None:
        core, waits = current(), f"wait of {self._name}"
        self._check(core, "arrive", arrive_index)
        if core.sync.turn(("arrive", self._name)):  # the round before must be over
            cross_core.await_cores(core, "group_arrive", waits, tuple(range(self._sizes["wait"])))
        self._signal(core, "arrive", arrive_index)

    def wait(self, wait_index: int) -> None:
        core = current()
        self._check(core, "wait", wait_index)
        cross_core.await_cores(core, "group_wait", f"arrive of {self._name}", tuple(range(self._sizes["arrive"])))
        self._signal(core, "wait", wait_index)

    def get_workspace_len(self) -> int:
        return max(self._sizes.values()) * _BARRIER_BYTES

    def _signal(self, core: Core, side: str, index: int) -> None:
        flags.order(core, S, MTE3, moves.LIBRARY, core.site())
        cross_core.arrive(core, f"group_{side}", f"{side} of {self._name}", MTE3, member=index)

    def _check(self, core: Core, side: str, index: int) -> None:
        core.note(_NOTE)
        if not 0 <= index < self._sizes[side]:
            core.fail("bounds", f"{side} index {index} is outside a group of {self._sizes[side]}")
