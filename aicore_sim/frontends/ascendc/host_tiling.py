"""The tiling structs that an operator declares on its host side, from which the vendor's build makes the kernel's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.ascendc.text import without_comments
from aicore_sim.frontends.inputs import note_files

Structs = Mapping[str, Mapping[str, str]]
"""By each struct's name: the C++ type of each field, or of its elements."""

NUMBER_TYPE = re.compile(r"u?int(8|16|32|64)_t|size_t|int|bool|float|double")
_STRUCT = re.compile(r"\bBEGIN_TILING_DATA_DEF\s*\(\s*(\w+)\s*\)(.*?)\bEND_TILING_DATA_DEF", re.S)
_FIELD = re.compile(r"\bTILING_DATA_FIELD_DEF\w*\s*\(\s*(\w+)\s*,(?:[^,;]*?,)??\s*(\w+)\s*\)")


def host_structs(kernel: Path) -> Structs:
    """Those in the headers of the op_host folder beside the kernel's op_kernel folder."""
    folder = next((parent.with_name("op_host") for parent in kernel.parents if parent.name == "op_kernel"), None)
    structs = {}
    for header in sorted(folder.rglob("*.h")) if folder else ():
        try:
            content = header.read_bytes()
        except OSError:  # such as a broken link; the kernel does not include it, so it need not stop the build
            continue
        for name, body in _STRUCT.findall(without_comments(decode_text(content))):
            structs[name] = {field: kind for kind, field in _FIELD.findall(body)}
            note_files({header: content})
    return structs


def field_types(structs: Structs, given: Iterable[str]) -> Mapping[str, str]:
    """The smallest struct that has all these fields."""
    return min((fields for fields in structs.values() if set(given) <= fields.keys()), key=len, default={})


def number_fields(structs: Structs) -> dict[str, str]:
    return {name: kind for fields in structs.values() for name, kind in fields.items() if NUMBER_TYPE.fullmatch(kind)}
