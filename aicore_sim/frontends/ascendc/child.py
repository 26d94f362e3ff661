"""The child process that runs the user's code, and the pipes to it."""

from __future__ import annotations

import codecs
import contextlib
import fcntl
import functools
import os
import select
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.protocol import STACK
from aicore_sim.frontends.ascendc.text import INCLUDE
from aicore_sim.frontends.ascendc.tools import start_tool, started
from aicore_sim.record.sites import Location

CORE_PATIENCE = 10.0  # seconds of CPU without a call to the API
HOST_PATIENCE_FACTOR = 3
_HEAD = struct.Struct("4Q")
_COMMAND = struct.Struct("qQ")
_PIPE_BYTES = 1 << 20
_NOT_THE_USERS = (str(INCLUDE), "<", "?", "/usr/include/", "/usr/lib/gcc/")


class Batch(NamedTuple):
    state: int
    words: list[int]
    blob: bytes


class ChildEnded(Exception):
    """The process is gone."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


def patience() -> float:
    text = os.environ.get("AICORE_SIM_HANG_SECONDS", str(CORE_PATIENCE))
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"AICORE_SIM_HANG_SECONDS must be a positive number, not {text!r}")


@functools.lru_cache(maxsize=32)
def _known_lines(program: Path) -> dict[int, Location | None]:
    return {}


class Child:
    """Use `Child.start`. What the program prints goes to Python's ``sys.stdout`` and ``sys.stderr``."""

    def __init__(
        self, program: Path, process: subprocess.Popen[bytes], incoming: int, outgoing: int, stack: contextlib.ExitStack
    ) -> None:
        self.program = program
        self.calls: dict[int, tuple[int, list[str]]] = {}  # by id: the stack's id, and the key and argument tokens
        self._stacks: dict[int, list[int]] = {}
        self._process, self._incoming, self._outgoing, self._cleanup = process, incoming, outgoing, stack
        self._lines = _known_lines(program)
        assert process.stdout is not None and process.stderr is not None
        decoder = codecs.getincrementaldecoder("utf-8")
        self._streams = {
            process.stdout.fileno(): ("stdout", decoder("replace")),
            process.stderr.fileno(): ("stderr", decoder("replace")),
        }
        self._poll = select.poll()
        for descriptor in (*self._streams, incoming):
            self._poll.register(descriptor, select.POLLIN)

    @classmethod
    @contextlib.contextmanager
    def start(cls, program: Path, argv: Sequence[str]) -> Iterator[Child]:
        seconds = patience()
        with contextlib.ExitStack() as stack:
            with contextlib.ExitStack() as theirs:
                (incoming, their_out), (their_in, outgoing) = os.pipe(), os.pipe()
                for ours, other in ((incoming, their_out), (outgoing, their_in)):
                    stack.callback(os.close, ours)
                    theirs.callback(os.close, other)
                    with contextlib.suppress(OSError):
                        fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
                environment = {
                    **os.environ,
                    "AICORE_SIM_PIPES": f"{their_in} {their_out}",
                    "AICORE_SIM_PATIENCE": f"{seconds} {seconds * HOST_PATIENCE_FACTOR}",
                }
                options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pass_fds": (their_in, their_out)}
                try:
                    process = stack.enter_context(started(argv, executable=program, env=environment, **options))
                except OSError as error:
                    raise BuildError(
                        f"cannot start {program}: {error.strerror}. Delete it, or set AICORE_SIM_CACHE elsewhere"
                    ) from None
            yield cls(program, process, incoming, outgoing, stack)

    def resume(self, actor: int, answer: bytes) -> Batch:
        """Let the host or a core run until its next batch."""
        command = memoryview(_COMMAND.pack(actor, len(answer)) + answer)
        with contextlib.suppress(BrokenPipeError):  # receive() tells why
            while command:
                command = command[os.write(self._outgoing, command) :]
        return self.receive()

    def receive(self) -> Batch:
        while not self._forward_output():
            pass
        state, defined, recorded, blob_size = _HEAD.unpack(self._read(_HEAD.size))
        data = self._read(defined + recorded + blob_size)
        if defined:
            self._define(data[:defined])
        words = memoryview(data)[defined : defined + recorded].cast("q").tolist()
        return Batch(state, words, data[defined + recorded :])

    def _forward_output(self, wait: int | None = None) -> bool:
        """Pass on what the program has printed. True once that is done and a batch, or the end, is ready."""
        ready = [descriptor for descriptor, _ in self._poll.poll(wait) if descriptor != self._incoming]
        for descriptor in ready:
            name, decoder = self._streams[descriptor]
            data = os.read(descriptor, _PIPE_BYTES)
            getattr(sys, name).write(decoder.decode(data, final=not data))
            if not data:
                self._poll.unregister(descriptor)
        return not ready

    def _read(self, size: int) -> bytes:
        parts = []
        while size:
            parts.append(os.read(self._incoming, size))
            size -= len(parts[-1])
            if not parts[-1]:
                status = self._process.wait()
                while not self._forward_output(0):
                    pass
                raise ChildEnded(status)
        return b"".join(parts)

    def _define(self, data: bytes) -> None:
        words = memoryview(data).cast("q").tolist()
        at = 0
        while at < len(words):
            kind, number, count = words[at : at + 3]
            start, at = at + 3, at + 3 + count
            if kind == STACK:
                self._stacks[number] = words[start:at]
            else:
                self.calls[number] = words[start], data[8 * start + 8 : 8 * at].decode().split()

    def location(self, stack: int) -> Location:
        """The innermost line of the user's in a call stack."""
        for address in self._stacks[stack]:
            if address not in self._lines:
                self._lines[address] = self._look_up(address - 1)  # a return address lies just past its call
            if location := self._lines[address]:
                return location
        return "<unknown>", 0

    @functools.cached_property
    def _addr2line(self) -> subprocess.Popen[bytes]:
        return self._cleanup.enter_context(start_tool("addr2line", ["-a", "-i", "-e", self.program]))

    def _look_up(self, address: int) -> Location | None:
        tool = self._addr2line
        assert tool.stdin is not None and tool.stdout is not None
        tool.stdin.write(b"%x\n0\n" % (address % (1 << 64)))  # the answer for 0 marks the end of the first
        tool.stdin.flush()
        tool.stdout.readline()
        places = []
        while (line := tool.stdout.readline()) and not line.startswith(b"0x"):
            file, _, rest = os.fsdecode(line).rpartition(":")
            number = rest.split()[0]
            if number.isdigit() and not file.startswith(_NOT_THE_USERS) and "/<" not in file and "/c++/" not in file:
                places.append((os.path.normpath(file), int(number)))
        tool.stdout.readline()
        return places[0] if places else None
