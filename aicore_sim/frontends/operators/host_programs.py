"""Choose the sources of an operator's two host programs: one that only defines it, and one that infers and tiles."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.inputs import note_files
from aicore_sim.frontends.operators.definition import Functions
from aicore_sim.frontends.operators.folder import Folder, read_code, sources_under
from aicore_sim.frontends.operators.host import registry_of
from aicore_sim.frontends.operators.host_build import HostBuild
from aicore_sim.frontends.operators.includes import Includes


class _Built(NamedTuple):
    program: Path
    listed: list[Path]
    read: dict[Path, bytes]


_BUILT: dict[object, _Built] = {}  # saves scanning every include again at each call


def defining_program(includes: Includes, defines: Mapping[str, str], operator: str | None) -> Path:
    """It is built first, so that a wrong chip or dtype is refused before any tiling is compiled."""

    def choose(build: HostBuild) -> Path:
        sources = includes.folder.host_sources()
        units = [path for path in sources if path.stem.endswith("_def") or "OP_ADD" in read_code(path)]
        if not units:
            raise BuildError(
                f"{includes.folder.path} is not an operator folder: no host source in it has an OpDef with OP_ADD. "
                "To run a kernel alone, use aicore_sim.load(path, name)"
            )
        return build.program(_naming(operator, units) or units if operator else units)

    return _current(HostBuild(includes, defines, "2201"), ("definition", operator), choose)


def tiling_program(includes: Includes, defines: Mapping[str, str], operator: str, arch: str) -> Path:
    def choose(build: HostBuild) -> Path:
        folder = includes.folder
        units = build.ranked(folder)
        if sum("OP_ADD" in read_code(path) for path in units) > 1:  # a project of several operators
            units = _naming(operator, units)
        borrowed = [path for each in folder.dependencies() for path in build.ranked(each)]
        units += _naming(operator, borrowed)
        program = build.program(units)
        functions = registry_of(program).functions.get(operator, Functions())
        if not (functions.tiles and functions.infers_shapes):
            nearby = [_naming(operator, sources_under(each.path / "op_host")) for each in folder.neighbours()]
            lent = [path for group in nearby if not _naming(operator, group, "OP_ADD") for path in group]  # not a copy
            further = build.ranked(folder, worst=2) + lent
            kinds = ["IMPL_OP_INFERSHAPE"] * (not functions.infers_shapes) + ["IMPL_OP_OPTILING"] * (
                not functions.tiles
            )
            found = [path for kind in kinds for path in _naming(operator, further, kind)[:1]]
            program = build.program(list(dict.fromkeys(units + found)))
        return program

    return _current(HostBuild(includes, defines, arch), ("tiling", operator), choose)


def _naming(operator: str, sources: Iterable[Path], macro: str = r"[A-Z_]{6,}") -> list[Path]:
    """The sources that register something for this operator."""
    registration = re.compile(rf'\b{macro}\s*\(\s*"?{re.escape(operator)}\b')
    return [path for path in sources if operator.encode() in _content(path) and registration.search(read_code(path))]


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes().replace(b"\0", b"")  # UTF-16 then holds names as ASCII does
    except OSError:
        return b""


def _current(build: HostBuild, purpose: object, choose: Callable[[HostBuild], Path]) -> Path:
    """The program as it was last built, unless a file has changed since."""
    folder: Folder = build.includes.folder
    key, listed = (build.includes, *build.defines.items(), build.arch, purpose), folder.host_sources()
    known = _BUILT.get(key)
    if not (known and known.listed == listed and known.program.exists() and _unchanged(known.read)):
        known = _BUILT[key] = _Built(choose(build), listed, build.read)
    note_files(known.read)
    return known.program


def _unchanged(read: Mapping[Path, bytes]) -> bool:
    return all(path.is_file() and path.read_bytes() == content for path, content in read.items())
