"""The few compiler intrinsics that kernels mix with `Reg::` calls. The C API has names of its own for them."""

from __future__ import annotations

from typing import Annotated

from aicore_sim.calls.declare import adapter, spell
from aicore_sim.calls.parameters import Cpp, DtypeT, Unused
from aicore_sim.calls.reg.declare import NewMask, recorded
from aicore_sim.calls.reg.masks import COUNTED, MADE, Left, counted_mask, create_mask, update_mask
from aicore_sim.calls.reg.transfers import local_mem_bar
from aicore_sim.lowering.reg.options import MaskPattern, MemType, PostLiteral


@adapter(local_mem_bar, "mem_bar", "asc_mem_bar", **recorded(namespace=""))
def _mem_bar(sides: Annotated[int, Cpp("int")]) -> None:
    local_mem_bar(MemType(sides >> 4), MemType(sides & 15))


def _pset_form(dtype: DtypeT, pattern: MaskPattern) -> NewMask: ...
def _plt_form(dtype: DtypeT, count: Left, post: Unused[PostLiteral] = PostLiteral.POST_MODE_UPDATE) -> NewMask: ...


for _bits in (8, 16, 32):
    _typed = {"T": f"uint{_bits}_t"}
    _made = MADE | {"namespace": "", "type_defaults": _typed, "forms": [_pset_form]}
    spell(create_mask, f"pset_b{_bits}", f"asc_create_mask_b{_bits}", **_made)
    _counted = COUNTED | {"namespace": "", "type_defaults": _typed, "forms": [_plt_form]}
    adapter(update_mask, f"plt_b{_bits}", f"asc_update_mask_b{_bits}", **_counted)(counted_mask)
