"""From a recorded register function to the instructions that the compiler would emit for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aicore_sim.isa.reg.function import REGISTER_BYTES, RESULT_SLOTS, FunctionBody, FunctionWork, Step
from aicore_sim.machine.vector3510.allocation import most_live
from aicore_sim.machine.vector3510.banks import bank_use
from aicore_sim.machine.vector3510.nodes import Fence, Node
from aicore_sim.machine.vector3510.recipes import Recipe, recipe
from aicore_sim.machine.vector3510.unit import LOAD, STORE, VectorUnit

_MEMORY_UNITS = {"load": "load", "scalar_load": "load", "store": "store", "scalar_store": "store"}


class _Expansion(NamedTuple):
    recipe: Recipe
    copies: int  # a step that makes or moves two registers is two instructions
    columns: tuple[int, ...]  # of the operands that it waits for
    register: bool
    addressed: bool
    block_stride: int | None
    fence: Fence | None


class _Run(NamedTuple):
    """A hardware loop, from one entry to its exit."""

    first: int  # executed step
    length: int  # of a trip
    trips: int
    unroll: int


def compile_function(work: FunctionWork, unit: VectorUnit) -> tuple[list[Node], tuple[str, ...]]:
    """The instructions before spilling, and the calls whose timing is assumed."""
    body = work.body
    expansions = [_expand(step, unit) for step in body.steps]
    assumed = tuple(sorted({step.op for step, each in zip(body.steps, expansions, strict=True) if each.recipe.assumed}))
    runs = _runs(body)
    entries = {run.first for run in runs if run.trips > run.unroll}  # a single trip, after unrolling, is no loop
    width = min(max((min(run.unroll, run.trips) for run in runs), default=1), unit.registers)
    # The compiler interleaves as many of the unrolled trips as its registers hold.
    while width > 1:
        nodes = _emit(work, unit, expansions, entries, _interleaved_order(body, runs, width))
        if most_live(nodes) <= unit.registers:
            return nodes, assumed
        width -= -(-width // 4)
    return _emit(work, unit, expansions, entries, range(len(body.order))), assumed


def _expand(step: Step, unit: VectorUnit) -> _Expansion:
    # An unaligned-access register is passed from one access to the next without delay.
    columns = tuple(column for column, kind in enumerate(step.operands) if kind != "u")
    copies = max(step.results.count("v"), 1 + step.paired)
    register = "v" in step.results
    if step.unit == "barrier":
        fence = Fence(*(_fenced_units(side) for side in step.mode))
        return _Expansion(Recipe((unit.operations["barrier"],), False), 1, (), False, False, None, fence)
    if step.unit in _MEMORY_UNITS and not step.op.startswith(("gather", "scatter")):
        access = Recipe((unit.operations[_MEMORY_UNITS[step.unit]],), step.unit.startswith("scalar"))
        strided = "DATA_BLOCK_COPY" in step.mode or step.block_stride != 1
        copies = max(-(-step.size // REGISTER_BYTES), 1)
        return _Expansion(access, copies, columns, register, True, step.block_stride if strided else None, None)
    broadcast = step.op == "duplicate" and "BROADCAST" in step.mode
    timing = recipe(unit, "broadcast" if broadcast else step.op, step.dtype, step.source_dtype, step.mode, step.paired)
    copies = 1 if timing.whole_pair else copies
    return _Expansion(timing, copies, columns, register, False, None, None)


def _fenced_units(side: str) -> tuple[int, ...]:
    return (LOAD,) if side.endswith("LOAD") else (STORE,) if side.endswith("STORE") else (LOAD, STORE)


def _emit(
    work: FunctionWork, unit: VectorUnit, expansions: list[_Expansion], entries: set[int], sequence: Sequence[int]
) -> list[Node]:
    body = work.body
    order, values, addresses = body.order.tolist(), body.sources.tolist(), work.addresses.tolist()
    active = body.active_bytes.tolist()
    nodes: list[Node] = []
    results: list[list[int]] = [[] for _ in order]  # per executed step, the last node of each copy
    for executed in sequence:
        number = order[executed]
        step = body.steps[number]
        (chain, *_), copies, columns, register, addressed, block_stride, fence = expansions[number]
        operands = [value for column in columns if (value := values[executed][column]) >= 0]
        for copy in range(copies):
            sources = set()
            for value in operands:
                made = results[value // RESULT_SLOTS]
                sources.add(made[(value % RESULT_SLOTS + copy) % len(made)])
            use = None
            if addressed:
                size = -(-min(step.size, REGISTER_BYTES) * active[executed] // REGISTER_BYTES)
                use = bank_use(unit, addresses[executed] + copy * REGISTER_BYTES, size, block_stride)
            enters = not copy and executed in entries
            nodes.append(Node(chain[0], tuple(sources), register, use, fence, enters, number, step.site))
            for operation in chain[1:]:
                nodes.append(Node(operation, (len(nodes) - 1,), register, None, None, False, number, step.site))
            results[executed].append(len(nodes) - 1)
    return nodes


def _runs(body: FunctionBody) -> list[_Run]:
    hardware = [loop for loop in body.loops if loop.hardware]
    runs = []
    for loop in hardware:
        innermost = not any(
            other is not loop and loop.first <= other.first <= other.last <= loop.last for other in hardware
        )
        inside = (body.order >= loop.first) & (body.order <= loop.last)
        edges = np.flatnonzero(np.diff(inside, prepend=False, append=False)).tolist()
        for first, end in zip(edges[::2], edges[1::2], strict=True):
            steps = body.order[first:end].tobytes()
            period = (steps + steps).find(steps, 1) // body.order.itemsize
            runs.append(_Run(first, period, (end - first) // period, loop.unroll if innermost else 1))
    return runs


def _interleaved_order(body: FunctionBody, runs: list[_Run], most: int) -> list[int]:
    """Executed steps in the order that unrolling gives: each step for several trips, then the next step."""
    position = np.arange(len(body.order))
    producers = body.sources // RESULT_SLOTS
    barriers = np.array([step.unit == "barrier" for step in body.steps])[body.order]
    for first, length, trips, unroll in runs:
        width = min(unroll, trips, most)
        if width < 2 or barriers[first : first + length].any():
            continue
        end = first + trips // width * width * length  # left-over trips keep their order
        places = np.arange(first, end)
        position[places.reshape(-1, width, length).transpose(0, 2, 1).ravel()] = places
        reads = producers[first:end]
        # A value carried from late in one trip to early in the next pins the order.
        if ((reads >= 0) & (position[reads] > position[first:end, None])).any():
            position[first:end] = places
    sequence: list[int] = np.argsort(position).tolist()
    return sequence
