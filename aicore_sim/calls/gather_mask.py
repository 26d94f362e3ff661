"""Packing the elements that a pattern selects."""

from __future__ import annotations

import enum
from dataclasses import astuple, dataclass
from operator import index as whole_number
from typing import Annotated, Any, NamedTuple

import numpy as np

from aicore_sim.calls.declare import call, constant, enumeration, struct
from aicore_sim.calls.parameters import (
    Cpp,
    LenientStride8,
    LocalT,
    LocalU,
    Out,
    Stride16,
    Uint8,
    Uint16,
    Uint32,
    Unused,
)
from aicore_sim.calls.parameters import Template as Angled
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import BYTES, WORDS, Array
from aicore_sim.isa.instruction import UB, V, pieces
from aicore_sim.isa.lanes import Lanes
from aicore_sim.isa.memory import SPARE_REGISTERS, Memory
from aicore_sim.isa.work import BLOCK, REPEAT, Stream
from aicore_sim.lowering import moves, scalars
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.forms import Form
from aicore_sim.lowering.legality import Takes, illegal
from aicore_sim.lowering.narrowing import Field, fields_of
from aicore_sim.lowering.state import ALL_LANES
from aicore_sim.lowering.templates import Builder, Template, issue, width_of
from aicore_sim.lowering.tensors import LocalTensor

__all__ = ["GatherMaskMode", "GatherMaskParams", "gather_mask", "get_gather_mask_remain_count"]

_KEPT = SPARE_REGISTERS  # a uint64: how many elements the latest call kept
# The built-in patterns: the first element taken, and the step to the next.
_PATTERNS = {1: (0, 2), 2: (1, 2), 3: (0, 4), 4: (1, 4), 5: (2, 4), 6: (3, 4), 7: (0, 1)}


_TAKES = Takes(WORDS, WORDS | BYTES)
_PATTERN_TYPES = {1: dt.uint8, 2: dt.uint16, 4: dt.uint32}


class GatherMaskMode(enum.IntEnum):
    """Accepted by `gather_mask`, and without effect on these chips."""

    VERSION_V1 = 0
    VERSION_V2 = 1
    DEFAULT = 1


enumeration(GatherMaskMode)
constant("defaultGatherMaskMode", GatherMaskMode.DEFAULT)


@struct()
@dataclass(slots=True)
class GatherMaskParams:
    """Strides run from start to start, in 32-byte blocks."""

    src0_block_stride: LenientStride8 = 1
    repeat_times: Annotated[Uint16, Field(16), Cpp(default="0")] = 1
    src0_repeat_stride: Annotated[Stride16, Cpp(default="8")] = 0
    src1_repeat_stride: Annotated[LenientStride8, Cpp(default="8")] = 0


