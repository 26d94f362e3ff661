"""A cycle-approximate simulator of the Huawei Ascend AI vector core."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aicore_sim.chips import load_chip
    from aicore_sim.frontends.ascendc import load
    from aicore_sim.frontends.operators import load_op
    from aicore_sim.launcher import launch
    from aicore_sim.machine.device import Device
    from aicore_sim.record.finding import Finding
    from aicore_sim.record.run import KernelError, KernelWarning, Run

__all__ = ["Device", "Finding", "KernelError", "KernelWarning", "Run", "launch", "load", "load_chip", "load_op"]

# Imported on first use, so that `aicore-sim --help` does not wait for NumPy.
_HOMES = {
    "Device": "machine.device",
    "Finding": "record.finding",
    "KernelError": "record.run",
    "KernelWarning": "record.run",
    "Run": "record.run",
    "launch": "launcher",
    "load": "frontends.ascendc",
    "load_chip": "chips",
    "load_op": "frontends.operators",
}
_MODULES = ("analysis", "asc", "programs", "sweep", "testing")


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
