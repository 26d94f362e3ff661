"""Give a row the user's modules as they are on disk, and not as an earlier import left them."""

from __future__ import annotations

import contextlib
import importlib
import linecache
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

from aicore_sim.frontends.inputs import note_files
from aicore_sim.launcher.user_files import is_users_file


def users_modules() -> dict[str, str]:
    """The file of each of the user's modules that is imported."""
    modules = [(name, vars(module)) for name, module in list(sys.modules.items()) if isinstance(module, ModuleType)]
    files = {name: members.get("__file__") for name, members in modules}
    return {name: file for name, file in files.items() if isinstance(file, str) and is_users_file(file)}


class _SourceLoader(SourceFileLoader):
    """It skips the bytecode cache, which misses an edit that keeps a file's size and falls within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        note_files([self.path])
        linecache.cache.pop(self.path, None)
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and type(spec.loader) is SourceFileLoader and is_users_file(spec.loader.path):
            spec.loader = _SourceLoader(name, spec.loader.path)
        return spec


def _take_out(keep: set[str]) -> dict[str, ModuleType]:
    """Remove the user's packages from `sys.modules`. One with compiled code stays: it cannot be loaded twice."""
    files = users_modules()
    compiled = {name.partition(".")[0] for name, file in files.items() if not file.endswith(".py")}
    packages = {name.partition(".")[0] for name in files.keys() - keep} - compiled - {"__main__", "__mp_main__"}
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages and name not in keep]
    return {name: sys.modules.pop(name) for name in names}


@contextlib.contextmanager
def fresh_imports(keep_imported: bool = False) -> Iterator[None]:
    """Modules that the block imports are read from source, noted, and forgotten afterwards."""
    hidden = {} if keep_imported else _take_out(set())
    kept, finder = set(sys.modules), _Finder()
    importlib.invalidate_caches()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in _take_out(kept):
            package, _, member = name.rpartition(".")
            if package in sys.modules:
                vars(sys.modules[package]).pop(member, None)
        sys.modules.update(hidden)
