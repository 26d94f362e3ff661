"""Find the arithmetic that leads to an address, so that include/aicore/wrapping.h can watch it.

It starts from each index into a tensor, each SetGlobalBuffer, and the length and gaps of each DataCopyExtParams. It
follows names back through assignments, arguments and results. A remainder or a mask ends the trail, since a hash wraps
on purpose. Only shapes that the parser cannot have mistaken are edited.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from tree_sitter import Node

from aicore_sim.frontends.ascendc.syntax import Syntax, call_of, enclosing, name_node, whole_name
from aicore_sim.frontends.ascendc.text import Edit, Unit, inserted

_WATCHED = ("*", "+", "<<")
_FOLLOWED = ("-", "/", ">>")
_EXTENTS = ("blockLen", "srcStride", "dstStride")
_NARROW = re.compile(r"u?int(?:8|16|32)_t|(?:unsigned )?(?:int|short)|unsigned")
_MAYBE_A_CAST = re.compile(r"\(\s*[\w:]+\s*\)\s*$")
_CONSTANT = re.compile(r"(?:sizeof\s*\([^()]*\)|\b(?:\d\w*|[A-Z][A-Z\d_]*)\b|[^\w\[])*")
_DECLARATIONS = ("declaration", "field_declaration", "parameter_declaration", "optional_parameter_declaration")


def edits(unit: Unit) -> Iterator[Edit]:
    syntax = unit.syntax
    remote, local = _Trail(syntax, _WATCHED), _Trail(syntax, ())  # 32 bits are plenty for the unified buffer
    remote.follow(*_indices(syntax, "GlobalTensor", "GetValue", "SetValue", "SetGlobalBuffer"))
    local.follow(*_indices(syntax, "LocalTensor"), *_extents(syntax))
    # At one place, an outer expression opens before an inner one.
    for node, opening in sorted(dict.fromkeys(remote.wrappers + local.wrappers), key=lambda each: -each[0].end_byte):
        yield from (inserted(node.start_byte, opening), inserted(node.end_byte, ")"))


def _indices(syntax: Syntax, kind: str, *methods: str) -> Iterator[Node]:
    """Each subscript of a variable of this type, and the first argument of these of its methods."""
    for tensor in _variables(syntax, kind):
        access = tensor.parent
        if access and access.named_children[0] == tensor:
            if access.type == "subscript_expression":
                yield access.named_children[-1]
            elif access.type == "field_expression" and syntax.text(access.named_children[-1]) in methods:
                yield from _arguments(call_of(access))[:1]


def _extents(syntax: Syntax) -> Iterator[Node]:
    """What goes into the wide fields of a DataCopyExtParams. They take any value, but it may have been cut before."""
    for use in syntax.tokens("DataCopyExtParams"):
        owner = whole_name(use).parent
        for part in owner.named_children if owner else ():
            listed = part.child_by_field_name("value") or part
            yield from listed.named_children[1:4] if listed.type in ("argument_list", "initializer_list") else ()
    for field in (params.parent for params in _variables(syntax, "DataCopyExtParams")):
        if field and field.type == "field_expression" and syntax.text(field.named_children[-1]) in _EXTENTS:
            statement = field.parent
            if statement and statement.type == "assignment_expression" and statement.children[0] == field:
                yield statement.named_children[-1]


def _variables(syntax: Syntax, kind: str) -> Iterator[Node]:
    """Each use of a name that is declared with this type."""
    declarations = filter(None, (enclosing(use, *_DECLARATIONS) for use in syntax.tokens(kind)))
    names = {syntax.name(each) for node in declarations for each in node.children_by_field_name("declarator")}
    return map(_with_owner, syntax.tokens(*sorted(names)))


def _with_owner(name: Node) -> Node:
    """``a.b`` for the ``b`` in it."""
    return name.parent if name.type == "field_identifier" and name.parent else name


def _arguments(call: Node | None) -> list[Node]:
    listed = call.child_by_field_name("arguments") if call else None
    return listed.named_children if listed else []


class _Trail:
    def __init__(self, syntax: Syntax, operators: tuple[str, ...]) -> None:
        """Cuts and steps are always watched."""
        self._syntax = syntax
        self._operators = operators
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
        is_unsure = len(parts) != 2 or any(map(_MAYBE_A_CAST.match, texts))
        if operator in self._operators and not is_unsure and not all(map(_is_constant, texts)):
            for part, is_left in zip(parts, ("true", "false"), strict=True):
                self.wrappers.append((part, f"::aicore::operand<{_identity(node)}, {is_left}>("))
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
        if operator in ("+=", "*="):
            self.wrappers.append((value, f"::aicore::step_of<{_identity(statement)}>({name}, "))
        return self._narrowed(value, f"decltype({name})" if operator == "=" else "")


def _identity(expression: Node) -> str:
    """Its operator's place, and first character."""
    operator = expression.children[1]
    return f"{operator.start_byte}, '{operator.type[0]}'"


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
