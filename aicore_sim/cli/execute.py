"""Turn a target into runs."""

from __future__ import annotations

import contextlib
import difflib
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aicore_sim import Device, launcher
from aicore_sim.chips import DEFAULT_CHIP, load_chip
from aicore_sim.cli import common, expectations, folder
from aicore_sim.cli.target import Target
from aicore_sim.frontends import tensor_files
from aicore_sim.frontends.inputs import files_read
from aicore_sim.frontends.notation import parse_dtype, parse_shape
from aicore_sim.frontends.programs import SCRIPT_SUFFIXES, SOURCE_SUFFIXES, run_user_program
from aicore_sim.isa.dtypes import Array
from aicore_sim.programs.registry import OPERATORS, Comparison, Operator
from aicore_sim.record import storage
from aicore_sim.record.caches import Caches
from aicore_sim.record.run import KernelError, Run

if TYPE_CHECKING:
    import pandas as pd

_OPERATOR_FLAGS = tuple(dict.fromkeys(option.name for operator in OPERATORS.values() for option in operator.options))
_INPUT_FLAGS = ("cores", "shape", "dtype", "seed", "input", "tile", "buffers")
_QUIET_SECONDS = 2.0


@dataclass
class Outcome:
    runs: list[Run] = field(default_factory=list)  # the last is incomplete if a KernelError stopped it
    comparison: Comparison | None = None  # of an operator's outputs with its reference
    failure: str = ""  # how a user's program failed, apart from its runs' findings
    inputs: set[str] = field(default_factory=set)  # the files that it read
    expected: dict[str, Array] = field(default_factory=dict)  # the outputs of the user's reference
    mismatches: pd.DataFrame | None = None  # against those

    def compare(self, rtol: float | None, atol: float | None) -> None:
        self.mismatches = wrong = expectations.compare(self.runs, self.expected, rtol, atol)
        message = "within the tolerance of the reference" if wrong.empty else wrong.attrs["text"]
        self.comparison = Comparison(wrong.empty, max(wrong["worst_error"], default=math.nan), message)

    @property
    def status(self) -> int:
        wrong = self.comparison is not None and not self.comparison.ok
        faulty = any(run.errors or not run.complete for run in self.runs)
        return common.KERNEL_ERROR if wrong or faulty or self.failure else common.CLEAN

    def refuse_overwriting(self, paths: Iterable[Path]) -> None:
        inputs = [file for file in self.inputs if os.path.isfile(file)]
        for path in paths:
            if path.is_file() and any(path.samefile(file) for file in inputs):
                raise ValueError(f"the output {path} would overwrite the input; choose another path")


def execute(target: Target, json: bool = False, history: bool = False) -> Outcome:
    """Run an operator or a user's program, or load a saved run. Bad input raises ValueError, TypeError or OSError."""
    name, outcome = target.words[0], Outcome()
    path, operator = Path(name), OPERATORS.get(name.lower().replace("-", "_"))
    is_folder = operator is None and path.is_dir()
    if not is_folder:
        _refuse(target, ("op", "reference"), f"{name}, which is not an operator's folder")
    elif not target.words[1:] and target.shape is None:
        raise folder.list_arguments(target, json)
    with common.stdout_to_stderr(json), _progress() as progress, files_read() as files:
        options = _launch_options(target, progress, history)
        try:
            if operator is not None:
                _run_operator(target, operator, options, outcome)
            elif is_folder:
                _refuse(target, ("input", "tile", "buffers", *_OPERATOR_FLAGS), "a folder, which takes NAME=VALUE")
                run, outcome.expected = folder.run_folder(target, options)
                outcome.runs.append(run)
            elif not path.is_file():
                close = difflib.get_close_matches(name.lower(), OPERATORS, 1)
                hint = f"did you mean {close[0]}?" if close else f"the operators are {', '.join(OPERATORS)}"
                raise ValueError(f"{name} is neither an operator nor a file; {hint}")
            elif path.suffix.lower() in SCRIPT_SUFFIXES + SOURCE_SUFFIXES:
                _refuse(target, _INPUT_FLAGS + _OPERATOR_FLAGS, "a program, which makes its own launches")
                defines = common.parse_defines(target.defines)
                outcome.failure = run_user_program(
                    target.words, defines, target.include_dirs or (), outcome.runs.append, options
                )
            elif history and storage.looks_saved(path):
                raise ValueError("a saved run keeps no history of its values: give the program or the operator")
            else:
                outcome.runs.append(_load(target, path))
        except KernelError as error:
            outcome.runs += [error.run] * (error.run not in outcome.runs)
        if target.expect and outcome.runs:
            outcome.expected |= expectations.read_named(target.expect, "--expect", outcome.runs)
        if outcome.expected:
            outcome.compare(target.rtol, target.atol)
    named = (*target.words, target.input, target.chip)
    outcome.inputs = {*files, *map(str, filter(None, named)), *(file for run in outcome.runs for file in run.sources)}
    return outcome


