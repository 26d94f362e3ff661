"""The other end of ``aicore::scalar``, in include/aicore/arguments.h."""

from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.isa.dtypes import DataType
from aicore_sim.lowering.legality import illegal, report


def _mismatched(link: CoreLink, call: str, wanted: DataType, given: DataType) -> None:
    headline = (
        f"{call} does not compile for {link.core.chip.name}: its tensor holds {wanted}, and its scalar is {given}"
    )
    report(link.core, illegal(headline, f"cast the scalar, or name the type, as in {call}<T>(...)"))


HOOKS = {"mismatched_scalar": _mismatched}
