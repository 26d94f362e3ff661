"""Races by brute force: an explicit graph of who waits for whom, and every pair of instructions compared byte by byte.

It follows the vendor's ordering rules directly, and shares no code with the checker.
"""

import itertools
from collections import defaultdict
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np

from aicore_sim.isa.instruction import ARRIVE, AWAIT, BARRIER, BARRIER_ALL, COMPUTE, GM, SET, TRANSFER, WAIT, S, V
from aicore_sim.isa.memory import GlobalMemory, Memory


class Row(NamedTuple):
    number: int
    core: int
    instruction: object
    address: int
    site: int


def rows_of(run):
    columns = (run.events.core, run.events.instruction, run.events.address, run.events.site)
    table = zip(*(column.tolist() for column in columns), strict=True)
    return [Row(n, core, run.templates[t], address, site) for n, (core, t, address, site) in enumerate(table)]


def start(row):
    return 2 * row.number


def end(row):
    return 2 * row.number + 1


def graph(rows, arch):
    """For each start and end, those that must come directly before it."""
    before = defaultdict(set)
    sets = {(r.core, r.address): r for r in rows if r.instruction.kind == SET}
    arrivals = {(r.core, r.instruction.work.channel, r.address): r for r in rows if r.instruction.kind == ARRIVE}
    earlier = defaultdict(list)
    issued_after = {}
    for row in rows:
        kind, pipe, work = row.instruction.kind, row.instruction.pipe, row.instruction.work
        before[end(row)].add(start(row))
        own = earlier[row.core, pipe]
        if own:
            holds = own[-1].instruction.kind in (WAIT, AWAIT, BARRIER, BARRIER_ALL)
            before[start(row)].add(end(own[-1]) if holds else start(own[-1]))
        if row.core in issued_after:
            before[start(row)].add(end(issued_after[row.core]))
        if kind in (SET, ARRIVE, BARRIER):
            before[end(row)].update(map(end, own))
        elif kind == BARRIER_ALL:
            before[end(row)].update(end(other) for p in range(5) for other in earlier[row.core, p])
        elif kind == WAIT and row.address >= 0:
            before[end(row)].add(end(sets[row.core, row.address]))
        elif kind == AWAIT:
            before[end(row)].update(end(arrivals[member, work.channel, row.address]) for member in work.members)
        if pipe == S and kind in (WAIT, AWAIT, BARRIER_ALL):
            issued_after[row.core] = row
        own.append(row)
    return before


def serial(first, second, arch):
    """The hardware runs these two one after the other, though that tells other pipes nothing."""
    pipe = first.instruction.pipe
    same = first.core == second.core and pipe == second.instruction.pipe
    return same and (pipe == S or (pipe == V and arch == "3510"))


def touched(row, write):
    """Global bytes, and (core, byte) for the unified buffer."""
    found = set()
    for access in row.instruction.accesses:
        if access.write == write:
            addresses = (access.byte_addresses() + (row.address if access.moving else 0)).tolist()
            found.update(addresses if access.space == GM else ((row.core, byte) for byte in addresses))
    return found


def is_atomic(row):
    return bool(getattr(row.instruction.work, "atomic", ""))


def conflicts(rows, line=64):
    """Every pair of rows whose order could change a byte."""
    work = [(row, touched(row, False), touched(row, True)) for row in rows if row.instruction.accesses]
    lines = {
        row.number: {byte // line * line + i for byte in writes for i in range(line)}
        for row, _, writes in work
        if getattr(row.instruction.work, "action", "") == "gm_store"
    }
    pairs = []
    for (a, a_reads, a_writes), (b, b_reads, b_writes) in itertools.combinations(work, 2):
        if is_atomic(a) and is_atomic(b):
            continue
        apart = a_writes.isdisjoint(b_reads) and a_writes.isdisjoint(b_writes) and a_reads.isdisjoint(b_writes)
        if apart and a.core != b.core:
            apart = lines.get(a.number, a_writes).isdisjoint(lines.get(b.number, b_writes))
        if not apart:
            pairs.append((a, b))
    return pairs


def races(rows, arch, pairs=None):
    before, past = graph(rows, arch), {}
    for node in TopologicalSorter(before).static_order():
        past[node] = 1 << node
        for other in before[node]:
            past[node] |= past[other]
    return [
        (a, b)
        for a, b in (conflicts(rows) if pairs is None else pairs)
        if not (serial(a, b, arch) or past[start(b)] >> end(a) & 1 or past[start(a)] >> end(b) & 1)
    ]


def bytes_after_random_schedule(run, arrays, random):
    """Run the stream in a random legal order, reading at each start and writing at each end. Scalars are all 3."""
    rows, gm = rows_of(run), GlobalMemory()
    for array in arrays:
        gm.add(array.copy(), "")
    ubs = [np.zeros(4096, np.uint8) for _ in range(run.cores)]
    before, last = graph(rows, run.chip.arch), {}
    for row in (row for row in rows if row.instruction.kind in (COMPUTE, TRANSFER)):
        previous, last[row.core, row.instruction.pipe] = last.get((row.core, row.instruction.pipe)), row
        if previous and serial(previous, row, run.chip.arch):
            before[start(row)].add(end(previous))
    sorter, ready, seen, answers = TopologicalSorter(before), [], {}, {}
    sorter.prepare()
    while sorter.is_active():
        ready += sorter.get_ready()
        node = ready.pop(random.randrange(len(ready)))
        sorter.done(node)
        row = rows[node // 2]
        if row.instruction.effect is None:
            continue
        memory = Memory(ubs[row.core], gm)
        if node == start(row):
            seen[row.number] = _copy(memory)
            continue
        old = seen.pop(row.number)
        if is_atomic(row):
            old.gm = _copy(memory).gm
        with np.errstate(all="ignore"):
            answers[row.number] = row.instruction.effect(old, row.address, 3)
        for byte in touched(row, True):
            if isinstance(byte, tuple):
                memory.ub[byte[1]] = old.ub[byte[1]]
            else:
                gm.view(byte, 1)[:] = old.gm.view(byte, 1)
    scalars = [answers[row.number] for row in rows if row.instruction.op == "get_value"]
    return [data.tobytes() for data in (*gm.allocations, *ubs)], scalars


def _copy(memory):
    gm = GlobalMemory()
    gm.allocations = [data.copy() for data in memory.gm.allocations]
    return Memory(memory.ub.copy(), gm)
