"""Turn preprocessed Ascend C into C++. Working after the preprocessor reaches macros and includes, and keeps lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from aicore_sim.frontends.ascendc.api import reg_calls
from aicore_sim.frontends.ascendc.table import generate
from aicore_sim.frontends.ascendc.text import GENERATED, IDENTIFIER, Unit, closing

Edit = tuple[int, int, str]  # replace start:stop by the text

_LONGEST_NAME = 2000
_UNROLL = re.compile(r"#pragma\s+(?:clang loop\s+)?(no)?unroll(?:_count)?\b([^\n]*)\s*(?=\bfor\b)")
_KEYWORDS = re.compile(r"\b(?:__global__|__simd_vf__|__simd_callee__|__ubuf__|__mix__\s*\(\s*0\s*,\s*1\s*\))")
_CONFIG = re.compile(
    r"\b(?:static\s+constexpr|constexpr\s+static)\s+(?:const\s+)?[\w:]*(?:Trait|Config|SpecificMode)\s+"
    r"(?P<name>\w+)\s*(?=[={;])"
)
_OPENING_OR_END = re.compile(r"[({;]")
_QUALIFIED_NUMBER = re.compile(r"\b(?:\w+::)+(?=\s*\d)")  # from ge::DT_FLOAT, as DT_FLOAT is a macro
_UB_ARRAY = re.compile(r"\b(?:(extern|static)\s+)?__ubuf__\s+([\w:<> ]+?)\s+(\w+)\s*((?:\[[^;\]]*\]\s*)+);")


def rewrite(unit: Unit, macros: Mapping[str, str], declarations: str, extra: list[Edit], *, has_host: bool) -> str:
    """``macros`` serve pragmas, which the preprocessor leaves alone. ``declarations`` go in after our own.

    For a kernel that is loaded alone, the source's own main() and launches are set aside.
    """
    code = unit.code
    edits = [*extra, *_launches(code, has_host), *_register_functions(code, macros), *_arrays(code)]
    edits += _static_constants(code)
    edits += [(*scope.span(), "") for scope in _QUALIFIED_NUMBER.finditer(code)]
    # With C linkage, a kernel named abs or select would clash with the C library's function.
    edits += [(*linkage.span(), "") for linkage in re.finditer(r"\bextern {5,}(?=__global__)", code)]
    if not has_host:
        mains = re.finditer(r"\bint(?:32_t)?\s+(main)\s*\(", code)
        edits += [(*main.span(1), "aicore_unused_main") for main in mains]
    if "aicore_printf" in unit.own_headers:
        names = re.finditer(r"(?<![.>\w])(?:printf|PRINTF|asc_printf)\b(?=\s*[(;])", code)
        edits += [(*name.span(), "aicore_printf") for name in names]
    edits += [(*word.span(), "") for word in _KEYWORDS.finditer(code)]
    wanted = _wanted(code)
    types, calls = generate(wanted | set(IDENTIFIER.findall(unit.own_headers + declarations)))
    text = unit.unfold(_apply(unit.text, edits))
    generated = {"types": types, "calls": f"{calls}\n{declarations}", "registers": reg_calls.declarations(wanted)}
    for name, rows in generated.items():
        text = text.replace(f"\n#pragma aicore {name}\n", f'\n# 1 "{GENERATED}" 3\n{rows}\n')
    return text


def _wanted(code: str) -> set[str]:
    """The names that the source uses. Leave out its own constants: toolkit versions differ in which they define."""
    own = set(re.findall(r"\bconst(?:expr)?\s+[\w:]+\s+(\w+)\s*=", code)) - set(re.findall(r"AscendC::(\w+)", code))
    return set(IDENTIFIER.findall(code)) - own


def _apply(text: str, edits: list[Edit]) -> str:
    """An edit inside an earlier one is dropped. Each keeps the line ends and file marks that it covers."""
    parts = []
    done = 0
    for start, stop, new in sorted(edits, key=lambda edit: (edit[0], edit[1] > edit[0], -edit[1])):
        if start >= done:
            lines = text[start:stop].split("\n")[1:]
            parts += [
                text[done:start],
                new,
                *(f"\n{line if line.startswith(('# ', Unit.FOLD)) else ''}" for line in lines),
            ]
            done = stop
    return "".join([*parts, text[done:]])


def _launches(code: str, has_host: bool) -> Iterator[Edit]:
    for match in re.finditer(r"(?<!operator)<<<([^;]*?)>>>(?=\s*\()", code):
        start = _kernel_start(code, match.start())
        name = re.search(r"(\w+)\s*(?:[<)]|$)", code[start : match.start()])
        if name and not has_host:
            yield start, closing(code, code.index("(", match.end())) + 1, "void()"
        elif name:
            yield start, start, f'::aicore::launcher("{name[1]}", [&](auto&... aicore_arguments) {{ '
            yield match.start(), match.start(1), "(aicore_arguments...); }, "
            yield match.end(1), match.end(), ")"


def _kernel_start(code: str, end: int) -> int:
    """Where the expression that ends here begins: a name with any template arguments, or something in brackets."""
    backwards = code[max(0, end - _LONGEST_NAME) : end][::-1].translate(str.maketrans("<>()", "><)("))
    at = len(backwards) - len(backwards.lstrip())
    if backwards.startswith("(", at):
        return end - closing(backwards, at) - 1
    if backwards.startswith("<", at):
        at = closing(backwards, at) + 1
    name = re.compile(r"\s*\w+(?:\s*::\w*)*").match(backwards, at)
    return end - (name.end() if name else 0)


def _register_functions(code: str, macros: Mapping[str, str]) -> Iterator[Edit]:
    """Give each register function a scope guard, and each of its loops a counter."""
    called = set(re.findall(r"\b(?:VF_CALL|asc_vf_call)\s*<\s*(?:\w+::)*(\w+)", code))
    starts = r"\b(?:__simd_vf__|__simd_callee__|__VEC_SCOPE__)" + "".join(rf"|\bvoid\s+{name}\b" for name in called)
    loops: dict[int, str] = {}
    for match in re.finditer(starts, code):
        body = _body_after(code, match.end())
        if match[0] == "__VEC_SCOPE__":
            yield *match.span(), "switch (::aicore::vf::Scope aicore_scope; 0) default:"
        elif body is not None and match[0] == "__simd_vf__":
            yield body + 1, body + 1, " ::aicore::vf::Scope aicore_scope;"
        if body is not None and not re.search(r"\bconstexpr\b[^;{}]*$", code[max(0, match.start() - 40) : body]):
            fors = re.compile(r"\bfor\b").finditer(code, body, closing(code, body))
            loops.update((loop.start(), "0") for loop in fors)
    for pragma in _UNROLL.finditer(code):
        body = _body_after(code, pragma.end())
        uses_registers = body is not None and re.search(r"[Rr]eg|MicroAPI::", code[body : closing(code, body)])
        if pragma.end() in loops or uses_registers:
            loops[pragma.end()] = "1" if pragma[1] else _unroll_count(pragma[2], macros)
    for start, unroll in loops.items():
        opening = code.index("(", start)
        end = closing(code, opening)
        if code.count(";", opening, end) == 2:
            has_step = code[opening:end].rpartition(";")[2].strip()
            yield start, start, f"switch (::aicore::vf::Loop aicore_loop({unroll}); 0) default: "
            yield end, end, f"{', ' if has_step else ''}++aicore_loop.iteration"


def _unroll_count(argument: str, macros: Mapping[str, str]) -> str:
    if argument.strip(" ()") in ("", "full", "enable"):
        return "-1"
    if argument.strip(" ()") == "disable":
        return "1"
    return f"int32_t({IDENTIFIER.sub(lambda name: macros.get(name[0], name[0]), argument)})"


def _body_after(code: str, position: int) -> int | None:
    """The opening brace that follows a function's head, or None for a declaration."""
    while found := _OPENING_OR_END.search(code, position):
        if found[0] != "(":
            return found.start() if found[0] == "{" else None
        position = closing(code, found.start()) + 1
    return None


def _static_constants(code: str) -> Iterator[Edit]:
    """g++ 12 crashes when a template passes its own static constant as a template argument, unless by a reference."""
    for match in _CONFIG.finditer(code):
        if not code[max(0, match.start() - 200) : match.start()].rstrip().endswith(">"):  # not a variable template
            name, end = match["name"], _statement_end(code, match.end())
            yield *match.span("name"), f"aicore_{name}"
            yield end, end, f" static constexpr const auto& {name} = aicore_{name};"


def _statement_end(code: str, position: int) -> int:
    while (found := _OPENING_OR_END.search(code, position)) and found[0] != ";":
        position = closing(code, found.start()) + 1
    return found.end() if found else len(code)


def _arrays(code: str) -> Iterator[Edit]:
    for match in _UB_ARRAY.finditer(code):
        storage, kind, name, shape = match.groups()
        if storage == "extern":  # the dynamic part of UB
            yield *match.span(), f"{kind}* const {name} = reinterpret_cast<{kind}*>(::aicore::UB_BASE);"
        else:
            array = " ".join(f"{kind}{shape}".split())
            yield *match.span(), f"static thread_local auto& {name} = ::aicore::static_array<{array}>();"
