"""Printing from a kernel. With the launch option ``label_prints``, each line starts with its core and source line."""

from __future__ import annotations

from typing import Any

from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import Uint32
from aicore_sim.calls.system import get_system_cycle
from aicore_sim.lowering import printing
from aicore_sim.lowering.core import current
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor

__all__ = ["dump_acc_chk_point", "dump_tensor", "print_time_stamp", "printf"]


@call("printf", "PRINTF", forms=[])
def printf(desc: str, *params: Any) -> None:
    """Print values, in C's format. A tensor prints as its address."""
    # pyasc pastes the text into C++, so its kernels may write a newline as two characters.
    text = printing.format_as_c(desc.replace("\\n", "\n"), tuple(getattr(each, "address", each) for each in params))
    printing.show(current(), text)


@call("PrintTimeStamp")
def print_time_stamp(desc_id: Uint32) -> None:
    """Print the system counter, with a label."""
    printing.show(current(), f"desc_id is {desc_id}, timeStamp is {get_system_cycle()}\n")


@call("DumpTensor", forms=[])
def dump_tensor(tensor: LocalTensor | GlobalTensor, desc: int, dump_size: int, shape_info: Any = None) -> None:
    """Print ``dump_size`` elements, as they are once all earlier instructions have taken effect."""
    core, dims = current(), getattr(shape_info, "dims", shape_info)
    if isinstance(tensor, GlobalTensor):
        tensor.check(core, "dump_tensor", int(dump_size) * tensor.dtype.size, write=False)
    printing.dump(core, tensor.address, tensor.dtype, desc, int(dump_size), dims)


@call("DumpAccChkPoint", forms=[])
def dump_acc_chk_point(tensor: LocalTensor | GlobalTensor, index: int, count_off: int, dump_size: int) -> None:
    """As `dump_tensor`, from element ``count_off``."""
    dump_tensor(tensor[count_off], index, dump_size)
