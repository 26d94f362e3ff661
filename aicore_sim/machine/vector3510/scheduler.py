"""Out-of-order execution of one register function, with one event per instruction.

Instructions are dispatched in order, each once it has a queue entry and a physical register. An instruction whose
operands are ready leaves its queue and takes the first cycle in which a port, its unit and that port's register write
are all free, or, for a load or store, a unified-buffer port and its banks. Events are handled in order of readiness.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from aicore_sim.machine.vector3510.banks import BankUse
from aicore_sim.machine.vector3510.nodes import Node
from aicore_sim.machine.vector3510.unit import BARRIER, CROSS_LANE, LOAD, STORE, TimingClass, VectorUnit
from aicore_sim.record.cost import BANK_CONFLICT, DEPENDENCE, LOOP_OVERHEAD, MEMORY_BARRIER, PORTS, REGISTERS


class Timeline(NamedTuple):
    """Cycles count from the first issue. The lists have an item per node."""

    cycles: int
    start: list[int]
    end: list[int]
    port: list[int]
    held_up_by: set[str]  # the causes that delayed any instruction's dispatch
    refused: set[int]  # the loads and stores that had to wait for the buffer


class _ComputePorts:
    def __init__(self, unit: VectorUnit, ideal: bool) -> None:
        self.ideal = ideal
        self.every = range(unit.ports - 1, -1, -1)  # ties leave the first port to the cross-lane instructions
        self.issues: list[set[int]] = [set() for _ in self.every]
        self.writes: list[set[int]] = [set() for _ in self.every]
        self.unit_free = [[0] * LOAD for _ in self.every]
        # Requests come in time order, so each search resumes where the last for that latency and unit ended.
        self.searched: list[dict[int, int]] = [defaultdict(int) for _ in self.every]

    def place(self, operation: TimingClass, ready: int) -> tuple[int, int]:
        _, unit, latency, interval, _, _, _ = operation
        if self.ideal:
            unit = latency = 0
            interval = 1
        kind = latency * LOAD + unit
        start = chosen = -1
        for port in (0,) if unit == CROSS_LANE else self.every:
            issues, writes, searched = self.issues[port], self.writes[port], self.searched[port]
            cycle = self.unit_free[port][unit]
            if cycle < ready:
                cycle = ready
            if cycle < searched[kind]:
                cycle = searched[kind]
            while cycle in issues or cycle + latency in writes:
                cycle += 1
            searched[kind] = cycle
            if chosen < 0 or cycle < start:
                start, chosen = cycle, port
                if cycle == ready:
                    break
        self.issues[chosen].add(start)
        self.writes[chosen].add(start + latency)
        if interval > 1:
            self.unit_free[chosen][unit] = start + interval
        return start, chosen


class _BufferPorts:
    """Two ports: the first reads, and the second reads or writes. A bank serves one of them per cycle."""

    def __init__(self, unit: VectorUnit, ideal: bool) -> None:
        self.ideal = ideal
        self.all_banks = (1 << unit.banks) - 1
        self.port_bits = (1 << unit.banks, 2 << unit.banks)
        self.taken: dict[int, int] = {}  # per cycle: a bit for each bank and port in use
        self.searched: dict[int, int] = {}

    def place(self, operation: TimingClass, use: BankUse | None, ready: int) -> tuple[int, int, int]:
        """The first cycle, the last, and the port."""
        if use is None:
            banks, passes = 0, operation.interval
        elif self.ideal:
            banks, passes = 0, 1
        else:
            banks, passes = use.banks if use.passes == 1 else self.all_banks, use.passes
        reader, writer = self.port_bits
        single_issue = use is None or use.strided
        ports = writer if operation.unit == STORE else reader if single_issue else reader | writer
        taken = self.taken
        cycle = max(ready, self.searched.get(banks | ports, 0))
        first = bit = -1
        while passes:
            busy = taken.get(cycle, 0)
            if not busy & banks and (free := ports & ~busy):
                bit = free & -free
                taken[cycle] = busy | banks | bit
                passes -= 1
                if first < 0:
                    first = cycle
            cycle += 1
        self.searched[banks | ports] = first
        return first, cycle - 1, bit == writer


class _Barriers:
    """Turns memory barriers into the nodes that each access, or barrier, must wait for."""

    def __init__(self) -> None:
        self.unfenced: dict[int, list[int]] = {LOAD: [], STORE: []}
        self.gate: dict[int, tuple[int, ...]] = {LOAD: (), STORE: (), BARRIER: ()}

    def waits(self, number: int, node: Node) -> tuple[int, ...]:
        unit = node.operation.unit
        waits = self.gate[unit]
        if node.fence is None:
            self.unfenced[unit].append(number)
            return waits
        for awaited in node.fence.awaits:
            waits += tuple(self.unfenced[awaited])
            self.unfenced[awaited] = []
        for held in (*node.fence.holds, BARRIER):
            self.gate[held] = (number,)
        return waits


def schedule(nodes: Sequence[Node], unit: VectorUnit, ideal: Collection[str] = ()) -> Timeline:
    """At most `unit.registers` values may be live at once, unless registers are ideal."""
    count, width = len(nodes), unit.dispatch_width
    compute = _ComputePorts(unit, PORTS in ideal)
    buffer = _BufferPorts(unit, BANK_CONFLICT in ideal)
    barriers = _Barriers() if MEMORY_BARRIER not in ideal and any(node.fence for node in nodes) else None
    dependent = DEPENDENCE not in ideal
    renaming = dependent and REGISTERS not in ideal
    loop_setup = 0 if LOOP_OVERHEAD in ideal else round(unit.loop_setup * width)
    release = unit.register_release

    # Heaps of the cycles at which entries come free. An entry is absent while that cycle is still unknown.
    compute_queue = [0] * min(unit.compute_queue, count)
    memory_queue = [0] * min(unit.memory_queue, count)
    registers = [0] * min(unit.physical_registers, count)
    readers = [0] * count  # that have not issued yet
    if renaming:
        for node in nodes:
            for source in node.sources:
                readers[source] += 1
    bypass = [node.operation.bypass for node in nodes]
    start, end, port = [0] * count, [-1] * count, [0] * count
    ready, unknown, last_read = [0] * count, [0] * count, [0] * count
    waiting: dict[int, list[int]] = {}
    events: list[tuple[int, int]] = []
    held_up_by: set[str] = set()
    refused: set[int] = set()
    dispatched = 0
    slot = 0  # the next dispatch slot; a cycle has `width` of them
    next_loop = 0

    for _ in range(count):
        while dispatched < count:
            node = nodes[dispatched]
            operation, sources, renamed, _, _, enters_loop, _, _, _ = node
            queue = compute_queue if operation.unit < LOAD else memory_queue
            renamed = renamed and renaming
            if not queue or (renamed and not registers):
                if queue:
                    held_up_by.add(REGISTERS)
                break
            if enters_loop and slot < next_loop:
                slot = next_loop
                held_up_by.add(LOOP_OVERHEAD)
            cycle = slot // width
            if queue[0] > cycle:
                cycle = queue[0]
            if renamed and registers[0] > cycle:
                cycle = registers[0]
                held_up_by.add(REGISTERS)
            if events and events[0][0] < cycle:
                break  # an earlier event may free an entry sooner
            slot = (slot if slot > cycle * width else cycle * width) + 1
            if enters_loop:
                next_loop = slot - 1 + loop_setup
            heappop(queue)
            if renamed:
                heappop(registers)
            if not dependent:
                sources = ()
            if barriers and operation.unit >= LOAD:
                sources += barriers.waits(dispatched, node)
            cycle += 1
            for source in sources:
                if end[source] < 0:
                    unknown[dispatched] += 1
                    waiting.setdefault(source, []).append(dispatched)
                else:
                    usable = end[source] - operation.lead - (bypass[source] and operation.bypass)
                    if usable > cycle:
                        cycle = usable
            ready[dispatched] = cycle
            if not unknown[dispatched]:
                heappush(events, (cycle, dispatched))
            dispatched += 1

        cycle, number = heappop(events)
        operation, sources, renamed, memory, _, _, _, _, _ = nodes[number]
        if operation.unit < LOAD:
            heappush(compute_queue, cycle)
            cycle, port[number] = compute.place(operation, cycle)
            start[number], done = cycle, cycle + operation.latency
        elif operation.unit == BARRIER:
            heappush(memory_queue, cycle)
            start[number], done = cycle, cycle + (operation.latency if barriers else 0)
        else:
            start[number], cycle, port[number] = buffer.place(operation, memory, cycle)
            if cycle > ready[number]:
                refused.add(number)
            heappush(memory_queue, cycle + 1)
            done = cycle + operation.latency
        end[number] = done
        for reader in waiting.pop(number, ()):
            reads = nodes[reader].operation
            usable = done - reads.lead - (operation.bypass and reads.bypass)
            if usable <= cycle:
                usable = cycle + 1
            if usable > ready[reader]:
                ready[reader] = usable
            unknown[reader] -= 1
            if not unknown[reader]:
                heappush(events, (ready[reader], reader))
        if renaming:
            if renamed and not readers[number]:
                heappush(registers, done)
            for source in sources:
                readers[source] -= 1
                if cycle > last_read[source]:
                    last_read[source] = cycle
                if not readers[source] and nodes[source].register:
                    heappush(registers, last_read[source] + release)

    # The first dispatch, in cycle 0, is part of the start-up.
    start, end = [cycle - 1 for cycle in start], [cycle - 1 for cycle in end]
    return Timeline(max(end, default=0), start, end, port, held_up_by, refused)
