"""The hardware instructions behind each register call. Most calls are one; the library builds the rest."""

from __future__ import annotations

import functools
from typing import NamedTuple

from aicore_sim.isa.elementwise import OPCODES
from aicore_sim.machine.vector3510.unit import TimingClass, VectorUnit

# Calls by timing class, besides the element-wise ones, whose rows name their own.
# A class's "_half" or "_integer" variant is used where the chip has one.
_CLASSES = {
    "add": "arange create_vec_index add_c sub_c",
    "mul": "mull",
    "mul_add": "mul_dst_add muls_cast",
    "select": "xor select move shift_lefts shift_rights",
    "compare": "compare compares compare_scalar",
    "ln": "log",
    "cast": "cast truncate",
    "reduce_sum": "whole_reduce_sum",
    "reduce_max": "whole_reduce_max whole_reduce_min",
    "block_sum": "block_reduce_sum",
    "block_max": "block_reduce_max block_reduce_min",
    "pair_sum": "pair_reduce_elem pair_reduce_sum",
    "broadcast": "broadcast",
    "shuffle": "interleave de_interleave deinterleave pack unpack",
    "permute": "gather_reg unsqueeze mask_gen_with_reg_tensor",
    "squeeze": "squeeze gather_mask",
    "histogram": "histograms",
    "mask": "create_mask update_mask move_mask mask_move mask_select clear_spr",
    "mask_logic": "mask_and mask_or mask_xor mask_not",
    "mask_shuffle": "mask_pack mask_unpack mask_interleave mask_de_interleave",
    "gather": "gather gather_b gatherb",
    "scatter": "scatter",
}
_CLASS_OF = {op: name for name, ops in _CLASSES.items() for op in ops.split()}
# Calls that are a fixed sequence of others.
_SEQUENCES = {
    "log2": "ln muls",
    "log10": "ln muls",
    "add_relu_cast": "add relu cast",
    "sub_relu_cast": "sub relu cast",
    "mul_cast": "mul cast",
    "add_deq_relu": "add cast muls relu cast",
    "cast_deq": "cast muls adds cast",
}
_HALVES = ("float16", "bfloat16")


class Recipe(NamedTuple):
    chain: tuple[TimingClass, ...]  # the first reads the operands, and each of the rest reads the one before it
    assumed: bool
    whole_pair: bool = False  # one chain makes both registers of a pair


@functools.lru_cache(maxsize=4096)
def recipe(
    unit: VectorUnit, op: str, dtype: str, source_dtype: str = "", mode: tuple[str, ...] = (), paired: bool = False
) -> Recipe:
    """A compute call, gather or scatter. One that no table covers is timed as a multiplication, and is assumed."""
    source_dtype = source_dtype or dtype
    names = [name for part in _SEQUENCES.get(op, op).split() for name in _classes(part, dtype, source_dtype, mode)]
    chain = [_variant(unit, name or "mul", source_dtype) for name in names]
    emulation = _emulation(op, names[0], dtype, source_dtype, mode)
    if emulation == "divide_wide":
        # The library's routine works on the low and high halves in a pair of registers. A single register is split
        # into such a pair and joined again, so it costs more for half as many elements.
        length = unit.chip["vf_emulation.divide_wide"] + (not paired) * unit.chip["vf_emulation.divide_single"]
        return Recipe((*chain, *[unit.operations["add"]] * (int(length) - 1)), False, True)
    if emulation:
        chain += [unit.operations["add"]] * (int(unit.chip[f"vf_emulation.{emulation}"]) - 1)
    if "MERGING" in mode and op in ("add", "max", "min"):
        chain.append(unit.operations["select"])  # the hardware only zeroes, so a masked move follows
    return Recipe(tuple(chain), bool(emulation) or not all(names) or any(part.assumed for part in chain))


def _classes(op: str, dtype: str, source_dtype: str, mode: tuple[str, ...]) -> tuple[str, ...]:
    if op == "reduce":
        return ("reduce_sum" if "SUM" in mode else "reduce_max",)
    if op == "reduce_data_block":
        return ("block_sum" if "SUM" in mode else "block_max",)
    if op == "cast" and sorted((dtype, source_dtype)) in (["float16", "float32"], ["bfloat16", "float32"]):
        return ("cast_float",)
    if op in ("abs", "neg") and "int" in dtype:
        return ("add",)
    return (op in OPCODES and OPCODES[op].steps) or (_CLASS_OF.get(op, ""),)


def _variant(unit: VectorUnit, name: str, dtype: str) -> TimingClass:
    suffix = "_half" if dtype in _HALVES else "_integer" if "int" in dtype else ""
    return unit.operations.get(name + suffix, unit.operations[name])


def _emulation(op: str, name: str, dtype: str, source_dtype: str, mode: tuple[str, ...]) -> str:
    wide = "64" in dtype or "64" in source_dtype
    software = "FTZ_FALSE" in mode or "PRECISE" in mode
    if op in ("div", "divs"):
        if "int" in dtype:
            return "divide_wide" if wide else "divide_integer"
        return "divide_precise" if software else "wide" if wide else ""
    if software:
        return "subnormals"
    return "wide" if wide and not name.startswith(("mask", "cast", "gather", "scatter")) else ""
