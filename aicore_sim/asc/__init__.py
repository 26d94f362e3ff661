"""The kernel API. Names and keywords follow pyasc; ``asc.reg`` holds the register API of arch 3510."""

import importlib as _importlib
from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING as _TYPE_CHECKING

from aicore_sim.asc import reg as reg
from aicore_sim.asc.basic import *  # noqa: F403
from aicore_sim.asc.extended import *  # noqa: F403
from aicore_sim.asc.jit import jit as jit
from aicore_sim.asc.reg import vf_call as vf_call

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> _ModuleType:
        # The library is written on top of this API, so it can only be reached by name, on first use.
        if name == "adv":
            return _importlib.import_module("aicore_sim.frontends.adv")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
