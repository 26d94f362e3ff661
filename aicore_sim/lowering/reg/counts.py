"""Finds loops whose masks are empty because UpdateMask's count has run out too soon.

Empty trips are common and harmless at the end of a loop that is sized for a full tile. These two patterns are not.
"""

from __future__ import annotations

import numpy as np

from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.reg.function import REGISTER_BYTES, RESULT_SLOTS
from aicore_sim.isa.reg.narrow import element_type
from aicore_sim.isa.reg.routine import SPENT, Nest, Routine
from aicore_sim.lowering.reg.faults import Fault


def spent_counts(routine: Routine) -> list[Fault]:
    loops: dict[Nest, list[int]] = {}
    for number, step in enumerate(routine.steps):
        if step.op == "update_mask":
            loops.setdefault(routine.nests[number], []).append(number)
    faults: list[Fault] = []
    for nest, numbers in loops.items():
        if any((routine.counts[routine.executions[number]] == SPENT).any() for number in numbers):
            innermost = not any(other != nest and other[: len(nest)] == nest for other in loops)
            fault = _empty_pass(routine, numbers) if nest and innermost else None
            faults += filter(None, [fault or _wrong_pace(routine, numbers)])
    return faults


def _empty_pass(routine: Routine, numbers: list[int]) -> Fault | None:
    """A loop that begins with its counts already used up, as when they are not set again for each row."""
    executed = np.flatnonzero(np.isin(routine.order, numbers))
    begins = (routine.scalars[executed] == 0) & (routine.order[executed] == numbers[0])
    passes = np.cumsum(begins)
    empty = executed[~np.isin(passes, passes[routine.counts[executed] != SPENT])]
    users = _users(routine, empty)
    if not len(users):
        return None
    stores = [number for number in users.tolist() if routine.steps[number].unit == "store"]
    what = "its stores write nothing" if stores else "its masks are all empty"
    return Fault(
        "mask",
        "warning",
        f"a whole loop runs with a count that update_mask has already used up, so {what}",
        routine.steps[numbers[0]].site,
        "set the count again before the loop: each call takes a register's worth from it",
        f"the count is 0 from its execution {routine.rank[empty[0]]} on",
        [(routine.steps[number].site, "writes nothing") for number in stores[:2]],
    )


def _wrong_pace(routine: Routine, numbers: list[int]) -> Fault | None:
    """A count that runs out while the stores move by another number of elements than each mask takes from it."""
    for number in numbers:
        step, executed = routine.steps[number], routine.executions[number]
        lanes = REGISTER_BYTES * (1 + bool(step.mode)) // element_type(step.dtype).size
        spent = routine.counts[executed] == SPENT
        users = [] if spent.all() else _users(routine, executed[spent]).tolist()
        stores = [each for each in users if routine.steps[each].unit == "store" and each not in routine.steered]
        for store in stores:
            written, offsets = routine.steps[store], routine.offsets[routine.executions[store][:2]]
            if len(offsets) < 2 or written.block_stride != 1:
                continue
            pace = int(offsets[1] - offsets[0]) // element_type(written.dtype).size
            if 0 < pace < lanes or pace > 2 * lanes * len(numbers) * len(stores):
                return Fault(
                    "mask",
                    "warning",
                    f"update_mask takes {lanes} elements a trip from its count, and the store moves on by {pace}, "
                    "so the count runs out and later stores write nothing",
                    step.site,
                    "make the mask for the type that is stored, and set the count again for each row",
                    f"the count is 0 from its execution {int(spent.argmax())} on",
                    [(written.site, "writes nothing")],
                )
    return None


def _users(routine: Routine, executed: Array) -> Array:
    """The steps whose lanes are governed by the masks that these executions made."""
    governed = np.array([definition.behaviour.lanes is not None for definition in routine.definitions])
    last = np.array([len(step.operands) - 1 for step in routine.steps])[routine.order]
    masks = routine.sources[np.arange(len(last)), last]
    return np.unique(routine.order[governed[routine.order] & np.isin(masks, RESULT_SLOTS * executed)])
