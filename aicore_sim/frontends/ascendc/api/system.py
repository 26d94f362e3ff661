"""What a source declares about its kernel, and what the watched parts of it report."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from aicore_sim.frontends.ascendc.link import CoreLink


def _task_type(link: CoreLink, name: str) -> None:
    if "AIC_" in name:
        link.core.fail("unsupported", f"{name} is unsupported: the cube unit is not modelled")
    link.core.launch.task_type = name


def _wrapped(link: CoreLink, operator: int, left: int, right: int, is_signed: bool) -> None:
    symbol = chr(operator).replace("<", "<<")
    exact = {"*": left * right, "+": left + right, "<<": left << right % 32}[symbol]
    what = {"*": "multiplication", "+": "addition", "<<": "shift"}[symbol]
    fix = "make an operand 64 bits wide first: a wider type for the result comes too late"
    _report_wrap(link, f"a 32-bit {what} overflows", f"{left} {symbol} {right} is {exact}", exact, 32, is_signed, fix)


def _cut(link: CoreLink, value: int, bits: int, is_signed: bool) -> None:
    fix = "keep offsets and lengths in int64_t or uint64_t"
    _report_wrap(link, f"a value is cut to {bits} bits", f"it is {value}", value, bits, is_signed, fix)


def _report_wrap(link: CoreLink, what: str, meant: str, exact: int, bits: int, is_signed: bool, fix: str) -> None:
    lowest = -(1 << bits - 1) if is_signed else 0
    kept = (exact - lowest) % (1 << bits) + lowest
    headline = f"{what} on its way to an address or a length: {meant}, and wraps to {kept}"
    link.core.report("wrap", "warning", headline, fix=fix)


HOOKS: dict[str, Callable[..., Any]] = {
    "task_type": _task_type,
    "wrapped": _wrapped,
    "cut": _cut,
    "only_on_3510": lambda link, name: link.core.expect_arch("3510", name),
}
