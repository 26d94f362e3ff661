"""Report source that we cannot build as the launcher reports any other unsupported call: as a finding."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aicore_sim.frontends.ascendc.errors import UnsupportedSource
from aicore_sim.launcher import Setup
from aicore_sim.lowering.core import current


@dataclass
class Refusal:
    """A kernel that stops at once, at the unsupported line."""

    name: str
    error: UnsupportedSource

    def bind(
        self, setup: Setup, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> contextlib.AbstractContextManager[Callable[[], None]]:
        return contextlib.nullcontext(self.stop)

    def stop(self) -> None:
        core = current()
        core.pinned_site = core.sites.intern(*self.error.location)
        core.fail("unsupported", self.error.headline)
