import json
import os
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aicore_sim import programs
from aicore_sim.sweep import plot_sweep, sweep

ADD = Path(__file__).parents[2] / "examples" / "add.py"
SERIAL = {"workers": 1, "progress": False}


def small_run(tile):
    programs.abs_extend(np.ones(4096, "f4"), tile=tile)


def test_failures_are_rows_and_the_best_is_correct():
    table = sweep(f"{ADD}:check", {"length": [4096, 4100], "tile": [64, 512, 100, 65536]}, **SERIAL)
    assert table.status.tolist() == ["ok", "ok", "error", "error", "wrong", "wrong", "error", "error"]
    assert table.reason[2].startswith("truncated-copy at add.py:")
    assert table.reason[3].startswith("capacity")
    assert table.best.tolist() == [False, True] + [False] * 6
    assert "2 of 8" in plot_sweep(table).axes[0].get_title("left")


def test_an_operator_over_shapes_chips_and_chip_parameters():
    grid = {"shape": [(3, 500), 0], "dtype": ["float16", "int8"], "chip": "950pr", "core.clock": [1000, 2000]}
    table = sweep("atanh", grid, **SERIAL)
    assert table.status.tolist() == ["ok", "ok", "failed", "failed"] * 2
    assert table.time_us[1] < table.time_us[0]


def test_an_interrupted_sweep_resumes_without_repeating_a_row(tmp_path):
    log, stop = tmp_path / "log", tmp_path / "stop"

    def case(tile):
        if tile == 256 and stop.exists():
            raise KeyboardInterrupt
        with log.open("a") as file:
            print(tile, file=file)
        small_run(tile)

    stop.touch()
    with pytest.raises(KeyboardInterrupt):
        sweep(case, {"tile": [64, 128, 256, 512]}, out=tmp_path, **SERIAL)
    stop.unlink()
    table = sweep(case, {"tile": [64, 128, 256, 512]}, out=tmp_path, **SERIAL)
    assert log.read_text().split() == ["64", "128", "256", "512"]
    assert pd.read_csv(tmp_path / "results.csv").cycles.tolist() == table.cycles.tolist()


def test_a_changed_kernel_or_chip_is_run_again(tmp_path):
    kernel, chip = Path(shutil.copy(ADD, tmp_path)), tmp_path / "chip.toml"
    chip.write_text('extends = "910b1"')

    def again():
        return sweep(f"{kernel}:check", {"length": 4096, "chip": chip}, out=tmp_path / "out", **SERIAL)

    assert [again().attrs["reused"] for _ in range(2)] == [0, 1]
    chip.write_text('extends = "910b1"\ncore.clock = 900')
    assert again().attrs["reused"] == 0
    kernel.write_text(kernel.read_text().replace("asc.add(", "asc.sub("))
    assert again().status[0] == "wrong"


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is missing")
def test_a_program_is_swept_over_macros_and_follows_its_headers(tmp_path):
    (tmp_path / "limit.h").write_text("#define LIMIT 100\n")
    (tmp_path / "fill.asc").write_text(
        '#include "kernel_operator.h"\n#include "limit.h"\nusing namespace AscendC;\n'
        "__global__ __aicore__ void fill() { Duplicate(LocalTensor<float>(TPosition::VECCALC, 0, N), 0.f, N); }\n"
        "int main() { fill<<<1, nullptr, nullptr>>>(); return N > LIMIT; }\n"
    )
    assert sweep(tmp_path / "fill.asc", {"N": [64, 640]}, out=tmp_path, **SERIAL).status.tolist() == ["ok", "wrong"]
    (tmp_path / "limit.h").write_text("#define LIMIT 1000\n")
    assert sweep(tmp_path / "fill.asc", {"N": 640}, out=tmp_path, **SERIAL).status.tolist() == ["ok"]


def test_a_crash_in_a_local_worker_costs_one_row():
    def case(tile):
        if tile == 128:
            os._exit(9)
        programs.abs_extend(np.ones(4096, "f4"), tile=tile)

    assert sweep(case, {"tile": [64, 128, 256]}, workers=2, progress=False).status.tolist() == ["ok", "failed", "ok"]


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_table(tmp_path):
    distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
    killed, serial_pid = tmp_path / "killed", os.getpid()

    def case(tile):
        if tile == 320 and os.getpid() != serial_pid and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), 9)
        programs.abs_extend(np.ones(4096, "f4"), tile=tile)

    grid = {"tile": range(64, 640, 64)}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        table = sweep(case, grid, scheduler=cluster.scheduler_address, progress=False)
    assert killed.exists()
    assert set(table.status) == {"ok"}
    pd.testing.assert_frame_equal(table, sweep(case, grid, **SERIAL))


def test_text_stays_text_in_the_csv_and_the_chart(tmp_path):
    sweep(lambda name: small_run(64), {"name": ["=1+1", "$\\bad{$"]}, out=tmp_path, **SERIAL)
    assert pd.read_csv(tmp_path / "results.csv").name.tolist() == ["'=1+1", "$\\bad{$"]


def test_a_newer_or_damaged_store_is_left_alone(tmp_path):
    sweep("atanh", {"shape": 8}, out=tmp_path, **SERIAL)
    database = sqlite3.connect(tmp_path / "sweep.db")
    database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(ValueError, match="upgrade"):
        sweep("atanh", {"shape": 8}, out=tmp_path, **SERIAL)
    (tmp_path / "sweep.db").write_text("not a database" * 100)
    with pytest.raises(ValueError, match="cannot use"):
        sweep("atanh", {"shape": 8}, out=tmp_path, **SERIAL)
    assert (tmp_path / "sweep.db").read_text() == "not a database" * 100


def test_the_command_names_the_best(command):
    done = command("sweep", "atanh", "shape=64x512", "tile=64,2048", "cores=2", "--json")
    assert (done.returncode, json.loads(done.stdout)["best"]["tile"]) == (0, 2048)
