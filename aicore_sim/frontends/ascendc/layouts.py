"""Python values, packed into the structs that a kernel declares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from aicore_sim.frontends.ascendc.host_tiling import NUMBER_TYPE, Structs, field_types
from aicore_sim.frontends.ascendc.sources import c_type
from aicore_sim.isa.dtypes import Array


def as_fields(value: Any) -> Mapping[str, Any] | None:
    """A dict, or one NumPy structured value, as a dict; None for anything else."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, np.ndarray | np.void) and value.dtype.names and value.size == 1:
        record = np.asarray(value).reshape(())
        return {name: record[name] for name in value.dtype.names}
    return None


def pack(fields: Mapping[str, Any], dtype: np.dtype[Any], name: str) -> Array:
    """Every field must be given and fit its type, except that a list may leave the end of an array zero."""
    record = np.zeros((), dtype)
    _fill(record, fields, name)
    return record.reshape(1).view(np.uint8)


def _fill(target: Array, value: Any, name: str) -> None:
    names = target.dtype.names
    if target.ndim:
        if not isinstance(value, list | tuple | np.ndarray) or np.ndim(value) == 0 or len(value) > len(target):
            raise ValueError(f"{name} takes a list of at most {len(target)} values")
        for index, item in enumerate(value):
            _fill(target[index, ...], item, f"{name}[{index}]")
    elif names is not None:
        fields = as_fields(value) or {}
        unknown, missing = [key for key in fields if key not in names], [key for key in names if key not in fields]
        if unknown or missing:
            problem = f"has no field {unknown[0]!r}" if unknown else f"lacks a value for {', '.join(missing)}"
            raise ValueError(f"{name} {problem}; the struct's fields are {', '.join(names)}")
        for key in names:
            _fill(target[key], fields[key], f"{name}.{key}")
    else:
        target[...] = checked_scalar(value, target.dtype, name)


def checked_scalar(value: Any, dtype: np.dtype[Any], name: str) -> Any:
    number = value.item() if isinstance(value, np.ndarray | np.generic) and value.ndim == 0 else value
    if not isinstance(number, int | float):
        raise TypeError(f"{name} takes a number ({c_type(dtype.name)}), not {type(value).__name__}")
    if dtype.kind in "iu" and not (number % 1 == 0 and np.iinfo(dtype).min <= number <= np.iinfo(dtype).max):
        raise ValueError(f"{name} is a {c_type(dtype.name)}, which cannot hold {number}")
    return dtype.type(number)


def declare(fields: Mapping[str, Any], host: Structs) -> str:
    """C++ members for these values, with the host side's types where it has them.

    Otherwise plain integers become 32 bits wide if they fit, and plain reals ``float``.
    """
    members, declared = [], field_types(host, fields)
    nested: set[str] = set()
    for name, value in fields.items():
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"{name!r} is not a field name")
        shape = np.shape(value) if as_fields(value) is None or isinstance(value, np.ndarray) else ()
        item = np.asarray(value).flat[0] if shape and all(shape) else value
        inner = as_fields(item)
        kind = declared.get(name, "")
        if inner is None:
            kind = kind if NUMBER_TYPE.fullmatch(kind) else c_type(_natural_type(value, name))
        elif kind not in nested:
            kind = kind or f"aicore_{name}"
            members.append(f"struct {kind} {{ {declare(inner, host)} }};")
            nested.add(kind)
        members.append(f"{kind} {name}{''.join(f'[{size}]' for size in shape)};")
    return " ".join(members)


def _natural_type(value: Any, name: str) -> str:
    array = np.asarray(value)
    if array.dtype.kind in "OUS":
        raise TypeError(f"the tiling field {name} must be a number, a list of numbers or a dict")
    first = value[0] if isinstance(value, list | tuple) and value else value
    if isinstance(first, np.ndarray | np.generic) or array.dtype.kind == "b":
        return array.dtype.name
    if array.dtype.kind == "f":
        return "float32"
    fitting = (kind for kind in ("uint32", "int32", "int64") if (array.astype(kind) == array).all())
    return next(fitting, "uint64")
