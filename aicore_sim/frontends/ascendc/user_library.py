"""The real high-level library, where the user's include path holds it. It is compiled as their own code."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.ascendc.table import generate
from aicore_sim.frontends.ascendc.text import IDENTIFIER, INCLUDE, without_comments
from aicore_sim.frontends.ascendc.toolkit_data import borrowed
from aicore_sim.record.sites import Location

_FOLDERS = ("adv_api", "highlevel_api")
_NOT_VECTOR = frozenset({"conv", "conv_backprop", "cube_group", "hccl", "hcomm", "matmul"})

# What lies around the library in a toolkit needs the vendor's compiler, so a header of ours takes its place.
_REPLACED = {
    r".*/(platform_ascendc|host_log)\.h|include/\w+/utils/types\.h": "aicore/library_host.h",
    r"include/\w+/tiling_api\.h": "tiling/tiling_api.h",
    r"(include|impl)/c_api/.*": "aicore/../c_api/asc_simd.h",
    r"include/(kernel_operator|\w+/kernel_api|utils/common_types)\.h|.*/kernel_api_check\.h"
    r"|(include|impl)/((basic|simt|tensor)_api|utils/(base|debug|std|tiling))/.*": "kernel_operator.h",
}
_HOST_UNIT = "AICORE_LIBRARY_HOST_UNIT"

_FUNCTION = re.compile(r"\b(?:void|bool|auto|float|half|u?int\d*(?:_t)?|\w+Tiling)\s+(\w+)\s*\(")
_DATA = re.compile(r"\b(?:struct|class|enum|namespace)\s+(\w+)\s*(?::[\w\s]+)?\{|\bconstexpr\s+[\w:]+\s+(\w+)\s*[={;]")
_PRIVATE = re.compile(r"^(?:(?:static )?const(?:expr)? \w+ (?=[A-Z_]+ =)|enum class )(\w+)", re.M)
_SHARED = re.compile(r"^#ifndef ASCC_PARAM_(\w+)\s+#define \w+\s+const", re.M)
_RECORD = re.compile(r"\bBEGIN_TILING_DATA_DEF\s*\(\s*(\w+)\s*\)(.*?)\bEND_TILING_DATA_DEF", re.S)


@dataclass
class UserLibrary:
    """Only the headers that declare a name which the source mentions are compiled, as all of them take many seconds."""

    folder: Path
    headers: list[Path] = field(default_factory=list)  # to include after our own
    units: list[Path] = field(default_factory=list)  # the sources of its host functions
    names: set[str] = field(default_factory=set)  # what these declare, and so our stand-ins must not
    records: dict[str, str] = field(default_factory=dict)  # the members of each tiling struct
    shared: list[str] = field(default_factory=list)  # constants that its host headers define only if ours have not
    borrowed: str = ""

    @classmethod
    def find(cls, include_dirs: Iterable[Path]) -> UserLibrary | None:
        places = (
            place
            for folder in include_dirs
            for name in _FOLDERS
            for place in (folder / "include" / name, folder / name, folder)
            if place.name == name
        )
        return next((cls(place) for place in places if place.is_dir()), None)

    @property
    def toolkit(self) -> Path:
        return self.folder.parents[self.folder.parent.name == "include"]

    @property
    def include_dirs(self) -> list[Path]:
        """What the library's own includes start from."""
        return [self.toolkit, self.folder.parent]

    def adapted(self, path: Path, text: str) -> str:
        """What to compile for this file."""
        if header := self._replacement(path):
            return f"#include <{header}>\n"
        if path not in self.units:
            return text
        # The vendor builds these without the kernel's headers, whose names theirs would clash with.
        renamed = "".join(f"#define {name} aicore_own_{name}\n" for name in _PRIVATE.findall(text))
        return f"#define {_HOST_UNIT}\n#include <aicore/library_host.h>\n{renamed}#line 1\n{text}"

    def _replacement(self, path: Path) -> str | None:
        name = path.relative_to(self.toolkit).as_posix() if path.is_relative_to(self.toolkit) else ""
        return next((header for pattern, header in _REPLACED.items() if re.fullmatch(pattern, name)), None)

    def choose(self, code: str, read: Callable[[Path], str]) -> None:
        """Settle what to compile for this source. `read` takes a file into the build, and gives its new code."""
        mentioned = set(IDENTIFIER.findall(code))
        public = _index(self.folder, "*.h")
        chosen = [path for path, names in public.items() if names & mentioned and not self._replacement(path)]
        sources = _index(self.toolkit / "impl" / self.folder.name / "tiling", "*.cpp")
        defined = {name for names in sources.values() for name in names}
        # An installed toolkit has the host functions only as a binary, and then ours serve.
        self.headers = [path for path in chosen if not _is_host(path) or public[path] & mentioned & defined]
        # The kernel gets its own copy of each tiling struct, and a host header brings the host's.
        self.headers = [path for path in self.headers if not path.stem.endswith("_tilingdata")]
        library = "".join(map(read, self.headers))
        offered = {name for path, names in public.items() if _is_host(path) for name in names}
        while fresh := [
            unit for unit, names in sources.items() if names & offered & mentioned and unit not in self.units
        ]:
            self.units += fresh
            library += "".join(map(read, fresh))
            mentioned |= offered & set(IDENTIFIER.findall("".join(map(_code, fresh))))
        used = mentioned | set(IDENTIFIER.findall(library))
        for path in public:
            if path.stem.endswith("_tilingdata") and public[path] & used:
                self.records.update((name, body.strip("; \r\n") + ";") for name, body in _RECORD.findall(_code(path)))
        self.names = {*self.records, *_declared_in(library), *(name for path in self.headers for name in public[path])}
        self.shared = sorted(set(_SHARED.findall(library)))
        self.names -= {*self.shared}
        ours = " ".join([*generate(used, self.names), *map(_code, INCLUDE.rglob("*.h"))])
        self.borrowed = borrowed(self.toolkit, set(IDENTIFIER.findall(library)), set(IDENTIFIER.findall(ours)))

    def generated(self, prefix: str) -> dict[str, str]:
        """By name, the headers that the vendor's build would generate, and those that bring in the library."""
        records = "".join(f"AICORE_LIBRARY_RECORD({name}, {body})\n" for name, body in self.records.items())
        if not self.units:  # then the host's own structs are not compiled either
            records += "".join(f"namespace optiling {{ using ::{name}; }}\n" for name in self.records)
        kernel, host = (
            "".join(f'#include "{prefix}{path}"\n' for path in self.headers if _is_host(path) == is_host)
            for is_host in (False, True)
        )
        records += "".join(f"#define ASCC_PARAM_{name}\n" for name in self.shared)
        # A header that a system header includes is one too. The line mark ends that, so the library is user code.
        start = '#pragma once\n# 1 "adv_api/generated.h"\n#include <aicore/library_{}.h>\n'
        return {
            "kernel_tiling/kernel_tiling.h": f"{start.format('records')}{records}",
            "kernel_operator.h": f"{start.format('support')}#ifndef {_HOST_UNIT}\n{self.borrowed}{kernel}#endif\n",
            "tiling/tiling_api.h": f"{start.format('host')}{host}",
        }


