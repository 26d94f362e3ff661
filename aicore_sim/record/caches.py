"""What the caches held when a launch started. A run keeps it, so that it is timed again from the same state."""

from __future__ import annotations

from typing import NamedTuple

import msgspec

STATES = {
    "first": "a first launch: no code loaded and L2 empty",
    "cold": "cold caches: code loaded and L2 empty",
    "warm": "warm caches: the same launch has just run",
}


class Resident(NamedTuple):
    """Bytes of one allocation of global memory that are in L2."""

    allocation: int
    start: int
    stop: int
    dirty: bool = False


class Caches(msgspec.Struct, frozen=True):
    state: str = "cold"  # one of STATES
    tensors: tuple[str, ...] = ()  # the arguments that are in L2, in whole or part, if the state does not say so
    # Oldest first. Where a warm launch has none, L2 holds what its own transfers leave there.
    resident: tuple[Resident, ...] = ()
    shared: bool = False  # earlier launches on the same device left this state

    def __post_init__(self) -> None:
        if self.state not in STATES:
            raise ValueError(f"caches must be {', '.join(map(repr, STATES))}, not {self.state!r}")
        if any(
            min(allocation, start) < 0 or not start <= stop <= 1 << 40 for allocation, start, stop, _ in self.resident
        ):
            raise ValueError("the bytes that L2 holds lie outside global memory")

    def __str__(self) -> str:
        held = f"L2 holding {', '.join(self.tensors)}" if self.tensors else "L2 holding none of its tensors"
        if self.shared:
            return f"{self.state} code on a shared device, and {held}"
        return STATES[self.state].replace("L2 empty", held) if self.tensors else STATES[self.state]
