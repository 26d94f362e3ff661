"""Running ahead, sharing work, folding accumulations and skipping values change nothing that a user can see."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aicore_sim import launcher
from aicore_sim.checks.precedents import Precedents
from aicore_sim.checks.shadow import Shadow
from aicore_sim.lowering import elementwise, repeating
from aicore_sim.machine import live
from aicore_sim.programs.registry import OPERATORS


def timing(run):
    return [run.cycles, *(getattr(run.events, name).tolist() for name in ("core", "issue", "start", "end"))]


@settings(max_examples=12)
@given(
    st.sampled_from(sorted(OPERATORS)),
    st.tuples(st.integers(1, 24), st.integers(1, 900)),
    st.sampled_from(["910b1", "950pr"]),
    st.integers(1, 6),
)
def test_the_plain_path_gives_the_same_bytes_cycles_and_findings(name, shape, chip, cores):
    operator, options = OPERATORS[name], {"chip": chip, "cores": cores, "tile": 1024}
    x = operator.generate(shape)
    fast = operator.run(x, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(live, "_RUN_AHEAD", 0)
        patch.setattr(elementwise, "_FOLDS", {})
        patch.setattr(repeating, "_LONGEST", 0)
        patch.setattr(Precedents, "follow", lambda self, rows, _: self._order.follow(self.state(rows.core), rows))
        patch.setattr(Shadow, "_unsettle", lambda self, flow: self.settled.clear())
        plain = operator.run(x, **options)
    assert fast.findings == plain.findings
    assert all(
        np.array_equal(fast.outputs[key].view(np.uint8), plain.outputs[key].view(np.uint8)) for key in fast.outputs
    )
    for other in (plain, operator.run(x, values=False, **options), launcher.retime(fast)):
        assert timing(other) == timing(fast)
