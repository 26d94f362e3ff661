"""Checking a routine's tensors, and dividing its temporary space."""

from collections.abc import Collection, Iterable
from itertools import pairwise

from aicore_sim.library import basic
from aicore_sim.library.steps.units import BLOCK_FLOATS, round_up

FLOATS = (basic.float16, basic.float32)
_UB_POSITIONS = (basic.TPosition.VECIN, basic.TPosition.VECOUT, basic.TPosition.VECCALC)


def has_registers() -> bool:
    return basic.get_chip().arch == "3510"


def byte_size(tensor: basic.LocalTensor) -> int:
    return tensor.get_size() * tensor.dtype.sizeof()


def check_dtype(routine: str, allowed: Collection[basic.DataType], **tensors: basic.LocalTensor) -> None:
    """The tensors share one dtype, which is among those allowed."""
    dtypes = {tensor.dtype for tensor in tensors.values()}
    if len(dtypes) > 1 or not dtypes <= set(allowed):
        found = ", ".join(f"{name} is {tensor.dtype}" for name, tensor in tensors.items())
        basic.fail("unsupported", f"{routine} takes one dtype out of {', '.join(map(str, allowed))}, but {found}")


def check_position(routine: str, **tensors: basic.LocalTensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and tensor.get_position() not in _UB_POSITIONS:
            position = basic.TPosition(tensor.get_position()).name
            basic.fail("unsupported", f"{routine}: {name} must be in VECIN, VECOUT or VECCALC, not {position}")


def check_count(routine: str, count: int, **tensors: basic.LocalTensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and not 0 <= count <= tensor.get_size():
            basic.fail("bounds", f"{routine} needs {count} elements of {name}, which holds {tensor.get_size()}")


def check_disjoint(routine: str, **operands: tuple[basic.LocalTensor, int]) -> None:
    """No two operands, each a tensor and the number of its elements in use, share a byte."""
    spans = sorted(
        (tensor.get_phy_addr(), tensor.get_phy_addr() + count * tensor.dtype.sizeof(), name)
        for name, (tensor, count) in operands.items()
        if count
    )
    for (_, stop, first), (start, _, second) in pairwise(spans):
        if start < stop:
            basic.fail("overlap", f"{routine}: {first} and {second} must not overlap, but share UB {start:#x}")


def space_for(counts: Iterable[int]) -> int:
    """The bytes that `carve` needs."""
    return 4 * sum(round_up(count, BLOCK_FLOATS) for count in counts)


def carve(tmp: basic.LocalTensor, counts: Iterable[int]) -> list[basic.LocalTensor]:
    """Divide `tmp` into float32 tensors of these sizes, each starting on a block."""
    floats = tmp.reinterpret_cast(basic.float32)
    parts, offset = [], 0
    for count in counts:
        parts.append(floats[offset:] if count else floats)
        offset += round_up(count, BLOCK_FLOATS)
    return parts


def temporary(routine: str, tmp: basic.LocalTensor | None, least: int) -> basic.LocalTensor:
    """The caller's temporary tensor, or else the unallocated part of the unified buffer: at least `least` bytes."""
    space = basic.pop_stack_buffer(basic.uint8) if tmp is None else tmp
    if byte_size(space) < least:
        where = "the unallocated unified buffer" if tmp is None else "its temporary tensor"
        basic.fail("capacity", f"{routine} needs at least {least} bytes to work in, but {where} has {byte_size(space)}")
    return space
