"""Read the declarations' annotations as C++ parameters and overloads."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import itertools
import re
import types
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from aicore_sim.calls.declare import CONSTANTS, ENUMS, STRUCTS, Spelling, camel_case
from aicore_sim.calls.parameters import Cpp
from aicore_sim.lowering.narrowing import Field, fields_of

_PLAIN = {bool: "bool", float: "float", str: "const char*"}
_TYPE_PARAMETER = re.compile(r"\b[A-Z]\b")


@dataclass(frozen=True)
class Parameter:
    """A function's parameter or result, or a struct's field."""

    name: str  # Python's
    cpp: Cpp
    type: str
    default: str
    is_field: bool  # it has a hardware field, and travels uncut
    has_fields: bool  # it is one, or a struct with some

    @property
    def spelling(self) -> str:
        return self.cpp.names[0] if self.cpp.names else camel_case(self.name)

    @property
    def is_deduced(self) -> bool:
        return bool(self.is_field or self.cpp.deduced)

    @property
    def is_type(self) -> bool:
        return bool(self.cpp.template and _TYPE_PARAMETER.fullmatch(self.type))


@dataclass(frozen=True)
class Overload:
    spelling: Spelling
    parameters: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    by_position: int  # this many of the sent parameters reach the target by position, and the rest by keyword

    @property
    def sent(self) -> list[Parameter]:
        return [each for each in self.parameters if not each.cpp.unused]


def overloads(spelling: Spelling) -> Iterator[Overload]:
    for signature in spelling.signatures():
        hints, name = typing.get_type_hints(signature, include_extras=True), spelling.names[0]
        hints |= spelling.options.get("retype", {})
        written = [each for each in inspect.signature(signature).parameters.values() if each.name != "self"]
        choices = [list(_alternatives(each.name, hints[each.name], each.default, name)) for each in written]
        endings = list(itertools.product(*_results(hints.get("return", type(None)), name)))
        for chosen, results in dict.fromkeys(itertools.product(itertools.product(*choices), endings)):
            pairs = [pair for pair in zip(written, chosen, strict=True) if not (pair[1] and pair[1].cpp.unused)]
            leading = itertools.takewhile(lambda pair: pair[1] and pair[0].kind != pair[0].KEYWORD_ONLY, pairs)
            yield Overload(spelling, tuple(filter(None, chosen)), tuple(filter(None, results)), len(list(leading)))


def members(kind: Any) -> list[Parameter]:
    """A struct's fields in C++."""
    hints = typing.get_type_hints(kind, include_extras=True)
    found = (
        next(_alternatives(each.name, hints[each.name], each.default, STRUCTS[kind].name))
        for each in dataclasses.fields(kind)
    )
    return list(filter(None, found))


def type_parameters(*parameters: Parameter) -> list[str]:
    return list(dict.fromkeys(name for each in parameters for name in _TYPE_PARAMETER.findall(each.type)))


def qualified(kind: type) -> str:
    declared = ENUMS.get(kind) or STRUCTS[kind]
    return f"{declared.namespace}::{declared.name}"


def literal(value: Any) -> str:
    """A Python value in C++, or "" if it has no such form."""
    if isinstance(value, enum.Enum):
        return f"{qualified(type(value))}::{value.name}"
    if isinstance(value, bool | int | float):
        return str(value).lower()
    if type(value) in STRUCTS:
        return "{" + ", ".join(literal(getattr(value, each.name)) or "{}" for each in members(type(value))) + "}"
    return ""


def _results(hint: Any, call: str) -> Iterator[list[Parameter | None]]:
    for number, part in enumerate(typing.get_args(hint) if typing.get_origin(hint) is tuple else [hint]):
        yield list(_alternatives(f"result{number}", part, None, call))


def _alternatives(
    name: str, hint: Any, default: Any, call: str, marks: tuple[Any, ...] = ()
) -> Iterator[Parameter | None]:
    """The C++ parameters that this annotation stands for. None leaves it out."""
    if typing.get_origin(hint) is typing.Annotated:
        hint, marks = hint.__origin__, (*hint.__metadata__, *marks)
    cpp = _merged(marks)
    if cpp.hidden or (hint is type(None) and not cpp.type):
        yield None
    elif not cpp.type and typing.get_origin(hint) in (typing.Union, types.UnionType):
        for member in typing.get_args(hint):
            yield from _alternatives(name, member, default, call, marks)
    else:
        kind, text = cpp.type or _type_of(hint, name, call), _default(default) if cpp.default is None else cpp.default
        kind, text = (each.replace("$Name", call).replace("$NAME", call.upper()) for each in (kind, text))
        is_field = any(isinstance(mark, Field) for mark in marks)
        yield Parameter(name, cpp, kind, text, is_field, is_field or (hint in STRUCTS and bool(fields_of(hint))))


def _merged(marks: tuple[Any, ...]) -> Cpp:
    given: Iterator[Mapping[str, Any]] = (vars(mark) for mark in marks if isinstance(mark, Cpp))
    return Cpp(**{name: value for mark in given for name, value in mark.items() if value is not None})


def _type_of(hint: Any, name: str, call: str) -> str:
    if hint in _PLAIN:
        return _PLAIN[hint]
    if hint in ENUMS:
        return qualified(hint)
    if hint in STRUCTS:
        arguments = type_parameters(*members(hint))
        return f"const {qualified(hint)}{'<' + ', '.join(arguments) + '>' if arguments else ''}&"
    raise TypeError(f"{call}: {name} has no C++ type; see aicore_sim.calls.parameters")


def _default(value: Any) -> str:
    named = (name for name, known in CONSTANTS.items() if known.value is value)
    return (next(named, "") if type(value) in STRUCTS else "") or literal(value)
