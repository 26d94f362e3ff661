"""``aicore-sim accuracy``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from aicore_sim.cli.common import Json, print_json

_PICTURES = (".png", ".svg", ".pdf")


def accuracy(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[CASE]...", help="Kernels or cases, such as relu or add.a2.4.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only the cheap subset that CI guards.")] = False,
    left_out: Annotated[bool, typer.Option(help="Also time each kernel with a fit that did not see it.")] = True,
    plot: Annotated[Path, typer.Option("--plot", "-o", help="Where the scatter plot goes.")] = Path("accuracy.png"),
    json: Json = False,
) -> None:
    """Compare predicted with published times, and draw the scatter plot."""
    if plot.suffix.lower() not in _PICTURES:
        raise ValueError(f"cannot draw {plot}: its name must end in {', '.join(_PICTURES)}")

    from rich.console import Console
    from rich.progress import track

    from aicore_sim.accuracy import report, score
    from aicore_sim.accuracy.catalogue import runnable, select_cases
    from aicore_sim.accuracy.plot import save_scatter

    results, unseen = [], []
    console = Console(stderr=True)
    chosen = select_cases(names or (), quick)
    cases = runnable(chosen)
    if not cases:
        raise ValueError("these cases are written in Ascend C, which needs g++")
    if len(cases) < len(chosen):
        console.print(f"Left out {len(chosen) - len(cases)} cases in Ascend C, which needs g++.")
    for case in track(cases, "Simulating", console=console, transient=True, disable=not console.is_terminal):
        run = score.record(case)
        results += score.results_of(case, run)
        if left_out:
            unseen += score.results_left_out(case, run)
    document = report.document(results, unseen)
    if not json:
        print(report.as_text(document))
    save_scatter(results, plot)
    if json:
        print_json({**document, "plot": plot})
    else:
        print(f"Saved {plot}")
