"""Operators run from their folders: a generated project with two of them, and one in an operator library."""

import pickle
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim.frontends.ascendc import tools
from aicore_sim.testing import assert_clean

FOLDERS = Path(__file__).parent / "folders"
EXAMPLE = Path(__file__).parents[2] / "examples/add_rms_norm"
X = np.arange(16, dtype=np.float32)

scale = sim.load_op(FOLDERS / "project", name="ScaleCustom")
heads = sim.load_op(FOLDERS / "library/index/heads")


def test_a_generated_project_runs_with_its_own_tiling_and_shows_it():
    run = scale(X.reshape(2, 8), factor=0.1, offsets=[1, 2, -7], history=9)
    np.testing.assert_array_equal(run.outputs["values"], X.reshape(2, 8) * np.float32(0.1) - 4)
    fields = {"flag": 9, "span": {"length": 16}, "offsets": [1, 2, -7], "factor": 0.1}
    assert run.tiling == {"tiling_key": 0, "block_dim": 1, **fields}
    assert [tensor.name for tensor in run.tensors] == ["x", "values"]
    assert_clean(run)


def test_a_field_can_be_overridden():
    run = scale(X, factor=2, tiling={"factor": 3, "offsets[2]": 10})
    np.testing.assert_array_equal(run.outputs["values"], X * 3 + 11)
    assert (run.tiling["factor"], run.tiling["offsets"]) == (3, [1, 0, 10])
    with pytest.raises(ValueError, match=r"the tiling has no field 'rows'; it has .*flag, span, offsets, factor"):
        scale(X, factor=2, tiling={"rows": 3})
    with pytest.raises(ValueError, match="uint8_t, which cannot hold 256"):
        scale(X, factor=2, tiling={"flag": 256})


@pytest.mark.filterwarnings("ignore::aicore_sim.KernelWarning")
def test_bytes_of_an_output_that_we_allocated_and_nothing_wrote_are_a_finding():
    run = scale(X, factor=2, tiling={"span": {"length": 8}})
    assert [finding.severity in ("warning", "error") and "values" in str(finding) for finding in run.findings] == [True]


def test_an_output_may_be_passed_in_and_its_name_still_serves_the_launch_option():
    out = np.zeros(16, np.float32)
    assert scale(X, values=out, factor=2).outputs["values"] is out
    np.testing.assert_array_equal(out, X * 2 + 1)
    assert not scale(X, values=False, factor=2).outputs


@pytest.mark.parametrize(
    ("args", "keywords", "error", "message"),
    [
        ((X,), {}, TypeError, "ScaleCustom needs the attribute factor, of type float"),
        ((), {"factor": 1}, TypeError, "ScaleCustom needs the input x: float32"),
        ((X,), {"factor": "1"}, TypeError, "the attribute factor is of type float, not '1'"),
        ((X,), {"facter": 1}, TypeError, "no input, output or attribute 'facter'; did you mean factor?"),
        ((X.astype(np.float16),), {"factor": 1}, TypeError, "does not take float16 for x: float32"),
        ((X,), {"factor": 1, "chip": "950pr"}, ValueError, "defined for ascend910b, and not for 950pr: choose chip="),
        ((X.repeat(8),), {"factor": 1}, ValueError, r"scale_custom.cpp:10: the tiling of ScaleCustom failed"),
        ((X[:8],), {"factor": 1, "fault": "divide"}, RuntimeError, r"scale_custom.cpp:8: the tiling of .* zero"),
        ((X,), {"factor": 1, "fault": "spin"}, RuntimeError, r"the tiling of ScaleCustom did not finish in 1 s"),
        ((X,), {"factor": 1, "tiling": {"block_dim": 0}}, ValueError, "asks for 0 blocks"),
    ],
)
def test_a_bad_call_names_its_cause(args, keywords, error, message, monkeypatch):
    monkeypatch.setenv("AICORE_SIM_HANG_SECONDS", "0.3" if keywords.get("fault") == "spin" else "10")
    with pytest.raises(error, match=message):
        scale(*args, **keywords)


def test_a_project_of_several_operators_needs_a_name(tmp_path):
    with pytest.raises(ValueError, match="holds several operators: choose one of Positives, ScaleCustom"):
        sim.load_op(FOLDERS / "project")(X)
    with pytest.raises(ValueError, match="is not an operator folder"):
        sim.load_op(tmp_path)(X)
    with pytest.raises(ValueError, match="no such folder"):
        sim.load_op(tmp_path / "absent")


