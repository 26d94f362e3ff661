import dataclasses
import zipfile
from pathlib import Path

import ml_dtypes
import msgspec
import numpy as np
import pandas as pd
import pytest

from aicore_sim import Run, analysis

TABLES = ("timeline", "stalls", "critical_path", "lines", "lanes", "traffic", "buffers")
# Written by release 0.1.0, and never to be made again: every later release must open it.
FORMAT_1 = Path(__file__).with_name("format1.run")
FORMAT_2 = Path(__file__).with_name("format2.run")


def test_a_loaded_run_is_the_same_run(any_run, tmp_path):
    any_run.save(tmp_path / "a.run")
    loaded = Run.load(tmp_path / "a.run")
    for name in ("name", "cycles", "task_us", "findings", "notes", "options", "complete", "sources", "costs"):
        assert getattr(loaded, name) == getattr(any_run, name)
    for table in TABLES:
        pd.testing.assert_frame_equal(getattr(analysis, table)(loaded), getattr(analysis, table)(any_run))
    if loaded.complete:
        assert analysis.what_if(loaded).cycles == any_run.cycles


def test_a_loaded_run_gets_the_same_verdict(example, tmp_path):
    example("scalar read").save(tmp_path / "a.run")
    assert analysis.verdict(Run.load(tmp_path / "a.run")) == analysis.verdict(example("scalar read"))


def test_outputs_keep_type_shape_and_value(example, tmp_path):
    outputs = {
        "../bf16": np.array([[1.5, np.nan]], ml_dtypes.bfloat16),
        "turned": np.arange(6, dtype=">i4").reshape(2, 3).T,
        "scalar": np.array(7, np.uint8),
        "none": np.zeros((0, 3), np.float16),
    }
    dataclasses.replace(example("empty"), outputs=outputs).save(tmp_path / "a.run")
    loaded = Run.load(tmp_path / "a.run").outputs
    assert list(loaded) == list(outputs)
    for name, array in outputs.items():
        assert (loaded[name].dtype.name, loaded[name].shape) == (array.dtype.name, array.shape)
        np.testing.assert_array_equal(loaded[name].astype(float), array.astype(float))


def test_format_1_still_opens():
    run = Run.load(FORMAT_1)
    assert (run.name, run.chip.name, run.cores) == ("tiled", "950pr", 2)
    np.testing.assert_array_equal(run.outputs["y"], np.full(512, 2, np.float32))
    assert analysis.traffic(run)["bytes"].sum() == 2 * 512 * 4
    assert analysis.instructions(run).set_index("op")["calls"]["muls"] == 8
    assert analysis.verdict(run).bound


def test_format_2_still_opens():
    run = Run.load(FORMAT_2)
    np.testing.assert_array_equal(run.outputs["y"], 2 * np.arange(128))
    assert (run.tiling, run.caches.tensors, [each.code for each in run.errors]) == ({"tile": 64}, ("x",), ["race"])
    loads = analysis.traffic(run).set_index("tensor")
    assert list(loads["stack"]["x"]) == [("double.py", 5), ("double.py", 14)]
    assert analysis.verdict(run).bound


def test_parameters_added_since_are_filled_in(example, tmp_path):
    run = example("queues")
    older = {name: value for name, value in run.chip.parameters.items() if name != "hbm.bandwidth"}
    dataclasses.replace(run, chip=msgspec.structs.replace(run.chip, parameters=older)).save(tmp_path / "a.run")
    assert analysis.what_if(Run.load(tmp_path / "a.run")).cycles == run.cycles


def rewritten(path, member, data):
    with zipfile.ZipFile(FORMAT_1) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, data(source.read(name)) if name == member else source.read(name))
    return path


@pytest.mark.parametrize(
    ("member", "data", "message"),
    [
        ("format.json", lambda old: old.replace(b"1", b"99"), "format 99.*upgrade"),
        ("format.json", lambda old: old.replace(b"aicore", b"other"), "not a saved run"),
        ("run.msgpack", lambda old: old[:-9], "damaged"),
        ("events/end", lambda old: old[:-8], "damaged.*wrong length"),
        ("events/site", lambda old: b"\x7f" * len(old), "damaged.*site"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, member, data, message):
    with pytest.raises(ValueError, match=rf"bad\.run .*{message}"):
        Run.load(rewritten(tmp_path / "bad.run", member, data))


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", x=np.zeros(2))
    (tmp_path / "empty").touch()
    for name in ("arrays.npz", "empty"):
        with pytest.raises(ValueError, match="not a saved run"):
            Run.load(tmp_path / name)


def test_damage_is_refused_or_harmless(tmp_path):
    data, whole, path = FORMAT_1.read_bytes(), Run.load(FORMAT_1), tmp_path / "bad.run"
    for place in np.random.default_rng(0).integers(2, len(data), 60):
        path.write_bytes(data[:place])
        with pytest.raises(ValueError, match="damaged"):
            Run.load(path)
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :])
        try:
            run = Run.load(path)
        except ValueError as error:
            assert "bad.run" in str(error)
        else:
            assert run.costs == whole.costs and np.array_equal(run.events.end, whole.events.end)


def test_a_failed_save_keeps_the_old_file(example, tmp_path):
    example("queues").save(tmp_path / "a.run")
    with pytest.raises(AttributeError):
        dataclasses.replace(example("empty"), events=dataclasses.replace(example("empty").events, end=None)).save(
            tmp_path / "a.run"
        )
    assert Run.load(tmp_path / "a.run").cycles == example("queues").cycles
    assert [file.name for file in tmp_path.iterdir()] == ["a.run"]
