"""Making mask registers, and the AR register."""

from __future__ import annotations

import enum
from typing import Annotated, Any

import numpy as np

from aicore_sim.calls.declare import adapter, call, enumeration, spell
from aicore_sim.calls.parameters import Cpp, DtypeT, Int16, Template
from aicore_sim.calls.reg.declare import (
    ANY_TYPE,
    MaskDst,
    NewMask,
    Recorded,
    Src,
    instruction,
    masks,
    recorded,
    sized,
    type_of,
)
from aicore_sim.isa.dtypes import DataType, as_dtype
from aicore_sim.isa.reg.function import REGISTER_BYTES
from aicore_sim.lowering.core import current
from aicore_sim.lowering.reg.forms import Rule
from aicore_sim.lowering.reg.issue import clear_ar, read_ar
from aicore_sim.lowering.reg.operands import MaskReg, Number, offset_value
from aicore_sim.lowering.reg.options import MaskPattern
from aicore_sim.lowering.reg.trace import Count, active

__all__ = ["clear_spr", "create_mask", "get_spr", "lanes", "mask_gen_with_reg_tensor", "move_mask", "update_mask"]

MADE = recorded("T", sender="::aicore::vf::made_mask", type_defaults={})
COUNTED = recorded("T", sender="::aicore::vf::counted_mask", type_defaults={})
Left = Annotated[Any, Cpp("uint32_t&")]
_Registers = Annotated[int, Cpp("const RegTrait&", "RegTraitNumOne", template=True)]


def lanes(dtype: Any) -> int:
    """How many elements of this type a register holds."""
    return REGISTER_BYTES // as_dtype(dtype).size


def _new_mask(op: str, dtype: DataType, *modes: str, **counting: Any) -> MaskReg:
    mask = MaskReg()
    active().record((op, dtype, None, modes), (mask,), (), **counting)
    return mask


@call()
def create_mask(dtype: Any, pattern: MaskPattern = MaskPattern.ALL) -> MaskReg:
    """A mask with a fixed pattern, for lanes of this type."""
    return _new_mask("create_mask", as_dtype(dtype), MaskPattern(pattern).name)


@adapter(create_mask, "CreateMask", **MADE)
def _create_mask(dtype: DtypeT, pattern: Template[MaskPattern] = MaskPattern.ALL, registers: _Registers = 1) -> NewMask:
    return _new_mask("create_mask", dtype, pattern.name, *["RegTraitNumTwo"] * (registers - 1))


@call()
def update_mask(dtype: Any, count: Count | Number) -> MaskReg:
    """Switches on the first ``count`` lanes, at most all. A Count then goes down by one register's worth."""
    dtype = as_dtype(dtype)
    if type(count) is Count:
        return _new_mask("update_mask", dtype, count=dtype.size, counter=count, advance=-lanes(dtype))
    return _new_mask("update_mask", dtype, count=np.maximum(offset_value(count), 0) * dtype.size)


@adapter(update_mask, "UpdateMask", **COUNTED)
def counted_mask(dtype: DtypeT, count: Left, registers: _Registers = 1) -> NewMask:
    return _new_mask("update_mask", dtype, *["RegTraitNumTwo"] * (registers - 1))


@instruction("MoveMask", MADE, Rule(sized(2, 4), ANY_TYPE))
def move_mask(dtype: DtypeT) -> NewMask:
    """The mask that `set_vector_mask` left, for lanes of this type."""
    return _new_mask("move_mask", as_dtype(dtype), f"{current().registers.mask:x}")


@instruction("MaskGenWithRegTensor", recorded("T offset"), Rule(sized(2, 4), ANY_TYPE))
def mask_gen_with_reg_tensor(dst: MaskDst, src: Src, offset: Template[Int16]) -> Recorded:
    """One bit for each lane, from piece number ``offset`` of a vector register."""
    op = "mask_gen_with_reg_tensor"
    active().record((op, type_of(op, src), None, (str(int(offset)),)), masks(op, dst), (src,))


class SpecialPurposeReg(enum.IntEnum):
    AR = 0


enumeration(SpecialPurposeReg)
_Special = Annotated[object, Cpp("::AscendC::SpecialPurposeReg", "", template=True)]


@call("ClearSpr")
def clear_spr(spr: _Special = None) -> None:
    """Zeroes the AR register, inside a register function or outside."""
    core = current()
    core.require_arch("3510", "clear_spr")
    if core.function is None:
        clear_ar(core)
    else:
        active().record(("clear_spr",), (), ())


spell(clear_spr, "ClearSpr", **recorded(retype={"spr": Template[SpecialPurposeReg]}))


@call("GetSpr")
def get_spr(spr: _Special = None) -> Annotated[Any, Cpp("int64_t")]:
    """The AR register: how many bytes the squeezed stores have written since it was cleared."""
    core = current()
    core.require_arch("3510", "get_spr")
    return read_ar(core)
