"""Calls on the scalar unit: atomics, accesses that go past its cache, conversions and bit counts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from aicore_sim.calls.declare import call
from aicore_sim.calls.parameters import (
    Cpp,
    DtypeT,
    ScalarT,
    Template,
)
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import DataType, as_dtype
from aicore_sim.isa.enums import RoundMode
from aicore_sim.isa.instruction import COMPUTE, GM, Access, Instruction, S
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.rounding import convert
from aicore_sim.isa.work import ScalarWork
from aicore_sim.lowering import moves, scalars
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.legality import Takes
from aicore_sim.lowering.tensors import GlobalAddress, GlobalTensor
from aicore_sim.lowering.unknown import Unknown

__all__ = [
    "atomic_add", "atomic_cas", "atomic_exch", "atomic_max", "atomic_min", "count_bits_cnt_same_as_sign_bit",
    "read_gm_by_pass_dcache", "scalar_cast", "scalar_count_leading_zero", "scalar_get_count_of_value",
    "scalar_get_sff_value", "write_gm_by_pass_dcache",
]  # fmt: skip

_Pointer = Annotated[GlobalAddress | GlobalTensor, Cpp("T*")]
_Element = Annotated[Any, Cpp("T")]

_WORD = (1 << 64) - 1
_EXCHANGEABLE = Takes(on_3510=frozenset({dt.uint32, dt.uint64}))
_ARITHMETIC = Takes(on_3510=frozenset({*_EXCHANGEABLE.on_3510, dt.int32, dt.int64, dt.float32}))
_UNCACHED = Takes(dt.INTEGERS, dt.INTEGERS)
# Each takes the old value and the call's operands, and gives the new value.
_ATOMICS: dict[str, tuple[Callable[..., Any], Takes]] = {
    "atomic_add": (np.add, _ARITHMETIC),
    "atomic_max": (np.maximum, _ARITHMETIC),
    "atomic_min": (np.minimum, _ARITHMETIC),
    "atomic_exch": (lambda _old, new: new, _EXCHANGEABLE),
    "atomic_cas": (lambda old, expected, new: new if old == expected else old, _EXCHANGEABLE),
}


def _checked(core: Core, name: str, pointer: _Pointer, write: bool) -> int:
    if not isinstance(pointer, GlobalAddress | GlobalTensor):
        core.fail("bounds", f"{name} takes an address in global memory")
    tensor = GlobalTensor()
    tensor.set_global_buffer(GlobalAddress(pointer.address, pointer.dtype))
    tensor.check(core, name, pointer.dtype.size, write)
    return pointer.address


def _build_atomic(core: Core, op: str, dtype: DataType) -> Instruction:
    function, takes = _ATOMICS[op]
    core.require_arch("3510", op)
    takes.check(core, op, dtype)

    def effect(memory: Memory, address: int, operands: Any) -> Any:
        element = memory.gm.view(address, dtype.size).view(dtype.dtype)
        old = element[0]
        element[0] = function(old, *map(dtype.scalar, operands))
        return scalars.as_python(old, dtype)

    accesses = tuple(Access(GM, write, 0, dtype.size, None, True, "address") for write in (False, True))
    work = ScalarWork("gm_atomic", dtype.size, bypass_cache=True)
    return Instruction(op, S, COMPUTE, work, accesses, effect, dtype.name, True)


def _atomic(op: str, pointer: _Pointer, *operands: Any) -> Any:
    core = current()
    instruction = moves.interned(core, (op, pointer.dtype), _build_atomic, op, pointer.dtype)
    old = core.ask(instruction, _checked(core, op, pointer, write=True), operands)
    return old if core.values else Unknown(core.site())


@call("AtomicAdd", takes=_ARITHMETIC)
def atomic_add(address: _Pointer, value: ScalarT) -> _Element:
    """Add to one element of global memory, and return its old value."""
    return _atomic("atomic_add", address, value)


@call("AtomicMax", takes=_ARITHMETIC)
def atomic_max(address: _Pointer, value: ScalarT) -> _Element:
    """Raise one element of global memory to a value, and return its old one."""
    return _atomic("atomic_max", address, value)


@call("AtomicMin", takes=_ARITHMETIC)
def atomic_min(address: _Pointer, value: ScalarT) -> _Element:
    """Lower one element of global memory to a value, and return its old one."""
    return _atomic("atomic_min", address, value)


@call("AtomicExch", takes=_EXCHANGEABLE)
def atomic_exch(address: _Pointer, value: ScalarT) -> _Element:
    """Replace one element of global memory, and return its old value."""
    return _atomic("atomic_exch", address, value)


@call("AtomicCas", takes=_EXCHANGEABLE)
def atomic_cas(address: _Pointer, expected: ScalarT, value: ScalarT) -> _Element:
    """Replace one element of global memory if it is as expected, and return its old value."""
    return _atomic("atomic_cas", address, expected, value)


@call("ReadGmByPassDCache", "ReadGmByPassDcache", takes=_UNCACHED)
def read_gm_by_pass_dcache(addr: _Pointer) -> _Element:
    """Read one element of global memory, past the data cache."""
    core = current()
    address = _checked(core, "read_gm_by_pass_dcache", addr, write=False)
    _UNCACHED.check(core, "read_gm_by_pass_dcache", addr.dtype, goes_on=True)
    return scalars.load(core, GM, address, addr.dtype, bypass_cache=True)


@call("WriteGmByPassDCache", "WriteGmByPassDcache", takes=_UNCACHED)
def write_gm_by_pass_dcache(addr: _Pointer, value: ScalarT) -> None:
    """Write one element past the data cache, which is safe beside other cores' stores to the same line."""
    core = current()
    address = _checked(core, "write_gm_by_pass_dcache", addr, write=True)
    _UNCACHED.check(core, "write_gm_by_pass_dcache", addr.dtype, goes_on=True)
    scalars.store(core, GM, address, addr.dtype, value, bypass_cache=True)


