"""The user's files: find them, fingerprint them, and lay out what the preprocessor needs beside them."""

from __future__ import annotations

import functools
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.syntax import Syntax
from aicore_sim.frontends.ascendc.text import INCLUDE, PACKAGE, without_comments
from aicore_sim.frontends.ascendc.user_library import UserLibrary
from aicore_sim.frontends.inputs import note_files
from aicore_sim.isa.dtypes import DataType, as_dtype

StrPath = str | os.PathLike[str]
Locate = Callable[[Path, str], Path | None]
"""Given a file and a name that it includes, finds a file of the user's that no include folder has."""
MAX_SOURCE_BYTES = 64 << 20

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\w))', re.M)
_ALIAS_DEPTH = "a/b/c/d/e/f"  # so that a path that starts with ../ stays inside the scratch folder

# The toolkit's headers, by the path that sources give them, and the header of ours that stands in.
_TOOLKIT = {
    r"securec\.h|acl/.*|acl(_\w+)?\.h|aclrtlaunch_\w+\.h": "acl/acl.h",
    r"(.*/)?platform_ascendc\.h|(.*/)?tiling_api\.h": "aicore/platform.h",
    r"(\.\./)+(common/(common|check)\.h|(impl|basic_api|include)/.*)": "aicore/internal.h",
    r"c_api/.*": "c_api/asc_simd.h",
    r"(op_common/)?op_kernel/(math|platform)_util\.h": "aicore/operator_utilities.h",
    r"(impl|lib|adv_api|basic_api|interface|kernel_tiling|reg_compute|micro_api|simt_api|tensor_api|ascendc|highlevel_api)/.*"
    r"|utils/(std|debug|base)/.*|(tiling/)?template_argument\.h|register/tilingdata_base\.h|graph/(c_)?types\.h"
    r"|kernel_(operator\w*|\w+_intf|struct_\w+|tensor|tpipe|type|common|utils|log|macros|event|tiling|api)\.h"
    r"|cpu_debug_launch\.h|toolchain/slog\.h": "kernel_operator.h",
}

# The vendor's compiler has these built in. They are slow to read, so they come in only when a source needs them.
_IMPLICIT = {
    "math.h": r"\b(INFINITY|NAN|M_PI|M_E|(sqrt|fabs|exp|log|log2|pow|floor|ceil|round|isnan|isinf|fmax|fmin)f?\s*\()",
    "float.h": r"\b(FLT|DBL)_(MAX|MIN|EPSILON)\b",
    "limits.h": r"\b(U?(INT|LONG|LLONG|SHRT|CHAR)_(MAX|MIN)|CHAR_BIT)\b",
    "limits": r"\bnumeric_limits\b",
    "tuple": r"\b(tuple|make_tuple|tie)\b",
    "vector": r"\bstd::vector\b",
    "string.h": r"\bmem(cpy|set)\b",
}


@functools.cache
def own_fingerprint() -> str:
    """Changes whenever our headers, runtime or call declarations do."""
    folders = (PACKAGE, *(PACKAGE.parents[1] / room for room in ("calls", "library")))
    files = sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".h", ".cpp"))
    return digest(*(path.read_bytes() for path in files))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]


