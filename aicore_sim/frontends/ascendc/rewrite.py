"""Turn preprocessed Ascend C into C++. Working after the preprocessor reaches macros and includes, and keeps lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from aicore_sim.frontends.ascendc.table import generate
from aicore_sim.frontends.ascendc.text import GENERATED, IDENTIFIER, closing, own_headers, user_code

Edit = tuple[int, int, str]  # replace start:stop by the text

_PRAGMA = re.compile(r"^#pragma aicore (types|calls)$", re.M)
_FILE_MARK = re.compile(r'^# (\d+)( ".*")([ \d]*)$', re.M)
_UNROLL = re.compile(r"#pragma\s+(?:clang loop\s+)?(no)?unroll(?:_count)?\b([^\n]*)\s*(?=\bfor\b)")
_KEYWORDS = re.compile(r"\b(?:__global__|__simd_vf__|__simd_callee__|__ubuf__|__mix__\s*\(\s*0\s*,\s*1\s*\))")
_UB_ARRAY = re.compile(r"\b(?:(extern|static)\s+)?__ubuf__\s+([\w:<> ]+?)\s+(\w+)\s*((?:\[[^;\]]*\]\s*)+);")


def rewrite(text: str, macros: Mapping[str, str], declarations: str, extra: list[Edit], *, rename_main: bool) -> str:
    """``macros`` serve pragmas, which the preprocessor leaves alone. ``declarations`` go in after our own."""
    code = user_code(text)
    edits = [*extra, *_launches(code), *_register_functions(code, macros), *_arrays(code)]
    if rename_main:
        mains = re.finditer(r"\bint(?:32_t)?\s+(main)\s*\(", code)
        edits += [(*main.span(1), "aicore_unused_main") for main in mains]
    if "aicore_printf" in text:
        names = re.finditer(r"(?<![.>\w])(?:printf|PRINTF|asc_printf)\b(?=\s*[(;])", code)
        edits += [(*name.span(), "aicore_printf") for name in names]
    edits += [(*word.span(), "") for word in _KEYWORDS.finditer(code)]
    if pragmas := list(_PRAGMA.finditer(text)):
        types, calls = generate(set(IDENTIFIER.findall(code + own_headers(text) + declarations)))
        for pragma in pragmas:
            rows = types if pragma[1] == "types" else f"{calls}\n{declarations}"
            edits.append((*pragma.span(), f'# 1 "{GENERATED}" 3\n{rows}'))
    return _apply(text, edits)


def _apply(text: str, edits: list[Edit]) -> str:
    """An edit inside an earlier one is dropped. Each keeps the line ends and file marks that it covers."""
    parts = []
    done = 0
    for start, stop, new in sorted(edits, key=lambda edit: (edit[0], edit[1] > edit[0], -edit[1])):
        if start >= done:
            lines = text[start:stop].split("\n")[1:]
            parts += [text[done:start], new, *(f"\n{line if _FILE_MARK.match(line) else ''}" for line in lines)]
            done = stop
    return "".join([*parts, text[done:]])


def _launches(code: str) -> Iterator[Edit]:
    for match in re.finditer(r"(?<!operator)<<<([^;]*?)>>>(?=\s*\()", code):
        head = code[max(0, match.start() - 2000) : match.start()].rstrip()
        if head.endswith(">"):
            backwards = head[::-1].translate(str.maketrans("<>()", "><)("))
            head = head[: len(head) - closing(backwards, 0) - 1].rstrip()
        if name := re.search(r"(?:::\s*)?(?:\b\w+\s*::\s*)*\b(\w+)$", head):
            start = max(0, match.start() - 2000) + name.start()
            yield start, start, f'::aicore::launcher("{name[1]}", [&](auto&... aicore_arguments) {{ '
            yield match.start(), match.start(1), "(aicore_arguments...); }, "
            yield match.end(1), match.end(), ")"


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
        uses_registers = body is not None and re.search(r"\b(Reg|MicroAPI)::", code[body : closing(code, body)])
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
    while found := re.compile(r"[({;]").search(code, position):
        if found[0] != "(":
            return found.start() if found[0] == "{" else None
        position = closing(code, found.start()) + 1
    return None


def _arrays(code: str) -> Iterator[Edit]:
    for match in _UB_ARRAY.finditer(code):
        storage, kind, name, shape = match.groups()
        if storage == "extern":  # the dynamic part of UB
            yield *match.span(), f"{kind}* const {name} = reinterpret_cast<{kind}*>(::aicore::UB_BASE);"
        else:
            array = " ".join(f"{kind}{shape}".split())
            yield *match.span(), f"static thread_local auto& {name} = ::aicore::static_array<{array}>();"
