"""Which code a row comes from, how long it may take, and which rows compete."""

import importlib
import os
import sqlite3
import sys
import threading
import time

import numpy as np
import pytest

from aicore_sim import asc, launch, programs
from aicore_sim.sweep import sweep

SERIAL = {"workers": 1, "progress": False}
CASE = """
import numpy as np
import sizes
from aicore_sim import programs

def case(tile):
    programs.abs_extend(np.ones(sizes.LENGTH, "f4"), tile=tile, cores=1)
"""


def instructions(length, tile=64):
    return programs.abs_extend(np.ones(length, "f4"), tile=tile, cores=1).instructions


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "cases.py").write_text(CASE)
    (tmp_path / "sizes.py").write_text("LENGTH = 256")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("cases", "sizes"):
        sys.modules.pop(name, None)


def edit(project):
    """The same size and time stamp, which the bytecode cache takes for no change."""
    before = (project / "sizes.py").stat()
    (project / "sizes.py").write_text("LENGTH = 512")
    os.utime(project / "sizes.py", ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_module_that_is_edited_between_two_sweeps_is_imported_again(project):
    def again():
        table = sweep(f"{project / 'cases.py'}:case", {"tile": 64}, out=project / "out", **SERIAL)
        return table.instructions[0], table.attrs["reused"]

    held = importlib.import_module("sizes")
    assert [again(), again()] == [(instructions(256), 0), (instructions(256), 1)]
    edit(project)
    assert [again(), again()] == [(instructions(512), 0), (instructions(512), 1)]
    assert sys.modules["sizes"] is held


def test_a_function_that_still_holds_old_code_stores_no_row_for_the_new(project):
    case = importlib.import_module("cases").case
    edit(project)
    assert sweep(case, {"tile": 64}, out=project / "out", **SERIAL).instructions[0] == instructions(256)
    sys.modules["sizes"].LENGTH = 512  # as in a later process
    assert sweep(case, {"tile": 64}, out=project / "out", **SERIAL).instructions[0] == instructions(512)


def test_an_edit_during_a_sweep_spoils_no_row(project):
    editing = f"    if tile == 64:\n        open({str(project / 'sizes.py')!r}, 'w').write('LENGTH = 512')\n"
    (project / "cases.py").write_text(CASE + editing)
    first, second = (
        sweep(f"{project / 'cases.py'}:case", {"tile": [32, 64, 128]}, out=project / "out", **SERIAL) for _ in range(2)
    )
    assert first.instructions.tolist() == [instructions(256, 32), instructions(256), instructions(512, 128)]
    assert second.instructions.tolist() == [instructions(512, tile) for tile in (32, 64, 128)]


def test_a_dask_worker_does_not_keep_an_old_import(project):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    case, found = importlib.import_module("cases").case, []
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        for _ in range(2):
            table = sweep(case, {"tile": 64}, out=project / "out", scheduler=cluster.scheduler_address, progress=False)
            found.append(table.instructions[0])
            edit(project)
    assert found == [instructions(256), instructions(512)]


def test_a_row_has_a_time_limit_and_is_not_stored(tmp_path):
    def case(tile):
        while tile == 128:
            time.sleep(0.01)
        instructions(256, tile)

    instructions(256)  # the imports take their time here
    for reused in (0, 1):
        table = sweep(case, {"tile": [128, 64]}, out=tmp_path, timeout=1, **SERIAL)
        assert (table.status.tolist(), table.attrs["reused"]) == (["failed", "ok"], reused)
        assert "limit of 1 s" in table.reason[0]


def test_a_launch_from_a_thread_belongs_to_its_row():
    def case():
        thread = threading.Thread(target=launch, args=(asc.jit(lambda: asc.scalar_cycles(100)),))
        thread.start()
        thread.join()

    table = sweep(case, {"core.clock": [1000, 2000]}, **SERIAL)
    assert table.time_us.tolist() == pytest.approx([table.cycles[0] / 1000, table.cycles[1] / 2000])


def test_each_shape_has_its_own_best():
    def case(length, tile):
        instructions(length, tile)

    grid = {"length": [4096, 8192], "tile": [64, 1024]}
    table = sweep(case, grid, **SERIAL)
    assert table[table.best][["length", "tile"]].to_numpy().tolist() == [[4096, 1024], [8192, 1024]]
    assert sweep(case, grid, per=[], **SERIAL).best.tolist() == [False, True, False, False]


def test_a_full_store_is_an_error_that_keeps_its_rows(tmp_path, monkeypatch):
    def connect(*args, **keywords):
        database = real(*args, **keywords)
        database.execute("PRAGMA max_page_count = 1")  # no more than it has
        return database

    real, grid = sqlite3.connect, {"name": ["a" * 9000, "b" * 9000]}
    case = lambda name: instructions(64)  # noqa: E731
    sweep(case, {"name": "a" * 9000}, out=tmp_path, **SERIAL)
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="disk is full"):
        patch.setattr(sqlite3, "connect", connect)
        sweep(case, grid, out=tmp_path, **SERIAL)
    assert sweep(case, grid, out=tmp_path, **SERIAL).attrs["reused"] == 1
