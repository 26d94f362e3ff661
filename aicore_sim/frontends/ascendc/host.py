"""Python's end of the child's main thread."""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import Any, NoReturn

from aicore_sim.frontends.ascendc import decoding
from aicore_sim.frontends.ascendc.child import Child
from aicore_sim.frontends.ascendc.errors import HostError
from aicore_sim.frontends.ascendc.link import Link, describe_signal, encode
from aicore_sim.frontends.ascendc.protocol import ASKING, DEVICE_END, HOST, UB_BASE


class HostLink(Link):
    """Each ``on_<key>`` method serves the call with that key."""

    def __init__(self, child: Child) -> None:
        super().__init__(child)
        self._stack = 0
        self._answer: bytes | None = None  # None until the first batch
        self._hooks: dict[str, Callable[..., Any]] = {
            name.removeprefix("on_"): getattr(type(self), name) for name in dir(self) if name.startswith("on_")
        }

    def serve(self) -> None:
        """Serve one batch. Raises `ChildEnded` when the program has exited."""
        batch = self.child.receive() if self._answer is None else self.child.resume(HOST, self._answer)
        self._blob, result = batch.blob, None
        words = iter(batch.words)
        for number in words:
            self._stack, tokens = self.child.calls[number]
            try:
                result = decoding.action(tokens, self._hooks)(self, words.__next__)
            except decoding.Missing as missing:
                self.fail(f"{missing} is unsupported")
            except (RuntimeError, AttributeError):  # the library's tiling functions need no core; the rest do
                if tokens[0] in self._hooks:
                    raise
                self.fail("the host makes a call that works only in a kernel, launched with <<<...>>>")
        self._answer = encode(result) if batch.state == ASKING else b""

    def fail(self, problem: str) -> NoReturn:
        file, line = self.child.location(self._stack)
        raise HostError(f"{file}:{line}: {problem}")

    def on_signal(self, number: int, address: int, quiet_ms: int) -> NoReturn:
        if number == signal.SIGSEGV and UB_BASE <= address < DEVICE_END:
            self.on_load()
        self.fail(f"the host code {describe_signal(number, quiet_ms / 1000)}")

    def on_assertion_failed(self, condition: str, *_: Any) -> NoReturn:
        self.fail(f"the host's assertion failed: {condition}")

    def on_load(self, *_: Any) -> NoReturn:
        self.fail("the host uses device memory through a pointer; copy it with aclrtMemcpy")

    on_store = on_load
