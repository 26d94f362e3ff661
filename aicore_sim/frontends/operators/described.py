"""An operator's arguments from their descriptions, as the command line and sweeps give them.

A tensor is described by parts that colons join: a file, a shape, a dtype, a range. `32x4096:bf16:-1..1` is one.
"""

from __future__ import annotations

import ast
import contextlib
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aicore_sim.frontends.ascendc.addresses import MAX_BYTES
from aicore_sim.frontends.inputs import note_files
from aicore_sim.frontends.notation import parse_dtype, parse_shape
from aicore_sim.frontends.operators.arguments import unknown_name
from aicore_sim.frontends.operators.definition import Definition, Option, Parameter
from aicore_sim.frontends.operators.element_types import TYPE_NUMBERS, type_name
from aicore_sim.frontends.tensor_files import read_tensor
from aicore_sim.isa.dtypes import Array

_SIZE_NAME = re.compile(r"[A-Z][A-Z0-9_]*")
_WHOLE_RANGE = (0, 7)  # small, as whole numbers are often indices
GENERAL = ("shape", "dtype", "seed")  # these serve the inputs that have none of their own
PREFIXES = ("tiling.", "format.")


@dataclass(frozen=True)
class _Description:
    file: Path | None = None
    values: Any = None
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    range: tuple[float, float] | None = None


def check_names(definition: Definition, names: Iterable[str]) -> None:
    """Beside its own, an operator takes `tiling.<field>`, `format.<tensor>`, and sizes such as M that shapes name."""
    for name in names:
        is_general = name.startswith(PREFIXES) or _SIZE_NAME.fullmatch(name)
        if not is_general and name not in definition.names:
            raise unknown_name(definition, name)


