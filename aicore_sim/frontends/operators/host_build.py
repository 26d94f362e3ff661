"""Build an operator's host code into a program. Each source is compiled once, and only if something needs it."""

from __future__ import annotations

import functools
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aicore_sim.frontends.ascendc import cache
from aicore_sim.frontends.ascendc.diagnostics import explain
from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.sources import Sources, digest
from aicore_sim.frontends.ascendc.text import IDENTIFIER, INCLUDE
from aicore_sim.frontends.ascendc.tools import find, finish, start_tool
from aicore_sim.frontends.operators.folder import Folder, arch_rank, read_code, sources_under
from aicore_sim.frontends.operators.includes import HEADERS, Includes, naming_origins
from aicore_sim.frontends.operators.library import declarations

_RUNTIME = [HEADERS.with_name("runtime") / f"{name}.cpp" for name in ("types", "channel", "definitions", "main")]
_SHARED_HEADERS = ("bridge", "hide_letters", "platform_types", "restore_letters", "secure_c", "template_constants")
_OPTIONS = [
    *("-std=gnu++17", "-w", "-fmax-errors=8", "-fdiagnostics-plain-output", "-fpermissive", "-Wno-narrowing"),
    *("-O0", "-g1", "-gdwarf-4", "-fno-pie", "-fwrapv", "-pipe", "-ffunction-sections", "-fdata-sections"),
    *("-isystem", str(INCLUDE)),
]
# Sources for two architectures may define one function. The first is that for the chosen chip.
_LINK = ["-no-pie", "-pthread", "-Wl,--gc-sections,--allow-multiple-definition"]
_TEMPLATE_REGISTRATION = re.compile(r"\bREGISTER_\w*TEMPLATE\w*\s*\(")


@dataclass
class HostBuild:
    includes: Includes
    defines: Mapping[str, str]
    arch: str
    read: dict[Path, bytes] = field(default_factory=dict)  # every file that went into it
    _objects: dict[Path, Path] = field(default_factory=dict)

    def program(self, units: Sequence[Path]) -> Path:
        """Link these, in this order, with whichever other sources define what they lack."""
        units = list(units)
        while True:
            program, missing = _link([self._object(unit) for unit in units])
            if program is not None:
                return program
            others = self._within_reach(units)
            found = [source for symbol in missing if (source := _definer(symbol, others))]
            if not found:
                raise BuildError(self._undefined(missing))
            units += dict.fromkeys([*found, *self._templates_beside(found, others)])

    def ranked(self, folder: Folder, worst: int = 1) -> list[Path]:
        """A folder's host sources, with those for this architecture first. A `worst` of 2 takes the others' too."""
        ranks = {source: arch_rank(source, folder.path, self.arch) for source in folder.host_sources()}
        return sorted((source for source in ranks if ranks[source] <= worst), key=ranks.__getitem__)

    def _within_reach(self, taken: Sequence[Path]) -> list[Path]:
        folder, opbase = self.includes.folder, self.includes.opbase
        sources = [path for each in (folder, *folder.dependencies(self.read)) for path in self.ranked(each, worst=2)]
        shared = [root / "common/src" for root in folder.roots()] + (
            [opbase / "src/op_common/atvoss"] if opbase else []
        )
        return [path for path in (*sources, *(p for each in shared for p in sources_under(each))) if path not in taken]

    def _templates_beside(self, found: list[Path], others: list[Path]) -> list[Path]:
        """Tiling classes register themselves, so no symbol leads to them."""
        folders = self.includes.folder.dependencies(found)
        lenders = [sources for folder in folders if set(sources := self.ranked(folder)).intersection(found)]
        return [
            s for sources in lenders for s in sources if s in others and _TEMPLATE_REGISTRATION.search(read_code(s))
        ]

    def _undefined(self, missing: list[str]) -> str:
        advice = "keep the operators that it depends on beside it"
        if self.includes.opbase is None and "Ops::Base" in missing[0]:
            advice = "give a checkout of the vendor's opbase repository in include_dirs= (-I)"
        return f"the host code uses {missing[0]}, and no source in reach defines it: {advice}"

    def _object(self, unit: Path) -> Path:
        if unit not in self._objects:
            sources = self.includes.of_host(unit)
            self.read |= sources.contents
            generated = declarations(sources.code, self.arch) if HEADERS / "library.h" in sources.contents else ""
            parts = (sources.contents, sources.located, sorted(self.defines.items()), generated)
            name = f"{digest(_toolkit_key(), parts)}.o"
            with naming_origins():
                self._objects[unit] = cache.find(name) or _compile(sources, self.defines, generated, name)
        return self._objects[unit]


