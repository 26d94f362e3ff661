"""Place the includes that only the toolkit, or an installed operator library, would have."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from aicore_sim.frontends.ascendc.errors import BuildError, UnsupportedSource
from aicore_sim.frontends.ascendc.sources import Sources, StrPath
from aicore_sim.frontends.ascendc.user_library import UserLibrary
from aicore_sim.frontends.operators.folder import Folder, owner_of

HEADERS = Path(__file__).resolve().parent / "include"

_OPBASE_HEADER = re.compile(r"(?:op_common/)?(?:log/|(?:op_host/)?(?:util/)?)(\w+\.h)")
_OPBASE_FOLDERS = ("pkg_inc/op_common", "pkg_inc", "include", "include/op_common", "include/op_common/op_host")
_TOOLKIT_MARKS = ("exe_graph", "tiling/platform", "kernel_operator.h")
_STAND_INS = {
    r"graph/operator_reg\.h": "prototypes.h",
    r"(.*/)?(tiling_api|kernel_tiling)\.h|(tiling|lib|adv_api)/\w+/\w+_tiling\w*\.h": "library.h",
    r"(register|exe_graph|runtime|graph|platform|tiling/platform|base|toolchain|external)/.*|securec\.h"
    r"|(.*/)?(template_argument|platform_ascendc|opbase_export|log/error_code|extern_math_util)\.h|(dlog|alog)_pub\.h"
    r"|kernel_operator\.h": "precompiled.h",
    r"nlohmann/json\.hpp": "empty_json.h",
}
_JSON_ORIGIN = "It needs all of nlohmann/json: clone github.com/nlohmann/json, and give its include folder with -I"
_ORIGINS = {
    r"(.*/)?atvoss/.*|op_common/.*": "It is part of the vendor's opbase repository: "
    "clone https://gitcode.com/cann/opbase and give its folder in include_dirs= (-I)",
    r"(\.\./)+inc/.*|op_(host|kernel|api)/.*|error_util\.h|tiling_base/.*|log/ops_log\.h|error/ops_error\.h": (
        "It is in the common folder of the operator's repository: "
        "run the operator where it lies in its checkout, or give that folder in include_dirs= (-I)"
    ),
    r"\.\./.*": "It belongs to another operator: keep that operator's folder beside this one, as in their repository",
}


@dataclass(frozen=True)
class Includes:
    folder: Folder
    given: tuple[Path, ...]  # the user's include folders, less those in an opbase checkout
    opbase: Path | None  # ours stand in for its small utilities; atvoss and its sources come from there

    @classmethod
    def of(cls, folder: Folder, include_dirs: Iterable[StrPath]) -> Includes:
        named = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs
        folders = Sources.scan([], named).include_dirs
        checkouts = {path: _opbase_around(path) for path in folders}
        given = tuple(path for path in folders if checkouts[path] is None)
        return cls(folder, given, next(filter(None, checkouts.values()), None))

    def of_host(self, unit: Path) -> Sources:
        """The toolkit's real headers may be given for the kernel's sake. On the host, they would clash with ours."""
        own = [path for path in self.given if not _is_toolkit(path)]
        return Sources.scan([unit], own, self._locate_for_host)

    def of_kernel(self, unit: Path) -> Sources:
        return Sources.scan([unit], self.given, self.locate_for_kernel)

    def _locate_for_host(self, includer: Path, name: str) -> Path | None:
        if (utility := _OPBASE_HEADER.fullmatch(name)) and (HEADERS / "opbase" / utility[1]).is_file():
            return HEADERS / "opbase" / utility[1]
        shared = [base / part for base in self.folder.shared_folders() for part in ("", "op_host", "op_api")]
        operators = filter(
            None, (owner_of(includer), self.folder.path, *(each.path for each in self.folder.dependencies()))
        )
        own = [base / part for base in operators for part in ("op_host", "", "op_kernel")]
        found = self._first(name, [*own, *shared, *self.folder.roots(), *self._opbase_folders()])
        ours = (HEADERS / header for pattern, header in _STAND_INS.items() if re.fullmatch(pattern, name))
        return found or next(ours, None) or self._in_neighbour(name, ("", "op_host", "op_kernel"))

    def locate_for_kernel(self, includer: Path, name: str) -> Path | None:
        """Once installed, each operator's op_kernel folder has the operator's name, and lies beside `inc`."""
        if name.endswith("../kernel_operator.h"):  # a slip that the toolkit's many include folders forgive
            return HEADERS / "precompiled.h"
        if name.endswith("matmul_intf.h"):
            return HEADERS / "kernel/matmul_namespace.h"
        operators = filter(None, (owner_of(includer), self.folder.path))
        shared = self.folder.shared_folders()
        own = [*(base / "op_kernel" for base in operators), *self._opbase_folders(), *shared]
        common = [base / part for base in shared for part in ("op_kernel", "kernel")]
        installed = re.sub(r"^(\.\.?/)*(inc/|common/)?", "", name)
        return self._first(name, own) or self._in_neighbour(name, ("op_kernel", "")) or self._first(installed, common)

    def _in_neighbour(self, name: str, parts: tuple[str, ...]) -> Path | None:
        operator, _, rest = re.sub(r"^(\.\.?/)*", "", name).partition("/")
        folders = self.folder.neighbour(operator) if rest else ()
        return self._first(rest, (base / part for base in folders for part in parts))

    def _opbase_folders(self) -> list[Path]:
        return [self.opbase / part for part in _OPBASE_FOLDERS] if self.opbase else []

    @staticmethod
    def _first(name: str, folders: Iterable[Path]) -> Path | None:
        return next((Path(os.path.normpath(base / name)) for base in folders if os.path.isfile(base / name)), None)


def _is_toolkit(folder: Path) -> bool:
    return UserLibrary.find([folder]) is not None or any((folder / mark).exists() for mark in _TOOLKIT_MARKS)


def _opbase_around(folder: Path) -> Path | None:
    return next((path for path in (folder, *folder.parents) if (path / "pkg_inc/op_common/atvoss").is_dir()), None)


@contextlib.contextmanager
def naming_origins() -> Iterator[None]:
    """Say where a missing header comes from."""
    try:
        yield
    except BuildError as error:
        if "nlohmann" in str(error):
            raise BuildError(f"{error}\n  {_JSON_ORIGIN}") from None
        missing = re.search(r"error: (\S+): No such file", str(error))
        if missing is None or isinstance(error, UnsupportedSource):
            raise
        origin = next((text for pattern, text in _ORIGINS.items() if re.fullmatch(pattern, missing[1])), None)
        if origin is None:
            raise
        raise BuildError(f"{str(error).rpartition(chr(10))[0]}\n  {origin}") from None
