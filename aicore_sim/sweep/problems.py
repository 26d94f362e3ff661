"""Which rows of a sweep compete: those that solve the same problem."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import Any

from aicore_sim.sweep.grid import Configuration


def shape_axes(configurations: Sequence[Configuration], results: Sequence[dict[str, Any]]) -> list[str]:
    """The axes that are called ``shape``, or that change the shapes of the kernel's inputs."""
    names = list(configurations[0])

    def changes_shapes(axis: str) -> bool:
        seen: dict[str, str] = {}
        others = [name for name in names if name != axis]
        rows = (
            (each, result["shapes"]) for each, result in zip(configurations, results, strict=True) if "shapes" in result
        )
        return any(seen.setdefault(_key(each, others), shapes) != shapes for each, shapes in rows)

    varying = [name for name in names if len({_key(each, [name]) for each in configurations}) > 1]
    return [name for name in varying if name == "shape" or changes_shapes(name)]


def best_rows(
    configurations: Sequence[Configuration], results: Sequence[dict[str, Any]], per: Collection[str]
) -> set[int]:
    """The quickest usable row for each combination of these axes."""
    best: dict[str, int] = {}
    usable = (number for number, result in enumerate(results) if result["status"] == "ok")
    for number in sorted(usable, key=lambda number: results[number]["task_us"]):
        best.setdefault(_key(configurations[number], per), number)
    return set(best.values())


def _key(configuration: Configuration, names: Collection[str]) -> str:
    return json.dumps([configuration[name] for name in names])
