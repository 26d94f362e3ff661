"""The high-level library's host side, such as SoftMaxTilingFunc, for an operator's host code (include/library.h)."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, cast

from aicore_sim.asc import adv  # noqa: F401  (importing the library declares its calls)
from aicore_sim.calls.declare import CALLS, ENUMS, STRUCTS, Struct
from aicore_sim.frontends.ascendc import decoding, generator
from aicore_sim.frontends.ascendc.link import encode
from aicore_sim.frontends.ascendc.signatures import Overload, bound, overloads
from aicore_sim.frontends.ascendc.text import IDENTIFIER

_FUNCTION = re.compile(r"Get\w+(?:TmpSize|TmpBufferFactorSize|Till?ingInfo)|\w+TilingFunc|IsBasicBlockIn\w+")


def declarations(code: str, arch: str) -> str:
    """C++ for those of its functions and tiling records that this code mentions, and for the types that they take."""
    mentioned = set(IDENTIFIER.findall(code))
    functions = [
        generator.function(name, f"{name}:{number}", overload)
        for name in sorted(filter(_FUNCTION.fullmatch, mentioned))
        for number, overload in enumerate(_overloads_of(name))
    ]
    records = sorted(
        each.name for each in _library_structs() if each.name.endswith("Tiling") and each.name in mentioned
    )
    needed = {*records, *IDENTIFIER.findall(" ".join(functions))}
    structs = [generator.struct(each) for each in _library_structs() if each.name in needed]
    needed.update(IDENTIFIER.findall(" ".join(structs)))
    enums = sorted(generator.enumeration(each) for each in ENUMS.values() if each.name in needed)
    usings = "".join(f"using AscendC::{name};" for name in records)
    aliases = [generator.within(scope, usings) for scope in ("", "optiling", "AscendC::tiling") if usings]
    text = "\n".join([*enums, *structs, *functions, *aliases])
    return text.replace("ON_REGISTERS", f"({arch} == 3510)")  # a constant of the kernel's headers


def answer(tokens: list[str], words: list[int]) -> bytes:
    """These calls name no tensor, so they need no link to a core."""
    name, _, number = tokens[0].partition(":")
    target = bound(_overloads_of(name)[int(number)])
    hooks: dict[str, Callable[..., Any]] = {tokens[0]: lambda _link, *arguments: target(*arguments)}
    return encode(decoding.action(tokens, hooks)(cast(Any, None), iter(words).__next__))


@functools.cache
def _overloads_of(name: str) -> list[Overload]:
    """A cached build holds their numbers, so the order must not depend on which module was imported first."""
    spellings = [each for declaration in CALLS.values() for each in declaration.spellings if name in each.names]
    return [form for each in sorted(spellings, key=lambda each: each.target.__module__) for form in overloads(each)]


def _library_structs() -> list[Struct]:
    return sorted(
        (each for kind, each in STRUCTS.items() if ".library." in kind.__module__), key=lambda each: each.name
    )
