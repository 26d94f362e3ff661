"""Chips are data: one TOML file each, and their loader."""

from aicore_sim.chips.chip import Chip, Parameter
from aicore_sim.chips.loader import DEFAULT_CHIP, chip_names, load_chip, restore_chip

__all__ = ["DEFAULT_CHIP", "Chip", "Parameter", "chip_names", "load_chip", "restore_chip"]
