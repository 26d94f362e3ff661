"""Check a stretch of rows only once: the same rows from the same situation have the same outcome, on any trip or core.

A precedent names each stamp by its place in one list: the stamps of the situation before it, and then those of its
rows. It names each token likewise, among the tokens that were raised before it and then the addresses of its rows.
Accesses to global memory differ each time, so a precedent only supplies their clocks.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import Any, NamedTuple

from aicore_sim.checks.clocks import REMOTE
from aicore_sim.checks.core_order import CoreOrder, Situation
from aicore_sim.checks.gm_races import Touch
from aicore_sim.checks.order import Order, Rows, Trail, may_poll
from aicore_sim.isa.memory import ALLOCATION_SHIFT

# Working out a situation takes about as long as checking two rows for each of its entries, and is wasted on a kernel
# that does not repeat itself. So it is paid from a credit: the rows that precedents saved, and a share of all rows.
_MOST_CREDIT = 4096
_SHARE = 1 / 8
_OVERHEAD = 16
_SHORTEST = 8  # fewer rows are checked sooner than a precedent is applied
_REMEMBERED = 256  # precedents


class _Touched(NamedTuple):
    row: int
    lane: int
    stamps: Callable[[list[int]], tuple[int, ...]]  # of its clock
    table: Any
    touch: Touch


class _Precedent(NamedTuple):
    touched: list[_Touched]
    polls: list[_Touched]  # those that would learn something, if another core had put a flag there
    after: _Known
    stamps: list[int]
    tokens: list[int]


class _Known:
    """A situation, with the stretches that have started from it."""

    __slots__ = ("precedents", "situation")

    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.precedents: dict[Hashable, _Precedent] = {}


class _Position(NamedTuple):
    known: _Known
    stamps: list[int]
    tokens: list[int]


class Precedents:
    def __init__(self, order: Order, trusts_tokens: bool) -> None:
        """``trusts_tokens`` says that each wait takes its flag's oldest set, as it does unless a stream was edited."""
        self._order, self._tables, self._enabled = order, order.gm.tables, trusts_tokens
        self._credit: float = _MOST_CREDIT
        self._states: dict[int, CoreOrder] = {}
        self._positions: dict[int, _Position] = {}  # of the cores whose situation is known
        self._outdated: set[int] = set()  # those that have moved on by precedent, and left their state behind
        self._known: dict[Situation, _Known] = {}
        self._count = 0

    def state(self, core: int) -> CoreOrder:
        """To look at or to change."""
        state, position = self._states.get(core), self._positions.pop(core, None)
        if state is None:
            state = self._states[core] = self._order.start(core)
        if position is not None and core in self._outdated:
            self._outdated.remove(core)
            state.restore(position.known.situation, position.stamps, position.tokens, self._tables)
        return state

    def follow(self, rows: Rows, places: tuple[int, ...]) -> None:
        """``places`` are the addresses of the rows whose place in the unified buffer is not in their template."""
        core, length = rows.core, len(rows.sites)
        self._credit += _SHARE * length
        if length < _SHORTEST or not self._enabled or (core not in self._positions and self._credit <= 0):
            self._order.follow(self.state(core), rows)
            return
        before = self._positions.get(core) or self._locate(core)
        precedent = before.known.precedents.get(key := (tuple(rows.instructions), tuple(rows.sites), places))
        if precedent is not None and not self._may_find_flags(precedent, rows):
            self._credit += length
            self._repeat(precedent, before, rows)
            return
        trail = self._order.follow(self.state(core), rows)
        if precedent is None and trail.is_routine:
            after = self._locate(core)
            if self._count >= _REMEMBERED:
                self._drop_precedents()
            before.known.precedents[key] = _precedent(before, after, rows, trail)
            self._count += 1

    def retire(self, core: int) -> None:
        self._states.pop(core, None)
        self._positions.pop(core, None)
        self._outdated.discard(core)

    def forget(self) -> None:
        """Let go of the templates."""
        self._drop_precedents()
        for core in list(self._states):
            self.state(core).races.forget()

    def _locate(self, core: int) -> _Position:
        state = self.state(core)
        self._credit = min(self._credit, _MOST_CREDIT) - 2 * (state.races.size() + _OVERHEAD)
        situation, stamps = state.situation(self._tables)
        if len(self._known) > 2 * _REMEMBERED:
            self._drop_precedents()
        known = self._known.get(situation) or self._known.setdefault(situation, _Known(situation))
        position = self._positions[core] = _Position(known, stamps, list(state.tokens))
        return position

    def _may_find_flags(self, precedent: _Precedent, rows: Rows) -> bool:
        flagged = self._order.polling.allocations
        return bool(flagged) and any(
            (touch.access.start + rows.addresses[row] * touch.access.moving) >> ALLOCATION_SHIFT in flagged
            for row, _, _, _, touch in precedent.polls
        )

    def _repeat(self, precedent: _Precedent, before: _Position, rows: Rows) -> None:
        core, first, _, addresses, sites = rows
        stamps, tokens = [*before.stamps, *range(first, first + len(sites))], [*before.tokens, *addresses]
        for row, lane, clock, table, touch in precedent.touched:
            self._order.touch(core, lane, (*clock(stamps), table), first + row, touch, addresses[row], sites[row])
        self._positions[core] = _Position(
            precedent.after,
            [stamps[place] for place in precedent.stamps],
            [tokens[place] for place in precedent.tokens],
        )
        self._outdated.add(core)

    def _drop_precedents(self) -> None:
        for known in (*self._known.values(), *(position.known for position in self._positions.values())):
            known.precedents.clear()
        self._known.clear()
        self._count = 0


def _precedent(before: _Position, after: _Position, rows: Rows, trail: Trail) -> _Precedent:
    first, stamps = rows.first_stamp, [*before.stamps, *range(rows.first_stamp, rows.first_stamp + len(rows.sites))]
    place = {stamp: number for number, stamp in enumerate(stamps)}
    touched = [
        _Touched(stamp - first, lane, itemgetter(*(place[each] for each in clock[:REMOTE])), clock[REMOTE], touch)
        for stamp, lane, clock, touch in trail.touches
    ]
    polls = [each for each in touched if may_poll(each.touch, each.lane)]
    # A token's newest stamp is that of its set.
    sets = (after.stamps[max(clock[:REMOTE])] - first for clock in after.known.situation.clocks[REMOTE:])
    tokens = [
        before.tokens.index(token) if row < 0 else len(before.tokens) + row
        for token, row in zip(after.tokens, sets, strict=True)
    ]
    return _Precedent(touched, polls, after.known, [place[stamp] for stamp in after.stamps], tokens)
