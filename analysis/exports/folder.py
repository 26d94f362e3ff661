"""Everything that ``aicore-sim profile --out`` writes, and what it clears of an earlier profile."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from aicore_sim.analysis.exports.trace import write_trace
from aicore_sim.analysis.exports.vendor_csv import write_csv
from aicore_sim.record import storage
from aicore_sim.record.run import Run

if TYPE_CHECKING:
    from aicore_sim.analysis.verdicts import Verdict

_REPORT, _TRACE, _SAVED = "report.html", "trace.json", f"profile{storage.SUFFIX}"
_SUMMARIES = ("OpBasicInfo.csv", "PipeUtilization.csv", "ResourceConflictRatio.csv")
_CORE_FILE = re.compile(r"(core\d+\.veccore[01])/\1_(instr|code)_exe\.csv")
_SIGNATURE = b": aicore-sim profile</title>"


def saved_run_at(path: str | os.PathLike[str]) -> Path | None:
    """The saved run that a file is, or that a profile's folder holds."""
    saved = Path(path, _SAVED) if os.path.isdir(path) else Path(path)
    return saved if os.path.isfile(saved) and storage.looks_saved(saved) else None


def write_folder(run: Run, verdict: Verdict, folder: Path, progress: Callable[[str], None]) -> tuple[list[Path], str]:
    """Returns the files, and what the trace leaves out, if anything."""
    from aicore_sim.analysis.report.page import write_report  # reading a folder needs no matplotlib

    report, trace, saved = (folder / name for name in (_REPORT, _TRACE, _SAVED))
    progress(f"writing {saved}")
    run.save(saved)
    progress(f"writing {report}")
    write_report(run, report, verdict)
    progress(f"writing {trace}")
    omitted = write_trace(run, trace)
    progress("writing the CSV files")
    written = [report, trace, saved, *write_csv(run, folder)]
    _remove(set(_profile_files(folder)) - set(written), folder)  # of cores that only an earlier run had
    return written, omitted


def launch_folders(out: Path, launches: int) -> list[Path]:
    return [out] if launches == 1 else [out / f"launch-{number + 1}" for number in range(launches)]


def files_at_stake(out: Path, folders: list[Path]) -> list[Path]:
    """Those that profiles in these folders would replace, or clear away."""
    return [file for folder in (*folders, *_other_profiles(out, folders)) for file in _profile_files(folder)]


def clear_others(out: Path, folders: list[Path]) -> None:
    """An earlier program with another number of launches left its profiles where these will not replace them."""
    for folder in _other_profiles(out, folders):
        _remove(_profile_files(folder), out)


def _other_profiles(out: Path, folders: list[Path]) -> list[Path]:
    """The vendor's profiler uses some of the same names, so a folder is ours only if its report or trace says so."""
    numbered = [
        path for path in out.glob("launch-*") if re.fullmatch(r"launch-\d+", path.name) and not path.is_symlink()
    ]
    return [folder for folder in (out, *numbered) if folder not in folders and _is_ours(folder)]


def _is_ours(folder: Path) -> bool:
    report, trace = folder / _REPORT, folder / _TRACE
    if report.is_file():
        return _begins_with(report, _SIGNATURE)
    return trace.is_file() and _begins_with(trace, b'"generator":"aicore-sim"') and saved_run_at(folder) is not None


def _begins_with(path: Path, signature: bytes) -> bool:
    with path.open("rb") as file:
        return signature in file.read(8192)


def _profile_files(folder: Path) -> list[Path]:
    cores = (path for path in folder.glob("core*/*.csv") if _CORE_FILE.fullmatch(path.relative_to(folder).as_posix()))
    named = (folder / name for name in (_REPORT, _TRACE, _SAVED, *_SUMMARIES))
    return [path for path in (*named, *cores) if path.is_file()]


def _remove(files: Iterable[Path], top: Path) -> None:
    """With the folders below ``top`` that this leaves empty."""
    for file in files:
        file.unlink()
        folder = file.parent
        while folder != top and not folder.is_symlink() and not any(folder.iterdir()):
            folder.rmdir()
            folder = folder.parent
