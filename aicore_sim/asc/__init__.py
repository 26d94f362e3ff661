"""The kernel API. Names and keywords follow pyasc; ``asc.reg`` holds the register API of arch 3510."""

from aicore_sim.asc import reg as reg
from aicore_sim.asc.basic import *  # noqa: F403
from aicore_sim.asc.extended import *  # noqa: F403
from aicore_sim.asc.jit import jit as jit
from aicore_sim.asc.reg import vf_call as vf_call
