import shutil
import textwrap

import pytest

import aicore_sim as sim


@pytest.fixture(scope="session")
def build_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("build-cache")


@pytest.fixture(autouse=True)
def compiler(build_cache, monkeypatch):
    if shutil.which("g++") is None:
        pytest.skip("running Ascend C needs g++")
    monkeypatch.setenv("AICORE_SIM_CACHE", str(build_cache))


@pytest.fixture
def source(tmp_path):
    """Write a source file. Its first line is the first line of the text, so tests can count lines."""

    def write(text, name="kernel.cpp"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write


@pytest.fixture
def kernel(source):
    """Load a kernel from its parameters and body. With no text before it, the body starts on line 3."""

    def load(parameters, body, before="", **options):
        head = f"using namespace AscendC;{textwrap.dedent(before)}\n__global__ __aicore__ void probe({parameters}) {{"
        return sim.load(source(f"{head}\n{textwrap.dedent(body).strip()}\n}}\n"), "probe", **options)

    return load
