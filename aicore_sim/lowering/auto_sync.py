"""The compiler's automatic synchronisation: V barriers on 2201, and flags between S and the other pipes."""

from __future__ import annotations

from aicore_sim.isa.instruction import (
    BARRIER,
    BARRIER_ALL,
    CHANNELS,
    FIRST_MUTEX_CHANNEL,
    IDS_PER_EVENT,
    MTE2,
    MTE3,
    SET,
    UB,
    WAIT,
    Instruction,
    S,
    V,
)
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.isa.work import BLOCK, ScalarWork
from aicore_sim.lowering import flags
from aicore_sim.lowering.core import Core

_OTHER_PIPES = (V, MTE2, MTE3)


class Footprint:
    """What some work touches and writes. Like a compiler's, the picture is coarse: a bit for each block of the unified
    buffer, and above those one for each allocation of global memory."""

    __slots__ = ("touched", "written")

    def __init__(self) -> None:
        self.touched = self.written = 0

    def clear(self) -> None:
        self.touched = self.written = 0

    def add(self, other: Footprint) -> None:
        self.touched |= other.touched
        self.written |= other.written

    def conflicts(self, other: Footprint) -> bool:
        return bool(self.written & other.touched or self.touched & other.written)


def footprint_of(core: Core, instruction: Instruction, address: int) -> Footprint:
    footprint = Footprint()
    for access in instruction.accesses:
        start = address + access.start if access.moving else access.start
        if access.space == UB:
            bits = (1 << -(-(start + access.stop - access.start) // BLOCK)) - (1 << start // BLOCK)
        else:
            bits = 2 << core.chip.ub_size // BLOCK + (start >> ALLOCATION_SHIFT)
        footprint.touched |= bits
        if access.write:
            footprint.written |= bits
    return footprint


class AutoSync:
    def __init__(self, core: Core) -> None:
        self._core, core.auto_sync = core, self
        self._orders_v = not core.traits.orders_vector_work
        self.v_in_flight = False
        # What one pipe has done since another last waited for it.
        self._to_scalar = [Footprint() for _ in range(4)]  # by the pipe that did the work
        self._from_scalar = [Footprint() for _ in range(4)]  # by the pipe that has yet to wait for S
        self._covering: list[dict[int, Footprint]] = [{} for _ in range(4)]  # the kernel's sets since a pipe's work

    def before(self, instruction: Instruction, address: int, site: int) -> None:
        pipe, core = instruction.pipe, self._core
        if pipe == S:
            if instruction.accesses:
                self._before_scalar(instruction, address, site)
            return
        key = instruction, address >> ALLOCATION_SHIFT
        footprint = core.templates.get(key)
        if footprint is None:
            footprint = core.templates[key] = footprint_of(core, instruction, address)
        scalar = self._from_scalar[pipe]
        if scalar.touched and scalar.conflicts(footprint):
            flags.order(core, S, pipe, flags.AUTO, site)
            scalar.clear()
        if pipe == V and self._orders_v:
            # The compiler does not look at the operands: silicon pays the full fixed cost for independent calls too.
            if self.v_in_flight:
                flags.barrier(core, V, flags.AUTO, site)
            self.v_in_flight = True
        self._to_scalar[pipe].add(footprint)
        if self._covering[pipe]:
            self._covering[pipe].clear()

    def passes(self, work: Footprint, v_in_flight: bool) -> bool:
        """Note a run of vector work that has its barriers, unless some of it must first wait for the scalar unit."""
        if self._from_scalar[V].conflicts(work):
            return False
        self.v_in_flight = v_in_flight
        if work.touched:
            self._to_scalar[V].add(work)
            self._covering[V].clear()
        return True

    def admits(self, instruction: Instruction, token: int) -> bool:
        """Note the kernel's own synchronisation, so as not to repeat it."""
        kind = instruction.kind
        if kind == BARRIER_ALL:
            self.v_in_flight = False
            for footprint in (*self._to_scalar, *self._from_scalar):
                footprint.clear()
        elif kind == BARRIER:
            self.v_in_flight &= instruction.pipe != V
        elif (channel := token % CHANNELS) < FIRST_MUTEX_CHANNEL:
            source, destination = divmod(channel // IDS_PER_EVENT, 4)
            if source == S or destination == S:
                if kind == SET:
                    footprint = self._from_scalar[destination] if source == S else self._to_scalar[source]
                    self._covering[source][token] = footprint
                elif kind == WAIT and token in self._covering[source]:
                    self._covering[source].pop(token).clear()
        return True

    def _before_scalar(self, instruction: Instruction, address: int, site: int) -> None:
        # Stores to global memory, and scalar atomics, are outside the compiler's list.
        if isinstance(work := instruction.work, ScalarWork) and work.action in ("gm_store", "gm_atomic", "dcci"):
            return
        footprint = footprint_of(self._core, instruction, address)
        for pipe in _OTHER_PIPES:
            if self._to_scalar[pipe].conflicts(footprint):
                flags.order(self._core, pipe, S, flags.AUTO, site)
                self._to_scalar[pipe].clear()
            self._from_scalar[pipe].add(footprint)
        self._covering[S].clear()
