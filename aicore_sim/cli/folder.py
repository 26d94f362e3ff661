"""An operator's folder as the target of a command."""

from __future__ import annotations

from typing import Any

import typer

from aicore_sim import launcher
from aicore_sim.cli import common
from aicore_sim.cli.target import Target
from aicore_sim.frontends.operators import Operator, load_op
from aicore_sim.frontends.operators.definition import Definition, Option
from aicore_sim.frontends.operators.described import keywords_for
from aicore_sim.frontends.operators.element_types import type_name
from aicore_sim.frontends.operators.reference import expected_outputs
from aicore_sim.isa.dtypes import Array
from aicore_sim.record.run import Run


def operator_of(target: Target) -> Operator:
    return load_op(target.words[0], target.include_dirs or (), common.parse_defines(target.defines), name=target.op)


def list_arguments(target: Target, json: bool) -> typer.Exit:
    """What a command does when it is given a folder and nothing more."""
    with common.stdout_to_stderr(json):
        definition = operator_of(target).definition(target.chip)
    if json:
        common.print_json({"ok": True, "operator": _document(definition)})
    else:
        needed = [each for each in definition.inputs if each.option != Option.OPTIONAL]
        words = [f"{each.name}={'[VALUES]' if each.value_dependent else 'SHAPE[:DTYPE]'}" for each in needed]
        words += [f"{each.name}=VALUE" for each in definition.attributes if each.default is None]
        print(f"{definition}\n\nTo run it, add: {' '.join(words)}")
        print("A shape reads 32x4096, and gives random numbers. A .npy file may stand in its place.")
    return typer.Exit(common.CLEAN)


def _document(definition: Definition) -> dict[str, Any]:
    tensors = {
        side: [{"name": p.name, "kind": p.option.name.lower(), "dtypes": list(map(type_name, p.types))} for p in items]
        for side, items in (("inputs", definition.inputs), ("outputs", definition.outputs))
    }
    attributes = [{"name": a.name, "type": a.python_type, "default": a.default} for a in definition.attributes]
    return {"name": definition.name, "socs": definition.socs, **tensors, "attributes": attributes}


def run_folder(target: Target, options: dict[str, Any]) -> tuple[Run, dict[str, Array]]:
    """The run, and what the user's reference function expects of it."""
    given: dict[str, Any] = {}
    for word in target.words[1:]:
        name, _, value = word.partition("=")
        if not name or not value or name in given:
            raise ValueError(f"give each argument once, as NAME=VALUE, such as x=32x4096:float16; not {word!r}")
        given[name] = value
    op = operator_of(target)
    definition = op.definition(options.get("chip", launcher.default_option("chip")))
    general = {name: value for name in ("shape", "dtype", "seed") if (value := getattr(target, name)) is not None}
    keywords = keywords_for(definition, given, general)
    expected = expected_outputs(target.reference, definition, keywords) if target.reference else {}
    with launcher.observed(lambda _: None):  # the command prints the findings, so a warning would repeat them
        return op._launch(
            (), keywords, options | ({"cores": target.cores} if target.cores is not None else {})
        ), expected
