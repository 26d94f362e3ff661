"""The values that each chip parameter may take.

The ranges are far wider than any real part. They stop a wrong unit or a typing slip from dividing by zero, exhausting
the host's memory or running for ever. A delay of zero is a fair question, and so is a rate that is all but infinite.
"""

from __future__ import annotations

from typing import NamedTuple


class Range(NamedTuple):
    least: float
    most: float
    whole: bool = False

    def __str__(self) -> str:
        return f"{self.least:,.12g} to {self.most:,.10g}"


_BY_UNIT = {
    "B": Range(1, 1 << 30),
    "B/burst": Range(0, 1e6),
    "B/cycle": Range(0.1, 1e12),
    "GB/s": Range(0.1, 1e12),
    "MHz": Range(1, 100_000),
    "MiB": Range(1e-6, 1e9),
    "count": Range(1, 65536, whole=True),
    "cycles": Range(0, 1e6),
    "cycles/core": Range(0, 1e5),
    "cycles/repeat": Range(0.001, 1000),
    "elements/cycle": Range(0.01, 1e6),
    "lines": Range(0, 1000),
    "ns": Range(0, 1e6),
    "ns/core": Range(0, 1e6),
    "ratio": Range(0, 100),
    "requests": Range(0.1, 1e12),
    "steps": Range(0, 10_000),
    "transfers": Range(0.1, 1e12),
    "us": Range(0, 1e6),
}
_BY_NAME = {
    "aicpu.bandwidth": Range(0.001, 1e12),
    "banks.groups": Range(1, 256, whole=True),
    "banks.per_group": Range(1, 256, whole=True),
    "banks.write_lag": Range(0, 1000),
    "core.count": Range(1, 1024, whole=True),
    "dma.request_bytes": Range(1, 1 << 20),
    "dma.shared_path": Range(0, 1),
    "dma.store_buffer": Range(0, 1 << 30),
    "l2.line": Range(16, 1 << 20),
    "l2.spread": Range(0, 0.9),
    "ub.reserved": Range(0, 1 << 24, whole=True),
    "ub.size": Range(32, 1 << 24, whole=True),
    "ub.withheld": Range(0, 1 << 24, whole=True),
    "vf.compute_ports": Range(1, 64, whole=True),
}


def range_of(name: str, unit: str) -> Range:
    if unit not in _BY_UNIT:
        raise ValueError(f"{name} is counted in {unit!r}, which is no unit of a chip parameter")
    return _BY_NAME.get(name, _BY_UNIT[unit])
