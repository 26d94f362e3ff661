"""What a template costs, wherever it stands in the stream."""

from __future__ import annotations

import msgspec

BANK_CONFLICT = "bank-conflict"
SHARED_BANDWIDTH = "shared-bandwidth"
DEPENDENCE = "dependence"
PORTS = "ports"
REGISTERS = "registers"
MEMORY_BARRIER = "memory-barrier"
LOOP_OVERHEAD = "loop-overhead"
# Why a busy pipe loses cycles. A what-if run names some of these as ideal, and the models then leave them out.
LOSS_CAUSES = (BANK_CONFLICT, SHARED_BANDWIDTH, DEPENDENCE, PORTS, REGISTERS, MEMORY_BARRIER, LOOP_OVERHEAD)


class Loss(msgspec.Struct, frozen=True):
    cause: str
    cycles: int  # each time that the instruction runs
    site: int = -1  # of a step inside a register function; -1 is the row's own line
    advice: str = ""  # for the user: what collides, and a change that avoids it
    banks: tuple[tuple[int, int, int], ...] = ()  # (group, bank in the group, cycles lost there)


class Schedule(msgspec.Struct, frozen=True):
    """When each executed step of a register function ran, counted from the function's start."""

    lane_names: tuple[str, ...]
    step: bytes  # int32: the static step
    lane: bytes  # int8
    start: bytes  # int32
    end: bytes  # int32


class Cost(msgspec.Struct, frozen=True):
    """Whole cycles. A transfer's occupancy and latency depend on traffic, so they are in its row and zero here."""

    occupancy: int = 0  # from its start until the next instruction on its pipe may start
    latency: int = 0  # from its start until it is complete
    losses: tuple[Loss, ...] = ()  # parts of the latency
    assumed: bool = False  # no published figure stands behind it
    schedule: Schedule | None = None
    issue: int = 0  # time that the scalar unit spends issuing it
    assumed_steps: tuple[str, ...] = ()  # in a register function, the calls that make it assumed
