"""A chip: named numbers, each with its unit, status and source."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping
from typing import Literal

import msgspec

Status = Literal["documented", "measured", "fitted", "assumed"]

# Far above any real part; they stop a typing slip from exhausting the host's memory.
_LIMITS = {"core.count": 1024, "ub.size": 1 << 24, "banks.groups": 256, "banks.per_group": 256}
_WHOLE_NUMBERS = ("core.count", "ub.size", "ub.reserved", "scalar.queue_depth", "sync.event_ids")
# A rate or a size of zero would divide by zero or never finish. A delay of zero is a fair question.
_MAY_BE_ZERO = ("cycles", "ns", "us", "ratio", "B/burst", "cycles/burst", "cycles/core", "ns/core")


class Parameter(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    value: float
    unit: str
    status: Status
    source: str
    note: str = ""


class Chip(msgspec.Struct, frozen=True, eq=False):
    """Read a parameter as ``chip["section.name"]``. Chips compare and hash by identity, so they key caches."""

    name: str
    arch: str  # the instruction set: "2201" or "3510"
    npu_arch: str  # the vendor's architecture number, which picks operator dispatch
    description: str
    parameters: dict[str, Parameter]
    operators: tuple[str, ...] = ()  # when not empty, the only operators that this chip runs
    calibrated: bool = True

    def __getitem__(self, name: str) -> float:
        return self.parameters[name].value

    def __contains__(self, name: str) -> bool:
        return name in self.parameters

    def __repr__(self) -> str:
        return f"Chip({self.name!r}, arch={self.arch!r}, cores={self.cores})"

    @property
    def cores(self) -> int:
        return int(self["core.count"])

    @property
    def clock_mhz(self) -> float:
        return self["core.clock"]

    @property
    def ub_size(self) -> int:
        return int(self["ub.size"])

    @property
    def ub_reserved(self) -> int:
        """Bytes at the top of the unified buffer that library calls use as scratch."""
        return int(self["ub.reserved"])

    def replace(self, changes: Mapping[str, float]) -> Chip:
        """A copy with some parameters changed. They count as assumed."""
        parameters = dict(self.parameters)
        for name, value in changes.items():
            self.check_value(name, value)
            parameters[name] = Parameter(float(value), parameters[name].unit, "assumed", "set by the user")
        changed = msgspec.structs.replace(self, parameters=parameters)
        changed.check_consistent()
        return changed

    def check_value(self, name: str, value: object) -> None:
        """Raise ValueError unless this chip has the parameter and the value makes sense for it."""
        if name not in self.parameters:
            close = difflib.get_close_matches(name, self.parameters, n=3)
            hint = f"did you mean {', '.join(close)}?" if close else f"`aicore-sim chips {self.name}` lists them"
            raise ValueError(f"chip {self.name} has no parameter {name!r}; {hint}")
        if isinstance(value, bool | str) or not hasattr(value, "__float__"):
            raise ValueError(f"{name} must be a number, not {value!r}")
        number, old = float(value), self.parameters[name]
        zero_allowed = old.value == 0 or old.unit in _MAY_BE_ZERO or name == "ub.reserved"
        if not math.isfinite(number) or number < 0 or (number == 0 and not zero_allowed):
            raise ValueError(f"{name} must be {'zero or more' if zero_allowed else 'above zero'}, not {value}")
        if (name in _WHOLE_NUMBERS or old.unit == "count") and number != int(number):
            raise ValueError(f"{name} must be a whole number, not {value}")
        if number > _LIMITS.get(name, 1e12):
            raise ValueError(f"{name} is {value}; the limit is {_LIMITS.get(name, 1e12):,.0f}")

    def check_consistent(self) -> None:
        if self.ub_size % 32 or self.ub_reserved >= self.ub_size:
            raise ValueError(
                f"ub.size ({self.ub_size}) must be a multiple of 32 above ub.reserved ({self.ub_reserved})"
            )
