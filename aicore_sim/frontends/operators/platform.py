"""What an operator's tiling is told about the chip (include/platform.h)."""

from __future__ import annotations

from aicore_sim.chips import Chip
from aicore_sim.frontends.ascendc.chip_facts import chip_facts

_FILE_HAS_WHOLE_UB = {"2201"}  # elsewhere, the vendor's platform file gives the usable size


def facts(chip: Chip, cores: int) -> dict[str, object]:
    """``cores`` is how many vector cores it may plan for. A name with a slash is a platform file's section and key."""
    return {
        **chip_facts(chip),
        "cores": cores,
        "version/SoC_version": chip.soc,
        "version/Short_SoC_version": chip.short_soc,
        "version/NpuArch": chip.arch,
        "SoCInfo/vector_core_cnt": cores,
        "SoCInfo/ai_core_cnt": (cores + 1) // 2,
        "AICoreSpec/ub_size": chip.ub_size if chip.arch in _FILE_HAS_WHOLE_UB else chip.ub_usable,
    }
