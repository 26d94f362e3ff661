"""A source file as nested statements, in one form for Python and C++."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

_NOT_CODE = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])'|^[ \t]*#(.*\\\n)*.*""", re.MULTILINE)
_HEAD = re.compile(r"(else\s+)?(while|for|if)\b[^()]*\(")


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
        _add_cpp(root, _NOT_CODE.sub(lambda found: " " + "\n" * found[0].count("\n"), source))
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


def _add_cpp(block: Statement, code: str) -> None:
    blocks, depth, start, line = [block], 0, 0, 1
    parent = block  # deeper than the open block after a head that has no brace yet
    for mark in re.finditer(r"[(){};]", code):
        depth = max(depth + (mark[0] == "(") - (mark[0] == ")"), 0)
        if depth:
            continue
        piece = code[start : mark.end()]
        text = " ".join(piece.rstrip("{};").split())
        if mark[0] == ")" and not _HEAD.match(text):
            continue
        last = line + piece.count("\n")
        lines = range(last - piece.lstrip().count("\n"), last + 1)
        start, line = mark.end(), last
        before = parent.body[-1] if parent.body else None
        if before and before.text == "do" and text.startswith("while"):
            before.text, before.lines = text, lines
        elif text:
            if before and re.match(r"else\b", text):
                parent, text = before, text[4:].lstrip()
            parent = parent.add(text, lines)
        if mark[0] == "{":
            blocks.append(parent)
        elif mark[0] == "}" and len(blocks) > 1:
            blocks.pop()
        if mark[0] != ")":
            parent = blocks[-1]
