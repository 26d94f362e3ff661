"""What printf, DumpTensor and assert send (include/aicore/printing.h)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from aicore_sim.calls.printing import dump_tensor
from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.frontends.ascendc.protocol import UB_BASE, UB_WINDOW
from aicore_sim.lowering.printing import format_as_c, show


def _printf(link: CoreLink, template: str, *values: Any) -> None:
    as_on_chip = (v - UB_BASE if isinstance(v, int) and 0 <= v - UB_BASE < UB_WINDOW else v for v in values)
    show(link.core, format_as_c(template, tuple(as_on_chip)))


def _assertion_failed(link: CoreLink, condition: str, template: str, *values: Any) -> NoReturn:
    link.core.fail("crash", f"assertion failed: {condition}", detail=format_as_c(template, values))


HOOKS: dict[str, Callable[..., Any]] = {
    "printf": _printf,
    "assertion_failed": _assertion_failed,
    "dump": lambda _link, *arguments: dump_tensor(*arguments),
}
