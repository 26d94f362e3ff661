"""What each block of the user's optimised code costs the scalar unit. runtime/scalar_work.cpp adds it up.

g++ cannot see through our calls, so it reloads a kernel's members after each one and works out again whatever follows
from them. The vendor's compiler inlines the calls and does not. So work is charged only when an input is new: when a
block that sets one has run since the work was last done.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aicore_sim.frontends.ascendc.frames import is_source
from aicore_sim.frontends.ascendc.gimple import Statement
from aicore_sim.frontends.ascendc.text import INCLUDE

SIMPLE, MULTIPLY, BY_CONSTANT, REAL, DIVIDE = 1, 2, 3, 3, 20  # in steps

_CONVERSION = re.compile(r"\(.*\) \S+")
_FREE = re.compile(r"&.*|[^ ~-]+|-\d\S*|\{.*|(?:VIEW_CONVERT|REALPART|IMAGPART)_EXPR.*")
_NUMBER = re.compile(r"-?\d+")
_ADDRESSING = re.compile(r"AscendC::\w+Tensor<.*>::(?:operator\[\]|SetGlobalBuffer)")
_READING = re.compile(r"AscendC::\w+Tensor<.*>::GetValue|aicore::get_value<")
_MATHS = re.compile(r"(?:__builtin_|\.)?(?:sqrt|exp|log|pow|fmod)\w?", re.I)


class Work(NamedTuple):
    line: int
    steps: int
    inputs: frozenset[int]  # the blocks that set them


class DependentRead(NamedTuple):
    ordinal: int  # among the reads of its block
    inputs: frozenset[int]  # the blocks with a read that its address follows from


class ScalarCode:
    """The statements of all device functions of one unit."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements
        self._setters: dict[str, list[Statement]] = defaultdict(list)
        self._users: dict[str, list[Statement]] = defaultdict(list)
        for statement in statements:
            if statement.target:
                self._setters[statement.target].append(statement)
        for statement in statements:
            statement.sources = [name for name in statement.sources if name in self._setters or name[0] == "."]
            for name in statement.sources:
                self._users[name].append(statement)
        self._constants = self._find_constants()
        self._inputs: dict[Statement, frozenset[int]] = {}

    def work(self) -> dict[int, list[Work]]:
        """By block."""
        totals: Counter[tuple[int, int, frozenset[int]]] = Counter()
        line, idle = 0, self._idle_loops()
        for statement in self._statements:
            file = statement.place[0]
            line = statement.place[1] if is_source(file) else line
            steps = 0 if self._is_constant(statement) or statement.label in idle else self._steps(statement)
            if steps and (steps == DIVIDE or not file.startswith((str(INCLUDE), "<"))):
                totals[statement.block, line, self._inputs_of(statement)] += steps
        by_block = defaultdict(list)
        for (block, line, inputs), steps in totals.items():
            by_block[block].append(Work(line, steps, inputs))
        return by_block

    def _idle_loops(self) -> set[str]:
        """Loops of one block that only count. g++ has worked out their results, and keeps them for the hook alone."""
        loops, useful = set(), set()
        for statement in self._statements:
            users = self._users.get(statement.target or "", ())
            if statement.kind not in ("phi", "compute", "branch") or any(
                user.label != statement.label for user in users
            ):
                useful.add(statement.label)
            elif statement.kind == "compute" and any(user.kind == "phi" for user in users):
                loops.add(statement.label)
        return loops - useful

    def dependent_reads(self) -> dict[int, list[DependentRead]]:
        """By block."""
        reads = [statement for statement in self._statements if _is_read(statement)]
        origins: dict[Statement, set[int]] = defaultdict(set)
        for read in reads:
            for statement in self._followers(read):
                origins[statement].add(read.block)
        by_block = defaultdict(list)
        seen: Counter[int] = Counter()
        for read in reads:
            if read in origins:
                by_block[read.block].append(DependentRead(seen[read.block], frozenset(origins[read])))
            seen[read.block] += 1
        return by_block

    def _followers(self, read: Statement) -> Iterator[Statement]:
        """The first reads that use a value which follows from this one."""
        waiting, seen = [read], set()
        while waiting:
            for user in self._users.get(waiting.pop().target or "", ()):
                if _is_read(user):
                    yield user
                elif user not in seen:
                    seen.add(user)
                    waiting.append(user)

    def _find_constants(self) -> set[str]:
        """The names that are only ever given constants, such as a tile length kept in a member."""
        self._constants = constants = set[str]()
        waiting = list(self._setters)
        while waiting:
            name = waiting.pop()
            if name not in constants and all(map(self._is_constant, self._setters[name])):
                constants.add(name)
                waiting += (user.target for user in self._users.get(name, ()) if user.target)
        return constants

    def _is_constant(self, statement: Statement) -> bool:
        return not _is_new_each_time(statement) and self._constants.issuperset(statement.sources)

    def _inputs_of(self, statement: Statement) -> frozenset[int]:
        if statement not in self._inputs:
            self._inputs[statement] = frozenset({statement.block})
            if statement.kind != "store" and not (statement.is_volatile or statement.is_anonymous):
                setters = (each for name in statement.sources for each in self._setters.get(name, ()))
                parts = (self._inputs_of(each) if _is_derived(each) else {each.block} for each in setters)
                self._inputs[statement] = frozenset().union(*parts)
        return self._inputs[statement]

    def _steps(self, statement: Statement) -> int:
        text = statement.text
        if statement.kind == "call":
            return SIMPLE if _ADDRESSING.match(text) else DIVIDE if _MATHS.fullmatch(text) else 0
        if statement.kind in ("load", "store"):  # a plain variable or member would stay in a register
            return SIMPLE * (statement.is_indexed or statement.is_anonymous or statement.is_volatile)
        if statement.kind == "phi" or _FREE.fullmatch(text):
            return 0
        if _CONVERSION.fullmatch(text):
            return REAL * statement.is_real
        operator, operand = [*text.split(" "), "", ""][1:3]
        if operator == "/" and statement.is_real:
            return DIVIDE
        if statement.is_real:
            return REAL
        if operator not in ("*", "/", "%") or (_NUMBER.fullmatch(operand) and int(operand).bit_count() == 1):
            return SIMPLE
        is_known = _NUMBER.fullmatch(operand) or self._constants.issuperset(statement.sources[-1:])
        return MULTIPLY if operator == "*" else BY_CONSTANT if is_known else DIVIDE


def _is_new_each_time(statement: Statement) -> bool:
    return statement.kind in ("phi", "call") or statement.is_volatile or statement.is_anonymous


def _is_derived(statement: Statement) -> bool:
    """Its value changes only when one of its sources does."""
    return statement.kind != "store" and not _is_new_each_time(statement)


def _is_read(statement: Statement) -> bool:
    if statement.kind == "load":
        return statement.is_anonymous and is_source(statement.place[0])
    return statement.kind == "call" and bool(_READING.match(statement.text))
