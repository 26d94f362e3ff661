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
    """Show each chip parameter with its unit, range, status and source."""
    import msgspec

    from aicore_sim.chips import chip_names, load_chip
    from aicore_sim.chips.loader import REFERENCE_CHIP
    from aicore_sim.chips.ranges import range_of

    names = [name] if name is not None else sorted(chip_names(), key=lambda each: bool(load_chip(each).operators))
    loaded = [load_chip(each) for each in names]
    if json:
        print_json({"chips": msgspec.to_builtins(loaded)})
        return
    for chip in loaded:
        print(f"{chip.name}: {chip.description}")
        print(f"  {chip.soc}, arch {chip.npu_arch}, {chip.cores} cores, {chip.clock_mhz:g} MHz")
        if chip.operators:
            print(f"  runs only {', '.join(chip.operators)}")
        print("  calibrated" if chip.calibrated else f"  uncalibrated: derived from {chip.derived_from}")
        shown, reference = chip.parameters, load_chip(REFERENCE_CHIP[chip.arch])
        if name is None and chip is not reference:
            shown = {key: each for key, each in shown.items() if each != reference.parameters.get(key)}
            print(f"  as {reference.name}{', except for' * bool(shown)}")
        width = max(map(len, shown), default=0)
        for key, each in shown.items():
            note = f" ({each.note})" * bool(each.note)
            value = f"{each.value:>10.10g} {each.unit:14} {f'[{range_of(key, each.unit)}]':26}"
            print(f"  {key:{width}}  {value} {each.status:10} {each.source}{note}")
        print()
