"""The constant functions that only arch 3510 has. The compiler folds a call away, so its statement reports it."""

from __future__ import annotations

from collections.abc import Iterator

from aicore_sim.frontends.ascendc.syntax import call_of, enclosing, whole_name
from aicore_sim.frontends.ascendc.text import Edit, Unit, inserted

_NAMES = ("GetUBSizeInBytes", "GetVecLen")


def edits(unit: Unit) -> Iterator[Edit]:
    syntax = unit.syntax
    for name in _NAMES:
        uses = syntax.tokens(name)
        is_redefined = not all(map(call_of, uses))
        for use in uses:
            is_ours = syntax.text(whole_name(use)) in (f"AscendC::{name}", *[name] * (not is_redefined))
            statement = enclosing(use, "declaration", "expression_statement", "return_statement")
            if is_ours and statement and statement.parent and statement.parent.type == "compound_statement":
                yield inserted(statement.start_byte, f'::aicore::only_on_3510("{name}"); ')
