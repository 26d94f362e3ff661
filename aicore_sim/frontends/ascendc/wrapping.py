"""Find the arithmetic that leads to an address in global memory, so that include/aicore/wrapping.h can watch it.

It starts from each subscript of a GlobalTensor and each SetGlobalBuffer, and follows names back through assignments,
arguments and results. A remainder or a mask ends the trail, since a hash wraps on purpose. Only shapes that the parser
cannot have mistaken are edited.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from aicore_sim.frontends.ascendc.syntax import Syntax, call_of, enclosing, name_node
from aicore_sim.frontends.ascendc.text import Edit, Unit, inserted

_WATCHED = {"*": "*", "+": "+", "<<": "<", "*=": "*", "+=": "="}  # each operator, as the header knows it
_FOLLOWED = ("-", "/", ">>")
_NARROW = re.compile(r"u?int(?:8|16|32)_t|(?:unsigned )?(?:int|short)|unsigned")
_MAYBE_A_CAST = re.compile(r"\(\s*[\w:]+\s*\)\s*$")
_CONSTANT = re.compile(r"(?:sizeof\s*\([^()]*\)|\b(?:\d\w*|[A-Z][A-Z\d_]*)\b|[^\w\[])*")
_DECLARATIONS = ("declaration", "field_declaration", "parameter_declaration", "optional_parameter_declaration")


def edits(unit: Unit) -> Iterator[Edit]:
    syntax = unit.syntax
    trail = _Trail(syntax)
    for use in syntax.tokens(*_global_tensors(syntax)):
        access = _with_owner(use).parent
        if access and access.type == "subscript_expression" and access.named_children[0] == _with_owner(use):
            trail.follow(access.named_children[-1])
    for use in syntax.tokens("SetGlobalBuffer"):
        trail.follow(*_arguments(call_of(_with_owner(use)))[:1])
    # At one place, an outer expression opens before an inner one.
    for node, opening in sorted(dict.fromkeys(trail.wrappers), key=lambda wrapper: -wrapper[0].end_byte):
        yield inserted(node.start_byte, opening)
        yield inserted(node.end_byte, ")" * (opening.count("(") - opening.count(")")))


def _global_tensors(syntax: Syntax) -> set[str]:
    declarations = (enclosing(use, *_DECLARATIONS) for use in syntax.tokens("GlobalTensor"))
    return {syntax.name(each) for node in declarations if node for each in node.children_by_field_name("declarator")}


def _with_owner(name: Node) -> Node:
    """``a.b`` for the ``b`` in it."""
    return name.parent if name.type == "field_identifier" and name.parent else name


def _arguments(call: Node | None) -> list[Node]:
    listed = call.child_by_field_name("arguments") if call else None
    return listed.named_children if listed else []


class _Trail:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._seen: set[Node | tuple[str, Node | None]] = set()
        self._functions: dict[str, list[Node]] = defaultdict(list)
        for function in syntax.marked("__aicore__", "__global__"):
            if function.type == "function_definition":
                self._functions[syntax.name(function)].append(function)
        self._on_device = {function for functions in self._functions.values() for function in functions}
        self.wrappers: list[tuple[Node, str]] = []  # an expression, and the text that opens a call around it

    def follow(self, *expressions: Node) -> None:
        waiting = list(expressions)
        while waiting:
            node = waiting.pop()
            if node not in self._seen and not node.has_error:
                self._seen.add(node)
                if enclosing(node, "function_definition") in self._on_device:
                    waiting += self._sources(node)

    def _sources(self, node: Node) -> list[Node]:
        """The expressions that this one's value comes from."""
        parts, kind = node.named_children, node.type
        if kind in ("identifier", "field_expression"):
            return list(self._values_of(parts[-1] if parts else node))
        if kind in ("parenthesized_expression", "subscript_argument_list"):
            return parts[-1:]
        if kind == "conditional_expression":
            return parts[1:]
        if kind == "cast_expression":
            return [self._narrowed(parts[-1], self._syntax.text(parts[0]))]
        if kind == "call_expression":
            return self._results_of(node)
        operator = self._syntax.text(node.child_by_field_name("operator"))
        if kind != "binary_expression" or operator not in (*_WATCHED, *_FOLLOWED):
            return []
        texts = [self._syntax.text(part) for part in parts]
        if operator in _WATCHED and not any(map(_MAYBE_A_CAST.match, texts)) and not all(map(_is_constant, texts)):
            self.wrappers += [(part, _operand(node, operator, part is parts[0])) for part in parts]
        return parts

    def _narrowed(self, value: Node, kind: str) -> Node:
        is_narrow = kind.startswith("decltype") or _NARROW.fullmatch(kind)
        if is_narrow and _is_plain(value) and not _is_constant(self._syntax.text(value)):
            self.wrappers.append((value, f"::aicore::offset_for<{kind}>("))
        return value

    def _results_of(self, call: Node) -> list[Node]:
        callee, arguments = call.named_children[0], _arguments(call)
        name = self._syntax.name(callee.child_by_field_name("field") or callee) or self._syntax.text(callee)
        if len(arguments) == 1 and (name.endswith("_cast") or _NARROW.fullmatch(name)):
            kind = self._syntax.text(callee).removeprefix("static_cast").strip("<> ")
            return [self._narrowed(arguments[0], kind)]
        if name not in self._functions:
            return arguments  # such as a minimum, or rounding up
        returns = (use.parent for each in self._functions[name] for use in self._syntax.tokens("return", inside=each))
        return [value for statement in returns if statement for value in statement.named_children]

    def _values_of(self, name: Node) -> Iterator[Node]:
        """What a variable is ever given: within its function, if that declares it, and otherwise anywhere."""
        syntax, text = self._syntax, self._syntax.text(name)
        function = enclosing(name, "function_definition") if name.type == "identifier" else None
        if function and not any(map(_declaration_of, syntax.tokens(text, inside=function))):
            function = None
        if (text, function) in self._seen:
            return
        self._seen.add((text, function))
        for use in syntax.tokens(text, inside=function):
            declaration, target = _declaration_of(use), _with_owner(use)
            if enclosing(use, "function_definition") not in self._on_device:
                continue
            if declaration and function:
                yield from self._first_values(use, declaration, function)
            elif (outer := target.parent) and outer.type == "assignment_expression" and outer.children[0] == target:
                yield self._assigned(outer)

    def _first_values(self, name: Node, declaration: Node, function: Node) -> Iterator[Node]:
        syntax = self._syntax
        kind = syntax.text(declaration.child_by_field_name("type"))
        if name.parent and name.parent.type == "init_declarator":
            yield self._narrowed(name.parent.named_children[-1], kind)
        elif declaration in (parameters := syntax.parameters(function)):
            place, callee = parameters.index(declaration), syntax.name(function)
            by_value = name.parent == declaration and len(self._functions[callee]) == 1
            for use in syntax.tokens(callee):
                arguments = _arguments(call_of(_with_owner(use)))
                if place < len(arguments) <= len(parameters):
                    yield self._narrowed(arguments[place], kind * (by_value and len(arguments) == len(parameters)))

    def _assigned(self, statement: Node) -> Node:
        target, value = statement.named_children[0], statement.named_children[-1]
        name, operator = "".join(self._syntax.text(target).split()), self._syntax.text(statement.children[1])
        if not re.fullmatch(r"(?:this->)?\w+", name) or not _is_plain(value):
            return value
        if operator in _WATCHED:
            before = f"({_operand(statement, operator, is_left=True)}{name}), "
            self.wrappers.append((value, before + _operand(statement, operator, is_left=False)))
        return self._narrowed(value, f"decltype({name})" if operator == "=" else "")


def _operand(expression: Node, operator: str, is_left: bool) -> str:
    number = expression.children[1].start_byte
    return f"::aicore::operand<{number}, '{_WATCHED[operator]}', {str(is_left).lower()}>("


def _declaration_of(name: Node) -> Node | None:
    declaration = enclosing(name, *_DECLARATIONS)
    declared = map(name_node, declaration.children_by_field_name("declarator")) if declaration else ()
    return declaration if name in declared else None


def _is_constant(text: str) -> bool:
    return bool(_CONSTANT.fullmatch(text))


def _is_plain(value: Node) -> bool:
    """Not a list, and not what may be half of a template's arguments."""
    operator = value.child_by_field_name("operator")
    is_comparison = operator is not None and operator.type in ("<", ">")
    return not (value.has_error or is_comparison or value.type.endswith(("_list", "_expansion")))
