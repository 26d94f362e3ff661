"""Where a library function works."""

from aicore_sim import asc
from aicore_sim.programs.vector.operands import byte_size, temporary

TIMING_NOTE = "Library functions run as this simulator's own instruction sequences, whose time may differ from CANN's."


def working_space(routine: str, tmp: asc.LocalTensor | None, least: int) -> asc.LocalTensor:
    """`tmp`, or the unallocated unified buffer. A tmp sized for the vendor's sequence may be too small for ours."""
    asc.note(TIMING_NOTE)
    return temporary(routine, tmp if tmp is not None and byte_size(tmp) >= least else None, least)