@pytest.mark.parametrize(("word", "rank"), [("uint64_t", 0x80000001), ("uint64_t", 1), ("uint32_t", 1)])
def test_an_output_with_no_inference_is_passed_in_and_a_kernel_may_decide_a_shape(word, rank):
    positives = sim.load_op(FOLDERS / "project", defines={"SHAPE_WORD": word, "SHAPE_RANK": rank}, name="positives")
    x = np.array([3, -1, 0, 4], np.int32)
    with pytest.raises(TypeError, match="has no shape inference: pass an array as total="):
        positives(x)
    run = positives(x, total=np.zeros(1, np.int32))
    assert {name: array.tolist() for name, array in run.outputs.items()} == {"y": [3, 4], "total": [107]}
    assert run.tiling["length"] == 4


def test_a_library_operator_takes_dynamic_optional_and_value_dependent_inputs():
    run = heads([X, X[::-1].copy()], X[:8] * 100, [8], scale=16)
    np.testing.assert_array_equal(run.outputs["y"], [X[:8] * 116, X[:7:-1] * 16 + X[:8] * 100])
    softmax = run.tiling.pop("softmax")  # which the library's host function has filled
    assert (softmax["srcM"], softmax["srcK"], softmax["srcSize"]) == (2, 8, 16)
    assert run.tiling == {
        "tiling_key": 0 | 3 << 8 | 1 << 12,  # float, the fourth of the scales, and a bias
        "block_dim": 2,
        "template_arguments": {"T": "float", "SCALE": "16", "HAS_BIAS": "1"},
        "count": 8,
        "ubBytes": 196352,
    }
    assert run.options["auto_sync"]
    assert_clean(run)


def test_arch_3510_gets_its_own_kernel_sizes_and_build_options_and_torch_tensors_serve():
    torch = pytest.importorskip("torch")
    run = pickle.loads(pickle.dumps(heads))([torch.arange(16, dtype=torch.int32)], size=8, scale=2, chip="ascend950")
    assert run.outputs["y[0]"].tolist() == list(range(0, -16, -2))
    assert (run.tiling["ubBytes"], run.options["auto_sync"]) == (253952, False)
    assert any("as in the operator's own build" in note for note in run.notes)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"size": [72]}, r"the tiling of Heads failed:\n  \S*heads_tiling.cpp:19: size 72 is too large"),
        ({"size": [8], "scale": 3}, "stands for T = float, SCALE = 3, HAS_BIAS = 0, which .*ASCENDC_TPL_SEL does not"),
        ({"size": [8], "scale": 4}, r"heads_tiling.cpp:29: ASCENDC_TPL_ARGS_DECL does not list SCALE = 4"),
    ],
)
def test_a_refused_tiling_gives_the_operators_own_message_and_line(keywords, message):
    with pytest.raises(ValueError, match=message):
        heads([X], **keywords)


def test_types_that_do_not_go_together_are_refused_with_those_that_do():
    with pytest.raises(TypeError, match=r"For \(x, bias, size\) it takes \(float32, float32, int64\); \(int32, int32"):
        heads([X], X.astype(np.int32), [8])


def test_an_edit_is_seen_at_the_next_call_and_a_missing_header_says_where_it_comes_from(tmp_path):
    folder = shutil.copytree(FOLDERS / "project", tmp_path / "project")
    host = folder / "op_host/scale_custom.cpp"
    op = sim.load_op(folder, name="ScaleCustom", defines={"NAME": "gain"})
    host.write_text(host.read_text().replace('"factor"', '"gain"'), encoding="utf-16")
    assert "gain: float; required" in str(op.definition())
    host.write_text('#include "atvoss/util/dag.h"\nOP_ADD(ScaleCustom)\n')
    with pytest.raises(ValueError, match=r"(?s)scale_custom.cpp:1: .*atvoss/util/dag.h.*opbase.*include_dirs="):
        op.definition()


def test_the_example_matches_its_reference_and_a_new_shape_compiles_nothing(monkeypatch):
    op, reference = sim.load_op(EXAMPLE), runpy.run_path(EXAMPLE / "reference.py")["add_rms_norm"]
    for shape, cores in (((3, 100), 3), ((50, 33), 25)):
        inputs = [np.random.default_rng(n).normal(size=shape[n // 2 :]).astype(np.float16) for n in range(3)]
        run = op(*inputs, epsilon=0.5, chip="Ascend910B4")
        for name, expected in reference(*inputs, 0.5).items():
            np.testing.assert_allclose(run.outputs[name], expected, rtol=2e-3, atol=1e-5)
        assert run.cores == cores
        assert_clean(run)
        monkeypatch.setattr(
            tools, "find", lambda tool, find=tools.find: pytest.fail("g++") if tool == "g++" else find(tool)
        )
    assert op(*inputs, chip="Ascend910B4", cores=10).tiling["rowsPerCore"] == 5