@call("ScalarCast", "Cast")
def scalar_cast(
    value_in: Annotated[float, Cpp("T")], dtype: Annotated[DtypeT, Cpp("U")], round_mode: Template[RoundMode]
) -> Annotated[Any, Cpp("U")]:
    """Convert a float as the vector unit's cast does."""
    if isinstance(value_in, Unknown):
        return value_in
    dtype = as_dtype(dtype)
    with np.errstate(all="ignore"):
        return scalars.as_python(convert(np.array([value_in], np.float32), dtype, RoundMode(round_mode))[0], dtype)


@call("CountLeadingZero", "ScalarCountLeadingZero", forms=[])
def scalar_count_leading_zero(value_in: int) -> int:
    """How many of the 64 bits are zero above the highest one."""
    return 64 - (int(value_in) & _WORD).bit_length()


@call("GetBitCount", "ScalarGetCountOfValue", forms=[])
def scalar_get_count_of_value(value_in: int, count_value: int) -> int:
    """How many of the 64 bits equal ``count_value``."""
    return _bits_equal(value_in, count_value).bit_count()


@call("GetSFFValue", "ScalarGetSFFValue", forms=[])
def scalar_get_sff_value(value_in: int, count_value: int) -> int:
    """The lowest of the 64 bits that equals ``count_value``, or -1."""
    bits = _bits_equal(value_in, count_value)
    return (bits & -bits).bit_length() - 1


@call("CountBitsCntSameAsSignBit", forms=[])
def count_bits_cnt_same_as_sign_bit(value_in: int) -> int:
    """How many bits below the sign bit repeat it, or -1 if all do."""
    different = _bits_equal(value_in, not int(value_in) >> 63 & 1)
    return 63 - different.bit_length() if different else -1


def _bits_equal(value: int, bit: int) -> int:
    return (int(value) if bit else ~int(value)) & _WORD
