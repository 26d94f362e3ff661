"""The few compiler intrinsics that kernels mix with `Reg::` calls. The C API has names of its own for them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

from aicore_sim.calls.declare import Options, adapter, spell
from aicore_sim.calls.parameters import Cpp, DtypeT
from aicore_sim.calls.reg.declare import NewMask, recorded
from aicore_sim.calls.reg.masks import COUNTED, MADE, counted_mask, create_mask, update_mask
from aicore_sim.calls.reg.transfers import local_mem_bar
from aicore_sim.lowering.reg.options import MaskPattern, MemType, PostLiteral


def of_width(bits: int, spelling: Options, retype: Mapping[str, Any]) -> Options:
    """For a call on masks whose name says the width of a lane."""
    return {**spelling, "namespace": "", "type_defaults": {"T": f"uint{bits}_t"}, "retype": retype}


@adapter(local_mem_bar, "mem_bar", "asc_mem_bar", **recorded(namespace=""))
def _mem_bar(sides: Annotated[int, Cpp("int")]) -> None:
    local_mem_bar(MemType(sides >> 4), MemType(sides & 15))


_PSET: dict[str, Any] = {"dtype": DtypeT, "pattern": Annotated[MaskPattern, Cpp(default="")], "return": NewMask}
_PLT: dict[str, Any] = {"registers": Annotated[PostLiteral, Cpp(default="{}", unused=True)]}

for _bits in (8, 16, 32):
    spell(create_mask, f"pset_b{_bits}", f"asc_create_mask_b{_bits}", **of_width(_bits, MADE, _PSET))
    adapter(update_mask, f"plt_b{_bits}", f"asc_update_mask_b{_bits}", **of_width(_bits, COUNTED, _PLT))(counted_mask)
