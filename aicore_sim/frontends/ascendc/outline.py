"""What must be known of a kernel's preprocessed source before it can be built."""

from __future__ import annotations

import contextlib
from pathlib import Path

import msgspec

from aicore_sim.frontends.ascendc import cache, tiling
from aicore_sim.frontends.ascendc.build import Recipe, preprocess
from aicore_sim.frontends.ascendc.syntax import whole_name
from aicore_sim.frontends.ascendc.text import Unit


class Outline(msgspec.Struct):
    kernels: dict[str, list[str]]  # each one's parameter names
    open_types: list[str]  # DTYPE_* names that nothing defines or declares
    tiling_keys: list[str]
    lacks_tiling_struct: bool
    registers_tiling_struct: bool
    structs: dict[str, str]  # those that it defines, each with its namespace prefix
    template_lists: dict[str, str]  # the arguments of ASCENDC_TPL_ARGS_DECL and ASCENDC_TPL_SEL


def outline_of(recipe: Recipe) -> Outline:
    name = f"{recipe.key()}.json"
    if found := cache.find(name):
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(found.read_bytes(), type=Outline)
    outline = _read(Unit(preprocess(recipe)[0]))
    with cache.scratch() as scratch:
        Path(scratch, name).write_bytes(msgspec.json.encode(outline))
        cache.keep(Path(scratch, name), name)
    return outline


def _read(unit: Unit) -> Outline:
    syntax = unit.syntax
    types = [name for name in syntax.words if name.startswith("DTYPE_") and not tiling.is_declared(syntax, name)]
    lists = {}
    for name in ("declared", "selected"):
        for marker in syntax.tokens(f"aicore_{name}"):  # macros.h puts the list in the next string
            opening = unit.text.index('"', marker.end_byte) + 1
            lists[name] = unit.text[opening : unit.text.index('"', opening)]
    return Outline(
        {name: kernel.parameters for name, kernel in syntax.kernels().items()},
        sorted(
            name for name in types if any(whole_name(use).start_byte == use.start_byte for use in syntax.tokens(name))
        ),
        tiling.keys_tested(syntax),
        tiling.lacks_struct(syntax),
        tiling.registers_struct(syntax),
        {syntax.name(struct): syntax.namespace_of(struct) or "" for struct in tiling.defined_structs(syntax)},
        lists,
    )
