"""Digests that tell whether a stored row still describes the kernel, the chip and the simulator."""

from __future__ import annotations

import functools
import hashlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import msgspec
import numpy as np

from aicore_sim import programs
from aicore_sim.asc.jit import JitFunction
from aicore_sim.chips import Chip
from aicore_sim.launcher.user_files import is_users_file


def digest(*parts: str | bytes) -> str:
    return hashlib.sha256(
        b"\0".join(part.encode(errors="replace") if isinstance(part, str) else part for part in parts)
    ).hexdigest()


@functools.cache
def digest_simulator() -> str:
    """Its own code and chip files: another release may time the same kernel differently."""
    folders = (Path(__file__).parent.parent, Path(programs.__file__).parent)
    files = sorted(
        file for folder in folders for file in folder.rglob("*") if file.suffix in (".py", ".toml", ".h", ".cpp")
    )
    return digest(*(file.read_bytes() for file in files))


@functools.lru_cache(maxsize=256)
def digest_chip(chip: Chip) -> str:
    return digest(msgspec.json.encode(chip))


def digest_function(function: Any) -> str:
    """Its code and what it refers to, the user's other functions and modules included, as they are in memory."""
    return digest(*_describe(function, set()))


def _describe(value: Any, seen: set[int]) -> Iterator[str | bytes]:
    if value is None or isinstance(value, str | bytes | int | float | np.generic | np.dtype | Path):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield from (repr((value.dtype, value.shape)), digest(value.tobytes()))
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, tuple) or id(value) not in seen:
        seen.add(id(value))
        yield type(value).__name__
        for part in _parts(value):
            yield from _describe(part, seen)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType):
        file = value.__code__.co_filename
        if not file.startswith("<") and not is_users_file(file):
            return [value.__qualname__]
        # A name may also be that of a module which the function imports when it runs.
        used = [value.__globals__.get(name, sys.modules.get(name)) for name in _names(value.__code__)]
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, value.__defaults__, value.__kwdefaults__, *used, *cells
    if isinstance(value, Chip):
        return [digest_chip(value)]
    if isinstance(value, ModuleType | type):
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        if not _is_users(module):
            return [value.__name__]
        members = [pair for pair in vars(value).items() if callable(pair[1]) or not pair[0].startswith("__")]
        return value.__name__, *members, *getattr(value, "__bases__", ())
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, JitFunction):  # without what it works out at its first call
        return list(value.__reduce__()[1])
    if hasattr(value, "bind") and hasattr(value, "digest"):  # an Ascend C kernel
        return [value.digest]
    return [part for pair in getattr(value, "__dict__", {}).items() for part in pair]


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    return any(map(is_users_file, getattr(module, "__path__", None) or [getattr(module, "__file__", None) or "<"]))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
