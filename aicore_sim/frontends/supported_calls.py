"""The API reference, read from the declarations. `python -m aicore_sim.frontends.supported_calls` prints it."""

from __future__ import annotations

import inspect
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from types import ModuleType

from aicore_sim import asc
from aicore_sim.calls import casts
from aicore_sim.calls.declare import CALLS, Declaration, Function, forms_of
from aicore_sim.frontends.ascendc.table import handwritten_functions, load_chapters
from aicore_sim.isa.dtypes import INTEGERS, DataType
from aicore_sim.lowering.legality import Operands, Takes
from aicore_sim.lowering.moves import MOVABLE

_INTRODUCTION = """\
# Supported calls

Each call here has values, timing and checks. Any other is refused by name, as `unsupported`. The cube unit, SIMT and
communication between chips are not modelled. Python names are under `asc.`, and follow [pyasc](pyasc.md); `help()`
gives every form of each. [Ascend C](ascend-c.md) names are under `AscendC::`, the current one first.

The columns 2201 (910B) and 3510 (950PR) give the element types that the vendor's manual and headers allow. Where those
two disagree, the table takes the wider. A type marked `*` has only the form with a count, and `f16>f32` is a source's
and a destination's. Anything else is an `unsupported` error that names the alternative. The run goes on after it if the
simulator can compute the call. "In place" says whether dst may coincide exactly with a source, and "chained" that each
repeat may also read through src1 what the one before it wrote.

This page is generated: `python -m aicore_sim.frontends.supported_calls > docs/supported-calls.md`."""
_PARTS: dict[str, tuple[ModuleType, str]] = {
    "Basic API": (asc, ""),
    "Register API": (asc.reg, "Arch 3510 only. Python names are under `asc.reg.`, and Ascend C's under `Reg::`."),
    "Library": (asc.adv, "Python names are under `asc.adv.`. The host's scratch-size and tiling functions come too."),
}
_GROUPS = {"any": MOVABLE, "ints": INTEGERS}


def declarations(module: ModuleType) -> dict[str, Declaration]:
    """The module's declared functions, and those of its classes, by their Python names."""
    load_chapters()
    found: dict[Function, str] = {}
    public = getattr(module, "__all__", None) or [name for name in vars(module) if name[0] != "_"]
    for name, item in vars(module).items():
        members = inspect.getmembers(item, inspect.isfunction) if isinstance(item, type) else [("", item)]
        for member, function in members if name in public else ():
            if (
                inspect.isfunction(function)
                and function in CALLS
                and (function not in found or name == function.__name__)
            ):
                found[function] = f"{name}.{member}".rstrip(".")
    return {name: CALLS[function] for function, name in found.items()}


def spellings(declaration: Declaration) -> list[str]:
    return list(
        dict.fromkeys(name for each in declaration.spellings if each.namespace != "aicore" for name in each.names)
    )


def _chapter(name: str, function: Function) -> str:
    """The first line of the module that exports it: a call of a family is made elsewhere."""
    loaded = (module for path, module in sorted(sys.modules.items()) if re.match(r"aicore_sim\.calls\.", path))
    homes = (each for each in loaded if name in getattr(each, "__all__", ()) and getattr(each, name) is function)
    text = next(homes, sys.modules[function.__module__]).__doc__ or ""
    return re.split(r"[.:]\s", f"{text} ")[0].replace("\n", " ").replace("``", "`")


def _short(operands: Operands) -> str:
    if isinstance(operands, tuple):
        return ">".join(map(_short, operands))
    return re.sub(r"(?<=[a-z])(?:loat|int|nt|omplex)(?=\d)", "", operands.name)


def _types(legal: Set[Operands], count_only: Set[DataType]) -> str:
    words: list[str] = []
    left = set(legal)
    for word, group in _GROUPS.items():
        if group <= left and not group & count_only:
            words, left = [*words, word], left - group
    starred = {each: bool(count_only & {*(each if isinstance(each, tuple) else [each])}) for each in left}
    ordered = sorted(left, key=lambda each: (starred[each], isinstance(each, tuple), len(_short(each)), _short(each)))
    return " ".join([*words, *(_short(each) + "\\*" * starred[each] for each in ordered)]) or "no"


