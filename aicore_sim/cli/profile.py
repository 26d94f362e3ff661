"""``aicore-sim profile``."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aicore_sim.cli.common import Json, print_json
from aicore_sim.cli.target import Target, takes_target

if TYPE_CHECKING:
    from aicore_sim.analysis.judgement import Verdict
    from aicore_sim.record.run import Run

_QUIET_SECONDS = 3.0


@takes_target
def profile(
    target: Target,
    out: Annotated[Path | None, typer.Option(help="Write the report, trace, CSV files and saved run here.")] = None,
    top: Annotated[int, typer.Option(min=0, help="How many source lines to list.")] = 8,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="CAUSE", help="Also time the run without a cause, such as bank-conflict."),
    ] = None,
    json: Json = False,
) -> None:
    """Say what limits a kernel, at which line, and what a change would gain."""
    from aicore_sim import analysis
    from aicore_sim.analysis.experiments import check_causes
    from aicore_sim.cli.execute import execute

    check_causes(without or ())
    if out is not None and out.exists() and not out.is_dir():
        raise ValueError(f"--out takes a folder, and {out} is a file")
    outcome = execute(target, json)
    profiles, texts, files = [], [], []
    for number, run in enumerate(outcome.runs, 1):
        verdict = analysis.verdict(run, _progress())
        profiles.append(_summary(run, verdict, top))
        texts.append(_describe(run, verdict, profiles[-1]["lines"]))
        if without and run.complete:
            cycles = analysis.what_if(run, without=without).cycles
            profiles[-1]["without"] = {"causes": without, "cycles": cycles}
            texts.append(f"Without {', '.join(without)}: {cycles:,} cycles, against {run.cycles:,}.")
        if out is not None:
            from aicore_sim.analysis.exports.folder import write_folder

            folder = out / f"launch-{number}" if len(outcome.runs) > 1 else out
            written, omitted = write_folder(run, verdict, folder)
            files += written
            texts.append(f"wrote {written[0]}, and beside it the trace, the saved run and CSV files. {omitted}".strip())

    wrong = outcome.comparison.message if outcome.comparison is not None and not outcome.comparison.ok else ""
    if json:
        print_json({"ok": not outcome.status, "failure": outcome.failure or wrong, "runs": profiles, "files": files})
    else:
        texts += [f"WRONG RESULT: {wrong}"] * bool(wrong) + [f"error: {outcome.failure}"] * bool(outcome.failure)
        print("\n\n".join(texts) or "No kernel was launched.")
    raise typer.Exit(outcome.status)


def _progress() -> Callable[[str], None]:
    due = time.monotonic() + _QUIET_SECONDS

    def report(step: str) -> None:
        if time.monotonic() >= due:
            print(step, file=sys.stderr, flush=True)

    return report


def _summary(run: Run, verdict: Verdict, top: int) -> dict[str, Any]:
    import msgspec

    from aicore_sim import analysis

    stalls = analysis.stalls(run).groupby(["pipe", "cause", "file", "line", "busy"], as_index=False)[["cycles"]].sum()
    return {
        "name": run.name,
        "chip": run.chip.name,
        **{name: getattr(run, name) for name in ("cores", "cycles", "time_us", "task_us", "instructions", "complete")},
        "verdict": msgspec.to_builtins(verdict) | {"text": str(verdict)},
        "utilisation": analysis.utilisation(run).groupby("pipe", sort=False)["ratio"].mean().to_dict(),
        "lines": analysis.lines(run).head(top).to_dict("records"),
        "stalls": stalls.sort_values("cycles", ascending=False, kind="stable").to_dict("records"),
        "findings": msgspec.to_builtins(run.findings),
    }


def _describe(run: Run, verdict: Verdict, lines: list[dict[str, Any]]) -> str:
    from aicore_sim import analysis
    from aicore_sim.analysis.names import label
    from aicore_sim.analysis.wording import count_of

    busy = analysis.utilisation(run).groupby("pipe", sort=False)["ratio"].mean()
    rows = [
        f"{run.name} on {run.chip.name}, {count_of(run.cores, 'core')}: {run.cycles:,} cycles, {run.time_us:,.2f} us; "
        f"busy {'  '.join(f'{pipe} {ratio:.0%}' for pipe, ratio in busy.items())}",
        "",
        str(verdict),
    ]
    if lines:
        width = max(len(label(line["file"], line["line"])) for line in lines)
        rows += ["", "Top lines, by share of the critical path; busy, lost and stalled are cycles per core:"]
        rows.append(f"  {'path':>4} {'busy':>10} {'lost':>10} {'stalled':>10}  {'pipe':5} line")
        for line in lines:
            means = " ".join(f"{line[f'{name}_cycles'] / run.cores:10,.0f}" for name in ("busy", "lost", "stall"))
            source = "".join(letter for letter in line["source"][:60] if letter.isprintable())
            place = f"{label(line['file'], line['line']):{width}}"
            rows.append(
                f"  {line['critical_cycles'] / max(run.cycles, 1):4.0%} {means}  {line['pipe']:5} {place}  {source}"
            )
    return "\n".join([*rows, *[""] * bool(run.findings), *map(str, run.findings)])
