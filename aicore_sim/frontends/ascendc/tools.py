"""Run g++ and its companions, and leave none of them behind."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from aicore_sim.frontends.ascendc.errors import BuildError

TOOL_SECONDS = 600
_INSTALL = "install it with `sudo apt install g++` or `sudo dnf install gcc-c++` (version 12 or later)"


def find(tool: str) -> str:
    if sys.platform != "linux":
        raise BuildError("running Ascend C needs Linux and g++; on Windows use WSL, and on macOS a container")
    name = os.environ.get("AICORE_SIM_CXX", tool) if tool == "g++" else tool
    path = shutil.which(name)
    if path is None:
        part = "" if tool == "g++" else ", which comes with g++,"
        raise BuildError(f"running Ascend C needs {name}{part} and it is not on the PATH: {_INSTALL}")
    return path


@contextlib.contextmanager
def started(command: Sequence[str | os.PathLike[str]], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process in a session of its own: Ctrl-C reaches only us, and we end it together with whatever it started."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def start_tool(
    tool: str, arguments: Sequence[str | os.PathLike[str]], scratch: str | os.PathLike[str] | None = None
) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    environment = {**os.environ, "LC_ALL": "C", **({"TMPDIR": os.fspath(scratch)} if scratch else {})}
    pipe = subprocess.PIPE
    return started([find(tool), *arguments], stdin=pipe, stdout=pipe, stderr=pipe, env=environment)


def finish(process: subprocess.Popen[bytes]) -> tuple[str, str | None]:
    """A tool's output, and its complaints if it failed."""
    try:
        output, errors = process.communicate(timeout=TOOL_SECONDS)
    except subprocess.TimeoutExpired:
        raise BuildError(f"the compiler did not finish in {TOOL_SECONDS} s") from None
    return os.fsdecode(output), os.fsdecode(errors) if process.returncode else None
