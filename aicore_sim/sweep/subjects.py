"""What a sweep runs: a built-in operator, an operator's folder, a Python function, or a whole program."""

from __future__ import annotations

import inspect
import linecache
import os
import runpy
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np

from aicore_sim import analysis, launcher
from aicore_sim.chips import DEFAULT_CHIP
from aicore_sim.frontends.inputs import note_files
from aicore_sim.frontends.operators import Operator, load_op
from aicore_sim.frontends.operators.described import GENERAL, check_names, keywords_for
from aicore_sim.frontends.operators.reference import Reference, expected_outputs, function_of
from aicore_sim.frontends.programs import (
    SCRIPT_SUFFIXES,
    SOURCE_SUFFIXES,
    describe_exception,
    run_user_program,
)
from aicore_sim.programs.registry import OPERATORS
from aicore_sim.record.run import Run
from aicore_sim.sweep.fingerprints import digest_function
from aicore_sim.sweep.grid import Configuration

LAUNCH_AXES = ("auto_sync", "values", "checks", "max_instructions")


class WrongResultError(Exception):
    pass


class Subject(Protocol):
    is_live: ClassVar[bool] = False  # whether it is code that the caller has already imported

    def identity(self) -> str:
        """Changes when the subject does, apart from the files that it reads."""

    def check_axes(self, names: Collection[str]) -> None:
        """Raise ValueError if a name would mean nothing to it."""

    def run(self, axes: Configuration, options: dict[str, Any], on_run: Callable[[Run], None]) -> None:
        """Raise WrongResultError if its own check fails. ``options`` are for its launches."""

    def checks_results(self) -> bool:
        return True


@dataclass(frozen=True)
class _Operator(Subject):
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
class _Function(Subject):
    """It takes its axes as keywords, makes its launches, and returns False or fails an assertion on a wrong result."""

    function: Callable[..., Any]
    is_live = True

    def identity(self) -> str:
        return digest_function(self.function)

    def check_axes(self, names: Collection[str]) -> None:
        parameters = inspect.signature(self.function).parameters
        label = getattr(self.function, "__name__", "the function")
        if all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            _refuse_others(label, names, [*parameters, "cores"])
        for name, each in parameters.items():
            needed = each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
            if needed and name not in (*names, "chip", "caches", *LAUNCH_AXES):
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
class _NamedFunction(Subject):
    path: str
    name: str

    def _load(self) -> _Function:
        note_files([self.path])
        if (folder := os.path.dirname(self.path)) not in sys.path:
            sys.path.insert(0, folder)
        linecache.cache.pop(self.path, None)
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
class _Program(Subject):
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


@dataclass(frozen=True)
class _Folder(Subject):
    """Axes describe its arguments, as on the command line."""

    op: Operator
    reference: Reference | None

    def identity(self) -> str:
        reference = digest_function(self.reference) if callable(self.reference) else self.reference
        return repr((self.op._identity(), reference))

    def check_axes(self, names: Collection[str]) -> None:
        definition = self.op.definition()
        check_names(definition, [name for name in names if name not in (*GENERAL, "cores")])
        if self.reference is not None:
            function_of(self.reference, definition.name)

    def checks_results(self) -> bool:
        return self.reference is not None

    def run(self, axes: Configuration, options: dict[str, Any], on_run: Callable[[Run], None]) -> None:
        definition, given = self.op.definition(options.get("chip", DEFAULT_CHIP)), dict(axes)
        general = {name: given.pop(name) for name in (*GENERAL, "cores") if name in given.keys() - definition.names}
        options = options | {name: general.pop(name) for name in ("cores",) if name in general}
        keywords = keywords_for(definition, given, general)
        is_checked = self.reference is not None and options.get("values", True)
        expected = expected_outputs(self.reference, definition, keywords) if self.reference and is_checked else {}
        with launcher.observed(on_run):
            run = self.op._launch((), keywords, options)
        if expected and not (wrong := analysis.mismatches(run, expected)).empty:
            raise WrongResultError(wrong.attrs["text"])


def _refuse_others(label: str, names: Collection[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            choices = ", ".join(dict.fromkeys([*known, "chip", "caches", *LAUNCH_AXES]))
            raise ValueError(f"{label} has no axis {name!r}; use {choices}, or a chip parameter such as core.clock")


def subject_for(target: Any, include_dirs: Collection[str | os.PathLike[str]], reference: Reference | None) -> Subject:
    if isinstance(target, str | os.PathLike) and os.fspath(target) not in OPERATORS and os.path.isdir(target):
        target = load_op(target, include_dirs)
    if isinstance(target, Operator):
        return _Folder(target, os.path.abspath(reference) if isinstance(reference, str) else reference)
    if reference is not None:
        raise ValueError("a reference applies only to an operator's folder; other targets check their own results")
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
    raise ValueError(
        f"cannot sweep {text}: give one of {', '.join(OPERATORS)}, file.py:function, a program's file, or a folder"
    )
