"""Mull, MulsCast and Truncate. Only 3510 has them, and only with a count."""

from __future__ import annotations

from typing import Any

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.rounding import KEEP_INF, convert, to_integral
from aicore_sim.lowering import moves
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form, count_form
from aicore_sim.lowering.overlap import check_overlap
from aicore_sim.lowering.templates import Builder, Operand, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor


def _operands(builder: Builder, form: Form, **tensors: LocalTensor) -> list[Operand]:
    """Place the operands, named by role, and check each destination against each source."""
    builder.core.require_arch("3510", builder.op)
    lanes = builder.lanes(form, width_of(*(each.dtype for each in tensors.values())))
    operands = [builder.operand(role, each, lanes, (), write=role.startswith("dst")) for role, each in tensors.items()]
    for output in operands:
        for source in operands:
            if output.role.startswith("dst") and source.role.startswith("src"):
                check_overlap(builder, output, source)
    return operands


def mull(dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int) -> None:
    """The 64-bit products: their low words in dst0, and their high words in dst1."""
    core = current()
    form = count_form(core, count)
    key = "mull", form, dst0.key, dst1.key, src0.key, src1.key
    issue(core, moves.interned(core, key, _build_mull, form, dst0, dst1, src0, src1))


def _build_mull(core: Core, form: Form, *tensors: LocalTensor) -> Template:
    builder, dtype = Builder(core, "mull"), tensors[0].dtype
    low, high, a, b = _operands(builder, form, **dict(zip(("dst0", "dst1", "src0", "src1"), tensors, strict=True)))
    builder.require_dtype(dtype, {dt.int32, dt.uint32})
    builder.require_same_dtype(*tensors)
    wide = np.int64 if dtype.is_signed() else np.uint64

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        product = a.read(memory).astype(wide) * b.read(memory)
        low.write(memory, product.astype(dtype.dtype))
        high.write(memory, (product >> 32).astype(dtype.dtype))

    return builder.vector(form, low.walk.lanes, dtype, dtype, effect)


def muls_cast(dst: LocalTensor, src0: Any, src1: Any, count: int, *, scalar_index: int = 1) -> None:
    """Floats times a scalar, as halves rounded with ties away from zero. The scalar may come first, and may be a
    tensor's first element; ``scalar_index`` then says which source it is."""
    core = current()
    src, scalar = (src0, src1) if type(src0) is LocalTensor and scalar_index else (src1, src0)
    form, in_tensor = count_form(core, count), scalar if type(scalar) is LocalTensor else None
    key = "muls_cast", form, core.registers.ctrl, dst.key, src.key, in_tensor and in_tensor.key
    issue(core, moves.interned(core, key, _build_muls_cast, form, dst, src, in_tensor), 0, scalar)


def _build_muls_cast(
    core: Core, form: Form, dst: LocalTensor, src: LocalTensor, scalar: LocalTensor | None
) -> Template:
    builder, keep_inf = Builder(core, "muls_cast"), bool(core.registers.ctrl & KEEP_INF)
    output, source = _operands(builder, form, dst=dst, src=src)
    builder.require_dtype(src.dtype, {dt.float32})
    builder.require_dtype(dst.dtype, {dt.float16})
    if scalar is not None:
        builder.require_same_dtype(src, scalar)
        builder.dense("scalar", scalar, dt.float32.size, write=False, alignment=dt.float32.size)
    address = -1 if scalar is None else scalar.address

    def effect(memory: Memory, _address: int, value: Any) -> None:
        factor = dt.float32.scalar(value) if address < 0 else memory.elements(address, 1, dt.float32.dtype)
        output.write(memory, convert(source.read(memory) * factor, dt.float16, RoundMode.CAST_ROUND, keep_inf=keep_inf))

    return builder.vector(form, output.walk.lanes, dt.float16, dt.float32, effect)


def truncate(dst: LocalTensor, src: LocalTensor, count: int, round_mode: RoundMode = RoundMode.CAST_RINT) -> None:
    """Round floats to whole numbers of the same type."""
    core = current()
    form = count_form(core, count)
    key = "truncate", form, round_mode, dst.key, src.key
    issue(core, moves.interned(core, key, _build_truncate, form, dst, src, RoundMode(round_mode)))


def _build_truncate(core: Core, form: Form, dst: LocalTensor, src: LocalTensor, mode: RoundMode) -> Template:
    builder = Builder(core, "truncate")
    output, source = _operands(builder, form, dst=dst, src=src)
    builder.require_dtype(dst.dtype, dt.FLOATS | {dt.bfloat16})
    builder.require_same_dtype(dst, src)
    if mode in (RoundMode.CAST_NONE, RoundMode.CAST_ODD):
        core.fail("unsupported", f"truncate does not take {mode.name}", fix="use RINT, ROUND, FLOOR, CEIL or TRUNC")

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        output.write(memory, to_integral(source.read(memory), mode))

    return builder.vector(form, output.walk.lanes, dst.dtype, dst.dtype, effect)
