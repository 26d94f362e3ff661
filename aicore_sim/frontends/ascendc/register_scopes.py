"""Give each register function a scope guard, and each of its loops a counter (include/aicore/bridge.h)."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from aicore_sim.frontends.ascendc.syntax import Syntax, call_of, enclosing, whole_name
from aicore_sim.frontends.ascendc.text import Edit, Unit, inserted, replaced

UNROLL = re.compile(r"^#pragma\s+(?:clang loop\s+)?(?P<never>no)?unroll(?:_count)?\b(?P<count>.*)", re.M)
_NO_PRAGMA = "0"
_COUNTS = {"": "-1", "full": "-1", "enable": "-1", "disable": "1"}


def edits(unit: Unit) -> Iterator[Edit]:
    syntax = unit.syntax
    if not syntax.uses("__simd_vf__", "__VEC_SCOPE__", "Reg", "MicroAPI"):
        return
    scopes: list[Node | None] = []
    for place in syntax.uses("__VEC_SCOPE__"):
        yield inserted(place, "switch (::aicore::vf::Scope aicore_scope; 0) default:")
        scopes.append(syntax.token(place).parent)
    for function in syntax.marked("__simd_vf__"):
        if body := function.child_by_field_name("body"):
            yield inserted(body.start_byte + 1, " ::aicore::vf::Scope aicore_scope;")
    functions = [*syntax.marked("__simd_vf__", "__simd_callee__"), *_called_as_functions(syntax)]
    scopes += (function.child_by_field_name("body") for function in functions)

    counts = {word.parent: _NO_PRAGMA for scope in scopes if scope for word in syntax.tokens("for", inside=scope)}
    for pragma in UNROLL.finditer(unit.text):
        count = "1" if pragma["never"] else _COUNTS.get(pragma["count"].strip(" ()"), f"int32_t({pragma['count']})")
        counts[syntax.token(pragma.end()).parent] = count
    for loop, count in counts.items():
        if loop and loop.type == "for_statement" and not syntax.is_constexpr(enclosing(loop, "function_definition")):
            yield inserted(loop.start_byte, f"switch (::aicore::vf::Loop aicore_loop({count}); 0) default: ")
            if condition := loop.child_by_field_name("condition"):
                yield inserted(condition.end_byte, "))")
                yield replaced(syntax.token_before(condition.start_byte), "; aicore_loop.goes_on((")
            comma = ", " if loop.child_by_field_name("update") else ""
            yield inserted(loop.children[-2].start_byte, f"{comma}aicore_loop.next()")


def _called_as_functions(syntax: Syntax) -> Iterator[Node]:
    """The definitions of what VF_CALL is given, which need no keyword."""
    for name in {name for _, name in register_calls(syntax)}:
        for use in syntax.tokens(name):
            if (function := enclosing(use, "function_definition")) and syntax.name(function) == name:
                yield function


def register_calls(syntax: Syntax) -> Iterator[tuple[Node, str]]:
    """Each ``VF_CALL<f>(...)``, and the name of its ``f``."""
    for word in syntax.tokens("VF_CALL", "asc_vf_call"):
        arguments = word.next_sibling
        if arguments and arguments.type == "template_argument_list" and arguments.named_children:
            first = arguments.named_children[0]
            yield call_of(word) or whole_name(word), syntax.name(first.child_by_field_name("type") or first)
