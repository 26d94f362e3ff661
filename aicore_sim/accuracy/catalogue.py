"""Every case."""

from __future__ import annotations

from collections.abc import Sequence

from aicore_sim.accuracy import registers
from aicore_sim.accuracy.case import Case
from aicore_sim.accuracy.kernels import add, gelu, memory_probes, nd2nz, read, vector_probes
from aicore_sim.accuracy.small import launches, softmax
from aicore_sim.frontends.ascendc import tools
from aicore_sim.frontends.ascendc.errors import BuildError


def all_cases() -> list[Case]:
    families = launches, softmax, add, gelu, nd2nz, read, vector_probes, registers, memory_probes
    return [case for family in families for case in family.cases()]


def select_cases(names: Sequence[str] = (), quick: bool = False) -> list[Case]:
    """The cases with these kernels, ids or leading parts of ids, such as ``add.a2``; all of them if none is named."""
    cases = all_cases()
    for name in names:
        if not any(_matches(case, name) for case in cases):
            kernels = ", ".join(dict.fromkeys(case.kernel for case in cases))
            raise ValueError(f"no case {name!r}: give a case's id, or one of {kernels}")
    chosen = [case for case in cases if not names or any(_matches(case, name) for name in names)]
    chosen = [case for case in chosen if case.quick or not quick]
    if not chosen:
        raise ValueError(f"none of {', '.join(names)} is in the quick subset")
    return chosen


def runnable(cases: Sequence[Case]) -> list[Case]:
    """Without g++, those that are not written in Ascend C."""
    try:
        tools.find("g++")
    except BuildError:
        return [case for case in cases if not case.needs_compiler]
    return list(cases)


def _matches(case: Case, name: str) -> bool:
    return name in (case.kernel, case.id) or case.id.startswith(f"{name}.")
