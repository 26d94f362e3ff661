"""One ``__global__`` function of a source file, as a kernel that the launcher runs on NumPy arrays."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from aicore_sim.chips import Chip
from aicore_sim.frontends.ascendc.build import Recipe, build
from aicore_sim.frontends.ascendc.child import Child
from aicore_sim.frontends.ascendc.driver import Driver, is_tiling
from aicore_sim.frontends.ascendc.errors import UnsupportedSource
from aicore_sim.frontends.ascendc.host_tiling import host_structs, number_fields
from aicore_sim.frontends.ascendc.layouts import as_fields, declare
from aicore_sim.frontends.ascendc.link import is_workspace
from aicore_sim.frontends.ascendc.outline import Outline, outline_of
from aicore_sim.frontends.ascendc.refusal import Refusal
from aicore_sim.frontends.ascendc.sources import Sources, StrPath, c_type, checked_defines, digest
from aicore_sim.launcher import Setup
from aicore_sim.launcher.arrays import as_array
from aicore_sim.lowering.core import current

_NAME = re.compile(r"(?:\w+::)*([A-Za-z_]\w*)\s*(?:<[^;{}\n\"]*>)?", re.A)
_TESTED_TYPE = re.compile(r"\b(?:defined|ifn?def)\b[\s(]*(DTYPE_\w+)")
_TYPE_CONDITION = re.compile(r"#\s*(?:el)?if(?:.|\\\r?\n)*DTYPE_")
_ORIGINAL_TYPES = {
    "half": "FLOAT16",
    "bfloat16_t": "BF16",
    "fp8_e4m3fn_t": "FLOAT8_E4M3FN",
    "fp8_e5m2_t": "FLOAT8_E5M2",
    "fp8_e8m0_t": "FLOAT8_E8M0",
}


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
        notes: list[str] = []
        try:
            outline = outline_of(recipe)
            values = self._by_name(outline, args, kwargs)
            program = build(_completed(recipe, outline, values, notes))
        except UnsupportedSource as error:
            refusal = Refusal(self.name, error)
        if refusal is not None:
            yield refusal.stop
            return
        with Child.start(program, [str(self.path)]) as child:
            run_core = Driver(child, setup, self.name, values).start(self.path)

            def body() -> None:
                for text in notes:
                    current().note(text)
                run_core()

            yield body

    def takes(self, name: str, chip: Chip) -> bool:
        """Whether the kernel has a parameter of this name."""
        try:
            return name in outline_of(self._recipe(chip.arch)).kernels.get(self._plain_name, ())
        except UnsupportedSource:
            return False

    @property
    def _plain_name(self) -> str:
        return self.name.partition("<")[0].rpartition(":")[2].strip()

    def _by_name(self, outline: Outline, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        plain = self._plain_name
        if plain not in outline.kernels:
            known = ", ".join(outline.kernels) or "none"
            raise ValueError(f"{self.path.name} has no __global__ function {plain}; its kernels are: {known}")
        names = outline.kernels[plain]
        if len(args) + len(kwargs) != len(names) or set(kwargs) != set(names[len(args) :]):
            given = f"{len(args)}{''.join(f', {name}=' for name in kwargs)}"
            raise TypeError(f"{plain} takes {len(names)} arguments ({', '.join(names)}), and was given {given}")
        return dict(zip(names, [*args, *(kwargs[name] for name in names[len(args) :])], strict=True))


def element_name(tensor: Any) -> str:
    """NumPy's name for the type of an array or a torch tensor."""
    return getattr(tensor.dtype, "name", None) or str(tensor.dtype).removeprefix("torch.")


def _own_types(values: dict[str, Any]) -> dict[str, str]:
    """The C++ type of each argument that is an array, a tensor or a list of them."""
    first = {name: value[0] if isinstance(value, list | tuple) and value else value for name, value in values.items()}
    return {name: c_type(element_name(item)) for name, item in first.items() if as_array(item, name) is not None}


def _with_types(recipe: Recipe, outline: Outline, values: dict[str, Any], notes: list[str]) -> Recipe:
    """Define the DTYPE_ and ORIG_DTYPE_ macros that the source uses or tests, from the arrays."""
    types = _own_types(values)
    known = {f"DTYPE_{name.upper().removesuffix(end)}": kind for end in ("_GM", "") for name, kind in types.items()}
    known |= recipe.defines
    originals = set(re.findall(r"\bORIG_(DTYPE_\w+)", recipe.sources.code))
    # The vendor names the macros after the operator's inputs, which a kernel's parameters need not follow.
    shared = {kind for name, kind in types.items() if not (is_tiling(name) or is_workspace(name))}
    left_out = {f"DTYPE_{name.upper()}" for name, value in values.items() if value is None}
    if len(shared) == 1 and (assumed := sorted({*outline.open_types, *(originals - left_out)} - known.keys())):
        known |= dict.fromkeys(assumed, *shared)
        notes.append(
            f"No array is named for {', '.join(assumed)}, so the type is taken to be {known[assumed[0]]}, "
            f"which all the arrays have. To choose another, define it: defines={{'{assumed[0]}': ...}}."
        )
    wanted = {*outline.open_types, *_TESTED_TYPE.findall(recipe.sources.code)}
    defines = {macro: known[macro] for macro in sorted(wanted & known.keys())}
    for macro in sorted(originals & known.keys()):
        kind = known[macro]
        defines[f"ORIG_{macro}"] = f"DT_{_ORIGINAL_TYPES.get(kind, kind.removesuffix('_t').upper())}"
    return dataclasses.replace(recipe, defines=defines | dict(recipe.defines))


def _completed(recipe: Recipe, outline: Outline, values: dict[str, Any], notes: list[str]) -> Recipe:
    """Add what the vendor's build would derive from the arguments. What has to be assumed goes in ``notes``."""
    recipe = _with_types(recipe, outline, values, notes)
    if _TYPE_CONDITION.search(recipe.sources.code):  # the types choose what else the preprocessor keeps
        outline = outline_of(recipe)
        recipe = _with_types(recipe, outline, values, notes)
    defines = dict(recipe.defines)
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
        given_fields = structs[next(filter(is_tiling, structs), next(reversed(structs)))]
        host = host_structs(recipe.sources.units[0])
        members = declare(given_fields, host)
        recipe = dataclasses.replace(recipe, field_types=number_fields(host))
    return dataclasses.replace(recipe, defines=defines, tiling_fields=members, layouts=bool(structs))
