"""Follow the values that a source cuts to 8 or 16 bits on their way to a hardware field (include/aicore/narrowing.h).

The walk goes backwards from each call and parameter struct, through casts, variables, members, and the parameters and
results of the user's own functions. Other narrow values are left alone, as most are cut on purpose.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from aicore_sim.calls.declare import STRUCTS
from aicore_sim.frontends.ascendc.signatures import members
from aicore_sim.frontends.ascendc.syntax import Syntax, call_of, enclosing, whole_name
from aicore_sim.frontends.ascendc.table import takes_fields
from aicore_sim.frontends.ascendc.text import Edit, Unit, inserted

_NARROW = re.compile(r"(?:const )?(uint(?:8|16)_t)")
_CAST = re.compile(r"(?:static_cast ?< ?)?(uint(?:8|16)_t)(?: ?>)?")
_PATH = re.compile(r"[\w .>\[\]-]+")
_LISTS = ("argument_list", "initializer_list")


def edits(unit: Unit) -> Iterator[Edit]:
    if "IfWhole" not in unit.own_headers:  # host code that does not include the kernel API
        return
    walk = _Walk(unit.syntax)
    for kind, declared in STRUCTS.items():
        fields = [each for each in members(kind) if each.is_field] if declared.name in unit.syntax.words else []
        walk.struct(
            declared.name, {name: each.spelling for each in fields for name in each.cpp.names or [each.spelling]}
        )
    for name in filter(takes_fields, list(unit.syntax.words)):
        for use in unit.syntax.tokens(name):
            walk.arguments((call := call_of(use)) and call.child_by_field_name("arguments"), "(")
    for node, opening in sorted(walk.wrapped.items(), key=lambda item: -item[0].end_byte):
        yield from (inserted(node.start_byte, "".join(opening)), inserted(node.end_byte, ")" * len(opening)))


class _Walk:
    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.wrapped: dict[Node, list[str]] = {}  # the calls that go around each expression, outermost first
        self._seen: set[Node] = set()
        self._is_narrow: dict[str, bool] = {}

    def struct(self, name: str, fields: dict[str, str]) -> None:
        """``fields`` gives each field's own name, by each of its spellings."""
        for use in self.syntax.tokens(name) if fields else ():
            owner = whole_name(use).parent
            for part in owner.named_children if owner else ():
                value = part.child_by_field_name("value") or part.child_by_field_name("default_value") or part
                self.arguments(value if value.type in _LISTS else None, "{")
        for spelling, field in fields.items():
            for use in self.syntax.tokens(spelling):
                if use.type == "field_identifier":
                    self._assignment(use, field)

    def arguments(self, listed: Node | None, bracket: str) -> None:
        for place, argument in enumerate(listed.named_children if listed else ()):
            self._value(argument, f"{bracket}{place}")

    def _text(self, node: Node | None) -> str:
        return " ".join(self.syntax.text(node).split())

    def _wrap(self, node: Node, opening: str, *, outside: bool = True) -> None:
        if not node.has_error and opening not in self.wrapped.setdefault(node, []):
            self.wrapped[node].insert(0 if outside else len(self.wrapped[node]), opening)

    def _store(self, value: Node | None, kind: str, name: str) -> None:
        if value and value.type not in _LISTS:
            self._wrap(value, f' ::aicore::stored<{kind}>("{name}", ')
            self._value(value, "=")

    def _value(self, node: Node, goal: str) -> None:
        """An expression whose value goes into a field. ``goal`` names the place, as the header does."""
        if node in self._seen or node.has_error:
            return
        self._seen.add(node)
        if node.type == "initializer_list":
            self.arguments(node, "{")
        elif node.type == "parenthesized_expression":
            self._value(node.named_children[-1], goal)
        elif cast := self._cast(node):
            self._store(cast[1], cast[0], goal)
        elif node.type in ("identifier", "field_expression"):
            name = self._text(node.child_by_field_name("field") or node)
            if self._variable(name):
                self._wrap(node, f' ::aicore::recalled("{name}", "{goal}", ', outside=False)
        elif node.type == "call_expression":
            callee = node.named_children[0]
            name = self.syntax.name(callee.child_by_field_name("field") or callee)
            if self._result(name):
                self._wrap(node, f' ::aicore::recalled("{name}", "{goal}", ', outside=False)

    def _cast(self, node: Node) -> tuple[str, Node] | None:
        """The narrow type and the operand."""
        kind = node.child_by_field_name("type" if node.type == "cast_expression" else "function")
        operand, listed = node.child_by_field_name("value"), node.child_by_field_name("arguments")
        if node.type == "call_expression" and listed and listed.named_child_count == 1:
            operand = listed.named_children[0]
        narrow = _CAST.fullmatch(self._text(kind))
        return (narrow[1], operand) if narrow and operand else None

    def _variable(self, name: str) -> bool:
        """Whether the source declares a narrow variable of this name. If so, follow all that is stored in one."""
        if name not in self._is_narrow:
            uses = self.syntax.tokens(name)
            narrow = [(use, kind) for use in uses if (kind := self._declared_type(use))]
            self._is_narrow[name] = bool(narrow)
            for use, kind in narrow:
                if use.parent and use.parent.type == "init_declarator":
                    self._store(use.parent.child_by_field_name("value"), kind, name)
                elif use.parent and use.parent.type.endswith("parameter_declaration"):
                    self._parameter(use.parent, kind, name)
            for use in uses if narrow else ():
                self._assignment(use, name)
        return self._is_narrow[name]

    def _result(self, name: str) -> bool:
        """Whether the source defines a function of this name with a narrow result. If so, follow what it returns."""
        if f"{name}()" not in self._is_narrow:
            heads = (whole_name(use).parent for use in self.syntax.tokens(name))
            functions = (head.parent for head in heads if head and head.type == "function_declarator")
            kinds = {each: self._text(each.child_by_field_name("type")) for each in functions if each}
            narrow = {each: kind for each, kind in kinds.items() if _NARROW.fullmatch(kind)}
            self._is_narrow[f"{name}()"] = bool(narrow)
            for function, kind in narrow.items():
                for word in self.syntax.tokens("return", inside=function):
                    if enclosing(word, "function_definition", "lambda_expression") == function:
                        self._store(word.next_named_sibling, kind, name)
        return self._is_narrow[f"{name}()"]

    def _declared_type(self, use: Node) -> str:
        """The narrow type, if this is a declaration's own name."""
        if not use.parent or use not in use.parent.children_by_field_name("declarator"):
            return ""
        value = use.parent.child_by_field_name("value")
        declaration = use.parent.parent if value else use.parent
        kind = self._text(declaration and declaration.child_by_field_name("type"))
        if kind == "auto" and value and (cast := self._cast(value)):
            return cast[0]
        return kind if _NARROW.fullmatch(kind) else ""

    def _assignment(self, use: Node, name: str) -> None:
        target = use.parent if use.type == "field_identifier" else use
        statement = target and target.parent
        if statement and statement.type == "assignment_expression" and statement.child_by_field_name("left") == target:
            path = self._text(target)
            if self._text(statement.child_by_field_name("operator")) == "=" and _PATH.fullmatch(path):
                self._store(statement.child_by_field_name("right"), f"decltype({path})", name)

    def _parameter(self, parameter: Node, kind: str, name: str) -> None:
        """Follow the argument at each call, unless another function of that name takes something else there."""
        declarator = enclosing(parameter, "function_declarator")
        if not declarator or not parameter.parent:
            return
        place, uses = parameter.parent.named_children.index(parameter), self.syntax.tokens(self.syntax.name(declarator))
        heads = (whole_name(use).parent for use in uses)
        rivals = (self.syntax.parameter_types(head) for head in heads if head and head.type == "function_declarator")
        if all(_NARROW.fullmatch(types[place]) for types in rivals if len(types) > place):
            for use in uses:
                call = call_of(use) or (use.parent and use.parent.type == "field_expression" and use.parent.parent)
                listed = call.child_by_field_name("arguments") if call else None
                if listed and listed.named_child_count > place:
                    self._store(listed.named_children[place], kind, name)
