"""``report.html``: the verdict, findings, live timeline, source and charts, in one file that loads nothing."""

from __future__ import annotations

import base64
import functools
import hashlib
import io
import os
from collections.abc import Iterator
from importlib import resources
from typing import Any

import jinja2
import pandas as pd

from aicore_sim.analysis import costs, memory
from aicore_sim.analysis.charts import style
from aicore_sim.analysis.charts.catalogue import CHARTS
from aicore_sim.analysis.judgement import verdict as judge
from aicore_sim.analysis.names import label, source_lines, telling_frames
from aicore_sim.analysis.report.payload import payload_of
from aicore_sim.analysis.segments import slowest_core
from aicore_sim.analysis.verdicts import Verdict
from aicore_sim.analysis.wording import size_of
from aicore_sim.isa.instruction import PIPE_NAMES
from aicore_sim.record.files import write_text
from aicore_sim.record.run import Run

_WHOLE_FILE_LINES = 150  # of a longer file, only what surrounds the lines that ran is shown
_CONTEXT_LINES = 4
_TABLE_ROWS = 12
_SCRIPTS = ("data.js", "words.js", "draw.js", "explorer.js")  # joined into one module, in this order


def write_report(run: Run, path: str | os.PathLike[str], verdict: Verdict | None = None) -> None:
    """Pass the run's verdict if you have it already: it is the slow part."""
    verdict = verdict or judge(run)
    lines, files = costs.lines(run), {file: number for number, file in enumerate(run.sources)}
    buffers, calls = memory.buffers(run), costs.lines(run, by="stack")
    script = "\n".join(map(_resource, _SCRIPTS))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": "{:,.0f}".format, "share": "{:.0%}".format, "size": size_of}
    page = environment.from_string(_resource("page.html")).render(
        run=run,
        verdict=verdict,
        charts={name: _picture(run, name) for name in CHARTS},
        lines=_records(calls[calls["critical_cycles"] > 0]),
        hottest=next(zip(lines["file"], lines["line"], strict=True), None),
        traffic=_records(memory.traffic(run).nlargest(_TABLE_ROWS, "bytes")),
        lanes=_records(costs.lanes(run).query("ratio < 0.95")),
        buffers=buffers[buffers["core"] == slowest_core(run)].to_dict("records"),
        listings={file: list(_listing(run, file, lines, verdict)) for file in files},
        payload=payload_of(run, files),
        styles=_resource("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),  # no other script may run
        label=label,
        frames=functools.partial(telling_frames, run),
        anchor=lambda file, line: f"L{files.get(file, '')}-{line}",
        colours=dict(zip(PIPE_NAMES, style.PIPE_COLOURS, strict=True)),
        cycles=max(run.cycles, 1),
    )
    write_text(path, page)


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _records(table: pd.DataFrame) -> list[Any]:
    return table.head(_TABLE_ROWS).to_dict("records")


def _picture(run: Run, name: str) -> str:
    """As an image, not inline, so that no text in a chart can act on the page."""
    picture = io.BytesIO()
    style.write(CHARTS[name](run, None), picture, "svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"


def _listing(run: Run, file: str, lines: pd.DataFrame, verdict: Verdict) -> Iterator[dict[str, Any]]:
    figures = {row["line"]: row for row in lines[lines["file"] == file].to_dict("records")}
    marks: dict[int, list[tuple[str, str]]] = {}
    remarks = [(str(f.severity), f"{f.severity}[{f.code}]", f.locations) for f in run.findings]
    remarks += [("change", f"change {n}: {c.cause}", c.locations) for n, c in enumerate(verdict.changes, 1)]
    for kind, words, places in remarks:
        for line in (line for name, line in places if name == file):
            marks.setdefault(line, []).append((kind, words))
    texts = source_lines(run)[file]
    used = {*figures, *marks, *(line for name, line in run.sites if name == file)}
    near = {line + step for line in used for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    previous = 0
    for number, text in enumerate(texts, 1):
        if len(texts) <= _WHOLE_FILE_LINES or number in near:
            yield {
                "number": number,
                "text": text,
                "figures": figures.get(number),
                "marks": list(dict.fromkeys(marks.get(number, []))),
                "after_gap": number > previous + 1,
            }
            previous = number
