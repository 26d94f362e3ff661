"""Let a command or a sweep hear of the launches that a user's program makes, and give them defaults."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from aicore_sim.launcher.options import Options
from aicore_sim.record.run import Run

OnRun = Callable[[Run], None]


class Observer(NamedTuple):
    on_run: OnRun | None = None
    defaults: Mapping[str, Any] = {}
    leader: int | None = None  # the thread whose observers hold for the whole process

    @property
    def is_remote(self) -> bool:
        """Whether it waits in another thread, where an exception raised in this one may never arrive."""
        return self.leader not in (None, threading.get_ident())


_OWN: ContextVar[Observer] = ContextVar("observer")
_LEADERS = [Observer()]  # the last one stands in for a thread that has none, since threads inherit no context


def current_observer() -> Observer:
    return _OWN.get(_LEADERS[-1])


@contextlib.contextmanager
def _installed(observer: Observer) -> Iterator[None]:
    token, leads = _OWN.set(observer), observer.leader == threading.get_ident()
    if leads:
        _LEADERS.append(observer)
    try:
        yield
    finally:
        if leads:
            _LEADERS[:] = [other for other in _LEADERS if other is not observer]
        _OWN.reset(token)


def observed(on_run: OnRun | None, **defaults: Any) -> contextlib.AbstractContextManager[None]:
    """Report each finished launch, in place of warning about its errors, and supply options that it leaves out.
    Where these nest, the outer defaults win."""
    outer = current_observer()
    return _installed(Observer(on_run or outer.on_run, {**defaults, **outer.defaults}, outer.leader))


def across_threads() -> contextlib.AbstractContextManager[None]:
    """What this thread observes in the block also covers the launches of every other thread."""
    return _installed(current_observer()._replace(leader=threading.get_ident()))


def default_option(name: str) -> Any:
    """What a launch would use for an option that it is not given."""
    return current_observer().defaults.get(name, getattr(Options, name))
