"""A preprocessed file: which parts are the user's, and how to edit them without moving a line."""

from __future__ import annotations

import functools
import itertools
import re
from pathlib import Path

from tree_sitter import Node

from aicore_sim.frontends.ascendc.syntax import LITERAL, Syntax

PACKAGE = Path(__file__).resolve().parent
INCLUDE = PACKAGE / "include"
GENERATED = "<aicore-sim>"  # the file name of code that we generate

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.A)
_FILE_MARK = re.compile(r'^# \d+ "((?:[^"\\\n]|\\.)*)"([ \d]*)$', re.M)
_NOT_CODE = re.compile(rf"{LITERAL}|^# \d[^\n]*", re.M | re.S)
_COMMENT = re.compile(rf"{LITERAL}|(?P<comment>//(?:\\\n|[^\n])*|/\*.*?\*/)", re.S)
_BRACKET = re.compile(r"->|[][(){}<>]")

Edit = tuple[int, int, str]  # replace start:stop by the text


def inserted(offset: int, text: str) -> Edit:
    return offset, offset, text


def replaced(node: Node, text: str) -> Edit:
    return node.start_byte, node.end_byte, text


def without_comments(source: str) -> str:
    return _COMMENT.sub(lambda match: " " if match["comment"] else match[0], source)


class Unit:
    """A preprocessed file. Library headers are most of its bulk, so each run of them is folded into one character."""

    FOLD = "\0"

    def __init__(self, preprocessed: str) -> None:
        marks = list(_FILE_MARK.finditer(preprocessed))
        ends = [*(mark.start() for mark in marks[1:]), len(preprocessed)]
        sections = [(mark, preprocessed[mark.start() : end]) for mark, end in zip(marks, ends, strict=True)]
        self.own_headers = "".join(text for mark, text in sections if "ascendc/include/" in mark[1])
        self._folded: list[str] = []
        self.text = ""
        for is_user, group in itertools.groupby(sections, lambda section: _is_users(section[0])):
            run = "".join(text for _, text in group)
            self.text += run if is_user else self.FOLD
            self._folded += [] if is_user else [run]
        # The same positions, with literals and file marks blanked.
        self.code = _NOT_CODE.sub(lambda match: " " * len(match[0]), self.text.replace(self.FOLD, "\n"))

    @functools.cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.text.replace(self.FOLD, "\n"))

    def edited(self, edits: list[Edit]) -> str:
        """The whole file. An edit inside an earlier one is dropped. Each keeps the lines and marks that it covers."""
        parts = []
        done = 0
        for start, stop, new in sorted(edits, key=lambda edit: (edit[0], edit[1] > edit[0], -edit[1])):
            if start >= done:
                lines = self.text[start:stop].split("\n")[1:]
                kept = (f"\n{line if line.startswith(('# ', self.FOLD)) else ''}" for line in lines)
                parts += [self.text[done:start], new, *kept]
                done = stop
        runs = "".join([*parts, self.text[done:]]).split(self.FOLD)
        pairs = itertools.zip_longest(runs, (run.replace("__aicore__", "") for run in self._folded), fillvalue="")
        return "".join(itertools.chain.from_iterable(pairs))


def _is_users(mark: re.Match[str]) -> bool:
    return "3" not in mark[2].split() and not mark[1].startswith("<")


def closing(text: str, start: int) -> int:
    """Where the bracket at ``start`` closes, or the end of the text. Angle brackets count only outside all others."""
    depth = angles = 0
    for match in _BRACKET.finditer(text, start):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if text[start] == "<" and not depth:
            angles += (match[0] == "<") - (match[0] == ">")
        if not depth and not angles:
            return match.start()
    return len(text)


def split_top_level(text: str, separator: str = ",") -> list[str]:
    parts = [""]
    depth = 0
    for character in text:
        depth += (character in "([{<") - (character in ")]}>")
        if character == separator and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]
