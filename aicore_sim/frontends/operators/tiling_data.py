"""The tiling's bytes as named fields, with the user's changes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from aicore_sim.frontends.ascendc.layouts import pack
from aicore_sim.isa.dtypes import Array

KEY, BLOCKS = "tiling_key", "block_dim"
_ROOM = 1 << 16  # a kernel may read a larger struct than this key fills; on the chip, that is harmless too


class TilingData:
    """Only the kernel knows which struct the bytes are, so they are named, and changed, as it is about to read them."""

    def __init__(self, data: bytes, changes: Mapping[str, Any], shown: dict[str, Any]) -> None:
        self.memory: Array = np.frombuffer(data + bytes(_ROOM), np.uint8).copy()
        self._data, self._changes, self._shown = data, changes, shown
        self._launch = dict(shown)
        self._misfit: float = np.inf  # how far the size of the best struct so far is from the data's
        self._unknown = [name for name in changes if name not in (KEY, BLOCKS)]

    def read_as(self, struct: np.dtype[Any]) -> None:
        """A kernel may name several: its default, one for this key, or just a header. The closest in size counts."""
        misfit = abs(struct.itemsize - len(self._data))
        if misfit > self._misfit or struct.itemsize > len(self.memory):
            return
        self._misfit = misfit
        self.memory[: len(self._data)] = np.frombuffer(self._data, np.uint8)
        record = self.memory[: struct.itemsize].view(struct).reshape(())
        self._unknown = [name for name, value in self._changes.items() if not _change(record, name, value)]
        self._unknown = [name for name in self._unknown if name not in (KEY, BLOCKS)]
        self._shown.clear()
        self._shown.update(self._launch | _plain(record))

    def check_changes(self) -> None:
        if self._unknown:
            raise ValueError(f"the tiling has no field {self._unknown[0]!r}; it has {', '.join(self._shown)}")


def _change(record: Array, path: str, value: Any) -> bool:
    """``path`` is such as `rows`, `base.tileLength` or `sizes[2]`. False if the struct has nothing there."""
    target = record
    for step in re.findall(r"\w+", path):
        if step.isdigit() and target.ndim and int(step) < len(target):
            target = target[int(step), ...]
        elif step in (target.dtype.names or ()) and not target.ndim:
            target = target[step]
        else:
            return False
    if isinstance(value, Mapping) and target.dtype.names:
        return all(_change(record, f"{path}.{name}", item) for name, item in value.items())
    holder = np.dtype([(path, target.dtype, target.shape)])
    target[...] = pack({path: value}, holder, "tiling").view(holder)[path][0]
    return True


def _plain(value: Array) -> Any:
    if value.ndim:
        return [_plain(item[...]) for item in map(np.asarray, value)] if value.dtype.names else _numbers(value)
    return {name: _plain(value[name]) for name in value.dtype.names} if value.dtype.names else _numbers(value)


def _numbers(value: Array) -> Any:
    if value.dtype.kind in "biu":
        return value.tolist()
    if value.dtype.name.startswith("void"):  # an empty struct, or a type that NumPy lacks
        return list(value.tobytes())
    return value.astype(str).astype(float).tolist() if value.dtype.kind == "f" else value.astype(float).tolist()
