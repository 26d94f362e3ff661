"""What a tiling is told about the chip (include/platform.h), under the names of the vendor's platform files."""

from __future__ import annotations

from aicore_sim.chips import Chip
from aicore_sim.lowering.host_data import SYSTEM_WORKSPACE_BYTES

# By architecture: the number in platform_ascendc::SocVersion, and whether the file's ub_size is the physical one.
_SOC_VERSION = {"2201": 1, "3510": 4}
_LISTS_WHOLE_UB = {"2201": True, "3510": False}


def facts(chip: Chip, cores: int) -> dict[str, object]:
    """``cores`` is how many vector cores the tiling may plan for."""
    return {
        "version/SoC_version": chip.soc,
        "version/Short_SoC_version": chip.short_soc,
        "version/NpuArch": chip.arch,
        "SoCInfo/vector_core_cnt": cores,
        "SoCInfo/ai_core_cnt": -(-cores // 2),
        "SoCInfo/cube_core_cnt": -(-cores // 2),
        "SoCInfo/l2_size": int(chip["l2.size"]),
        "AICoreSpec/ub_size": chip.ub_size if _LISTS_WHOLE_UB[chip.arch] else chip.ub_usable,
        "AICoreSpec/ubblock_size": 32,
        "AICoreSpec/vec_calc_size": 256,
        "aicore-sim/usable_ub": chip.ub_usable,
        "aicore-sim/soc_version": _SOC_VERSION[chip.arch],
        "aicore-sim/system_workspace": SYSTEM_WORKSPACE_BYTES,
    }
