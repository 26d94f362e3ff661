"""`load_op`, and the steps of one call."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from aicore_sim import launcher
from aicore_sim.chips import Chip, load_chip
from aicore_sim.frontends.ascendc.addresses import MAX_BYTES
from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.sources import StrPath, checked_defines
from aicore_sim.frontends.operators import platform
from aicore_sim.frontends.operators.arguments import bind, is_for_operator
from aicore_sim.frontends.operators.auto_sync import builds_with_auto_sync
from aicore_sim.frontends.operators.definition import Declared, Definition, Functions
from aicore_sim.frontends.operators.folder import Folder, same_name, sources_under
from aicore_sim.frontends.operators.host import Node, Tiling, registry_of, run_step
from aicore_sim.frontends.operators.host_programs import defining_program, tiling_program
from aicore_sim.frontends.operators.includes import Includes
from aicore_sim.frontends.operators.inference import Inference, signatures
from aicore_sim.frontends.operators.kernel_build import KernelRecipe
from aicore_sim.frontends.operators.launch import TiledKernel
from aicore_sim.frontends.operators.tensors import Tensors
from aicore_sim.frontends.operators.tiling_data import BLOCKS, KEY
from aicore_sim.record.run import Run

_LAUNCH_OPTIONS = frozenset(option.name for option in dataclasses.fields(launcher.Options)) - {"operator"}


def load_op(
    folder: StrPath,
    include_dirs: Iterable[StrPath] = (),
    defines: Mapping[str, object] | None = None,
    *,
    name: str | None = None,
) -> Operator:
    """The operator in a folder, with its host code and its kernel. Call it with inputs, attributes and launch options.

    ``name`` chooses one in a project that has several. It is built at its first call, for that chip.
    """
    path = Path(os.path.abspath(folder))
    if not path.is_dir():
        problem = "it is a file, and load_op takes the operator's folder" if path.exists() else "no such folder"
        raise BuildError(f"cannot read {path}: {problem}")
    if path.name in ("op_host", "op_kernel"):
        path = path.parent
    return Operator(Includes.of(Folder(path), include_dirs), checked_defines(defines), name)


@dataclasses.dataclass(frozen=True, repr=False)
class Operator:
    """It holds only names, so it can be pickled, and each call sees the files as they are then."""

    _includes: Includes
    _defines: dict[str, str]
    _name: str | None

    def __repr__(self) -> str:
        return f"<Operator {self._name or self._includes.folder.path.name} in {self._includes.folder.path}>"

    def _identity(self) -> str:
        """Changes when the operator does, apart from the contents of its files."""
        return repr((self._includes, self._defines, self._name, sources_under(self._includes.folder.path)))

    def definition(self, chip: str | os.PathLike[str] | Chip | None = None) -> Definition:
        """Its inputs, outputs and attributes: on this chip, or else on one that it is defined for. Print it."""
        name, declared = self._declared()
        return declared.on(name, load_chip(chip or declared.suggested_chip() or launcher.default_option("chip")))

    def __call__(self, /, *args: Any, **keywords: Any) -> Run:
        """Infer the outputs, run the tiling and launch the kernel. ``Run.outputs`` has the outputs by name.

        Inputs and outputs go by position or by name, and attributes by name. Beside the options of ``launch``,
        ``tiling={"field": value}`` changes what the tiling chose, and ``formats={"x": "NHWC"}`` names a layout.
        ``cores`` is how many the tiling may use.
        """
        options = {"chip": load_chip(keywords.pop("chip", launcher.default_option("chip")))}
        definition = self.definition(options["chip"])
        for name in _LAUNCH_OPTIONS.intersection(keywords):
            if not is_for_operator(definition, name, keywords[name]):
                options[name] = keywords.pop(name)
        return self._launch(args, keywords, options)

    def _launch(self, args: Sequence[Any], keywords: Mapping[str, Any], options: Mapping[str, Any]) -> Run:
        """The operator's own keywords and the launch's come apart, so that one name can be both."""
        keywords, options = dict(keywords), dict(options)
        chip = load_chip(options.pop("chip", launcher.default_option("chip")))
        name, declared = self._declared()
        definition = declared.on(name, chip)
        changes, formats = ({} if key in definition.names else _mapping(keywords, key) for key in ("tiling", "formats"))
        cores = launcher.Options(cores=options.pop("cores", chip.cores)).cores
        arguments = bind(definition, args, keywords)
        candidates = signatures(definition, arguments, formats)

        program = tiling_program(self._includes, self._defines, name, chip.arch)
        registry = registry_of(program)
        functions = registry.functions.get(name, Functions())
        if not functions.tiles:
            raise BuildError(f"{self._includes.folder.path} registers no tiling function for {name} on {chip.name}")
        inference = Inference(definition, functions, program, arguments, platform.facts(chip, cores))
        signature, node = inference.settle(candidates)
        tiling = _tile(program, node, changes)

        tensors = Tensors.of(inference, signature, node, tiling.clears_outputs)
        recipe = KernelRecipe(
            self._includes, self._defines, definition, signature, registry.structs, tiling.key, chip.arch
        )
        kernel = TiledKernel(name, recipe, tiling, changes, tensors.names, tensors.fresh, tensors.filled, tensors.spare)
        soc = declared.soc_for(chip) or ""
        if "auto_sync" not in options and not builds_with_auto_sync(self._includes.folder, name, soc):
            options["auto_sync"] = False
            kernel.notes.append("Automatic synchronisation is off, as in the operator's own build.")
        run = launcher.launch(kernel, *tensors.arguments, chip=chip, cores=tiling.blocks, **options)
        if run.options["values"]:
            run.outputs = tensors.outputs(run.outputs)
        return run

    def _declared(self) -> tuple[str, Declared]:
        definitions = registry_of(defining_program(self._includes, self._defines, self._name)).definitions
        folder = self._includes.folder.path
        names = [name for name in definitions if same_name(name, self._name or folder.name)]
        if not names and self._name is None and len(definitions) == 1:
            names = list(definitions)
        if not names:
            problem = f"has no operator {self._name}" if self._name else "holds several operators"
            raise ValueError(f"{folder} {problem}: choose one of {', '.join(definitions)} with name= (--op)")
        return names[0], definitions[names[0]]


def _mapping(options: dict[str, Any], name: str) -> Mapping[str, Any]:
    value = options.pop(name, None) or {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise TypeError(f"{name} must be a dict by name, not {value!r}")
    return value


def _tile(program: Path, node: Node, changes: Mapping[str, Any]) -> Tiling:
    tiling = run_step(program, "tile", node, Tiling)
    for name in changes.keys() & {KEY, BLOCKS}:
        if not isinstance(changes[name], int | np.integer) or not 0 <= changes[name] < 2**64:
            raise ValueError(f"{name} must be a whole number that is not negative, not {changes[name]!r}")
    key, blocks = int(changes.get(KEY, tiling.key)), int(changes.get(BLOCKS, tiling.blocks))
    if not 1 <= blocks <= launcher.MAX_BLOCKS:
        raise ValueError(
            f"the tiling of {node.type} asks for {blocks} blocks; a launch takes 1 to {launcher.MAX_BLOCKS}"
        )
    if (size := math.fsum(tiling.workspaces)) > MAX_BYTES:
        raise ValueError(f"the tiling of {node.type} asks for {size:,.0f} B of workspace; the limit is {MAX_BYTES:,}")
    return msgspec.structs.replace(tiling, key=key, blocks=blocks)
