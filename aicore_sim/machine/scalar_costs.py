"""What the scalar unit spends on issuing and on its own work, and what a launch adds."""

from __future__ import annotations

from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import COMPUTE, TRANSFER, Instruction
from aicore_sim.isa.work import ScalarWork, VectorWork
from aicore_sim.record.cost import Cost

# The count form switches to counter mode, writes the count, and afterwards restores the mode and the mask.
_MASK_WRITES = {"count": 4, "normal": 1, "counter": 1}
_TIMED_BY = {"ub_load": "scalar.ub_load", "ub_store": "scalar.ub_store", "register": "scalar.register"}


def issue_cycles(instruction: Instruction, chip: Chip) -> int:
    work = instruction.work
    if isinstance(work, ScalarWork):
        return 0  # its whole time is its cost
    if instruction.kind == TRANSFER:
        return round(chip["scalar.transfer_issue"])
    if instruction.kind != COMPUTE:
        return round(chip["scalar.sync_issue"])
    mask_writes = _MASK_WRITES[work.form] if isinstance(work, VectorWork) and work.sets_mask else 0
    return round(chip["scalar.vector_issue"] + mask_writes * chip["scalar.mask_issue"])


def cost(instruction: Instruction, chip: Chip) -> Cost:
    work = instruction.work
    assert isinstance(work, ScalarWork)
    if work.action == "delay":
        cycles, assumed = float(work.cycles), False
    elif work.action == "aicpu":
        cycles, assumed = (chip["aicpu.launch"] + work.size / chip["aicpu.bandwidth"] / 1000) * chip.clock_mhz, True
    elif work.action in _TIMED_BY:
        cycles, assumed = chip[_TIMED_BY[work.action]], False
    else:  # global memory: the memory system adds the wait for a miss
        cycles, assumed = chip["scalar.cache_hit"], chip.parameters["scalar.cache_hit"].status == "assumed"
    return Cost(round(cycles), round(cycles), assumed=assumed)


def start_cycles(chip: Chip, cores: int) -> int:
    """Core time that passes before a kernel's first instruction, while its code and arguments are fetched."""
    return round(chip["launch.start_cycles"] + chip["launch.start_cycles_per_core"] * (min(cores, chip.cores) - 1))


def launch_us(chip: Chip, cores: int) -> float:
    """What a task takes beyond its slowest core."""
    return chip["launch.task"] + chip["launch.task_per_core"] * (cores - 1) / 1000
