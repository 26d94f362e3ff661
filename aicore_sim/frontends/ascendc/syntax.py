"""Ascend C as a tree-sitter tree. Offsets are those of the text, so a node says where to edit.

The parser does not know which names are templates, so real code leaves it with a few errors. They stay local, and a
caller that does not find the node it expects leaves that code as it is.
"""

from __future__ import annotations

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

DEVICE_MARKS = ("__global__", "__aicore__", "__simd_vf__", "__simd_callee__", "__simt_vf__", "__simt_callee__")
LITERAL = r"""R"(?P<fence>\w*)\(.*?\)(?P=fence)"|"(?:[^"\\\n]|\\.)*"|(?<![0-9a-fA-F])'(?:[^'\\\n]|\\.)+'"""

_WORD = re.compile(r"(?<!\w)[A-Za-z_]\w*", re.A)
_NOT_CODE = re.compile(rf"{LITERAL}|^[ \t]*#(?:\\\n|[^\n])*", re.M | re.S)
# What Ascend C adds to C++, and the two GNU liberties that real kernels take and the grammar lacks.
_DIALECT = re.compile(
    rf"\b(?:{'|'.join(DEVICE_MARKS)}|__(?:ubuf|gm|local_mem|host|vector|VEC_SCOPE)__|__restrict(?:__)?)\b"
    r"|\b(?:__mix__|__schedmode__|__launch_bounds__|LAUNCH_BOUND)\s*\((?:[^()]|\([^()]*\))*\)"
    r"|(?<!operator)<<<[^;]*?>>>(?=\s*\()"
    r"|(?:(?<=\.)|(?<=->))template\s+(?=\w+\s*\()"
)
_TOKEN = re.compile(r"\S")
_SCOPES = ("namespace_definition", "linkage_specification", "declaration_list", "template_declaration", "ERROR")
_DECLARATIONS = ("function_definition", "declaration", "field_declaration", "parameter_declaration")


class Kernel(NamedTuple):
    namespace: str  # such as "a::b::"
    parameters: list[str]
    template_parameters: list[str]  # each one's whole text, such as "int mode"
    node: Node  # its definition, where the text has one


@functools.cache
def _language() -> Language:
    return Language(tree_sitter_cpp.language())


def _hollow(match: re.Match[str]) -> str:
    """A literal keeps its quotes, and a directive leaves nothing."""
    size = len(match[0])
    return " " * size if match[0].lstrip().startswith("#") else f'"{" " * (size - 2)}"'


