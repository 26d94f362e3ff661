"""Everything that ``aicore-sim profile --out`` writes."""

from __future__ import annotations

import os
from pathlib import Path

from aicore_sim.analysis.exports.trace import write_trace
from aicore_sim.analysis.exports.vendor_csv import write_csv
from aicore_sim.analysis.judgement import Verdict
from aicore_sim.analysis.report.page import write_report
from aicore_sim.record.run import Run
from aicore_sim.record.storage import SUFFIX


def write_folder(run: Run, verdict: Verdict, folder: str | os.PathLike[str]) -> tuple[list[Path], str]:
    """Returns the files, and what the trace leaves out, if anything."""
    report, trace, saved = (Path(folder, name) for name in ("report.html", "trace.json", f"profile{SUFFIX}"))
    run.save(saved)
    write_report(run, report, verdict)
    omitted = write_trace(run, trace)
    tables = write_csv(run, folder)
    # Left by an earlier run on more cores, these would be read as part of this one.
    for kind in ("instr", "code"):
        for stale in set(Path(folder).glob(f"core*.veccore[01]/core*.veccore[01]_{kind}_exe.csv")) - set(tables):
            stale.unlink()
            if not any(stale.parent.iterdir()):
                stale.parent.rmdir()
    return [report, trace, saved, *tables], omitted
