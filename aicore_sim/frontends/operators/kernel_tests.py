"""Complete an operator's kernel test, under tests/ut/op_kernel, with what its repository's build would add."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.ascendc import cache
from aicore_sim.frontends.ascendc.sources import Sources, StrPath
from aicore_sim.frontends.ascendc.syntax import Syntax
from aicore_sim.frontends.ascendc.text import INCLUDE
from aicore_sim.frontends.operators.folder import Folder, read_code, same_name
from aicore_sim.frontends.operators.includes import Includes

_TESTS = Path("tests/ut/op_kernel")
_UNUSED = re.compile(r"(register/op_def_registry|exe_graph/.*|graph/ge_error_codes|kernel_fp16)\.h")  # by most tests
_OPTION = re.compile(r'[\s"]-D(\w+)(?:=([^\s"$]+))?(?=[\s"])')
_STRUCT = re.compile(r"\bBEGIN_TILING_DATA_DEF\s*\(\s*(\w+).*?\bEND_TILING_DATA_DEF\b", re.S)
_SIZE = re.compile(r"\bconst(?:expr)?\s+\w+\s+(\w+)\s*=\s*(\d+)\w*\s*;")
_REGISTERED = re.compile(r"\bREGISTER_TILING_DATA_CLASS\s*\(\s*(\w+)\s*,\s*(\w+)")


class KernelTest:
    def __init__(self, tests: Path) -> None:
        self._tests = tests
        self._folder = Folder(tests.parents[len(_TESTS.parts) - 1])

    @classmethod
    def of(cls, unit: StrPath) -> KernelTest | None:
        folders = Path(unit).resolve().parents if "gtest/gtest.h" in read_code(Path(unit)) else ()
        return next((cls(folder) for folder in folders if folder.parts[-len(_TESTS.parts) :] == _TESTS.parts), None)

    def defines(self) -> dict[str, str]:
        """The -D options in its CMake file. The first is meant, where it repeats one."""
        path = self._tests / "CMakeLists.txt"
        text = re.sub(r"#.*", "", decode_text(path.read_bytes())) if path.is_file() else ""
        always = {"KERNELUT": "1", "__CCE_KT_TEST__": "1"}
        return always | {name: value or "1" for name, value in reversed(_OPTION.findall(text))}

    def sources(self, units: Sequence[StrPath], include_dirs: Iterable[StrPath], arch: str) -> Sources:
        """These, the kernel if they lack it, and the repository's helpers whose headers they include."""
        common = [root / _TESTS for root in self._folder.path.parents if (root / _TESTS).is_dir()]
        includes = Includes.of(self._folder, include_dirs)

        def locate(includer: Path, name: str) -> Path | None:
            stand_in = INCLUDE / "tikicpulib.h" if _UNUSED.fullmatch(name) else None
            return includes.locate_for_kernel(includer, name) or stand_in

        def scan(paths: Iterable[StrPath]) -> Sources:
            return Sources.scan(paths, [*includes.given, self._tests, *common], locate)

        given = scan(units)
        headers = (path for path in given.contents if path.parent in common and path.suffix == ".h")
        helpers = [path for header in headers if (path := header.with_suffix(".cpp")).is_file()]
        own = [unit for unit in given.units if unit not in helpers]
        if _lacks_kernel(given, self._folder.path.name):
            stem = f"{self._folder.path.name}_apt" if arch == "3510" else None
            own.append(self._folder.kernel_source(self._folder.path.name, stem, arch))
        first = f'#include "kernel_operator.h"\n{self._tiling(scan(own))}'
        return scan([*(cache.holding(f'{first}#include "{unit}"\n', ".cpp") for unit in own), *helpers])

    def _tiling(self, sources: Sources) -> str:
        """The test's own tiling header, or else the structs that the host declares field by field."""
        name = self._folder.path.name
        shared = (folder / _TESTS / "foreach_abs_tiling_def.h" for folder in self._folder.neighbour("foreach_abs"))
        for header in (self._tests / f"{name}_tiling_def.h", *(shared if name.startswith("foreach_") else ())):
            if header.is_file():
                return f'#include "{header}"\n'
        folders = [self._folder, *self._folder.dependencies(sources.contents)]
        host = "\n".join(read_code(path) for each in folders for path in sorted((each.path / "op_host").rglob("*.h")))
        sizes = dict(_SIZE.findall(host))
        declared = set(re.findall(r"\b(?:struct|class|BEGIN_TILING_DATA_DEF\s*\()\s*(\w+)", sources.code))
        structs = {found[1]: found[0] for found in _STRUCT.finditer(host) if found[1] not in declared}
        text = re.sub(r"\w+", lambda word: sizes.get(word[0], word[0]), "\n".join(structs.values()))
        own = (struct for operator, struct in _REGISTERED.findall(host) if same_name(operator, name))
        default = next((f"#define TILING_STRUCT {struct}\n" for struct in own if struct in structs), "")
        return f"{text}\n{'' if 'REGISTER_TILING_DEFAULT' in sources.code else default}"


def _lacks_kernel(sources: Sources, operator: str) -> bool:
    """Whether one is declared and not defined."""
    texts = (code for code in map(read_code, sources.contents) if "__global__" in code)
    kernels = [(name, each.node.type) for code in texts for name, each in Syntax(code).kernels().items()]
    if not kernels:  # a test may leave out the keyword
        return bool(re.search(rf"\bvoid\s+{re.escape(operator)}\s*\(", sources.code))
    return not all((name, "function_definition") in kernels for name, _ in kernels)
