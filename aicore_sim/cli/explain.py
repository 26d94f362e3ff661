"""``aicore-sim explain``."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from aicore_sim.cli.common import Json, print_json
from aicore_sim.cli.target import Target, takes_target

if TYPE_CHECKING:
    from aicore_sim.cli.execute import Outcome
    from aicore_sim.record.run import Run

Answer = tuple[list[str], dict[str, Any]]  # as text, and for JSON


@takes_target
def explain(
    target: Target,
    element: Annotated[
        str | None, Option(metavar="NAME[I,J]", help="The element to follow. By default, the first wrong one.")
    ] = None,
    intermediate: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="A result of your reference's, in order. Names the line that departs."),
    ] = None,
    at: Annotated[str | None, Option(metavar="[FILE:]LINE", help="Show the tensors or registers at a line.")] = None,
    core: Annotated[int, Option(help="With --at: on this core.")] = 0,
    iteration: Annotated[int, Option(help="With --at: at this execution of the line, from 0.")] = 0,
    launch: Annotated[int | None, Option(help="Which launch of a program, from 1. By default, the last.")] = None,
    json: Json = False,
) -> None:
    """Follow a wrong element back to the lines that made it."""
    from aicore_sim.cli.execute import execute

    if element is not None and not re.fullmatch(r"(.+)\[([-\d,\s]*)\]", element):
        raise ValueError(f"--element takes an output and an index, such as 'y[0,1370]', not {element!r}")
    if at is not None and not at.rpartition(":")[2].isdecimal():
        raise ValueError(f"--at takes a line, such as add.cpp:31, not {at!r}")
    outcome = execute(target, json, history=True)
    if not outcome.runs:
        raise ValueError(outcome.failure or "no kernel was launched")
    if launch is not None and not 1 <= launch <= len(outcome.runs):
        raise ValueError(f"--launch must be from 1 to {len(outcome.runs)}, not {launch}")
    wrong = outcome.mismatches is not None and not outcome.mismatches.empty
    number = launch or (
        int(outcome.mismatches["launch"].iloc[0]) + 1 if outcome.mismatches is not None and wrong else 0
    )
    run = outcome.runs[number - 1]
    texts, document = _at_line(run, at, core, iteration) if at else _story(run, outcome, element, intermediate or [])
    if json:
        print_json({"ok": not outcome.status, **document})
    else:
        problems = [str(finding) for finding in run.findings if finding.severity != "note"]
        print("\n\n".join([*problems, *[f"error: {outcome.failure}"] * bool(outcome.failure), *texts]))
    raise typer.Exit(outcome.status)


def _story(run: Run, outcome: Outcome, element: str | None, intermediates: list[str]) -> Answer:
    from aicore_sim import analysis
    from aicore_sim.cli.expectations import read_named

    wrong, texts = outcome.mismatches, []
    document: dict[str, Any] = {"mismatches": [] if wrong is None else wrong.to_dict("records"), "steps": []}
    texts += [] if wrong is None else [wrong.attrs["text"]]
    if element is not None:
        name, _, places = element[:-1].rpartition("[")
        index = tuple(int(place) for place in places.replace(",", " ").split())
    elif wrong is None:
        outputs = ", ".join(run.outputs) or "none"
        raise ValueError(f"name an element with --element 'y[0,0]', or give --expect y=FILE. The outputs are {outputs}")
    elif wrong.empty:
        return texts, document
    else:
        name, index = wrong.iloc[int((wrong["core"] >= 0).argmax())][["output", "index"]]
    table = analysis.explain(run, name, index)
    texts.append(table.attrs["text"])
    document |= {"element": table.attrs["element"], "inputs": table.attrs["inputs"]}
    document["steps"] = table.drop(columns="values").to_dict("records")
    if intermediates and not table.empty:
        known = read_named(intermediates, "--intermediate") | {n: a for n, a in outcome.expected.items() if n == name}
        departure = analysis.first_departure(run, known, name, index)
        texts.append(str(departure or "The kernel produces every intermediate result."))
        document["departure"] = departure and departure._asdict()
    return texts, document


def _at_line(run: Run, at: str, core: int, iteration: int) -> Answer:
    import numpy as np

    from aicore_sim import analysis

    file, _, line = at.rpartition(":")
    rows = analysis.values_at(run, int(line), file or None, core, iteration).to_dict("records")
    texts = [
        f"{row['op']} {'writes' if row['written'] else 'reads'} {row['role']} {row['where']}".rstrip()
        + f": {len(row['values']):,} of {row['dtype']}\n  "
        + np.array2string(row["values"], 118, threshold=256, edgeitems=16, prefix="  ")
        for row in rows
    ]
    return texts, {"operands": rows}
