"""What a kernel can ask about the core that it runs on."""

from __future__ import annotations

from operator import index as whole_number
from typing import NoReturn

from aicore_sim.chips import Chip
from aicore_sim.isa.work import BLOCK
from aicore_sim.lowering.core import current
from aicore_sim.lowering.scalars import occupy, touch_register


def get_block_idx() -> int:
    return current().index


def get_block_num() -> int:
    return current().count


def get_data_block_size_in_bytes() -> int:
    return BLOCK


def get_chip() -> Chip:
    return current().chip


def get_system_cycle() -> int:
    """Ticks of the system counter, which runs slower than the core."""
    core = current()
    touch_register(core, "get_system_cycle")
    return int(core.port.catch_up() * core.chip["core.counter"] / core.chip.clock_mhz)


def scalar_cycles(cycles: int) -> None:
    """Keep the scalar unit busy. The simulator cannot see plain scalar code, so a kernel states its cost here."""
    core, cycles = current(), whole_number(cycles)
    if cycles < 0:
        raise ValueError(f"scalar_cycles takes zero or more cycles, not {cycles}")
    occupy(core, "scalar_cycles", "delay", cycles)  # a delay's address is its length


def note(text: str) -> None:
    """Add a caveat to the run's notes."""
    current().note(text)


def fail(code: str, message: str, fix: str = "") -> NoReturn:
    """Stop the launch with an error at the kernel's current line."""
    current().fail(code, message, fix=fix)
