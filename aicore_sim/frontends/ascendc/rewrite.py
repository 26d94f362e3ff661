"""Turn preprocessed Ascend C into C++. Working after the preprocessor reaches macros and includes, and keeps lines."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from aicore_sim.frontends.ascendc import (
    chip_constants,
    liberties,
    narrowing,
    register_scopes,
    simt,
    unset_scalars,
    wrapping,
)
from aicore_sim.frontends.ascendc.sources import Sources
from aicore_sim.frontends.ascendc.syntax import Syntax, call_of, enclosing, name_node, whole_name
from aicore_sim.frontends.ascendc.table import generate
from aicore_sim.frontends.ascendc.text import GENERATED, IDENTIFIER, Edit, Unit, inserted, replaced

# Insertions at one offset keep the order of these. The first kind only serves checks.
_WATCHING = (unset_scalars, narrowing, wrapping)
_TRANSLATING = (chip_constants, simt, register_scopes, liberties)
ENTRY = "aicore_entry"
_OTHER_UNITS = re.compile(r"__mix__\s*\((?!\s*0\s*,\s*1\s*\))")  # left for the compiler to refuse


def watching_edits(unit: Unit) -> list[Edit]:
    return [edit for each in _WATCHING for edit in each.edits(unit)]


def rewrite(unit: Unit, declarations: str, extra: list[Edit], kernel: str | None, sources: Sources, arch: str) -> str:
    """``declarations`` go in after our own.

    For a ``kernel`` that is loaded alone, a main() that launches it replaces the source's own main() and launches.
    """
    syntax = unit.syntax
    kernels = {*syntax.kernels(), *(sources.kernel_parameters() if sources.units[1:] else ())}
    edits = [*_kernels(syntax), *extra, *_launches(syntax, has_host=kernel is None), *_arrays(syntax)]
    edits += _without_c_linkage(syntax, kernels)
    for each in _TRANSLATING:
        edits += each.edits(unit)
    if "aicore_printf" in unit.own_headers:
        names = syntax.tokens("printf", "PRINTF", "asc_printf")
        edits += [replaced(name, "aicore_printf") for name in names if name.type == "identifier"]
    main = ""
    if kernel is not None:
        entry_edits, main = _entry(syntax, kernel)
        edits += entry_edits
    keywords = (word for word in syntax.dialect if word[0].startswith(("__", "LAUNCH_BOUND")))
    edits += [(*word.span(), "") for word in keywords if not ("restrict" in word[0] or _OTHER_UNITS.match(word[0]))]
    wanted, overridden = _wanted(syntax), sources.library.names if sources.library else ()
    wanted -= set() if arch == "3510" else {"Reg", "MicroAPI"}
    types, calls = generate(wanted | set(IDENTIFIER.findall(unit.own_headers + declarations)), overridden)
    text = unit.edited(edits)
    generated = {"types": types, "calls": f"{calls}\n{declarations}"}
    for name, rows in generated.items():
        text = text.replace(f"\n#pragma aicore {name}\n", f'\n# 1 "{GENERATED}" 3\n{rows}\n')
    text = text.replace("((no_sanitize_thread))", "((no_sanitize_thread, no_sanitize_coverage))")
    return f'{text}\n# 1 "{GENERATED}" 3\n{main}\n'


def _wanted(syntax: Syntax) -> set[str]:
    """The names that the source uses. Leave out its own constants: toolkit versions differ in which they define."""
    variables = (node for node in syntax.top_level() if node.type == "declaration" and not _is_inner(syntax, node))
    declarators = (each for node in variables for each in node.children_by_field_name("declarator"))
    own = {syntax.name(each) for each in declarators if each.type == "init_declarator"}
    return syntax.words.keys() - {name for name in own if not _means_ours(syntax, name)}


def _is_inner(syntax: Syntax, declaration: Node) -> bool:
    """Whether it is in a namespace within AscendC, where it hides a name of ours and cannot clash with it."""
    return bool(re.match(r"AscendC::\w", syntax.namespace_of(declaration) or ""))


def _means_ours(syntax: Syntax, name: str) -> bool:
    return any(call_of(use) or syntax.text(whole_name(use)).startswith("AscendC") for use in syntax.tokens(name))


def _without_c_linkage(syntax: Syntax, kernels: Collection[str]) -> Iterator[Edit]:
    """With it, a kernel named abs or select would clash with the C library's function."""
    for keyword in syntax.tokens("extern"):
        linkage = keyword.parent
        body = linkage.child_by_field_name("body") if linkage and linkage.type == "linkage_specification" else None
        if body and syntax.name(body) in kernels:
            yield from (replaced(part, "") for part in (keyword, keyword.next_sibling) if part)


