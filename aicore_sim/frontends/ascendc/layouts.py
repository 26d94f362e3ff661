"""Structs as NumPy types, read from a build's debug information, and Python values packed into them."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from aicore_sim.frontends.ascendc.host_tiling import NUMBER_TYPE, Structs, field_types
from aicore_sim.frontends.ascendc.sources import c_type
from aicore_sim.frontends.ascendc.tools import finish, start_tool
from aicore_sim.isa.dtypes import Array, bfloat16

_ENTRY = re.compile(r"^ <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)\n((?:    <.*\n)*)", re.M)
_ATTRIBUTE = re.compile(r"DW_AT_(\w+)\s*: (?:\(.*?\):? )*(.*)")
_KINDS = {"2": "b", "4": "f", "5": "i", "6": "i", "7": "u", "8": "u"}  # by DWARF encoding


@dataclass
class _Entry:
    tag: str
    text: str
    children: list[_Entry] = field(default_factory=list)

    def __getitem__(self, name: str) -> str:
        attributes: dict[str, str] = dict(_ATTRIBUTE.findall(self.text))
        return attributes.get(name, "").strip()


class Layouts:
    def __init__(self, program: Path) -> None:
        with start_tool("readelf", ["--debug-dump=info", program]) as process:
            dump = finish(process)[0]
        self._entries: dict[str, _Entry] = {}
        self._functions: dict[int, _Entry] = {}
        parents: list[_Entry] = []
        for depth, offset, tag, text in _ENTRY.findall(dump):
            entry = self._entries[f"<0x{offset}>"] = _Entry(tag, text)
            del parents[int(depth) :]
            if parents:
                parents[-1].children.append(entry)
            parents.append(entry)
            if tag == "subprogram" and "DW_AT_low_pc" in text:
                self._functions[int(entry["low_pc"], 16)] = entry

    def struct(self, address: int) -> np.dtype[Any]:
        """The ``T`` of the ``aicore::layout_of<T>`` at this address."""
        parameter = next(child for child in self._functions[address].children if child.tag == "formal_parameter")
        return self._dtype(self._type_of(self._type_of(parameter)))

    def _type_of(self, entry: _Entry) -> _Entry:
        return self._entries[entry["type"].partition(",")[0]]

    def _dtype(self, entry: _Entry) -> np.dtype[Any]:
        if entry.tag == "base_type":
            return np.dtype(f"{_KINDS.get(entry['encoding'].split()[0], 'V')}{entry['byte_size']}")
        if entry.tag == "pointer_type":
            return np.dtype(np.uint64)
        if entry.tag == "array_type":
            shape = tuple(int(child["upper_bound"] or "-1", 0) + 1 for child in entry.children)
            array: np.dtype[Any] = np.dtype((self._dtype(self._type_of(entry)), shape))
            return array
        if entry["name"] == "bfloat16_t":
            return bfloat16.dtype
        if entry.tag not in ("structure_type", "class_type", "union_type"):
            return self._dtype(self._type_of(entry))
        members: dict[str, Any] = {}
        for child in entry.children:
            if child.tag in ("member", "inheritance") and not child["declaration"]:
                if child["bit_size"]:
                    raise ValueError(f"the field {child['name']} is a bit-field: pass this struct as bytes")
                dtype, offset = self._dtype(self._type_of(child)), int(child["data_member_location"] or "0", 0)
                parts: Mapping[str, Any] = {child["name"]: (dtype, 0)} if child["name"] else dtype.fields or {}
                members.update({name: (part[0], offset + part[1]) for name, part in parts.items()})
        formats, offsets = ([member[n] for member in members.values()] for n in (0, 1))
        size = int(entry["byte_size"], 0)
        return np.dtype({"names": list(members), "formats": formats, "offsets": offsets, "itemsize": size})


@functools.lru_cache(maxsize=4)
def layouts_of(program: Path) -> Layouts:
    return Layouts(program)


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
