"""A list whose items are filled in when it is first used."""

from __future__ import annotations

from collections import UserList
from collections.abc import Callable
from typing import Any, TypeVar, cast

Item = TypeVar("Item")


class LazyList(UserList[Any]):
    @classmethod
    def of(cls, items: list[Item], fill: Callable[[], None]) -> list[Item]:
        """``fill`` completes ``items`` in place."""
        lazy = cls.__new__(cls)
        vars(lazy)["_pending"] = items, fill
        return cast(list[Item], lazy)

    def __getattr__(self, name: str) -> Any:
        if name != "data":
            raise AttributeError(name)
        self.data, fill = vars(self).pop("_pending")
        fill()
        return self.data

    def __iter__(self) -> Any:
        return iter(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.data,)