def _kernels(syntax: Syntax) -> Iterator[Edit]:
    modes = {syntax.token(word.end()): word[0].partition("(")[2] for word in syntax.dialect if "schedmode" in word[0]}
    declared = {
        syntax.name(enclosing(token, "function_definition", "declaration")): mode for token, mode in modes.items()
    }
    for kernel in syntax.marked("__global__"):
        if body := kernel.child_by_field_name("body"):
            mode = declared.get(syntax.name(kernel), "0)").removesuffix(")")
            yield inserted(body.start_byte + 1, f" ::aicore::enter_kernel({mode});")
    for place in syntax.uses("__global__"):
        yield place, place, "__attribute__((noinline, noclone)) "  # as AICORE_ENTRY


def _entry(syntax: Syntax, kernel: str) -> tuple[list[Edit], str]:
    """Edits, and a main() that launches the kernel. Users seldom think of its namespace as part of its name."""
    edits = [replaced(name, "aicore_unused_main") for name in syntax.tokens("main") if name.type == "identifier"]
    plain, *arguments = kernel.split("<")
    found = syntax.kernels().get(plain.strip())
    address = f"&::{found.namespace if found else ''}{kernel}"
    if found and not arguments and not found.template_parameters:  # its type tells it from a function like floor
        pointer = f"void (*const {ENTRY})({', '.join(syntax.parameter_types(found.node))})"
        edits.append(inserted(found.node.end_byte, f" constexpr {pointer} = {kernel};"))
        address = f"::{found.namespace}{ENTRY}"
    return edits, f"int main() {{ return ::aicore::drive({address}); }}"


def _launches(syntax: Syntax, has_host: bool) -> Iterator[Edit]:
    for brackets in (word for word in syntax.dialect if word[0].startswith("<<<")):
        arguments = syntax.token(brackets.end()).parent
        call = arguments.parent if arguments else None
        if not call or call.type != "call_expression":
            continue
        if not has_host:
            yield replaced(call, "void()")
            continue
        name = syntax.name(call.child_by_field_name("function")) or "kernel"
        yield inserted(call.start_byte, f'::aicore::launcher("{name}", [&](auto&... aicore_arguments) {{ ')
        yield brackets.start(), brackets.start() + 3, "(aicore_arguments...); }, "
        yield brackets.end() - 3, brackets.end(), ")"


def _arrays(syntax: Syntax) -> Iterator[Edit]:
    """``__ubuf__ T name[n];`` becomes a reference to a place in UB."""
    upwards = int(not syntax.uses("LocalTensor", "TPipe"))  # which take their room from the bottom
    for place in syntax.uses("__ubuf__"):
        first = syntax.token(place)
        statement = enclosing(first, "declaration", "parameter_declaration", "field_declaration", "type_descriptor")
        if not statement or statement.type != "declaration":
            continue
        kind = syntax.text(statement.child_by_field_name("type"))
        arrays = [(each, name_node(each)) for each in statement.children_by_field_name("declarator")]
        if not all(each.type == "array_declarator" for each, _ in arrays):
            continue
        made = []
        for array, name in arrays:
            shape = " ".join(syntax.text(array).removeprefix(syntax.text(name)).split())
            if syntax.uses("extern", inside=statement):  # the dynamic part of UB
                made.append(f"{kind}* const {syntax.text(name)} = reinterpret_cast<{kind}*>(::aicore::UB_BASE);")
            else:
                made.append(
                    f"static thread_local auto& {syntax.text(name)} = ::aicore::static_array<{kind}{shape}>({upwards});"
                )
        yield replaced(statement, " ".join(made))
