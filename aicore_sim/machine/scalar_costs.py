"""What the scalar unit spends on issuing each call, and on its own instructions."""

from __future__ import annotations

from aicore_sim.chips import Chip
from aicore_sim.isa.instruction import COMPUTE, TRANSFER, Instruction
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.isa.work import ScalarWork, Sync, VectorWork
from aicore_sim.record.cost import Cost

# The count form switches to counter mode, writes the count, and afterwards restores the mode and the mask.
_MASK_WRITES = {"count": 4, "normal": 1, "counter": 1}
_QUEUE_CALLS = ("alloc", "enque", "deque", "free")
_TIMED_BY = {"ub_load": "scalar.ub_load", "ub_store": "scalar.ub_store", "register": "scalar.register"}


def issue_cycles(instruction: Instruction, chip: Chip, piped: bool) -> int:
    """``piped`` says that the kernel has a TPipe, so that its tensors' addresses are in memory, not in the code."""
    work = instruction.work
    if isinstance(work, ScalarWork):
        return 0  # its whole time is its cost
    if instruction.kind == TRANSFER:
        cycles, operands = chip["scalar.transfer_issue"], 1
    elif instruction.kind != COMPUTE:
        of_queue = isinstance(work, Sync) and work.origin in _QUEUE_CALLS
        cycles, operands = chip["scalar.sync_issue"] + of_queue * chip["scalar.queue_call"], 0
    elif isinstance(work, VectorWork):
        mask_writes = _MASK_WRITES[work.form] * work.sets_mask
        cycles, operands = chip["scalar.vector_issue"] + mask_writes * chip["scalar.mask_issue"], len(work.streams)
    else:
        assert isinstance(work, FunctionWork)
        cycles, operands = chip["scalar.vector_issue"], len(set(work.bases))
    return round(cycles + piped * operands * chip["scalar.operand"])


def cost(instruction: Instruction, chip: Chip, state: str) -> Cost:
    """``state`` is that of the caches."""
    work, assumed = instruction.work, False
    assert isinstance(work, ScalarWork)
    if work.action == "delay":
        cycles = float(work.cycles)
    elif work.action == "pipe":  # its tables are on the stack, which is in global memory
        latency = chip["dma.hit_latency" if state == "warm" else "dma.miss_latency"] * chip.clock_mhz / 1000
        cycles = chip["scalar.pipe_start"] + chip["scalar.pipe_lines"] * latency
    elif work.action == "print":
        cycles, assumed = chip["scalar.print"] * chip.clock_mhz, chip.parameters["scalar.print"].status == "assumed"
    elif work.action == "aicpu":
        cycles, assumed = (chip["aicpu.launch"] + work.size / chip["aicpu.bandwidth"] / 1000) * chip.clock_mhz, True
    elif work.action in _TIMED_BY:
        cycles = chip[_TIMED_BY[work.action]]
    else:  # global memory: the memory system adds the wait for a miss
        cycles, assumed = chip["scalar.cache_hit"], chip.parameters["scalar.cache_hit"].status == "assumed"
    return Cost(round(cycles), round(cycles), assumed=assumed)
