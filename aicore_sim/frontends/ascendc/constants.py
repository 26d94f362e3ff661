"""A program's constant arrays. On the chip, those declared ``__gm__`` lie in global memory."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aicore_sim.frontends.ascendc.tools import finish, start_tool
from aicore_sim.isa.dtypes import Array

_SECTION = re.compile(r"\[\s*(\d+)\] \.rodata\s+PROGBITS\s+(\w+) (\w+)")
_OBJECT = re.compile(r"^\s*\d+: (\w+)\s+(\w+) OBJECT\s+\w+\s+\w+\s+(\d+) (.*)$", re.M)


class Constant(NamedTuple):
    name: str
    start: int
    data: Array


def constant_at(program: Path, pointer: int) -> Constant | None:
    return next((each for each in _constants(program) if 0 <= pointer - each.start < each.data.size), None)


@functools.lru_cache(maxsize=4)
def _constants(program: Path) -> list[Constant]:
    with start_tool("readelf", ["--wide", "--sections", "--syms", "--demangle", program]) as process:
        listing = finish(process)[0]
    image = np.frombuffer(program.read_bytes(), np.uint8)
    shifts = {number: int(offset, 16) - int(address, 16) for number, address, offset in _SECTION.findall(listing)}
    return [
        Constant(name.rpartition("::")[2], int(start, 16), image[int(start, 16) + shifts[section] :][: int(size, 0)])
        for start, size, section, name in _OBJECT.findall(listing)
        if section in shifts
    ]
