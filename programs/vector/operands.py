"""Checking a routine's tensors, and dividing its temporary space."""

from collections.abc import Collection, Iterable
from itertools import pairwise

from aicore_sim import asc
from aicore_sim.programs.vector.units import BLOCK, round_up

FLOATS = (asc.float16, asc.float32)
_UB_POSITIONS = (asc.TPosition.VECIN, asc.TPosition.VECOUT, asc.TPosition.VECCALC)


def has_registers() -> bool:
    return asc.get_chip().arch == "3510"


def byte_size(tensor: asc.LocalTensor) -> int:
    return tensor.get_size() * tensor.dtype.sizeof()


def check_dtype(routine: str, allowed: Collection[asc.DataType], **tensors: asc.LocalTensor) -> None:
    """The tensors share one dtype, which is among those allowed."""
    dtypes = {tensor.dtype for tensor in tensors.values()}
    if len(dtypes) > 1 or not dtypes <= set(allowed):
        found = ", ".join(f"{name} is {tensor.dtype}" for name, tensor in tensors.items())
        asc.fail("unsupported", f"{routine} takes one dtype out of {', '.join(map(str, allowed))}, but {found}")


def check_position(routine: str, **tensors: asc.LocalTensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and tensor.get_position() not in _UB_POSITIONS:
            position = asc.TPosition(tensor.get_position()).name
            asc.fail("unsupported", f"{routine}: {name} must be in VECIN, VECOUT or VECCALC, not {position}")


def check_count(routine: str, count: int, **tensors: asc.LocalTensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and not 0 <= count <= tensor.get_size():
            asc.fail("bounds", f"{routine} needs {count} elements of {name}, which holds {tensor.get_size()}")


def check_disjoint(routine: str, **operands: tuple[asc.LocalTensor, int]) -> None:
    """No two operands, each a tensor and the number of its elements in use, share a byte."""
    spans = sorted(
        (tensor.get_phy_addr(), tensor.get_phy_addr() + count * tensor.dtype.sizeof(), name)
        for name, (tensor, count) in operands.items()
        if count
    )
    for (_, stop, first), (start, _, second) in pairwise(spans):
        if start < stop:
            asc.fail("overlap", f"{routine}: {first} and {second} must not overlap, but share UB {start:#x}")


def space_for(counts: Iterable[int]) -> int:
    """The bytes that `carve` needs."""
    return 4 * sum(round_up(count, BLOCK) for count in counts)


def carve(tmp: asc.LocalTensor, counts: Iterable[int]) -> list[asc.LocalTensor]:
    """Divide `tmp` into float32 tensors of these sizes, each starting on a block."""
    floats = tmp.reinterpret_cast(asc.float32)
    parts, offset = [], 0
    for count in counts:
        parts.append(floats[offset:] if count else floats)
        offset += round_up(count, BLOCK)
    return parts


def temporary(routine: str, tmp: asc.LocalTensor | None, least: int) -> asc.LocalTensor:
    """The caller's temporary tensor, or else the unallocated part of the unified buffer: at least `least` bytes."""
    space = asc.pop_stack_buffer(asc.uint8) if tmp is None else tmp
    if byte_size(space) < least:
        where = "the unallocated unified buffer" if tmp is None else "its temporary tensor"
        asc.fail("capacity", f"{routine} needs at least {least} bytes to work in, but {where} has {byte_size(space)}")
    return space
