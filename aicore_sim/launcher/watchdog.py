"""Stop a Python kernel that loops without issuing anything."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from types import FrameType

from aicore_sim.launcher.user_files import is_users_file
from aicore_sim.lowering.callers import Callers
from aicore_sim.machine.live import LiveStream
from aicore_sim.record.finding import FindingLog
from aicore_sim.record.run import Stop
from aicore_sim.record.sites import Sites

_PATIENCE = 10.0  # seconds of CPU time
_LOOKS = 10  # in that time


def hang_seconds() -> float:
    """The CPU time for which a kernel may issue nothing."""
    text = os.environ.get("AICORE_SIM_HANG_SECONDS", str(_PATIENCE))
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ValueError(f"AICORE_SIM_HANG_SECONDS must be a positive number, not {text!r}")


def interrupt(thread: int, exception: type[BaseException]) -> None:
    """Raise it in another thread, once that runs Python code. Unlike a signal, this reaches any thread."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(exception))


def _users_frame(frame: FrameType | None, sites: Sites) -> tuple[FrameType | None, FrameType | None]:
    """The innermost frame of the user's code, and the frame of the call that it is making."""
    call, issuing = None, {file for file, _ in sites.locations}
    while frame is not None:
        file = frame.f_code.co_filename
        typed_in = file.startswith("<") and not file.startswith("<frozen")
        if typed_in or is_users_file(file) or (file in issuing and file.endswith(".py")):
            break
        frame, call = frame.f_back, frame
    return frame, call


@contextlib.contextmanager
def watched(streams: Sequence[LiveStream], callers: Callers, log: FindingLog) -> Iterator[None]:
    patience, thread, done = hang_seconds(), threading.get_ident(), threading.Event()

    def watch() -> None:
        since, rows = time.process_time(), 0
        call: FrameType | None = None
        while not done.wait(min(patience / _LOOKS, 1)):
            line, inside = _users_frame(sys._current_frames()[thread], log.sites)
            core = next((core for core, stream in enumerate(streams) if stream.running), None)
            issued = sum(len(stream.site) for stream in streams)
            # One long call of ours is slow, and not the kernel's loop.
            if core is None or line is None or issued != rows or (inside is not None and inside is call):
                since = time.process_time()
            elif time.process_time() - since > patience:
                headline = f"the kernel seems stuck in an endless loop: it issued nothing for {patience:g} s"
                lines = [(callers.site_of(line), f"core {core} was here")]
                fix = "end the loop, or allow more time with AICORE_SIM_HANG_SECONDS"
                log.add("deadlock", "error", headline, lines, core=core, fix=fix, key=Stop)
                interrupt(thread, Stop)
            rows, call = issued, inside

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
