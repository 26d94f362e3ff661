"""Just enough reading of C++ text: brackets, identifiers, and which parts of a preprocessed file are the user's."""

from __future__ import annotations

import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
INCLUDE = PACKAGE / "include"
GENERATED = "<aicore-sim>"  # the file name of code that we generate

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.A)
_FILE_MARK = re.compile(r'^# \d+ "((?:[^"\\\n]|\\.)*)"([ \d]*)$', re.M)
_LITERAL = r"""R"(?P<fence>\w*)\(.*?\)(?P=fence)"|"(?:[^"\\\n]|\\.)*"|(?<![0-9a-fA-F])'(?:[^'\\\n]|\\.)+'"""
_NOT_CODE = re.compile(rf"{_LITERAL}|^# \d[^\n]*", re.M | re.S)
_COMMENT = re.compile(rf"{_LITERAL}|(?P<comment>//(?:\\\n|[^\n])*|/\*.*?\*/)", re.S)
_BRACKET = re.compile(r"->|[][(){}<>]")


def without_comments(source: str) -> str:
    return _COMMENT.sub(lambda match: " " if match["comment"] else match[0], source)


def user_code(preprocessed: str) -> str:
    """The same text with all but the user's own code blanked, literals included. Positions do not change."""
    parts = []
    start, is_user = 0, False
    for mark in _FILE_MARK.finditer(preprocessed):
        now_user = "3" not in mark[2].split() and not mark[1].startswith("<")
        if now_user != is_user:
            parts.append(_keep(preprocessed[start : mark.start()], is_user))
            start, is_user = mark.start(), now_user
    return "".join([*parts, _keep(preprocessed[start:], is_user)])


def _keep(text: str, is_user: bool) -> str:
    return _NOT_CODE.sub(lambda match: " " * len(match[0]), text) if is_user else " " * len(text)


def own_headers(preprocessed: str) -> str:
    """The text that came from our headers."""
    marks = list(_FILE_MARK.finditer(preprocessed))
    ours = [(a, b) for a, b in zip(marks, marks[1:], strict=False) if "ascendc/include/" in a[1]]
    return "".join(preprocessed[a.end() : b.start()] for a, b in ours)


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


def kernel_parameters(code: str) -> dict[str, list[str]]:
    """The parameter names of each ``__global__`` function."""
    kernels = {}
    for match in re.finditer(r"\b__global__\b[^;{]*?\b(?!__)(\w+)\s*(?:<[^;{(]*>\s*)?\((?<!aligned\()", code):
        parameters = split_top_level(code[match.end() : closing(code, match.end() - 1)])
        words = [IDENTIFIER.findall(re.split(r"[=\[]", parameter)[0]) for parameter in parameters]
        kernels[match[1]] = [each[-1] for each in words if each and each != ["void"]]
    return kernels
