"""Copy in counter mode. Unlike every other call, it takes the count for each repeat, and keeps its repeats."""

from __future__ import annotations

from aicore_sim.isa import elementwise as ops
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import Memory
from aicore_sim.lowering import moves
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.forms import MAX_REPEATS, Form
from aicore_sim.lowering.overlap import check_overlap
from aicore_sim.lowering.templates import Builder, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor


def copy_rows(core: Core, form: Form, repeats: int, dst: LocalTensor, src: LocalTensor) -> None:
    key = "copy_rows", form, repeats, dst.key, src.key
    issue(core, moves.interned(core, key, _build, form, int(repeats), dst, src))


def _build(core: Core, form: Form, repeats: int, dst: LocalTensor, src: LocalTensor) -> Template:
    builder, dtype = Builder(core, "copy"), dst.dtype
    builder.require_dtype(dtype, ops.COPY.dtypes[core.arch])
    builder.require_same_dtype(dst, src)
    builder.require_range("the repeat count", repeats, MAX_REPEATS)
    row = builder.lanes(form, width_of(dtype))
    lanes = Lanes.masked(repeats, row.active, -1)
    if not lanes.active:
        return Template(None)
    output = builder.operand("dst", dst, lanes, form.strides[:2], write=True)
    source = builder.operand("src", src, lanes, form.strides[2:], write=False)
    check_overlap(builder, output, source)
    builder.streams = [moves.in_passes(stream) for stream in builder.streams]

    def effect(memory: Memory, _address: int, _value: object) -> None:
        output.write(memory, source.read(memory).copy())

    passes = row._replace(repeats=repeats * row.repeats, active=lanes.active)
    return builder.vector(form, passes, dtype, dtype, effect, bitwise=True)
