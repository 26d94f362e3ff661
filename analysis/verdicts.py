"""A verdict, as text and as a notebook shows it."""

from __future__ import annotations

import html
import textwrap

import msgspec

from aicore_sim.analysis.changes.proposal import WORTHWHILE
from aicore_sim.analysis.changes.search import Change
from aicore_sim.analysis.wording import listed

_LAST_RESORTS = {
    "S": "issue fewer, larger instructions",
    "V": "use fewer or cheaper vector instructions, or a narrower type",
    "start-up": "give each launch more work, for instance by fusing it with its neighbours",
}
_FEWER_BYTES = "move fewer bytes: use a narrower type, or fuse the kernel with its neighbours"
_RECHECK = " A removal is proved for the kernel as it stands, so run the checks again after each change."
_FAR_FROM_BOUND = 1.2


class Verdict(msgspec.Struct, frozen=True):
    """``str(verdict)`` is the whole verdict in words."""

    bound: str  # a pipe, "memory" or "start-up"; empty for a run that stopped early or did nothing
    cycles: int
    bound_cycles: int  # of the same instructions, if no pipe waited for another
    headline: str
    evidence: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()  # best first
    combined_cycles: int | None = None  # with the best combination of changes to the kernel, if it has several
    caveats: tuple[str, ...] = ()
    combined: tuple[str, ...] = ()  # the causes of the changes in that combination

    @property
    def conclusion(self) -> str:
        if self.combined_cycles is not None:
            members = {str(n): change for n, change in enumerate(self.changes, 1) if change.cause in self.combined}
            bounded = any(change.basis == "upper bound" for change in members.values())
            start = next((number for number, change in members.items() if not change.needs), "")
            opening = f" Start with {start}." if start and next(iter(members.values())).needs else ""
            return (
                f"Changes {listed(list(members), len(members))} together save {'at most' if bounded else 'about'} "
                f"{1 - self.combined_cycles / self.cycles:.0%}: {self.cycles:,} to {self.combined_cycles:,} cycles."
                f"{opening}"
            ) + _RECHECK * any(change.proved_for for change in members.values())
        if sum(bool(change.locations) for change in self.changes) > 1:
            return "The changes to the kernel do not add up, so make the best one and profile again."
        if self.bound and self.bound != "AICPU" and not self.changes:
            remedy = _LAST_RESORTS.get(self.bound, _FEWER_BYTES)
            if self.cycles > self.bound_cycles * _FAR_FROM_BOUND:
                remedy = "give the pipes independent work to overlap, such as more tiles for each core"
            return f"No change that was tried saves {WORTHWHILE:.0%}. To go faster, {remedy}."
        return ""

    def __str__(self) -> str:
        lines = [*_wrap(self.headline), *(row for fact in self.evidence for row in _wrap(fact, "  - "))]
        if self.changes:
            lines += ["", "Changes, each simulated again:"]
        for number, change in enumerate(self.changes, 1):
            lines += [*_wrap(f"[{change.cause}] {change.advice}", f"  {number}. "), *_wrap(change.effect, "     ")]
        lines += _wrap(self.conclusion)
        return "\n".join([*lines, *(row for caveat in self.caveats for row in _wrap(caveat, "note: "))])

    def _repr_html_(self) -> str:
        facts = "".join(_tag("li", fact) for fact in self.evidence)
        changes = "".join(
            f"<li>{_tag('code', c.cause)} {html.escape(c.advice)} {_tag('b', c.effect)}</li>" for c in self.changes
        )
        notes = "".join(f"<p>{_tag('small', caveat)}</p>" for caveat in self.caveats)
        body = f"<p>{_tag('b', self.headline)}</p><ul>{facts}</ul><ol>{changes}</ol>{_tag('p', self.conclusion)}{notes}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # a dollar sign in a name is no formula


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(text)}</{name}>"


def _wrap(text: str, lead: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        110,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
