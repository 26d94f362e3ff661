"""The child process that runs the user's code, and the pipes to it."""

from __future__ import annotations

import codecs
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from aicore_sim.frontends.ascendc.errors import BuildError
from aicore_sim.frontends.ascendc.frames import Lines, users_frames
from aicore_sim.frontends.ascendc.protocol import STACK
from aicore_sim.frontends.ascendc.tools import started
from aicore_sim.launcher.watchdog import hang_seconds
from aicore_sim.record.sites import Location

HOST_PATIENCE_FACTOR = 3
_BUSY_HOST_FACTOR = 60  # for host code that is seen to make progress
_HEAD = struct.Struct("4Q")
_COMMAND = struct.Struct("qQ")
_PIPE_BYTES = 1 << 20


class Batch(NamedTuple):
    state: int
    words: list[int]
    blob: bytes


class ChildEnded(Exception):
    """The process is gone."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class Child:
    """Use `Child.start`. What the program prints goes to Python's ``sys.stdout`` and ``sys.stderr``."""

    def __init__(
        self, program: Path, process: subprocess.Popen[bytes], files: tuple[int, int, int], stack: contextlib.ExitStack
    ) -> None:
        self.program = program
        self.calls: dict[int, tuple[int, list[str]]] = {}  # by id: the stack's id, and the key and argument tokens
        self._stacks: dict[int, list[int]] = {}
        self._process, (self._incoming, self._outgoing, self.shared_file) = process, files
        self._lines = Lines(program, stack)
        assert process.stdout is not None and process.stderr is not None
        decoder = codecs.getincrementaldecoder("utf-8")
        self._streams = {
            process.stdout.fileno(): ("stdout", decoder("replace")),
            process.stderr.fileno(): ("stderr", decoder("replace")),
        }
        self._poll = select.poll()
        for descriptor in (*self._streams, self._incoming):
            self._poll.register(descriptor, select.POLLIN)

    @classmethod
    @contextlib.contextmanager
    def start(cls, program: Path, argv: Sequence[str]) -> Iterator[Child]:
        seconds = hang_seconds()
        with contextlib.ExitStack() as stack:
            with contextlib.ExitStack() as theirs:
                (incoming, their_out), (their_in, outgoing) = os.pipe(), os.pipe()
                for ours, other in ((incoming, their_out), (outgoing, their_in)):
                    stack.callback(os.close, ours)
                    theirs.callback(os.close, other)
                    with contextlib.suppress(OSError):
                        fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
                shared_file = os.memfd_create("aicore-sim")
                stack.callback(os.close, shared_file)
                passed = their_in, their_out, shared_file
                environment = {
                    **os.environ,
                    "AICORE_SIM_PIPES": " ".join(map(str, passed)),
                    "AICORE_SIM_PROGRAM": os.path.abspath(argv[0]),
                    "AICORE_SIM_PATIENCE": f"{seconds} {seconds * HOST_PATIENCE_FACTOR} {seconds * _BUSY_HOST_FACTOR}",
                }
                options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pass_fds": passed}
                try:
                    process = stack.enter_context(started(argv, executable=program, env=environment, **options))
                except OSError as error:
                    raise BuildError(
                        f"cannot start {program}: {error.strerror}. Delete it, or set AICORE_SIM_CACHE elsewhere"
                    ) from None
            yield cls(program, process, (incoming, outgoing, shared_file), stack)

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

    def frames(self, stack: int) -> list[Location]:
        """The lines of a call stack that are not the simulator's or the C++ library's, innermost first."""
        return self._lines.frames(self._stacks[stack])

    def is_users_read(self, stack: int) -> bool:
        return self._lines.is_users_read(self._stacks[stack])

    def location(self, stack: int) -> Location:
        """The innermost line of the user's in a call stack."""
        return users_frames(self.frames(stack))[0]
