"""What pyasc's host modules offer a script: the choice of platform, streams and devices."""

from __future__ import annotations

import contextlib
import enum
from typing import Any

from aicore_sim import launcher
from aicore_sim.chips import load_chip


class Backend(enum.Enum):
    Model = "Model"
    NPU = "NPU"


class Platform(enum.Enum):
    Ascend910B1 = "Ascend910B1"
    Ascend910B2 = "Ascend910B2"
    Ascend910B2C = "Ascend910B2C"
    Ascend910B3 = "Ascend910B3"
    Ascend910B4 = "Ascend910B4"
    Ascend910B4_1 = "Ascend910B4-1"
    Ascend910_9362 = "Ascend910_9362"
    Ascend910_9372 = "Ascend910_9372"
    Ascend910_9381 = "Ascend910_9381"
    Ascend910_9382 = "Ascend910_9382"
    Ascend910_9391 = "Ascend910_9391"
    Ascend910_9392 = "Ascend910_9392"


class KernelType(enum.Enum):
    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_HARD_SYNC = 2
    MIX_AIC_HARD_SYNC = 3
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7


class DeviceModuleType(enum.Enum):
    RT_MODULE_TYPE_AICORE = 4
    RT_MODULE_TYPE_VECTOR_CORE = 7


class DeviceInfoType(enum.Enum):
    INFO_TYPE_CORE_NUM = 3


# For the platforms that have no chip file.
_STAND_INS = {
    Platform.Ascend910B2C: "910b2",
    Platform.Ascend910B4_1: "910b4",
    **dict.fromkeys((Platform.Ascend910_9372, Platform.Ascend910_9381, Platform.Ascend910_9382), "910b1"),
    Platform.Ascend910_9392: "910_9391",
}


class Device(contextlib.ExitStack):
    """The one simulated device of a script. A launch finishes before it returns, so streams have nothing to order."""

    def __init__(self, chip_is_fixed: bool) -> None:
        super().__init__()
        self._chip_is_fixed = chip_is_fixed
        self._platform = Platform.Ascend910B1

    def set_platform(
        self,
        backend: Backend | str,
        soc_version: Platform | str | None = None,
        device_id: int | None = None,
        check: bool = True,
    ) -> None:
        """Either backend means the simulator. The platform picks the chip, unless the command names one."""
        Backend(backend)
        self._platform = Platform(soc_version or Platform.Ascend910B1)
        self.close()  # the previous choice
        self.enter_context(launcher.observed(None, chip=_STAND_INS.get(self._platform, self._platform.value)))

    def caveats(self) -> list[str]:
        if self._chip_is_fixed or self._platform not in _STAND_INS:
            return []
        return [f"{self._platform.value} has no chip file, so {launcher.default_option('chip')} stands in for it."]

    def device_info(self, module_type: DeviceModuleType, info_type: DeviceInfoType, device_id: int = 0) -> int:
        """The number of cores. An AI core has two vector cores."""
        cores = load_chip(launcher.default_option("chip")).cores
        return cores // 2 if module_type == DeviceModuleType.RT_MODULE_TYPE_AICORE else cores

    def config(self) -> dict[str, Any]:
        """The names of ``asc.runtime.config``."""
        return {"Backend": Backend, "Platform": Platform, "KernelType": KernelType, "set_platform": self.set_platform}

    def library(self) -> dict[str, Any]:
        """The names of ``asc.lib.runtime``."""
        idle = "destroy_stream reset_device set_device synchronize synchronize_device use_model use_npu"
        answers = dict.fromkeys(idle.split(), None) | {"is_available": True, "is_initialized": True, "is_model": True}
        answers |= dict.fromkeys(("create_stream", "current_stream", "current_device", "default_device"), 0)
        return {name: _answering(answer) for name, answer in (answers | {"device_count": 1}).items()} | {
            "DeviceInfoType": DeviceInfoType,
            "DeviceModuleType": DeviceModuleType,
            "current_platform": lambda: self._platform.value,
            "device_info": self.device_info,
            "get_soc_version": lambda: self._platform,
        }


def _answering(answer: object) -> Any:
    return lambda *_args, **_kwargs: answer
