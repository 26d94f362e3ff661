"""The ``aicore-sim`` command."""

from __future__ import annotations

import itertools
import os
import sys
from typing import Any, NoReturn

import typer

from aicore_sim.cli import accuracy, chips, diff, explain, plot, profile, run, sweep
from aicore_sim.cli.common import BAD_INPUT, INTERRUPTED, print_json

_UsageError: Any = typer.BadParameter.__base__  # typer exports no name for it

app = typer.Typer(
    help="Simulate vector kernels for the Huawei Ascend AI core: their numbers, their timing and their bugs.\n\n"
    "Exit status: 0 clean, 1 kernel error or wrong result, 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts in half the time
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    explain.explain,
    profile.profile,
    plot.plot,
    diff.diff,
    sweep.sweep,
    accuracy.accuracy,
    chips.chips,
):
    app.command()(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # a user's source line must not crash a terminal that cannot show it
        getattr(stream, "reconfigure", dict)(errors="replace")
    try:
        sys.exit(app(prog_name="aicore-sim", standalone_mode=False))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(INTERRUPTED)
    except _UsageError as error:
        error.show()
        _refuse(error.format_message())
    except (ValueError, TypeError, OSError, MemoryError) as error:
        message = str(error) or "not enough memory; try a smaller shape"
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"error: {message}", file=sys.stderr)
        _refuse(message)


def _refuse(message: str) -> NoReturn:
    if "--json" in itertools.takewhile(lambda word: word != "--", sys.argv):
        print_json({"ok": False, "error": message})
    sys.exit(BAD_INPUT)
