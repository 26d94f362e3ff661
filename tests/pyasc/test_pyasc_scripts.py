"""Scripts written for pyasc, run unchanged."""

import codecs
import importlib
import json
import sys
import types
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim.frontends.pyasc import run_script

KERNEL = """\
import sys
import numpy as np
import asc
import asc.lib.runtime as rt
from asc.language.core.dtype import KnownTypes
from asc.runtime import config

@asc.jit(kernel_type=config.KernelType.AIV_ONLY, always_compile=True)
def fill(y: asc.GlobalAddress, n: int, cores: asc.ConstExpr[int]):  # 注释
    out = asc.GlobalTensor()
    out.set_global_buffer(y + asc.get_block_idx() * (n / cores))
    tile = asc.LocalTensorAuto(y.dtype, n / cores)
    asc.duplicate(tile, -n // 3, n / cores)
    asc.data_copy(out, tile, count=n / cores)
"""
MAIN = """
if __name__ == "__main__":
    config.set_platform(config.Backend.Model, *map(config.Platform, sys.argv[1:]))
    y = np.zeros(32, KnownTypes.float32)
    fill[2, rt.current_stream()](y, 32, cores=2)
    assert (y == -10).all()
"""


@pytest.fixture
def script(tmp_path):
    def run(text, *argv, **options):
        path, runs = tmp_path / "我的 script.py", []
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return run_script(path, argv, runs.append, **options), runs

    return run


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("gbk"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("import sys", "# coding: latin-1\nimport sys # é").encode("latin-1", "replace"),
    ],
)
def test_a_script_runs_however_it_was_saved(script, encode):
    status, (run,) = script(encode(KERNEL + MAIN))
    assert (status, run.name, run.cores, run.findings) == (0, "fill", 2, [])
    assert any("asc.duplicate" in run.sources[file].split("\n")[line - 1] for file, line in run.sites)


@pytest.mark.parametrize(
    ("platform", "options", "chip", "stands_in"),
    [
        ("Ascend910B3", {}, "910b3", False),
        ("Ascend910B4", {}, "910b4", False),
        ("Ascend910B4-1", {}, "910b4", True),
        ("Ascend910B4", {"chip": "950pr"}, "950pr", False),
    ],
)
def test_the_platform_picks_the_chip_unless_the_command_does(script, platform, options, chip, stands_in):
    _, (run,) = script(KERNEL + MAIN, platform, **options)
    assert (run.chip.name, any("stands in" in note for note in run.notes)) == (chip, stands_in)


def test_a_real_installation_is_back_afterwards_even_after_a_failure(script, tmp_path, monkeypatch):
    (tmp_path / "site" / "asc").mkdir(parents=True)
    (tmp_path / "site" / "asc" / "__init__.py").write_text("REAL = True")
    (tmp_path / "my_kernels.py").write_text(KERNEL, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path / "site")
    real, before = importlib.import_module("asc"), (sys.argv, sys.path[:], sys.modules["__main__"])
    try:
        with pytest.raises(ZeroDivisionError):
            script("import asc, my_kernels\nassert not hasattr(asc, 'REAL')\n1 / 0")
        assert sys.modules["asc"] is real
        assert not {"asc.runtime", "my_kernels"} & set(sys.modules)
        assert (sys.argv, sys.path, sys.modules["__main__"]) == before
    finally:
        del sys.modules["asc"]


def test_launches_through_the_library_are_reported_too(script):
    text = KERNEL + "import aicore_sim as sim\nsim.launch(fill, np.zeros(8, 'f'), 8, 1)\nsys.exit(3)"
    status, runs = script(text, chip="950pr")
    assert (status, [run.chip.name for run in runs]) == (3, ["950pr"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("asc.jit(lambda: asc.mmad(1, 2))[1]()", "asc.mmad is unsupported: the cube unit"),
        ("asc.jit(lambda: asc.no_such_call())[1]()", "asc.no_such_call is unsupported"),
        ("asc.jit(lambda: asc.inline('int x;'))[1]()", "embeds C++"),
        ("def helper(tiling: asc.adv.TCubeTiling): pass\nasc.adv.TCubeTiling()", "TCubeTiling is unsupported"),
        ("import asc.lib.host as host\nhost.MultiCoreMatmulTiling()", "the cube unit"),
    ],
)
def test_what_is_not_modelled_is_refused_at_its_line(script, line, words):
    with pytest.raises(sim.KernelError) as caught:
        script(f"import asc\n{line}")
    (finding,) = caught.value.run.findings
    assert (finding.code, finding.locations[0][1]) == ("unsupported", 2 + line.count("\n"))
    assert words in finding.message


class Tensor:
    """The little of torch.Tensor that the simulator may rely on."""

    def __init__(self, array, device="cpu"):
        self.array, self.dtype, self.device = array, f"torch.{array.dtype}", types.SimpleNamespace(type=device)

    def detach(self):
        return self

    def view(self, dtype):
        return Tensor(self.array.view(dtype))

    def numpy(self):
        assert self.array.dtype != ml_dtypes.bfloat16, "torch cannot convert this type"
        return self.array


def test_cpu_tensors_are_updated_in_place(script, monkeypatch):
    tensor = Tensor(np.zeros(32, ml_dtypes.bfloat16))
    torch = types.SimpleNamespace(Tensor=Tensor, int16=np.int16, y=tensor)
    monkeypatch.setitem(sys.modules, "torch", torch)
    text = KERNEL + "import torch\nfill[2](torch.y, 32, 2)"
    script(text)
    assert (tensor.array == -10).all()
    tensor.device.type = "npu"
    with pytest.raises(ValueError, match="takes CPU tensors"):
        script(text)


def test_the_command_runs_a_script(command, tmp_path):
    (tmp_path / "fill.py").write_text(KERNEL + MAIN + "    print('from the script')\n", encoding="utf-8")
    done = command("run", "fill.py", "--json")
    assert done.returncode == 0
    assert "approximate" in json.dumps(json.loads(done.stdout))


def test_the_manuals_example_runs_clean(script):
    manual = (Path(__file__).parents[2] / "docs" / "pyasc.md").read_text(encoding="utf-8")
    status, (run,) = script(manual.split("```python\n")[1].split("```")[0])
    assert (status, run.cores, run.findings) == (0, 8, [])
