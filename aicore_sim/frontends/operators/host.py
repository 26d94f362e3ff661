"""Run one step of an operator's host code, in a child process (runtime/main.cpp)."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import re
import signal
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.ascendc.child import HOST_PATIENCE_FACTOR
from aicore_sim.frontends.ascendc.errors import HostError
from aicore_sim.frontends.ascendc.link import describe_signal
from aicore_sim.frontends.ascendc.tools import finish, start_tool, started
from aicore_sim.frontends.operators import library
from aicore_sim.frontends.operators.definition import Registry
from aicore_sim.frontends.operators.includes import HEADERS
from aicore_sim.launcher.watchdog import hang_seconds

_MOST_MESSAGES = 6
_INVALID_KEY = 2**64 - 1  # GET_TPL_TILING_KEY has refused its arguments, and the tiling has not noticed


@dataclass
class Tensor:
    type: int
    format: int
    shape: tuple[int, ...]
    data: bytes | None = None  # only for an input whose values the host may read


@dataclass
class Node:
    """One use of an operator. Each declared input or output has a list of tensors, which is empty if it is left out."""

    type: str
    facts: Mapping[str, object]
    inputs: list[list[Tensor]]
    outputs: list[list[Tensor]]
    attributes: list[Any]


class Types(msgspec.Struct, tag=True):
    types: list[int]


class Shapes(msgspec.Struct, tag=True):
    shapes: list[tuple[int, ...]]


class Tiling(msgspec.Struct, tag=True):
    key: int
    blocks: int
    workspaces: list[int]
    clears_outputs: bool
    batch_mode: bool
    data: list[int]


class _Placed(msgspec.Struct, tag=True):
    file: str
    line: int

    @property
    def place(self) -> str:
        return f"{os.path.normpath(self.file)}:{self.line}"


class Began(_Placed):
    step: str


class Logged(_Placed):
    text: str


class Failure(_Placed):
    """The name GRAPH_FAILED was evaluated here."""


class Crash(msgspec.Struct, tag=True):
    signal: int
    stack: list[int]


class LibraryCall(msgspec.Struct, tag=True):
    tokens: list[str]
    words: list[int]


_Reply = LibraryCall | Registry | Types | Shapes | Tiling | Began | Logged | Failure | Crash
_Result = TypeVar("_Result", Registry, Types, Shapes, Tiling)


@functools.lru_cache(maxsize=32)
def registry_of(program: Path) -> Registry:
    return _ask(program, _encoded(["describe"]), Registry, "the operator")


def run_step(program: Path, step: str, node: Node, result: type[_Result]) -> _Result:
    return _ask(program, _encoded([step, *_items(node)]), result, node.type)


def _items(node: Node) -> Iterator[int | str | bytes]:
    yield len(node.facts)
    for name, fact in node.facts.items():
        yield from (name, str(fact))
    yield node.type
    for groups in (node.inputs, node.outputs):
        yield len(groups)
        for group in groups:
            yield len(group)
            for tensor in group:
                yield from (tensor.type, tensor.format, len(tensor.shape), *tensor.shape)
                yield from (0,) if tensor.data is None else (1, tensor.data)
    yield len(node.attributes)
    for value in node.attributes:
        yield from _attribute(value)


def _attribute(value: Any) -> Iterator[int | str | bytes]:
    """An empty list reads the same at any depth, as it has only a length."""
    if not isinstance(value, list):
        yield from (0, value if isinstance(value, str) else _packed([value]))
    elif value and isinstance(value[0], list):
        yield from (2, len(value), *(item for row in value for item in (len(row), _packed(row))))
    else:
        yield from (1, len(value), _packed(value))


def _packed(values: Sequence[bool | int | float]) -> bytes:
    return b"".join(struct.pack({bool: "?", int: "q", float: "f"}[type(value)], value) for value in values)


def _encoded(items: Iterable[int | str | bytes]) -> bytes:
    parts = []
    for item in items:
        data = item.encode() if isinstance(item, str) else item
        parts += [struct.pack("q", len(data)), data] if isinstance(data, bytes) else [struct.pack("q", data)]
    return b"".join(parts)


def _ask(program: Path, request: bytes, result: type[_Result], operator: str) -> _Result:
    seconds = math.ceil(hang_seconds() * HOST_PATIENCE_FACTOR)
    with tempfile.TemporaryFile() as printed:
        replies = list(_converse(program, request, seconds, printed.fileno()))
        printed.seek(0)
        output = printed.read().decode(errors="replace")
    if replies and isinstance(last := replies[-1], result) and getattr(last, "key", 0) != _INVALID_KEY:
        sys.stdout.write(output)
        return last
    began = next((reply for reply in reversed(replies) if isinstance(reply, Began)), None)
    step = f"the {began.step} of {operator}" if began else f"the host code of {operator}"
    said = [_message(reply) for reply in replies if isinstance(reply, Logged)] + output.strip().splitlines()
    details = "".join(f"\n  {line}" for line in list(dict.fromkeys(said))[:_MOST_MESSAGES])
    if replies and isinstance(crash := replies[-1], Crash):
        fault = f"did not finish in {seconds} s" if crash.signal == signal.SIGALRM else describe_signal(crash.signal, 0)
        raise HostError(f"{_crash_site(program, crash)}{step} {fault}{details}")
    if any(isinstance(reply, Logged) for reply in replies):
        raise ValueError(f"{step} failed:{details}")
    site = next((reply for reply in replies if isinstance(reply, Failure) and _returns_failure(reply)), began)
    raise ValueError(f"{f'{site.place}: ' if site else ''}{step} failed{':' * bool(details)}{details}")


def _converse(program: Path, request: bytes, seconds: int, output: int) -> Iterator[_Reply]:
    (incoming, their_out), (their_in, outgoing) = os.pipe(), os.pipe()
    channel = {"REQUESTS": their_in, "REPLIES": their_out, "SECONDS": seconds}
    environment = {**os.environ, **{f"AICORE_SIM_{name}": str(number) for name, number in channel.items()}}
    options = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, "pass_fds": (their_in, their_out)}
    with open(incoming, "rb") as replies, open(outgoing, "wb", buffering=0) as requests, contextlib.ExitStack() as ours:
        with open(their_in, "rb"), open(their_out, "wb"):
            ours.enter_context(started([program], env=environment, **options))
        with contextlib.suppress(BrokenPipeError):  # its replies say why
            requests.write(request)
        for line in replies:
            reply: _Reply = msgspec.convert(json.loads(line.decode(errors="replace")), _Reply)
            if isinstance(reply, LibraryCall):
                requests.write(_encoded([library.answer(reply.tokens, reply.words)]))
            yield reply


def _message(logged: Logged) -> str:
    """A repository's own logging macros put the place, and more, in brackets before the text."""
    text = re.sub(r"^(\[[^\]]*\]\s*)+OpName:\[[^\]]*\]\s*", "", logged.text).strip().strip('"')
    return text if Path(logged.file).is_relative_to(HEADERS) else f"{logged.place}: {text}"


def _returns_failure(failure: Failure) -> bool:
    """Not a mere comparison with it. A macro that returns it need not show the name at all."""
    lines = decode_text(Path(failure.file).read_bytes()).split("\n")
    line = lines[failure.line - 1] if failure.line <= len(lines) else ""
    return not re.search(r"[=!]=\s*[\w:]*GRAPH_FAILED|GRAPH_FAILED\s*[=!]=", line) or "return" in line


def _crash_site(program: Path, crash: Crash) -> str:
    # The signal's own frame holds the faulting address; each later one lies just past a call.
    addresses = [f"{address - (depth > 1):x}" for depth, address in enumerate(crash.stack)]
    with start_tool("addr2line", ["-e", program, *addresses]) as process:
        places = re.findall(r"^(/.*):(\d+)", finish(process)[0], re.M)
    theirs = ((file, line) for file, line in places if not file.startswith((str(HEADERS.parent), "/usr/")))
    return next((f"{os.path.normpath(file)}:{line}: " for file, line in theirs), "")
