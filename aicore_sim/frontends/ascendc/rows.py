"""What a module in ``api/`` lists in its ``ROWS``."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class Hook(NamedTuple):  # TRANSITIONAL
    name: str
    target: Callable[..., Any]


Row = Hook
