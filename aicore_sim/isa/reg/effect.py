"""The effect of one VF call on memory, and the search for the steps in it that overflowed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np

from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.memory import Memory
from aicore_sim.isa.reg.behaviour import Context, any_in_lanes, spread
from aicore_sim.isa.reg.execute import Plan, run_in_order
from aicore_sim.isa.reg.function import NO_VALUE, RESULT_SLOTS, Step
from aicore_sim.isa.reg.history import History
from aicore_sim.isa.reg.lanewise import Lanewise
from aicore_sim.isa.reg.routine import Routine, Spans

AR_REGISTER: Final = 48  # its offset in Memory.registers

_Test = Callable[[Array], Array]


def ar_register(memory: Memory) -> Array:
    return memory.registers[AR_REGISTER : AR_REGISTER + 8].view(np.int64)


class Overflowed(NamedTuple):
    site: int
    op: str
    dtype: str


class LatestCall:
    """The registers of the VF that ran last. The effects of a launch share one, so that only those are kept."""

    def __init__(self) -> None:
        self.registers: Array | dict[int, Array] = {}
        self.scalars: Array = np.zeros(0, np.uint64)


class FunctionEffect:
    __slots__ = ("_bases", "_latest", "_plan", "_routine", "_spans")

    def __init__(
        self, routine: Routine, plan: Plan | None, bases: Sequence[int], spans: Mapping[int, Spans], latest: LatestCall
    ) -> None:
        """Without a plan, it runs one instruction at a time. `spans` are each step's bytes, counted from its base."""
        self._routine, self._plan, self._bases, self._spans, self._latest = routine, plan, bases, spans, latest

    def __call__(self, memory: Memory, _address: int, scalars: Array) -> None:
        latest = self._latest
        latest.registers, latest.scalars = {}, scalars  # lets go of the old ones first, so their memory is reused
        if self._plan is not None:
            latest.registers = self._plan.run(Context(memory.ub), self._bases, scalars)
        else:
            context = Context(memory.ub, int(ar_register(memory)[0]))
            latest.registers = run_in_order(self._routine, context, self._bases, scalars)
            ar_register(memory)[0] = context.ar

    def history(self, memory: Memory, scalars: Array) -> History:
        """The call as it would run on this memory, which does not change."""
        return History(self._routine, Context(memory.ub.copy(), int(ar_register(memory)[0])), self._bases, scalars)

    def step_at(self, start: int, stop: int, write: bool) -> Step | None:
        """The first load, or store, that touches any of these bytes of UB."""
        routine, first = self._routine, []
        for number, spans in self._spans.items():
            if routine.transfers[number].writes == write:
                executed, low, high = spans.shifted(self._bases[number])
                first += executed[(low < stop) & (high > start)][:1].tolist()
        return routine.steps[routine.order[min(first)]] if first else None

    def overflows(self) -> list[Overflowed]:
        """The steps that made infinity of finite values, in lanes that bear on a store. Ask right after the call."""
        return self._makers(np.isinf, lambda lanes: ~np.isfinite(lanes))

    def nans(self) -> list[Overflowed]:
        """The same for steps that made NaN of numbers."""
        return self._makers(np.isnan, np.isnan)

    def _makers(self, made: _Test, inherited: _Test) -> list[Overflowed]:
        registers, routine = self._latest.registers, self._routine

        def one_by_one(values: Array) -> Array:
            return np.concatenate([registers[value] for value in values.tolist()])

        with np.errstate(all="ignore"):
            fetch = one_by_one if isinstance(registers, dict) or not self._plan else self._plan.reader(registers)
            return [
                Overflowed(routine.steps[number].site, routine.steps[number].op, routine.steps[number].dtype)
                for number in sorted(routine.wanted)
                if _made(routine, number, fetch, self._latest.scalars, made, inherited)
            ]


def _made(
    routine: Routine, number: int, fetch: Callable[[Array], Array], scalars: Array, made: _Test, inherited: _Test
) -> bool:
    """Whether a lane that matters passes the test `made`, while none of its operands passes `inherited`."""
    step, behaviour, executed = routine.steps[number], routine.definitions[number].behaviour, routine.executions[number]
    dtype, source = as_dtype(step.dtype), as_dtype(step.source_dtype or step.dtype)
    special = (
        spread(made(fetch(RESULT_SLOTS * executed).view(dtype.dtype))) & routine.wanted[number][routine.rank[executed]]
    )
    rows = np.flatnonzero(special.any(axis=1))
    rows = rows[(routine.sources[executed[rows], : step.operands.count("v")] != NO_VALUE).all(axis=1)]
    if not len(rows):
        return False
    executed = executed[rows]
    if step.op == "div" and _of_constants(routine, routine.sources[executed, :2]):
        return False  # kernels make infinity and NaN this way on purpose
    lane_bytes = behaviour.lane_bytes if isinstance(behaviour, Lanewise) else special.shape[1]
    fresh = any_in_lanes(special[rows], lane_bytes)
    for column in range(step.operands.count("v")):
        fresh &= ~any_in_lanes(
            spread(inherited(fetch(routine.sources[executed, column]).view(source.dtype))), lane_bytes
        )
    if behaviour.takes_scalar:
        fresh &= ~inherited(scalars[routine.scalars[executed], None].astype(source.unsigned).view(source.dtype))
    return bool(fresh.any())


def _of_constants(routine: Routine, values: Array) -> bool:
    steps = np.unique(routine.order[values // RESULT_SLOTS]).tolist()
    return all("v" not in routine.steps[step].operands and routine.steps[step].op == "duplicate" for step in steps)
