"""A program's constant arrays. On the chip, those declared ``__gm__`` lie in global memory."""

from __future__ import annotations

import functools
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from aicore_sim.isa.dtypes import Array

_MANGLED_PART = re.compile(r"(\d+)(?=(\w+))")  # a length, and then a name


class Constant(NamedTuple):
    name: str
    start: int
    data: Array


def constant_at(program: Path, pointer: int) -> Constant | None:
    return next((each for each in _constants(program) if 0 <= pointer - each.start < each.data.size), None)


@functools.lru_cache(maxsize=4)
def _constants(program: Path) -> list[Constant]:
    file = ELFFile(io.BytesIO(program.read_bytes()))
    section, number = file.get_section_by_name(".rodata"), file.get_section_index(".rodata")
    symbols = file.get_section_by_name(".symtab")
    assert section is not None and isinstance(symbols, SymbolTableSection)
    data = np.frombuffer(section.data(), np.uint8)
    return [
        Constant(_plain(each.name), each["st_value"], data[each["st_value"] - section["sh_addr"] :][: each["st_size"]])
        for each in symbols.iter_symbols()
        if each["st_shndx"] == number and each["st_info"]["type"] == "STT_OBJECT"
    ]


def _plain(symbol: str) -> str:
    """A variable's own name is the last part of its symbol."""
    parts = (rest[: int(size)] for size, rest in _MANGLED_PART.findall(symbol) if rest[int(size) :] in ("", "E"))
    return next(parts, symbol) if symbol.startswith("_Z") else symbol
