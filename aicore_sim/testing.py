"""For users' own tests: ``assert_clean(sim.launch(kernel, x, y))``."""

from __future__ import annotations

from collections.abc import Collection

from aicore_sim.record.run import Run

__all__ = ["assert_clean"]

_CODES = {"race", "deadlock", "flag", "bounds", "alignment", "capacity", "overlap", "undefined", "truncated-copy"}
_CODES |= {"mask", "queue", "overflow", "unsupported", "needless-sync", "crash"}


def assert_clean(run: Run, *, allow: str | Collection[str] = ()) -> Run:
    """Fail, with the findings in full, if the run has an error or a warning whose code is not in ``allow``.

    A run that stopped early, or that was launched with ``checks=False``, is never clean. Returns the run.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    if not isinstance(run, Run):
        raise TypeError(f"assert_clean takes the Run that a launch returns, not {type(run).__name__}")
    allowed = {allow} if isinstance(allow, str) else set(allow)
    if allowed - _CODES:
        raise ValueError(f"unknown codes {sorted(allowed - _CODES)}; the codes are {', '.join(sorted(_CODES))}")
    faults = [str(f) for f in run.findings if f.severity != "note" and (f.code not in allowed or not run.complete)]
    if not run.complete:
        faults.append("the kernel did not run to its end")
    if not run.options.get("checks", True):
        faults.append("it was launched with checks=False, so nothing was checked")
    if faults:
        raise AssertionError("\n\n".join([f"{run.name} on {run.chip.name} is not clean", *faults]))
    return run
