"""Preprocess, rewrite, compile and link, unless the cache has the result."""

from __future__ import annotations

import contextlib
import itertools
import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from aicore_sim.frontends.ascendc import assembly, cache, tiling
from aicore_sim.frontends.ascendc.diagnostics import explain
from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.register_scopes import UNROLL
from aicore_sim.frontends.ascendc.rewrite import rewrite, watching_edits
from aicore_sim.frontends.ascendc.sources import Sources, StrPath, digest
from aicore_sim.frontends.ascendc.syntax import DEVICE_MARKS
from aicore_sim.frontends.ascendc.text import IDENTIFIER, INCLUDE, PACKAGE, Unit
from aicore_sim.frontends.ascendc.tools import finish, start_tool

_LANGUAGE = ["-std=gnu++17", "-w", "-fmax-errors=8", "-fdiagnostics-plain-output"]
_CODE = ["-fno-pie", "-fno-omit-frame-pointer", "-fno-strict-aliasing", "-fno-stack-protector", "-pipe"]
_USER_CODE = [
    *("-O1", "-fwrapv", "-ffp-contract=off", "-fpermissive", "-Wno-narrowing", "-fsigned-char"),
    *("-fsanitize=unreachable", "-fsanitize-undefined-trap-on-error"),  # a function that lacks its return still returns
    "-gdwarf-4",  # addr2line names the wrong files with version 5
    *("-fno-var-tracking", "-gno-statement-frontiers"),  # only types and lines are read
]
_DEVICE_CODE = [
    *("-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0"),  # see runtime/memory_hooks.cpp
    *("-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset"),  # inlined, they would get no hooks
    *("-fsanitize-coverage=trace-pc", "-fno-reorder-blocks", "-fno-ivopts", "-dp"),  # see assembly.py
    *("-finline-functions", "-finline-small-functions", "-fno-allocation-dce"),
    "-fno-thread-jumps",  # a register call must keep one address
    *("-ftrivial-auto-var-init=zero", "-fno-lifetime-dse"),  # every run is the same, whatever the source leaves unset
]
_LINK = ["-no-pie", "-pthread", "-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset"]
_GTEST = ["-lgtest_main", "-lgtest"]  # the first gives a main() to tests that have none


@dataclass(frozen=True)
class Recipe:
    sources: Sources
    arch: str
    defines: Mapping[str, str] = field(default_factory=dict)
    kernel: str | None = None  # build a main() that launches this
    tiling_fields: str | None = None  # the members of a tiling struct that the source leaves to the vendor's build
    layouts: bool = False  # keep the debug information that describes structs
    field_types: Mapping[str, str] = field(default_factory=dict)  # of tiling fields that the host side declares

    def key(self) -> str:
        """A macro may name an include that the scan cannot see; then only the preprocessor knows the whole source."""
        whole = None if self.sources.complete else preprocess(self)
        parts = (self.arch, sorted(self.defines.items()), self.kernel, self.tiling_fields, self.layouts)
        host = platform.machine(), platform.libc_ver(), INCLUDE  # call stacks know our headers by their path
        return digest(self.sources.fingerprint, host, parts, self.field_types, whole)


def preprocess(recipe: Recipe) -> list[str]:
    texts = []
    with cache.scratch() as scratch:
        options, prefix = recipe.sources.stage(Path(scratch))
        options += [f"-D__NPU_ARCH__={recipe.arch}", *(f"-D{name}={text}" for name, text in recipe.defines.items())]
        for unit in recipe.sources.units:
            is_device = recipe.kernel is not None or unit.suffix in (".asc", ".cce")
            first = ["aicore/keywords.h", "kernel_operator.h" if is_device else "aicore/launch.h"]
            command = ["-E", "-ftrack-macro-expansion=0", *_LANGUAGE, *options, *(f"-include{name}" for name in first)]
            command += ["-xc++", f"{prefix}{unit}"]
            text = _run(command, recipe, scratch, prefix)
            if any(IDENTIFIER.search(pragma["count"]) for pragma in UNROLL.finditer(text)):
                text = _with_unroll_counts(text, _run([*command, "-dD"], recipe, scratch, prefix), recipe, scratch)
            texts.append(text.replace(prefix, "").replace(scratch, "<toolkit>"))
    return texts


