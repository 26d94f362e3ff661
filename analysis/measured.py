"""Read what the vendor's profiler writes on hardware: ``PipeUtilization.csv``, with a row for each core of one
launch, or ``op_summary.csv``, with a row for each launch."""

from __future__ import annotations

import csv
import io
import math
import os
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from aicore_sim.analysis.exports.vendor_columns import PIPE_WORDS
from aicore_sim.analysis.wording import count_of, listed
from aicore_sim.chips.text import decode_text

TOTAL = "aiv_time(us)"
TIMES = (TOTAL, *(f"aiv_{word}_time(us)" for word in PIPE_WORDS.values()))
_TASK, _BLOCKS = "taskduration(us)", "blockdim"
_LABELS = ("opname", "inputshapes")  # with the block count, they tell one kind of launch from another
_MAX_BYTES = 64 << 20
_MISSING = ("", "na", "n/a", "nan", "null", "-")
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Times(NamedTuple):
    """Microseconds. What a source does not give is NaN."""

    task: float
    slowest_core: float
    means: tuple[float, ...]  # over cores, for each of TIMES
    cores: int  # 0 if unknown
    origin: str = ""  # for the median of several launches: which they are

    @staticmethod
    def of_cores(table: pd.DataFrame, task: float = math.nan) -> Times:
        return Times(task, table[TOTAL].max(), tuple(table[list(TIMES)].mean()), len(table))


def read_times(path: str | os.PathLike[str], op: str = "", like: str = "") -> Times:
    """Of a file with launches of several kinds, ``op`` picks one by a part of its name or input shapes. Failing that,
    it is the one with a name ``like`` this."""
    path = _file_in(Path(path))
    table = _read(path)
    if _TASK not in table:
        return Times.of_cores(table)
    blocks = table.get(_BLOCKS, pd.Series(0, table.index)).fillna(0).astype(int)
    kinds = table.groupby(
        table["label"] + [f" on {count_of(count, 'core')}" * bool(count) for count in blocks], sort=False
    )
    names = [str(name) for name in kinds.groups]
    wanted = [name for name in names if _letters(op) in _letters(name)]
    if len(wanted) > 1 and not op:
        wanted = [name for name in names if like and _letters(like) in _letters(name)] or wanted
    if len(wanted) != 1:
        problem = f"{len(wanted)} kinds of launch" if wanted else f"no launch like {op!r}"
        raise ValueError(f"{path} holds {problem}; pick one with --op: {listed(wanted or names, 8)}")
    launches = kinds.get_group(wanted[0])
    task = launches[_TASK]
    origin = (
        f"the median of {len(task):,} launches of {wanted[0]}, which took {task.min():,.2f} to {task.max():,.2f} us; "
        f"the first took {task.iloc[0]:,.2f}"
    )
    means = tuple(launches[name].dropna().median() if launches[name].notna().any() else math.nan for name in TIMES)
    return Times(task.median(), math.nan, means, int(blocks[launches.index[0]]), origin * (len(task) > 1))


def _letters(text: str) -> str:
    return re.sub(r"[_\s\"]", "", text.lower())


def _read(path: Path) -> pd.DataFrame:
    """The rows of vector cores. Columns are found by name, as their order varies."""
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB")
    lines = unicodedata.normalize("NFKC", decode_text(path.read_bytes())).split("\n")
    first = next((number for number, line in enumerate(lines) if TOTAL in _plain(line) or _TASK in _plain(line)), None)
    if first is None:
        raise ValueError(
            f"{path} is not a PipeUtilization.csv or op_summary.csv of a vector kernel: it has no {TOTAL} column"
        )
    delimiter = max(",;\t|", key=lines[first].count)
    reader = csv.reader(io.StringIO("\n".join(lines[first:])), delimiter=delimiter, skipinitialspace=True)
    try:
        header = [_plain(name) for name in next(reader)]
        records = [(first + reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise ValueError(f"{path}, line {first + reader.line_num}: {error}") from None

    places, cores = {name: header.index(name) for name in (*TIMES, _TASK, _BLOCKS) if name in header}, []
    for line, cells in records:
        if [_plain(cell) for cell in cells] == header or cells[0].lstrip().startswith("#"):
            continue
        if "block_id" in header and not re.fullmatch(
            r"\d+(\.0*)?", "".join(cells[header.index("block_id") :][:1]).strip()
        ):
            continue  # a row of totals or a remark, added in a spreadsheet
        if len(cells) <= max(places.values()) or "".join(cells[len(header) :]).strip():
            raise ValueError(f"{path}, line {line}: {len(cells)} fields, where the header has {len(header)}")
        numbers = {name: _number(cells[at], delimiter, f"{path}, line {line}: {name}") for name, at in places.items()}
        words = (cell.strip().strip('"') for name, cell in zip(header, cells, strict=False) if name in _LABELS)
        cores.append(numbers | {"label": " ".join(word for word in words if word.lower() not in _MISSING)})
    columns = list(dict.fromkeys([*TIMES, *places]))
    table = pd.DataFrame(cores, columns=[*columns, "label"]).astype(dict.fromkeys(columns, float))
    if _TASK in places:  # a task that ran on cube cores or the AI CPU has no vector time, or one of 0
        table = table[table[_TASK].notna() & ((table[TOTAL] > 0) | (TOTAL not in places))]
    else:
        table = table.dropna(subset=TOTAL)  # cube cores say NA
    if table.empty:
        raise ValueError(f"{path} has no row with a time for a vector core")
    return table


def _file_in(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = sorted([*path.glob("PipeUtilization*.csv"), *path.glob("*/PipeUtilization*.csv")])
    found = found or sorted(file for depth in range(3) for file in path.glob("*/" * depth + "op_summary*.csv"))
    if len(found) != 1:
        kind = "op_summary.csv" if found and found[0].name.startswith("op_summary") else "PipeUtilization.csv"
        raise ValueError(f"{path} holds {len(found)} {kind} files; name the file to compare")
    return found[0]


def _plain(name: str) -> str:
    return "".join(name.lower().replace("\N{GREEK SMALL LETTER MU}", "u").split()).replace("blocknum", _BLOCKS)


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
