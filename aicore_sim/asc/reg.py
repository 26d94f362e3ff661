"""The register API of arch 3510: Ascend C's `Reg::` names in snake case. See docs/registers.md."""

# ruff: noqa: F403
from aicore_sim.calls.reg.arithmetic import *
from aicore_sim.calls.reg.conversions import *
from aicore_sim.calls.reg.functions import *
from aicore_sim.calls.reg.lanes import *
from aicore_sim.calls.reg.masks import *
from aicore_sim.calls.reg.transfers import *

globals()["__all__"] = [name for name in dir() if not name.startswith("_")]
