"""The kernel API. Names and keywords follow pyasc; ``asc.reg`` holds the register API of arch 3510."""

from aicore_sim.asc.basic import *  # noqa: F403
