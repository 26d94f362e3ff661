"""Unpack a tiling key into the kernel's template arguments, as its ASCENDC_TPL_* lists lay them out."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.operators.element_types import ELEMENT_TYPES

_RANGE, _LIST = 0, 1  # as in aicore/template_constants.h
_OPERATIONS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: operator.lshift,
    ast.BitOr: operator.or_,
}


class Instance(NamedTuple):
    arguments: dict[str, str]  # C++ text, by the declared name
    tiling_struct: str | None


class _Entry(NamedTuple):
    kind: str  # such as UINT, from ASCENDC_TPL_UINT_DECL
    name: str
    values: list[ast.expr]


def instance_for(key: int, lists: Mapping[str, str]) -> Instance:
    """``lists`` holds the preprocessed arguments of the two macros."""
    values, arguments, rest = {}, {}, key
    for kind, name, items in map(_entry, _parsed(lists["declared"])[1:]):
        bits = _number(items[0]) if kind == "UINT" else 1 if kind == "BOOL" else 8
        rest, value = divmod(rest, 1 << bits)
        if kind == "UINT":
            listed = _listed(items[1:])
            if value >= len(listed):
                raise ValueError(f"the tiling key {key} asks for a value of {name} that the kernel does not declare")
            value = listed[value]
        values[name] = value
        arguments[name] = ELEMENT_TYPES[value].cpp if kind == "DATATYPE" and value in ELEMENT_TYPES else str(value)
    for selection in _parsed(lists.get("selected", "")):
        entries = [_entry(item) for item in getattr(selection, "args", [])]
        if not rest and all(_allows(entry, values[entry.name]) for entry in entries if entry.name in values):
            return Instance(arguments, next((entry.name for entry in entries if entry.kind == "TILING_STRUCT"), None))
    chosen = ", ".join(f"{name} = {text}" for name, text in arguments.items())
    raise ValueError(f"the tiling key {key} stands for {chosen}, which the kernel's ASCENDC_TPL_SEL does not list")


def _parsed(text: str) -> list[ast.expr]:
    """The lists are nested calls with whole numbers, which Python reads too once the spelling is evened out."""
    text = re.sub(r"\b(\d\w*?)[uUlL]+\b", r"\1", text)
    text = re.sub(r"\b(?=[A-Za-z_])", "_", text).replace("::", ".")  # so that no name is a keyword
    try:
        tree = ast.parse(f"[{text}]", mode="eval").body
    except SyntaxError:
        raise BuildError("the kernel's ASCENDC_TPL_* lists must hold only names, numbers and macros") from None
    assert isinstance(tree, ast.List)
    return tree.elts


def _name(node: ast.expr) -> str:
    return "::".join(part.removeprefix("_") for part in ast.unparse(node).split("."))


def _entry(node: ast.expr) -> _Entry:
    if not isinstance(node, ast.Call) or not node.args:
        raise BuildError(f"{_name(node)} is not an entry of an ASCENDC_TPL_* list")
    kind = _name(node.func).removeprefix("ASCENDC_TPL_").rpartition("_")[0]
    return _Entry(kind, _name(node.args[0]), node.args[1:])


def _number(node: ast.expr) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATIONS:
        return _OPERATIONS[type(node.op)](_number(node.left), _number(node.right))
    if _name(node) in ("false", "true"):
        return int(_name(node) == "true")
    raise BuildError(f"{_name(node)} in an ASCENDC_TPL_* list must be a number or a macro, as for the vendor's build")


def _listed(items: list[ast.expr]) -> list[int]:
    """A plain list; or a count of ranges, their bounds, and then any single values."""
    form, *numbers = map(_number, items)
    if form == _LIST:
        return numbers
    bounds, singles = numbers[1 : 1 + 2 * numbers[0]], numbers[1 + 2 * numbers[0] :]
    ranges = [value for low, high in zip(bounds[::2], bounds[1::2], strict=False) for value in range(low, high + 1)]
    return ranges if form == _RANGE else ranges + singles


def _allows(entry: _Entry, value: int) -> bool:
    return value in (_listed(entry.values) if entry.kind == "UINT" else map(_number, entry.values))
