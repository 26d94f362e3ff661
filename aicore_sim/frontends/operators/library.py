"""The high-level library's host side, such as SoftMaxTilingFunc, for an operator's host code (include/library.h)."""

from __future__ import annotations

import re
from typing import Any, cast

from aicore_sim.calls.declare import ENUMS, STRUCTS
from aicore_sim.frontends.ascendc import decoding, generator, table
from aicore_sim.frontends.ascendc.link import encode
from aicore_sim.frontends.ascendc.text import IDENTIFIER

_FUNCTION = re.compile(r"Get\w+(?:TmpSize|TmpBufferFactorSize|Till?ingInfo)|\w+TilingFunc|IsBasicBlockIn\w+")


def declarations(code: str, arch: str) -> str:
    """C++ for those of its functions and tiling records that this code mentions, and for the types that they take."""
    table.load_chapters()
    mentioned = set(IDENTIFIER.findall(code))
    functions = list(filter(None, map(table.overloads_named, sorted(filter(_FUNCTION.fullmatch, mentioned)))))
    known = {each.name: each for kind, each in STRUCTS.items() if ".library." in kind.__module__}
    records = sorted(name for name in mentioned & known.keys() if name.endswith("Tiling"))
    needed = {*records, *IDENTIFIER.findall(" ".join(functions))}
    structs = [generator.struct(known[name]) for name in sorted(needed & known.keys())]
    needed.update(IDENTIFIER.findall(" ".join(structs)))
    enums = sorted(generator.enumeration(each) for each in ENUMS.values() if each.name in needed)
    usings = "".join(f"using AscendC::{name};" for name in records)
    aliases = [generator.within(scope, usings) for scope in ("", "optiling", "AscendC::tiling") if usings]
    text = "\n".join([*enums, *structs, *functions, *aliases])
    return text.replace("ON_REGISTERS", f"({arch} == 3510)")  # a constant of the kernel's headers


def answer(tokens: list[str], words: list[int]) -> bytes:
    """These calls name no tensor, so they need no link to a core."""
    return encode(decoding.action(tokens, {})(cast(Any, None), iter(words).__next__))
