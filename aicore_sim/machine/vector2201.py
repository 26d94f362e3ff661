"""The vector pipe of arch 2201: a fixed cost, plus the time that the operands take to stream through a unit."""

from __future__ import annotations

from collections.abc import Collection

from aicore_sim.chips import Chip
from aicore_sim.isa.elementwise import OPCODES
from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.work import VectorWork
from aicore_sim.machine.bank_advice2201 import advise
from aicore_sim.machine.banks2201 import Banks, walk
from aicore_sim.record.cost import BANK_CONFLICT, Cost, Loss

# (name under vector.fixed, name under vector.rate): the instructions that they time, besides the
# element-wise ones, whose rows name their own.
_UNITS = {
    ("simple", "simple"): "compare compare_scalar",
    ("cast", "simple"): "cast",
    ("select", "simple"): "select",
    ("copy", "simple"): "data_copy brcb",
    ("block_sum", "simple"): "block_reduce_sum",
    ("block_max", "simple"): "block_reduce_max block_reduce_min",
    ("repeat_sum", "tree"): "whole_reduce_sum",
    ("repeat_max", "tree"): "whole_reduce_max whole_reduce_min",
    ("gather", "gather_mask"): "gather_mask",
    ("gather", "gather"): "gather scatter",
    ("gather", "gather_blocks"): "gatherb",
    ("sort", "sort"): "sort32 mrg_sort",
}
_UNIT_OF = {op: unit for unit, ops in _UNITS.items() for op in ops.split()}
_OTHER = ("other", "simple")


def cost(instruction: Instruction, chip: Chip, ideal: Collection[str] = ()) -> Cost:
    work = instruction.work
    assert isinstance(work, VectorWork)
    fixed_name, rate_name = _unit(work)
    fixed, speed = chip.parameters[f"vector.fixed.{fixed_name}"], chip.parameters[f"vector.rate.{rate_name}"]
    rate = work.lanes / speed.value if speed.unit == "elements/cycle" else speed.value
    banks = Banks.of(chip)
    passage = walk(() if BANK_CONFLICT in ideal else work.streams, work.repeats, rate, banks)
    losses: tuple[Loss, ...] = ()
    if passage.lost:
        advice = advise(work.streams, work.repeats, rate, banks, passage.lost)
        losses = (Loss(BANK_CONFLICT, passage.lost, advice=advice, banks=passage.refusals),)
    latency = round(fixed.value) + passage.cycles
    # Under the compiler's synchronisation even independent calls pay their whole fixed cost. Bare ones hide it.
    occupancy = latency if work.auto_sync else min(latency, max(passage.cycles, round(chip["vector.min_interval"])))
    return Cost(occupancy, latency, losses, assumed="assumed" in (fixed.status, speed.status))


def _unit(work: VectorWork) -> tuple[str, str]:
    fixed, rate = OPCODES[work.op].unit if work.op in OPCODES else _UNIT_OF.get(work.op, _OTHER)
    if fixed in ("block_sum", "block_max") and work.source_dtype == "float16":
        return fixed, "tree"
    if fixed == "cast" and (work.source_dtype, work.dtype) == ("float32", "float16"):
        return fixed, "float_to_half"
    return fixed, rate
