"""Run a script as `python script.py` would, with `import asc` giving the simulator."""

from __future__ import annotations

import contextlib
import importlib.util
import linecache
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from aicore_sim import launcher
from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.pyasc.alias import alias_installed
from aicore_sim.frontends.pyasc.runtime import Device
from aicore_sim.record.run import Run


def run_script(
    path: str | os.PathLike[str],
    argv: Sequence[str] = (),
    on_run: Callable[[Run], None] | None = None,
    **launch_options: Any,
) -> int:
    """Return the script's exit status. Every launch that it makes goes to ``on_run``, and takes ``launch_options``
    where it gives none. Its exceptions propagate, `KernelError` among them."""
    file = Path(path).absolute()
    text = _source(file.read_bytes())
    code = compile(text, str(file), "exec", dont_inherit=True)
    # With no time stamp the entry stays, so tracebacks and @jit see this text, whatever its encoding was.
    linecache.cache[str(file)] = len(text), None, [f"{line}\n" for line in text.split("\n")], str(file)
    device = Device(chip_is_fixed="chip" in launch_options)

    def report(run: Run) -> None:
        run.notes += device.caveats()
        if on_run is not None:
            on_run(run)

    with (
        launcher.across_threads(),
        launcher.observed(report if on_run else None, **launch_options),
        device,
        alias_installed(device),
        _as_main(file, argv) as main,
        _waiting_for_threads(),
    ):
        try:
            exec(code, vars(main))
        except SystemExit as ending:
            if ending.code is None or isinstance(ending.code, int):
                return ending.code or 0
            print(ending.code, file=sys.stderr)
            return 1
    return 0


@contextlib.contextmanager
def _waiting_for_threads() -> Iterator[None]:
    """As Python does before it exits, so that no launch is left unreported."""
    earlier = set(threading.enumerate())
    yield
    calm = 0
    while calm < 2 and (threads := [t for t in threading.enumerate() if t not in earlier and not t.daemon]):
        # The workers of a pool that was never shut down do not end. They idle in this function, on their queue.
        frames = sys._current_frames()
        busy = [t for t in threads if t.ident not in frames or frames[t.ident].f_code.co_name != "_worker"]
        calm = 0 if busy else calm + 1
        (busy or threads)[0].join(0.02)


def _source(data: bytes) -> str:
    """As Python reads it, coding line included. A file that Python would refuse gets a second chance."""
    try:
        text = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeDecodeError):
        return decode_text(data)
    return decode_text(data) if "\0" in text else text


@contextlib.contextmanager
def _as_main(file: Path, argv: Sequence[str]) -> Iterator[ModuleType]:
    main = ModuleType("__main__")
    main.__file__ = str(file)
    outer_main, outer_argv, outer_path, known = sys.modules["__main__"], sys.argv, sys.path[:], set(sys.modules)
    sys.modules["__main__"], sys.argv = main, [str(file), *argv]
    sys.path.insert(0, str(file.parent))
    try:
        yield main
    finally:
        sys.modules["__main__"], sys.argv, sys.path[:] = outer_main, outer_argv, outer_path
        # The script's own modules hold the alias, which must not outlive it.
        for name in set(sys.modules) - known:
            top = name.partition(".")[0]
            origin = (
                Path(vars(sys.modules[name]).get("__file__") or "") if type(sys.modules[name]) is ModuleType else None
            )
            if origin and (origin == file.parent / f"{top}.py" or file.parent / top in origin.parents):
                del sys.modules[name]
