"""Whether a line that reads memory does so to wait: a loop repeats the same read, and what it reads ends the loop.

A wait whose flag is already up reads once, like any other read. Only its source tells the two apart.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from aicore_sim.checks.outline import Statement, outline

_LOOP = re.compile(r"(while|for)\b")
_BRANCH = re.compile(r"(while|for|if)\b")
_EXIT = re.compile(r"(break|return|goto)\b")
_READ = re.compile(r"get_?value|data_?copy|by_?pass", re.IGNORECASE)
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_ASSIGNED = re.compile(r"(\w+)(?:\[[^]]*\])?\s*(?:[-+*|&^:]?=(?!=)|\+\+|--)|(?:\+\+|--)(\w+)")
_STEPPED = re.compile(r"(\w+)\s*(?:[-+]=|\+\+|--|=\s*\1\s*[-+])|(?:\+\+|--)(\w+)|^for (\w+) in ")
_DESTINATION = re.compile(r"[\w.:>-]+(?:<[^()]*>)?\((?:dst=|&|self\.|this->)?(\w+)")  # a call's first argument
_CALL_DEPTH = 2


def waits(source: str, line: int) -> bool | None:
    """None where the source does not say."""
    root = outline(source)
    here = [statement for statement in root.inwards() if line in statement.lines]
    if any(_spins(source, name) for statement in here for name in re.findall(r"^\w+", statement.text)):
        return True
    reads = [statement for statement in here if _READ.search(statement.text)] or here
    loops = [loop for read in reads for loop in _loops(read)]
    for _ in range(_CALL_DEPTH + 1):
        if any(_repeats(loop, read) and _ends_on(loop, read) for read in reads for loop in _loops(read)):
            return True
        reads = [call for read in reads for call in _callers(root, read)]
    counted = all(loop.text.startswith("for") and not _exits(loop) for loop in loops)
    return False if loops and counted and not any(_returns(loop) for loop in loops) else None


def _spins(source: str, macro: str) -> bool:
    """Whether this names a macro that holds a real ``while`` loop."""
    return bool(re.search(rf"#\s*define\s+{macro}\b(.*\\\n)*.*\bwhile\s*\((?!0\)|false\))", source))


def _loops(statement: Statement) -> Iterator[Statement]:
    return (outer for outer in statement.outwards() if _LOOP.match(outer.text))


def _exits(loop: Statement) -> list[Statement]:
    exits = (inner for inner in loop.inwards() if _EXIT.match(inner.text))
    return [inner for inner in exits if not inner.text.startswith("break") or next(_loops(inner)) is loop]


def _returns(loop: Statement) -> bool:
    """Whether the loop's function gives a result, on which its caller may be waiting."""
    function = _function(loop)
    return function is not None and any(re.match(r"return\b.", inner.text) for inner in function.inwards())


def _function(statement: Statement) -> Statement | None:
    heads = (outer for outer in statement.outwards() if outer.body and not _BRANCH.match(outer.text))
    return next((head for head in heads if re.search(r"\w\(", head.text)), None)


def _callers(root: Statement, read: Statement) -> list[Statement]:
    function = _function(read)
    if function is None:
        return []
    name = re.findall(r"(\w+)\(", function.text)[0]
    call = re.compile(rf"\b{name}(<[^()]*>)?\(")
    return [other for other in root.inwards() if other is not function and call.search(other.text)]


def _targets(pattern: re.Pattern[str], text: str) -> set[str]:
    return {name for found in pattern.finditer(text) for name in found.groups() if name}


def _repeats(loop: Statement, read: Statement) -> bool:
    """A read that takes a new index on every trip is a search."""
    steps = [other for other in (loop, *loop.body) if other is loop or not (other is read or other.body)]
    stepped = {name for step in steps for name in _targets(_STEPPED, step.text)}
    arguments = read.text.partition("(")[2] if read is not loop else " ".join(re.findall(r"\w[(\[][^)\]]*", read.text))
    return not stepped.intersection(_NAME.findall(arguments))


def _ends_on(loop: Statement, read: Statement) -> bool:
    """Follow what was read by name, through assignments, calls and branches, to a way out of the loop."""
    names: set[str] = set()
    swayed, statements, known = {read}, list(loop.inwards()), 0
    while known < len(swayed):
        known = len(swayed)
        for statement in statements:
            if statement in swayed or statement.parent in swayed or names.intersection(_NAME.findall(statement.text)):
                swayed.add(statement)
                names |= _targets(_ASSIGNED, statement.text)
                if destination := _DESTINATION.match(statement.text):
                    names.add(destination[1])
        swayed.update(other for other in statements if names.intersection(_NAME.findall(other.text)))
    return loop in swayed or any(way_out.parent in swayed for way_out in _exits(loop))
