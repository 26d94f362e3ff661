"""From one use of a register call to its step, and what the manual has against that use."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.reg.function import Step
from aicore_sim.lowering import legality
from aicore_sim.lowering.core import Core
from aicore_sim.lowering.legality import Fault, Takes, illegal, listed, spelt
from aicore_sim.lowering.reg.faults import fail_at
from aicore_sim.lowering.reg.operands import Register

# Modes that matter to legality alone, and that a step does not list.
_UNSAID = frozenset({"UNKNOWN", "ZEROING", "CAST_NONE", "ANY_SAT", "EXACT"})


class Form(NamedTuple):
    """What tells one use of an instruction from another, apart from its registers."""

    op: str
    dtype: DataType | None = None
    source: DataType | None = None
    mode: tuple[str, ...] = ()
    block_stride: int = 1


class Use(NamedTuple):
    form: Form
    results: Sequence[Register]
    operands: Sequence[Register]
    stated: tuple[str, ...] = ()  # modes that C++ names and the step has no use for
    scalar: DataType | None = None  # the type of the number that C++ gives
    c_api: bool = False  # which has a few forms that `Reg::` lacks

    @property
    def modes(self) -> tuple[str, ...]:
        return (*self.form.mode, *self.stated)


Objection = tuple[str, str]  # what the call does not take, and the alternative


class Rule(NamedTuple):
    """What the manual lets an instruction take."""

    takes: Takes | None = None
    computes: Collection[DataType] = ()  # with these, an illegal use is reported and the run goes on
    merges: bool = False
    scalars: Collection[DataType] | None = None
    check: Callable[[Use], Objection | None] | None = None


RULES: dict[str, Rule] = {}  # by op; the declarations fill it


def step_for(core: Core, use: Use, site: int) -> Step:
    """Reports an illegal use, as a compiler would: once, however often it runs."""
    form, rule = use.form, RULES.get(use.form.op, Rule())
    if fault := _wrong_type(core, form, rule):
        if form.dtype not in rule.computes:
            fail_at(core, site, fault.code, fault.headline, fix=fault.fix)
    elif objection := _objection(use, rule):
        fault = illegal(f"{spelt(core, form.op)} does not take {objection[0]}", objection[1])
    if fault:
        legality.report(core, fault, site)
    pairs = "".join(str(each.width) for each in (*use.results, *use.operands) if each.kind != "u")
    return Step(
        form.op,
        dtype=form.dtype.name if form.dtype else "",
        source_dtype=form.source.name if form.source and form.source is not form.dtype else "",
        mode=tuple(name for name in form.mode if name not in _UNSAID),
        results=_letters(use.results),
        operands=_letters(use.operands),
        pairs=pairs if "2" in pairs else "",
        block_stride=form.block_stride,
        site=site,
    )


def _wrong_type(core: Core, form: Form, rule: Rule) -> Fault | None:
    if rule.takes is None or form.dtype is None or core.arch != "3510":
        return None
    converts = form.source is not None and form.source is not form.dtype
    fault = rule.takes.fault(core, form.op, (form.source, form.dtype) if form.source and converts else form.dtype)
    targets = [each[1] for each in rule.takes.on_3510 if isinstance(each, tuple) and each[0] is form.source]
    return fault._replace(fix=f"convert {form.source} to one of {listed(targets)}") if fault and targets else fault


def _objection(use: Use, rule: Rule) -> Objection | None:
    if "MERGING" in use.modes and not rule.merges:
        return "MaskMergeMode::MERGING", "use ZEROING, and then Select or Move under the same mask"
    if use.scalar is not None and rule.scalars is not None and use.scalar not in rule.scalars:
        return f"a scalar of type {use.scalar}", f"convert it to one of {listed(rule.scalars)}"
    return rule.check(use) if rule.check else None


def _letters(registers: Sequence[Register]) -> str:
    return "".join((each.kind if type(each.kind) is str else "v") * each.width for each in registers)
