"""What a scalar read gives when values are off."""

from __future__ import annotations

from typing import Any, NoReturn

from aicore_sim.lowering.core import current


class Unknown:
    """It may flow through arithmetic and into a vector call's scalar. A branch, count or address cannot use it."""

    __array_priority__ = 1000  # so that a NumPy scalar on the left defers to it

    def __init__(self, site: int) -> None:
        self.site = site

    def __repr__(self) -> str:
        return "<no value>"

    def _refuse(self) -> NoReturn:
        current().fail(
            "unsupported",
            "the kernel's control flow or addresses depend on a value, and values=False computes none",
            remark="needs the value",
            also=[(self.site, "reads it")],
            fix="run with values=True",
        )

    def _same(self, *_: Any) -> Any:
        return self

    __bool__ = __int__ = __index__ = __float__ = __hash__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _same
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = __neg__ = __pos__ = __abs__ = _same
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = _same
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _same
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _same
