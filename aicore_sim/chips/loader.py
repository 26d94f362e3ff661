"""Read chip files.

    format = 1
    name = "mine"
    extends = "910b1"            # a built-in chip, or a path relative to this file
    [core]
    clock = 1500                 # or { value = 1500, unit = "MHz", status = "measured", source = "..." }

Further top-level keys: ``description``, ``arch``, ``npu_arch``, ``soc``, ``short_soc``, ``operators`` and
``calibrated``. Sections may nest, and a parameter's name is its dotted path. A file that extends nothing names its
``arch`` and inherits what it omits from that architecture's reference chip, so it stays valid when the model gains
parameters.
"""

from __future__ import annotations

import functools
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from aicore_sim.chips.chip import Chip, Parameter
from aicore_sim.chips.text import decode_text

FORMAT = 1
DEFAULT_CHIP = "910b1"
_FOLDER = Path(__file__).parent
REFERENCE_CHIP = {"2201": "910b1", "3510": "950pr"}
# The vendor's names for whole families, without their "ascend", and the part that stands for each.
_FAMILIES = {"910b": "910b1", "910_93": "910_9391", "950": "950pr", "910_95": "950pr", "950dt": "950dt_9582"}
# What turns off each mechanism that a chip in a saved run may lack, so that the run's timing can be reproduced.
_SWITCHED_OFF: dict[str, float] = {
    "scalar.queue_call": 0,
    "scalar.operand": 0,
    "scalar.pipe_start": 0,
    "scalar.pipe_lines": 0,
    "scalar.next_load": 1000000.0,
    "scalar.behind_vector": 0,
    "dma.setup": 0,
    "dma.store_buffer": 0,
    "dma.shared_path": 0,
    "dma.lone_core": 0,
    "dma.first_store": 1,
    "l2.line_service": 0,
    "l2.spread": 0,
}
_MAX_FILE_BYTES = 1 << 20


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    name: str | None = None
    extends: str | None = None
    description: str | None = None
    arch: str | int | None = None
    npu_arch: str | int | None = None
    operators: tuple[str, ...] | None = None
    calibrated: bool | None = None
    soc: str | None = None
    short_soc: str | None = None


def chip_names() -> list[str]:
    """The built-in chips. Files named ``arch*`` hold what an architecture's chips share."""
    return sorted(path.stem for path in _FOLDER.glob("*.toml") if not path.stem.startswith("arch"))


def load_chip(chip: str | os.PathLike[str] | Chip) -> Chip:
    """A built-in chip by its name or the vendor's, in any letter case, or a TOML file by path."""
    if isinstance(chip, Chip):
        return chip
    if not isinstance(chip, str | os.PathLike):
        raise TypeError(f"chip must be a name such as {DEFAULT_CHIP!r} or the path of a TOML file, not {chip!r}")
    return _resolve(os.fspath(chip), Path(), ())


def restore_chip(saved: Chip) -> Chip:
    """The chip of a saved run, with the parameters that were added since. An impossible one is a ValueError."""
    if saved.arch not in REFERENCE_CHIP:
        raise ValueError(f"its chip is arch {saved.arch}, which this release lacks: upgrade aicore-sim")
    relative = _built_in(saved.name if saved.name in chip_names() else REFERENCE_CHIP[saved.arch])
    if relative.arch != saved.arch:
        relative = _built_in(REFERENCE_CHIP[saved.arch])
    for name in saved.parameters.keys() & relative.parameters.keys():
        relative.check_value(name, saved[name])
    known = relative.parameters | saved.parameters
    later = {
        name: Parameter(float(value), relative.parameters[name].unit, "assumed", "the run predates this parameter")
        for name, value in (_SWITCHED_OFF | {"dma.hit_stretch": known["dma.load_stretch"].value}).items()
    }
    chip = msgspec.structs.replace(saved, parameters=relative.parameters | later | saved.parameters)
    chip.check_consistent()
    return chip


