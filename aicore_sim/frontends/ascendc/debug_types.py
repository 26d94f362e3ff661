"""A program's structs as NumPy types, read from its debug information."""

from __future__ import annotations

import functools
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile

from aicore_sim.isa.dtypes import bfloat16

_KINDS = {2: "b", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u"}  # by DWARF encoding
_RECORDS = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")


class Layouts:
    def __init__(self, program: Path) -> None:
        self._dwarf = ELFFile(io.BytesIO(program.read_bytes())).get_dwarf_info(relocate_dwarf_sections=False)
        self._structs: dict[int, np.dtype[Any]] = {}

    def struct(self, address: int) -> np.dtype[Any]:
        """The ``T`` of the ``aicore::layout_of<T>`` at this address."""
        if address not in self._structs:
            entries = (entry for unit in self._dwarf.iter_CUs() for entry in unit.get_top_DIE().iter_children())
            function = next(entry for entry in entries if _value(entry, "low_pc") == address)
            parameter = next(child for child in function.iter_children() if child.tag == "DW_TAG_formal_parameter")
            self._structs[address] = _dtype(_type_of(_type_of(parameter)))
        return self._structs[address]


@functools.lru_cache(maxsize=4)
def layouts_of(program: Path) -> Layouts:
    return Layouts(program)


def _value(entry: DIE, name: str, default: Any = None) -> Any:
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return attribute.value if attribute else default


def _type_of(entry: DIE) -> DIE:
    return entry.get_DIE_from_attribute("DW_AT_type")


def _dtype(entry: DIE) -> np.dtype[Any]:
    if entry.tag == "DW_TAG_base_type":
        return np.dtype(f"{_KINDS.get(_value(entry, 'encoding'), 'V')}{_value(entry, 'byte_size')}")
    if entry.tag == "DW_TAG_pointer_type":
        return np.dtype(np.uint64)
    if entry.tag == "DW_TAG_array_type":
        shape = tuple(
            (_value(axis, "upper_bound", -1) + 1) % 2**32 for axis in entry.iter_children()
        )  # -1 may be unsigned
        array: np.dtype[Any] = np.dtype((_dtype(_type_of(entry)), shape))
        return array
    if _value(entry, "name") == b"bfloat16_t":
        return bfloat16.dtype
    if entry.tag not in _RECORDS:
        return _dtype(_type_of(entry))
    members: dict[str, Any] = {}
    for child in entry.iter_children():
        if child.tag in ("DW_TAG_member", "DW_TAG_inheritance") and not _value(child, "declaration"):
            name = _value(child, "name", b"").decode()
            if _value(child, "bit_size"):
                raise ValueError(f"the field {name} is a bit-field: pass this struct as bytes")
            dtype, offset = _dtype(_type_of(child)), _value(child, "data_member_location", 0)
            parts: Mapping[str, Any] = {name: (dtype, 0)} if name else dtype.fields or {}
            members.update({inner: (part[0], offset + part[1]) for inner, part in parts.items()})
    formats, offsets = ([member[n] for member in members.values()] for n in (0, 1))
    size = _value(entry, "byte_size")
    return np.dtype({"names": list(members), "formats": formats, "offsets": offsets, "itemsize": size})
