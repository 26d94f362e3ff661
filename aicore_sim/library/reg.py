"""The register calls that the library is built on, under their names in ``asc.reg``."""

from aicore_sim.calls.reg.arithmetic import (
    abs,
    add,
    adds,
    and_,
    div,
    exp,
    ln,
    log10,
    max,
    maxs,
    min,
    mins,
    mul,
    mul_dst_add,
    muls,
    not_,
    or_,
    shift_lefts,
    shift_rights,
    sqrt,
    sub,
    xor,
)
from aicore_sim.calls.reg.conversions import cast, exp_sub, truncate, unpack
from aicore_sim.calls.reg.lanes import (
    arange,
    compare,
    compares,
    de_interleave,
    duplicate,
    interleave,
    reduce,
    reduce_data_block,
    select,
)
from aicore_sim.calls.reg.masks import create_mask, lanes, move_mask, update_mask
from aicore_sim.calls.reg.transfers import (
    gather,
    gather_b,
    load,
    load_align,
    load_unalign,
    load_unalign_pre,
    local_mem_bar,
    store,
    store_align,
    store_unalign,
    store_unalign_post,
)
from aicore_sim.isa.enums import ReduceType
from aicore_sim.lowering.reg.operands import MaskReg, Pointer, RegTensor, UnalignReg
from aicore_sim.lowering.reg.options import CastTrait, LoadDist, MaskPattern, MemType, RegLayout, SatMode, StoreDist
from aicore_sim.lowering.reg.trace import Count, Cursor, loop, vf

__all__ = [
    "CastTrait", "Count", "Cursor", "LoadDist", "MaskPattern", "MaskReg", "MemType", "Pointer", "ReduceType",
    "RegLayout", "RegTensor", "SatMode", "StoreDist", "UnalignReg", "abs", "add", "adds", "and_", "arange", "cast",
    "compare", "compares", "create_mask", "de_interleave", "div", "duplicate", "exp", "exp_sub", "gather",
    "gather_b", "interleave", "lanes", "ln", "load", "load_align", "load_unalign", "load_unalign_pre",
    "local_mem_bar", "log10", "loop", "max", "maxs", "min", "mins", "move_mask", "mul", "mul_dst_add", "muls",
    "not_", "or_", "reduce", "reduce_data_block", "select", "shift_lefts", "shift_rights", "sqrt", "store",
    "store_align", "store_unalign", "store_unalign_post", "sub", "truncate", "unpack", "update_mask", "vf", "xor",
]  # fmt: skip