def _legality(name: str, takes: Takes | None) -> list[str]:
    if takes is None or name == "cast":
        return ["" if takes is None else "[below](#casts)"] * 2
    return [_types(takes.on(arch), takes.count_only) for arch in casts.MODES]


def _row(name: str, declaration: Declaration) -> list[str]:
    forms = forms_of(declaration.function)
    parameters = [each for each in inspect.signature(forms[0]).parameters.values() if each.name != "self"]
    first = [each.name for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD]
    needed = ", ".join(first + ["..."] * (len(first) < len(parameters) or len(forms) > 1))
    names, takes = spellings(declaration), declaration.takes
    shown = [f"`{each}`" for each in names if not each.startswith("asc_")]
    in_c = sorted((each for each in names if each.startswith("asc_")), key=lambda each: (len(each), each))
    shown += [f"`{in_c[0]}`" + f" and {len(in_c) - 1} more" * (len(in_c) > 1)] if in_c else []
    summary, in_place = declaration.summary.replace("``", "`"), takes.overlap.value if takes and takes.overlap else ""
    return [f"`{name}({needed})`", ", ".join(shown), summary, *_legality(name, takes), in_place]


def _table(head: list[str], rows: list[list[str]]) -> str:
    """Columns that are empty throughout are left out."""
    used = [place for place in range(len(head)) if any(row[place] for row in rows)]
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(line[place].replace("|", "\\|") for place in used) + " |" for line in lines)


def _casts() -> Iterator[str]:
    def modes(arch: str, pair: tuple[DataType, DataType]) -> str:
        return " ".join(mode.name.removeprefix("CAST_") for mode in sorted(casts.MODES[arch].get(pair, ()))) or "no"

    grouped: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for pair in casts.MODES["3510"]:
        grouped[tuple(modes(arch, pair) for arch in casts.MODES)].append(_short(pair))
    yield "### Casts"
    yield "The round modes of each pair. Casts of f64 have only the form with a count."
    yield _table(["Pairs", *casts.MODES], [[" ".join(pairs), *both] for both, pairs in grouped.items()])


def _listed(label: str, names: Iterable[str]) -> Iterator[str]:
    if quoted := ", ".join(f"`{name}`" for name in sorted(set(names))):
        yield textwrap.fill(f"{label}: {quoted}.", 120)


def _part(title: str, module: ModuleType, remark: str) -> Iterator[str]:
    yield from filter(None, (f"## {title}", remark))
    chapters: dict[str, list[list[str]]] = defaultdict(list)
    for name, declaration in sorted(declarations(module).items()):
        chapters["" if module is asc.adv else f"### {_chapter(name, declaration.function)}"].append(
            _row(name, declaration)
        )
    for chapter, rows in sorted(chapters.items()):
        yield from filter(
            None, (chapter, _table(["Python", "Ascend C", "What it does", *casts.MODES, "In place"], rows))
        )
    if module is asc:
        yield from _casts()


def page() -> str:
    parts = [text for title, (module, remark) in _PARTS.items() for text in _part(title, module, remark)]
    public = {
        name for module, _ in _PARTS.values() for each in declarations(module).values() for name in spellings(each)
    }
    alone = {*(name for each in CALLS.values() for name in spellings(each)), *handwritten_functions()} - public
    in_c = {name for name in alone if name.startswith("asc_")}
    sizes = {name for name in alone if re.search("TmpSize|FactorSize|Tiling", name)}
    ending = [
        "## Ascend C only",
        *_listed("Calls", alone - in_c - sizes),
        *_listed("C API", in_c),
    ]
    return "\n\n".join([_INTRODUCTION, *parts, *ending]) + "\n"


if __name__ == "__main__":
    print(page(), end="")
