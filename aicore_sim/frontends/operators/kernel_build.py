"""Build an operator's kernel for one tiling key and signature, with what the vendor's build would generate for it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from aicore_sim.frontends.ascendc import cache
from aicore_sim.frontends.ascendc.build import Recipe, build
from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.outline import Outline, outline_of
from aicore_sim.frontends.operators.definition import Definition, TilingStruct
from aicore_sim.frontends.operators.element_types import ELEMENT_TYPES
from aicore_sim.frontends.operators.folder import same_name
from aicore_sim.frontends.operators.includes import Includes, naming_origins
from aicore_sim.frontends.operators.inference import Signature
from aicore_sim.frontends.operators.template_arguments import Instance, instance_for


class BuiltKernel(NamedTuple):
    program: Path
    name: str
    parameters: list[str]
    template_arguments: dict[str, str]


@dataclasses.dataclass
class KernelRecipe:
    includes: Includes
    defines: Mapping[str, str]
    definition: Definition
    signature: Signature
    structs: Mapping[str, TilingStruct]
    key: int
    arch: str

    @property
    def source(self) -> Path:
        stem = self.definition.settings.get("opFile.value")
        return self.includes.folder.kernel_source(self.definition.name, stem, self.arch)

    def build(self) -> BuiltKernel:
        source, defines = self.source, {**self._macros(), **self.defines}
        with naming_origins():
            recipe = Recipe(self.includes.of_kernel(source), self.arch, defines, kernel="")
            outline = outline_of(recipe)
            name = self._entry(outline, source)
            instance = self._instance(outline, recipe, source)
            defines = {"TILING_KEY_VAR": f"{self.key}UL", **defines}
            own = self.structs.get(f"{self.definition.name}_{self.key}") or self.structs.get(self.definition.name)
            if struct := instance.tiling_struct or (own and not outline.registers_tiling_struct and own.name):
                defines.setdefault("TILING_STRUCT", outline.structs.get(struct, "") + struct)
            declarations = self._declarations(outline)
            whole = cache.holding(f'{declarations}#include "{source}"\n', ".cpp") if declarations else source
            entry = f"{name}<{', '.join(instance.arguments.values())}>" if instance.arguments else name
            program = build(Recipe(self.includes.of_kernel(whole), self.arch, defines, entry, layouts=True))
        return BuiltKernel(program, name, outline.kernels[name], instance.arguments)

    def _macros(self) -> dict[str, str]:
        macros: dict[str, str] = {}
        for parameter, kind, layout in zip(
            self.definition.parameters, self.signature.types, self.signature.formats, strict=True
        ):
            name = parameter.name.upper()
            name += "_REF" * (f"DTYPE_{name}" in macros)  # an output that is an input too
            macros |= {f"DTYPE_{name}": ELEMENT_TYPES[kind].cpp, f"ORIG_DTYPE_{name}": str(kind)}
            macros[f"FORMAT_{name}"] = str(layout)
        return macros

    def _entry(self, outline: Outline, source: Path) -> str:
        wanted = self.definition.settings.get("opInterface.value", self.definition.name)
        names = [name for name in outline.kernels if same_name(name, wanted)] or list(outline.kernels)
        if len(names) != 1:
            raise BuildError(f"{source} has no __global__ function for {wanted}; it has {', '.join(names) or 'none'}")
        return names[0]

    def _instance(self, outline: Outline, recipe: Recipe, source: Path) -> Instance:
        if "declared" in outline.template_lists:
            return instance_for(self.key, outline.template_lists)
        keys, code = outline.tiling_keys, recipe.sources.code
        are_all = (
            keys and all(map(str.isdigit, keys)) and "TILING_KEY_VAR" not in code and "TILING_KEY_LIST" not in code
        )
        if are_all and str(self.key) not in keys:
            raise ValueError(f"the tiling key is {self.key}, and {source} has branches only for {', '.join(keys)}")
        return Instance({}, None)

    def _declarations(self, outline: Outline) -> str:
        """The kernel's twins of the structs that the host declares field by field."""
        structs = {inner.name: inner for struct in self.structs.values() for inner in struct.with_inner()}
        return "".join(_declaration(each) for each in structs.values() if each.name not in outline.structs)


def _declaration(struct: TilingStruct) -> str:
    members = ""
    for field in struct.fields:
        kind = field.kind if isinstance(field.kind, str) else field.kind.name
        members += (
            f" {'alignas(8) ' * (field.offset % 8 == 0)}{kind} {field.name}{f'[{field.count}]' * bool(field.count)};"
        )
    return f"struct alignas(8) {struct.name} {{{members} }};\n"
