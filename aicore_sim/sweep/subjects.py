"""What a sweep runs: a built-in operator, a Python function, or a whole program."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import os
import runpy
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from aicore_sim import launcher
from aicore_sim.chips import DEFAULT_CHIP, Chip, load_chip
from aicore_sim.frontends.inputs import files_read, note_files
from aicore_sim.frontends.programs import (
    SCRIPT_SUFFIXES,
    SOURCE_SUFFIXES,
    describe_exception,
    is_users_file,
    run_user_program,
)
from aicore_sim.programs.registry import OPERATORS
from aicore_sim.record.run import KernelError, Run
from aicore_sim.sweep.fingerprints import digest_files, digest_function
from aicore_sim.sweep.grid import Configuration

_LAUNCH_AXES = ("auto_sync", "values", "checks", "max_instructions")


class WrongResultError(Exception):
    pass


class Subject(Protocol):
    def identity(self) -> str:
        """Changes when the subject does, apart from the files that it reads."""

    def check_axes(self, names: Collection[str]) -> None:
        """Raise ValueError if a name would mean nothing to it."""

    def run(self, axes: Configuration, options: dict[str, Any], on_run: Callable[[Run], None]) -> None:
        """Raise WrongResultError if its own check fails. ``options`` are for its launches."""


@dataclass(frozen=True)
class _Operator:
    name: str

    def identity(self) -> str:
        return self.name

    def check_axes(self, names: Collection[str]) -> None:
        own = [option.name for option in OPERATORS[self.name].options]
        _refuse_others(self.name, names, ["shape", "dtype", "seed", "tile", "buffers", "cores", *own])

    def run(self, axes: Configuration, options: dict[str, Any], on_run: Callable[[Run], None]) -> None:
        operator, own = OPERATORS[self.name], dict(axes)
        shape = own.pop("shape", None)
        x = operator.generate((shape,) if isinstance(shape, int) else shape, own.pop("dtype", None), own.pop("seed", 0))
        tiling = {name: own.pop(name) for name in ("tile", "buffers", "cores") if name in own}
        with launcher.observed(on_run):
            run = operator.run(x, **own, **tiling, **options)
        if options.get("values", True) and not (comparison := operator.check(x, run.outputs, **own)).ok:
            raise WrongResultError(comparison.message)


@dataclass(frozen=True)
class _Function:
    """It takes its axes as keywords, makes its launches, and returns False or fails an assertion on a wrong result."""

    function: Callable[..., Any]

    def identity(self) -> str:
        return digest_function(self.function)

    def check_axes(self, names: Collection[str]) -> None:
        parameters = inspect.signature(self.function).parameters
        label = getattr(self.function, "__name__", "the function")
        if all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            _refuse_others(label, names, [*parameters, "cores"])
        for name, each in parameters.items():
            needed = each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
            if needed and name not in (*names, "chip", *_LAUNCH_AXES):
                raise ValueError(f"{label} needs {name}, and the grid has no such axis")

    def run(self, axes: Configuration, options: dict[str, Any], on_run: Callable[[Run], None]) -> None:
        parameters = inspect.signature(self.function).parameters
        defaults = options | {name: axes[name] for name in ("cores",) if name in axes}
        arguments = {
            name: value for name, value in (axes | defaults).items() if name in parameters or name not in defaults
        }
        try:
            with launcher.observed(on_run, **defaults):
                verdict = self.function(**arguments)
        except AssertionError as error:
            raise WrongResultError(describe_exception(error)) from None
        if isinstance(verdict, bool | np.bool_) and not verdict:
            raise WrongResultError("the function returned False")


@dataclass(frozen=True)
class _NamedFunction:
    path: str
    name: str

    def _load(self) -> _Function:
        note_files([self.path])
        if (folder := os.path.dirname(self.path)) not in sys.path:
            sys.path.insert(0, folder)
        function = runpy.run_path(self.path, run_name="aicore_sim_sweep_target").get(self.name)
        if not callable(function):
            raise ValueError(f"{self.path} has no function {self.name}")
        return _Function(function)

    def identity(self) -> str:
        return f"{self.path}:{self.name}"

    def check_axes(self, names: Collection[str]) -> None:
        try:
            function = self._load()
        except Exception as error:
            raise ValueError(f"cannot load {self.identity()}: {describe_exception(error)}") from None
        function.check_axes(names)

    def run(self, axes: Configuration, options: dict[str, Any], on_run: Callable[[Run], None]) -> None:
        self._load().run(axes, options, on_run)


@dataclass(frozen=True)
class _Program:
    """Axes become macros for Ascend C, and ``--name=value`` arguments for a script. Its exit status is its verdict."""

    path: str
    include_dirs: tuple[str, ...]

    def identity(self) -> str:
        return repr(self)

    def check_axes(self, names: Collection[str]) -> None:
        if self.path.lower().endswith(SOURCE_SUFFIXES):
            for name in names:
                if not name.isidentifier():
                    raise ValueError(f"the axis {name!r} cannot be the name of a macro")

    def run(self, axes: Configuration, options: dict[str, Any], on_run: Callable[[Run], None]) -> None:
        note_files([self.path])
        words, defines = [self.path], dict(axes)
        if self.path.lower().endswith(SCRIPT_SUFFIXES):
            words, defines = [self.path, *(f"--{name}={value}" for name, value in axes.items())], {}
        defines |= defines.pop("defines", {})
        if failure := run_user_program(words, defines, self.include_dirs, on_run, options):
            raise WrongResultError(failure)


def _refuse_others(label: str, names: Collection[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            choices = ", ".join(dict.fromkeys([*known, "chip", *_LAUNCH_AXES]))
            raise ValueError(f"{label} has no axis {name!r}; use {choices}, or a chip parameter such as core.clock")


def subject_for(target: Any, include_dirs: Collection[str | os.PathLike[str]]) -> Subject:
    if hasattr(target, "bind"):
        raise TypeError(
            "a kernel needs its arguments: sweep a function that makes them, launches it and checks the result"
        )
    if callable(target):
        return _Function(target)
    if not isinstance(target, str | os.PathLike):
        raise TypeError(f"sweep an operator's name, a function or a file, not {target!r}")
    text = os.fspath(target)
    if text in OPERATORS:
        return _Operator(text)
    file, colon, name = text.rpartition(":")
    if colon and file.lower().endswith(SCRIPT_SUFFIXES) and Path(file).is_file():
        return _NamedFunction(os.path.abspath(file), name)
    if Path(text).is_file() and text.lower().endswith(SCRIPT_SUFFIXES + SOURCE_SUFFIXES):
        return _Program(os.path.abspath(text), tuple(os.path.abspath(folder) for folder in include_dirs))
    raise ValueError(f"cannot sweep {text}: give one of {', '.join(OPERATORS)}, file.py:function, or a program's file")


@dataclass(frozen=True)
class Job:
    """One configuration. It carries its chip, so that a worker needs no chip file."""

    subject: Subject
    axes: Configuration
    options: dict[str, Any]

    def __call__(self) -> tuple[dict[str, Any], dict[str, str]]:
        """The result's columns, and a digest of each of the user's files that they rest on."""
        runs: list[Run] = []
        status = reason = ""
        with files_read() as files, contextlib.redirect_stdout(io.StringIO()):
            try:
                self.subject.run(self.axes, self.options, runs.append)
            except WrongResultError as error:
                status, reason = "wrong", str(error)
            except KernelError as error:
                runs.append(error.run)
            except (Exception, SystemExit) as error:
                status, reason = "failed", describe_exception(error)
        files.update(file for run in runs for file in run.sources)
        files.update(str(getattr(module, "__file__", None) or "<") for module in list(sys.modules.values()))
        return self._row(runs, status, reason), digest_files(filter(is_users_file, files))

    def _row(self, runs: list[Run], status: str, reason: str) -> dict[str, Any]:
        finished = status != "failed" and bool(runs) and all(run.complete for run in runs)
        checked = finished and all(run.options["values"] for run in runs)
        row: dict[str, Any] = {"correct": status != "wrong" if checked else None}
        if errors := [finding for run in runs for finding in run.errors]:
            where = "".join(f" at {Path(file).name}:{line}" for file, line in errors[0].locations[:1])
            status, reason = "error", f"{errors[0].code}{where}: {errors[0].message.splitlines()[0]}"
        elif not runs:
            status, reason = "failed", reason or "it launched no kernel"
        if finished:
            row |= {
                name: sum(getattr(run, name) for run in runs)
                for name in ("cycles", "time_us", "task_us", "instructions")
            }
        warnings = sum(finding.severity == "warning" for run in runs for finding in run.findings)
        return row | {
            "status": status or "ok",
            "reason": " ".join(reason.split()),
            "errors": len(errors),
            "warnings": warnings,
        }


def make_jobs(subject: Subject, configurations: list[Configuration]) -> list[Job]:
    """Split each configuration into the subject's own axes and the launch options. A bad chip stops the sweep here."""
    names = list(configurations[0])
    parameters = [name for name in names if "." in name]
    own = [name for name in names if name not in ("chip", *parameters, *_LAUNCH_AXES)]
    subject.check_axes(own)

    @functools.cache
    def chip(name: str, *values: float) -> Chip:
        return load_chip(name).replace(dict(zip(parameters, values, strict=True)))

    jobs = []
    for each in configurations:
        options = {name: each[name] for name in _LAUNCH_AXES if name in each}
        if "chip" in each or parameters:
            options["chip"] = chip(each.get("chip", DEFAULT_CHIP), *(each[name] for name in parameters))
        jobs.append(Job(subject, {name: each[name] for name in own}, options))
    return jobs
