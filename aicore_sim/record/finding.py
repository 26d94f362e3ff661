"""Findings: what is wrong with a kernel, where, and how to fix it."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Literal

import msgspec

from aicore_sim.record.sites import Location, Sites

Severity = Literal["error", "warning", "note"]
_SEVERITIES = ("error", "warning", "note")
_COLOURS = {"error": "#c62828", "warning": "#ef8c00", "note": "#1976d2"}
_SOURCE_WIDTH = 72
_CALLERS_SHOWN = 6
_NUMBER = re.compile(r"\b\d\w*")
_API_NAME = re.compile(r"\b(?:[a-z0-9]+(?:_[a-z0-9]+)+|enque|deque)\b(?!\.\w)")  # no plain word, and no file's name
# The vendor's library reads whole registers, reuses its scratch without a barrier and leaves its mask set, as it may.
_OWN_AFFAIRS = frozenset({"bounds", "mask", "race"})


def is_cpp(file: str) -> bool:
    return file.endswith((".asc", ".c", ".cc", ".cce", ".cpp", ".cxx", ".h", ".hpp", ".inc"))


class Finding(msgspec.Struct, frozen=True):
    """``message`` is complete: a headline, a row for each line involved, and the fix."""

    code: str
    severity: Severity
    message: str
    locations: tuple[Location, ...] = ()
    count: int = 1
    cores: tuple[int, ...] = ()
    fix: str = ""
    stacks: tuple[tuple[Location, ...], ...] = ()  # for each location, the calls that led to it, innermost first

    def _repr_html_(self) -> str:
        headline, _, rows = map(html.escape, str(self).partition("\n"))
        style = f"border-left: 4px solid {_COLOURS[self.severity]}; padding-left: 0.75em; margin: 0.5em 0"
        # The class keeps a notebook's MathJax away from dollar signs in the source.
        body = f'<b>{headline}</b><pre style="margin: 0.25em 0; overflow-x: auto">{rows}</pre>'
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{body}</div>'

    def __str__(self) -> str:
        headline, newline, rest = self.message.partition("\n")
        tally = [f"{len(self.cores)} cores"] * (len(self.cores) > 1) + [f"{self.count} times"] * (self.count > 1)
        repeats = f" ({', '.join(tally)})" if tally else ""
        return f"{self.severity}[{self.code}]: {headline}{repeats}{newline}{rest}"


@dataclass(eq=False)
class _Entry:
    code: str
    severity: Severity
    rows: list[str]
    fix: str
    stacks: list[list[Location]]  # for each line, from itself outwards
    count: int = 0
    cores: set[int] = field(default_factory=set)
    other_calls: dict[str, None] = field(default_factory=dict)

    def finding(self) -> Finding:
        rows = self.rows + [f"  also by way of {', '.join(_abridged(list(self.other_calls)))}"] * bool(self.other_calls)
        message = "\n".join(rows + [f"  fix: {self.fix}"] * bool(self.fix))
        callers: dict[Location, tuple[Location, ...]] = {}
        for own, *outer in self.stacks:
            callers.setdefault(own, tuple(outer))
        cores, stacks = tuple(sorted(self.cores)), tuple(callers.values())
        return Finding(self.code, self.severity, message, tuple(callers), self.count, cores, self.fix, stacks)


class FindingLog:
    """Collects findings during a run. One that repeats, in a loop or across cores, is counted and not listed again."""

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self.spellings: Mapping[str, str] = {}  # for a kernel that is not in Python: its names for Python's
        self.library_sites: set[int] = set()  # calls of a library that was compiled from the user's own headers
        self.before_adding: Callable[[], None] = lambda: None  # for checks that lag behind the kernel
        self.counted = 0  # how often anything was found
        self._entries: dict[Hashable, _Entry] = {}
        self._by_places: dict[Hashable, _Entry] = {}

    def repeat(self, key: Hashable, core: int, count: int = 1) -> bool:
        """Count a finding that is already listed under this key. False means that it is new, and needs ``add``."""
        entry = self._entries.get(key)
        if entry is not None:
            self.counted += 1
            entry.count += count
            entry.cores.add(core)
        return entry is not None

    def add(
        self,
        code: str,
        severity: Severity,
        headline: str,
        lines: Sequence[tuple[int, str]],
        *,
        core: int,
        fix: str = "",
        detail: str = "",
        key: Hashable = None,
        count: int = 1,
    ) -> None:
        """``lines`` pairs each site with what happens there. By default, the same code at the same sites repeats."""
        if key is None:
            key = (code, severity, *(site for site, _ in lines))
        if key not in self._entries:
            self.before_adding()
            first, *others = {site for site, _ in lines} or {-1}
            if severity == "warning" and code in _OWN_AFFAIRS and first in self.library_sites and not others:
                severity, fix, detail = "note", "", "this is inside the library's own code"
            stacks = [[self.sites.locations[each] for each in self.sites.stack(site)] for site, _ in lines]
            places = code, severity, _NUMBER.sub("", headline), *(stack[0] for stack in stacks)
            twin = self._by_places.get(places)
            if twin is not None and twin.stacks != stacks:  # the same fault in a helper, reached from another call
                twin.other_calls.setdefault(_label(*next(filter(None, map(_departure, twin.stacks, stacks)))))
                self._entries[key] = twin
            else:
                rows = [self._respelt(headline), *self._rows(lines), *(f"  {row}" for row in detail.splitlines())]
                entry = _Entry(code, severity, rows, self._respelt(fix), stacks)
                self._entries[key] = self._by_places[places] = entry
        self.repeat(key, core, count)

    def has(self, *, code: str = "", severity: str = "") -> bool:
        """Whether any finding so far has this code, or this severity."""
        return any(code == each.code or severity == each.severity for each in self._entries.values())

    def findings(self) -> list[Finding]:
        """Errors first; within a severity, in the order found."""
        entries = sorted(dict.fromkeys(self._entries.values()), key=lambda entry: _SEVERITIES.index(entry.severity))
        return [entry.finding() for entry in entries]

    def _respelt(self, text: str) -> str:
        return _API_NAME.sub(lambda name: self.spellings.get(name[0], name[0]), text)

    def _rows(self, lines: Sequence[tuple[int, str]]) -> list[str]:
        cells = [
            (self.sites.label(site), _shorten(self.sites.text(site)), self._respelt(remark)) for site, remark in lines
        ]
        widths = [max((len(row[column]) for row in cells), default=0) for column in (0, 1)]
        rows = []
        for (site, _), (label, text, remark) in zip(lines, cells, strict=True):
            rows.append(f"  {label:{widths[0]}}  {text:{widths[1]}}  {remark}".rstrip())
            callers = _abridged([self.sites.label(caller) for caller in self.sites.stack(site)[1:]])
            rows += [f"    called from {' < '.join(callers)}"] * bool(callers)
        return rows


def _departure(first: list[Location], second: list[Location]) -> Location | None:
    """The innermost call of the second stack that the first does not share."""
    return next((b or a for a, b in zip_longest(first, second) if a != b), None)


def _label(file: str, line: int) -> str:
    return f"{Path(file).name}:{line}"


def _abridged(labels: list[str]) -> list[str]:
    return labels if len(labels) <= _CALLERS_SHOWN else [*labels[: _CALLERS_SHOWN - 2], "...", labels[-1]]


def _shorten(text: str) -> str:
    return text if len(text) <= _SOURCE_WIDTH else text[: _SOURCE_WIDTH - 3] + "..."
