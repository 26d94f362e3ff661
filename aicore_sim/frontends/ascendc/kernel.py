"""One ``__global__`` function of a source file, as a kernel that the launcher runs on NumPy arrays."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from aicore_sim.frontends.ascendc import cache, tiling
from aicore_sim.frontends.ascendc.build import Recipe, build, preprocess
from aicore_sim.frontends.ascendc.child import Child, ChildEnded
from aicore_sim.frontends.ascendc.driver import Driver, is_tiling
from aicore_sim.frontends.ascendc.errors import HostError, UnsupportedSource
from aicore_sim.frontends.ascendc.layouts import as_fields, declare
from aicore_sim.frontends.ascendc.refusal import Refusal
from aicore_sim.frontends.ascendc.sources import Sources, StrPath, c_type, checked_defines, digest
from aicore_sim.frontends.ascendc.text import Unit, kernel_parameters
from aicore_sim.launcher import Setup

_NAME = re.compile(r"(?:\w+::)*([A-Za-z_]\w*)\s*(?:<[^;{}\n\"]*>)?", re.A)
_ORIGINAL_TYPES = {
    "half": "FLOAT16",
    "bfloat16_t": "BF16",
    "fp8_e4m3fn_t": "FLOAT8_E4M3FN",
    "fp8_e5m2_t": "FLOAT8_E5M2",
}


class Outline(msgspec.Struct):
    """What must be known of the preprocessed source before it can be built."""

    kernels: dict[str, list[str]]  # each one's parameter names
    open_types: list[str]  # DTYPE_* macros that nothing defines
    tiling_keys: list[str]
    lacks_tiling_struct: bool


def load(
    path: StrPath, name: str, defines: Mapping[str, object] | None = None, include_dirs: Iterable[StrPath] = ()
) -> SourceKernel:
    """The kernel ``name`` of an Ascend C file. A template takes its arguments in the name: ``"add<float, 8>"``.

    It is built at its first launch, for that chip's architecture.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} is not the name of a kernel, such as 'add' or 'add<float, 8>'")
    sources = Sources.scan([path], include_dirs)
    return SourceKernel(sources.units[0], name, checked_defines(defines), tuple(sources.include_dirs))


@dataclasses.dataclass(frozen=True)
class SourceKernel:
    """It holds only names, so it can be pickled, and each launch sees the files as they are then."""

    path: Path
    name: str
    defines: dict[str, str]
    include_dirs: tuple[Path, ...]

    @property
    def digest(self) -> str:
        """Changes when the kernel does: its source, anything that includes, its name or its defines."""
        return digest(self._recipe("2201").key())

    def _recipe(self, arch: str) -> Recipe:
        return Recipe(Sources.scan([self.path], self.include_dirs), arch, self.defines, self.name)

    @contextlib.contextmanager
    def bind(self, setup: Setup, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[Callable[[], None]]:
        recipe = self._recipe(setup.chip.arch)
        refusal = None
        try:
            outline = _outline(recipe)
            values = self._by_name(outline, args, kwargs)
            program = build(_completed(recipe, outline, values))
        except UnsupportedSource as error:
            refusal = Refusal(self.name, error)
        if refusal is not None:
            yield refusal.stop
            return
        with Child.start(program, [str(self.path)]) as child:
            driver = Driver(child, setup, self.name, values)
            try:
                while not driver.launched:
                    driver.serve()
            except ChildEnded as ended:
                raise HostError(f"{self.path} ended with status {ended.status} before its kernel began") from None
            yield driver.session.run_core
            driver.arrays.copy_back()

    def _by_name(self, outline: Outline, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        plain = self.name.partition("<")[0].rpartition(":")[2].strip()
        if plain not in outline.kernels:
            known = ", ".join(outline.kernels) or "none"
            raise ValueError(f"{self.path.name} has no __global__ function {plain}; its kernels are: {known}")
        names = outline.kernels[plain]
        if len(args) + len(kwargs) != len(names) or set(kwargs) != set(names[len(args) :]):
            given = f"{len(args)}{''.join(f', {name}=' for name in kwargs)}"
            raise TypeError(f"{plain} takes {len(names)} arguments ({', '.join(names)}), and was given {given}")
        return dict(zip(names, [*args, *(kwargs[name] for name in names[len(args) :])], strict=True))


def _outline(recipe: Recipe) -> Outline:
    name = f"{recipe.key()}.json"
    if found := cache.find(name):
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(found.read_bytes(), type=Outline)
    code = Unit(preprocess(recipe)[0]).code
    declared = re.findall(r"\b(?:typename|class|using|int|\w+_t)\s+(DTYPE_\w+)", code)
    open_types = sorted(set(re.findall(r"\bDTYPE_\w+", code)) - set(declared))
    outline = Outline(kernel_parameters(code), open_types, tiling.keys_tested(code), tiling.lacks_struct(code))
    with cache.scratch() as scratch:
        Path(scratch, name).write_bytes(msgspec.json.encode(outline))
        cache.keep(Path(scratch, name), name)
    return outline


def _completed(recipe: Recipe, outline: Outline, values: dict[str, Any]) -> Recipe:
    """Add what the vendor's build would derive from the arguments."""
    defines = dict(recipe.defines)
    for name, value in values.items():
        first = value[0] if isinstance(value, list | tuple) and value else value
        for macro in dict.fromkeys([f"DTYPE_{name.upper()}", f"DTYPE_{name.upper().removesuffix('_GM')}"]):
            given = defines.get(macro) or (c_type(first.dtype.name) if isinstance(first, np.ndarray) else None)
            if given and macro in outline.open_types:
                defines[macro] = given
            if given and f"ORIG_{macro}" in recipe.sources.code:
                defines.setdefault(
                    f"ORIG_{macro}", f"DT_{_ORIGINAL_TYPES.get(given, given.removesuffix('_t').upper())}"
                )
    keys = outline.tiling_keys
    if "TILING_KEY_VAR" not in defines and keys and "0" not in keys:
        if len(keys) > 1 or not keys[0].isdigit():
            raise ValueError(
                f"choose a tiling key, with defines={{'TILING_KEY_VAR': key}}; the source tests {', '.join(keys)}"
            )
        defines["TILING_KEY_VAR"] = keys[0]
    structs = {name: fields for name, value in values.items() if (fields := as_fields(value)) is not None}
    members = None
    if outline.lacks_tiling_struct and structs:
        members = declare(structs[next(filter(is_tiling, structs), next(reversed(structs)))])
    return dataclasses.replace(recipe, defines=defines, tiling_fields=members, layouts=bool(structs))
