"""Where a fit is kept: its values in the chip files, and those with a kernel left out in left_out.json."""

from __future__ import annotations

import functools
import json
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from aicore_sim import chips
from aicore_sim.chips import Chip, load_chip
from aicore_sim.machine import expected_error
from aicore_sim.record.files import write_text

Values = dict[tuple[str, str], float]  # by chip file and parameter

_FORMAT = 1
_CHIP_FOLDER = Path(chips.__file__).parent
_LEFT_OUT = Path(__file__).with_name("left_out.json")
FILES_OF = {
    "910b1": ("910b1",),
    "910b3": ("910b1", "910b3"),
    "910b4": ("910b1", "910b3", "910b4"),
    "950pr": ("arch3510", "950pr"),
}  # parents first


def chip_with(name: str, values: Values) -> Chip:
    """A built-in chip as it would be if its files held these values."""
    changes: dict[str, float] = {}
    for file in FILES_OF[name]:
        # What a file sets hides its parent's value.
        changes = {parameter: value for parameter, value in changes.items() if stored_value(file, parameter) is None}
        changes |= _by_file(values).get(file, {})
    return load_chip(name).replace(changes)


@functools.cache
def _document(file: str) -> dict[str, Any]:
    return tomllib.loads((_CHIP_FOLDER / f"{file}.toml").read_text(encoding="utf-8"))


def stored_value(file: str, parameter: str) -> float | None:
    """The value that this file itself sets."""
    entry = _document(file)
    for key in parameter.split("."):
        entry = entry.get(key, {})
    return entry.get("value")


def left_out() -> dict[str, Values]:
    """For each kernel, the values that change when it is left out of the fit."""
    kernels = json.loads(_LEFT_OUT.read_text(encoding="utf-8"))["without"]
    return {
        kernel: {(file, name): value for file, values in files.items() for name, value in values.items()}
        for kernel, files in kernels.items()
    }


def write(full: Values, without: dict[str, Values], errors: list[expected_error.ExpectedError]) -> None:
    for file, values in _by_file(full).items():
        path = _CHIP_FOLDER / f"{file}.toml"
        write_text(path, with_values(path.read_text(encoding="utf-8"), values))
    document = {"format": _FORMAT, "without": {kernel: _by_file(values) for kernel, values in without.items()}}
    write_text(_LEFT_OUT, json.dumps(document, indent=1) + "\n")
    write_text(expected_error.TABLE, json.dumps(msgspec.to_builtins(errors), indent=1) + "\n")


def with_values(text: str, values: dict[str, float]) -> str:
    """A chip file's text with new values, and its layout, sources and notes as they were."""
    for parameter, value in values.items():
        section, name = map(re.escape, parameter.rsplit(".", 1))
        entry = rf"(^\[{section}\]\n(?:[^\[\n].*\n|\n)*?{name} = {{ value = )[^,]+"
        text, found = re.subn(entry, rf"\g<1>{value:.10g}", text, count=1, flags=re.MULTILINE)
        if not found:
            raise ValueError(f"the chip file has no line for {parameter}")
    return text


def _by_file(values: Values) -> dict[str, dict[str, float]]:
    files: dict[str, dict[str, float]] = {}
    for (file, name), value in values.items():
        files.setdefault(file, {})[name] = value
    return files
