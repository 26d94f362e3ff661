"""Turn a call's tokens (include/aicore/arguments.h) into readers, once; each record then only feeds them words."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, cast

from aicore_sim.calls.declare import ENUMS, STRUCTS
from aicore_sim.frontends.ascendc.signatures import Overload, members, qualified
from aicore_sim.frontends.ascendc.table import hooks, overload_at
from aicore_sim.isa.dtypes import DataType, as_dtype

Take = Callable[[], int]
Reader = Callable[[Any, Take], Any]  # takes the link, and the function that gives the next word
Action = Callable[[Any, Take], Any]


class Missing(Exception):
    """The call needs something that Python does not have."""


def _text(link: Any, take: Take) -> str:
    data: bytes = link.blob(take(), take())
    return data.decode(errors="replace")


_PLAIN: dict[str, Reader] = {
    "i": lambda link, take: take(),
    "u": lambda link, take: take() & 0xFFFF_FFFF_FFFF_FFFF,
    "b": lambda link, take: take() != 0,
    "n": lambda link, take: None,
    "o": lambda link, take: link.objects[take()],
    "B": lambda link, take: link.blob(take(), take()),
    "s": _text,
}


def action(tokens: list[str], own_hooks: dict[str, Callable[..., Any]]) -> Action:
    """What to do with each record of this shape."""
    key, *rest = tokens
    keeps_result = rest[-1:] == ["!"]
    readers, keywords = _readers(iter(rest[:-1] if keeps_result else rest))
    if "@" in key:
        run = _declared(overload_at(key), readers)
    else:
        run = _caller(own_hooks.get(key) or hooks()[key], [lambda link, take: link, *readers], keywords)
    return (lambda link, take: link.keep(run(link, take))) if keeps_result else run


def _caller(target: Callable[..., Any], readers: list[Reader], keywords: dict[str, Reader]) -> Action:
    if not keywords:
        return lambda link, take: target(*[read(link, take) for read in readers])
    pairs = list(keywords.items())
    return lambda link, take: target(
        *[read(link, take) for read in readers], **{name: read(link, take) for name, read in pairs}
    )


def _declared(overload: Overload, readers: list[Reader]) -> Action:
    def converted(read: Reader, convert: Callable[[Any], Any] | None) -> Reader:
        return read if convert is None else lambda link, take: convert(read(link, take))

    named = [(each.name, converted(read, each.cpp.convert)) for each, read in zip(overload.sent, readers, strict=True)]
    target, fixed = overload.spelling.target, overload.spelling.options.get("fixed")
    leading, keywords = [read for _, read in named[: overload.by_position]], dict(named[overload.by_position :])
    return _caller(functools.partial(target, **fixed) if fixed else target, leading, keywords)


def _readers(tokens: Iterator[str]) -> tuple[list[Reader], dict[str, Reader]]:
    """Read up to the end, or a closing bracket."""
    readers: list[Reader] = []
    keywords: dict[str, Reader] = {}
    for token in tokens:
        if token in "]}":
            break
        if token[0] == "=":
            keywords[token[1:]] = _reader(next(tokens), tokens)
        else:
            readers.append(_reader(token, tokens))
    return readers, keywords


def _reader(token: str, tokens: Iterator[str]) -> Reader:
    kind, detail = token[0], token[1:]
    if kind in _PLAIN:
        return _PLAIN[kind]
    if kind == "[":
        items = _readers(tokens)[0]
        return lambda link, take: [read(link, take) for read in items]
    if kind == "{":
        return _caller(_builder(detail), _readers(tokens)[0], {})
    if kind == "E":
        values = _Values(detail)
        return lambda link, take: values[take()]
    dtype = _dtype(detail)
    typed: dict[str, Reader] = {
        "L": lambda link, take: link.local(dtype, take(), take(), take()),
        "G": lambda link, take: link.remote(dtype, take(), take(), take()),
        "P": lambda link, take: link.tensor_at(dtype, take()),
        "S": lambda link, take: _scalar(dtype, take()),
        "T": lambda link, take: dtype,
    }
    return typed[kind]


def _dtype(name: str) -> DataType:
    try:
        return as_dtype("uint8" if name == "int4x2" else name)
    except TypeError:
        raise Missing(f"the type {name}") from None


@functools.lru_cache(maxsize=1024)
def _scalar(dtype: DataType, bits: int) -> Any:
    return dtype.unsigned.type(bits % (1 << 8 * dtype.size)).view(dtype.dtype)


def _builder(name: str) -> Callable[..., Any]:
    kind: Any = next(kind for kind in STRUCTS if qualified(kind) == name)
    names = [each.name for each in members(kind) if not each.cpp.unused]
    if names == [each.name for each in dataclasses.fields(kind)][: len(names)]:
        return cast(Callable[..., Any], kind)
    return lambda *values: kind(**dict(zip(names, values, strict=True)))


class _Values(dict[int, Any]):
    def __init__(self, name: str) -> None:
        self.declared = next(each for kind, each in ENUMS.items() if qualified(kind) == name)
        self.update({member.value: member for member in self.declared.kind})

    def __missing__(self, value: int) -> NoReturn:
        member = next((name for name, known in self.declared.more.items() if known == value), value)
        raise Missing(f"{self.declared.name}::{member}")
