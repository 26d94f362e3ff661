"""What a source declares about its kernel."""

from __future__ import annotations

from aicore_sim.frontends.ascendc.link import CoreLink
from aicore_sim.frontends.ascendc.rows import Hook, Row


def _task_type(link: CoreLink, name: str) -> None:
    if "AIC_" in name:
        link.core.fail("unsupported", f"{name} is unsupported: the cube unit is not modelled")
    link.core.launch.task_type = name


ROWS: list[Row] = [
    Hook("task_type", _task_type),
    Hook("only_on_3510", lambda link, name: link.core.expect_arch("3510", name)),
]
