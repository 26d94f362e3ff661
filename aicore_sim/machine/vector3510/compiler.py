"""From a recorded register function to the instructions that the compiler would emit for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aicore_sim.isa.reg.function import REGISTER_BYTES, RESULT_SLOTS, FunctionBody, FunctionWork, Loop, Step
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


def compile_function(work: FunctionWork, unit: VectorUnit) -> tuple[list[Node], bool]:
    """The instructions before spilling, and whether any of their timings is assumed."""
    body = work.body
    expansions = [_expand(step, unit) for step in body.steps]
    assumed = any(expansion.recipe.assumed for expansion in expansions)
    plain = _emit(work, unit, expansions, list(range(len(body.order))))
    width = min(max((loop.unroll for loop in body.loops), default=1), unit.registers)
    # The compiler interleaves as many of the unrolled trips as its registers hold.
    while width > 1:
        nodes = _emit(work, unit, expansions, _interleaved_order(body, width))
        if most_live(nodes) <= unit.registers:
            return nodes, assumed
        width -= -(-width // 4)
    return plain, assumed


def _expand(step: Step, unit: VectorUnit) -> _Expansion:
    # An unaligned-access register is passed from one access to the next without delay.
    columns = tuple(column for column, kind in enumerate(step.operands) if kind != "u")
    copies = max(step.results.count("v"), 1) * (2 if step.paired else 1)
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
    timing = recipe(unit, "broadcast" if broadcast else step.op, step.dtype, step.source_dtype, step.mode)
    return _Expansion(timing, copies, columns, register, False, None, None)


def _fenced_units(side: str) -> tuple[int, ...]:
    return (LOAD,) if side.endswith("LOAD") else (STORE,) if side.endswith("STORE") else (LOAD, STORE)


def _emit(work: FunctionWork, unit: VectorUnit, expansions: list[_Expansion], sequence: list[int]) -> list[Node]:
    body = work.body
    order, values, addresses = body.order.tolist(), body.sources.tolist(), work.addresses.tolist()
    active, entries = body.active_bytes.tolist(), _loop_entries(body)
    nodes: list[Node] = []
    results: list[list[int]] = [[] for _ in order]  # per executed step, the last node of each copy
    for executed in sequence:
        number = order[executed]
        step = body.steps[number]
        (chain, _), copies, columns, register, addressed, block_stride, fence = expansions[number]
        operands = [value for column in columns if (value := values[executed][column]) >= 0]
        for copy in range(copies):
            sources = set()
            for value in operands:
                made = results[value // RESULT_SLOTS]
                sources.add(made[(value % RESULT_SLOTS + copy) % len(made)])
            use = None
            if addressed:
                size = min(step.size, REGISTER_BYTES) * active[executed] // REGISTER_BYTES
                use = bank_use(unit, addresses[executed] + copy * REGISTER_BYTES, size, block_stride)
            enters = not copy and executed in entries
            nodes.append(Node(chain[0], tuple(sources), register, use, fence, enters, number, step.site))
            for operation in chain[1:]:
                nodes.append(Node(operation, (len(nodes) - 1,), register, None, None, False, number, step.site))
            results[executed].append(len(nodes) - 1)
    return nodes


def _runs(body: FunctionBody, loop: Loop) -> Iterator[tuple[int, int]]:
    """The first and the end of the executed steps, for each time that the loop is entered."""
    inside = (body.order >= loop.first) & (body.order <= loop.last)
    edges = np.flatnonzero(np.diff(inside, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def _loop_entries(body: FunctionBody) -> set[int]:
    length = [loop.unroll * (loop.last - loop.first + 1) for loop in body.loops]
    return {
        first
        for loop, unrolled in zip(body.loops, length, strict=True)
        for first, end in _runs(body, loop)
        if end - first > unrolled  # a single trip, after unrolling, is no loop
    }


def _interleaved_order(body: FunctionBody, most: int) -> list[int]:
    """Executed steps in the order that unrolling gives: each step for several trips, then the next step."""
    sequence = np.arange(len(body.order))
    producers = body.sources // RESULT_SLOTS
    for number, loop in enumerate(body.loops):
        steps = body.steps[loop.first : loop.last + 1]
        width = min(loop.unroll, most)
        if width < 2 or any(step.loop != number or step.unit == "barrier" for step in steps):
            continue
        for first, end in _runs(body, loop):
            groups = (end - first) // (width * len(steps))
            end = first + groups * width * len(steps)  # left-over trips keep their order
            interleaved = np.arange(first, end).reshape(groups, width, len(steps)).transpose(0, 2, 1).ravel()
            position = np.arange(len(sequence))
            position[interleaved] = np.arange(first, end)
            reads = producers[first:end]
            # A value carried from late in one trip to early in the next pins the order.
            if not ((reads >= 0) & (position[reads] > position[first:end, None])).any():
                sequence[first:end] = interleaved
    result: list[int] = sequence.tolist()
    return result
