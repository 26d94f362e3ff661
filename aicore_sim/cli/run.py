"""``aicore-sim run``."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aicore_sim.cli.common import Json, print_json
from aicore_sim.cli.target import Target, takes_target

if TYPE_CHECKING:
    from aicore_sim.record.run import Run

_MOST_ITEMS = 8


@takes_target
def run(
    target: Target,
    out: Annotated[Path | None, typer.Option(help="The folder for an operator's outputs (out).")] = None,
    plot: Annotated[Path | None, typer.Option(help="Save the timeline chart here (.png, .svg or .pdf).")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the run here, for profile, plot and diff.")] = None,
    json: Json = False,
) -> None:
    """Run an operator, an operator's folder or your own program: check it and time it."""
    import msgspec

    from aicore_sim import analysis
    from aicore_sim.cli.execute import execute
    from aicore_sim.frontends.tensor_files import write_tensor

    if plot is not None and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"--plot takes a .png, .svg or .pdf file, not {plot}")
    _refuse_other_file(save)
    outcome = execute(target, json)
    runs, comparison = outcome.runs, outcome.comparison
    writers: dict[Path, Callable[[Path], object]] = {}
    suffix = ".bin" if target.input is not None and target.input.suffix.lower() == ".bin" else ".npy"
    for number, each in enumerate(runs):
        label = f"-{number + 1}" * (len(runs) > 1)
        if (comparison is not None and outcome.mismatches is None) or out is not None:
            folder = (out or Path("out")) / (f"launch{label}" if label else "")
            for name, tensor in each.outputs.items():
                writers[folder / f"{name}{suffix}"] = functools.partial(write_tensor, tensor=tensor)
        if plot is not None:
            writers[plot.with_stem(plot.stem + label)] = functools.partial(analysis.plot_timeline, each)
        if save is not None:
            _refuse_other_file(path := save.with_stem(save.stem + label))
            if path in writers:
                raise ValueError(f"--save names {path}, which this command also writes; choose another path")
            writers[path] = each.save
    files = list(writers)
    outcome.refuse_overwriting(files)
    for path, write in writers.items():
        write(path)

    if json:
        findings = [msgspec.to_builtins(f) | {"launch": n} for n, each in enumerate(runs) for f in each.findings]
        print_json(
            {
                "ok": not outcome.status,
                "cycles": sum(each.cycles for each in runs),
                "reference": comparison
                and {name: getattr(comparison, name) for name in ("ok", "worst_error", "message")},
                "mismatches": [] if outcome.mismatches is None else outcome.mismatches.to_dict("records"),
                "failure": outcome.failure,
                "findings": findings,
                "runs": [_summary(each) for each in runs],
                "files": files,
            }
        )
    else:
        lines = [_describe(each) for each in runs] or ["No kernel was launched."]
        if comparison is not None:
            lines.append(f"{'result' if comparison.ok else 'WRONG RESULT'}: {comparison.message}")
        lines += [f"error: {outcome.failure}"] * bool(outcome.failure)
        print("\n".join(lines + [f"wrote {', '.join(map(str, files))}"] * bool(files)))
    raise typer.Exit(outcome.status)


def _refuse_other_file(save: Path | None) -> None:
    """A program may read files that we never hear of, so a saved run replaces only another."""
    from aicore_sim.record.storage import looks_saved

    if save is not None and save.is_file() and save.stat().st_size and not looks_saved(save):
        raise ValueError(f"--save would overwrite {save}, which is not a saved run; choose another path")


def _busy_shares(run: Run) -> dict[Any, float]:
    from aicore_sim import analysis

    return analysis.utilisation(run).groupby("pipe", sort=False, observed=True)["ratio"].mean().to_dict()


def _summary(run: Run) -> dict[str, Any]:
    import msgspec

    from aicore_sim.machine.expected_error import expected_error

    numbers = {name: getattr(run, name) for name in ("cores", "cycles", "time_us", "task_us", "instructions")}
    return {
        "name": run.name,
        "chip": run.chip.name,
        **numbers,
        "complete": run.complete,
        "caches": run.caches.state,
        "expected_error": msgspec.to_builtins(expected_error(run)),
        "utilisation": _busy_shares(run),
        "notes": run.notes,
        "tiling": run.tiling,
    }


def _describe(run: Run) -> str:
    from aicore_sim.machine.expected_error import expected_error

    lines = [f"{run.name} on {run.chip.name}, {run.cores} core{'s' * (run.cores != 1)}"]
    if run.complete:
        busy = "  ".join(f"{pipe} {ratio:.0%}" for pipe, ratio in _busy_shares(run).items())
        lines += [
            f"  time         {run.cycles:,} cycles, {run.time_us:,.2f} us ({run.task_us:,.2f} us with launch)",
            f"  likely error {expected_error(run) or 'unknown'}",
            f"  caches       {run.caches}",
            f"  utilisation  {busy}",
            f"  checks       {_verdict(run)} in {run.instructions:,} instructions",
        ]
    else:
        lines.append(f"  stopped after {run.instructions:,} instructions")
    lines += _tiling_lines(run.tiling)
    lines += [f"  note: {note}" for note in run.notes]
    return "\n".join([*lines, *map(str, run.findings)])


def _tiling_lines(tiling: dict[str, Any]) -> list[str]:
    text = " ".join(f"{name}={value}" for name, value in _fields(tiling))
    return textwrap.wrap(
        text, 120, initial_indent="  tiling       ", subsequent_indent=" " * 15, break_long_words=False
    )


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Under the names that `tiling.NAME=` takes. An array loses the zeros at its end, which are seldom in use."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            used = min(max((place + 1 for place, item in enumerate(value) if item), default=1), _MOST_ITEMS)
            yield prefix + name, f"[{','.join(map(str, value[:used]))}{',...' * (used < len(value))}]"
        else:
            yield prefix + name, str(value)


def _verdict(run: Run) -> str:
    if not run.options.get("checks", True):
        return "not run"
    counts = {kind: sum(f.severity == kind for f in run.findings) for kind in ("error", "warning", "note")}
    return ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count) or "no findings"
