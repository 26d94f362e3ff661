"""``aicore-sim diff``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aicore_sim.cli.common import Json, print_json
from aicore_sim.cli.target import Target

if TYPE_CHECKING:
    from aicore_sim.record.run import Run

_SIDE = "A saved run, a folder from `profile --out`, the vendor's CSV file, or a program that launches one kernel."


def diff(
    a: Annotated[Path, typer.Argument(help=_SIDE)],
    b: Annotated[Path, typer.Argument(help="The same, to compare with A.")],
    out: Annotated[Path | None, typer.Option(help="Draw the two side by side here (.png, .svg or .pdf).")] = None,
    op: Annotated[str, typer.Option(help="Of an op_summary.csv, the launches with this in their name or shapes.")] = "",
    json: Json = False,
) -> None:
    """Explain why two runs differ, or compare a run with a profile from hardware."""
    from aicore_sim import analysis
    from aicore_sim.analysis.difference import opened

    if out is not None:
        from aicore_sim.analysis.charts.style import format_of

        format_of(out)
    sides = opened(_run_if_program(a, json), _run_if_program(b, json), op)
    difference = analysis.diff(*sides)
    if out is not None:
        analysis.plot_comparison(*sides, out)
    if json:
        tables = {name: getattr(difference, name).to_dict("records") for name in ("pipes", "path", "stalls", "lines")}
        words = {"headline": difference.headline, "reasons": difference.reasons}
        print_json({"ok": True, "a": a, "b": b, **words, **tables, "files": [out] * (out is not None)})
    else:
        print(f"a: {a}\nb: {b}\n\n{difference}" + f"\n\nwrote {out}" * (out is not None))


def _run_if_program(path: Path, json: bool) -> Run | Path:
    from aicore_sim.frontends.programs import SCRIPT_SUFFIXES, SOURCE_SUFFIXES

    if path.suffix.lower() not in SCRIPT_SUFFIXES + SOURCE_SUFFIXES:
        return path
    from aicore_sim.cli.execute import execute

    outcome = execute(Target([str(path)]), json)
    if outcome.failure or len(outcome.runs) != 1:
        problem = (
            outcome.failure or f"it launches {len(outcome.runs)} kernels; save them with `run --save` and name one"
        )
        raise ValueError(f"cannot compare {path}: {problem}")
    return outcome.runs[0]
