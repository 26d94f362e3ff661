"""One element's story, as a table and as text."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from aicore_sim.analysis.values.ancestry import ON_PATH, Ancestry, Key, Link, Operand, most_telling
from aicore_sim.analysis.values.elements import (
    addresses_of,
    checked_index,
    merged,
    name_global,
    name_local,
    output_tensor,
    site_columns,
    spans_of,
)
from aicore_sim.analysis.values.replay import history_of
from aicore_sim.isa.dtypes import Array, as_dtype
from aicore_sim.isa.instruction import UB
from aicore_sim.isa.reg.function import RESULT_SLOTS
from aicore_sim.isa.reg.history import Contribution
from aicore_sim.record.history import Applied
from aicore_sim.record.run import Run

COLUMNS = ("core", "op", "file", "line", "value", "elements", "writes", "reads", "covers", "note", "iteration")
_MORE_COLUMNS = ("values", "feeds", "source", "stack", "whole")
_MOST_ALIKE = 3  # rows of one line that the text shows


def explain(run: Run, output: str, index: int | Sequence[int]) -> pd.DataFrame:
    """A row for each instruction that ``output[index]`` depends on, newest first. The launch needs ``history=True``.

    ``value`` is what the instruction produced on that path. Where it produced several ``elements`` there, ``values``
    has them all. ``attrs["text"]`` tells the story in words.
    """
    return story(run, output, index).drop(columns="whole")


def story(run: Run, output: str, index: int | Sequence[int]) -> pd.DataFrame:
    """The table of `explain`, with a column ``whole`` for all that each instruction wrote."""
    history = history_of(run)
    tensor = output_tensor(run, output)
    place = checked_index(tensor, index)
    first = addresses_of(tensor, np.array([np.ravel_multi_index(place, tensor.shape) if place else 0]))
    ancestry = Ancestry(run, first + np.arange(as_dtype(tensor.dtype).size))
    keys = sorted(ancestry.links, key=lambda key: -ancestry.links[key].row.turn)
    rows: list[dict[str, Any]] = []
    oldest: dict[Key | None, int] = {None: -1}  # the place in the table at which each link takes its input
    iterations: dict[int, list[int]] = {}
    for key in keys:
        link = ancestry.links[key]
        if link.core not in iterations:
            iterations[link.core] = _iterations(history.cores[link.core])
        iteration = iterations[link.core][key[1]]
        start, after = len(rows), oldest.get(link.feeds, -1)
        own = _step_rows(run, link) or [_row(run, link) | {"iteration": iteration, "feeds": None}]
        for row in own:
            feeds = after if row["feeds"] is None else start + row["feeds"]
            rows.append({"core": link.core, "covers": ""} | row | {"feeds": feeds})
        oldest[key] = start + max((n for n, row in enumerate(own) if row["reads"]), default=0)
        if link.tag:
            reduction = next((row for row in rows[start:] if "reduce" in row["op"]), rows[start])
            reduction["covers"] = name_global(run, merged(ancestry.inputs[link.tag]))
    table = pd.DataFrame(rows, columns=[*COLUMNS, *_MORE_COLUMNS])
    table.attrs["element"] = f"{output}{list(place)}"
    table.attrs["inputs"] = name_global(run, merged(ancestry.inputs[ON_PATH])) if rows else ""
    table.attrs["text"] = _text(table)
    return table


def _iterations(rows: list[Applied]) -> list[int]:
    """For each row, how often its line had issued that instruction before."""
    counts: dict[tuple[int, str], Iterator[int]] = defaultdict(itertools.count)
    return [next(counts[row.site, row.instruction.op]) for row in rows]


def _row(run: Run, link: Link) -> dict[str, Any]:
    row = link.row
    # A scalar read writes nothing, and neither does work whose result was taken from a special register.
    made = link.writes or link.reads
    values = made[0].values if made else np.array([row.result])
    reads = [_describe(run, operand) for operand in link.reads]
    reads += [f"scalar = {_number(row.value)}"] if link.takes_scalar and np.isscalar(row.value) else []
    return site_columns(run, row.site) | {
        "op": row.instruction.op,
        "value": _plain(row.result if row.result is not None or not made else made[0].direct),
        "values": values,
        "whole": made[0].whole if made else None,
        "elements": _count(made[0], row.instruction.dtype) if made else 1,
        "writes": ", ".join(_name(run, operand) for operand in link.writes),
        "reads": "; ".join(reads),
        "note": "; ".join(_notes(run, link)),
    }


def _step_rows(run: Run, link: Link) -> list[dict[str, Any]]:
    """A row for each line of a register function, over all of its passes that are on the path."""
    groups: dict[tuple[int, str], list[Contribution]] = {}
    for step in link.steps:
        groups.setdefault((step.site, step.op), []).append(step)
    rows: list[dict[str, Any]] = []
    feeds = _step_feeds(link, list(groups.values()))
    for (site, op), steps in groups.items():
        values = np.concatenate([step.values for step in reversed(steps)])
        spans = spans_of(np.unique(np.concatenate([step.addresses for step in steps])))
        where = name_local(spans) if len(spans) else ""
        lanes = f"lane {steps[0].lanes[0]}" if len(values) == 1 else f"{len(values):,} lanes"
        passes = f" of passes {steps[-1].iteration} to {steps[0].iteration}" * (len(steps) > 1)
        stores = "store" in op or "scatter" in op
        undefined = (operand.undefined for operand in link.reads if operand.undefined is not None and not stores)
        unwritten = [each for each in undefined if ((each[:, :1] < spans[:, 1]) & (spans[:, 0] < each[:, 1:])).any()]
        row = {
            "op": op,
            "value": _plain(most_telling(values)),
            "values": values,
            "whole": values,
            "elements": len(values),
            "writes": where if stores else lanes + passes,
            "reads": "" if stores else where,
            "iteration": steps[0].iteration,
            "feeds": feeds[len(rows)],
            "note": "; ".join(f"nothing had written {name_local(each)}" for each in unwritten),
        }
        rows.append(site_columns(run, site) | row)
    return rows


def _step_feeds(link: Link, groups: list[list[Contribution]]) -> list[int | None]:
    """For each line, newest first, the oldest newer one that takes its register, or loads what it stored."""
    work: Any = link.row.instruction.work
    made = [{step.executed for step in steps} for steps in groups]
    taken = [set((work.body.sources[sorted(each)] // RESULT_SLOTS).ravel().tolist()) for each in made]
    moved = [{address for step in steps for address in step.addresses[:1].tolist()} for steps in groups]

    def takes(user: int, own: int) -> bool:
        return bool(made[own] & taken[user] or ("store" in groups[own][0].op and moved[own] & moved[user]))

    return [max((user for user in range(own) if takes(user, own)), default=None) for own in range(len(groups))]


def _count(operand: Operand, dtype: str) -> int:
    size = as_dtype(dtype).size if dtype else 1
    return len(operand.values) if operand.values is not None else -(-int(np.diff(operand.spans).sum()) // size)


def _name(run: Run, operand: Operand) -> str:
    return name_local(operand.spans) if operand.space == UB else name_global(run, operand.spans)


def _describe(run: Run, operand: Operand) -> str:
    alone = operand.values is not None and len(operand.values) == 1
    return f"{operand.role} {_name(run, operand)}{f' = {_number(operand.direct)}' * alone}".strip()


def _notes(run: Run, link: Link) -> list[str]:
    notes = ["inferred: the kernel's own scalar code seems to carry this value on"] * link.inferred
    for operand in link.reads:
        if operand.undefined is not None:
            notes.append(f"nothing had written {name_local(operand.undefined)}")
        if operand.skipped is not None:
            notes.append(f"it also loaded {name_global(run, operand.skipped)}, which never reached this element")
    if "cast" in link.row.instruction.op and len(link.reads) == len(link.writes) == 1:
        given, made = link.reads[0].values, link.writes[0].values
        if given is not None and made is not None and len(given) == len(made) == 1:
            with np.errstate(all="ignore"):
                nearest = (np.rint(given.astype(float)) if made.dtype.kind in "iu" else given).astype(made.dtype)
                error, best = (abs(float(each[0]) - float(given[0])) for each in (made, nearest))
            if error > best:
                notes.append(f"the nearest {made.dtype} is {_number(nearest[0])}: CAST_RINT is the usual mode")
    return notes


def _plain(value: Any) -> Any:
    array: Array = np.asarray(value)
    return array.item() if array.dtype.kind in "iubO" else float(array)


def _number(value: Any) -> str:
    plain = _plain(value)
    return f"{plain:.7g}" if isinstance(plain, float) else str(plain)


def _text(table: pd.DataFrame) -> str:
    element = table.attrs["element"]
    if table.empty:
        return f"No store wrote {element}."
    rows = table.to_dict("records")
    lines, width = [f"{element} is {_number(rows[0]['value'])}. Newest first:"], max(map(len, table["op"]))
    alike = table.groupby(["stack", "op"], sort=False)
    for row, before, count in zip(rows, alike.cumcount(), alike["op"].transform("size"), strict=True):
        if count > _MOST_ALIKE and before:
            continue
        made = _number(row["value"]) if row["elements"] == 1 else f"{row['elements']:,} elements"
        source = "".join(filter(str.isprintable, row["source"]))
        lines.append(f"  core {row['core']:<3} {row['op']:{width}}  {made:>14}  {row['stack']}  {source}")
        details = [(word, row[word]) for word in ("writes", "reads", "covers", "note")]
        details.append(("and", f"{count - 1:,} more from this line" * (count > _MOST_ALIKE)))
        lines += [f"{'':11}{word:>{width}}  {text}" for word, text in details if text]
    return "\n".join(itertools.chain(lines, [f"It depends on {table.attrs['inputs'] or 'no input'}."]))
