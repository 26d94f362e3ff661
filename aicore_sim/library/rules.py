"""What the manual asks of a library call, where the call works, and what the run says about its steps."""

from __future__ import annotations

from typing import NoReturn

from aicore_sim.isa.dtypes import DataType, bfloat16, float16, float32
from aicore_sim.library.ratios import RATIOS
from aicore_sim.library.steps.operands import byte_size, temporary
from aicore_sim.lowering.core import current
from aicore_sim.lowering.legality import Fault, Takes, report, stop
from aicore_sim.lowering.tensors import LocalTensor

FLOATS = frozenset({float16, float32})
WITH_BFLOAT = FLOATS | {bfloat16}
ON_BOTH = Takes(FLOATS, FLOATS)
OWN_HEADERS = "put the vendor's library headers on the include path, and they are compiled in place of our stand-ins"

Used = tuple[LocalTensor | None, int]  # a tensor, and how many of its elements a call uses


def admit(name: str, takes: Takes, dtype: DataType, instead: str = "", *, goes_on: bool = True) -> None:
    """Report a call or a type that this chip lacks. `instead` is what to write where it lacks the whole call."""
    core = current()
    if fault := takes.fault(core, name, dtype):
        lacked = instead and not takes.on(core.arch)
        (report if goes_on else stop)(core, fault._replace(fix=instead) if lacked else fault)


def not_modelled(what: str) -> NoReturn:
    current().fail("unsupported", f"{what} has no stand-in in the simulator", fix=OWN_HEADERS)


def spend(steps: int) -> None:
    """About this many scalar instructions of the vendor's code come ahead of the next call."""
    current().port.spend(steps)


def vendors_steps(name: str, setup: int = 0) -> None:
    """`setup` is what the call `spend`s before its first instruction."""
    spend(setup)
    current().note(f"{name} ran as the simulator's stand-in, which takes the vendor's steps.")


def own_steps(name: str) -> None:
    core = current()
    ratio = RATIOS.get(name, (0, 0))[core.arch == "3510"]
    known = (
        f"which took {ratio:g} times the vendor's time on 4,096 elements"
        if ratio
        else "whose time may be far from the vendor's"
    )
    core.note(
        f"{name} ran as the simulator's stand-in, in steps of its own, {known}. For the exact ones, {OWN_HEADERS}."
    )


def working_space(name: str, tmp: LocalTensor | None, least: int, asked: int = 0) -> LocalTensor:
    """`tmp`, or the unallocated unified buffer if that is missing or has under `least` bytes, which our steps need.

    A `tmp` with fewer bytes than the vendor's steps have `asked` for is a finding.
    """
    check_scratch(name, tmp, asked)
    return temporary(name, tmp if tmp is not None and byte_size(tmp) >= least else None, least)


def check_scratch(name: str, tmp: LocalTensor | None, asked: int) -> None:
    if tmp is not None and 0 < byte_size(tmp) < asked:
        headline = f"{name} needs at least {asked} bytes of scratch, but has {byte_size(tmp)}"
        fix = f"give it at least the minimum that the host's Get{name}MaxMinTmpSize, or its like, reports"
        report(current(), Fault("capacity", "error", headline, "", fix))


def share(first: Used, second: Used) -> bool:
    (start, stop_), (other_start, other_stop) = _span(*first), _span(*second)
    return max(start, other_start) < min(stop_, other_stop)


def _span(tensor: LocalTensor | None, count: int) -> tuple[int, int]:
    if tensor is None:
        return 0, 0
    return tensor.get_phy_addr(), tensor.get_phy_addr() + min(count * tensor.dtype.size, byte_size(tensor))


def apart_from_scratch(name: str, tmp: LocalTensor | None, used: int, **operands: Used) -> LocalTensor | None:
    """`tmp`, or None after a finding if its first `used` bytes overlap an operand."""
    for role, operand in operands.items():
        if tmp is not None and share((tmp, used // tmp.dtype.size), operand):
            headline = f"{name}: the scratch must not overlap {role}"
            report(current(), Fault("overlap", "error", headline, "", "give the scratch a buffer of its own"))
            return None
    return tmp


def check_apart(name: str, dst: Used, src: Used, *, harmless_in_place: bool) -> None:
    """For a call whose dst the manual keeps off its source. Unless that is known to break it, it is a note."""
    if share(dst, src):
        harmless = harmless_in_place and _span(*dst)[0] == _span(*src)[0]
        remark = "the manual forbids it" + ", though our steps still give the right values" * harmless
        headline, fix = f"{name}: dst must not overlap a source", "write the result to another tensor"
        report(current(), Fault("overlap", "note" if harmless else "error", headline, remark, fix))
