"""printf, dump_tensor and saving a tensor to a file."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.lowering import moves, scalars
from aicore_sim.lowering.core import current
from aicore_sim.lowering.system import get_system_cycle
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor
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


def printf(desc: str, *params: Any) -> None:
    scalars.occupy(current(), "printf", "print")
    # pyasc pastes the text into C++, so its kernels may write a newline as two characters.
    print(format_as_c(desc.replace("\\n", "\n"), tuple(getattr(each, "address", each) for each in params)), end="")


def print_time_stamp(desc_id: int) -> None:
    scalars.occupy(current(), "printf", "print")
    print(f"desc_id is {desc_id}, timeStamp is {get_system_cycle()}")


def dump_tensor(tensor: LocalTensor | GlobalTensor, desc: int, dump_size: int, shape_info: Any = None) -> None:
    """Print ``dump_size`` elements, as they are once all earlier instructions have taken effect."""
    core, dtype, local = current(), tensor.dtype, isinstance(tensor, LocalTensor)
    size = int(dump_size) * dtype.size
    if isinstance(tensor, GlobalTensor):
        tensor.check(core, "dump_tensor", size, write=False)
    elif not 0 <= tensor.address <= tensor.address + size <= core.chip.ub_size:
        core.fail("bounds", f"dump_tensor of {dump_size} elements goes outside the unified buffer")
    scalars.occupy(core, "printf", "print")
    address, space = (tensor.address, "UB") if local else (core.gm.locate(tensor.address)[1], "GM")
    print(f"DumpTensor: desc={desc}, addr={address:x}, data_type={dtype}, position={space}, dump_size={dump_size}")
    memory = moves.visible_memory(core)
    if memory is None:
        print("<no values>")
        return
    data = memory.ub[tensor.address : tensor.address + size] if local else memory.gm.view(tensor.address, size)
    words = [f"{float(value):f}" if dtype.is_float() else str(value) for value in data.view(dtype.dtype)]
    shape = (len(words),) if shape_info is None else shape_info.dims
    missing = ["-"] * int(np.prod(shape))
    print(_nested(np.array((words + missing)[: len(missing)]).reshape(shape)))


def save_tensor(tensor: LocalTensor, path: str) -> None:
    """Write the tensor's raw bytes, as they are once all earlier instructions have taken effect."""
    core, stop = current(), tensor.address + tensor.get_length()
    if not 0 <= tensor.address <= stop <= core.chip.ub_size:
        core.fail("bounds", "to_file is given a tensor that goes outside the unified buffer")
    memory = moves.visible_memory(core)
    if memory is None:
        core.note(f"{path} was not written: the tensor's values were not known.")
        return
    with atomic_write(path) as file:
        file.write(memory.ub[tensor.address : stop].tobytes())


def dump_acc_chk_point(tensor: LocalTensor | GlobalTensor, index: int, count_off: int, dump_size: int) -> None:
    dump_tensor(tensor[count_off], index, dump_size)


def _nested(words: Array) -> str:
    return "[" + (", ".join(words) if words.ndim == 1 else ",\n".join(map(_nested, words))) + "]"
