"""Run an element-wise formula: as a register function on arch 3510, and in chunks of temporary space on 2201."""

from collections.abc import Sequence
from typing import Any

from aicore_sim import asc
from aicore_sim.asc import reg
from aicore_sim.programs.library.expression import Formula, Program, Slot, compile_formula
from aicore_sim.programs.library.space import TIMING_NOTE, working_space
from aicore_sim.programs.vector import operands
from aicore_sim.programs.vector.convert import convert
from aicore_sim.programs.vector.registers import load_float, store_float
from aicore_sim.programs.vector.strided import Operation, step
from aicore_sim.programs.vector.units import LANES, ceil_div, round_up, runs

_DTYPES = (*operands.FLOATS, asc.bfloat16)
_OWN_NAMES: dict[str, Operation] = {"load": convert, "round": asc.cast}  # other steps are named as in the API
_SMALLEST_CHUNK = 16  # elements: a block of halves


def evaluate(
    routine: str,
    formula: Formula,
    dst: asc.LocalTensor,
    arguments: Sequence[asc.LocalTensor | float],
    count: int | None = None,
    tmp: asc.LocalTensor | None = None,
) -> None:
    """dst = formula(*arguments) for `count` elements: by default, all those of the first tensor. dst may be one."""
    sources = [argument for argument in arguments if isinstance(argument, asc.LocalTensor)]
    named = {f"src{number}" if sources[1:] else "src": source for number, source in enumerate(sources)}
    count = sources[0].get_size() if count is None else int(count)
    operands.check_dtype(routine, _DTYPES, dst=dst, **named)
    if not count:
        return
    scalars = tuple(None if isinstance(argument, asc.LocalTensor) else float(argument) for argument in arguments)
    asc.note(TIMING_NOTE)
    if operands.has_registers():
        _in_registers(compile_formula(formula, scalars, True), count, dst, *sources)
    else:
        _in_memory(routine, compile_formula(formula, scalars, dst.dtype != asc.float32), dst, sources, count, tmp)


def tmp_size(formula: Formula, tensors: int, scalars: int, elements: int, type_size: int) -> tuple[int, int]:
    """The bytes of temporary space that take a repeat at a time, and those that take all the elements at once."""
    program = compile_formula(formula, (None,) * tensors + (1.0,) * scalars, type_size != 4)
    each = 4 * program.temporaries
    return each * LANES, each * round_up(max(1, elements), LANES)


def _in_memory(
    routine: str,
    program: Program,
    dst: asc.LocalTensor,
    sources: list[asc.LocalTensor],
    count: int,
    tmp: asc.LocalTensor | None,
) -> None:
    is_float = dst.dtype == asc.float32
    # A float dst serves as the first temporary, unless that would overwrite an input which a later step reads.
    apart = len(program.steps) == 1 or all(source.get_phy_addr() != dst.get_phy_addr() for source in sources)
    needed = program.temporaries - (is_float and apart)
    chunk, temporaries = count, []
    if needed:
        space = working_space(routine, tmp, 4 * needed * _SMALLEST_CHUNK)
        room = operands.byte_size(space) // (4 * needed)
        chunk = min(round_up(count, LANES), room - room % (LANES if room >= LANES else _SMALLEST_CHUNK))
        temporaries = operands.carve(space, [chunk] * needed)
    for start, size in runs(count, chunk):
        out, inputs = dst[start:], [source[start:] for source in sources]
        slots = [out, *temporaries] if needed < program.temporaries else temporaries
        for number, (operation, result, given) in enumerate(program.steps, start=1):
            values = [(inputs if v.is_input else slots)[v.number] if isinstance(v, Slot) else v for v in given]
            target = out if is_float and number == len(program.steps) else slots[result.number]
            step(_OWN_NAMES.get(operation) or getattr(asc, operation), target, *values, size)
        if not is_float:
            step(convert, out, target, size)


@reg.vf
def _in_registers(program: Program, count: int, dst: reg.Pointer, *sources: reg.Pointer) -> None:
    registers = [reg.RegTensor(asc.float32) for _ in range(program.temporaries)]
    left = reg.Count(count)
    for i in reg.loop(ceil_div(count, LANES)):
        mask = reg.update_mask(asc.float32, left)
        for operation, result, given in program.steps:
            target = registers[result.number]
            values: list[Any] = [
                (sources if v.is_input else registers)[v.number] if isinstance(v, Slot) else v for v in given
            ]
            first, *rest = values
            if operation == "load":
                load_float(target, first + i * LANES, mask)
            elif operation == "round":
                reg.truncate(target, first, mask, *rest)
            else:
                getattr(reg, operation)(target, first, *rest, mask)
        store_float(dst + i * LANES, target, mask)
