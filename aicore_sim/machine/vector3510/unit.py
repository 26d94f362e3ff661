"""The vector unit of one chip: its sizes, and the timing of each class of hardware instruction."""

from __future__ import annotations

import functools
from typing import Final, NamedTuple

from aicore_sim.chips import Chip, Parameter

# Where an instruction executes. Every compute port has one unit of each of the first three kinds.
ALU: Final = 0
SPECIAL: Final = 1  # exp, ln, sqrt and div
CROSS_LANE: Final = 2  # reductions and shuffles, which only the first port takes
LOAD: Final = 3
STORE: Final = 4
BARRIER: Final = 5

_UNITS = {
    SPECIAL: "exp exp_half exp_sub ln ln_half div div_half",
    CROSS_LANE: "reduce_sum reduce_sum_half reduce_sum_integer reduce_max reduce_max_half block_max block_max_half "
    "block_sum pair_sum broadcast shuffle permute squeeze histogram mask_shuffle",
    LOAD: "load gather",
    STORE: "store scatter",
}
_UNIT_OF = {name: unit for unit, names in _UNITS.items() for name in names.split()}
_BYPASSED = ("add", "mul", "select")
# Far above any real part. The scheduler's own time and memory grow with these.
_LIMITS = {"vf.compute_ports": 64, "banks.": 64, "vf_latency.": 1000, "vf_interval.": 1000, "vf_emulation.": 1000}


class TimingClass(NamedTuple):
    """A class of hardware instructions that share their timing."""

    name: str
    unit: int
    latency: int  # from issue until complete
    interval: int  # from issue until its unit takes another
    lead: int  # how long before an operand is complete it may issue
    bypass: int  # more lead, when the operand's producer has it too
    assumed: bool


class VectorUnit:
    """The chip's parameters as whole numbers, checked once."""

    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.startup = round(chip["vf.startup"])
        self.drain = round(chip["vf.drain"])
        self.overlap = min(round(chip["vf.overlap"]), self.startup + self.drain)
        self.dispatch_width = int(chip["vf.dispatch_width"])
        self.ports = int(chip["vf.compute_ports"])
        self.compute_queue = int(chip["vf.compute_queue"])
        self.memory_queue = int(chip["vf.memory_queue"])
        self.registers = int(chip["vf.registers"])
        self.physical_registers = int(chip["vf.physical_registers"])
        self.register_release = round(chip["vf.register_release"])
        self.loop_setup = chip["vf.loop_setup"]
        self.bank_groups = int(chip["banks.groups"])
        self.banks = self.bank_groups * int(chip["banks.per_group"])
        if not 8 <= self.registers < self.physical_registers:
            raise ValueError(
                f"vf.registers ({self.registers}) must be at least 8, "
                f"and below vf.physical_registers ({self.physical_registers})"
            )
        for prefix, limit in _LIMITS.items():
            for name, parameter in chip.parameters.items():
                if name.startswith(prefix) and parameter.value > limit:
                    raise ValueError(f"{name} is {parameter.value:g}; the limit is {limit}")
        names = [name.removeprefix("vf_latency.") for name in chip.parameters if name.startswith("vf_latency.")]
        self.operations = {name: self._operation(name) for name in names}
        # A barrier is complete when the accesses behind it, with their usual lead, may issue.
        wait = round(chip["vf.memory_barrier"] + chip["vf.store_forwarding"])
        self.operations["barrier"] = TimingClass("barrier", BARRIER, wait, 1, 0, 0, False)

    def _operation(self, name: str) -> TimingClass:
        chip, unit = self.chip, _UNIT_OF.get(name, ALU)
        latency = chip.parameters[f"vf_latency.{name}"]
        interval = 1 if name in ("load", "store") else chip[f"vf_interval.{name}"]
        lead = chip["vf.forwarding" if unit < LOAD else "vf.store_forwarding"]
        bypass = chip["vf.bypass"] if name in _BYPASSED else 0
        return TimingClass(
            name,
            unit,
            max(round(latency.value), 1),
            max(round(interval), 1),
            round(lead),
            round(bypass),
            latency.status == "assumed",
        )


@functools.lru_cache(maxsize=32)
def vector_unit(chip: Chip) -> VectorUnit:
    """Chips that differ only outside the vector pipe share a unit, and so the schedules that are cached by unit."""
    return _unit_of(tuple(entry for entry in chip.parameters.items() if entry[0].startswith(("vf", "banks."))))


@functools.lru_cache(maxsize=32)
def _unit_of(parameters: tuple[tuple[str, Parameter], ...]) -> VectorUnit:
    return VectorUnit(Chip("vector unit", "3510", "3510", "", dict(parameters)))
