"""What host code is told about the chip (include/aicore/platform_types.h)."""

from __future__ import annotations

from aicore_sim.chips import Chip
from aicore_sim.lowering.host_data import SYSTEM_WORKSPACE_BYTES


def chip_facts(chip: Chip) -> dict[str, int]:
    return {
        "arch": int(chip.arch),
        "cores": chip.cores,
        "ub_bytes": chip.ub_usable,
        "l2_bytes": int(chip["l2.size"]),
        "system_workspace": SYSTEM_WORKSPACE_BYTES,
    }
