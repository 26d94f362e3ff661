"""Findings: what is wrong with a kernel, where, and how to fix it."""

from __future__ import annotations

import html
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from aicore_sim.record.sites import Location, Sites

Severity = Literal["error", "warning", "note"]
_SEVERITIES = ("error", "warning", "note")
_COLOURS = {"error": "#c62828", "warning": "#ef8c00", "note": "#1976d2"}
_SOURCE_WIDTH = 72
_CALLERS_SHOWN = 6
_API_NAME = re.compile(r"\b(?:[a-z0-9]+(?:_[a-z0-9]+)+|enque|deque)\b(?!\.\w)")  # no plain word, and no file's name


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


@dataclass
class _Entry:
    finding: Finding
    count: int = 0
    cores: set[int] = field(default_factory=set)


class FindingLog:
    """Collects findings during a run. One that repeats, in a loop or across cores, is counted and not listed again."""

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self.spellings: Mapping[str, str] = {}  # for a kernel that is not in Python: its names for Python's
        self._entries: dict[Hashable, _Entry] = {}

    def repeat(self, key: Hashable, core: int, count: int = 1) -> bool:
        """Count a finding that is already listed under this key. False means that it is new, and needs ``add``."""
        entry = self._entries.get(key)
        if entry is not None:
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
            headline, fix = self._respelt(headline), self._respelt(fix)
            rows = [headline, *self._rows(lines), *(f"  {row}" for row in detail.splitlines())]
            message = "\n".join([*rows, f"  fix: {fix}"] if fix else rows)
            stacks: dict[Location, tuple[Location, ...]] = {}
            for site, _ in lines:
                own, *callers = (self.sites.locations[each] for each in self.sites.stack(site))
                stacks.setdefault(own, tuple(callers))
            finding = Finding(code, severity, message, tuple(stacks), fix=fix, stacks=tuple(stacks.values()))
            self._entries[key] = _Entry(finding)
        self.repeat(key, core, count)

    def has(self, *, code: str = "", severity: str = "") -> bool:
        """Whether any finding so far has this code, or this severity."""
        return any(code == each.finding.code or severity == each.finding.severity for each in self._entries.values())

    def findings(self) -> list[Finding]:
        """Errors first; within a severity, in the order found."""
        entries = sorted(self._entries.values(), key=lambda entry: _SEVERITIES.index(entry.finding.severity))
        return [msgspec.structs.replace(e.finding, count=e.count, cores=tuple(sorted(e.cores))) for e in entries]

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
            callers = [self.sites.label(caller) for caller in self.sites.stack(site)[1:]]
            if len(callers) > _CALLERS_SHOWN:
                callers[_CALLERS_SHOWN - 2 : -1] = ["..."]
            rows += [f"    called from {', from '.join(callers)}"] * bool(callers)
        return rows


def _shorten(text: str) -> str:
    return text if len(text) <= _SOURCE_WIDTH else text[: _SOURCE_WIDTH - 3] + "..."
