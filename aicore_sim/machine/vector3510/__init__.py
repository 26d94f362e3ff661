"""The vector pipe of architecture 3510: an out-of-order core that runs register functions."""

from aicore_sim.machine.vector3510.pricing import cost, cycles

__all__ = ["cost", "cycles"]
