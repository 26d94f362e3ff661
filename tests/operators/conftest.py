import shutil

import pytest


@pytest.fixture(scope="session")
def operator_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("operator-cache")


@pytest.fixture(autouse=True)
def compiler(operator_cache, monkeypatch):
    if shutil.which("g++") is None:
        pytest.skip("running an operator folder needs g++")
    monkeypatch.setenv("AICORE_SIM_CACHE", str(operator_cache))
