import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from aicore_sim.frontends.notation import parse_shape
from aicore_sim.frontends.tensor_files import read_tensor

EXAMPLES = Path(__file__).parents[2] / "examples"
X = np.random.default_rng(0).uniform(-0.9, 0.9, (3, 50)).astype(np.float32)


def test_an_operator_is_checked_timed_and_written(command, tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray(X.astype(">f4")))
    done = command("run", "logsoftmax", "--input", "x.npy", "--plot", "t.png")
    assert done.returncode == 0
    assert all(word in done.stdout for word in ("cycles", "MTE2", "base 10"))
    expected = np.log10(np.exp(X) / np.exp(X).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(np.load(tmp_path / "out" / "y.npy"), expected, rtol=1e-5)
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_raw_input_gives_raw_output_and_is_never_overwritten(command, tmp_path):
    X.tofile(tmp_path / "y.bin")
    arguments = "run", "argmax", "--input", "y.bin", "--dtype", "f32", "--shape", "3x50", "--dim", "-2"
    assert json.loads(command(*arguments, "--json").stdout)["reference"]["ok"]
    np.testing.assert_array_equal(np.fromfile(tmp_path / "out" / "y.bin", np.int32), X.argmax(axis=0))
    assert command(*arguments, "--out", ".").returncode == 2
    assert (tmp_path / "y.bin").read_bytes() == X.tobytes()


def test_a_scripts_findings_are_json_and_its_prints_are_not(command, tmp_path):
    source = (EXAMPLES / "add.py").read_text().replace("    check()", "    print('hello')\n    check(1024, 2, 100)")
    (tmp_path / "add.py").write_text(source)
    done = command("run", "add.py", "--json", "--chip", "950pr")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["runs"][0]["chip"]) == (1, False, "950pr")
    assert "hello" in done.stderr
    assert report["findings"][0]["locations"][0][0].endswith("add.py")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("run", "atan"), "did you mean atanh"),
        (("run", "atanh", "--dtype", "int8"), "int8"),
        (("run", "atanh", "--shape", "3x-1"), "not a shape"),
        (("run", "atanh", "--chip", "999"), "910b1"),
        (("run", "atanh", "--tile", "1000000"), "tile"),
        (("run", "atanh", "--beta", "2"), "--beta does not apply"),
        (("run", "softmax", "--axis", "5"), "axis"),
        (("run", "atanh", "--input", "absent.npy"), "absent.npy"),
        (("sweep", "atanh", "tiles=1,2"), "no axis 'tiles'"),
    ],
)
def test_bad_input_gets_one_message_and_no_file(command, tmp_path, arguments, words):
    done = command(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr
    assert not list(tmp_path.iterdir())


def test_chips_shows_sources(command):
    assert "uncalibrated" in command("chips").stdout
    (chip,) = json.loads(command("chips", "950pr", "--json").stdout)["chips"]
    assert chip["parameters"]["core.count"]["value"] == 64
    assert "asc-devkit" in chip["parameters"]["core.count"]["source"]


def test_bfloat16_survives_numpy_save(tmp_path):
    values = X.astype(ml_dtypes.bfloat16)
    np.save(tmp_path / "void.npy", np.asfortranarray(values))
    np.save(tmp_path / "bits.npy", values.view(np.uint16).astype(">u2"))
    for read in (read_tensor(tmp_path / "void.npy", None, None), read_tensor(tmp_path / "bits.npy", None, "bfloat16")):
        assert read.dtype == values.dtype
        assert read.tobytes() == values.tobytes()


def test_objects_and_damaged_files_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(ValueError, match="never unpickled"):
        read_tensor(tmp_path / "objects.npy", None, None)
    np.save(tmp_path / "cut.npy", X)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-9])
    with pytest.raises(ValueError, match="damaged"):
        read_tensor(tmp_path / "cut.npy", None, None)


@pytest.mark.parametrize("text", ["64x128", "64,128", "(64, 128)", "64 X 128"])
def test_ways_to_write_a_shape(text):
    assert parse_shape(text) == (64, 128)
