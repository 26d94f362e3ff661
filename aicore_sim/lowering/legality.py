"""What the vendor's manual lets a call take on each architecture, and the finding for a call that breaks it."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Set
from dataclasses import dataclass
from typing import NamedTuple

from aicore_sim.isa.dtypes import DataType
from aicore_sim.lowering.core import Core
from aicore_sim.record.finding import Severity

Operands = DataType | tuple[DataType, DataType]  # one element type, or a source's and a destination's


class Fault(NamedTuple):
    """A finding that a call earns every time it is made."""

    code: str
    severity: Severity
    headline: str
    remark: str
    fix: str


class Overlap(enum.Enum):
    """How a destination may share memory with a source."""

    EXACT = "yes"  # it may coincide with one
    ACCUMULATE = "chained"  # and each repeat may also read, through src1, what the one before it wrote
    NONE = "no"


@dataclass(frozen=True, eq=False)
class Takes:
    """The element types of a call. An architecture with none lacks the call."""

    on_2201: Set[Operands] = frozenset()
    on_3510: Set[Operands] = frozenset()
    count_only: Set[DataType] = frozenset()  # these have no form with a mask and repeats
    overlap: Overlap | None = None

    def on(self, arch: str) -> Set[Operands]:
        return {"2201": self.on_2201, "3510": self.on_3510}[arch]

    def fault(self, core: Core, name: str, operands: Operands, repeat_form: bool = False) -> Fault | None:
        """Why the chip refuses the call of this Python name, if it does."""
        legal, name, chip = self.on(core.arch), spelt(core, name), f"{core.chip.name} (arch {core.arch})"
        if not legal:
            return illegal(f"{name} does not exist on {chip}", "build it from the calls that this chip has")
        if operands not in legal:
            verb = "convert" if isinstance(operands, tuple) else "cast to"
            return illegal(f"{name} does not take {listed([operands])} on {chip}", f"{verb} one of {listed(legal)}")
        if repeat_form and self.count_only & {*(operands if isinstance(operands, tuple) else [operands])}:
            headline = f"{name} does not take {listed([operands])} with a mask and repeats on {chip}"
            return illegal(headline, "use the form with a count")
        return None

    def check(self, core: Core, name: str, operands: Operands, *, goes_on: bool = False) -> None:
        """For a call with no template. ``goes_on`` says that we can compute it even so; if not, the launch stops."""
        if fault := self.fault(core, name, operands):
            (report if goes_on else stop)(core, fault)


def illegal(headline: str, alternative: str) -> Fault:
    return Fault("unsupported", "error", headline, "", alternative)


def report(core: Core, fault: Fault, site: int | None = None) -> None:
    core.report(fault.code, fault.severity, fault.headline, remark=fault.remark, fix=fault.fix, site=site)


def stop(core: Core, fault: Fault) -> None:
    core.fail(fault.code, fault.headline, remark=fault.remark, fix=fault.fix)


def listed(operands: Iterable[Operands]) -> str:
    return ", ".join(sorted(f"{each[0]} to {each[1]}" if isinstance(each, tuple) else each.name for each in operands))


def spelt(core: Core, name: str) -> str:
    """A call's or an instruction's name in the kernel's language."""
    return core.launch.findings.spellings.get(name, name)
