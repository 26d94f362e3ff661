"""Scalars that were never set. The kernel says where its variables lie, and runtime/unset.cpp watches them."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from aicore_sim.frontends.ascendc.syntax import Syntax, name_node
from aicore_sim.frontends.ascendc.text import Edit, Unit, inserted

_NUMBERS = ("primitive_type", "sized_type_specifier")
_NOT_ON_THE_STACK = ("static", "extern", "constexpr", "thread_local", "register", "__ubuf__")
_TYPE_KEYWORDS = ("class", "struct", "typename")


def edits(unit: Unit) -> Iterator[Edit]:
    syntax = unit.syntax
    types = {"half", *(syntax.name(word.next_sibling) for word in syntax.tokens(*_TYPE_KEYWORDS))}
    in_registers = set(syntax.marked("__simd_vf__", "__simd_callee__"))
    for function in syntax.marked("__global__", "__aicore__"):
        if function in in_registers or function.has_error or syntax.uses("goto", inside=function):
            continue
        if function.type == "function_definition" and not syntax.is_constexpr(function):
            for statement in _declarations(function):
                yield from _watch(syntax, statement, types)


def _declarations(node: Node) -> Iterator[Node]:
    """Those that are statements of a block. Expressions, which are most of the tree, are not entered."""
    for child in node.named_children:
        if child.type == "declaration" and node.type == "compound_statement":
            yield child
        elif child.type.endswith(("_statement", "_clause", "_loop")) and child.type != "expression_statement":
            yield from _declarations(child)


def _watch(syntax: Syntax, statement: Node, types: set[str]) -> Iterator[Edit]:
    kind = statement.child_by_field_name("type")
    is_number = bool(kind and kind.type in _NUMBERS)
    if not (is_number or syntax.name(kind) in types) or syntax.uses(*_NOT_ON_THE_STACK, inside=statement):
        return
    for declarator in statement.children_by_field_name("declarator"):
        value = declarator.child_by_field_name("value")
        is_constructed = not is_number and (declarator.type == "function_declarator" or _is_arguments(value))
        name = name_node(declarator)
        if (
            name
            and (is_constructed or declarator.type in ("identifier", "array_declarator"))
            and not _is_reference(name)
        ):
            watch = f"aicore_variable_{name.start_byte}"
            yield inserted(statement.start_byte, f"::aicore::Variable {watch}; ")
            yield inserted(statement.end_byte, f" {watch}.is({syntax.text(name)}, {is_constructed:d});")


def _is_arguments(value: Node | None) -> bool:
    return bool(value and value.type == "argument_list")


def _is_reference(name: Node) -> bool:
    return bool(name.parent and name.parent.type == "reference_declarator")
