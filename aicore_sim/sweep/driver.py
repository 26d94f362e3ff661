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
from aicore_sim.sweep.store import Store
from aicore_sim.sweep.subjects import Job, make_jobs, subject_for

if TYPE_CHECKING:
    import pandas as pd

_MAX_WORKERS = 1024
_CRASHED = {"status": "failed", "reason": "its worker process died, perhaps for lack of memory"}


def sweep(
    target: str | os.PathLike[str] | Callable[..., Any],
    grid: Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    include_dirs: Collection[str | os.PathLike[str]] = (),
    progress: bool = True,
) -> pd.DataFrame:
    """Run every combination of the grid's values, and return a row for each.

    ``target`` is an operator's name, a function, ``"file.py:function"``, or a program's file. The column ``best`` marks
    the quickest row that is correct and free of errors. With ``out``, rows are stored in that folder as they arrive, a
    later call reuses those that still hold, and results.csv and sweep.png are written there.
    """
    if workers is not None and not 1 <= workers <= _MAX_WORKERS:
        raise ValueError(f"workers must be from 1 to {_MAX_WORKERS}, not {workers}")
    subject, configurations = subject_for(target, include_dirs), expand(grid)
    jobs, identity = make_jobs(subject, configurations), digest(subject.identity(), digest_simulator())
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
                results[number] = _CRASHED if outcome is None else outcome[0]
                if outcome is not None:  # a crash may not happen again, so it is not kept
                    store.put(keys[number], configurations[number], *outcome)
                advance()
    table = _table(configurations, results)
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


def _table(configurations: list[Configuration], results: dict[int, dict[str, Any]]) -> pd.DataFrame:
    import pandas as pd

    rows = [each | results[number] for number, each in enumerate(configurations)]
    counts = dict.fromkeys(("cycles", "instructions", "errors", "warnings"), "Int64")
    table = pd.DataFrame(rows, columns=[*configurations[0], *RESULT_COLUMNS])
    table = table.astype(counts | {"correct": "boolean", "time_us": float, "task_us": float})
    usable = table["task_us"][table["status"] == "ok"]
    table["best"] = table.index == (usable.idxmin() if len(usable) else -1)
    return table


def _csv(table: pd.DataFrame) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, tuple):
            value = "x".join(map(str, value))
        # A spreadsheet would run text that starts like a formula.
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    text = {str(name): table[name].map(cell) for name in table.select_dtypes(exclude=["number", "bool", "boolean"])}
    return table.assign(**text).rename(columns=cell).to_csv(index=False, lineterminator="\n")