class _Shape(NamedTuple):
    repeats: int
    width: int  # source elements in a repeat
    block_stride: int  # in bytes, as are the next two
    repeat_stride: int
    pattern_stride: int

    def pattern_rows(self, address: int) -> Array:
        return address + np.arange(self.repeats) * self.pattern_stride

    def selected(self, memory: Memory, address: int) -> Array:
        """A pattern is read from its lowest bit."""
        rows = memory.ub.take(self.pattern_rows(address)[:, None] + np.arange(-(-self.width // 8)), mode="clip")
        return np.unpackbits(rows, axis=1, count=self.width, bitorder="little").astype(bool)


@call("GatherMask", takes=_TAKES)
def gather_mask(
    dst: LocalT,
    src0: LocalT,
    src1_pattern: LocalU | Uint8,
    reduce_mode: bool,
    mask: Uint32,
    params: GatherMaskParams,
    gather_mask_mode: Unused[Angled[GatherMaskMode]] = GatherMaskMode.DEFAULT,
) -> Out[Annotated[Any, Cpp("uint64_t")]]:
    """Pack the elements that a tensor of bits, or a built-in pattern from 1 to 7, selects. Return how many they are.

    With ``reduce_mode`` a repeat covers ``mask`` elements, else 256 bytes.
    """
    core = current()
    width = whole_number(mask) if reduce_mode else width_of(src0.dtype)
    if (params.src0_block_stride | params.src1_repeat_stride) >> 8 or (
        params.repeat_times | params.src0_repeat_stride
    ) >> 16:
        params = _fitted(core, params, isinstance(src1_pattern, LocalTensor))
    strides = params.src0_block_stride, params.src0_repeat_stride, params.src1_repeat_stride
    shape = _Shape(whole_number(params.repeat_times), width, *(BLOCK * whole_number(each) for each in strides))
    if not 0 <= shape.repeats * width <= 8 * core.chip.ub_size:
        core.fail("bounds", f"gather_mask is given {shape.repeats} repeats of {width} elements")
    core.registers.counter_mode, core.registers.mask, core.mask_site = False, ALL_LANES, -1

    if isinstance(src1_pattern, LocalTensor):
        memory = core.visible_memory()
        most = min(shape.repeats * width, moves.usable_bytes(core, dst) // dst.dtype.size)
        kept = most if memory is None else int(shape.selected(memory, src1_pattern.address).sum())
        pattern: Any = src1_pattern.key
    else:
        pattern = whole_number(src1_pattern)
        if pattern not in _PATTERNS:
            core.fail("bounds", f"gather_mask has no built-in pattern {pattern}", fix="use 1 to 7, or a tensor of bits")
        first, step = _PATTERNS[pattern]
        kept = shape.repeats * len(range(first, width, step))
    key = "gather_mask", shape, kept, pattern, dst.key, src0.key
    issue(core, moves.interned(core, key, _build, dst, src0, src1_pattern, shape, kept))
    if not isinstance(src1_pattern, LocalTensor) or not shape.repeats * width:
        return kept
    return get_gather_mask_remain_count()


def _fitted(core: Core, params: GatherMaskParams, has_pattern: bool) -> GatherMaskParams:
    several = params.repeat_times > 1
    matters = True, True, several, several and has_pattern
    given = zip(fields_of(GatherMaskParams).items(), astuple(params), matters, strict=True)
    return GatherMaskParams(
        *(field.fit(core, name, value) if used else field.cut(value) for (name, field), value, used in given)
    )


@call("GetGatherMaskRemainCount")
def get_gather_mask_remain_count() -> Annotated[Any, Cpp("uint64_t")]:
    """How many elements the latest ``gather_mask`` kept. The scalar unit waits for it."""
    return scalars.read_register(current(), "gather_mask_count", _KEPT, dt.uint64, V)


def _build(core: Core, dst: LocalTensor, src: LocalTensor, pattern: Any, shape: _Shape, kept: int) -> Template:
    builder, dtype, size = Builder(core, "gather_mask"), dst.dtype, dst.dtype.size
    builder.allow(_TAKES, dtype)
    legal = {_PATTERN_TYPES[size]} if core.traits.runs_calls_on_registers else {dt.uint16, dt.uint32}
    if isinstance(pattern, LocalTensor) and pattern.dtype not in legal:
        headline = f"{builder.name} does not take a pattern of {pattern.dtype} for {dtype} on {core.chip.name}"
        builder.refuse(illegal(headline, f"reinterpret_cast it to {_PATTERN_TYPES[size]}"), goes_on=True)
    builder.require_same_dtype(dst, src)
    builder.place("src0", src)
    builder.dense("dst", dst, kept * size, write=True)
    total = shape.repeats * shape.width
    if not total:
        return Template(None, tuple(builder.faults))

    block, within = np.divmod(np.arange(shape.width) * size, BLOCK)
    sources = (
        src.address + np.arange(shape.repeats)[:, None] * shape.repeat_stride + block * shape.block_stride + within
    )
    builder.touch(src, pieces(UB, False, sources, size, "src0"))
    sources //= size
    pattern_address = pattern.address if isinstance(pattern, LocalTensor) else -1
    if pattern_address >= 0:
        builder.place("src1_pattern", pattern)
        rows = shape.pattern_rows(pattern_address)
        builder.touch(pattern, pieces(UB, False, rows, -(-shape.width // 8), "src1_pattern"))
    else:
        first, step = _PATTERNS[pattern]
        sources = sources[:, first::step].ravel()
    start = dst.address // size

    def effect(memory: Memory, _address: int, _value: Any) -> None:
        chosen = sources if pattern_address < 0 else sources[shape.selected(memory, pattern_address)]
        memory.registers[_KEPT : _KEPT + 8].view(np.uint64)[0] = len(chosen)
        elements, chosen = moves.raw(memory, dtype), chosen[:kept]
        elements[start : start + len(chosen)] = elements[chosen]

    # A long repeat passes through the unit 256 bytes at a time.
    passes, full = -(-shape.width // width_of(dtype)), width_of(dtype)
    lanes = Lanes(shape.repeats * passes, full, (1 << full) - 1, total)
    packed = -(-kept * size // (lanes.repeats * BLOCK))
    source = Stream(
        "src0", False, src.address, shape.block_stride, shape.repeat_stride, -(-shape.width * size // BLOCK)
    )
    builder.streams.append(moves.in_passes(source))
    builder.streams.append(Stream("dst", True, dst.address, BLOCK, min(packed * BLOCK, REPEAT), max(packed, 1)))
    uses_reserved = core.traits.runs_calls_on_registers and pattern_address < 0
    return builder.vector(Form("count", total), lanes, dtype, dtype, effect, bitwise=True, uses_reserved=uses_reserved)