class Syntax:
    """``source`` has no comments. ``code`` is the same text with its literals and directives emptied."""

    def __init__(self, source: str) -> None:
        self.code = _NOT_CODE.sub(_hollow, source)
        self.dialect = list(_DIALECT.finditer(self.code))  # the parser sees spaces in their place
        self._plain = _DIALECT.sub(lambda match: " " * len(match[0]), self.code)
        one_byte_each = self._plain.encode("ascii", "replace").replace(b"\0", b"\n")
        self.root = Parser(_language()).parse(one_byte_each).root_node

    def text(self, node: Node | None) -> str:
        return self.code[node.start_byte : node.end_byte] if node else ""

    @functools.cached_property
    def words(self) -> dict[str, list[int]]:
        """Where each identifier or keyword stands."""
        places = defaultdict(list)
        for word in _WORD.finditer(self.code):
            places[word[0]].append(word.start())
        return dict(places)

    def uses(self, *words: str, inside: Node | None = None) -> list[int]:
        places = sorted(place for word in words for place in self.words.get(word, ()))
        if inside is None:
            return places
        return places[bisect.bisect_left(places, inside.start_byte) : bisect.bisect_left(places, inside.end_byte)]

    def token(self, offset: int) -> Node:
        """The first token of plain C++ from here on."""
        found = _TOKEN.search(self._plain, offset)
        return (found and self.root.descendant_for_byte_range(*found.span())) or self.root

    def token_before(self, offset: int) -> Node:
        while offset and self._plain[offset - 1].isspace():
            offset -= 1
        return self.token(max(offset - 1, 0))

    def tokens(self, *words: str, inside: Node | None = None) -> list[Node]:
        return [self.token(place) for place in self.uses(*words, inside=inside)]

    def find(self, *kinds: str, inside: Node | None = None) -> Iterator[Node]:
        """The nodes of these kinds, in order. It visits every node: `tokens` and `top_level` are much quicker."""
        waiting = [inside or self.root]
        while waiting:
            node = waiting.pop()
            if node.type in kinds:
                yield node
            waiting += reversed(node.named_children)

    def top_level(self, scope: Node | None = None) -> Iterator[Node]:
        """What is declared outside all classes and functions."""
        for node in (scope or self.root).named_children:
            if node.type in _SCOPES:
                yield from self.top_level(node)
            else:
                yield node

    def marked(self, *marks: str) -> list[Node]:
        """The declarations and lambdas that carry one of these Ascend C keywords."""
        found = (enclosing(self.token(place), *_DECLARATIONS, "lambda_expression") for place in self.uses(*marks))
        return list(dict.fromkeys(node for node in found if node))

    def name(self, declared: Node | None) -> str:
        """The unqualified name that a declaration, a declarator or a callee gives."""
        return self.text(name_node(declared))

    def namespace_of(self, node: Node) -> str | None:
        """Such as ``a::b::``, or None inside a class or a function."""
        path = ""
        for outer in ancestors(node):
            if outer.type in ("field_declaration_list", "compound_statement"):
                return None
            if outer.type == "namespace_definition" and (name := self.text(outer.child_by_field_name("name"))):
                path = f"{''.join(name.split())}::{path}"
        return path

    def kernels(self) -> dict[str, Kernel]:
        """Each ``__global__`` function, by its plain name."""
        kernels: dict[str, Kernel] = {}
        for node in self.marked("__global__"):
            name = self.name(node)
            if name not in kernels or kernels[name].node.type != "function_definition":
                names = [self.name(each) or f"argument {n + 1}" for n, each in enumerate(self.parameters(node))]
                template = [self.text(each) for each in template_parameters(node)]
                kernels[name] = Kernel(self.namespace_of(node) or "", names, template, node)
        return kernels

    def is_constexpr(self, declaration: Node | None) -> bool:
        parts = declaration.children if declaration else ()
        return any(part.type == "type_qualifier" and self.text(part) == "constexpr" for part in parts)

    def parameters(self, function: Node) -> list[Node]:
        declarator = function_declarator(function)
        listed = declarator.child_by_field_name("parameters") if declarator else None
        return [each for each in (listed.named_children if listed else ()) if self.text(each) != "void"]

    def parameter_types(self, function: Node) -> list[str]:
        """Each parameter without its name and default."""
        types = []
        for each in self.parameters(function):
            name, default = name_node(each), each.child_by_field_name("default_value")
            end = default.prev_sibling.start_byte if default and default.prev_sibling else each.end_byte
            gap = (name.start_byte, name.end_byte) if name else (end, end)
            types.append(" ".join(f"{self._plain[each.start_byte : gap[0]]} {self._plain[gap[1] : end]}".split()))
        return types


def ancestors(node: Node) -> Iterator[Node]:
    outer = node.parent
    while outer:
        yield outer
        outer = outer.parent


def enclosing(node: Node, *kinds: str) -> Node | None:
    return next((outer for outer in ancestors(node) if outer.type in kinds), None)


def _inner(node: Node) -> Node | None:
    """One step from a declaration or a callee towards its name."""
    if node.type in ("reference_declarator", "parenthesized_declarator", "parenthesized_expression"):
        return node.named_children[-1] if node.named_children else None
    return node.child_by_field_name("declarator") or node.child_by_field_name("name")


def name_node(declared: Node | None) -> Node | None:
    while declared and declared.type not in ("identifier", "field_identifier", "type_identifier"):
        declared = _inner(declared)
    return declared


def function_declarator(function: Node | None) -> Node | None:
    while function and function.type != "function_declarator":
        function = _inner(function)
    return function


def template_parameters(declaration: Node) -> list[Node]:
    head = declaration.parent
    listed = head.child_by_field_name("parameters") if head and head.type == "template_declaration" else None
    return listed.named_children if listed else []


def whole_name(name: Node) -> Node:
    """An identifier with its scopes and template arguments."""
    while (
        name.parent
        and name.parent.child_by_field_name("name") == name
        and name.parent.type.startswith(("qualified_", "template_"))
    ):
        name = name.parent
    return name


def call_of(name: Node) -> Node | None:
    """The call whose function this identifier names."""
    callee = whole_name(name)
    call = callee.parent
    return call if call and call.type == "call_expression" and call.child_by_field_name("function") == callee else None
