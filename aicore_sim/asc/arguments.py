"""How a host argument arrives in a kernel."""

from __future__ import annotations

import operator
from typing import Any

from aicore_sim.launcher import Setup
from aicore_sim.launcher.arrays import as_array
from aicore_sim.lowering.host_data import AddressList
from aicore_sim.lowering.tensors import GlobalAddress


class Arguments:
    """Maps the arrays of one launch into global memory."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def map(self, name: str, value: Any) -> Any:
        """Arrays and tensors become addresses, also inside a tuple, list or dict. The rest passes through."""
        if (array := as_array(value, name)) is not None:
            try:
                return self._setup.map(array, name)
            except TypeError as error:
                raise TypeError(f"argument {name}: {error}") from None
        if type(value) in (tuple, list):
            items = [self.map(f"{name}[{place}]", item) for place, item in enumerate(value)]
            if items and all(isinstance(item, GlobalAddress) for item in items):
                return AddressList(items, (item.shape for item in value))
            return type(value)(items) if any(map(operator.is_not, items, value)) else value
        if type(value) is dict:
            entries = {key: self.map(str(key), item) for key, item in value.items()}
            return entries if any(entries[key] is not value[key] for key in value) else value
        return value
