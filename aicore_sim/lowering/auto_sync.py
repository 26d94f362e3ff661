"""The compiler's automatic synchronisation: V barriers on 2201, and flags between S and the other pipes."""

from __future__ import annotations

from aicore_sim.isa.instruction import (
    BARRIER,
    BARRIER_ALL,
    CHANNELS,
    FIRST_MUTEX_CHANNEL,
    GM,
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
_MOST_UNSORTED = 4096


class _Unawaited:
    """What one pipe has touched since another last waited for it. Like a compiler's, the picture is coarse: whole
    blocks of the unified buffer, and whole allocations of global memory."""

    def __init__(self, blocks: int) -> None:
        self._blocks = blocks
        self.unsorted: dict[tuple[Instruction, int], None] = {}  # most kernels never ask, so sort these on demand
        self.empty = True
        self._touched = self._written = bytearray()
        self._allocations: dict[int, bool] = {}  # true where written

    def clear(self) -> None:
        self.unsorted.clear()
        self.empty = True

    def conflicts(self, instruction: Instruction, address: int) -> bool:
        if self.unsorted:
            self.sort()
        if self.empty:
            return False
        for access in instruction.accesses:
            base = address if access.moving else 0
            if access.space == UB:
                blocks = self._touched if access.write else self._written
                if blocks.find(1, (base + access.start) // BLOCK, -(-(base + access.stop) // BLOCK)) >= 0:
                    return True
            else:
                written = self._allocations.get((base + access.start) >> ALLOCATION_SHIFT)
                if written or (access.write and written is not None):
                    return True
        return False

    def sort(self) -> None:
        if self.empty:
            self._touched, self._written, self._allocations = bytearray(self._blocks), bytearray(self._blocks), {}
            self.empty = False
        for instruction, address in self.unsorted:
            for access in instruction.accesses:
                start, stop = (address + access.start, address + access.stop) if access.moving else access[2:4]
                if access.space == GM:
                    number = start >> ALLOCATION_SHIFT
                    self._allocations[number] = access.write or self._allocations.get(number, False)
                    continue
                first, last = start // BLOCK, -(-stop // BLOCK)
                self._touched[first:last] = ones = b"\1" * (last - first)
                if access.write:
                    self._written[first:last] = ones
        self.unsorted.clear()


class AutoSync:
    def __init__(self, core: Core) -> None:
        self._core, core.auto_sync = core, self
        self._orders_v = not core.traits.orders_vector_work
        self._v_in_flight = False
        blocks = core.chip.ub_size // BLOCK
        self._to_scalar = [_Unawaited(blocks) for _ in range(4)]  # by the pipe that did the work
        self._from_scalar = [_Unawaited(blocks) for _ in range(4)]  # by the pipe that has yet to wait for S
        self._covering: list[dict[int, _Unawaited]] = [{} for _ in range(4)]  # the kernel's sets since a pipe's work

    def before(self, instruction: Instruction, address: int, site: int) -> None:
        pipe = instruction.pipe
        if pipe == S:
            if instruction.accesses:
                self._before_scalar(instruction, address, site)
            return
        scalar = self._from_scalar[pipe]
        if (scalar.unsorted or not scalar.empty) and scalar.conflicts(instruction, address):
            flags.order(self._core, S, pipe, flags.AUTO, site)
            scalar.clear()
        if pipe == V and self._orders_v:
            # The compiler does not look at the operands: silicon pays the full fixed cost for independent calls too.
            if self._v_in_flight:
                flags.barrier(self._core, V, flags.AUTO, site)
            self._v_in_flight = True
        unsorted = self._to_scalar[pipe].unsorted
        unsorted[instruction, address >> ALLOCATION_SHIFT << ALLOCATION_SHIFT] = None
        if len(unsorted) > _MOST_UNSORTED:
            self._to_scalar[pipe].sort()
        if self._covering[pipe]:
            self._covering[pipe].clear()

    def admits(self, instruction: Instruction, token: int) -> bool:
        """Note the kernel's own synchronisation, so as not to repeat it."""
        kind = instruction.kind
        if kind == BARRIER_ALL:
            self._v_in_flight = False
            for footprint in (*self._to_scalar, *self._from_scalar):
                footprint.clear()
        elif kind == BARRIER:
            self._v_in_flight &= instruction.pipe != V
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
        for pipe in _OTHER_PIPES:
            if self._to_scalar[pipe].conflicts(instruction, address):
                flags.order(self._core, pipe, S, flags.AUTO, site)
                self._to_scalar[pipe].clear()
        coarse = address if address < 1 << ALLOCATION_SHIFT else address >> ALLOCATION_SHIFT << ALLOCATION_SHIFT
        entry = instruction, coarse - coarse % BLOCK
        for pipe in _OTHER_PIPES:
            self._from_scalar[pipe].unsorted[entry] = None
        self._covering[S].clear()
