"""Draw pipes as lanes along a time axis: bar by bar where there is room, and as shares of time where there is not."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from aicore_sim.analysis.charts import style
from aicore_sim.analysis.rows import PIPES, once_per_run, rows_of
from aicore_sim.analysis.segments import (
    BUSY,
    FINISHED,
    FLAG,
    STATE_NAMES,
    Segments,
    awaited,
    cycles_between,
    segments_of,
)
from aicore_sim.isa.dtypes import Array
from aicore_sim.isa.instruction import PIPE_NAMES, TRANSFER, S
from aicore_sim.record.run import Run

# A paint is a state as charts tell them apart: busy by pipe, then flags by the pipe waited for, then the other causes.
_WAITS, CAUSES = PIPES, 2 * PIPES - 1
PAINTS = (
    *((colour, f"{name} busy") for colour, name in zip(style.PIPE_COLOURS, PIPE_NAMES, strict=True)),
    *((tint, f"flag: waits for {name}") for tint, name in zip(style.PIPE_TINTS, PIPE_NAMES, strict=True)),
    *((style.CAUSE_COLOURS[name], name) for name in STATE_NAMES[1:]),
)
# Beyond these, bars would be thinner than a pixel.
_MAX_TILES, _MAX_INSTRUCTIONS = 120, 5000
_BUSY_HEIGHT, _STALL_HEIGHT = 0.8, 0.44
_COLUMNS, _COLUMNS_A_TILE = 500, 6
_LETTERS_ACROSS = 150  # of a bar's label, in the chart's full width


@once_per_run
def painted(run: Run) -> Segments:
    """The run's segments, with a paint in place of each state."""
    segments = segments_of(run)
    awaited_pipe = np.append(rows_of(run).pipe, -1)[awaited(run, segments)]
    paint = np.where((segments.state == FLAG) & (awaited_pipe >= 0), _WAITS + awaited_pipe, CAUSES + segments.state)
    return segments._replace(state=np.where(segments.state == BUSY, segments.pipe, paint).astype(np.int8))


def legend(paints: Iterable[int]) -> list[Patch]:
    return [style.swatch(*PAINTS[paint]) for paint in sorted(paints)]


def visible(run: Run, lane: int, window: tuple[int, int]) -> Segments:
    segments = painted(run)
    segments = segments.where(slice(*np.searchsorted(segments.lane, [lane, lane + 1])))
    shown = segments.where(
        (segments.end > window[0]) & (segments.start < window[1]) & (segments.state != CAUSES + FINISHED)
    )
    return shown._replace(start=shown.start.clip(*window), end=shown.end.clip(*window))


def stretches(run: Run, core: int, window: tuple[int, int]) -> int:
    """The most pieces of work that one of a core's pipes shows. Issuing is too fine to count."""
    rows, events = rows_of(run), run.events
    inside = rows.is_work & (events.core == core) & (events.end > window[0]) & (events.start < window[1])
    return int(np.bincount(rows.pipe[inside], minlength=1).max())


def is_dense(run: Run, core: int, window: tuple[int, int]) -> bool:
    events = run.events
    inside = (events.core == core) & (events.end >= window[0]) & (events.issue < window[1])
    return bool(inside.sum() > _MAX_INSTRUCTIONS or tile_count(run, core, window) > _MAX_TILES)


