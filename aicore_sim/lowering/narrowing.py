"""Parameters that travel in a narrow hardware field, and what becomes of a value that does not fit."""

from __future__ import annotations

import functools
import typing
from typing import Any, NamedTuple

from aicore_sim.lowering.core import Core
from aicore_sim.lowering.legality import Fault, report, stop


class Field(NamedTuple):
    """An unsigned field. In an annotation it makes C++ send the value uncut, so the lowering must call `fit`."""

    bits: int
    fix: str = "split the call"
    stops_python: bool = True  # C++ cuts the value without a word, and so its run always goes on

    def cut(self, value: int) -> int:
        return int(value) % (1 << self.bits)

    def fault(self, core: Core, name: str, value: int, field: str = "the field") -> Fault:
        headline = (
            f"{name} is {value}, and {field} has {self.bits} bits, for 0 to {(1 << self.bits) - 1}: "
            f"the chip sees {self.cut(value)}"
        )
        fault = Fault("bounds", "error", headline, "", self.fix)
        if self.stops_python and core.pinned_site < 0:
            stop(core, fault)
        return fault

    def fit(self, core: Core, name: str, value: int) -> int:
        """The value that the chip sees. If that is another, the kernel's current line gets an error."""
        if self.cut(value) != value:
            report(core, self.fault(core, name, value))
        return self.cut(value)


REPEATS = Field(8, "split the call, or use the form with a count, which has no such limit")


@functools.cache
def stride_fields(params: Any) -> dict[str, Field]:
    """The fields of a struct of repeat parameters, in the order of its ``strides()``."""
    fields = fields_of(params)
    return {name: fields[name] for name in params(*fields).strides()}


@functools.cache
def fields_of(declared: Any) -> dict[str, Field]:
    """The fields among the annotations of a parameter struct or a function."""
    hints = typing.get_type_hints(declared, include_extras=True)
    marks = ((name, mark) for name, hint in hints.items() for mark in getattr(hint, "__metadata__", ()))
    return {name: mark for name, mark in marks if isinstance(mark, Field)}
