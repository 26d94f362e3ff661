"""Requests from several cores for the same place in global memory. A line serves one request at a time."""

from __future__ import annotations

_REMEMBERED = 4096  # lines, before those that are idle again are forgotten


class LineQueues:
    """How long a request waits for its line.

    Every core's clock counts from its own start, but silicon starts them one after another. So a line may run up
    ``slack`` cycles of work before anyone waits: that time is already in the launch.
    """

    def __init__(self, service: float, slack: float) -> None:
        self._service, self._slack = service, slack
        self._free: dict[int, float] = {}
        self._forget_at = _REMEMBERED

    def wait(self, line: int, now: int) -> float:
        earliest = now - self._slack
        turn = self._free.get(line)
        if turn is None:
            if len(self._free) > self._forget_at:
                self._free = {other: free for other, free in self._free.items() if free > earliest}
                self._forget_at = _REMEMBERED + 2 * len(self._free)
            turn = earliest
        elif turn < earliest:
            turn = earliest
        self._free[line] = turn + self._service
        return turn - now if turn > now else 0.0


class Crowds:
    """Which pipes are at the same address. Long transfers that share all their lines slow each other throughout."""

    def __init__(self, pipes: int) -> None:
        self.busy_until = [0] * pipes
        self._last: list[tuple[int, int] | None] = [None] * pipes
        self._pipes_at: dict[int, set[int]] = {}

    def arrive(self, pipe: int, place: int, requests: int, start: int) -> int:
        """Move a pipe to the place where its next transfer begins, and count the others that it contends with."""
        others = 0
        last = self._last[pipe]
        self._last[pipe] = place, requests
        if last is not None:
            behind = self._pipes_at[last[0]]
            behind.remove(pipe)
            if not behind:
                del self._pipes_at[last[0]]
            elif last[0] != place and last[1] == requests:
                # Cores that sweep memory together stay together: those that follow delay the leader as well.
                others = self._busy(behind, start)
        here = self._pipes_at.get(place)
        if here is None:
            self._pipes_at[place] = {pipe}
            return others
        others += self._busy(here, start)
        here.add(pipe)
        return others

    def _busy(self, pipes: set[int], now: int) -> int:
        return sum(self.busy_until[pipe] > now for pipe in pipes)
