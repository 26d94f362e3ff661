"""``aicore-sim sweep``."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from aicore_sim.cli import common
from aicore_sim.cli.target import Target
from aicore_sim.frontends.notation import parse_dtype, parse_shape

_MOST_ROWS = 20
_VALUE = re.compile(r"(?:\[[^\]]*\]+|[^,])+")  # a comma between square brackets belongs to a list


def sweep(
    target: Annotated[
        str, Argument(help="An operator or its folder, file.py:function, a script, or an Ascend C program.")
    ],
    axes: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME=VALUE,VALUE...]...",
            help="The grid, such as shape=64x128,256x1024 tile=1024,4096 chip=910b1,950pr core.clock=1500,1850. "
            "For an Ascend C program, other names are macros. For a folder, they are its arguments, the sizes "
            "that those name, and its tiling's fields: x=MxN M=1,32 N=4096 tiling.buffers=1,2.",
        ),
    ] = None,
    out: Annotated[Path, Option(help="The folder for the table, the chart and the rows to resume from.")] = Path(
        "out/sweep"
    ),
    workers: Annotated[int | None, Option(help="Local processes. By default, one for each core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    include_dirs: Annotated[list[Path] | None, Option("-I", metavar="DIR", help="Ascend C: a header folder.")] = None,
    defines: Annotated[list[str] | None, Option("-D", metavar="NAME[=VALUE]", help="Folders: a macro.")] = None,
    op: Annotated[str | None, Option(metavar="NAME", help="Folders: which operator, if there are several.")] = None,
    reference: Annotated[str | None, Option(metavar="FILE[:FUNCTION]", help="Folders: check against this.")] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Fail a row that runs for longer.")] = 1800,
    per: Annotated[
        list[str] | None, Option(metavar="AXIS", help="Name the best for each value of this axis (each shape).")
    ] = None,
    json: common.Json = False,
) -> None:
    """Run a grid of configurations, and name the best correct one for each shape."""
    from aicore_sim.cli import folder
    from aicore_sim.programs.registry import OPERATORS
    from aicore_sim.sweep import chart, driver

    grid = _parse_grid(axes or [])
    subject: Any = target
    if target not in OPERATORS and Path(target).is_dir():
        given = Target([target], defines=defines, include_dirs=include_dirs, op=op)
        if not grid:
            raise folder.list_arguments(given, json)
        subject = folder.operator_of(given)
    elif defines or op:
        raise ValueError("-D and --op apply only to an operator's folder; for a program, a macro is an axis")
    with common.stdout_to_stderr(json):
        table = driver.sweep(
            subject,
            grid,
            out=out,
            workers=workers,
            scheduler=scheduler,
            include_dirs=include_dirs or (),
            timeout=timeout,
            per=per or None,
            reference=reference,
        )
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    winners = [row for row in rows if row["best"]]
    best = min(winners, key=lambda row: row["task_us"], default=None)
    files = [out / "results.csv", out / "sweep.png"]
    if json:
        common.print_json(
            {
                "ok": best is not None,
                "best": best,
                "best_of_each": winners,
                "per": table.attrs["per"],
                "reused": table.attrs["reused"],
                "rows": rows,
                "files": files,
            }
        )
    else:
        names = chart.varying_axes(table)
        usable = [row for row in rows if row["status"] == "ok"]
        failures = [row for row in rows if row["status"] != "ok"]
        for row in chart.leaders(table, _MOST_ROWS):
            print(f"{row['task_us']:12,.2f} us  {chart.label(row, names)}")
        for row in failures[:_MOST_ROWS]:
            print(f"{row['status']:>15}  {chart.label(row, names)}: {row['reason']}")
        print(f"{len(usable)} of {len(rows)} configurations are usable; {table.attrs['reused']} came from the store")
        per = table.attrs["per"]
        winner_of = {chart.label(row, per): row for row in winners}
        for problem in dict.fromkeys(chart.label(row, per) for row in rows):
            which, winner = f" for {problem}" * bool(per), winner_of.get(problem)
            if winner is None:
                print(f"no configuration{which} is correct and free of errors")
            else:
                unchecked = " (its numbers were not checked)" * (winner["correct"] is None)
                print(f"best{which}: {chart.label(winner, [name for name in names if name not in per])}{unchecked}")
        print(f"wrote {', '.join(map(str, files))}")
    raise typer.Exit(common.CLEAN if best else common.KERNEL_ERROR)


def _parse_grid(axes: list[str]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for axis in axes:
        name, _, values = axis.partition("=")
        if not name or not values:
            raise ValueError(f"{axis!r} is not an axis: write name=value,value, such as tile=1024,4096")
        grid.setdefault(name, []).extend(
            _parse_value(name, value.strip()) for value in _VALUE.findall(values) if value.strip()
        )
    return grid


def _parse_value(name: str, text: str) -> Any:
    if name == "chip":
        return text
    if name in ("shape", "dtype"):
        return parse_shape(text) if name == "shape" else parse_dtype(text)
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)
