"""What a kernel can ask about the core that it runs on, and tell the simulator.

A call with ``forms=[]`` issues nothing, so its C++ is plain code in ``include/aicore``.
"""

from __future__ import annotations

from operator import index as whole_number
from typing import NoReturn

from aicore_sim.calls.declare import adapter, call
from aicore_sim.calls.parameters import Int32, Int64, Template, Uint32
from aicore_sim.chips import Chip
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering import flags, scalars
from aicore_sim.lowering.core import current

__all__ = [
    "ascend_is_aic", "ascend_is_aiv", "fail", "get_arch_version", "get_block_idx", "get_block_num", "get_chip",
    "get_data_block_size_in_bytes", "get_sub_block_idx", "get_sub_block_num", "get_system_cycle", "get_task_ratio",
    "metrics_prof_start", "metrics_prof_stop", "note", "scalar_cycles", "trap",
]  # fmt: skip


@call("GetBlockIdx", forms=[])
def get_block_idx() -> int:
    """This core's number in the launch, from 0."""
    return current().index


@call("GetBlockNum", forms=[])
def get_block_num() -> int:
    """How many cores the launch has."""
    return current().count


@call("GetSubBlockIdx", forms=[])
def get_sub_block_idx() -> int:
    """0: a vector-only launch has one vector core to a block."""
    return 0


@call("GetSubBlockNum", forms=[])
def get_sub_block_num() -> int:
    """1: a vector-only launch has one vector core to a block."""
    return 1


@call("GetTaskRatio", "GetTaskRation", forms=[])
def get_task_ratio() -> int:
    """1: the vector cores that are started for each block."""
    return 1


@call()
def ascend_is_aiv() -> bool:
    """True: this is a vector core."""
    return True


@call()
def ascend_is_aic() -> bool:
    """False: cube cores are not modelled."""
    return False


@call("GetArchVersion", forms=[])
def get_arch_version(core_version: int = 0) -> int:
    """2201 or 3510."""
    return int(current().arch)


@call("GetDataBlockSizeInBytes", forms=[])
def get_data_block_size_in_bytes() -> int:
    """32."""
    return BLOCK


@call("GetRuntimeUBSize")
def _get_runtime_ub_size() -> Uint32:
    """The bytes of the unified buffer below its reserved top. Arch 3510 only."""
    core = current()
    core.expect_arch("3510", "GetRuntimeUBSize")
    return core.chip.ub_size - core.chip.ub_reserved


@call()
def get_chip() -> Chip:
    """The chip that is simulated, with its sizes and parameters."""
    return current().chip


@call("GetSystemCycle")
def get_system_cycle() -> Int64:
    """Ticks of the system counter, which runs slower than the core."""
    core = current()
    scalars.touch_register(core, "get_system_cycle")
    return int(core.port.catch_up() * core.chip["core.counter"] / core.chip.clock_mhz)


@call()
def scalar_cycles(cycles: int) -> None:
    """Keep the scalar unit busy, for scalar work that the kernel does not spell out."""
    if whole_number(cycles) < 0:
        raise ValueError(f"scalar_cycles takes zero or more cycles, not {cycles}")
    scalars.occupy(current(), "scalar_cycles", "delay", whole_number(cycles))  # a delay's address is its length


@call("Nop")
def _nop(count: Template[Int32] = 1) -> None:
    """Drain every pipe, and then idle for ``count`` cycles."""
    if count > 0:
        core = current()
        flags.barrier(core, None, "user", core.site())
        scalar_cycles(count)


@call("MetricsProfStart")
def metrics_prof_start() -> None:
    """Ignored, with a note: the profile covers the whole kernel."""
    current().note("metrics_prof_start and metrics_prof_stop are ignored: the profile covers the whole kernel.")


@call("MetricsProfStop")
def metrics_prof_stop() -> None:
    """Ignored, as `metrics_prof_start` is."""
    metrics_prof_start()


@call("Trap", forms=[])
def trap() -> NoReturn:
    """Stop the launch with a ``crash`` error."""
    current().fail("crash", "the kernel called trap")


@adapter(trap, "Trap")
def _trap() -> Int32:  # with a result, so that C++ does not run ahead of it
    current().fail("crash", "the kernel calls Trap")


@call()
def note(text: str) -> None:
    """Add a caveat to the run's notes."""
    current().note(text)


@call()
def fail(code: str, message: str, fix: str = "") -> NoReturn:
    """Stop the launch with an error at the kernel's current line."""
    current().fail(code, message, fix=fix)
