"""The text that a kernel prints, and the tensors that it saves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.memory import ALLOCATION_SHIFT
from aicore_sim.lowering import scalars
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.unknown import Unknown
from aicore_sim.record.files import atomic_write

_FIELD = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(?:hh|ll|[hlzjtL])?([diuxXofFeEgGcsp%])")


def format_as_c(template: str, values: tuple[Any, ...]) -> str:
    """As on the device, each value keeps its own type, so ``%d`` prints 64 bits and ``%f`` a half."""
    rest = list(values)

    def field(match: re.Match[str]) -> str:
        options, kind = match.groups()
        if kind == "%" or not rest:
            return "%" if kind == "%" else match[0]
        value = rest.pop(0)
        if kind == "s" or isinstance(value, str | Unknown):
            return f"%{options}s" % str(value)
        if isinstance(value, np.integer):
            value = int(value)
        if kind in "fFeEgG" or not isinstance(value, int):
            return f"%{options}{kind if kind in 'fFeEgG' else 'g'}" % float(value)
        if kind == "c":
            return chr(value % 256)
        if value < 0 and kind not in "di":
            value %= 1 << (32 if value >= -(1 << 31) and "l" not in match[0] else 64)
        return f"{value:#x}" if kind == "p" else f"%{options}{kind}" % value

    return _FIELD.sub(field, template)


def show(core: Core, text: str) -> None:
    scalars.occupy(core, "printf", "print")
    if core.launch.label_prints and text:
        label = f"[core {core.index} {core.sites.label(core.site())}] "
        lines = text.splitlines(keepends=True)
        text = label * (not core.mid_line) + label.join(lines)
        core.mid_line = not text.endswith("\n")
    print(text, end="")


def dump(core: Core, address: int, dtype: DataType, label: int, count: int, shape: Sequence[int] | None = None) -> None:
    """Print elements of the unified buffer, or of global memory that the caller has checked."""
    size, local = count * dtype.size, address >> ALLOCATION_SHIFT <= 0
    if local and not 0 <= address <= address + size <= core.chip.ub_size:
        core.fail("bounds", f"dump_tensor of {count} elements goes outside the unified buffer")
    offset, space = (address, "UB") if local else (core.gm.locate(address)[1], "GM")
    head = f"DumpTensor: desc={label}, addr={offset:x}, data_type={dtype}, position={space}, dump_size={count}"
    memory = core.visible_memory()
    if memory is None:
        show(core, f"{head}\n<no values>\n")
        return
    data = memory.ub[address : address + size] if local else memory.gm.view(address, size)
    words = [f"{float(value):f}" if dtype.is_float() else str(value) for value in data.view(dtype.dtype)]
    shape = shape or (len(words),)
    missing = ["-"] * int(np.prod(shape))
    show(core, f"{head}\n{_nested(np.array((words + missing)[: len(missing)]).reshape(shape))}\n")


def save(core: Core, address: int, size: int, path: str) -> None:
    if not 0 <= address <= address + size <= core.chip.ub_size:
        core.fail("bounds", "to_file is given a tensor that goes outside the unified buffer")
    memory = core.visible_memory()
    if memory is None:
        core.note(f"{path} was not written: the tensor's values were not known.")
        return
    with atomic_write(path) as file:
        file.write(memory.ub[address : address + size].tobytes())


def _nested(words: Array) -> str:
    return "[" + (", ".join(words) if words.ndim == 1 else ",\n".join(map(_nested, words))) + "]"
