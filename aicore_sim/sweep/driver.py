"""The sweep itself: find what is not yet stored, run it, and build the table."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aicore_sim.record.files import write_text
from aicore_sim.sweep import executors
from aicore_sim.sweep.chart import plot_sweep
from aicore_sim.sweep.fingerprints import digest, digest_chip, digest_simulator
from aicore_sim.sweep.grid import RESULT_COLUMNS, Configuration, expand
from aicore_sim.sweep.jobs import Job, make_jobs
from aicore_sim.sweep.problems import best_rows, shape_axes
from aicore_sim.sweep.store import Store
from aicore_sim.sweep.subjects import subject_for

if TYPE_CHECKING:
    import pandas as pd

_MAX_WORKERS = 1024
_TIMEOUT, _MAX_TIMEOUT = 1800, 1_000_000  # seconds


def sweep(
    target: str | os.PathLike[str] | Callable[..., Any],
    grid: Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    include_dirs: Collection[str | os.PathLike[str]] = (),
    progress: bool = True,
    timeout: float = _TIMEOUT,
    per: str | Collection[str] | None = None,
    reference: str | Callable[..., Any] | None = None,
) -> pd.DataFrame:
    """Run every combination of the grid's values, and return a row for each.

    ``target`` is an operator's name, a function, ``"file.py:function"``, or a program's file. The column ``best`` marks
    the quickest row that is correct and free of errors, for each shape, or for each combination of the axes ``per``.
    With ``out``, rows are stored in that folder as they arrive, a later call reuses those that still hold, and
    results.csv and sweep.png are written there. A row fails once it has run for ``timeout`` seconds.

    ``target`` may also be an operator's folder, or what ``load_op`` returns. Its outputs are checked against
    ``reference``: a function, ``"file.py"`` or ``"file.py:function"``.
    """
    if workers is not None and not 1 <= workers <= _MAX_WORKERS:
        raise ValueError(f"workers must be from 1 to {_MAX_WORKERS}, not {workers}")
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise ValueError(f"timeout must be above 0 and at most {_MAX_TIMEOUT:,} seconds, not {timeout}")
    per = [per] if isinstance(per, str) else per
    if unknown := [name for name in per or () if name not in grid]:
        raise ValueError(f"per names {unknown[0]!r}, and the grid's axes are {', '.join(grid) or 'none'}")
    subject, configurations = subject_for(target, include_dirs, reference), expand(grid)
    jobs, identity = make_jobs(subject, configurations, timeout), digest(subject.identity(), digest_simulator())
    keys = [_key(identity, job) for job in jobs]
    folder = None if out is None else Path(out)
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(Store(folder and folder / "sweep.db")) as store:
        results = {number: result for number, key in enumerate(keys) if (result := store.get(key)) is not None}
        reused, missing = len(results), {number: job for number, job in enumerate(jobs) if number not in results}
        with (
            _progress_bar(len(jobs), reused, progress) as advance,
            contextlib.closing(_run(missing, workers, scheduler)) as arriving,
        ):
            for number, outcome in arriving:
                results[number] = outcome.row
                if outcome.files is not None:
                    store.put(keys[number], configurations[number], outcome.row, outcome.files)
                advance()
    table = _table(configurations, [results[number] for number in range(len(jobs))], per)
    table.attrs["reused"] = reused
    if folder is not None:
        write_text(folder / "results.csv", _csv(table))
        plot_sweep(table, folder / "sweep.png")
    return table


def _key(identity: str, job: Job) -> str:
    options = {name: digest_chip(value) if name == "chip" else value for name, value in job.options.items()}
    return digest(identity, json.dumps([job.axes, options], sort_keys=True))


def _run(jobs: dict[int, Job], workers: int | None, scheduler: str | None) -> executors.Results:
    if scheduler is not None and jobs:
        return executors.on_cluster(jobs, scheduler)
    if workers == 1 or not jobs:
        return executors.in_this_process(jobs)
    import loky

    return executors.in_processes(jobs, workers or loky.cpu_count())


@contextlib.contextmanager
def _progress_bar(total: int, done: int, shown: bool) -> Any:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not shown, redirect_stdout=False) as bar:
        task = bar.add_task("sweep", total=total, completed=done)
        yield lambda: bar.advance(task)


def _table(
    configurations: list[Configuration], results: list[dict[str, Any]], per: Collection[str] | None
) -> pd.DataFrame:
    import pandas as pd

    rows = [result | each for each, result in zip(configurations, results, strict=True)]
    counts = dict.fromkeys(("cycles", "instructions", "errors", "warnings"), "Int64")
    table = pd.DataFrame(rows, columns=[*configurations[0], *RESULT_COLUMNS])
    table = table.astype(counts | {"correct": "boolean", "time_us": float, "task_us": float})
    table.attrs["per"] = shape_axes(configurations, results) if per is None else list(per)
    table["best"] = table.index.isin(best_rows(configurations, results, table.attrs["per"]))
    return table


def _csv(table: pd.DataFrame) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, tuple):
            value = "x".join(map(str, value))
        # A spreadsheet would run text that starts like a formula.
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    text = {str(name): table[name].map(cell) for name in table.select_dtypes(exclude=["number", "bool", "boolean"])}
    return table.assign(**text).rename(columns=cell).to_csv(index=False, lineterminator="\n")
