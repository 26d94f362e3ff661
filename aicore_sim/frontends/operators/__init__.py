"""Run a whole operator from its folder: its definition, inference and tiling on the host, and then its kernel."""

from aicore_sim.frontends.operators.operator import Operator, load_op

__all__ = ["Operator", "load_op"]
