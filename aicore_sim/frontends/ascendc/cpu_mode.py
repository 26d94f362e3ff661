"""Programs that were written for the vendor's CPU mode (include/tikicpulib.h)."""

from __future__ import annotations

import errno
import mmap
import os

import numpy as np

from aicore_sim.frontends.ascendc.sources import Sources
from aicore_sim.isa.dtypes import Array

_SWITCHES = ("ASCENDC_CPU_DEBUG", "__CCE_KT_TEST__")
_PIECE = 1 << 30  # each mapping holds a file descriptor, so allocations share them


def with_cpu_macros(sources: Sources, defines: dict[str, str]) -> dict[str, str]:
    """A source that can also launch on the chip does so, unless the user defines one of the switches."""
    is_chosen = "<<<" not in sources.code or any(name in defines for name in _SWITCHES)
    if "ICPU_RUN_KF" not in sources.code or not is_chosen:
        return defines
    return {**dict.fromkeys(_SWITCHES, "1"), "TILING_KEY_VAR": "(::aicore::tiling_key)", **defines}


class SharedMemory:
    """What GmAlloc gives: parts of one file in memory, which both processes map."""

    def __init__(self, file: int) -> None:
        self._file = file
        self._piece: Array = np.empty(0, np.uint8)  # what is left of the last mapping

    def allocate(self, size: int) -> tuple[int, Array]:
        """Where it lies in the file, and its bytes. A spare page follows, for a small overrun by the host."""
        pages = (size // mmap.PAGESIZE + 2) * mmap.PAGESIZE
        end = os.fstat(self._file).st_size
        if pages > len(self._piece):
            os.ftruncate(self._file, end + max(pages, _PIECE))
            self._piece = np.frombuffer(mmap.mmap(self._file, max(pages, _PIECE), offset=end), np.uint8)
            end += len(self._piece)
        start, data, self._piece = end - len(self._piece), self._piece[:size], self._piece[pages:]
        return start, data

    def is_untouched(self, start: int, size: int) -> bool:
        try:
            return os.lseek(self._file, start, os.SEEK_DATA) >= start + size
        except OSError as error:
            return error.errno == errno.ENXIO
