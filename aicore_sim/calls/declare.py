"""Declare a call, a parameter struct, an enum or a constant, once for both languages.

The declared function is the Python API, unwrapped. The C++ overloads, the names in findings and the reference page
are all read from here.
"""

from __future__ import annotations

import enum
import inspect
import re
import sys
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from types import SimpleNamespace
from typing import Any, TypedDict, TypeVar, Unpack

from aicore_sim.lowering.legality import Takes, listed

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)
_T = TypeVar("_T")


class Options(TypedDict, total=False):
    """How a spelling departs from the usual."""

    forms: Sequence[Any]  # in place of the function's own signature: stubs, or protocols with overloads of __call__
    retype: Mapping[str, Any]  # annotations that replace those of the forms, by parameter
    namespace: str  # "AscendC" by default; "" is the global one
    template: Sequence[str]  # the order of template parameters; by default the types, and then the values
    type_defaults: Mapping[str, str]  # P and Q are placeholders, void by default
    fixed: Mapping[str, Any]  # keyword arguments that this spelling always gives
    sender: str  # the C++ function that takes the key and the arguments, in place of ours


@dataclass(frozen=True)
class Spelling:
    """C++ names that share their overloads, and the function that these reach."""

    names: tuple[str, ...]
    target: Function
    options: Options

    @property
    def namespace(self) -> str:
        return self.options.get("namespace", "AscendC")

    def signatures(self) -> list[Function]:
        return [signature for form in self.options.get("forms", [self.target]) for signature in forms_of(form)]


@dataclass
class Declaration:
    function: Function  # one whose name is private exists only in C++
    summary: str
    takes: Takes | None
    spellings: list[Spelling] = field(default_factory=list)


@dataclass(frozen=True)
class Struct:
    kind: type
    name: str
    namespace: str
    required: int | None
    members: str


@dataclass(frozen=True)
class Enumeration:
    kind: type[enum.IntEnum]
    name: str
    namespace: str
    more: Mapping[str, int]
    scoped: bool


@dataclass(frozen=True)
class Constant:
    value: Any
    cpp_type: str
    module: str


CALLS: dict[Function, Declaration] = {}
STRUCTS: dict[type, Struct] = {}
ENUMS: dict[type, Enumeration] = {}
CONSTANTS: dict[str, Constant] = {}


def call(*names: str, takes: Takes | None = None, **options: Unpack[Options]) -> Callable[[_F], _F]:
    """Declare a call under its Ascend C names, the current one first. With none, it is Python's alone.

    Its C++ overloads are those of its ``typing.overload`` stubs, or else of its own signature.
    """

    def declare(function: _F) -> _F:
        text = inspect.cleandoc(function.__doc__ or "")
        CALLS[function] = Declaration(function, " ".join(text.partition("\n\n")[0].split()), takes)
        if names:
            spell(function, *names, **options)
        function.__doc__ = "\n\n".join(filter(None, [text, "\n".join(_facts(function, names, takes))]))
        return function

    return declare


def spell(function: Function, *names: str, **options: Unpack[Options]) -> None:
    """Give a declared call further C++ names or overloads."""
    CALLS[function].spellings.append(Spelling(names, function, options))


def adapter(function: Function, *names: str, **options: Unpack[Options]) -> Callable[[_F], _F]:
    """The same, where C++ arranges the arguments in its own way: it reaches the decorated function instead."""

    def declare(target: _F) -> _F:
        CALLS[function].spellings.append(Spelling(names, target, options))
        return target

    return declare


def struct(
    name: str = "", *, required: int | None = 2, members: str = "", namespace: str = "AscendC"
) -> Callable[[type[_T]], type[_T]]:
    """Declare a dataclass as a parameter struct.

    Its constructor has defaults after the first ``required`` fields; None makes it an aggregate. ``members`` declares
    further members that only C++ has.
    """

    def declare(kind: type[_T]) -> type[_T]:
        STRUCTS[kind] = Struct(kind, name or kind.__name__, namespace, required, members)
        return kind

    return declare


def enumeration(
    kind: type[enum.IntEnum], name: str = "", *, namespace: str = "AscendC", scoped: bool = True, **more: int
) -> None:
    """Declare an enum. ``more`` are members that only C++ has: aliases, or values that are refused by name."""
    ENUMS[kind] = Enumeration(kind, name or kind.__name__, namespace, more, scoped)


def constant(name: str, value: _T, cpp_type: str = "") -> _T:
    """Declare a constant in ``AscendC``. A parameter whose default is this very struct names it in C++."""
    CONSTANTS[name] = Constant(value, cpp_type, sys._getframe(1).f_globals["__name__"])
    return value


def camel_case(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name.lstrip("_"))


def ascendc_names() -> dict[str, str]:
    """What an Ascend C kernel calls each Python name: of a call, or of a struct's field."""
    names = {each.name: camel_case(each.name) for kind in STRUCTS if is_dataclass(kind) for each in fields(kind)}
    names["is_set_mask"] = "isSetMask"
    for namespace in ("AscendC::Reg", "AscendC"):  # where both have a name, the basic call keeps it
        for function, declaration in CALLS.items():
            if declaration.spellings and declaration.spellings[0].namespace == namespace:
                names[function.__name__] = declaration.spellings[0].names[0]
    return names


def _facts(function: Function, names: Sequence[str], takes: Takes | None) -> list[str]:
    codes = [form.__code__ for form in typing.get_overloads(function)]
    forms = (", ".join(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) for code in codes)
    facts = [f"Form: {function.__name__}({form})" for form in dict.fromkeys(forms)]
    facts += [f"Ascend C: {', '.join(names)}."] if names else []
    if takes is not None:
        facts += [f"Arch {arch}: {listed(takes.on(arch)) or 'not available'}." for arch in ("2201", "3510")]
        if count_only := takes.count_only & takes.on_3510:
            facts.append(f"Only with a count: {listed(count_only)}.")
    return facts


def forms_of(form: Any) -> Sequence[Function]:
    """The overloads of a function, or of a protocol's ``__call__``."""
    if not isinstance(form, type):
        stubs = typing.get_overloads(form)
        return stubs if stubs and form not in stubs else [form]
    method: Any = SimpleNamespace(__module__=form.__module__, __qualname__=f"{form.__qualname__}.__call__")
    return typing.get_overloads(method) or [form.__call__]