def _definer(symbol: str, sources: Iterable[Path]) -> Path | None:
    """The source most likely to define it. The linker has the last word: if it is wrong, the next one is tried."""
    plain = re.sub(r"\[abi:\w+\]|<[^()]*>", "", symbol).partition("(")[0]
    *scopes, name = IDENTIFIER.findall(plain.rpartition(" ")[2])
    if symbol.startswith(("vtable", "typeinfo")):
        patterns = [rf"\b{name}::~?\w+\s*\("]
    else:
        definition = rf"{name}\s*(?:\([^;{{}}]*\)[\w\s]*[{{:]|(?:\[\w*\])?\s*[={{])"
        patterns = [rf"\b{scope}::~?{definition}" for scope in scopes[-1:]] + [rf"[\w>*&]\s+[*&]?{definition}"]
    codes = {source: code for source in sources if name in (code := read_code(source))}
    fitting = (source for pattern in patterns for source, code in codes.items() if re.search(pattern, code))
    return next((source for source in fitting if all(scope in codes[source] for scope in scopes[-1:])), None)


@functools.cache
def _toolkit_key() -> str:
    files = [*sorted(HEADERS.glob("*.h")), *_RUNTIME, *(INCLUDE / f"aicore/{name}.h" for name in _SHARED_HEADERS)]
    return digest([path.read_bytes() for path in files], _OPTIONS)


def _run(arguments: Sequence[str | Path], scratch: str) -> str | None:
    with start_tool("g++", arguments, scratch) as process:
        return finish(process)[1]


def _own_part(name: str, arguments: Sequence[str | Path], scratch: str) -> Path:
    """Our header or runtime, built at the first use."""
    compiler = os.stat(find("g++"))  # a precompiled header serves one compiler only
    kept = f"{digest(_toolkit_key(), compiler.st_size, compiler.st_mtime)}.{name}"
    if found := cache.find(kept):
        return found
    if errors := _run([*_OPTIONS, *arguments, "-o", Path(scratch, name)], scratch):
        raise explain(errors, Sources([], []))
    return cache.keep(Path(scratch, name), kept)


def _with_toolkit(scratch: str) -> list[str | Path]:
    """Options that read toolkit.h first. g++ takes the precompiled one beside it, unless a macro changes it."""
    header = Path(scratch, "toolkit.h")
    header.write_text(f'#include "{HEADERS / header.name}"\n')
    header.with_suffix(".h.gch").symlink_to(_own_part("gch", ["-xc++-header", HEADERS / header.name], scratch))
    return ["-include", header]


def _compile(sources: Sources, defines: Mapping[str, str], library: str, name: str) -> Path:
    with cache.scratch() as scratch:
        options, prefix = sources.stage(Path(scratch))
        Path(scratch, "aicore_library.h").write_text(library)
        first = [*_with_toolkit(scratch), "-isystem", scratch]
        if not re.search(r"\busing\s[\w:]*GRAPH_FAILED|[\w*&]\s+GRAPH_FAILED\s*=[^=]", sources.code):
            first += ["-include", HEADERS / "failure_sites.h"]
        options += [f"-D{macro}={text}" for macro, text in defines.items()] + [f"-ffile-prefix-map={prefix}="] * bool(
            prefix
        )
        if any("atvoss" in path.parts for path in sources.contents):
            options.append("-g0")  # naming its template instances would take g++ two thirds of its time and memory
        unit, output = f"{prefix}{sources.units[0]}", Path(scratch, "unit.o")
        if errors := _run(["-c", *_OPTIONS, *first, *options, "-xc++", unit, "-o", output], scratch):
            raise explain(errors.replace(prefix, ""), sources)
        return cache.keep(output, name)


def _link(objects: Sequence[Path]) -> tuple[Path | None, list[str]]:
    """The program, or else the symbols that nothing defines. The cache keeps either."""
    name = digest(_toolkit_key(), [path.name for path in objects], _LINK)
    if program := cache.find(name):
        return program, []
    if failed := cache.find(f"{name}.undefined"):
        return None, failed.read_text().splitlines()
    with cache.scratch() as scratch:
        parts = Path(scratch, "runtime.cpp")
        parts.write_text("".join(f'#include "{path}"\n' for path in _RUNTIME))
        runtime = _own_part("o", ["-c", *_with_toolkit(scratch), parts], scratch)
        linker = ["-fuse-ld=gold"] * bool(shutil.which("ld.gold"))
        output = Path(scratch, "program")
        errors = _run([*linker, *_LINK, runtime, *objects, "-o", output], scratch)
        if errors is None:
            return cache.keep(output, name), []
        missing = list(dict.fromkeys(re.findall(r"undefined reference to [`'](.*)'", errors)))
        if not missing:
            raise explain(errors, Sources([], []))
        output.write_text("\n".join(missing))
        cache.keep(output, f"{name}.undefined")
        return None, missing
