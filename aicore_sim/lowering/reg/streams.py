"""The manual's rules of order for unaligned loads and stores, which pass a partial block along in a register."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.reg.function import NO_VALUE, RESULT_SLOTS, Step
from aicore_sim.isa.reg.routine import Routine
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.reg.faults import Fault

_IN_TURN = "follow each Squeeze<STORE_REG> with its own StoreUnAlign, or use NO_STORE_REG"


def _counts(step: Step) -> bool:
    return step.op == "squeeze" and "STORE_REG" in step.mode


def _stores_at_ar(step: Step) -> bool:
    return "AR" in step.mode


def alternation(routine: Routine) -> list[Fault]:
    """A Squeeze hands its length to exactly one store at the AR register, so the two must take turns."""
    involved = [number for number, step in enumerate(routine.steps) if _counts(step) or _stores_at_ar(step)]
    waiting: Step | None = None
    for step in (routine.steps[number] for number in routine.order[np.isin(routine.order, involved)].tolist()):
        if _counts(step) and waiting is not None:
            headline = "a second counting squeeze comes before the store of the first, and the two must take turns"
            also = [(waiting.site, "has not been stored yet")] * (waiting.site != step.site)
            return [Fault("order", "error", headline, step.site, _IN_TURN, also=also)]
        if not _counts(step) and waiting is None:
            headline = "store_unalign takes its length from a counting squeeze, and none has run since the last store"
            return [Fault("order", "error", headline, step.site, _IN_TURN)]
        waiting = step if _counts(step) else None
    if waiting is None:
        return []
    return [Fault("order", "warning", "no store takes the length of this counting squeeze", waiting.site, _IN_TURN)]


class ArUse:
    """The AR register keeps what the kernel before left in it, until it is cleared."""

    def __init__(self, routine: Routine) -> None:
        self._first = next((step for step in routine.steps if step.op == "clear_spr" or _stores_at_ar(step)), None)

    def check(self, core: Core) -> None:
        if self._first is None or core.ar_cleared:
            return
        core.ar_cleared = True
        if _stores_at_ar(self._first):
            headline = "store_unalign takes its offset from the AR register, which this kernel has not cleared"
            core.report("order", "warning", headline, site=self._first.site, fix="call ClearSpr<AR>() first")


def broken_streams(routine: Routine, bases: Sequence[int]) -> Iterator[Fault]:
    streaming = [number for number, step in enumerate(routine.steps) if step.op in ("store_unalign", "load_unalign")]
    if not streaming:
        return
    addresses = np.array(bases)[routine.order] + routine.offsets
    ops = np.array([step.op for step in routine.steps])[routine.order]
    for number in streaming:
        check = _lost_tail if routine.steps[number].op == "store_unalign" else _wrong_head
        yield from check(routine, number, addresses, ops)


def _lost_tail(routine: Routine, number: int, addresses: Array, ops: Array) -> Iterator[Fault]:
    """A store keeps its last, partial block in its register until the stream goes on from there, or is finished."""
    step, executed, transfer = routine.steps[number], routine.executions[number], routine.transfers[number]
    consumer, column = np.nonzero(routine.sources != NO_VALUE)
    follower = np.full(len(routine.order), -1)
    follower[routine.sources[consumer, column] // RESULT_SLOTS] = consumer
    follower = follower[executed]
    ends = addresses[executed] + (transfer.size if step.operands[0] == "m" else routine.counts[executed])
    partial = transfer.indexed | (ends % BLOCK != 0)
    # With a mode, an address register or AR decides where the stream is.
    moved = partial & (follower >= 0) & (addresses[follower] != ends) & (not step.mode)
    if (partial & (follower < 0) | moved & (ops[follower] == "store_unalign")).any():
        headline = "store_unalign leaves its last bytes in the unaligned-access register; they never reach UB"
        fix = "call StoreUnAlignPost after the last store of each contiguous run"
        yield Fault("truncated-copy", "error", headline, step.site, fix)
    elif (moved := moved & (ops[follower] == "store_unalign_post")).any():
        first = int(moved.argmax())
        yield Fault(
            "order",
            "warning",
            "store_unalign_post is given another address than the one at which its stream ended",
            routine.steps[routine.order[follower[first]]].site,
            "give it the pointer that the store has moved along",
            f"UB {int(addresses[follower[first]]):#x}",
            [(step.site, f"ends at UB {int(ends[first]):#x}")],
        )


def _wrong_head(routine: Routine, number: int, addresses: Array, ops: Array) -> Iterator[Fault]:
    """A load takes its first, partial block from its register, whatever address that was filled from."""
    executed = routine.executions[number]
    before = routine.sources[executed, 0] // RESULT_SLOTS
    primed = (before >= 0) & (ops[before] == "load_unalign_pre") & (addresses[executed] % BLOCK != 0)
    if (wrong := primed & (addresses[before] // BLOCK != addresses[executed] // BLOCK)).any():
        first = int(wrong.argmax())
        yield Fault(
            "order",
            "warning",
            "load_unalign takes its first bytes from a register that was filled at another address",
            routine.steps[number].site,
            "call LoadUnAlignPre at the address of the load",
            f"UB {int(addresses[executed[first]]):#x}",
            [(routine.steps[routine.order[before[first]]].site, f"fills it at UB {int(addresses[before[first]]):#x}")],
        )
