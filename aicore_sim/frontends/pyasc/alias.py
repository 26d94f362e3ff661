"""The package `asc`, for as long as one script runs. A real installation is set aside meanwhile, and then put back."""

from __future__ import annotations

import contextlib
import importlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.pyasc.refusals import Refused, is_refused, unknown_name
from aicore_sim.frontends.pyasc.runtime import Device

_LANGUAGE_PACKAGES = ("basic", "core", "fwk")


def _public(module: ModuleType) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name[0] != "_" and not isinstance(value, ModuleType)}


class _Alias(ModuleType):
    def __getattr__(self, name: str) -> Any:
        qualified = f"{self.__name__}.{name}"
        if name.startswith("__"):
            raise AttributeError(name)
        if is_refused(qualified):
            return Refused(qualified)
        if _Finder.serves(qualified) and (name in _LANGUAGE_PACKAGES or self.__name__.count(".") < 2):
            return importlib.import_module(qualified)
        return unknown_name(qualified)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """pyasc spreads its API over many modules. Here each of them offers all of it."""

    def __init__(self, device: Device) -> None:
        self._device = device

    @staticmethod
    def serves(name: str) -> bool:
        parts = name.removeprefix("asc").removeprefix(".language").split(".")[1:]
        hosts = ("asc.lib", "asc.lib.host", "asc.lib.runtime", "asc.runtime", "asc.runtime.config", "asc.runtime.jit")
        language = not parts or (parts[0] in (*_LANGUAGE_PACKAGES, "adv") and len(parts) <= 2)
        return _is_ours(name) and (language or name in hosts)

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(fullname, self, is_package=True) if self.serves(fullname) else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _Alias(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        names = self._names(module.__name__)
        vars(module).update(names, __all__=list(names))

    def _names(self, module: str) -> dict[str, Any]:
        if "adv" in module.split("."):
            sorting = {"concat": asc.concat, "extract": asc.extract}
            return _public(asc.adv) | sorting
        if module == "asc.runtime.config":
            return self._device.config()
        if module == "asc.lib.runtime":
            return self._device.library()
        if module.startswith(("asc.lib", "asc.runtime")):
            return {"jit": asc.jit} if module.endswith("jit") else {}
        api = _public(asc) | {"reg": asc.reg}
        return api | {"KnownTypes": SimpleNamespace(**{n: v for n, v in api.items() if isinstance(v, asc.DataType)})}


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] == "asc"


@contextlib.contextmanager
def alias_installed(device: Device) -> Iterator[None]:
    finder, real = _Finder(device), {name: sys.modules.pop(name) for name in list(sys.modules) if _is_ours(name)}
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in list(filter(_is_ours, sys.modules)):
            del sys.modules[name]
        sys.modules.update(real)
