"""Keeping a kernel's buffers out of each other's banks.

On arch 2201 a write delays a read of the same bank. Operands that start on a row of banks keep in step, and so never
meet. A cast's operands move at different speeds, so they must lie in different layers of banks.
"""

from aicore_sim.chips import Chip
from aicore_sim.library.steps.units import round_up

ROW_BYTES = 512  # one block of each bank group


def in_bank_rows(*floats: int) -> tuple[int, ...]:
    return tuple(round_up(count, ROW_BYTES // 4) for count in floats)


def next_layer(chip: Chip, address: int) -> int:
    """The first address from here on at which a layer of banks starts."""
    return round_up(address, ROW_BYTES * int(chip["banks.rows"])) if "banks.rows" in chip else address
