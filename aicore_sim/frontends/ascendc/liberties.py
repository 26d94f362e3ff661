"""What the vendor's compiler takes and g++ does not, rewritten so that g++ takes it too."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from aicore_sim.frontends.ascendc.syntax import (
    DEVICE_MARKS,
    Syntax,
    enclosing,
    function_declarator,
    name_node,
    template_parameters,
    whole_name,
)
from aicore_sim.frontends.ascendc.text import IDENTIFIER, Edit, Unit, inserted, replaced

_QUALIFIED_NUMBER = re.compile(r"\b(?:\w+::)+(?=\s*\d)")  # from ge::DT_FLOAT, as DT_FLOAT is a macro


def edits(unit: Unit) -> Iterator[Edit]:
    syntax = unit.syntax
    yield from _static_constants(syntax)
    yield from _device_twins(syntax)
    yield from _members_of_aliases(syntax)
    yield from _polling_loops(syntax)
    yield from ((*scope.span(), "") for scope in _QUALIFIED_NUMBER.finditer(syntax.code))


def _static_constants(syntax: Syntax) -> Iterator[Edit]:
    """g++ 12 crashes when a template passes its own static constant as a template argument, unless by a reference."""
    for keyword in syntax.tokens("static"):
        statement = keyword.parent.parent if keyword.parent else None
        if not statement or not _is_constant_in_template(syntax, statement):
            continue
        declarators = statement.children_by_field_name("declarator")
        head = " ".join(syntax.code[statement.start_byte : declarators[0].start_byte].split())
        for declarator in declarators:
            name = declarator.child_by_field_name("declarator") if declarator.type == "init_declarator" else declarator
            if name and name == name_node(declarator) and _is_template_argument(syntax, syntax.text(name)):
                end = next(
                    part for part in statement.children if part.start_byte >= name.end_byte and part.type in ",;"
                )
                reference = f"; static constexpr const auto& {syntax.text(name)} = aicore_{syntax.text(name)};"
                yield inserted(name.start_byte, "aicore_")
                yield replaced(end, f"{reference} {head} " if end.type == "," else reference)


def _is_constant_in_template(syntax: Syntax, statement: Node) -> bool:
    kind = statement.child_by_field_name("type")
    return bool(
        statement.type in ("declaration", "field_declaration")
        and not statement.has_error
        and kind
        and kind.type not in ("primitive_type", "sized_type_specifier")
        and syntax.is_constexpr(statement)
        and not template_parameters(statement)
        and enclosing(statement, "template_declaration")
    )


def _is_template_argument(syntax: Syntax, name: str) -> bool:
    parents = (whole_name(use).parent for use in syntax.tokens(name))
    outer = (
        node.parent if node and node.type in ("type_descriptor", "pointer_expression") else node for node in parents
    )
    return any(node and node.type == "template_argument_list" for node in outer)


def _device_twins(syntax: Syntax) -> Iterator[Edit]:
    """A host function and a device function may share a signature. The device's side gets a name of its own."""
    on_device = syntax.marked(*DEVICE_MARKS)
    marked = set(on_device)
    by_name: dict[str, list[Node]] = defaultdict(list)
    for node in syntax.top_level():
        if node.type == "function_definition" and (named := name_node(node)) and not _is_qualified(named):
            by_name[syntax.text(named)].append(node)
    for name, functions in by_name.items():
        if len({function in marked for function in functions}) == 2:
            sides = [{_signature(syntax, f) for f in functions if (f in marked) == side} for side in (False, True)]
            if sides[0] & sides[1]:
                uses = {use for function in on_device for use in syntax.tokens(name, inside=function)}
                homes = [f"::{syntax.namespace_of(function)}{name}" for function in functions]
                paths = {use: syntax.code[whole_name(use).start_byte : use.end_byte] for use in uses}
                ours = (use for use, path in paths.items() if any(home.endswith(path) for home in homes))
                yield from (inserted(use.start_byte, "aicore_device_") for use in ours if use.type == "identifier")


def _is_qualified(name: Node) -> bool:
    return whole_name(name).type == "qualified_identifier"


def _signature(syntax: Syntax, function: Node) -> tuple[str | None, ...]:
    """Template parameters are named by their position."""
    places = {_parameter_name(syntax, each): f"${n}" for n, each in enumerate(template_parameters(function))}
    types = (
        "".join(_substituted(kind, places).removeprefix("const ").split()) for kind in syntax.parameter_types(function)
    )
    return syntax.namespace_of(function), *types


def _parameter_name(syntax: Syntax, parameter: Node) -> str:
    return syntax.name(parameter) or "".join(syntax.text(each) for each in parameter.named_children[-1:])


def _substituted(text: str, meanings: dict[str, str]) -> str:
    return IDENTIFIER.sub(lambda word: meanings.get(word[0], word[0]), " ".join(text.split()))


def _members_of_aliases(syntax: Syntax) -> Iterator[Edit]:
    """``void Alias<T>::f() {}`` defines a member of the class that the alias template stands for."""
    aliases: dict[str, Node] = {}
    for node in syntax.top_level():
        if node.type == "alias_declaration" and template_parameters(node):
            aliases[syntax.name(node)] = node
        elif node.type == "function_definition" and aliases and (declarator := function_declarator(node)):
            member = declarator.child_by_field_name("declarator")
            scope = member.child_by_field_name("scope") if member else None
            if scope and (alias := aliases.get(syntax.name(scope))) and scope.type == "template_type":
                names = (_parameter_name(syntax, each) for each in template_parameters(alias))
                arguments = (syntax.text(each) for each in scope.named_children[-1].named_children)
                meaning = syntax.text(alias.child_by_field_name("type"))
                yield replaced(scope, _substituted(meaning, dict(zip(names, arguments, strict=False))))


def _polling_loops(syntax: Syntax) -> Iterator[Edit]:
    """A loop that waits on a pointer which is not volatile must still read it each time, as another core writes it."""
    for keyword in syntax.tokens("while"):
        loop = keyword.parent
        condition = loop.child_by_field_name("condition") if loop else None
        if not (loop and condition) or condition.has_error or any(syntax.find("declaration", inside=condition)):
            continue
        reads = any(syntax.find("pointer_expression", "subscript_expression", "field_expression", inside=loop))
        if reads and not any(syntax.find("call_expression", "update_expression", inside=loop)):
            yield inserted(condition.start_byte + 1, "::aicore::read_again(), ")
