"""Element-wise formulas, written once as arithmetic and turned into a list of vector steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from aicore_sim.library import basic

_SCALAR_FORMS = {"add": "adds", "mul": "muls", "max": "maxs", "min": "mins"}  # all four commute


class Value:
    """The result of `operation`. Operands that are not values are passed on as they are."""

    def __init__(self, operation: str, *operands: Value | float | basic.RoundMode) -> None:
        self.operation, self.operands = operation, operands

    def __add__(self, other: Term) -> Value:
        return binary("add", self, other)

    def __mul__(self, other: Term) -> Value:
        return binary("mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Value:
        return self * -1

    def __sub__(self, other: Term) -> Value:
        return Value("sub", self, other) if isinstance(other, Value) else self + -other

    def __rsub__(self, other: float) -> Value:
        return -self + other

    def __truediv__(self, other: Term) -> Value:
        return Value("div", self, as_value(other))

    def __rtruediv__(self, other: float) -> Value:
        return as_value(other) / self

    def __abs__(self) -> Value:
        return Value("abs", self)


Term = Value | float
Formula = Callable[..., Value]


def as_value(term: Term) -> Value:
    return term if isinstance(term, Value) else Value("duplicate", term)


def binary(operation: str, left: Value, right: Term) -> Value:
    if isinstance(right, Value):
        return Value(operation, left, right)
    return Value(_SCALAR_FORMS[operation], left, right)


class Slot(NamedTuple):
    """A temporary, or with `is_input` one of the formula's tensors."""

    number: int
    is_input: bool = False


class Step(NamedTuple):
    operation: str
    result: Slot
    operands: tuple[Slot | float | basic.RoundMode, ...]


class Program(NamedTuple):
    """The last step gives the formula's value."""

    steps: tuple[Step, ...]
    temporaries: int

    @property
    def reads_inputs_first(self) -> bool:
        """Whether only the first step reads an input, so that the result may be built on top of one."""
        return not any(isinstance(each, Slot) and each.is_input for step in self.steps[1:] for each in step.operands)


@lru_cache(maxsize=256)
def compile_formula(formula: Formula, arguments: tuple[float | None, ...], load_inputs: bool) -> Program:
    """An argument of None stands for a tensor. With `load_inputs`, a "load" step first brings it into a temporary."""
    numbers = count()
    terms = [Value("input", next(numbers)) if argument is None else argument for argument in arguments]
    if load_inputs:
        terms = [Value("load", term) if isinstance(term, Value) else term for term in terms]
    return _allocate(_in_order(formula(*terms)))


def _in_order(root: Value) -> list[Value]:
    ordered: dict[Value, None] = {}

    def visit(value: Value) -> None:
        if value not in ordered:
            operands = [operand for operand in value.operands if isinstance(operand, Value)]
            # What is only filled or loaded comes last, so that it holds a temporary for the shortest time.
            for operand in sorted(operands, key=lambda each: each.operation in ("duplicate", "load")):
                visit(operand)
            ordered[value] = None

    visit(root)
    return list(ordered)


def _allocate(values: Sequence[Value]) -> Program:
    """Give each value the lowest temporary that is free, which may be one that its own step reads for the last time."""
    uses = Counter(operand for value in values for operand in value.operands if isinstance(operand, Value))
    slots: dict[Value, Slot] = {}
    busy: set[Slot] = set()
    steps = []
    for value in values:
        if value.operation == "input":
            slots[value] = Slot(int(value.operands[0]), is_input=True)  # type: ignore[arg-type]
            continue
        for operand in value.operands:
            if isinstance(operand, Value):
                uses[operand] -= 1
                if not uses[operand]:
                    busy.discard(slots[operand])
        slots[value] = next(Slot(number) for number in count() if Slot(number) not in busy)
        busy.add(slots[value])
        operands = tuple(slots[operand] if isinstance(operand, Value) else operand for operand in value.operands)
        steps.append(Step(value.operation, slots[value], operands))
    return Program(tuple(steps), 1 + max(step.result.number for step in steps))
