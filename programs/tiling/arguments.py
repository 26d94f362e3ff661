"""The host's side of a program: checking its arguments, and launching it."""

import numbers
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from aicore_sim.chips import Chip, load_chip
from aicore_sim.launcher import default_option, launch
from aicore_sim.launcher.arrays import as_array
from aicore_sim.record.run import Run

Array = npt.NDArray[Any]
ChipChoice = str | os.PathLike[str] | Chip

MAX_BUFFERS = 6  # each buffer holds an event id, and ids 6 and 7 are not the kernel's
MAX_TENSOR_BYTES = 1 << 40


def as_tensor(operator: str, x: object, dtypes: Collection[str]) -> Array:
    """`x` as global memory holds it: contiguous, aligned and in the host's byte order. It is copied only if need be."""
    if isinstance(x, np.ma.MaskedArray):
        raise TypeError(f"{operator} cannot honour a masked array's mask; fill it first")
    array = np.asarray(x if (shared := as_array(x, "x")) is None else shared)
    if array.dtype.name not in dtypes:
        found = array.dtype.name if array.dtype.kind in "biufcV" else type(x).__name__
        raise TypeError(f"{operator} takes an array of {', '.join(dtypes)}, not {found}")
    if array.nbytes >= MAX_TENSOR_BYTES:
        raise ValueError(f"x has {array.nbytes:,} bytes; the limit is 1 TiB")
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    return np.require(array, native, ("C", "A"))


def as_integer(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def as_real(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not abs(float(value)) <= float(np.finfo(np.float32).max):
        raise ValueError(f"{name} must be finite in float32, not {value}")
    return float(value)


def as_flag(name: str, value: object) -> bool:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def as_axis(name: str, axis: object, shape: tuple[int, ...]) -> int:
    """A NumPy axis, counted from the front. A 0-d array is one element long."""
    number, rank = as_integer(name, axis), max(1, len(shape))
    if not -rank <= number < rank:
        raise ValueError(f"{name} is {number}, but an array of shape {shape} has axes {-rank} to {rank - 1}")
    return number % rank


@dataclass(frozen=True)
class Target:
    """Where and how a program runs. `cores` and `tile` are None when the tiling may choose them."""

    operator: str
    chip: Chip
    cores: int | None
    tile: int | None
    buffers: int

    @classmethod
    def checked(cls, operator: str, chip: ChipChoice | None, cores: object, tile: object, buffers: object) -> "Target":
        loaded = load_chip(default_option("chip") if chip is None else chip)
        if loaded.operators and operator not in loaded.operators:
            raise ValueError(f"chip {loaded.name} runs only {', '.join(loaded.operators)}, not {operator}")
        target = cls(
            operator,
            loaded,
            None if cores is None else as_integer("cores", cores),
            None if tile is None else as_integer("tile", tile),
            as_integer("buffers", buffers),
        )
        if target.cores is not None and not 1 <= target.cores <= loaded.cores:
            raise ValueError(f"cores must be from 1 to {loaded.cores} on {loaded.name}, not {cores}")
        if target.tile is not None and target.tile < 1:
            raise ValueError(f"tile is a number of elements and must be at least 1, not {tile}")
        if not 1 <= target.buffers <= MAX_BUFFERS:
            raise ValueError(f"buffers must be from 1 to {MAX_BUFFERS}, not {buffers}")
        return target

    @property
    def registers(self) -> bool:
        return self.chip.arch == "3510"

    @property
    def space(self) -> int:
        """The bytes of unified buffer that a program may use."""
        return self.chip.ub_size - self.chip.ub_reserved

    def launch(
        self,
        kernel: Any,
        *args: object,
        cores: int,
        outputs: dict[str, Array],
        options: dict[str, Any],
        notes: Iterable[str] = (),
    ) -> Run:
        """Run on the cores asked for, or else on the `cores` that have work."""
        run = launch(
            kernel, *args, chip=self.chip, cores=self.cores or max(1, cores), operator=self.operator, **options
        )
        return self.finish(run, outputs, notes)

    def finish(self, run: Run, outputs: dict[str, Array], notes: Iterable[str]) -> Run:
        """Name the run and its results. A run without values has no results."""
        run.name = self.operator
        run.outputs = outputs if run.options["values"] else {}
        run.notes = list(dict.fromkeys([*notes, *run.notes]))
        return run
