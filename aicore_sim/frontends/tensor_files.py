"""Read and write tensors as .npy or raw .bin files."""

from __future__ import annotations

import math
import tokenize
from pathlib import Path

import numpy as np

from aicore_sim.isa.dtypes import Array, as_dtype, bfloat16
from aicore_sim.record.files import atomic_write


def read_tensor(path: Path, shape: tuple[int, ...] | None, dtype: str | None) -> Array:
    with path.open("rb") as file:
        is_npy = file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX
    if is_npy:
        x = _read_npy(path, dtype)
    elif path.suffix.lower() in (".npy", ".npz", ".pt", ".pth", ".pkl", ".csv", ".txt"):
        raise ValueError(f"{path} is not a .npy file; save one array with numpy.save, or give raw bytes as .bin")
    else:
        x = _read_raw(path, dtype)
    if shape is not None and math.prod(shape) != x.size:
        raise ValueError(
            f"{path} holds {x.size} elements of {x.dtype.name}, and shape {shape} needs {math.prod(shape)}"
        )
    return x if shape is None else x.reshape(shape)


def _read_npy(path: Path, dtype: str | None) -> Array:
    try:
        # Mapping it checks the header against the file's size, and refuses Python objects, before anything is read.
        x = np.array(np.load(path, mmap_mode="r", allow_pickle=False))
    except (ValueError, EOFError, SyntaxError, OverflowError, tokenize.TokenError) as error:
        cause = (
            "it holds Python objects, which are never unpickled"
            if "object" in str(error)
            else f"it is damaged ({error})"
        )
        raise ValueError(f"cannot read {path}: {cause}") from None
    if x.dtype == np.dtype("V2"):  # how NumPy saves bfloat16
        with path.open("rb") as file:
            big_endian = b"'>V2'" in file.read(128)
        x = x.view(">u2" if big_endian else "<u2").astype(np.uint16).view(bfloat16.dtype)
    x = x.astype(x.dtype.newbyteorder("="), copy=False)
    if dtype == "bfloat16" and x.dtype.kind in "iu" and x.itemsize == 2:  # its bits, saved as integers
        x = x.view(bfloat16.dtype)
    if dtype is not None and x.dtype.name != dtype:
        raise ValueError(f"{path} holds {x.dtype.name}, not {dtype}; leave out --dtype, or convert the array")
    return x


def _read_raw(path: Path, dtype: str | None) -> Array:
    if dtype is None:
        raise ValueError(f"{path} is raw bytes, so it needs --dtype, and --shape unless it is a vector")
    element, size = as_dtype(dtype), path.stat().st_size
    if size % element.size:
        raise ValueError(f"{path} has {size} bytes, which is no whole number of {element} elements")
    return np.fromfile(path, element.dtype)


def write_tensor(path: Path, tensor: Array) -> None:
    with atomic_write(path) as file:
        if path.suffix == ".bin":
            file.write(tensor.tobytes())
        else:
            np.save(file, tensor, allow_pickle=False)
