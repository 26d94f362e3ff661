"""SIMT is not modelled, but a file may hold SIMT code that a launch never reaches. Refuse it only where it runs."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from aicore_sim.frontends.ascendc.register_scopes import register_calls
from aicore_sim.frontends.ascendc.syntax import Syntax, enclosing
from aicore_sim.frontends.ascendc.text import Edit, Unit, replaced

_DECLARED = ("Dim3",)  # in include/aicore/functions.h


def edits(unit: Unit) -> Iterator[Edit]:
    syntax = unit.syntax
    causes = {
        function: (function, syntax.name(function)) for function in syntax.marked("__simt_vf__", "__simt_callee__")
    }
    names = {name for _, name in causes.values()}
    calls = {call: name for call, name in register_calls(syntax) if name in names or syntax.uses("Simt", inside=call)}
    yield from (replaced(call, _refusal(name)) for call, name in calls.items())
    for word in _thread_words(syntax):  # the helpers of SIMT functions need no keyword
        is_launch = any(call.start_byte <= word.start_byte < call.end_byte for call in calls)
        if not is_launch and (function := enclosing(word, "function_definition")):
            causes.setdefault(function, (word, syntax.text(word)))
    for function, (cause, name) in causes.items():
        if body := function.child_by_field_name("body"):
            at = max(cause.start_byte, body.start_byte + 1)  # the refusal keeps the line of its cause
            yield body.start_byte, at, "{"
            yield at, body.end_byte, f"{_refusal(name)}; }}"


def _refusal(name: str) -> str:
    return f'::aicore::refuse_simt("{name}")'


def _thread_words(syntax: Syntax) -> Iterator[Node]:
    scopes = (word for word in syntax.tokens("Simt") if word.type == "namespace_identifier")
    yield from (word for word in scopes if syntax.name(word.parent) not in _DECLARED)
    for name in ("threadIdx", "asc_syncthreads"):
        uses = syntax.tokens(name)  # a vector kernel may have a variable of its own by that name
        if not any(use.parent and use.parent.child_by_field_name("declarator") == use for use in uses):
            yield from uses
