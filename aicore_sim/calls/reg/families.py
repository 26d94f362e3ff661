"""The three shapes of an element-wise register call.

Where a memory-based call is the same instruction, its declaration gives the names, the text and the usual types.
"""

from __future__ import annotations

from collections.abc import Set
from typing import Annotated, Any, NamedTuple, Protocol

from aicore_sim.calls.declare import CALLS, Function, adapter, spell
from aicore_sim.calls.parameters import Cpp, PythonOnly
from aicore_sim.calls.reg.declare import (
    ANY_TYPE,
    ELEMENT,
    ON_MASKS,
    ZEROING,
    AnyDst,
    AnySrc,
    Dst,
    Mask,
    Merge,
    Recorded,
    Scalar,
    Src,
    instruction,
    masks,
    recorded,
    taking,
    type_of,
)
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.reg.masks import LOGIC
from aicore_sim.isa.reg.narrow import complex32
from aicore_sim.isa.reg.table import opcode_of
from aicore_sim.lowering.legality import listed
from aicore_sim.lowering.reg.forms import Objection, Rule, Use
from aicore_sim.lowering.reg.operands import MaskReg
from aicore_sim.lowering.reg.options import MaskMergeMode
from aicore_sim.lowering.reg.trace import active

_LANES = "Lanes that ``mask`` leaves off become zero"
_SUBNORMALS = "``subnormals=True`` keeps the subnormal numbers that would be flushed."


class Own(NamedTuple):
    """A call that only registers have."""

    name: str
    spellings: str
    summary: str


class Unary(Protocol):
    def __call__(
        self, dst: AnyDst, src: AnySrc, mask: Mask, mode: Merge = ZEROING, *, subnormals: PythonOnly[bool] = False
    ) -> Recorded: ...


class Binary(Protocol):
    def __call__(
        self,
        dst: AnyDst,
        a: AnySrc,
        b: AnySrc,
        mask: Mask,
        mode: Merge = ZEROING,
        *,
        subnormals: PythonOnly[bool] = False,
    ) -> Recorded: ...


class WithScalar(Protocol):
    def __call__(self, dst: Dst, src: Src, scalar: Scalar, mask: Mask, mode: Merge = ZEROING) -> Recorded: ...


def lanewise(
    op: str,
    dst: Any,
    sources: tuple[Any, ...],
    mask: MaskReg,
    mode: MaskMergeMode = ZEROING,
    names: tuple[str, ...] = (),
    scalar: Any = None,
) -> None:
    if type(dst) is MaskReg and f"mask_{op}" in LOGIC:
        active().record((f"mask_{op}",), (dst,), masks(op, *sources, mask))
        return
    dtype = type_of(op, dst, *sources)
    if mode == MaskMergeMode.MERGING:
        sources, names = (*sources, dst), ("MERGING", *names)
    typed = None if scalar is None else (scalar, dt.int16 if op.startswith("shift") else dtype)
    active().record((op, dtype, None, names), (dst,), (*sources, *masks(op, mask)), scalar=typed)


def number(op: str, scalar: Any) -> Any:
    if scalar is None:
        raise TypeError(f"reg.{op} takes a number, not None")
    return scalar


def unary(like: Function | Own, types: Set[DataType] | None = None) -> Unary:
    op = _name(like).rstrip("_")

    def function(
        dst: AnyDst, src: AnySrc, mask: Mask, mode: Merge = ZEROING, *, subnormals: PythonOnly[bool] = False
    ) -> Recorded:
        lanewise(op, dst, (src,), mask, mode, ("FTZ_FALSE",) * subnormals)

    _declare(function, like, types)
    return function


def binary(like: Function | Own, types: Set[DataType] | None = None, *, merges: bool = False) -> Binary:
    op = _name(like).rstrip("_")

    def function(
        dst: AnyDst, a: AnySrc, b: AnySrc, mask: Mask, mode: Merge = ZEROING, *, subnormals: PythonOnly[bool] = False
    ) -> Recorded:
        lanewise(op, dst, (a, b), mask, mode, ("FTZ_FALSE",) * subnormals)

    _declare(function, like, types, merges)
    return function


def with_scalar(like: Function | Own, types: Set[DataType] | None = None) -> WithScalar:
    op = _name(like)

    def function(dst: Dst, src: Src, scalar: Scalar, mask: Mask, mode: Merge = ZEROING) -> Recorded:
        lanewise(op, dst, (src,), mask, mode, scalar=number(op, scalar))

    _declare(function, like, types)
    return function


def _name(like: Function | Own) -> str:
    if isinstance(like, Own):
        return like.name
    return f"{like.__name__.removeprefix('bitwise_')}_" if "bitwise_" in like.__name__ else like.__name__


def _declare(function: Function, like: Function | Own, types: Set[DataType] | None, merges: bool = False) -> None:
    if not isinstance(like, Own):
        memory = CALLS[like]
        assert memory.takes is not None
        types = types or {each for each in memory.takes.on_3510 if isinstance(each, DataType)}
        summary = memory.summary.replace("src0", "a").replace("src1", "b")
        like = Own(_name(like), " ".join(memory.spellings[0].names), summary)
    assert types is not None
    types = {*types, complex32} if dt.complex64 in types else types
    op = like.name.rstrip("_")
    opcode, shifts = opcode_of(op), op.startswith("shift")
    flushes, scalar = bool(opcode and opcode.flushes), bool(opcode and opcode.scalar)
    function.__name__ = function.__qualname__ = like.name
    lanes = _LANES + (", or with MERGING keep their value." if merges else ".")
    function.__doc__ = "\n\n".join([like.summary, lanes, *[_SUBNORMALS] * flushes])
    computes = opcode.dtypes if opcode and not opcode.bitwise else ANY_TYPE
    rule = Rule(taking(types), computes, merges, {dt.int16} if shifts else types, _algorithm if flushes else None)
    spelling = recorded("T N mode", "int16_t" if shifts else ELEMENT) if scalar else recorded("T mode")
    if flushes:
        instruction("", {}, rule)(function)
        _with_algorithm(function, op, like.spellings.split())
    else:
        instruction(like.spellings, spelling, rule)(function)
    if f"mask_{op}" in LOGIC:
        spell(function, like.spellings, f"Mask{like.spellings}", **recorded(retype=ON_MASKS))


def _with_algorithm(function: Function, op: str, names: list[str]) -> None:
    """C++ gives either a merge mode or a struct that also picks the algorithm: see pieces/registers.h."""
    either = Annotated[int, Cpp("auto", "::AscendC::Reg::MaskMergeMode::ZEROING", template=True)]

    @adapter(function, *names, **recorded("T mode", forms=[function], retype={"mode": either}))
    def tuned(*registers: Any, mask: MaskReg, mode: int) -> None:
        merge, keeps, exact = mode.to_bytes(3, "little")
        modes = ("FTZ_FALSE", *["EXACT"] * exact) if keeps else ("PRECISE",) * exact
        lanewise(op, registers[0], registers[1:], mask, MaskMergeMode(merge), modes)


def _algorithm(use: Use) -> Objection | None:
    modes, dtype = use.modes, use.form.dtype
    legal = {dt.float32} if "EXACT" in modes else {dt.float32, dt.complex64} if "PRECISE" in modes else dt.FLOATS
    if {"FTZ_FALSE", "PRECISE"} & {*modes} and dtype not in legal:
        return f"{dtype} with this algorithm", f"use the default algorithm, or {listed(legal)}"
    return None
