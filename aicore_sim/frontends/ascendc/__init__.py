"""Run Ascend C source: g++ compiles it against our headers, and a child process forwards each call to Python."""

from aicore_sim.frontends.ascendc.errors import BuildError, HostError
from aicore_sim.frontends.ascendc.kernel import SourceKernel, load
from aicore_sim.frontends.ascendc.program import ProgramResult, run_program

__all__ = ["BuildError", "HostError", "ProgramResult", "SourceKernel", "load", "run_program"]
