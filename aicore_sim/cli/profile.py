"""``aicore-sim profile``."""

from __future__ import annotations

import dataclasses
import shlex
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aicore_sim.cli.common import Json, print_json
from aicore_sim.cli.target import Target, takes_target

if TYPE_CHECKING:
    from aicore_sim.analysis.verdicts import Verdict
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
    prove_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RUN|SHAPE|'ARGS'",
            help="Advise removing a flag or barrier only if this can do without it too: a saved run, an operator's "
            "shape, or other arguments for the program or folder. May be repeated.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Say what limits a kernel, at which line, and what a change would gain."""
    from aicore_sim import analysis
    from aicore_sim.analysis.changes.sync import unfit_for_proof
    from aicore_sim.analysis.experiments import check_causes
    from aicore_sim.checks import needless
    from aicore_sim.checks.shapes import launch_in_words
    from aicore_sim.cli.execute import execute
    from aicore_sim.launcher import retime

    check_causes(without or ())
    if out is not None and out.exists() and not out.is_dir():
        raise ValueError(f"--out takes a folder, and {out} is a file")
    outcome = execute(target, json)
    given = [run for words in prove_on or () for run in _other_runs(target, words, json)]
    for other in given:
        if outcome.runs and all(reasons := [unfit_for_proof(run, other) for run in outcome.runs]):
            raise ValueError(f"--prove-on proves nothing: {reasons[0]}")
    if out is not None:
        from aicore_sim.analysis.exports import folder

        folders = folder.launch_folders(out, len(outcome.runs))
        outcome.refuse_overwriting(folder.files_at_stake(out, folders))
        folder.clear_others(out, folders)
    profiles, texts, files, progress = [], [], [], _progress()
    # A program's other launches of the same source are further shapes too. Of those that repeat, one is enough.
    shapes = {(run.name, launch_in_words(run), run.instructions): run for run in outcome.runs}
    for number, run in enumerate(outcome.runs):
        others = [other for other in (*shapes.values(), *given) if other is not run and not unfit_for_proof(run, other)]
        if others and any(finding.code == "needless-sync" for finding in run.findings):
            run.findings = [f for f in run.findings if f.code != "needless-sync"] + needless.find(run, retime, others)
        verdict = analysis.verdict(run, progress, prove_on=others)
        profiles.append(_summary(run, verdict, top))
        texts.append(_describe(run, verdict, profiles[-1]["lines"]))
        if without and run.complete:
            cycles = analysis.what_if(run, without=without).cycles
            profiles[-1]["without"] = {"causes": without, "cycles": cycles}
            texts.append(f"Without {', '.join(without)}: {cycles:,} cycles, against {run.cycles:,}.")
        if out is not None:
            written, omitted = folder.write_folder(run, verdict, folders[number], progress)
            files += written
            texts.append(f"wrote {written[0]}, and beside it the trace, the saved run and CSV files. {omitted}".strip())

    wrong = outcome.comparison.message if outcome.comparison is not None and not outcome.comparison.ok else ""
    if json:
        print_json({"ok": not outcome.status, "failure": outcome.failure or wrong, "runs": profiles, "files": files})
    else:
        texts += [f"WRONG RESULT: {wrong}"] * bool(wrong) + [f"error: {outcome.failure}"] * bool(outcome.failure)
        print("\n\n".join(texts) or "No kernel was launched.")
    raise typer.Exit(outcome.status)


def _other_runs(target: Target, words: str, json: bool) -> list[Run]:
    from aicore_sim.analysis.exports.folder import saved_run_at
    from aicore_sim.cli.execute import execute
    from aicore_sim.frontends.programs import SOURCE_SUFFIXES
    from aicore_sim.programs.registry import OPERATORS
    from aicore_sim.record.run import Run

    if saved := saved_run_at(words):
        return [Run.load(saved)]
    if target.words[0].lower().replace("-", "_") in OPERATORS:
        other = dataclasses.replace(target, shape=words, input=None)
    else:
        arguments = shlex.split(words)
        named = {word.partition("=")[0] for word in arguments}
        # An operator folder keeps the inputs and attributes that are not named again, and a program its source files.
        kept = [
            word
            for word in target.words[1:]
            if Path(word).suffix in SOURCE_SUFFIXES
            or (Path(target.words[0]).is_dir() and word.partition("=")[0] not in named)
        ]
        other = dataclasses.replace(target, words=[target.words[0], *kept, *arguments])
    outcome = execute(other, json)
    if outcome.failure or not outcome.runs:
        raise ValueError(f"--prove-on {words}: {outcome.failure or 'no kernel was launched'}")
    return outcome.runs


def _progress() -> Callable[[str], None]:
    due = time.monotonic() + _QUIET_SECONDS

    def report(step: str) -> None:
        if time.monotonic() >= due:
            print(step, file=sys.stderr, flush=True)

    return report


def _summary(run: Run, verdict: Verdict, top: int) -> dict[str, Any]:
    import msgspec

    from aicore_sim import analysis
    from aicore_sim.machine.expected_error import expected_error

    stalls = analysis.stalls(run).groupby(["pipe", "cause", "file", "line", "busy"], as_index=False)[["cycles"]].sum()
    return {
        "name": run.name,
        "chip": run.chip.name,
        **{name: getattr(run, name) for name in ("cores", "cycles", "time_us", "task_us", "instructions", "complete")},
        "caches": run.caches.state,
        "expected_error": msgspec.to_builtins(expected_error(run)),
        "verdict": msgspec.to_builtins(verdict) | {"text": str(verdict)},
        "utilisation": analysis.utilisation(run).groupby("pipe", sort=False)["ratio"].mean().to_dict(),
        "lines": analysis.lines(run, by="stack").query("calls > 0 or lost_cycles > 0").head(top).to_dict("records"),
        "stalls": stalls.sort_values("cycles", ascending=False, kind="stable").to_dict("records"),
        "findings": msgspec.to_builtins(run.findings),
    }


def _describe(run: Run, verdict: Verdict, lines: list[dict[str, Any]]) -> str:
    from aicore_sim import analysis
    from aicore_sim.analysis.names import place
    from aicore_sim.analysis.wording import count_of

    busy = analysis.utilisation(run).groupby("pipe", sort=False)["ratio"].mean()
    rows = [
        f"{run.name} on {run.chip.name}, {count_of(run.cores, 'core')}: {run.cycles:,} cycles, {run.time_us:,.2f} us; "
        f"busy {'  '.join(f'{pipe} {ratio:.0%}' for pipe, ratio in busy.items())}",
        "",
        str(verdict),
    ]
    if lines:
        width = max(len(place(run, line["stack"])) for line in lines)
        rows += ["", "Top lines, by share of the critical path; the rest are cycles per core:"]
        rows.append(f"  {'path':>4} {'busy':>10} {'lost':>10} {'scalar':>10} {'stalled':>10}  {'pipe':5} line")
        for line in lines:
            means = " ".join(
                f"{line[f'{name}_cycles'] / run.cores:10,.0f}" for name in ("busy", "lost", "scalar", "stall")
            )
            source = "".join(letter for letter in line["source"][:60] if letter.isprintable())
            where = f"{place(run, line['stack']):{width}}"
            rows.append(
                f"  {line['critical_cycles'] / max(run.cycles, 1):4.0%} {means}  {line['pipe']:5} {where}  {source}"
            )
    return "\n".join([*rows, *[""] * bool(run.findings), *map(str, run.findings)])
