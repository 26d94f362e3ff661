"""How a workspace and a list of arrays reach a kernel."""

from __future__ import annotations

from collections.abc import Iterable

from aicore_sim.lowering.tensors import GlobalAddress

SYSTEM_WORKSPACE_BYTES = 16 << 20


class AddressList(list[GlobalAddress]):
    """How a list of arrays arrives in a kernel."""

    def __init__(self, addresses: Iterable[GlobalAddress], shapes: Iterable[Iterable[int]]) -> None:
        super().__init__(addresses)
        self.shapes = [tuple(shape) for shape in shapes]
