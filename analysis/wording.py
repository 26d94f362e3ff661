"""Numbers and lists as a sentence has them."""

from __future__ import annotations

from collections.abc import Sequence


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_of(size: float) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >= 1 << shift:
            return f"{size / (1 << shift):,.1f}".removesuffix(".0") + f" {unit}"
    return f"{size:,.0f} B"


def listed(items: Sequence[str], limit: int = 4) -> str:
    """Such as ``a, b and c``, or ``a, b and 3 more``."""
    items = list(dict.fromkeys(items))
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
