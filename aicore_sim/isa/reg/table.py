"""What each register instruction does. The types that it takes are with its declaration, in calls/reg/."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from aicore_sim.isa import elementwise as ew
from aicore_sim.isa.dtypes import FLOATS, Array, DataType
from aicore_sim.isa.reg import crosslane, lanewise, masks, narrow, transfers
from aicore_sim.isa.reg.behaviour import Behaviour, Context, NotModelled, as_rows
from aicore_sim.isa.reg.function import REGISTER_BYTES, Step

Builder = Callable[[Step, DataType, int], Behaviour]


def _logarithm(name: str, function: np.ufunc) -> ew.Opcode:
    return ew.Opcode(
        name, lambda x: function(x.astype(np.float64)).astype(x.dtype), 1, FLOATS, flushes=True, underflows=False
    )


# Any other element-wise step takes the row of isa/elementwise.py that has its name.
_OPCODES = {
    "log": ew.LN,
    "log2": _logarithm("log2", np.log2),
    "log10": _logarithm("log10", np.log10),
    "mul_dst_add": ew.FUSED_MUL_ADD,
    "shift_lefts": ew.SHIFT_LEFT,
    "shift_rights": ew.SHIFT_RIGHT,
    # Here the scalar comes after all the registers, the old destination included.
    "axpy": ew.Opcode("axpy", lambda x, dst, factor: ew.AXPY.function(x, factor, dst), 2, FLOATS, scalar=True),
}


def opcode_of(op: str) -> ew.Opcode | None:
    return _OPCODES.get(op) or ew.OPCODES.get(op)


class _Barrier(Behaviour):
    unit = "barrier"

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        sides, kinds = zip(*(name.split("_") for name in step.mode), strict=True)
        if "VEC" not in sides or (set(kinds) != {"ALL"} and ("ALL" in kinds or "STORE" not in kinds)):
            pair = " to ".join(step.mode)
            raise NotModelled(f"there is no LocalMemBar from {pair}: it takes a vector side, and a store or two ALLs")

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return []


INSTRUCTIONS: dict[str, Builder] = {
    "shift_left": partial(lanewise.shift_by_register, ew.SHIFT_LEFT_BY),
    "shift_right": partial(lanewise.shift_by_register, ew.SHIFT_RIGHT_BY),
    "not": partial(lanewise.bitwise, np.invert),
    "and": partial(lanewise.bitwise, np.bitwise_and),
    "or": partial(lanewise.bitwise, np.bitwise_or),
    "xor": partial(lanewise.bitwise, np.bitwise_xor),
    "add_c": lanewise.with_carry,
    "sub_c": lanewise.with_carry,
    "mull": lanewise.long_multiply,
    "exp_sub": lanewise.exp_sub,
    "muls_cast": lanewise.muls_cast,
    "cast": lanewise.cast,
    "truncate": lanewise.truncate,
    "compare": lanewise.compare,
    "compares": lanewise.compare,
    "select": lanewise.select,
    "move": lanewise.select,
    "duplicate": lanewise.duplicate,
    "arange": lanewise.arange,
    "reduce": crosslane.Reduction,
    "reduce_data_block": crosslane.Reduction,
    "pair_reduce_elem": crosslane.Reduction,
    "interleave": crosslane.interleave,
    "de_interleave": crosslane.de_interleave,
    "pack": crosslane.pack,
    "unpack": crosslane.unpack,
    "squeeze": crosslane.Squeeze,
    "unsqueeze": crosslane.unsqueeze,
    "gather_reg": crosslane.RegisterGather,
    "histograms": crosslane.Histogram,
    "clear_spr": lambda *_: crosslane.ClearAr(),
    "create_mask": masks.Pattern,
    "move_mask": masks.Pattern,
    "update_mask": masks.Tail,
    "mask_gen_with_reg_tensor": masks.FromRegister,
    **dict.fromkeys(masks.LOGIC, masks.Logic),
    "mask_interleave": crosslane.interleave,
    "mask_de_interleave": crosslane.de_interleave,
    "mask_pack": crosslane.pack,
    "mask_unpack": crosslane.unpack,
    "load_align": transfers.load_align,
    "store_align": transfers.store_align,
    "load_unalign_pre": transfers.Touch,
    "load_unalign": transfers.load_unalign,
    "store_unalign": transfers.store_unalign,
    "store_unalign_post": transfers.Touch,
    "gather": transfers.Gather,
    "gather_b": transfers.Gather,
    "scatter": transfers.Scatter,
    "scalar_load": transfers.Touch,
    "scalar_store": transfers.ScalarStore,
    "local_mem_bar": _Barrier,
}

# For instructions with two types, casts aside: how many times wider than the source the result may be.
_SIZE_RATIOS = {
    "reduce": (1, 2),
    "reduce_data_block": (1, 2),
    "pair_reduce_elem": (1,),
    "exp_sub": (1, 2),
    "muls_cast": (0.5,),
    "pack": (0.5,),
    "unpack": (2,),
    "gather_reg": (1,),
    "histograms": (2,),
}
_OVERFLOWING = frozenset(
    {"add", "sub", "mul", "div", "adds", "muls", "exp", "ln", "log", "log2", "log10", "prelu", "leaky_relu", "cast"}
    | {"sqrt", "abs_sub", "exp_sub", "axpy", "mul_add_dst", "mul_dst_add", "muls_cast"}
    | {"reduce", "reduce_data_block", "pair_reduce_elem"}
)


def _converts(dtype: DataType, source: DataType, op: str, ratios: Sequence[float]) -> bool:
    return dtype.size / source.size in ratios and (op == "gather_reg" or dtype.is_float() == source.is_float())


def can_overflow(step: Step) -> bool:
    """Whether it can make infinity or NaN of finite values."""
    types = [narrow.element_type(name) for name in (step.dtype, step.source_dtype) if name]
    ordinary = not step.paired and not any(dtype in narrow.FORMATS for dtype in types)
    return step.op in _OVERFLOWING and ordinary and types[0].is_float() and not {"MAX", "MIN"} & set(step.mode)


class Definition:
    """A step's behaviour, and how its operands and results map to registers.

    A behaviour sees a RegTraitNumTwo pair as one row of 512 bytes, and single registers of the same step widened to
    match. Unaligned-access registers carry no data here, only order, so it does not see them.
    """

    def __init__(self, step: Step, behaviour: Behaviour) -> None:
        self.behaviour = behaviour
        self.columns = [column for column, kind in enumerate(step.operands) if kind != "u"]
        self.slots = [slot for slot, kind in enumerate(step.results) if kind != "u"]
        self.paired = step.paired
        self.width = REGISTER_BYTES * (1 + step.paired)
        self._half = max(narrow.element_type(name or "uint8").size for name in (step.dtype, step.source_dtype)) // 2
        counts = [int(count) for count in step.pairs]
        split = next((end for end in range(len(counts) + 1) if sum(counts[:end]) == len(self.slots)), 0)
        self._results, self._operands = counts[:split], counts[split:]

    def join_operands(self, registers: Sequence[Array]) -> Sequence[Array]:
        return self._join(registers, self._operands) if self.paired else registers

    def join_results(self, registers: Sequence[Array]) -> Sequence[Array]:
        return self._join(registers, self._results) if self.paired else registers

    def split_operands(self, values: Sequence[Array], count: int) -> Sequence[Array]:
        return self._split(values, self._operands, count) if self.paired else values

    def split_results(self, values: Sequence[Array], count: int) -> Sequence[Array]:
        return self._split(values, self._results, count) if self.paired else values

    def _join(self, registers: Sequence[Array], counts: list[int]) -> list[Array]:
        joined, rest = [], list(registers)
        for count in counts:
            if rest:  # the governing mask may have been left out
                low, high = rest[0], rest[1] if count == 2 else np.zeros_like(rest[0])
                joined.append(crosslane.interleaved(low, high, self._half).view(low.dtype))
            rest = rest[count:]
        return joined

    def _split(self, values: Sequence[Array], counts: list[int], rows: int) -> list[Array]:
        halves = (crosslane.deinterleaved(as_rows(value, rows, self.width), self._half) for value in values)
        return [half for both, count in zip(halves, counts, strict=False) for half in both[:count]]


@functools.lru_cache(maxsize=4096)
def define(step: Step, ctrl: int) -> Definition:
    """What a step does under these control bits. Its site and loop play no part."""
    opcode = opcode_of(step.op)
    build = INSTRUCTIONS[step.op] if step.op in INSTRUCTIONS or not opcode else partial(lanewise.arithmetic, opcode)
    dtype, source = narrow.element_type(step.dtype or "uint8"), step.source_dtype or step.dtype
    if dtype is narrow.complex32 and step.op not in INSTRUCTIONS:
        raise NotModelled(f"the register instruction {step.op} is not modelled for complex32; complex64 is")
    ratios = _SIZE_RATIOS.get(step.op)
    if ratios is not None and source and not _converts(dtype, narrow.element_type(source), step.op, ratios):
        raise NotModelled(f"the register instruction {step.op} has no form that takes {source} and gives {step.dtype}")
    return Definition(step, build(step, dtype, ctrl))
