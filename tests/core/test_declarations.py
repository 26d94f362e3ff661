"""What every declaration promises: help, types for mypy, and one place to add an instruction."""

import ast
import graphlib
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aicore_sim import asc
from aicore_sim.calls.declare import forms_of
from aicore_sim.calls.families import Binary
from aicore_sim.frontends.ascendc import table

ROOT = Path(__file__).parents[2]


def public_items():
    for module in (asc, asc.reg, asc.adv):
        for name in getattr(module, "__all__", None) or dir(module):
            item = getattr(module, name)
            if name[0] != "_" and getattr(item, "__module__", "").startswith("aicore_sim") and callable(item):
                yield f"{module.__name__}.{name}", item


def test_help_says_what_each_public_name_does_and_takes():
    silent, vague = [], []
    for name, item in public_items():
        text = vars(item).get("__doc__") if isinstance(item, type) else item.__doc__
        if not text or text.startswith(("Form:", "Ascend C:", f"{item.__name__}(", "An enumeration")):
            silent.append(name)
        elif inspect.isfunction(item) and not text.startswith("Not modelled"):
            kinds = [each.kind for each in inspect.signature(item).parameters.values()]
            if kinds[:1] == [inspect.Parameter.VAR_POSITIONAL] and "Form:" not in text and "``(" not in text:
                vague.append(name)
    assert (silent, vague) == ([], [])


def source_files():
    for folder, package in (("aicore_sim", ()), ("analysis", ("aicore_sim",)), ("programs", ("aicore_sim",))):
        for path in (ROOT / folder).rglob("*.py"):
            yield ".".join((*package, *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"), path


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions, and those for type checking alone, count too."""
    files = dict(source_files())
    graph = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{each.name}" for each in node.names)
                graph[module] |= {name if name in files else node.module for name in names}
            elif isinstance(node, ast.Import):
                graph[module] |= {each.name for each in node.names}
    try:
        graphlib.TopologicalSorter({module: used - {module} for module, used in graph.items()}).prepare()
    except graphlib.CycleError as circle:
        pytest.fail(" <- ".join(circle.args[1]))


def test_a_call_without_an_operand_fits_none_of_its_typed_forms():
    """These stubs are what mypy holds a caller to."""
    forms = [inspect.signature(form) for form in forms_of(Binary)]
    forms[0].bind("self", "dst", "src0", "src1", 64)
    for form in forms:
        with pytest.raises(TypeError, match="missing a required argument"):
            form.bind("self", "dst", "src0", 64)


def test_every_declaration_can_be_written_in_cpp():
    """Overloads are written only when a source names them, so a faulty annotation would otherwise wait for a user."""
    text = table.generate({*table.names(), "Reg"})[1]
    assert [name for name in ("Add", "DataCopyPad", "LoadAlign", "SoftMax", "asc_add") if f" {name}(" not in text] == []


NEW_INSTRUCTION = """
import sys, warnings
import numpy as np
import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.calls.families import binary
from aicore_sim.frontends import supported_calls
from aicore_sim.isa import elementwise
from aicore_sim.isa.dtypes import FLOATS
from aicore_sim.lowering.legality import Takes

MIDPOINT = elementwise._row("midpoint", 2, lambda a, b: (a + b) / 2, FLOATS, "divide", "add div")
asc.midpoint = binary("midpoint", "Midpoint", MIDPOINT, "``(src0 + src1) / 2``.", Takes({asc.float32}, FLOATS))

@asc.jit
def in_python(x):
    remote, tile = asc.GlobalTensor(), asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 128)
    remote.set_global_buffer(x)
    asc.data_copy(tile, remote, 128)
    asc.midpoint(tile, tile, tile[64], 64)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(remote, tile, 64)

warnings.simplefilter("ignore")
for chip in ("910b1", "950pr"):
    for kernel in (in_python, sim.load(sys.argv[1], "k")):
        x = np.arange(128, dtype=np.float32)
        run = sim.launch(kernel, x, chip=chip)
        row = [run.templates[each].op for each in run.events.instruction].index("midpoint")
        cycles = run.events.end[row] - run.events.start[row]
        print(chip, (x[:64] == np.arange(32, 96)).all(), cycles > 20, *(each.code for each in run.errors))
print(*(line for line in supported_calls.page().splitlines() if "`Midpoint`" in line))
"""
NEW_IN_CPP = """
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void k(__gm__ float* x) {
    GlobalTensor<float> remote;
    remote.SetGlobalBuffer(x);
    LocalTensor<float> tile(TPosition::VECCALC, 0, 128);
    DataCopy(tile, remote, 128);
    Midpoint(tile, tile, tile[64], 64, 1, {});
    PipeBarrier<PIPE_ALL>();
    DataCopy(remote, tile, 64);
}"""


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_one_row_and_one_declaration_make_an_instruction_with_values_time_checks_and_docs(tmp_path, monkeypatch):
    """Both kernels leave out the flag after their load. It runs in its own process, as declarations are for good."""
    monkeypatch.setenv("AICORE_SIM_CACHE", str(tmp_path))
    script, source = tmp_path / "midpoint.py", tmp_path / "midpoint.cpp"
    script.write_text(NEW_INSTRUCTION)
    source.write_text(NEW_IN_CPP)
    done = subprocess.run([sys.executable, script, source], capture_output=True, text=True, check=False)
    assert done.stdout.splitlines() == [
        *["910b1 True True race"] * 2,
        *["950pr True True race"] * 2,
        "| `midpoint(dst, src0, src1, ...)` | `Midpoint` | `(src0 + src1) / 2`. | f32 | f16 f32 |",
    ], done.stderr
