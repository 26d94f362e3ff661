"""``aicore-sim plot``."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from aicore_sim.cli.common import Json, print_json
from aicore_sim.cli.target import Target, takes_target


@takes_target
def plot(
    target: Target,
    chart: Annotated[str, typer.Option(help="timeline, stalls, utilisation, heatmap, roofline or banks.")] = "timeline",
    out: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file (the chart's name, as PNG).")] = None,
    core: Annotated[list[int] | None, typer.Option(help="timeline: draw this core. May be repeated.")] = None,
    window: Annotated[str | None, typer.Option(metavar="FIRST:LAST", help="timeline: draw these cycles.")] = None,
    json: Json = False,
) -> None:
    """Draw one chart of a run."""
    from aicore_sim.analysis.charts.catalogue import CHARTS
    from aicore_sim.analysis.charts.style import format_of
    from aicore_sim.cli.execute import execute

    chart = chart.lower().replace("utilization", "utilisation")
    if chart not in CHARTS:
        raise ValueError(f"there is no chart {chart!r}; choose from {', '.join(CHARTS)}. `diff --out` draws two runs")
    out = out or Path(f"{chart}.png")
    format_of(out)
    options: dict[str, Any] = {"cores": core} if core else {}
    if window is not None:
        if not (match := re.fullmatch(r"(\d+)[:-](\d+)", re.sub(r"[,_\s]", "", window))):
            raise ValueError(f"--window takes two cycles, such as 1000:5000, not {window!r}")
        options["window"] = int(match[1]), int(match[2])
    if options and chart != "timeline":
        raise ValueError("--core and --window apply only to the timeline")

    outcome = execute(target, json)
    files = [out.with_stem(out.stem + f"-{n + 1}" * (len(outcome.runs) > 1)) for n in range(len(outcome.runs))]
    for run, file in zip(outcome.runs, files, strict=True):
        CHARTS[chart](run, file, **options)
    problems = [str(error) for run in outcome.runs for error in run.errors] + [outcome.failure] * bool(outcome.failure)
    if outcome.comparison is not None and not outcome.comparison.ok:
        problems.append(f"WRONG RESULT: {outcome.comparison.message}")
    if json:
        print_json({"ok": not outcome.status, "chart": chart, "files": files, "problems": problems})
    else:
        print("\n".join([*problems, f"wrote {', '.join(map(str, files))}" if files else "No kernel was launched."]))
    raise typer.Exit(outcome.status)
