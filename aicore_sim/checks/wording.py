"""Names for instructions and calls, as findings use them."""

from __future__ import annotations

from aicore_sim.isa.instruction import Instruction
from aicore_sim.isa.reg.effect import FunctionEffect
from aicore_sim.isa.reg.function import FunctionWork
from aicore_sim.isa.work import ScalarWork, Transfer
from aicore_sim.record.finding import is_cpp
from aicore_sim.record.sites import Sites


def noun(instruction: Instruction) -> str:
    work = instruction.work
    if isinstance(work, Transfer):
        return ("atomic store" if work.atomic else "store") if work.store else "load"
    if isinstance(work, ScalarWork) and work.action.startswith(("ub_", "gm_")):
        return f"scalar {work.action[3:]}"
    return "register function" if isinstance(work, FunctionWork) else instruction.op


def site_of(instruction: Instruction, site: int, start: int, stop: int, write: bool) -> int:
    """The line that touches these bytes of the unified buffer: in a register function, that of the load or store."""
    step = instruction.effect.step_at(start, stop, write) if isinstance(instruction.effect, FunctionEffect) else None
    return site if step is None else step.site


def barrier_call(sites: Sites, site: int, pipe: str) -> str:
    """A barrier, spelt in the language of that line."""
    if is_cpp(sites.locations[site][0]):
        return f"PipeBarrier<PIPE_{pipe}>()"
    return f"asc.pipe_barrier(asc.PipeID.PIPE_{pipe})"


def place_between(sites: Sites, earlier: int, later: int) -> str:
    """Where a fix goes. Across the end of a loop, the place between the two lines on the page is the wrong one."""
    if earlier == later:
        return "between one pass of this line and the next"
    # Where two helpers are called from one function, the fix goes between those calls.
    pairs = zip(reversed(sites.stack(earlier)), reversed(sites.stack(later)), strict=False)
    calls = next(((a, b) for a, b in pairs if sites.locations[a] != sites.locations[b]), (earlier, later))
    (file, line), (later_file, later_line) = (sites.locations[site] for site in calls)
    if file == later_file and line < later_line:
        return "between " + ("these lines" if calls == (earlier, later) else " and ".join(map(sites.label, calls)))
    return f"just before {sites.label(calls[1])}"
