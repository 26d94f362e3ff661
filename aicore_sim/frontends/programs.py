"""Run a user's whole program, in either language."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from aicore_sim import launcher
from aicore_sim.launcher.user_files import is_users_file
from aicore_sim.record.run import KernelError, Run

SCRIPT_SUFFIXES = (".py",)
SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".cce")


def run_user_program(
    words: Sequence[str],
    defines: Mapping[str, object],
    include_dirs: Sequence[str | os.PathLike[str]],
    on_run: Callable[[Run], None],
    options: Mapping[str, Any],
) -> str:
    """``words`` are a script or source files, then the program's arguments. Returns how it failed, or "" if it did not.

    A program that cannot be compiled raises ValueError, and a kernel that cannot go on raises KernelError.
    """
    if words[0].lower().endswith(SCRIPT_SUFFIXES):
        if defines or include_dirs:
            raise ValueError("-D and -I apply to Ascend C source, not to a Python script")
        from aicore_sim.frontends.pyasc import run_script

        try:
            status = run_script(words[0], words[1:], on_run, **options)
        except KernelError:
            raise
        except SyntaxError as error:
            raise ValueError(f"{error.filename}:{error.lineno}: {error.msg}") from None
        except Exception as error:
            return describe_exception(error)
    else:
        from aicore_sim.frontends.ascendc import HostError

        count = next((n for n, word in enumerate(words) if not word.lower().endswith(SOURCE_SUFFIXES)), len(words))
        try:
            with launcher.observed(on_run):
                status = _run_source(words[:count], defines, include_dirs, [words[0], *words[count:]], options)
        except HostError as error:
            return str(error)
    return f"{words[0]} ended with status {status}" if status else ""


def _run_source(
    units: Sequence[str],
    defines: Mapping[str, object],
    include_dirs: Sequence[str | os.PathLike[str]],
    argv: Sequence[str],
    options: Mapping[str, Any],
) -> int:
    from aicore_sim.frontends.ascendc.program import chosen_chip, run_sources
    from aicore_sim.frontends.ascendc.sources import Sources
    from aicore_sim.frontends.operators.includes import naming_origins
    from aicore_sim.frontends.operators.kernel_tests import KernelTest

    if not (test := KernelTest.of(units[0])):
        return run_sources(Sources.scan(units, include_dirs), defines, argv, None, options).status
    with naming_origins():
        files = test.sources(units, include_dirs, chosen_chip(options).arch)
        return run_sources(files, {**test.defines(), **defines}, argv, None, options).status


def describe_exception(error: BaseException) -> str:
    """The exception, and the user's line that led to it, in place of a traceback through the simulator."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    where = f"\n  {frames[-1].filename}:{frames[-1].lineno}  {frames[-1].line}" if frames else ""
    return f"{type(error).__name__}{': ' * bool(str(error))}{error}{where}"
