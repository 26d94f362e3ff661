"""A run's cycles, in a small file for version control, with enough beside them to say why they moved."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from aicore_sim.analysis.difference import line_cycles
from aicore_sim.analysis.path import path_shares
from aicore_sim.analysis.rows import rows_of
from aicore_sim.checks.shapes import launch_in_words
from aicore_sim.chips.text import decode_text
from aicore_sim.record.files import write_text
from aicore_sim.record.run import Run

_FORMAT = 1
_SHOWN = 5  # rows of each list


class Baseline(msgspec.Struct, frozen=True):
    format: int
    kernel: str
    cycles: int
    settings: dict[str, str]  # what the run was given
    counts: dict[str, int]  # what it was asked to do
    path: dict[str, int]  # the critical path by pipe
    lines: dict[str, int]  # and by the text of each line, which may move

    @staticmethod
    def of(run: Run) -> Baseline:
        settings = {"chip": run.chip.name, "launch": launch_in_words(run), "caches": run.caches.state}
        settings |= {f"tiling.{name}": str(value) for name, value in run.tiling.items()}
        size, lines = rows_of(run).bytes, Counter[str]()
        for text, cycles in line_cycles(run)[["source", "value"]].itertuples(index=False):
            lines[text] += cycles
        counts = {"instructions": run.instructions, "copies": int((size > 0).sum()), "bytes copied": int(size.sum())}
        return Baseline(_FORMAT, run.name, run.cycles, settings, counts, path_shares(run), dict(+lines))

    @staticmethod
    def read(path: str | os.PathLike[str]) -> Baseline:
        try:
            baseline = msgspec.json.decode(decode_text(Path(path).read_bytes()), type=Baseline)
        except msgspec.DecodeError as error:
            raise ValueError(f"{path} is not a baseline of cycles ({error}); delete it to store a new one") from None
        if baseline.format > _FORMAT:
            raise ValueError(
                f"{path} has format {baseline.format}, and this release reads {_FORMAT}: upgrade aicore-sim"
            )
        return baseline

    def write(self, path: str | os.PathLike[str]) -> None:
        write_text(path, msgspec.json.format(msgspec.json.encode(self).decode()) + "\n")

    def moved_from(self, stored: Baseline) -> str:
        change = self.cycles / max(stored.cycles, 1) - 1
        rows = [
            f"{self.kernel} takes {self.cycles:,} cycles, {abs(change):.1%} {'more' if change > 0 else 'fewer'} than "
            f"its baseline of {stored.cycles:,}."
        ]
        for name in dict.fromkeys([*stored.settings, *self.settings]):
            was, now = (side.settings.get(name, "not set") for side in (stored, self))
            rows += [f"  {name} was {was}, and is {now}"] * (was != now)
        if len(rows) == 1 and self.counts == stored.counts:
            rows.append("  The settings and counts are the same: look at addresses, chip parameters and our release.")
        for title, old, new in (
            ("Counts", stored.counts, self.counts),
            ("The critical path by pipe", stored.path, self.path),
            ("The critical path by line", stored.lines, self.lines),
        ):
            moved = list(_moved(old, new))
            rows += [f"  {title}:", *moved] * bool(moved)
        return "\n".join(rows)


def _moved(old: Mapping[str, int], new: Mapping[str, int]) -> Iterator[str]:
    changes = {name: new.get(name, 0) - old.get(name, 0) for name in (*old, *new)}
    for name in sorted(filter(changes.get, changes), key=lambda name: -abs(changes[name]))[:_SHOWN]:
        yield f"  {changes[name]:+12,}  {old.get(name, 0):12,} to {new.get(name, 0):<12,}  {name[:70]}"
