"""An operator's kernel with its tiling done, as the launcher takes it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aicore_sim.frontends.ascendc.child import Child
from aicore_sim.frontends.ascendc.driver import Driver
from aicore_sim.frontends.ascendc.errors import BuildError, UnsupportedSource
from aicore_sim.frontends.ascendc.refusal import Refusal
from aicore_sim.frontends.operators.host import Tiling
from aicore_sim.frontends.operators.kernel_build import KernelRecipe
from aicore_sim.frontends.operators.tiling_data import BLOCKS, KEY, TilingData
from aicore_sim.isa.dtypes import Array, uint8
from aicore_sim.launcher import Setup
from aicore_sim.lowering.core import current
from aicore_sim.lowering.host_data import SYSTEM_WORKSPACE_BYTES
from aicore_sim.lowering.tensors import GlobalAddress

Argument = Array | list[Array] | None


def named_arrays(name: str, argument: Argument) -> dict[str, Array]:
    if isinstance(argument, list):
        return {f"{name}[{place}]": array for place, array in enumerate(argument)}
    return {} if argument is None else {name: argument}


@dataclass
class TiledKernel:
    """Its arguments are the inputs and then the outputs, under ``names``."""

    name: str
    recipe: KernelRecipe
    tiling: Tiling
    changes: Mapping[str, Any]
    names: list[str]
    fresh: Collection[str]  # the outputs that we allocated, and that start with nothing in them
    filled: Collection[str]  # those that the kernel should write in full
    spare: Collection[str]  # unless it leaves them out altogether
    notes: list[str] = field(default_factory=list)

    @contextlib.contextmanager
    def bind(self, setup: Setup, args: tuple[Argument, ...], kwargs: dict[str, Any]) -> Iterator[Callable[[], None]]:
        setup.tiling.update({KEY: self.tiling.key, BLOCKS: setup.cores})
        refusal = None
        try:
            kernel = self.recipe.build()
        except UnsupportedSource as error:
            refusal = Refusal(self.name, error)
        if refusal is not None:
            yield refusal.stop
            return
        if kernel.template_arguments:
            setup.tiling["template_arguments"] = kernel.template_arguments
        data = TilingData(bytes(self.tiling.data), self.changes, setup.tiling)
        values = self._values(setup, args, data)
        if len(values) != len(kernel.parameters):
            raise BuildError(
                f"the kernel {kernel.name} takes ({', '.join(kernel.parameters)}), "
                f"and the definition of {self.name} gives it ({', '.join(values)})"
            )
        with Child.start(kernel.program, [kernel.name]) as child:
            driver = Driver(child, setup, kernel.name, values)
            driver.before_tiling = data.read_as
            run_core = driver.start(self.recipe.source)

            def body() -> None:
                launch = current().launch
                launch.batch_mode = launch.batch_mode or self.tiling.batch_mode
                for text in self.notes:
                    current().note(text)
                run_core()

            yield body
        data.check_changes()

    def _values(self, setup: Setup, args: tuple[Argument, ...], data: TilingData) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for name, argument in zip(self.names, args, strict=True):
            for label, array in named_arrays(name, argument).items():
                is_fresh = name in self.fresh
                setup.map(array, label, fresh=is_fresh, result=name in self.filled, spare=name in self.spare)
            values[f"{name}_ref" if name in values else name] = argument
        workspace = np.zeros(_user_workspace(sum(self.tiling.workspaces)), np.uint8)
        for name, array, is_fresh in (("workspace", workspace, True), ("tiling", data.memory, False)):
            values[f"the_{name}" if name in values else name] = GlobalAddress(
                setup.gm.add(array, name, is_fresh), uint8
            )
        return values


def _user_workspace(asked: int) -> int:
    """The kernel gets what follows the system's part. GetUserWorkspace skips that part in an array that can hold it."""
    return asked - SYSTEM_WORKSPACE_BYTES if SYSTEM_WORKSPACE_BYTES <= asked < 2 * SYSTEM_WORKSPACE_BYTES else asked
