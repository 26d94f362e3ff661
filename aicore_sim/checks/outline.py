"""A source file as nested statements, in one form for Python and C++."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

_CPP_HEADS = ("function_definition", "if_statement", "while_statement", "for_statement", "for_range_loop")
_CPP_GROUPS = {"compound_statement", "case_statement", "labeled_statement", "switch_statement"}
_CPP_GROUPS |= {"template_declaration", "field_declaration"}
_CPP_KEYWORD = re.compile(rb"\b__[a-z_]+__\b")  # such as __aicore__, which the parser would take for a type


@dataclass(eq=False)
class Statement:
    """For a loop, a branch or a function, the text and lines are those of its head."""

    text: str
    lines: range
    parent: Statement | None = None
    body: list[Statement] = field(default_factory=list)

    def add(self, text: str, lines: range) -> Statement:
        self.body.append(Statement(text, lines, self))
        return self.body[-1]

    def inwards(self) -> Iterator[Statement]:
        yield self
        for statement in self.body:
            yield from statement.inwards()

    def outwards(self) -> Iterator[Statement]:
        yield self
        if self.parent is not None:
            yield from self.parent.outwards()


@lru_cache(maxsize=16)
def outline(source: str) -> Statement:
    root = Statement("", range(0))
    try:
        _add_python(root, ast.parse(source))
    except (SyntaxError, ValueError):
        parser = Parser(Language(tree_sitter_cpp.language()))
        _add_cpp(root, parser.parse(_CPP_KEYWORD.sub(b"", source.encode(errors="replace"))).root_node)
    return root


def _add_python(parent: Statement, block: ast.AST) -> None:
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.If | ast.While):
            text, last = f"{type(node).__name__.lower()} {ast.unparse(node.test)}", node.test.end_lineno
        elif isinstance(node, ast.For):
            text, last = f"for {ast.unparse(node.target)} in {ast.unparse(node.iter)}", node.iter.end_lineno
        elif isinstance(node, ast.FunctionDef):
            text, last = f"def {node.name}()", None
        elif isinstance(node, ast.stmt):
            text, last = ("", None) if hasattr(node, "body") else (ast.unparse(node), node.end_lineno)
        else:
            continue
        _add_python(parent.add(text, range(node.lineno, (last or node.lineno) + 1)), node)


def _add_cpp(parent: Statement, node: Node) -> None:
    inner = [node.child_by_field_name(name) for name in ("body", "consequence", "alternative")]
    bodies = [body for body in inner if body is not None]
    if node.type == "do_statement":
        parent = _add_text(parent, node.children[2:])
    elif node.type in _CPP_HEADS:
        parent = _add_text(parent, [child for child in node.children if child not in bodies])
    elif node.type.endswith(("_statement", "declaration")) and node.type not in _CPP_GROUPS:
        _add_text(parent, node.children)
    else:
        bodies = node.named_children
    for body in bodies:
        _add_cpp(parent, body)


def _add_text(parent: Statement, parts: list[Node]) -> Statement:
    text = " ".join((part.text or b"").decode() for part in parts if part.type not in ("comment", ";"))
    return parent.add(" ".join(text.split()), range(parts[0].start_point[0] + 1, parts[-1].end_point[0] + 2))
