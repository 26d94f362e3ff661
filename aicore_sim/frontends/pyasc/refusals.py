"""The names of pyasc that are not modelled. A script may import them; using one is an `unsupported` finding."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from aicore_sim import launcher
from aicore_sim.lowering.core import current

_REASONS = {
    "the cube unit is not modelled": re.compile(
        r"(?i)matmul|mmad|fix_?pipe|load_?data|cube|init_?const_?value|hf32|mm_layout|CO12|CO2Layout|TOTAL_L[01]|mm_config"
        r"|(get_(basic|mdl|normal|special_\w+|ib_share_norm)_config|(Batch|Iterate|Layout)Mode|IterateOrder|ScheduleType)$"
        r"|QuantModes|^asc\.lib\.host\."
    ),
    "image loading is not modelled": re.compile(r"(?i)aipp|load_?image"),
    "it exists only on older chips": re.compile(r"\.(proposal_(concat|extract)|rp_sort16|mrg_sort4)$"),
    "communication between chips is not modelled": re.compile("hccl"),
}


def _reason(name: str) -> str | None:
    return next((reason for reason, pattern in _REASONS.items() if pattern.search(name)), None)


def is_refused(name: str) -> bool:
    return _reason(name) is not None


class Refused:
    """Stands for such a name, and for its members, until one is called. It serves as an annotation meanwhile."""

    def __init__(self, name: str) -> None:
        self._name = name
        if _in_kernel():
            self()

    def __getattr__(self, member: str) -> Refused:
        if member.startswith("__"):
            raise AttributeError(member)
        return Refused(f"{self._name}.{member}")

    def __call__(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        headline = f"{self._name} is unsupported: {_reason(self._name)}"
        if not _in_kernel():  # a launch that stops at once gives the host's call a finding like any other
            caller = sys._getframe(1)
            launcher.launch(_Refusal(self._name, headline, caller.f_code.co_filename, caller.f_lineno))
        current().fail("unsupported", headline)


@dataclass
class _Refusal:
    name: str
    headline: str
    file: str
    line: int

    @contextlib.contextmanager
    def bind(
        self, setup: launcher.Setup, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Iterator[Callable[[], None]]:
        def stop() -> None:
            current().pinned_site = setup.sites.intern(self.file, self.line)
            current().fail("unsupported", self.headline)

        yield stop


def unknown_name(name: str) -> NoReturn:
    headline = f"{name} is unsupported: the simulator has no such name"
    if _in_kernel():
        current().fail("unsupported", headline, fix="docs/supported-calls.md lists the calls that it has")
    raise AttributeError(headline)


def _in_kernel() -> bool:
    try:
        current()
    except RuntimeError:
        return False
    return True
