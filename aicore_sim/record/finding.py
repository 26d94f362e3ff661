"""Findings: what is wrong with a kernel, where, and how to fix it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from aicore_sim.record.sites import Location, Sites

Severity = Literal["error", "warning", "note"]
_SEVERITIES = ("error", "warning", "note")
_SOURCE_WIDTH = 72


class Finding(msgspec.Struct, frozen=True):
    """``message`` is complete: a headline, a row for each line involved, and the fix."""

    code: str
    severity: Severity
    message: str
    locations: tuple[Location, ...] = ()
    count: int = 1
    cores: tuple[int, ...] = ()
    fix: str = ""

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
            rows = [headline, *self._rows(lines), *(f"  {row}" for row in detail.splitlines())]
            message = "\n".join([*rows, f"  fix: {fix}"] if fix else rows)
            locations = tuple(dict.fromkeys(self.sites.locations[site] for site, _ in lines))
            self._entries[key] = _Entry(Finding(code, severity, message, locations, fix=fix))
        self.repeat(key, core, count)

    def findings(self) -> list[Finding]:
        """Errors first; within a severity, in the order found."""
        entries = sorted(self._entries.values(), key=lambda entry: _SEVERITIES.index(entry.finding.severity))
        return [msgspec.structs.replace(e.finding, count=e.count, cores=tuple(sorted(e.cores))) for e in entries]

    def _rows(self, lines: Sequence[tuple[int, str]]) -> list[str]:
        cells = [(self.sites.label(site), _shorten(self.sites.text(site)), remark) for site, remark in lines]
        widths = [max((len(row[column]) for row in cells), default=0) for column in (0, 1)]
        return [f"  {label:{widths[0]}}  {text:{widths[1]}}  {remark}".rstrip() for label, text, remark in cells]


def _shorten(text: str) -> str:
    return text if len(text) <= _SOURCE_WIDTH else text[: _SOURCE_WIDTH - 3] + "..."