def keywords_for(definition: Definition, given: Mapping[str, Any], general: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a call. ``general`` has any of `GENERAL`."""
    check_names(definition, given)
    sizes = {name: value for name, value in given.items() if _SIZE_NAME.fullmatch(name)}
    described = {}
    for parameter in definition.parameters:
        is_needed = parameter in definition.inputs and parameter.option != Option.OPTIONAL
        value = given.get(parameter.name, general.get("shape") if is_needed else None)
        if value is not None:
            items = re.split(r"(?<!\de)\+", value) if isinstance(value, str) and not Path(value).is_file() else [value]
            described[parameter.name] = [_description(parameter.name, item, sizes) for item in items]
    named = set(_SIZE_NAME.findall(" ".join(map(str, (*given.values(), *general.values())))))
    if unused := sorted(sizes.keys() - named - set(definition.names)):
        raise ValueError(f"no shape names the size {unused[0]}, and {definition.name} has no attribute of that name")
    keywords: dict[str, Any] = _tensors(definition, described, general.get("dtype"), general.get("seed", 0))
    for attribute in definition.attributes:
        if attribute.name in given:
            value = given[attribute.name]
            keywords[attribute.name] = str(value) if attribute.kind == "String" else _literal(value)
    for prefix, keyword in zip(PREFIXES, ("tiling", "formats"), strict=True):
        if chosen := {name.removeprefix(prefix): _literal(given[name]) for name in given if name.startswith(prefix)}:
            keywords[keyword] = chosen
    return keywords


def _literal(value: Any) -> Any:
    """Text such as `1e-5`, `true` or `[1, 2]` as a value. Other text stays as it is."""
    if isinstance(value, str):
        for read in (ast.literal_eval, float, lambda text: {"true": True, "false": False}[text.lower()]):
            with contextlib.suppress(ValueError, SyntaxError, KeyError):
                return read(value)
    return value


def _description(name: str, value: Any, sizes: Mapping[str, Any]) -> _Description:
    if not isinstance(value, str):
        value = "x".join(map(str, value)) or "()" if isinstance(value, tuple) else str(value)
    found = _Description()
    for part in [value] if Path(value).is_file() else value.split(":"):
        if part.startswith("["):
            found = replace(found, values=_literal(part))
        elif bounds := re.fullmatch(r"(-?\d[\d.]*?(?:e[-+]?\d+)?)\.\.(-?\d[\d.]*(?:e[-+]?\d+)?)", part):
            found = replace(found, range=(float(bounds[1]), float(bounds[2])))
        elif Path(part).is_file() or Path(part).suffix.lower() in (".npy", ".bin"):
            found = replace(found, file=Path(part))
        elif parse_dtype(part) in TYPE_NUMBERS:
            found = replace(found, dtype=parse_dtype(part))
        else:
            try:
                shape = parse_shape(_SIZE_NAME.sub(lambda size: str(sizes.get(size[0], size[0])), part))
            except ValueError:
                raise ValueError(
                    f"{name}={value}: {part!r} is no file, shape (32x4096, or MxN with M=32 N=4096), dtype, "
                    "range (-1..1) or list of values ([0, 1])"
                ) from None
            found = replace(found, shape=shape)
    return found


def _tensors(
    definition: Definition, described: Mapping[str, list[_Description]], dtype: Any, seed: int
) -> dict[str, Array | list[Array]]:
    """Files and stated types come first. Each other tensor then takes the first type that goes with those before it."""
    columns, tensors = list(definition.columns), {}
    parameters = {each.name: each for each in reversed(definition.parameters) if each.name in described}
    wanted = None if dtype is None else parse_dtype(str(dtype))
    if wanted is not None and not any(TYPE_NUMBERS.get(wanted) in each.types for each in definition.inputs):
        raise TypeError(f"no input of {definition.name} takes {wanted}\n{definition}")
    for name in sorted(described, key=lambda name: not any(each.file or each.dtype for each in described[name])):
        parameter, items = parameters[name], described[name]
        kinds = [kind for c in columns for n in parameter.types_in(c) if (kind := type_name(n)) in TYPE_NUMBERS]
        usual = wanted if wanted in kinds else next(iter(kinds), wanted or "float32")
        usual = next((each.dtype for each in items if each.dtype), usual)
        rng = np.random.default_rng([seed, definition.parameters.index(parameter)])
        arrays = [_tensor(parameter, each, usual, rng, parameter in definition.inputs) for each in items]
        tensors[name] = arrays if parameter.option == Option.DYNAMIC or arrays[1:] else arrays[0]
        columns = [c for c in columns if TYPE_NUMBERS.get(arrays[0].dtype.name) in parameter.types_in(c)] or columns
    return tensors


def _tensor(parameter: Parameter, given: _Description, dtype: Any, rng: np.random.Generator, is_input: bool) -> Array:
    name, shape = parameter.name, given.shape
    if given.file is not None:
        note_files([given.file])
        return read_tensor(given.file, shape, given.dtype or (None if given.file.suffix.lower() == ".npy" else dtype))
    if given.values is not None:
        try:
            values = np.array(given.values, dtype)
            return values if shape is None else values.reshape(shape)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"{name} cannot hold {given.values}: {error}") from None
    if shape is None:
        raise ValueError(f"{name} needs a shape or a file, as in {name}=32x4096:{dtype}")
    if parameter.value_dependent and given.range is None:
        raise ValueError(f"the values of {name} steer the tiling, so give them: {name}=[0,1], or a file")
    if math.prod(shape) * np.dtype(dtype).itemsize > MAX_BYTES:
        raise ValueError(f"{name} would be larger than {MAX_BYTES >> 30} GiB, the limit for Ascend C")
    if not is_input:
        return np.zeros(shape, dtype)
    if np.dtype(dtype).kind in "biu":
        low, high = given.range or ((0, 1) if dtype == "bool" else _WHOLE_RANGE)
        return np.asarray(rng.integers(int(low), int(high), shape, dtype, endpoint=True))
    reals = rng.uniform(*given.range, shape) if given.range else rng.standard_normal(shape, np.float32)
    return np.asarray(reals).astype(dtype)
