"""What each pipe of one core knows to be complete, and the accesses to the unified buffer that this must cover."""

from __future__ import annotations

import functools
from typing import NamedTuple

from aicore_sim.checks.clocks import LANES, REMOTE, START, Clock, Tables, advanced, join
from aicore_sim.checks.ub_races import Barrier, Entry, UbRaces
from aicore_sim.isa.instruction import CHANNELS, FIRST_MUTEX_CHANNEL, S
from aicore_sim.record.finding import FindingLog


class Situation(NamedTuple):
    """A core's state, with each stamp replaced by its rank. Only the order of stamps decides what the checks find,
    so the trips of a loop, and cores that run the same code, come to the same situations."""

    clocks: tuple[Clock, ...]  # each pipe's and then each raised token's, with a number for its table
    channels: tuple[int, ...]  # of those tokens
    entries: tuple[Entry, ...]
    barriers: tuple[Barrier, ...]
    late: tuple[int, ...]


class CoreOrder:
    def __init__(self, core: int, findings: FindingLog, ordered: frozenset[int]) -> None:
        self.clocks = [START for _ in LANES]
        self.late = [0 for _ in LANES]  # how many rows of each pipe are issued, and held back
        self.tokens: dict[int, Clock] = {}
        self.races = UbRaces(core, findings, ordered)

    def learn(self, lane: int, known: Clock) -> None:
        """What the scalar unit knows holds for every row that it issues from now on."""
        clocks = self.clocks
        clocks[lane] = join(clocks[lane], known)
        if lane == S:
            for pipe in LANES[S + 1 :]:
                if not self.late[pipe]:
                    clocks[pipe] = join(clocks[pipe], known)

    def wait(self, lane: int, token: int) -> None:
        released = self.tokens.pop(token, None)
        # Two sections of a mutex on one pipe do not order each other.
        if released is not None and not (token % CHANNELS >= FIRST_MUTEX_CHANNEL and _set_on(released) == lane):
            self.learn(lane, released)

    def set(self, lane: int, token: int, stamp: int) -> None:
        self.tokens[token] = advanced(self.clocks[lane], lane, stamp)

    def barrier(self, lane: int, stamp: int) -> None:
        self.clocks[lane] = advanced(self.clocks[lane], lane, stamp)

    def drain(self, stamp: int) -> None:
        self.learn(S, functools.reduce(join, self.clocks, (*(stamp for _ in LANES), None)))

    def situation(self, tables: Tables) -> tuple[Situation, list[int]]:
        """With the stamps that its ranks stand for."""
        clocks, entries, barriers = [*self.clocks, *self.tokens.values()], self.races.entries(), self.races.barriers
        known = {stamp for clock in clocks for stamp in clock[:REMOTE]}
        stamps = sorted(known.union(each.stamp for each in entries).union(each.stamp for each in barriers))
        rank = {stamp: number for number, stamp in enumerate(stamps)}
        return Situation(
            tuple((*map(rank.__getitem__, clock[:REMOTE]), tables.number(clock[REMOTE])) for clock in clocks),
            tuple(token % CHANNELS for token in self.tokens),
            tuple(Entry(pipe, rank[stamp], reach, site) for pipe, stamp, reach, site in entries),
            tuple(Barrier(rank[stamp], site) for stamp, site in barriers),
            tuple(self.late),
        ), stamps

    def restore(self, situation: Situation, stamps: list[int], tokens: list[int], tables: Tables) -> None:
        clocks = [(*map(stamps.__getitem__, clock[:REMOTE]), tables.table(clock[REMOTE])) for clock in situation.clocks]
        self.clocks, self.tokens = clocks[: len(LANES)], dict(zip(tokens, clocks[len(LANES) :], strict=True))
        self.races.restore(Entry(pipe, stamps[rank], reach, site) for pipe, rank, reach, site in situation.entries)
        self.races.barriers = [Barrier(stamps[rank], site) for rank, site in situation.barriers]


def _set_on(token: Clock) -> int:
    """The pipe that set a token holds its newest stamp."""
    return max(LANES, key=token.__getitem__)
