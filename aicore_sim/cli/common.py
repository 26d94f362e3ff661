"""What the commands share: exit statuses, JSON output and small parsers."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

CLEAN, KERNEL_ERROR, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
JSON_FORMAT = 1

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(_plain({"format": JSON_FORMAT, **document}), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    """JSON has no NaN, and knows nothing of NumPy or paths."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@contextlib.contextmanager
def stdout_to_stderr(active: bool) -> Iterator[None]:
    """Keep what a user's program prints, child processes included, out of the JSON."""
    if not active:
        yield
        return
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def parse_settings(settings: Sequence[str] | None) -> dict[str, float]:
    """Chip parameters, each given as ``name=number``."""
    changes = {}
    for setting in settings or ():
        name, _, number = setting.partition("=")
        try:
            changes[name.strip()] = float(number)
        except ValueError:
            raise ValueError(f"{setting!r} is not of the form name=number, such as core.clock=1500") from None
    return changes


def parse_defines(defines: Sequence[str] | None) -> dict[str, str]:
    return {name: value if equals else "1" for name, equals, value in (each.partition("=") for each in defines or ())}
