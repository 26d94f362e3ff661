"""The basic calls that the library is built on, under their names in ``asc``."""

from aicore_sim.calls.arithmetic import (
    abs,
    add,
    adds,
    axpy,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    div,
    exp,
    ln,
    max,
    maxs,
    min,
    mins,
    mul,
    muls,
    reciprocal,
    shift_right,
    sqrt,
    sub,
)
from aicore_sim.calls.casts import cast
from aicore_sim.calls.control import reset_mask, set_mask_count, set_mask_norm, set_vector_mask
from aicore_sim.calls.copies import data_copy
from aicore_sim.calls.copy_params import DataCopyParams
from aicore_sim.calls.fills import brcb, copy, duplicate
from aicore_sim.calls.gather_mask import GatherMaskParams, gather_mask
from aicore_sim.calls.gathers import gather
from aicore_sim.calls.pipes import pop_stack_buffer
from aicore_sim.calls.reductions import (
    block_reduce_max,
    block_reduce_min,
    block_reduce_sum,
    pair_reduce_sum,
    repeat_reduce_sum,
    whole_reduce_max,
    whole_reduce_min,
    whole_reduce_sum,
)
from aicore_sim.calls.repeats import BinaryRepeatParams, BrcbRepeatParams, CopyRepeatParams, UnaryRepeatParams
from aicore_sim.calls.selection import compare_scalar, select, set_cmp_mask
from aicore_sim.calls.sorting import sort
from aicore_sim.calls.system import fail, get_chip, note
from aicore_sim.calls.transposes import TransDataTo5HDParams, trans_data_to_5hd
from aicore_sim.isa.dtypes import DataType, bfloat16, float16, float32, int8, int16, int32, int64, uint8, uint16, uint32
from aicore_sim.isa.enums import CMPMODE, MaskMode, ReduceOrder, RoundMode, SelMode, TPosition
from aicore_sim.lowering.tensors import LocalTensor

# ruff: noqa: RUF022
__all__ = [
    "BinaryRepeatParams", "BrcbRepeatParams", "CMPMODE", "CopyRepeatParams", "DataCopyParams", "DataType",
    "GatherMaskParams", "LocalTensor", "MaskMode", "ReduceOrder", "RoundMode", "SelMode", "TPosition",
    "UnaryRepeatParams", "abs", "add", "adds", "axpy", "bfloat16", "bitwise_and", "bitwise_not", "bitwise_or",
    "block_reduce_max", "block_reduce_min", "block_reduce_sum", "brcb", "cast", "compare_scalar", "copy",
    "data_copy", "div", "duplicate", "exp", "fail", "float16", "float32", "gather", "gather_mask", "get_chip",
    "int16", "int32", "int64", "int8", "ln", "max", "maxs", "min", "mins", "mul", "muls", "note", "pair_reduce_sum",
    "pop_stack_buffer", "reciprocal", "repeat_reduce_sum", "reset_mask", "select", "set_cmp_mask", "set_mask_count",
    "set_mask_norm", "set_vector_mask", "shift_right", "sort", "sqrt", "sub", "uint16", "uint32", "uint8",
    "whole_reduce_max", "whole_reduce_min", "whole_reduce_sum", "TransDataTo5HDParams", "trans_data_to_5hd",
]  # fmt: skip
