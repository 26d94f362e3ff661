"""``aicore-sim chips``."""

from __future__ import annotations

from typing import Annotated

import typer

from aicore_sim.cli.common import Json, print_json


def chips(
    name: Annotated[
        str | None, typer.Argument(metavar="[CHIP]", help="A chip or a TOML file. By default, all.")
    ] = None,
    json: Json = False,
) -> None:
    """Show each chip parameter with its unit, status and source."""
    import msgspec

    from aicore_sim.chips import DEFAULT_CHIP, chip_names, load_chip

    names = [name] if name is not None else sorted(chip_names(), key=lambda each: bool(load_chip(each).operators))
    loaded = [load_chip(each) for each in names]
    if json:
        print_json({"chips": msgspec.to_builtins(loaded)})
        return
    default = load_chip(DEFAULT_CHIP)
    for chip in loaded:
        print(f"{chip.name}: {chip.description}\n  arch {chip.npu_arch}, {chip.cores} cores, {chip.clock_mhz:g} MHz")
        if chip.operators:
            print(f"  runs only {', '.join(chip.operators)}")
        if not chip.calibrated:
            print("  its timing is uncalibrated")
        shown = chip.parameters
        if name is None and chip is not default and chip.arch == default.arch:
            shown = {key: each for key, each in shown.items() if each != default.parameters.get(key)}
            print(f"  as {default.name}{', except for' * bool(shown)}")
        width = max(map(len, shown), default=0)
        for key, each in shown.items():
            note = f" ({each.note})" * bool(each.note)
            print(f"  {key:{width}}  {each.value:>10.10g} {each.unit:13} {each.status:10} {each.source}{note}")
        print()