def _launch_options(target: Target, progress: Callable[[int], None], history: bool) -> dict[str, Any]:
    names = (
        "auto_sync",
        "values",
        "checks",
        "needless_sync",
        "order",
        "strided",
        "caches",
        "warm",
        "label_prints",
        "max_instructions",
    )
    options = {name: getattr(target, name) for name in names if getattr(target, name) is not None}
    options |= {"history": True} if history else {}
    options |= {"device": Device()} if target.share_device else {}
    if target.chip is not None or target.settings:
        chip = load_chip(DEFAULT_CHIP if target.chip is None else target.chip)
        options["chip"] = chip.replace(common.parse_settings(target.settings))
    launcher.Options(**options)  # refuse bad ones here, where they are not yet a user program's exception
    return options | {"progress": progress}


def _given(target: Target, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(target, name)) is not None and value is not False}


def _refuse(target: Target, names: tuple[str, ...], what: str) -> None:
    for name in _given(target, names):
        flag = {"defines": "-D", "include_dirs": "-I"}.get(name, f"--{name.replace('_', '-')}")
        raise ValueError(f"{flag} does not apply to {what}")


def _run_operator(target: Target, operator: Operator, options: dict[str, Any], outcome: Outcome) -> None:
    if len(target.words) > 1:
        raise ValueError(f"{operator.name} takes no argument {target.words[1]!r}; give a file with --input")
    own_names = tuple(option.name for option in operator.options)
    _refuse(
        target, (*(name for name in _OPERATOR_FLAGS if name not in own_names), "defines", "include_dirs"), operator.name
    )
    shape = None if target.shape is None else parse_shape(target.shape)
    dtype = None if target.dtype is None else parse_dtype(target.dtype)
    if target.input is None:
        x = operator.generate(shape, dtype, target.seed or 0)
    else:
        x = tensor_files.read_tensor(target.input, shape, dtype)
    own = _given(target, own_names)
    with launcher.observed(lambda _: None):  # the command prints the findings, so a warning would repeat them
        run = operator.run(x, **own, **_given(target, ("cores", "tile", "buffers")), **options)
    outcome.runs.append(run)
    if run.options["values"]:
        outcome.comparison = operator.check(x, run.outputs, **own)


def _load(target: Target, path: Path) -> Run:
    if not storage.looks_saved(path):
        hint = "; give a tensor with --input" * (path.suffix in (".npy", ".bin"))
        raise ValueError(
            f"{path} is not a saved run, nor does it end in {', '.join(SCRIPT_SUFFIXES + SOURCE_SUFFIXES)}{hint}"
        )
    _refuse(
        target,
        (*_INPUT_FLAGS, *_OPERATOR_FLAGS, "defines", "include_dirs", "strided", "warm", "share_device", "label_prints"),
        "a saved run",
    )
    if len(target.words) > 1:
        raise ValueError(f"a saved run takes no argument {target.words[1]!r}")
    run = Run.load(path)
    for name in ("auto_sync", "values", "checks", "order"):
        if (wanted := getattr(target, name)) not in (None, recorded := run.options.get(name)):
            flag = f"--{'no-' * (wanted is False)}{name.replace('_', '-')}{f' {wanted}' * isinstance(wanted, str)}"
            raise ValueError(f"{flag} does not apply to a run saved with {name}={recorded!r}; run its source again")
    if target.max_instructions is not None and target.max_instructions < run.instructions:
        raise ValueError(f"--max-instructions does not apply to a saved run, and this one has {run.instructions:,}")
    if target.chip is not None or target.settings or target.caches:
        chip = load_chip(target.chip or run.chip).replace(common.parse_settings(target.settings))
        run = launcher.retime(run, chip, caches=None if target.caches is None else Caches(target.caches))
    if target.needless_sync:
        from aicore_sim.checks import needless

        run.findings = [f for f in run.findings if f.code != "needless-sync"] + needless.find(run, launcher.retime)
    return run


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[int], None]]:
    """Count instructions on standard error once a run turns out to be long: one line on a terminal, a few in a log."""
    terminal, started = sys.stderr.isatty(), time.monotonic()
    due, shown = started + _QUIET_SECONDS, False

    def update(instructions: int) -> None:
        nonlocal due, shown
        if instructions and (now := time.monotonic()) >= due:
            due, shown = now + (0.2 if terminal else 10), True
            text = f"simulating: {instructions:,} instructions in {now - started:.0f} s"
            print(text, end="\r" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield update
    finally:
        if shown and terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
