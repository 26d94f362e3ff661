"""Where an operator's files are: in its folder, among its neighbours, and in the repository around it."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.text import without_comments
from aicore_sim.frontends.inputs import note_files

_SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
_NOT_THE_OPERATORS = {"op_api", "framework", "fusion_pass", "tests", "examples", "build", "build_out", "config"}
_ARCH_FOLDERS = {"2201": ("arch22", "arch32"), "3510": ("arch35",)}
_SHARED_FOLDERS = ("common/inc", "common/include", "utils/inc")  # a repository's root has one of these
_HOST_CODE = re.compile(r"\b(?:OP_ADD|IMPL_OP\w*|TilingContext)\b")
_WRAPPER_CODE = re.compile(r'#\s*include\s*["<]opdev/')  # of the aclnn call, which does not run here


def read_code(path: Path) -> str:
    """A source file without its comments. One that cannot be read, such as a broken link, is empty."""
    try:
        return _code(path.read_bytes())
    except OSError:
        return ""


@functools.lru_cache(maxsize=256)
def _code(content: bytes) -> str:
    return without_comments(decode_text(content))


def sources_under(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_THE_OPERATORS and not name.startswith(".")]
        found += [Path(parent, name) for name in names if name.endswith(_SOURCE_SUFFIXES)]
    return sorted(path for path in found if not path.name.startswith("aclnn_"))


def arch_rank(path: Path, root: Path, arch: str) -> int:
    """0 for a file that is meant for this architecture, 1 for one that serves any, and 2 for another's."""
    tags = set(re.findall(r"arch\d\d", os.path.relpath(path, root)))
    return 1 if not tags else 0 if tags.intersection(_ARCH_FOLDERS[arch]) else 2


def owner_of(path: Path) -> Path | None:
    """The operator folder that holds this file."""
    return next((parent.parent for parent in path.parents if parent.name in ("op_host", "op_kernel")), None)


def _squashed(name: str) -> str:
    return name.replace("_", "").lower()


def same_name(first: str, second: str) -> bool:
    """AddRmsNorm and add_rms_norm are one name."""
    return _squashed(first) == _squashed(second)


@dataclass(frozen=True)
class Folder:
    path: Path

    def host_sources(self) -> list[Path]:
        """For every architecture. A folder with no op_host may hold its host files and kernels side by side."""
        if not (self.path / "op_host").is_dir():
            return [path for path in self._loose_sources() if _HOST_CODE.search(read_code(path))]
        inference = [path for path in sources_under(self.path / "op_graph") if "infer" in path.name]
        codes = {path: read_code(path) for path in sources_under(self.path / "op_host") + inference}
        return [path for path, code in codes.items() if _HOST_CODE.search(code) or not _WRAPPER_CODE.search(code)]

    def kernel_source(self, operator: str, stem: str | None, arch: str) -> Path:
        """The file that the definition names, or else the one that is named after the operator, or defines it."""
        has_folder = (self.path / "op_kernel").is_dir()
        sources = sources_under(self.path / "op_kernel") if has_folder else self._loose_sources()
        sources = sorted(
            (path for path in sources if arch_rank(path, self.path, arch) < 2),
            key=lambda path: arch_rank(path, self.path, arch),
        )
        kernels = {path: re.findall(r"\b__global__\b[^;{]*?(\w+)\s*\((?!\()", read_code(path)) for path in sources}
        for fits in (
            lambda path: path.stem == stem,
            lambda path: same_name(path.stem, operator) and has_folder,
            lambda path: any(same_name(name, operator) for name in kernels[path]),
            lambda path: kernels[path] and sum(map(bool, kernels.values())) == 1,
        ):
            if found := next(filter(fits, sources), None):
                return found
        raise BuildError(
            f"{self.path} has no kernel for {operator} on arch {arch}: no source has its __global__ function"
        )

    def _loose_sources(self) -> list[Path]:
        return sorted(path for path in self.path.iterdir() if path.suffix in _SOURCE_SUFFIXES)

    def roots(self) -> list[Path]:
        """The repositories that it lies in, innermost first."""
        return [parent for parent in self.path.parents if any((parent / name).is_dir() for name in _SHARED_FOLDERS)]

    def shared_folders(self) -> list[Path]:
        return [root / name for root in self.roots() for name in _SHARED_FOLDERS if (root / name).is_dir()]

    def _surroundings(self) -> list[Path]:
        """Its parent, and each folder above that up to the repository's root."""
        roots = self.roots()
        return list(self.path.parents[: self.path.parents.index(roots[-1]) + 1 if roots else 1])

    def neighbour(self, name: str) -> Iterator[Path]:
        """The folders of this name, nearest first. Operators are grouped by kind, and installed side by side."""
        for level, parent in enumerate(self._surroundings()):
            groups = sorted(parent.iterdir()) if level else []
            yield from (group / name for group in (parent, *groups) if os.path.isdir(group / name))

    def neighbours(self) -> list[Folder]:
        """The operators of its kind in its repository. Outside one, the folders beside it may be anything."""
        hosts = sorted(self.path.parent.glob("*/op_host")) if self.roots() else []
        return [Folder(host.parent) for host in hosts if host.parent != self.path]

    def build_text(self) -> str:
        """Its CMake files, without their comments."""
        files = [
            path for part in ("", "op_host", "op_kernel") if (path := self.path / part / "CMakeLists.txt").is_file()
        ]
        note_files(files)
        return "\n".join(re.sub(r"#.*", "", decode_text(path.read_bytes())) for path in files)

    def dependencies(self, included: Iterable[Path] = ()) -> list[Folder]:
        """The operators that its CMake files name, and those whose files it includes."""
        names = " ".join(re.findall(r"\bDEPENDENCIES\s+([a-z0-9_\s]+)", self.build_text())).split()
        paths = [*(next(self.neighbour(name), None) for name in names), *map(owner_of, included)]
        return [Folder(path) for path in dict.fromkeys(paths) if path is not None and path != self.path]
