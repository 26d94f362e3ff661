"""One configuration of a sweep, from its axes to its row."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import io
import pickle
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from aicore_sim import launcher
from aicore_sim.chips import DEFAULT_CHIP, Chip, load_chip
from aicore_sim.frontends.inputs import digest_file, files_read, note_files
from aicore_sim.frontends.operators.described import PREFIXES
from aicore_sim.frontends.programs import describe_exception
from aicore_sim.launcher.user_files import is_users_file
from aicore_sim.launcher.watchdog import interrupt
from aicore_sim.record.run import KernelError, Run
from aicore_sim.sweep.fingerprints import digest_simulator
from aicore_sim.sweep.grid import Configuration
from aicore_sim.sweep.imports import fresh_imports, users_modules
from aicore_sim.sweep.subjects import LAUNCH_AXES, Subject, WrongResultError

_UNCHECKED = "unchecked"


class Outcome(NamedTuple):
    row: dict[str, Any]  # the result's columns
    files: dict[str, str] | None = None  # the digest of each user's file behind it; None if it must not be stored


def failed(reason: str) -> Outcome:
    return Outcome({"status": "failed", "reason": reason})


def timed_out(seconds: float) -> Outcome:
    return failed(f"it was still running at the limit of {seconds:g} s for a row; raise it with timeout= (--timeout)")


class _OutOfTime(KeyboardInterrupt):
    """Every layer unwinds for a KeyboardInterrupt, and ends its child process."""


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    timer = threading.Timer(seconds, interrupt, (threading.get_ident(), _OutOfTime))
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


@dataclass(frozen=True)
class Job:
    """It carries its chip, so that a worker needs no chip file."""

    subject: Subject | bytes
    axes: Configuration
    options: dict[str, Any]
    timeout: float
    simulator: str = dataclasses.field(default_factory=digest_simulator)

    def for_a_worker(self) -> Job:
        """The subject travels as bytes, so that the worker imports its modules within the row."""
        return dataclasses.replace(self, subject=cloudpickle.dumps(self.subject))

    def __call__(self) -> Outcome:
        runs: list[Run] = []
        # A function that the caller holds goes on using the modules that it has, and its identity describes those.
        live = not isinstance(self.subject, bytes) and self.subject.is_live
        with files_read() as files, fresh_imports(keep_imported=live):
            note_files(users_modules().values())
            try:
                with _time_limit(self.timeout), launcher.across_threads(), contextlib.redirect_stdout(io.StringIO()):
                    status, reason = self._attempt(runs)
            except _OutOfTime:
                return timed_out(self.timeout)
            note_files([*users_modules().values(), *(file for run in runs for file in run.sources if file[:1] != "<")])
        files = {file: digest for file, digest in files.items() if is_users_file(file)}
        # With an edit while it ran, or a worker that has another release, nothing says which code gave the row.
        sure = self.simulator == digest_simulator() and all(digest_file(file) == old for file, old in files.items())
        return Outcome(_row(runs, status, reason), files if sure else None)

    def _attempt(self, runs: list[Run]) -> tuple[str, str]:
        try:
            subject = pickle.loads(self.subject) if isinstance(self.subject, bytes) else self.subject
            subject.run(self.axes, self.options, runs.append)
            return "" if subject.checks_results() else _UNCHECKED, ""
        except WrongResultError as error:
            return "wrong", str(error)
        except KernelError as error:
            runs += [error.run] * (error.run not in runs)
        except (Exception, SystemExit) as error:
            return "failed", describe_exception(error)
        return "", ""


def _row(runs: list[Run], status: str, reason: str) -> dict[str, Any]:
    finished = status != "failed" and bool(runs) and all(run.complete for run in runs)
    checked = finished and status != _UNCHECKED and all(run.options["values"] for run in runs)
    row: dict[str, Any] = {"correct": status != "wrong" if checked else None}
    if errors := [finding for run in runs for finding in run.errors]:
        where = "".join(f" at {Path(file).name}:{line}" for file, line in errors[0].locations[:1])
        status, reason = "error", f"{errors[0].code}{where}: {errors[0].message.splitlines()[0]}"
    elif not runs:
        status, reason = "failed", reason or "it launched no kernel"
    if finished:
        totals = ("cycles", "time_us", "task_us", "instructions")
        row |= {name: sum(getattr(run, name) for run in runs) for name in totals} | {"shapes": _shapes(runs[0])}
    warnings = sum(finding.severity == "warning" for run in runs for finding in run.findings)
    return row | {
        "status": "ok" if status in ("", _UNCHECKED) else status,
        "reason": " ".join(reason.split()),
        "errors": len(errors),
        "warnings": warnings,
    }


def _shapes(run: Run) -> str:
    """Of the first argument and the other inputs. A workspace's size may follow the tiling, and not the problem."""
    return str([tensor.shape for n, tensor in enumerate(run.tensors) if not n or tensor.name not in run.outputs])


def make_jobs(subject: Subject, configurations: list[Configuration], timeout: float) -> list[Job]:
    """Split each configuration into the subject's own axes and the launch options. A bad chip stops the sweep here."""
    names = list(configurations[0])
    parameters = [name for name in names if "." in name and not name.startswith(PREFIXES)]
    # A subject may have an axis of its own by this name, from before the launch option.
    states = all(each.get("caches") in ("first", "cold", "warm") for each in configurations)
    launch_axes = (*LAUNCH_AXES, *["caches"] * states)
    own = [name for name in names if name not in ("chip", *parameters, *launch_axes)]
    with fresh_imports(keep_imported=subject.is_live):
        subject.check_axes(own)

    @functools.cache
    def chip(name: str, *values: float) -> Chip:
        return load_chip(name).replace(dict(zip(parameters, values, strict=True)))

    jobs = []
    for each in configurations:
        options = {name: each[name] for name in launch_axes if name in each}
        if "chip" in each or parameters:
            options["chip"] = chip(each.get("chip", DEFAULT_CHIP), *(each[name] for name in parameters))
        jobs.append(Job(subject, {name: each[name] for name in own}, options, timeout))
    return jobs
