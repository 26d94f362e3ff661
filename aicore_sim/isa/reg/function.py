"""A register function (VF) as data: a table of static steps, and flat arrays over the steps that were executed.

The arrays are in single-assignment form, as the hardware sees them after renaming: an operand names the executed
step that produced it, never a register.
"""

from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

REGISTER_BYTES = 256
RESULT_SLOTS = 4  # value number = RESULT_SLOTS * (executed step) + (which of its results)
NO_VALUE = -1  # an unused operand column, or a register that nothing has written

Unit = Literal["load", "store", "vector", "mask", "barrier", "scalar_load", "scalar_store"]
Ints = NDArray[np.int32]


class Step(msgspec.Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """One register instruction in the source, however often it runs."""

    op: str  # Ascend C's name in snake case: "adds", "load_align", "local_mem_bar"
    unit: Unit = "vector"  # "mask" steps read and write mask registers only
    dtype: str = ""  # NumPy name of the result's element type, or of the data moved or compared
    source_dtype: str = ""  # only where it differs, as in a cast
    mode: tuple[str, ...] = ()  # enum names: ("UNPACK_B16",), ("MAX",), ("MERGING",), ("VEC_STORE", "VEC_LOAD")
    # A letter per column of `sources`: "v" vector, "m" mask, "u" unaligned-access register. The mask that governs
    # the lanes comes last.
    operands: str = ""
    results: str = ""  # the same, per result slot
    pairs: str = ""  # with RegTraitNumTwo: how many registers each result, then each operand, is made of ("2221")
    size: int = 0  # bytes that a load or store moves with every lane on
    block_stride: int = 1  # in 32-byte blocks, for the strided forms
    site: int = 0
    loop: int = -1  # the innermost loop that repeats it, as an index into `FunctionBody.loops`

    @property
    def paired(self) -> bool:
        return bool(self.pairs)


class Loop(msgspec.Struct, frozen=True):
    """Steps `first` to `last` repeat. A trip begins each time step `first` runs."""

    first: int
    last: int
    unroll: int = 1  # the factor asked of the compiler; the arrays keep source order
    hardware: bool = True  # False for Python's own loops, which stand for code that is written out


class FunctionBody(msgspec.Struct, frozen=True, cache_hash=True):
    """All of a VF but its buffers' addresses and its scalars. Calls that differ only in those share one body."""

    steps: tuple[Step, ...]  # numbered in order of first execution
    loops: tuple[Loop, ...]
    order_bytes: bytes
    source_bytes: bytes
    offset_bytes: bytes
    lane_bytes: bytes

    @property
    def order(self) -> Ints:
        """The step number of each executed step, in program order."""
        return np.frombuffer(self.order_bytes, "<i4")

    @property
    def sources(self) -> Ints:
        """Value numbers, one row per executed step. `sources // RESULT_SLOTS` is the producing executed step."""
        return np.frombuffer(self.source_bytes, "<i4").reshape(max(len(self.order), 1), -1)

    @property
    def offsets(self) -> Ints:
        """Each executed load's or store's byte address, less that of its step's first execution."""
        return np.frombuffer(self.offset_bytes, "<i4")

    @property
    def active_bytes(self) -> Ints:
        """How many of a register's 256 bytes each executed step's mask enables; 256 where data decides."""
        return np.frombuffer(self.lane_bytes, "<i4")


class FunctionWork(msgspec.Struct, frozen=True, cache_hash=True, tag="function"):
    """One call of a VF, as timing and analysis see it."""

    body: FunctionBody
    bases: tuple[int, ...]  # per step: the UB address of its first execution, or 0 if it touches no memory

    @property
    def addresses(self) -> Ints:
        """The UB byte address of each executed step."""
        return np.array(self.bases).astype(np.int32)[self.body.order] + self.body.offsets
