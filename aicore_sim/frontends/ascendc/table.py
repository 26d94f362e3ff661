"""Collect the declarations and the pieces of hand-written C++, and write those that a source mentions."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from aicore_sim import asc, calls, library  # noqa: F401 (asc declares a few calls itself)
from aicore_sim.calls import declare
from aicore_sim.frontends.ascendc import api, generator
from aicore_sim.frontends.ascendc.signatures import Overload, overloads
from aicore_sim.frontends.ascendc.text import IDENTIFIER, INCLUDE

_PIECE = re.compile(r"^// Defines( globally)?: ([\w ]+)\n(.*?)(?=^// Defines|\Z)", re.M | re.S)
_COMMENT = re.compile(r"(?:^| )// .*", re.M)


class _Piece(NamedTuple):
    names: set[str]
    section: str  # "types", "calls", or "" for one that goes before or after the calls
    home: str  # the module or file that it comes from
    text: Callable[[], str]
    scope: str = ""  # a namespace within AscendC, which the source must mention as well


def _modules(package: ModuleType) -> list[ModuleType]:
    return [
        importlib.import_module(each.name) for each in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]


@functools.cache
def load_chapters() -> None:
    """Importing a chapter declares its calls. `asc` leaves out those that only C++ has."""
    _modules(calls)
    _modules(library)


@functools.cache
def hooks() -> dict[str, Callable[..., Any]]:
    return {key: hook for module in _modules(api) for key, hook in getattr(module, "HOOKS", {}).items()}


@functools.cache
def names() -> frozenset[str]:
    """Every function, struct and constant that we can declare."""
    return frozenset(name for piece in _pieces() if piece.section != "types" for name in piece.names)


def handwritten_functions() -> set[str]:
    """Those that the pieces define for kernels to call."""
    pieces = (each for each in _pieces() if each.home.endswith(".h") and "namespace aicore" not in each.text())
    return {
        name for each in pieces for name in each.names if re.search(rf"(?<!explicit)(?<=[\w>]) {name}\(", each.text())
    }


@functools.cache
def _spellings() -> list[declare.Spelling]:
    """A cached build holds their numbers, so the order must not depend on which module was imported first."""
    load_chapters()
    found = (spelling for declaration in declare.CALLS.values() for spelling in declaration.spellings)
    return sorted(found, key=lambda each: (each.namespace, each.names, each.target.__module__))


@functools.cache
def _overloads(spelling: int) -> list[Overload]:
    return list(overloads(_spellings()[spelling]))


def overload_at(key: str) -> Overload:
    _, spelling, number = key.split("@")
    return _overloads(int(spelling))[int(number)]


def takes_fields(name: str) -> bool:
    """Whether a basic call of this name has a narrow hardware field among its parameters, or in a struct of them."""
    forms = (each for number in _basic_spellings().get(name, ()) for each in _overloads(number))
    return any(each.has_fields for form in forms for each in form.parameters)


def overloads_named(name: str) -> str:
    """The C++ of all that ``AscendC`` has under this name."""
    return "\n".join(_functions(name, number) for number in _basic_spellings().get(name, ()))


@functools.cache
def _basic_spellings() -> dict[str, list[int]]:
    found = defaultdict(list)
    for number, spelling in enumerate(_spellings()):
        for name in spelling.names if spelling.namespace == "AscendC" else ():
            found[name].append(number)
    return dict(found)


def _functions(name: str, spelling: int) -> str:
    found = enumerate(_overloads(spelling))
    return "\n".join(generator.function(name, f"{name}@{spelling}@{number}", each) for number, each in found)


@functools.cache
def _pieces() -> list[_Piece]:
    return list(_find_pieces(_spellings()))


def _find_pieces(spellings: list[declare.Spelling]) -> Iterator[_Piece]:
    for kind, enumeration in declare.ENUMS.items():
        yield _Piece({enumeration.name}, "types", kind.__module__, partial(generator.enumeration, enumeration))
    for kind, struct in declare.STRUCTS.items():
        yield _Piece({struct.name}, "", kind.__module__, partial(generator.struct, struct))
    for name, constant in declare.CONSTANTS.items():
        yield _Piece({name}, "", constant.module, partial(generator.constant, name))
    for path in sorted((INCLUDE / "aicore" / "pieces").glob("*.h")):
        for is_global, defined, text in _PIECE.findall(path.read_text(encoding="utf-8")):
            write = partial(generator.within, "" if is_global else "AscendC", _COMMENT.sub("", text))
            yield _Piece(set(defined.split()), "", path.name, write)
    for number, spelling in enumerate(spellings):
        home, scope = spelling.target.__module__, spelling.namespace.partition("::")[2]
        yield from (_Piece({name}, "calls", home, partial(_functions, name, number), scope) for name in spelling.names)


def generate(mentioned: set[str], overridden: Collection[str] = ()) -> tuple[str, str]:
    """The C++ for ``#pragma aicore types`` and ``calls``. Leaving out what is not used keeps builds quick.

    Our stand-ins for the high-level library give way where the user's own headers define an ``overridden`` name.
    """
    mentioned, overridden = {"", *mentioned}, set(overridden)
    pieces = [each for each in _pieces() if not ("library" in each.home and each.names & overridden)]
    # What is built on a struct that gives way must go too, as theirs is declared after it.
    lost = overridden & {struct.name for kind, struct in declare.STRUCTS.items() if "library" in kind.__module__}
    texts: dict[int, str] = {}
    while fresh := [
        n for n, each in enumerate(pieces) if n not in texts and each.scope in mentioned and each.names & mentioned
    ]:
        for number in fresh:
            texts[number] = pieces[number].text()
            if lost and "library" in pieces[number].home and not lost.isdisjoint(IDENTIFIER.findall(texts[number])):
                texts[number] = ""
            mentioned.update(IDENTIFIER.findall(texts[number]))
    types, called = ([n for n in sorted(texts) if pieces[n].section == section] for section in ("types", "calls"))
    others = {n: pieces[n].names for n in sorted(texts) if not pieces[n].section}
    early, late = _before_and_after_calls(others, texts, {name for n in called for name in pieces[n].names})
    return "\n".join(texts[n] for n in types), "\n".join([*early, *(texts[n] for n in called), *late])


def _before_and_after_calls(
    declared: dict[int, set[str]], texts: dict[int, str], called: set[str]
) -> tuple[list[str], list[str]]:
    """Order structs and code so that each follows what it uses; code that makes a call follows the calls."""
    early: list[str] = []
    late: list[str] = []
    is_late: dict[int, bool] = {}

    def place(number: int) -> bool:
        if number not in is_late:
            is_late[number] = False
            used = set(IDENTIFIER.findall(texts[number])) - declared[number]
            needs = [place(other) for other, names in declared.items() if names & used]
            calls = set(re.findall(r"\b(\w+)\s*[(<]", texts[number])) - declared[number]
            is_late[number] = any(needs) or bool(calls & called)
            (late if is_late[number] else early).append(texts[number])
        return is_late[number]

    for number in declared:
        place(number)
    return early, late
