"""Every register instruction: one row each, with the element types that it takes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa import elementwise as ew
from aicore_sim.isa.dtypes import FLOATS, INTEGERS, SIGNED, Array, DataType
from aicore_sim.isa.reg import crosslane, lanewise, masks, narrow, transfers
from aicore_sim.isa.reg.behaviour import Behaviour, Context, NotModelled, as_rows
from aicore_sim.isa.reg.function import REGISTER_BYTES, Step

Builder = Callable[[Step, DataType, int], Behaviour]

_ANY = None
_REALS = FLOATS | {dt.bfloat16}
_NUMBERS = _REALS | INTEGERS
_WIDE_NUMBERS = _NUMBERS - {dt.int8, dt.uint8}
_COMPLEX = frozenset({dt.complex64})
_WORDS = frozenset({dt.int32, dt.uint32})


def _logarithm(name: str, function: np.ufunc) -> ew.Operation:
    return ew.Operation(name, lambda x: function(x.astype(np.float64)).astype(x.dtype), 1, {}, flushes=True)


# Here the scalar comes after all the registers, the old destination included.
_AXPY = ew.Operation("axpy", lambda x, dst, factor: ew.AXPY.function(x, factor, dst), 2, {}, scalar=True)


def _arithmetic(row: ew.Operation, dtypes: frozenset[DataType]) -> tuple[Builder, frozenset[DataType]]:
    return partial(lanewise.arithmetic, row), dtypes


class _Barrier(Behaviour):
    unit = "barrier"

    def __init__(self, step: Step, dtype: DataType, ctrl: int) -> None:
        sides, kinds = zip(*(name.split("_") for name in step.mode), strict=True)
        if "VEC" not in sides or (set(kinds) != {"ALL"} and ("ALL" in kinds or "STORE" not in kinds)):
            pair = " to ".join(step.mode)
            raise NotModelled(f"there is no LocalMemBar from {pair}: it takes a vector side, and a store or two ALLs")

    def run(self, values: Sequence[Array], on: Array | None, context: Context) -> Sequence[Array]:
        return []


INSTRUCTIONS: dict[str, tuple[Builder, frozenset[DataType] | None]] = {
    "abs": _arithmetic(ew.ABS, FLOATS | SIGNED),
    "neg": _arithmetic(ew.NEG, FLOATS | SIGNED),
    "relu": _arithmetic(ew.RELU, FLOATS | {dt.int32, dt.int64}),
    "exp": _arithmetic(ew.EXP, FLOATS),
    "ln": _arithmetic(ew.LN, FLOATS),
    "log": _arithmetic(ew.LN, FLOATS),
    "log2": _arithmetic(_logarithm("log2", np.log2), FLOATS),
    "log10": _arithmetic(_logarithm("log10", np.log10), FLOATS),
    "sqrt": _arithmetic(ew.SQRT, FLOATS),
    "add": _arithmetic(ew.ADD, _NUMBERS | _COMPLEX),
    "sub": _arithmetic(ew.SUB, _NUMBERS | _COMPLEX),
    "mul": _arithmetic(ew.MUL, _WIDE_NUMBERS | _COMPLEX),
    "div": _arithmetic(ew.DIV, _WIDE_NUMBERS - {dt.bfloat16}),
    "max": _arithmetic(ew.MAX, _NUMBERS),
    "min": _arithmetic(ew.MIN, _NUMBERS),
    "prelu": _arithmetic(ew.PRELU, FLOATS),
    "abs_sub": _arithmetic(ew.ABS_SUB, FLOATS | {dt.int64}),
    "mul_add_dst": _arithmetic(ew.MUL_ADD_DST, _WIDE_NUMBERS),
    "mul_dst_add": _arithmetic(ew.FUSED_MUL_ADD, _REALS),
    "adds": _arithmetic(ew.ADDS, _NUMBERS | _COMPLEX),
    "muls": _arithmetic(ew.MULS, _WIDE_NUMBERS | _COMPLEX),
    "maxs": _arithmetic(ew.MAXS, _NUMBERS),
    "mins": _arithmetic(ew.MINS, _NUMBERS),
    "leaky_relu": _arithmetic(ew.LEAKY_RELU, FLOATS),
    "axpy": _arithmetic(_AXPY, FLOATS | {dt.int64, dt.uint64}),
    "shift_lefts": _arithmetic(ew.SHIFT_LEFT, INTEGERS),
    "shift_rights": _arithmetic(ew.SHIFT_RIGHT, INTEGERS),
    "shift_left": (partial(lanewise.shift_by_register, ew.SHIFT_LEFT_BY), INTEGERS),
    "shift_right": (partial(lanewise.shift_by_register, ew.SHIFT_RIGHT_BY), INTEGERS),
    "not": (partial(lanewise.bitwise, np.invert), _ANY),
    "and": (partial(lanewise.bitwise, np.bitwise_and), _ANY),
    "or": (partial(lanewise.bitwise, np.bitwise_or), _ANY),
    "xor": (partial(lanewise.bitwise, np.bitwise_xor), _ANY),
    "add_c": (lanewise.with_carry, _WORDS),
    "sub_c": (lanewise.with_carry, _WORDS),
    "mull": (lanewise.long_multiply, _WORDS),
    "exp_sub": (lanewise.exp_sub, frozenset({dt.float32})),
    "muls_cast": (lanewise.muls_cast, frozenset({dt.float16})),
    "cast": (lanewise.cast, _ANY),
    "truncate": (lanewise.truncate, _REALS),
    "compare": (lanewise.compare, _NUMBERS),
    "compares": (lanewise.compare, _NUMBERS),
    "select": (lanewise.select, _ANY),
    "move": (lanewise.select, _ANY),
    "duplicate": (lanewise.duplicate, _ANY),
    "arange": (lanewise.arange, FLOATS | INTEGERS),
    "reduce": (crosslane.Reduction, _WIDE_NUMBERS - {dt.bfloat16}),
    "reduce_data_block": (crosslane.Reduction, FLOATS | _WORDS | {dt.int16, dt.uint16}),
    "pair_reduce_elem": (crosslane.Reduction, FLOATS),
    "interleave": (crosslane.interleave, _ANY),
    "de_interleave": (crosslane.de_interleave, _ANY),
    "pack": (crosslane.pack, frozenset({dt.uint8, dt.uint16, dt.uint32})),
    "unpack": (crosslane.unpack, INTEGERS - {dt.int8, dt.uint8}),
    "squeeze": (crosslane.Squeeze, _ANY),
    "unsqueeze": (crosslane.unsqueeze, INTEGERS),
    "gather_reg": (crosslane.RegisterGather, _ANY),
    "histograms": (crosslane.Histogram, frozenset({dt.uint16})),
    "clear_spr": (lambda *_: crosslane.ClearAr(), _ANY),
    "create_mask": (masks.Pattern, _ANY),
    "move_mask": (masks.Pattern, _ANY),
    "update_mask": (masks.Tail, _ANY),
    "mask_gen_with_reg_tensor": (masks.FromRegister, _ANY),
    **dict.fromkeys(masks.LOGIC, (masks.Logic, _ANY)),
    "mask_interleave": (crosslane.interleave, _ANY),
    "mask_de_interleave": (crosslane.de_interleave, _ANY),
    "mask_pack": (crosslane.pack, _ANY),
    "mask_unpack": (crosslane.unpack, _ANY),
    "load_align": (transfers.load_align, _ANY),
    "store_align": (transfers.store_align, _ANY),
    "load_unalign_pre": (transfers.Touch, _ANY),
    "load_unalign": (transfers.load_unalign, _ANY),
    "store_unalign": (transfers.store_unalign, _ANY),
    "store_unalign_post": (transfers.Touch, _ANY),
    "gather": (transfers.Gather, _ANY),
    "gather_b": (transfers.Gather, _ANY),
    "scatter": (transfers.Scatter, _ANY),
    "scalar_load": (transfers.Touch, _ANY),
    "scalar_store": (transfers.ScalarStore, _ANY),
    "local_mem_bar": (_Barrier, _ANY),
}

# Source: destinations.
_CASTS = {
    "int4": "int16 float16 bfloat16",
    "int8": "int16 float16 int32",
    "uint8": "uint16 float16 uint32",
    "float4_e2m1": "bfloat16",
    "float4_e1m2": "bfloat16",
    "hifloat8": "float16 float32",
    "float8_e8m0": "bfloat16",
    "float8_e5m2": "float32",
    "float8_e4m3fn": "float32",
    "int16": "int4 uint8 float16 int32 uint32 float32",
    "uint16": "uint8 uint32",
    "float16": "int4 int8 uint8 hifloat8 int16 bfloat16 int32 float32",
    "bfloat16": "float4_e2m1 float4_e1m2 float8_e8m0 float16 int32 float32",
    "int32": "uint8 int16 uint16 float32 int64",
    "uint32": "uint8 int16 uint16",
    "float32": "hifloat8 float8_e5m2 float8_e4m3fn int16 float16 bfloat16 int32 int64",
    "int64": "int32 float32",
}


# For the other instructions with two types: how many times wider than the source the result may be.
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
    build, dtypes = INSTRUCTIONS[step.op]
    dtype, source = narrow.element_type(step.dtype or "uint8"), step.source_dtype or step.dtype
    if dtypes is not None and (dtype not in dtypes or source.startswith("complex") != step.dtype.startswith("complex")):
        known = ", ".join(sorted(known.name for known in dtypes))
        raise NotModelled(f"the register instruction {step.op} is not modelled for {source}; it takes {known}")
    if step.op == "cast" and step.dtype not in _CASTS.get(source, "").split():
        targets = ", ".join(_CASTS.get(source, "nothing").split())
        raise NotModelled(f"there is no register cast from {source} to {step.dtype}; {source} casts to {targets}")
    ratios = _SIZE_RATIOS.get(step.op)
    if ratios is not None and source and not _converts(dtype, narrow.element_type(source), step.op, ratios):
        raise NotModelled(f"the register instruction {step.op} has no form that takes {source} and gives {step.dtype}")
    return Definition(step, build(step, dtype, ctrl))
