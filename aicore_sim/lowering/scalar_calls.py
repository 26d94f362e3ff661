"""Further calls on the scalar unit: atomics, the data cache, bit counts, and facts about the core."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import DataType, as_dtype
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.instruction import COMPUTE, GM, Access, Instruction, S
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.rounding import convert
from aicore_sim.isa.work import ScalarWork
from aicore_sim.lowering import moves, scalars
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.templates import Builder
from aicore_sim.lowering.tensors import GlobalAddress, GlobalTensor
from aicore_sim.lowering.unknown import Unknown

Pointer = GlobalAddress | GlobalTensor

_CACHE_LINE = 64  # bytes
_WORD = (1 << 64) - 1
_EXCHANGEABLE = (dt.uint32, dt.uint64)
_ARITHMETIC = (*_EXCHANGEABLE, dt.int32, dt.int64, dt.float32)
# Each takes the old value and the call's operands, and gives the new value.
_ATOMICS: dict[str, tuple[Callable[..., Any], tuple[DataType, ...]]] = {
    "atomic_add": (np.add, _ARITHMETIC),
    "atomic_max": (np.maximum, _ARITHMETIC),
    "atomic_min": (np.minimum, _ARITHMETIC),
    "atomic_exch": (lambda _old, new: new, _EXCHANGEABLE),
    "atomic_cas": (lambda old, expected, new: new if old == expected else old, _EXCHANGEABLE),
}


def _checked(core: Core, call: str, pointer: Pointer, write: bool) -> int:
    if not isinstance(pointer, Pointer):
        core.fail("bounds", f"{call} takes an address in global memory")
    tensor = GlobalTensor()
    tensor.set_global_buffer(GlobalAddress(pointer.address, pointer.dtype))
    tensor.check(core, call, pointer.dtype.size, write)
    return pointer.address


def _build_atomic(core: Core, op: str, dtype: DataType) -> Instruction:
    function, types = _ATOMICS[op]
    core.require_arch("3510", op)
    Builder(core, op).require_dtype(dtype, types)

    def effect(memory: Memory, address: int, operands: Any) -> Any:
        element = memory.gm.view(address, dtype.size).view(dtype.dtype)
        old = element[0]
        element[0] = function(old, *map(dtype.scalar, operands))
        return scalars.as_python(old, dtype)

    accesses = tuple(Access(GM, write, 0, dtype.size, None, True, "address") for write in (False, True))
    work = ScalarWork("gm_atomic", dtype.size, bypass_cache=True)
    return Instruction(op, S, COMPUTE, work, accesses, effect, dtype.name, True)


def _atomic(op: str, pointer: Pointer, *operands: Any) -> Any:
    core = current()
    instruction = moves.interned(core, (op, pointer.dtype), _build_atomic, op, pointer.dtype)
    old = core.ask(instruction, _checked(core, op, pointer, write=True), operands)
    return old if core.values else Unknown(core.site())


def atomic_add(address: Pointer, value: Any) -> Any:
    """Like the other scalar atomics, it returns the old value."""
    return _atomic("atomic_add", address, value)


def atomic_max(address: Pointer, value: Any) -> Any:
    return _atomic("atomic_max", address, value)


def atomic_min(address: Pointer, value: Any) -> Any:
    return _atomic("atomic_min", address, value)


def atomic_exch(address: Pointer, value: Any) -> Any:
    return _atomic("atomic_exch", address, value)


def atomic_cas(address: Pointer, expected: Any, value: Any) -> Any:
    return _atomic("atomic_cas", address, expected, value)


def read_gm_by_pass_dcache(addr: Pointer) -> Any:
    core = current()
    return scalars.load(core, GM, _checked(core, "read_gm_by_pass_dcache", addr, False), addr.dtype, bypass_cache=True)


def write_gm_by_pass_dcache(addr: Pointer, value: Any) -> None:
    """Unlike ``set_value``, this is safe beside other cores' stores to the same cache line."""
    core = current()
    scalars.store(core, GM, _checked(core, "write_gm_by_pass_dcache", addr, True), addr.dtype, value, bypass_cache=True)


