"""Why a register function takes longer than its issue slots need, and at which lines.

Causes are removed one after another, and each is charged the cycles that its removal saves. So the losses add up,
and the first is exactly what a what-if run would gain.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from aicore_sim.machine.vector3510.banks import BLOCKS_PER_REGISTER, BankUse, bank_numbers
from aicore_sim.machine.vector3510.nodes import Node
from aicore_sim.machine.vector3510.scheduler import Timeline, schedule
from aicore_sim.machine.vector3510.unit import CROSS_LANE, LOAD, STORE, VectorUnit
from aicore_sim.record.cost import BANK_CONFLICT, DEPENDENCE, LOOP_OVERHEAD, MEMORY_BARRIER, PORTS, REGISTERS, Loss

_ADVICE = {
    MEMORY_BARRIER: "accesses wait at a memory barrier; keep the values in registers, or put it between whole loops",
    REGISTERS: "the vector registers run out; split the loop, or unroll it so that values die sooner",
    LOOP_OVERHEAD: "entering this short loop takes longer than running it; write its trips out, or do more rows a trip",
    DEPENDENCE: "instructions wait for earlier results; unroll or split a long chain, and give a short call more data",
    PORTS: "this instruction holds its unit for several cycles, or only one port takes it",
}
# A memory-based call's loop is the library's, so the user cannot change it.
_FUSE = "the library's loop waits for its own results; give the call more data, or join calls in one register function"
_CALL_ADVICE = _ADVICE | {
    MEMORY_BARRIER: "the library waits at a memory barrier, in the mask-and-repeat form once per repeat; "
    "use the count form, or a register function",
    REGISTERS: _FUSE,
    DEPENDENCE: _FUSE,
}


def explain(
    nodes: Sequence[Node], emitted: Sequence[Node], timeline: Timeline, unit: VectorUnit, ideal: frozenset[str]
) -> tuple[Loss, ...]:
    """`timeline` is that of `emitted`, which is `nodes` with any spills."""
    losses: list[Loss] = []
    for cause in (BANK_CONFLICT, MEMORY_BARRIER, REGISTERS, LOOP_OVERHEAD, DEPENDENCE):
        if cause in ideal:
            continue
        ideal |= {cause}
        blame = _blame(cause, emitted, timeline)
        if not blame:
            continue
        blamed, emitted = emitted, nodes if cause == REGISTERS else emitted
        better = schedule(emitted, unit, ideal)
        if better.cycles < timeline.cycles:
            losses += _by_site(cause, timeline.cycles - better.cycles, blame, blamed, unit)
        timeline = better._replace(cycles=min(better.cycles, timeline.cycles))
    if PORTS not in ideal:
        lost = timeline.cycles - slot_bound(emitted, unit)
        losses += _by_site(PORTS, lost, _blame(PORTS, emitted, timeline), emitted, unit)
    return tuple(losses)


def slot_bound(nodes: Sequence[Node], unit: VectorUnit) -> int:
    """When the function would end if it only needed a dispatch slot and an issue slot per instruction."""
    count = Counter(node.operation.unit for node in nodes)
    compute = sum(count[kind] for kind in range(LOAD))
    slots = (len(nodes) / unit.dispatch_width, compute / unit.ports, (count[LOAD] + count[STORE]) / 2, count[STORE])
    return int(max(slots)) + max((node.operation.latency for node in nodes), default=0)


def _blame(cause: str, nodes: Sequence[Node], timeline: Timeline) -> dict[int, int]:
    """A weight for each node that has a share in the cause."""
    if cause == BANK_CONFLICT:
        blame = dict.fromkeys((number for number in timeline.refused if nodes[number].memory), 1)
        colliding = ((number, node.memory.passes) for number, node in enumerate(nodes) if node.memory)
        return blame | {number: passes**2 for number, passes in colliding if passes > 1}
    if cause == MEMORY_BARRIER:
        return {number: 1 for number, node in enumerate(nodes) if node.fence}
    if cause == PORTS:
        held = (node.operation.interval * (1 + (node.operation.unit == CROSS_LANE)) - 1 for node in nodes)
        return {number: cycles for number, cycles in enumerate(held) if cycles}
    if cause == REGISTERS and (spills := {number: 1 for number, node in enumerate(nodes) if node.spill}):
        return spills
    if cause != DEPENDENCE and cause not in timeline.held_up_by:
        return {}
    if cause == LOOP_OVERHEAD:
        return {number: 1 for number, node in enumerate(nodes) if node.enters_loop}
    # Values wait, in a queue or in registers, for whichever operand comes last.
    awaited = {max(node.sources, key=timeline.end.__getitem__) for node in nodes if node.sources}
    return {number: nodes[number].operation.latency for number in awaited}


def _by_site(cause: str, cycles: int, blame: dict[int, int], nodes: Sequence[Node], unit: VectorUnit) -> Iterator[Loss]:
    sites: dict[int, list[int]] = {}
    for number in sorted(blame):
        sites.setdefault(nodes[number].site, []).append(number)
    weights = {site: sum(blame[number] for number in numbers) for site, numbers in sites.items()}
    for site, share in _shares(cycles, weights):
        if cause != BANK_CONFLICT:
            yield Loss(cause, share, site, (_ADVICE if site >= 0 else _CALL_ADVICE)[cause])
            continue
        uses: Counter[BankUse] = Counter()
        for number in sites[site]:
            if use := nodes[number].memory:
                uses[use] += blame[number]
        banks: Counter[int] = Counter()
        for use, weight in uses.items():
            banks.update(dict.fromkeys(bank_numbers(use), weight))
        groups = unit.bank_groups
        where = tuple(sorted((bank % groups, bank // groups, lost) for bank, lost in _shares(share, banks)))
        yield Loss(cause, share, site, _bank_advice(list(uses), unit), where)


def _shares(cycles: int, weights: dict[int, int]) -> Iterator[tuple[int, int]]:
    """Whole shares in proportion to the weights, which add up exactly. Shares of nothing are left out."""
    total, seen, given = sum(weights.values()), 0, 0
    for key, weight in weights.items():
        seen += weight
        share = cycles * seen // total - given
        given += share
        if share > 0:
            yield key, share


def _bank_advice(uses: list[BankUse], unit: VectorUnit) -> str:
    worst = max(uses, key=lambda use: use.passes)
    if worst.passes > 1:
        return (
            f"block stride {worst.block_stride} puts {worst.passes} of an instruction's {BLOCKS_PER_REGISTER} blocks "
            f"in one bank group; use an odd stride, such as {worst.block_stride + 1}"
        )
    return (
        "loads and stores of the same cycle meet in a bank; vectors that start on a multiple of "
        f"{unit.bank_groups * 32} bytes collide least"
    )
