"""What the compiler does when more values are live than it has vector registers: it spills them to the buffer."""

from __future__ import annotations

from collections.abc import Sequence

from aicore_sim.isa.work import REPEAT
from aicore_sim.machine.vector3510.banks import bank_use
from aicore_sim.machine.vector3510.nodes import STORE_TO_LOAD, Node
from aicore_sim.machine.vector3510.unit import VectorUnit


def most_live(nodes: Sequence[Node]) -> int:
    """The most vector values alive at once. A result may take the register of an operand that dies there."""
    live: set[int] = set()
    most = 0
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        if node.register:
            live.add(number)
            most = max(most, len(live))
            live.remove(number)
        for source in node.sources:
            if nodes[source].register:
                live.add(source)
    return most


def with_spills(nodes: Sequence[Node], unit: VectorUnit) -> list[Node]:
    """Evict the value whose next use is furthest away, and reload it behind a store-to-load barrier."""
    uses: list[list[int]] = [[] for _ in nodes]  # the nearest comes last
    for number in range(len(nodes) - 1, -1, -1):
        for source in nodes[number].sources:
            uses[source].append(number)
    load, store, barrier = (unit.operations[name] for name in ("load", "store", "barrier"))
    emitted: list[Node] = []
    place: dict[int, int] = {}  # the emitted node that now holds each value
    resident: set[int] = set()
    addresses: dict[int, int] = {}
    unfenced: set[int] = set()

    def make_room(cause: Node) -> None:
        if len(resident) < unit.registers:
            return
        victim = max(resident, key=lambda value: (uses[value][-1], value))
        resident.remove(victim)
        if victim not in addresses:
            addresses[victim] = len(addresses) * REPEAT
            unfenced.add(victim)
            use = bank_use(unit, addresses[victim], REPEAT)
            emitted.append(Node(store, (place[victim],), False, use, step=cause.step, site=cause.site, spill=True))

    for number, node in enumerate(nodes):
        for source in node.sources:
            if nodes[source].register and source not in resident:
                make_room(node)
                if source in unfenced:
                    unfenced.clear()
                    emitted.append(Node(barrier, (), False, fence=STORE_TO_LOAD, step=node.step, site=node.site))
                place[source] = len(emitted)
                resident.add(source)
                use = bank_use(unit, addresses[source], REPEAT)
                emitted.append(Node(load, (), True, use, step=node.step, site=node.site, spill=True))
        for source in node.sources:
            uses[source].pop()
            if not uses[source]:
                resident.discard(source)
        if node.register:
            make_room(node)
            if uses[number]:
                resident.add(number)
        place[number] = len(emitted)
        emitted.append(node._replace(sources=tuple(place[source] for source in node.sources)))
    return emitted