def route_note(frames: Iterable[Location]) -> str | None:
    """What a run says of a call with this stack, innermost frame first, if it passes through the user's library."""
    inside = [(Path(file), line) for file, line in frames if set(_FOLDERS) & set(Path(file).parts)]
    if not inside or not inside[-1][0].is_file():
        return None
    path, line = inside[-1]
    names = _FUNCTION.findall(without_comments("\n".join(decode_text(path.read_bytes()).split("\n")[:line])))
    return f"{names[-1] if names else 'A library call'} was compiled from your own library headers ({path})."


def _is_host(header: Path) -> bool:
    return header.stem.endswith(("_tiling", "_tiling_intf"))


def _code(path: Path) -> str:
    return without_comments(decode_text(path.read_bytes()))


def _index(folder: Path, pattern: str) -> dict[Path, frozenset[str]]:
    paths = [path for path in sorted(folder.rglob(pattern)) if _NOT_VECTOR.isdisjoint(path.relative_to(folder).parts)]
    return {path: _declared(path, path.stat().st_mtime_ns) for path in paths if path.is_file()}


@functools.cache
def _declared(path: Path, modified: int) -> frozenset[str]:
    return _declared_in(_code(path))


def _declared_in(code: str) -> frozenset[str]:
    data = (kind or constant for kind, constant in _DATA.findall(code))
    return frozenset(
        {*_FUNCTION.findall(code), *data, *(name for name, _ in _RECORD.findall(code))} - {"AscendC", "optiling"}
    )
