"""Each example in docs/checks.md earns the finding that it stands under."""

import re
import runpy
import shutil
import textwrap
from pathlib import Path

import pytest
from check_kit import launch, only, ramp, zeros

import aicore_sim as sim
from aicore_sim.testing import assert_clean

PAGE = (Path(__file__).parents[2] / "docs" / "checks.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"### `([a-z-]+)`(?:(?!\n###).)*?```python\n(.*?)```", PAGE, re.DOTALL))
OPENING = """
from check_kit import barrier, gm, ub
from aicore_sim import asc

MTE2_V, V_MTE3, S_MTE2 = asc.HardEvent.MTE2_V, asc.HardEvent.V_MTE3, asc.HardEvent.S_MTE2

def sync(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)

@asc.jit
def kernel(x, out):
    x, out, a, b = gm(x), gm(out), ub(0, 64), ub(512, 64)
    asc.data_copy(ub(0), x, 256)
    barrier("ALL")
"""


def test_assert_clean_can_excuse_every_code():
    codes = [*re.findall(r"### `([a-z-]+)`", PAGE), "crash", "order"]
    run = launch(sim.asc.jit(lambda: None))
    assert assert_clean(run, allow=codes) is run


def test_every_code_has_an_example():
    assert {*EXAMPLES, "wrap"} == set(re.findall(r"### `([a-z-]+)`", PAGE)) and len(EXAMPLES) >= 18


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_the_example_in_ascend_c(tmp_path):
    (body,) = re.findall(r"```cpp\n(.*?)```", PAGE, re.DOTALL)
    head = '#include "kernel_operator.h"\nusing namespace AscendC;\n__global__ __aicore__ void k(__gm__ float* data)'
    source = tmp_path / "k.cpp"
    source.write_text(f"{head} {{ GlobalTensor<float> x; x.SetGlobalBuffer(data);\n{body} }}", encoding="utf-8")
    only(launch(sim.load(source, "k"), ramp(8)), "wrap")


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_example_earns_its_code(code, tmp_path):
    script = tmp_path / "example.py"
    script.write_text(OPENING + textwrap.indent(EXAMPLES[code], "    "), encoding="utf-8")
    kernel = runpy.run_path(str(script))["kernel"]
    found = {f.code for f in launch(kernel, ramp(256), zeros(64), needless_sync=code == "needless-sync").findings}
    assert found - ({"flag"} if code == "deadlock" else set()) == {code}
