"""A run of rows that is issued again and again, as one."""

from __future__ import annotations

from array import array
from typing import Any, NamedTuple

from aicore_sim.isa.instruction import BARRIER, COMPUTE, Instruction, S, V


class Row(NamedTuple):
    instruction: Instruction
    address: int
    site: int
    value: Any


def suits_passage(instruction: Instruction) -> bool:
    """It waits for no other pipe, and tells the kernel nothing."""
    if instruction.pipe == V:
        return instruction.kind in (COMPUTE, BARRIER)
    return instruction.pipe == S and instruction.kind == COMPUTE and not (instruction.accesses or instruction.effect)


class Passage:
    """Its rows have all been issued before."""

    __slots__ = ("addresses", "indices", "rows", "sites", "steps", "tail", "work")

    def __init__(self, rows: list[Row], steps: list[tuple[int, int]]) -> None:
        """``steps`` pairs the number of a row with the scalar steps ahead of it."""
        self.rows, self.steps = rows, steps
        self.indices = array("i", [row.instruction.index for row in rows])
        self.addresses, self.sites = array("q", [row.address for row in rows]), array("i", [row.site for row in rows])
        # Each row of vector work, with its number, and the instruction, address and site of the rows up to it.
        self.work: list[tuple[int, Row, list[Any]]] = []
        self.tail: list[Any] = []  # the same for those after the last
        for number, row in enumerate(rows):
            self.tail += row[:3]
            if row.instruction.pipe == V and row.instruction.kind == COMPUTE:
                self.work.append((number, row, self.tail))
                self.tail = []
