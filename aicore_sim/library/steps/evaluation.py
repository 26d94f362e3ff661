"""Run an element-wise formula: as a register function on arch 3510, and in chunks of temporary space on 2201."""

from collections.abc import Sequence
from typing import Any

from aicore_sim.library import basic, reg
from aicore_sim.library.rules import working_space
from aicore_sim.library.steps import counted, operands
from aicore_sim.library.steps.expression import Formula, Program, Slot, compile_formula
from aicore_sim.library.steps.registers import in_registers, load_float, store_float
from aicore_sim.library.steps.units import BLOCK_BYTES, ceil_div, runs
from aicore_sim.lowering.repeating import repeatable

_SMALLEST_CHUNK = 16  # elements: a block of halves
_REGISTER_NAMES = {"shift_right": "shift_rights"}  # other steps are named as in both APIs
_TO_WHOLE = basic.RoundMode.CAST_RINT


def evaluate(
    routine: str,
    formula: Formula,
    dst: basic.LocalTensor,
    arguments: Sequence[basic.LocalTensor | float],
    count: int,
    tmp: basic.LocalTensor | None = None,
    *,
    widen: bool = False,
    tiles: float = 0,
) -> None:
    """dst = formula(*arguments) for `count` elements, in dst's type or, with `widen`, in float32. dst may be a source.

    A chunk is no larger than leaves room in `tmp` for this many `tiles` of it, as the vendor's steps would need.
    """
    sources = [argument for argument in arguments if isinstance(argument, basic.LocalTensor)]
    number = int if dst.dtype.is_int() else float
    scalars = tuple(None if isinstance(each, basic.LocalTensor) else number(each) for each in arguments)
    dtype = basic.float32 if widen else dst.dtype
    if operands.has_registers():
        _in_registers(compile_formula(formula, scalars, True), dtype, count, dst, *sources)
    else:
        _in_memory(
            routine, compile_formula(formula, scalars, dtype != dst.dtype), dtype, dst, sources, count, tmp, tiles
        )


def _in_memory(
    routine: str,
    program: Program,
    dtype: basic.DataType,
    dst: basic.LocalTensor,
    sources: list[basic.LocalTensor],
    count: int,
    tmp: basic.LocalTensor | None,
    tiles: float,
) -> None:
    is_direct = dtype == dst.dtype
    # dst serves as the first temporary, unless that would overwrite an input which a later step reads.
    apart = program.reads_inputs_first or all(source.get_phy_addr() != dst.get_phy_addr() for source in sources)
    needed = program.temporaries - (is_direct and apart)
    chunk, space = count, dst
    if needed:
        space = working_space(routine, tmp, dtype.size * needed * _SMALLEST_CHUNK).reinterpret_cast(dtype)
        room = int(operands.byte_size(space) / max(dtype.size * needed, tiles * dst.dtype.size))
        chunk = max(room - room % BLOCK_BYTES, _SMALLEST_CHUNK)
    _in_chunks(program, is_direct, needed, count, chunk, space, dst, *sources)


@repeatable
def _in_chunks(
    program: Program,
    is_direct: bool,
    needed: int,
    count: int,
    chunk: int,
    space: basic.LocalTensor,
    dst: basic.LocalTensor,
    *sources: basic.LocalTensor,
) -> None:
    temporaries = [space[number * chunk :] for number in range(needed)]
    with counted.counter_mode():
        for start, size in runs(count, chunk):
            if not start or size < chunk:
                counted.count(size)
            out, inputs = dst[start:], [source[start:] for source in sources]
            slots = [out, *temporaries] if needed < program.temporaries else temporaries
            for number, (operation, result, given) in enumerate(program.steps, start=1):
                values = [(inputs if v.is_input else slots)[v.number] if isinstance(v, Slot) else v for v in given]
                target = out if is_direct and number == len(program.steps) else slots[result.number]
                _memory_step(operation, target, *values)
            if not is_direct:
                counted.cast(out, target)


def _memory_step(operation: str, target: basic.LocalTensor, *values: Any) -> None:
    if operation == "whole":
        counted.cast(target.reinterpret_cast(basic.int32), *values)
        counted.cast(target, target.reinterpret_cast(basic.int32), _TO_WHOLE)
    elif operation in ("load", "round"):
        counted.cast(target, *values)
    else:
        counted.step(getattr(basic, operation), target, *values)


@in_registers
def _in_registers(program: Program, dtype: basic.DataType, count: int, dst: reg.Pointer, *sources: reg.Pointer) -> None:
    results, lanes, left = [reg.RegTensor(dtype) for _ in program.steps], reg.lanes(dtype), reg.Count(count)
    for target, (operation, _, given) in zip(results, program.steps, strict=True):
        if operation == "duplicate":
            reg.duplicate(target, given[0])
    for i in reg.loop(ceil_div(count, lanes)):
        mask = reg.update_mask(dtype, left)
        registers: dict[int, reg.RegTensor] = {}
        for target, (operation, result, given) in zip(results, program.steps, strict=True):
            values: list[Any] = [
                (sources if v.is_input else registers)[v.number] if isinstance(v, Slot) else v for v in given
            ]
            (first, *rest), registers[result.number] = values, target
            if operation == "load" and dtype == dst.dtype:
                reg.load_align(target, first + i * lanes)
            elif operation == "load":
                load_float(target, first + i * lanes, mask)
            elif operation == "round":
                reg.truncate(target, first, mask, *rest)
            elif operation == "whole":
                whole = target.reinterpret_cast(basic.int32)
                reg.cast(whole, first, mask, reg.CastTrait(sat=reg.SatMode.SAT, round_mode=rest[0]))
                reg.cast(target, whole, mask, reg.CastTrait(round_mode=_TO_WHOLE))
            elif operation != "duplicate":
                getattr(reg, _REGISTER_NAMES.get(operation, operation))(target, first, *rest, mask)
        if dtype == dst.dtype:
            reg.store_align(dst + i * lanes, target, mask)
        else:
            store_float(dst + i * lanes, target, mask)
