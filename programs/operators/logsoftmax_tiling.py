"""The host functions of the vendor's LogSoftMax, with their arguments checked."""

from collections.abc import Sequence

from aicore_sim.chips import DEFAULT_CHIP, load_chip
from aicore_sim.library.softmax.tiling import LogSoftMaxTiling, softmax_fields, softmax_sizes
from aicore_sim.programs.tiling.arguments import ChipChoice, as_integer


def _checked(shape: Sequence[int], type_size: int) -> list[int]:
    sizes = [as_integer("each size in shape", size) for size in shape]
    if not sizes or min(sizes) < 1:
        raise ValueError(f"shape needs at least one axis, and no empty one, not {tuple(sizes)}")
    if type_size not in (2, 4):
        raise ValueError(f"type_size must be 2 (half) or 4 (float), not {type_size!r}")
    return sizes


def logsoftmax_min_tmp_size(shape: Sequence[int], type_size: int, chip: ChipChoice = DEFAULT_CHIP) -> int:
    """The fewest bytes of tmp that work. Arch 2201 can go a row at a time; 3510 keeps every exponential."""
    return softmax_sizes(_checked(shape, type_size), type_size, int(load_chip(chip).arch))[1]


def logsoftmax_max_tmp_size(shape: Sequence[int], type_size: int, chip: ChipChoice = DEFAULT_CHIP) -> int:
    """The bytes of tmp beyond which nothing gets faster."""
    return softmax_sizes(_checked(shape, type_size), type_size, int(load_chip(chip).arch))[0]


def logsoftmax_tiling(shape: Sequence[int], type_size: int, tmp_size: int) -> LogSoftMaxTiling:
    """The tiling for a tile of this shape and `tmp_size` bytes of tmp."""
    sizes = _checked(shape, type_size)
    row_bytes = softmax_sizes(sizes, type_size, 2201)[1]
    if as_integer("tmp_size", tmp_size) < row_bytes:
        raise ValueError(f"tmp_size is {tmp_size} bytes, and one row needs {row_bytes}")
    return LogSoftMaxTiling(*softmax_fields(sizes, type_size, tmp_size))
