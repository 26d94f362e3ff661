"""A chip: named numbers, each with its unit, status and source."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import Literal

import msgspec

from aicore_sim.chips.ranges import range_of

# "fitted" is by aicore_sim.accuracy.fit, and "peer-fitted" by the source, to data of its own.
Status = Literal["documented", "measured", "fitted", "peer-fitted", "assumed"]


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
    calibrated: bool = True  # its timing was fitted to measurements of this part
    derived_from: str = ""  # or else, the calibrated part whose timing it borrows
    soc: str = ""  # the vendor's name, such as Ascend910B1
    short_soc: str = ""  # and that of its family, such as Ascend910B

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

    @property
    def ub_usable(self) -> int:
        """The size of the unified buffer as the vendor's platform API tells it to a tiling."""
        return max(self.ub_size - int(self["ub.withheld"]), 0)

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
        number, unit = float(value), self.parameters[name].unit
        allowed = range_of(name, unit)
        if not allowed.least <= number <= allowed.most:
            fault = "within its limits" if number > 0 else "above zero" if allowed.least else "zero or more"
            raise ValueError(f"{name} must be {fault}, not {number:,.13g}: its range is {allowed} {unit}")
        if allowed.whole and number != int(number):
            raise ValueError(f"{name} must be a whole number, not {value}")

    def check_consistent(self) -> None:
        if self.ub_size % 32 or self.ub_reserved >= self.ub_size:
            raise ValueError(
                f"ub.size ({self.ub_size}) must be a multiple of 32 above ub.reserved ({self.ub_reserved})"
            )
