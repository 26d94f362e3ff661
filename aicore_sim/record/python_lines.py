"""What a Python kernel's own scalar code would cost on the chip, estimated from its text.

Python runs no instructions that could be counted. So each statement that issues something is charged the operators
written in it, in the plain statements just before it, and in the heads of the loops and branches that it opens.
"""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aicore_sim.record.sites import Sites

# In steps, as Ascend C's are counted. A divisor is taken to be a constant of the kernel.
_STEPS: dict[type, int] = {ast.Mult: 2, ast.FloorDiv: 3, ast.Mod: 3, ast.Div: 20, ast.Pow: 20}
_CALL_STEPS = {"min": 1, "max": 1, "abs": 1, "divmod": 4, "sqrt": 20}
_CONVERSIONS = ("float", "int", "float16", "float32")
_ON_DATA = 3  # for arithmetic on a value that was read, which is taken to be a float
_TRIP = 2
_READ = "get_value"
_ISSUING = (_READ, "alloc_tensor", "deque")  # besides every call that is a statement by itself


class Line(NamedTuple):
    steps: int = 0  # on coming from another line
    again: int = 0  # for each further call, when the line may be all that its loop issues
    dependent: bool = False  # it reads at an index that comes from an earlier read


def line_at(sites: Sites, site: int) -> Line:
    file, number = sites.locations[site]
    return _lines(sites.source(file)).get(number, Line()) if file.endswith((".py", ">")) else Line()


@functools.lru_cache(maxsize=256)
def _lines(source: str) -> dict[int, Line]:
    try:
        with warnings.catch_warnings(action="ignore"):  # they were given when it was imported
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return {}
    lines: dict[int, Line] = {}
    for function in ast.walk(tree):  # outer ones first, so a nested function's lines are its own
        if isinstance(function, ast.FunctionDef):
            lines.update(_Scope(function).block(function.body, 0, in_loop=False))
    return lines


class _Scope:
    """A function or a loop. What was read before it began is a constant within it."""

    def __init__(self, scope: ast.stmt) -> None:
        self._data: set[str] = set()  # the names that hold something read from a tensor
        assignments = [node for node in ast.walk(scope) if isinstance(node, ast.Assign | ast.AugAssign)]
        while names := self._assigned_data(assignments) - self._data:
            self._data |= names

    def block(self, body: list[ast.stmt], ahead: int, in_loop: bool) -> Iterator[tuple[int, Line]]:
        """``ahead`` is the steps that lead into the block."""
        sure = sum(_issues(statement) for statement in body if not isinstance(statement, ast.If))
        for statement in body:
            if isinstance(statement, ast.FunctionDef):
                continue
            if not _issues(statement):
                ahead += self._steps(statement)
                continue
            if isinstance(statement, ast.For):
                yield from _Scope(statement).block(statement.body, _TRIP, in_loop=True)
            elif isinstance(statement, ast.While):
                yield from _Scope(statement).block(statement.body, self._steps(statement.test), in_loop=True)
            elif isinstance(statement, ast.If | ast.With):
                ahead += self._steps(statement.test) if isinstance(statement, ast.If) else 0
                for branch in (statement.body, getattr(statement, "orelse", [])):
                    yield from self.block(branch, ahead, in_loop and not sure)
            else:
                yield from self._statement(statement, ahead + self._steps(statement), in_loop and sure == 1)
            ahead = 0

    def _statement(self, statement: ast.stmt, steps: int, alone: bool) -> Iterator[tuple[int, Line]]:
        if any(_name(node) == "scalar_cycles" for node in ast.walk(statement)):
            return  # it states the cost of the code before it
        reads = [call for call in ast.walk(statement) if isinstance(call, ast.Call) and _name(call) == _READ]
        calls = max(len(reads) + isinstance(statement, ast.Expr), 1)
        dependent = any(self._is_data(index) for read in reads for index in (*read.args, *read.keywords, read.func))
        for number in range(statement.lineno, (statement.end_lineno or 0) + 1):
            yield number, Line(steps, round(steps / calls) * alone, dependent)

    def _assigned_data(self, assignments: Iterable[ast.Assign | ast.AugAssign]) -> set[str]:
        return {
            name.id
            for each in assignments
            if self._is_data(each.value)
            for name in ast.walk(each)
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        }

    def _is_data(self, expression: ast.AST) -> bool:
        return any(
            _name(node) == _READ or (isinstance(node, ast.Name) and node.id in self._data)
            for node in ast.walk(expression)
        )

    def _steps(self, code: ast.AST) -> int:
        return sum(map(self._own_steps, ast.walk(code)))

    def _own_steps(self, node: ast.AST) -> int:
        if isinstance(node, ast.BinOp | ast.AugAssign):
            if not any(isinstance(part, ast.Name) for part in ast.walk(node)):
                return 0
            on_data = isinstance(node.op, ast.Add | ast.Sub | ast.Mult) and self._is_data(node)
            return _ON_DATA if on_data else _STEPS.get(type(node.op), 1)
        if _name(node) in _CONVERSIONS:
            return _ON_DATA * self._is_data(node)
        return isinstance(node, ast.Compare) + _CALL_STEPS.get(_name(node), 0)


def _issues(statement: ast.stmt) -> bool:
    return not isinstance(statement, ast.FunctionDef) and any(
        _name(node) in _ISSUING or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
        for node in ast.walk(statement)
    )


def _name(node: ast.AST) -> str:
    """Of the function that this calls, if it is a call."""
    return getattr(node.func, "attr", "") or getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""
