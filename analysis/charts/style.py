"""The look that all charts share, and how they are saved."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Final

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from aicore_sim.analysis.wording import count_of
from aicore_sim.record.files import atomic_write
from aicore_sim.record.run import Run

Destination = str | os.PathLike[str] | None
FORMATS: Final = ("png", "svg", "pdf")
WIDTH: Final = 10.0  # inches
INK, FAINT = "#222222", "#666666"

# Okabe and Ito's colour-blind safe palette, by pipe number. A wait for a pipe is a pale tint of that pipe's colour.
PIPE_COLOURS: Final = ("#4D4D4D", "#E69F00", "#0072B2", "#009E73", "#D55E00")
PIPE_TINTS: Final = ("#A6A6A6", "#F8DCA0", "#A9CDEB", "#B5E6CF", "#F0BFA0")
PIPE_ROLES: Final = ("S (scalar)", "V (vector)", "MTE2 (load)", "MTE3 (store)", "AICPU")
CAUSE_COLOURS: Final = {
    "flag": "#F0E442",
    "barrier": "#CC79A7",
    "auto-sync": "#882255",
    "cross-core": "#332288",
    "queue-full": "#CBC6BA",
    "scalar": "#D9D2E9",
    "not-issued": "#ECECEC",
    "finished": "#FFFFFF",
}

_STYLE: Final = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.axisbelow": True,
    "grid.color": "#E4E4E4",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "hatch.linewidth": 0.8,
    "text.color": INK,
    "text.parse_math": False,  # a dollar sign in a user's name is just that
    "text.usetex": False,
    "svg.hashsalt": "aicore-sim",  # equal charts give equal files
}


def format_of(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix not in FORMATS:
        raise ValueError(f"cannot draw {os.fspath(path)}: a chart's name ends in .png, .svg or .pdf")
    return suffix


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a name in a script that the font lacks
        yield


@contextlib.contextmanager
def chart(title: str, height: float, path: Destination) -> Iterator[Figure]:
    """Yield a figure to draw on, then save it if there is a path. pyplot's global state is never touched."""
    file_format = "" if path is None else format_of(path)
    with _styled():
        figure = Figure(figsize=(WIDTH, height), dpi=130, layout="constrained", facecolor="white")
        FigureCanvasAgg(figure)
        figure.suptitle(shorten(title, 105), x=0.008, ha="left", fontsize=11.5, fontweight="bold")
        yield figure
    if path is not None:
        with atomic_write(path) as file:
            write(figure, file, file_format)


def write(figure: Figure, file: BinaryIO, file_format: str) -> None:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    with _styled():
        figure.savefig(file, format=file_format, metadata=undated)


def heading(run: Run) -> str:
    stopped = "" if run.complete else ", stopped early"
    name, cores = shorten(run.name, 32), count_of(run.cores, "core")
    return f"{name} on {run.chip.name}: {cores}, {run.cycles:,} cycles ({run.time_us:,.2f} µs){stopped}"


def shorten(text: str, width: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= width else text[: width - 1] + "…"


def shorten_place(place: str) -> str:
    """A long file name loses its beginning, so that the line number stays."""
    return shorten(place[::-1], 30)[::-1]


def readable_on(colour: str) -> str:
    red, green, blue = to_rgb(colour)
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 0.55 else "white"


def cycle_axis(axes: Axes, first: float, last: float, ticks: int = 8) -> None:
    axes.set_xlim(first, max(last, first + 1))
    axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))


def shades(pipe: int) -> Colormap:
    """From white when idle to the pipe's own colour when always busy."""
    return LinearSegmentedColormap.from_list("busy", ["white", PIPE_COLOURS[pipe]])


def swatch(colour: str, text: str, hatch: str | None = None) -> Patch:
    return Patch(facecolor=colour, edgecolor="white" if hatch else "#999999", linewidth=0.4, hatch=hatch, label=text)


def legend_below(figure: Figure, handles: Sequence[Patch]) -> None:
    if handles:
        rows = -(-len(handles) // 6)
        columns = -(-len(handles) // rows)
        # matplotlib fills columns first, and people read rows first.
        by_column = [handle for column in range(columns) for handle in handles[column::columns]]
        figure.legend(handles=by_column, loc="outside lower center", ncols=columns, handlelength=1.3, columnspacing=1.4)


def say_nothing_to_show(axes: Axes, text: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", va="center", color=FAINT, transform=axes.transAxes)