def draw_lanes(axes: Axes, run: Run, cores: Sequence[int], window: tuple[int, int]) -> set[int]:
    """Returns the paints that were used."""
    pipes = rows_of(run).pipes
    used: set[int] = set()
    places, names = [], []
    for position, core in enumerate(cores):
        dense = is_dense(run, core, window)
        for pipe in pipes:
            y = position * (len(pipes) + 0.5) + pipe
            segments = visible(run, core * PIPES + pipe, window)
            used.update(np.unique(segments.state).tolist())
            if dense:
                _draw_shares(axes, segments, y, window, tile_count(run, core, window))
            else:
                _draw_bars(axes, segments, y)
                _name_bars(axes, run, segments, y, window)
            places.append(y)
            names.append(style.PIPE_ROLES[pipe] if len(cores) == 1 else f"core {core}  {PIPE_NAMES[pipe]}")
    axes.set_yticks(places, names)
    axes.set_ylim(places[-1] + 0.6, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    style.cycle_axis(axes, *window)
    return used


def tile_count(run: Run, core: int, window: tuple[int, int]) -> int:
    """About how often a core's main loop repeats: as often as its typical copy, or failing that, its typical line."""
    events, rows = run.events, rows_of(run)
    inside = (events.core == core) & (events.end > window[0]) & (events.start < window[1]) & rows.is_work
    copies = inside & (rows.kind == TRANSFER)
    repeats = np.bincount(events.site[copies if copies.any() else inside])
    return int(np.median(repeats[repeats > 0])) if repeats.any() else 1


def shares(segments: Segments, lanes: Array, edges: Array, tiles: int) -> Array:
    """The share of each column's time that these segments take, for each lane. Tiles of only a few columns would beat
    against them and draw patterns that are not there, so those are averaged over a few tiles."""
    share: Array = cycles_between(segments, lanes, edges) / np.diff(edges)
    period = share.shape[1] / tiles
    if period >= _COLUMNS_A_TILE:
        return share
    weights = np.hanning(2 * max(math.ceil(2 * period), 4) + 3)
    whole = np.convolve(np.ones(share.shape[1]), weights, "same")
    return np.array([np.convolve(lane, weights, "same") / whole for lane in share])


def _draw_bars(axes: Axes, segments: Segments, y: float) -> None:
    # Neighbours of one paint become one bar, or a seam would show between them.
    begins = (np.diff(segments.state, prepend=-1) != 0) | (segments.start != np.roll(segments.end, 1))
    segments = segments.where(begins)._replace(end=segments.end[np.roll(begins, -1)])
    busy = segments.state < PIPES
    half = np.where(busy, _BUSY_HEIGHT, _STALL_HEIGHT) / 2
    x = np.stack([segments.start, segments.start, segments.end, segments.end], axis=1)
    corners = np.stack([x, y + half[:, None] * np.array([-1, 1, 1, -1])], axis=2)
    colours = [PAINTS[paint][0] for paint in segments.state]
    # Not snapped to pixels: a sliver then fades, where it would otherwise vanish or swell.
    axes.add_collection(PolyCollection(list(corners), facecolors=colours, linewidths=0, snap=False))


def _name_bars(axes: Axes, run: Run, segments: Segments, y: float, window: tuple[int, int]) -> None:
    """Part neighbouring instructions with a white line, and name those that have room."""
    work = segments.where((segments.state < PIPES) & (rows_of(run).pipe[segments.row] == segments.pipe))
    letters: Array = work.cycles / max(window[1] - window[0], 1) * _LETTERS_ACROSS
    touching = np.flatnonzero((work.start[1:] == work.end[:-1]) & (letters[1:] > 0.6) & (work.pipe[1:] != S)) + 1
    axes.vlines(work.start[touching], y - _BUSY_HEIGHT / 2, y + _BUSY_HEIGHT / 2, color="white", linewidth=0.6)
    for start, end, row, room, paint in zip(work.start, work.end, work.row, letters, work.state, strict=True):
        op, (_, line) = run.templates[run.events.instruction[row]].op, run.sites[run.events.site[row]]
        text = next((text for text in (f"{op} :{line}", op, f":{line}") if len(text) + 1 <= room), "")
        if text:
            colour = style.readable_on(PAINTS[paint][0])
            axes.text((start + end) / 2, y, text, ha="center", va="center_baseline", fontsize=7, color=colour)


def _draw_shares(axes: Axes, segments: Segments, y: float, window: tuple[int, int], tiles: int) -> None:
    """Each column stacks the share of its time that went to each paint, busy at the bottom."""
    edges = np.linspace(*window, _COLUMNS + 1)
    floor = np.full(_COLUMNS, y + _BUSY_HEIGHT / 2)
    for paint in np.unique(segments.state):
        top = floor - shares(segments.where(segments.state == paint), segments.lane[:1], edges, tiles)[0] * _BUSY_HEIGHT
        axes.stairs(top, edges, baseline=floor, fill=True, color=PAINTS[paint][0], linewidth=0)
        floor = top
