"""Expected outputs, given as files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from aicore_sim.frontends.inputs import note_files
from aicore_sim.frontends.tensor_files import read_tensor
from aicore_sim.isa.dtypes import Array
from aicore_sim.record.run import Run

if TYPE_CHECKING:
    import pandas as pd


def read_named(words: Sequence[str], flag: str, runs: Sequence[Run] = ()) -> dict[str, Array]:
    """Each word is ``NAME=FILE``, or a file named after its tensor. A raw file takes its type from the runs."""
    arrays = {}
    for word in words:
        name, _, file = (Path(word).stem, "", word) if Path(word).is_file() else word.partition("=")
        if not file:
            raise ValueError(f"{flag} takes NAME=FILE, such as y=golden.npy, and {word!r} is no file")
        note_files([file])
        types = [tensor.dtype for run in runs for tensor in run.tensors if tensor.name == name]
        is_raw = Path(file).suffix.lower() == ".bin"
        arrays[name] = read_tensor(Path(file), None, (types or ["float32"])[-1] if is_raw else None)
    return arrays


def compare(runs: Sequence[Run], expected: Mapping[str, Array], rtol: float | None, atol: float | None) -> pd.DataFrame:
    """The mismatches of each output, in the last launch that wrote it."""
    import pandas as pd

    from aicore_sim import analysis

    tables = []
    for name, array in expected.items():
        number = max((n for n, run in enumerate(runs) if name in run.outputs), default=len(runs) - 1)
        tables.append(analysis.mismatches(runs[number], {name: array}, rtol, atol).assign(launch=number))
    wrong = [table for table in tables if not table.empty] or tables[:1]
    table = pd.concat(wrong, ignore_index=True)
    table.attrs["text"] = "\n".join(each.attrs["text"] for each in wrong)
    return table
