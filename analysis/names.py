"""The user's own words for things: source lines and their callers, tensors and buffers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from pathlib import PurePath

import numpy as np

from aicore_sim.analysis.rows import once_per_run
from aicore_sim.isa.dtypes import Array
from aicore_sim.record.run import Run
from aicore_sim.record.sites import Location

Stack = tuple[Location, ...]  # innermost first
# The first argument of InitBuffer, or the variable that a tensor is declared as.
_QUEUE_NAME = re.compile(r"(?:Init(?:Buffer|BufPool)|init_buf(?:fer|_pool))\s*\(\s*(?:\w+=|self\.|this->)*([^,()]+),")
_TENSOR_NAME = re.compile(r"LocalTensor<[^;()]*>\s+(\w+)\s*[({]|(\w+)\s*=[^=;]*?\b(?:LocalTensor|[aA]lloc)\b")
_LOOP = re.compile(r"for (\w+) in [(\[]([\w., ]+)[)\]]:")
_CALL_NAME = re.compile(r"(\w+)\s*(?:<[^;()]*>)?\s*\(")


def label(file: str, line: int) -> str:
    """Such as ``add.py:31``."""
    return f"{PurePath(file).name}:{line}" if file else ""


@once_per_run
def source_lines(run: Run) -> dict[str, list[str]]:
    return {file: text.split("\n") for file, text in run.sources.items()}


def source_text(run: Run, file: str, line: int) -> str:
    lines = source_lines(run).get(file, [])
    return lines[line - 1].strip() if 0 < line <= len(lines) else ""


@once_per_run
def stacks_of(run: Run) -> Array:
    """By site. One more, at -1, is empty."""
    stacks = [*(tuple(run.stack(site)) for site in range(len(run.sites))), ()]
    return np.fromiter(stacks, object, len(stacks))


def locations(run: Run, sites: Array, prefix: str = "") -> dict[str, Array]:
    """The ``file`` and ``line`` columns of these sites. Site -1 is nowhere: an empty name and line 0."""
    files = np.array([*(file for file, _ in run.sites), ""], object)
    lines = np.array([*(line for _, line in run.sites), 0], np.int64)
    return {f"{prefix}file": files[sites], f"{prefix}line": lines[sites]}


@once_per_run
def _stacks_by_line(run: Run) -> dict[Location, list[Stack]]:
    stacks = defaultdict(list)
    for stack in stacks_of(run)[:-1]:
        stacks[stack[0]].append(stack)
    return stacks


def telling_frames(run: Run, stack: Stack) -> Stack:
    """A line, and if several chains of calls lead to it, the callers that tell this one from the rest."""
    frames, alike = stack[:1], _stacks_by_line(run).get(stack[0], []) if stack else []
    for depth, frame in enumerate(stack):
        fewer = [other for other in alike if other[depth : depth + 1] == (frame,)]
        frames, alike = frames + (frame,) * (len(fewer) < len(alike)), fewer
    return frames


def place(run: Run, where: int | Stack) -> str:
    """A site or a stack in words, such as ``add.h:31``, or ``common.h:9 (from add.h:31)`` in a shared wrapper."""
    frames = telling_frames(run, where if isinstance(where, tuple) else stacks_of(run)[where])
    line, *callers = [label(*frame) for frame in frames] or [""]
    return f"{line} (from {', from '.join(callers)})" if callers else line


def blamed_line(run: Run, stack: Stack) -> Location:
    """Where there is room for only one: the line itself, or the call of it if it is in a shared wrapper."""
    return telling_frames(run, stack)[:2][-1]


def call_name(run: Run, site: int) -> str:
    """The first function that a line calls, as the user spelled it. Empty if the source does not tell."""
    found = _CALL_NAME.search(source_text(run, *run.sites[site]))
    return found[1] if found else ""


def tensor_names(run: Run, allocations: Array) -> Array:
    """A run saved without names has them empty."""
    names: Array = np.array([*run.gm_names, ""], object)[np.where(allocations < len(run.gm_names), allocations, -1)]
    return names


def buffer_names(run: Run) -> list[str]:
    """For each of ``run.buffers``: the variable on its line, or an empty name."""
    seen: Counter[tuple[int, int]] = Counter()
    by_site = {site: _declared(run, *run.sites[site]) for site in {b.site for b in run.buffers}}
    names = []
    for buffer in run.buffers:
        declared = by_site[buffer.site]
        names.append(declared[seen[buffer.core, buffer.site] % len(declared)])  # one line may declare several
        seen[buffer.core, buffer.site] += 1
    return names


def _declared(run: Run, file: str, line: int) -> list[str]:
    text, loop = source_text(run, file, line), _LOOP.fullmatch(source_text(run, file, line - 1))
    names = _QUEUE_NAME.findall(text) or ["".join(groups) for groups in _TENSOR_NAME.findall(text)]
    if loop and names == [loop[1]]:
        names = loop[2].replace("self.", "").strip(", ").split(",")
    return [name.strip() for name in names] or [""]