def _with_unroll_counts(text: str, with_macros: str, recipe: Recipe, scratch: str) -> str:
    """g++ expands no macro in a pragma. So it gets each count again as plain text, among the macros of that moment."""
    lines = (line for line in with_macros.split("\n") if line.startswith(("#define", "#undef")) or UNROLL.match(line))
    source = Path(scratch, "counts.cpp")
    source.write_bytes(os.fsencode(UNROLL.sub(r"@\g<count>", "\n".join(lines))))
    counts = iter(_run(["-E", "-P", "-undef", *_LANGUAGE, str(source)], recipe, scratch).split("@")[1:])
    return UNROLL.sub(lambda pragma: f"{pragma[0].removesuffix(pragma['count'])} {next(counts).strip()}", text)


def build(recipe: Recipe) -> Path:
    """The path of the executable."""
    name = recipe.key()
    if found := cache.find(name):
        return found
    with cache.scratch() as folder, contextlib.ExitStack() as running:
        scratch = Path(folder)
        runtime_name, runtime_source = _runtime()
        runtime = cache.find(runtime_name)
        if runtime is None:  # compiled beside the user's code, once
            (scratch / "runtime.cpp").write_text(runtime_source)
            command = ["-c", "-O1", *_LANGUAGE, *_CODE, "-fno-exceptions", "-U_FORTIFY_SOURCE", f"-I{INCLUDE}"]
            command += [f"-I{PACKAGE / 'runtime'}", str(scratch / "runtime.cpp"), "-o", str(scratch / "runtime.o")]
            compiling = running.enter_context(start_tool("g++", command, scratch))
        numbers = itertools.count()
        objects = [_compile(recipe, text, scratch / str(n), numbers) for n, text in enumerate(preprocess(recipe))]
        if runtime is None:
            if (errors := finish(compiling)[1]) is not None:
                raise explain(errors, recipe.sources)
            runtime = cache.keep(scratch / "runtime.o", runtime_name)
        linker = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []  # several times quicker
        libraries = _GTEST if "gtest/gtest.h" in recipe.sources.code else []
        _run([*linker, *_LINK, *objects, str(runtime), *libraries, "-o", str(scratch / "program")], recipe, scratch)
        return cache.keep(scratch / "program", name)


def _runtime() -> tuple[str, str]:
    """The runtime's name in the cache, and its parts as one file."""
    parts = sorted((PACKAGE / "runtime").iterdir())
    contents = [path.read_bytes() for path in (*parts, *sorted(INCLUDE.rglob("*.h")))]
    name = f"{digest(contents, platform.machine(), platform.libc_ver())}.o"
    return name, "".join(f'#include "{path.name}"\n' for path in parts if path.suffix == ".cpp")


def _compile(recipe: Recipe, text: str, stem: Path, numbers: Iterator[int]) -> str:
    """Gives the file for the linker."""
    unit = Unit(text)
    declarations, edits = tiling.resolve(unit, recipe.defines, recipe.tiling_fields, recipe.field_types)
    source, output, dump = (stem.with_suffix(suffix) for suffix in (".ii", ".s", ".gimple"))
    detail = "-g2" if recipe.layouts else "-g1"
    command = ["-S", *_LANGUAGE, *_CODE, *_USER_CODE, detail, str(source), "-o", str(output)]
    command += ["-fwhole-program"] * (len(recipe.sources.units) == 1)
    if has_device_code := bool(unit.syntax.uses(*DEVICE_MARKS)):
        command += [*_DEVICE_CODE, f"-fdump-tree-optimized-lineno={dump}"]
    # Where the parser has mistaken a line, what watches it may not compile, and the source must run all the same.
    # The vendor's compiler takes some C++20 as an extension, but g++ is slower and stricter in that mode.
    watching, errors = watching_edits(unit), []
    for more, options in ((watching, []), ([], []), (watching, ["-std=gnu++20"])):
        text = rewrite(unit, declarations, edits + more, recipe.kernel, recipe.sources, recipe.arch)
        source.write_bytes(os.fsencode(text))
        try:
            _run(command + options, recipe, stem.parent)
            break
        except BuildError as error:
            errors.append(error)
    else:
        raise errors[1]
    if has_device_code and dump.exists():
        code, steps = (os.fsdecode(path.read_bytes()) for path in (output, dump))
        output.write_bytes(os.fsencode(assembly.finished(code, steps, numbers)))
    return str(output)


def _run(arguments: list[str], recipe: Recipe, scratch: StrPath, prefix: str = "") -> str:
    with start_tool("g++", arguments, scratch) as process:
        output, errors = finish(process)
    if errors is not None:
        raise explain(errors.replace(prefix, ""), recipe.sources, recipe.kernel)
    return output
