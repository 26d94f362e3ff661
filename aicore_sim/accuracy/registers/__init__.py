"""Register functions of architecture 3510 whose times are published, and the fit of the vector pipe to them."""

from aicore_sim.accuracy.registers.fitting import PARAMETERS, fit
from aicore_sim.accuracy.registers.published import cases
from aicore_sim.accuracy.registers.tiles import gelu_tile, nd2nz_tile

__all__ = ["PARAMETERS", "cases", "fit", "gelu_tile", "nd2nz_tile"]