@dataclass
class Sources:
    """Translation units, and every file of the user's that they may include, whatever the conditions."""

    units: list[Path]
    include_dirs: list[Path]
    locate: Locate | None = None
    located: dict[str, Path] = field(default_factory=dict)
    contents: dict[Path, bytes] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    code: str = ""  # all of it, without comments
    complete: bool = True  # False when a macro names an include
    library: UserLibrary | None = None

    @classmethod
    def scan(cls, units: Iterable[StrPath], include_dirs: Iterable[StrPath], locate: Locate | None = None) -> Sources:
        if isinstance(include_dirs, str | os.PathLike):
            include_dirs = [include_dirs]
        sources = cls([_absolute(unit) for unit in units], [_absolute(folder) for folder in include_dirs], locate)
        for folder in sources.include_dirs:
            if not folder.is_dir():
                raise BuildError(f"the include folder {folder} does not exist")
        if library := UserLibrary.find(sources.include_dirs):
            sources.library = library
            sources.include_dirs += library.include_dirs
        for unit in sources.units:
            if not unit.is_file():
                raise BuildError(f"cannot read {unit}: {'it is not a file' if unit.exists() else 'no such file'}")
            sources._add(unit)
        if library:
            library.choose(sources.code, sources.include)
            sources.units += library.units
        note_files(sources.contents)
        return sources

    def include(self, path: Path) -> str:
        """Take a further file into the build. Gives the code that it adds."""
        known = len(self.code)
        self._add(path)
        return self.code[known:]

    def _add(self, path: Path) -> None:
        if path in self.contents:
            return
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise BuildError(f"{path} is larger than {MAX_SOURCE_BYTES >> 20} MB, the limit for a source file")
        try:
            self.contents[path] = path.read_bytes()
        except OSError as error:
            raise BuildError(f"cannot read {path}: {error.strerror}") from None
        text = self._text(path)
        if "\0" in text:
            raise BuildError(f"{path} is a binary file, not source code")
        code = without_comments(text)
        self.code += code + "\n"
        for quoted, angled, computed in _INCLUDE.findall(code):
            name = quoted or angled
            folders = [path.parent] * bool(quoted) + self.include_dirs
            if computed:
                self.complete = False
            elif found := next((folder / name for folder in folders if os.path.isfile(folder / name)), None):
                self._add(found.parent.resolve() / found.name if ".." in name else found)
            elif name.count("../") > _ALIAS_DEPTH.count("/"):
                continue
            elif self.locate and (found := self.locate(path, name)):
                self.located.setdefault(name, found)
                self._add(found)
            elif not os.path.isfile(INCLUDE / name):
                for pattern, header in _TOOLKIT.items():
                    if re.fullmatch(pattern, name):
                        self.aliases.setdefault(name, header)

    def _text(self, path: Path) -> str:
        text = decode_text(self.contents[path])
        return self.library.adapted(path, text) if self.library else text

    @functools.cached_property
    def fingerprint(self) -> str:
        return digest(own_fingerprint(), self.units, self.include_dirs, self.located, self.contents)

    def kernel_parameters(self) -> dict[str, list[str]]:
        """The parameter names of each ``__global__`` function."""
        texts = (without_comments(text) for text in map(decode_text, self.contents.values()) if "__global__" in text)
        kernels = [each for text in texts for each in Syntax(text).kernels().items()]
        kernels.sort(key=lambda each: each[1].node.type == "function_definition")
        return {name: kernel.parameters for name, kernel in kernels}

    def stage(self, scratch: Path) -> tuple[list[str], str]:
        """Return the preprocessor's options, and the prefix under which it should read the user's files.

        g++ reads only UTF-8, so if any file is in another encoding it gets a converted copy of them all.
        """
        stand_ins = scratch / "toolkit" / _ALIAS_DEPTH
        stand_ins.mkdir(parents=True, exist_ok=True)
        for name, header in self.aliases.items():
            _write(Path(os.path.normpath(stand_ins / name)), f"#include <{header}>\n".encode())
        clean = {path: self._text(path).encode() for path in self.contents}
        prefix = "" if clean == self.contents else str(scratch / "utf8")
        for path, data in clean.items() if prefix else ():
            _write(Path(f"{prefix}{path}"), data)
        options = [f"-I{root}{folder}" for root in dict.fromkeys([prefix, ""]) for folder in self.include_dirs]
        if self.library:
            for name, text in self.library.generated(prefix).items():
                _write(scratch / "library" / name, text.encode())
            options.insert(0, f"-I{scratch / 'library'}")
        for folder in self.include_dirs if prefix else ():
            Path(f"{prefix}{folder}").mkdir(parents=True, exist_ok=True)
        located = scratch / "located" / _ALIAS_DEPTH
        located.mkdir(parents=True, exist_ok=True)
        for name, path in self.located.items():
            _write(Path(os.path.normpath(located / name)), os.fsencode(f'#include "{prefix}{path}"\n'))
        options += [f"-I{located}", "-isystem", str(INCLUDE), "-idirafter", str(stand_ins)]
        for header, pattern in _IMPLICIT.items():
            used = {match[0] for match in re.finditer(pattern, self.code)}
            options += ["-include", header] if used and not any(_declares(self.code, name) for name in used) else []
        return options, prefix


def _declares(code: str, name: str) -> bool:
    """A constant of the source's own, which a header's macro of that name would break."""
    return name.isupper() and bool(re.search(rf"\w\s+{re.escape(name)}\s*=[^=]", code))


def _absolute(path: StrPath) -> Path:
    return Path(os.path.abspath(path))


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def checked_defines(defines: Mapping[str, object] | None) -> dict[str, str]:
    """Macro values as C++ text. None defines a name as 1, and a dtype gives its C++ name."""
    if defines is not None and not isinstance(defines, Mapping):
        raise TypeError(f"defines must map macro names to values, such as {{'TILE': 256}}; got {defines!r}")
    checked = {}
    for name, value in (defines or {}).items():
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name):
            raise ValueError(f"{name!r} is not a macro name")
        checked[name] = _macro_text(value)
        if "\n" in checked[name] or "\0" in checked[name]:
            raise ValueError(f"the value of the macro {name} must be one line")
    return checked


def _macro_text(value: object) -> str:
    if value is None or isinstance(value, bool):
        return "0" if value is False else "1"
    if isinstance(value, type | np.dtype | DataType):
        return c_type(as_dtype(value).name)
    return str(value)


def c_type(dtype_name: str) -> str:
    """The C++ name of a NumPy type."""
    special = {"float16": "half", "float32": "float", "float64": "double", "bool": "bool", "complex64": "complex64"}
    return special.get(dtype_name, f"{dtype_name.replace('float8_', 'fp8_').removesuffix('fnu')}_t")