def _resolve(name: str, folder: Path, children: tuple[Path, ...]) -> Chip:
    path, part = folder / name, name.lower().removeprefix("ascend")
    if name.lower() in chip_names():
        return _built_in(name.lower())
    if not path.is_file():
        if _FAMILIES.get(part, part) in chip_names():
            return _built_in(_FAMILIES.get(part, part))
        raise ValueError(
            f"no chip {name!r}: give one of {', '.join(chip_names())}, with or without Ascend in front, "
            "or the path of a TOML file that extends the nearest of them"
        )
    if path.resolve() in children:
        raise ValueError(f"{path} extends itself")
    try:
        return _users_chip(path, children)
    except (ValueError, OSError, RecursionError) as error:
        raise ValueError(f"chip file {path}: {error}") from None


@functools.cache
def _built_in(name: str) -> Chip:
    header, entries = _read(_FOLDER / f"{name}.toml")
    parameters = {key: msgspec.convert(entry, Parameter) for key, entry in entries.items()}
    base = _built_in(header.extends) if header.extends else Chip(name, str(header.arch), str(header.arch), "", {})
    return _extend(base, header, name, parameters)


def _users_chip(path: Path, children: tuple[Path, ...]) -> Chip:
    header, entries = _read(path)
    if header.extends:
        base = _resolve(header.extends, path.parent, (*children, path.resolve()))
    elif str(header.arch) in REFERENCE_CHIP:
        base = _built_in(REFERENCE_CHIP[str(header.arch)])
    else:
        raise ValueError(f'it needs extends = "<chip>", or arch = one of {", ".join(REFERENCE_CHIP)}')
    if header.arch is not None and str(header.arch) != base.arch:
        raise ValueError(f"arch is {header.arch}, but {base.name} is arch {base.arch}")
    parameters = {key: _users_parameter(base, key, entry, path) for key, entry in entries.items()}
    chip = _extend(base, header, path.stem, parameters)
    chip.check_consistent()
    return chip


def _users_parameter(base: Chip, name: str, entry: Any, path: Path) -> Parameter:
    fields = entry if isinstance(entry, dict) else {"value": entry}
    base.check_value(name, fields["value"])
    unit = base.parameters[name].unit
    if fields.get("unit", unit) != unit:
        raise ValueError(f"{name} is counted in {unit}, not {fields['unit']}")
    try:
        return msgspec.convert({"unit": unit, "status": "assumed", "source": path.name, **fields}, Parameter)
    except msgspec.ValidationError as error:
        raise ValueError(f"{name}: {error}") from None


def _extend(base: Chip, header: _Header, name: str, parameters: dict[str, Parameter]) -> Chip:
    calibrated = base.calibrated if header.calibrated is None else header.calibrated
    return Chip(
        name=header.name or name,
        arch=base.arch,
        npu_arch=str(header.npu_arch or base.npu_arch),
        description=header.description or base.description,
        parameters=base.parameters | parameters,
        operators=base.operators if header.operators is None else header.operators,
        calibrated=calibrated,
        derived_from="" if calibrated else base.derived_from or base.name,
        soc=header.soc or base.soc,
        short_soc=header.short_soc or base.short_soc,
    )


def _read(path: Path) -> tuple[_Header, dict[str, Any]]:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError("it is over the limit of 1 MiB")
    document = tomllib.loads(decode_text(path.read_bytes()))
    version = document.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(f"it has format {version}, and this release reads up to {FORMAT}: upgrade aicore-sim")
    sections = {key: value for key, value in document.items() if isinstance(value, dict)}
    try:
        header = msgspec.convert({key: value for key, value in document.items() if key not in sections}, _Header)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error} (parameters go in sections, such as clock under [core])") from None
    return header, dict(_flatten(sections, ""))


def _flatten(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, entry in table.items():
        if isinstance(entry, dict) and "value" not in entry:
            yield from _flatten(entry, f"{prefix}{key}.")
        else:
            yield prefix + key, entry
