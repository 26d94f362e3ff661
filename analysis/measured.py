"""Read the ``PipeUtilization.csv`` that the vendor's profiler writes on hardware."""

from __future__ import annotations

import csv
import io
import os
import re
import unicodedata
from pathlib import Path

import pandas as pd

from aicore_sim.analysis.exports.vendor_columns import PIPE_WORDS
from aicore_sim.chips.text import decode_text

TOTAL = "aiv_time(us)"
TIMES = (TOTAL, *(f"aiv_{word}_time(us)" for word in PIPE_WORDS.values()))
_MAX_BYTES = 64 << 20
_MISSING = ("", "na", "n/a", "nan", "null", "-")
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def read_pipe_times(path: str | os.PathLike[str]) -> pd.DataFrame:
    """The ``TIMES`` columns, a row for each vector core. They are found by name, as their order varies."""
    path = _file_in(Path(path))
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB")
    lines = unicodedata.normalize("NFKC", decode_text(path.read_bytes())).split("\n")
    first = next((number for number, line in enumerate(lines) if TOTAL in _plain(line)), None)
    if first is None:
        raise ValueError(f"{path} is not a PipeUtilization.csv of a vector kernel: it has no {TOTAL} column")
    delimiter = max(",;\t|", key=lines[first].count)
    reader = csv.reader(io.StringIO("\n".join(lines[first:])), delimiter=delimiter, skipinitialspace=True)
    try:
        header = [_plain(name) for name in next(reader)]
        records = [(first + reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise ValueError(f"{path}, line {first + reader.line_num}: {error}") from None

    places, cores = {name: header.index(name) for name in TIMES if name in header}, []
    for line, cells in records:
        if [_plain(cell) for cell in cells] == header or cells[0].lstrip().startswith("#"):
            continue
        if "block_id" in header and not re.fullmatch(
            r"\d+(\.0*)?", "".join(cells[header.index("block_id") :][:1]).strip()
        ):
            continue  # a row of totals or a remark, added in a spreadsheet
        if len(cells) <= max(places.values()) or "".join(cells[len(header) :]).strip():
            raise ValueError(f"{path}, line {line}: {len(cells)} fields, where the header has {len(header)}")
        cores.append(
            {name: _number(cells[place], delimiter, f"{path}, line {line}: {name}") for name, place in places.items()}
        )
    table = pd.DataFrame(cores, columns=list(TIMES), dtype=float).dropna(subset=TOTAL)  # cube cores say NA
    if table.empty:
        raise ValueError(f"{path} has no row with a time for a vector core")
    return table


def _file_in(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = sorted([*path.glob("PipeUtilization*.csv"), *path.glob("*/PipeUtilization*.csv")])
    if len(found) != 1:
        raise ValueError(f"{path} holds {len(found)} PipeUtilization.csv files; name the file to compare")
    return found[0]


def _plain(name: str) -> str:
    return "".join(name.lower().replace("\N{GREEK SMALL LETTER MU}", "u").split())


def _number(cell: str, delimiter: str, where: str) -> float | None:
    text = cell.strip()
    if text.lower() in _MISSING:
        return None
    # Spreadsheets that separate fields with semicolons do so because their decimal mark is a comma.
    if delimiter == ";" or not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", "" if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d*", text) else ".")
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{where} is {cell.strip()!r}; write it as a plain number, such as 1234.5")
    return float(text)
