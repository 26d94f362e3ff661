"""Reading and writing many pieces of the unified buffer in one NumPy call."""

from __future__ import annotations

import numpy as np

from aicore_sim.isa.dtypes import Array

_MOST_LENGTHS = 4  # beyond this, one call for each length is slower than indexing every byte
_WORDS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def _windows(ub: Array, size: int) -> Array:
    """A view whose row i is the `size` bytes at address i."""
    return np.ndarray((len(ub) - size + 1, size), np.uint8, ub, 0, (1, 1))


def read(ub: Array, addresses: Array, size: int) -> Array:
    """A row of bytes for each address. Bytes outside the buffer are arbitrary: it is an error only to use them."""
    try:
        if size in _WORDS:
            words = np.ndarray((len(ub) - size + 1,), _WORDS[size], ub, 0, (1,))
            return words[addresses].view(np.uint8).reshape(-1, size)
        rows: Array = _windows(ub, size)[addresses]
    except IndexError:
        rows = ub.take(addresses[:, None] + np.arange(size), mode="clip")
    return rows


class Cover:
    """Which bytes of each piece a batch of stores writes, prepared so that writing them is quick."""

    def __init__(self, enabled: Array) -> None:
        counts = np.count_nonzero(enabled, axis=1)
        lengths = np.unique(counts)
        self._prefixes: list[tuple[Array | slice, int]] = []
        self._bytes: tuple[Array, ...] | None = None
        if len(lengths) <= _MOST_LENGTHS and (enabled[:, 1:] <= enabled[:, :-1]).all():
            for length in lengths[lengths > 0].tolist():
                self._prefixes.append((compact(np.flatnonzero(counts == length)), length))
        else:
            self._bytes = np.nonzero(enabled)

    def write(self, ub: Array, addresses: Array, pieces: Array) -> None:
        for rows, length in self._prefixes:
            _windows(ub, length)[addresses[rows]] = pieces[rows, :length]
        if self._bytes is not None:
            rows, columns = self._bytes
            ub[addresses[rows] + columns] = pieces[rows, columns]


def compact(indices: Array) -> Array | slice:
    """The same selection as a slice, where one exists: NumPy then gives a view instead of a copy."""
    first = int(indices[0])
    if len(indices) == 1:
        return slice(first, first + 1)
    if indices[-1] - first == len(indices) - 1 and (indices[1:] > indices[:-1]).all():
        return slice(first, first + len(indices))
    return indices


def runs(addresses: Array, enabled: Array) -> tuple[Array, Array, Array]:
    """Each run of enabled bytes: the piece that it is in, its first address, and the address after it."""
    if enabled.all():
        return np.arange(len(addresses)), addresses, addresses + enabled.shape[1]
    padded = np.zeros((len(enabled), enabled.shape[1] + 2), bool)
    padded[:, 1:-1] = enabled
    rows, edges = np.nonzero(padded[:, 1:] != padded[:, :-1])
    edges = addresses[rows] + edges
    return rows[::2], edges[::2], edges[1::2]