class CacheLine(enum.IntEnum):
    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


class DcciDst(enum.IntEnum):
    CACHELINE_ALL = 0
    CACHELINE_UB = 1
    CACHELINE_OUT = 2
    CACHELINE_ATOMIC = 3


class MemDsbT(enum.IntEnum):
    ALL = 0
    DDR = 1
    UB = 2
    SEQ = 3


def data_cache_clean_and_invalid(entire_type: CacheLine, dst: Any = None, dcci_dst: Any = None) -> None:
    """Write back and drop the cache line at ``dst``, or the whole data cache."""
    core = current()
    tensor = dcci_dst if isinstance(dst, DcciDst) else dst  # pyasc takes these two in either order
    size = _CACHE_LINE if entire_type == CacheLine.SINGLE_CACHE_LINE else 0
    if ("dcci", size) not in core.templates:
        core.templates["dcci", size] = Instruction("dcci", S, COMPUTE, ScalarWork("dcci", size))
    core.emit(core.templates["dcci", size], tensor.address if isinstance(tensor, Pointer) else 0)


def _hint(op: str) -> None:
    core = current()
    core.note(f"{op} is issued, but the time that it saves or waits is not modelled.")
    scalars.touch_register(core, op)


def data_sync_barrier(arg0: MemDsbT = MemDsbT.ALL) -> None:
    """Scalar accesses finish in order here, so this has nothing to wait for."""
    scalars.touch_register(current(), "data_sync_barrier")


def data_cache_preload(src: GlobalTensor, cache_offset: int) -> None:
    _hint("data_cache_preload")


def icache_preload(pre_fetch_len: int) -> None:
    _hint("icache_preload")


def get_icache_preload_status() -> int:
    """0: no preload is under way."""
    return 0


def nd_dma_dci() -> None:
    scalars.touch_register(current(), "nd_dma_dci")


def set_next_task_start() -> None:
    """Launches run one after another here, so neither this nor ``wait_pre_task_end`` lets them overlap."""
    _hint("set_next_task_start")


def wait_pre_task_end() -> None:
    _hint("wait_pre_task_end")


def metrics_prof_start() -> None:
    current().note("metrics_prof_start and metrics_prof_stop are ignored: the profile covers the whole kernel.")


metrics_prof_stop = metrics_prof_start


def trap() -> NoReturn:
    current().fail("crash", "the kernel called trap")


def get_sub_block_idx() -> int:
    """A vector-only launch has one vector core to a block."""
    return 0


def get_sub_block_num() -> int:
    return 1


def get_task_ratio() -> int:
    return 1


def ascend_is_aiv() -> bool:
    return True


def ascend_is_aic() -> bool:
    return False


def get_arch_version(core_version: int = 0) -> int:
    return int(current().arch)


def scalar_cast(value_in: float, dtype: Any, round_mode: RoundMode) -> Any:
    """Convert a float as the vector unit's cast does."""
    if isinstance(value_in, Unknown):
        return value_in
    dtype = as_dtype(dtype)
    with np.errstate(all="ignore"):
        return scalars.as_python(convert(np.array([value_in], np.float32), dtype, RoundMode(round_mode))[0], dtype)


def scalar_count_leading_zero(value_in: int) -> int:
    return 64 - (int(value_in) & _WORD).bit_length()


def scalar_get_count_of_value(value_in: int, count_value: int) -> int:
    """How many of the 64 bits equal ``count_value``."""
    return _bits_equal(value_in, count_value).bit_count()


def scalar_get_sff_value(value_in: int, count_value: int) -> int:
    """The lowest of the 64 bits that equals ``count_value``, or -1."""
    bits = _bits_equal(value_in, count_value)
    return (bits & -bits).bit_length() - 1


def count_bits_cnt_same_as_sign_bit(value_in: int) -> int:
    """How many bits below the sign bit repeat it, or -1 if all do."""
    different = _bits_equal(value_in, not int(value_in) >> 63 & 1)
    return 63 - different.bit_length() if different else -1


def _bits_equal(value: int, bit: int) -> int:
    return (int(value) if bit else ~int(value)) & _WORD
