"""Turn a call's tokens (include/aicore/arguments.h) into readers, once; each record then only feeds them words."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

from aicore_sim import asc
from aicore_sim.calls.declare import ENUMS, STRUCTS
from aicore_sim.frontends.ascendc.rows import Target, snake_case
from aicore_sim.frontends.ascendc.signatures import bound, members, qualified
from aicore_sim.frontends.ascendc.table import declarations, enum_values, overload_at, table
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
        target = bound(overload_at(key))
    elif key in table().calls:
        target = resolve(table().calls[key].target, key.partition("#")[0])
    else:
        target = own_hooks.get(key) or table().hooks[key].target
        readers.insert(0, lambda link, take: link)
    run = _caller(target, readers, keywords)
    return (lambda link, take: link.keep(run(link, take))) if keeps_result else run


def _caller(target: Callable[..., Any], readers: list[Reader], keywords: dict[str, Reader]) -> Action:
    if not keywords:
        return lambda link, take: target(*[read(link, take) for read in readers])
    pairs = list(keywords.items())
    return lambda link, take: target(
        *[read(link, take) for read in readers], **{name: read(link, take) for name, read in pairs}
    )


def resolve(target: Target, name: str) -> Callable[..., Any]:
    if not isinstance(target, str):
        return target
    try:
        found: Callable[..., Any] = operator.attrgetter(target)(asc)
    except AttributeError:
        raise Missing(name) from None
    return found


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
        values = _Values(detail) if "::" in detail else _members(detail)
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
    if "::" in name:
        kind: Any = next(kind for kind in STRUCTS if qualified(kind) == name)
        names = [each.name for each in members(kind) if not each.cpp.unused]
        if names == [each.name for each in dataclasses.fields(kind)][: len(names)]:
            return kind  # type: ignore[no-any-return]
        return lambda *values: kind(**dict(zip(names, values, strict=True)))
    row = table().structs[name]
    if row.target is not None:
        return resolve(row.target, name)
    names = [snake_case(field.name.partition("|")[0]) for field in declarations(row.fields, ";")]
    return lambda *values: SimpleNamespace(**dict(zip(names, values, strict=True)))


class _Values(dict[int, Any]):
    def __init__(self, name: str) -> None:
        self.declared = next(each for kind, each in ENUMS.items() if qualified(kind) == name)
        self.update({member.value: member for member in self.declared.kind})

    def __missing__(self, value: int) -> NoReturn:
        member = next((name for name, known in self.declared.more.items() if known == value), value)
        raise Missing(f"{self.declared.name}::{member}")


class _Members(dict[int, Any]):
    def __init__(self, name: str) -> None:
        row = table().enums[name]
        self.name = name
        self.names = {value: member for member, value in reversed(enum_values(row).items())}
        self.target = resolve(row.target, name) if isinstance(row.target, str) else row.target

    def __missing__(self, value: int) -> Any:
        member = self.names.get(value, str(value))
        if value not in self.names or (self.target is not None and not hasattr(self.target, member)):
            raise Missing(f"{self.name}::{member}")
        self[value] = member if self.target is None else getattr(self.target, member)
        return self[value]


_members = functools.cache(_Members)
