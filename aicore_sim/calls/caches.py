"""The scalar unit's data cache, and hints to the other caches."""

from __future__ import annotations

import enum
from typing import Annotated, Any

from aicore_sim.calls.declare import call, enumeration
from aicore_sim.calls.parameters import Cpp, GlobalT, Int64, LocalT, Template, Unused
from aicore_sim.isa.instruction import COMPUTE, Instruction, S
from aicore_sim.isa.work import ScalarWork
from aicore_sim.lowering import scalars
from aicore_sim.lowering.core import current
from aicore_sim.lowering.tensors import GlobalAddress, GlobalTensor

__all__ = [
    "CacheLine", "DcciDst", "data_cache_clean_and_invalid", "data_cache_preload", "get_icache_preload_status",
    "icache_preload", "nd_dma_dci",
]  # fmt: skip

_CACHE_LINE = 64  # bytes


class CacheLine(enum.IntEnum):
    """How much of the data cache to clean."""

    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


class DcciDst(enum.IntEnum):
    """The memory with which the data cache is made coherent."""

    CACHELINE_ALL = 0
    CACHELINE_UB = 1
    CACHELINE_OUT = 2
    CACHELINE_ATOMIC = 3


enumeration(CacheLine)
enumeration(DcciDst)


def _clean(
    entire_type: Template[CacheLine], dst: GlobalT | LocalT, dcci_dst: Unused[Template[DcciDst]] = DcciDst.CACHELINE_ALL
) -> None: ...


@call("DataCacheCleanAndInvalid", forms=[_clean])
def data_cache_clean_and_invalid(entire_type: CacheLine, dst: Any = None, dcci_dst: Any = None) -> None:
    """Write back and drop the cache line at ``dst``, or the whole data cache."""
    core = current()
    tensor = dcci_dst if isinstance(dst, DcciDst) else dst  # pyasc takes these two in either order
    size = _CACHE_LINE if entire_type == CacheLine.SINGLE_CACHE_LINE else 0
    if ("dcci", size) not in core.templates:
        core.templates["dcci", size] = Instruction("dcci", S, COMPUTE, ScalarWork("dcci", size))
    core.emit(core.templates["dcci", size], tensor.address if isinstance(tensor, GlobalAddress | GlobalTensor) else 0)


@call("DataCachePreload")
def data_cache_preload(
    src: Annotated[GlobalTensor, Cpp("const GlobalTensor<uint64_t>&")], cache_offset: Annotated[int, Cpp("T")]
) -> None:
    """Ask for a line of the data cache ahead of its use. The time that this saves is not modelled."""
    scalars.hint(current(), "data_cache_preload")


@call("ICachePreLoad")
def icache_preload(pre_fetch_len: Int64) -> None:
    """Ask for code ahead of its use. The time that this saves is not modelled."""
    scalars.hint(current(), "icache_preload")


@call("GetICachePreloadStatus")
def get_icache_preload_status() -> Int64:
    """0: no preload is under way."""
    return 0


@call("NdDmaDci")
def nd_dma_dci() -> None:
    """Drop what the ND-DMA unit has cached. Arch 3510 only."""
    core = current()
    core.expect_arch("3510", "NdDmaDci")
    scalars.touch_register(core, "nd_dma_dci")
