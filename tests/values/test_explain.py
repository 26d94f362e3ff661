import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from faulty_kernels import launch, mark, marks, remote, settle, tensor

import aicore_sim as sim
from aicore_sim import analysis, asc, programs


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
def test_an_element_is_followed_through_a_scalar_and_a_reduction_to_its_row(chip):
    run, x, y = launch(chip=chip)
    x_then, x[:] = x.copy(), 0  # the history does not rest on the user's arrays
    table = analysis.explain(run, "y", (6, 20))
    assert list(dict.fromkeys(marks(table))) == ["store", "scale", "read", "max", "abs", "load"]
    top = np.abs(x_then[6]).max()
    assert table.value.tolist()[:4] == pytest.approx([y[6, 20], y[6, 20], top, top])
    assert table.value.iloc[-1] == x_then[6, 20]
    assert (set(table.core), table.iteration[0], table.attrs["inputs"]) == ({1}, 2, "x[6, 0:160]")


def test_a_reduction_says_which_elements_it_missed():
    table = analysis.explain(launch("short")[0], "y", (5, -3))
    assert set(table.covers) == {"", "x[5, 0:128]"}
    assert "x[5, 128:157], x[5, 158:160], which never reached" in table.note.iloc[-1]


def test_a_cast_that_rounds_away_from_the_nearest_says_so():
    run, _, y = launch("ceil")
    wrong = np.argwhere(y.astype(np.float16) < y)[0]
    table = analysis.explain(run, "y", wrong)
    assert marks(table[table.note.str.contains("CAST_RINT")]) == ["narrow"]


def test_an_element_that_nothing_wrote_has_no_story():
    assert analysis.explain(launch("skip")[0], "y", (11, 0)).empty


def test_the_path_crosses_cores_and_follows_gathers_selects_and_atomic_adds():
    @asc.jit
    def kernel(x, offsets, scratch, y):
        core, a, b = asc.get_block_idx(), tensor(0, 64), tensor(256, 64)
        asc.data_copy(a, remote(x + 64 * core), 64)
        settle()
        asc.set_atomic_add(asc.float32)
        asc.data_copy(remote(scratch), a, 64)  # add
        asc.set_atomic_none()
        asc.sync_all()
        if core == 2:
            table, bits = tensor(512, 64, asc.uint32), tensor(768, 32, asc.uint8)
            asc.data_copy(a, remote(scratch), 64)
            asc.data_copy(table, remote(offsets), 64)
            settle()
            asc.gather(b, a, table, 0, 64)
            asc.compare_scalar(bits, b, 0.0, asc.CMPMODE.GT, 64)
            asc.select(b, bits, b, a, asc.SelMode.VSEL_TENSOR_TENSOR_MODE, 64)
            settle()
            asc.data_copy(remote(y), b, 64)

    x, offsets = np.arange(192, dtype=np.float32).reshape(3, 64), 4 * np.arange(64, dtype=np.uint32)[::-1].copy()
    run = sim.launch(kernel, x, offsets, np.zeros(64, np.float32), np.zeros(64, np.float32), cores=3, history=True)
    table = analysis.explain(run, "y", 3)
    assert table.value[0] == x[:, 60].sum()
    assert sorted(table.core[[each == "add" for each in marks(table)]]) == [0, 1, 2]
    # One byte of the selection mask holds lanes 0 to 7.
    assert table.attrs["inputs"] == "x[0:3, 56:64]; offsets[0:8]; scratch[56:64]"
    assert table[table.reads.str.startswith("src x")].sort_values("core").value.tolist() == x[:, 60].tolist()


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
@pytest.mark.parametrize(("shape", "axis", "inputs"), [((9, 300), -1, "x[4, 0:300]"), ((9, 48), 0, "x[0:9, 7]")])
def test_a_softmax_depends_on_its_own_line_alone(chip, shape, axis, inputs):
    x = np.random.default_rng(2).normal(size=shape).astype(np.float32)
    table = analysis.explain(programs.softmax(x, axis=axis, chip=chip, cores=2, history=True), "y", (4, 7))
    assert table.value[0] == pytest.approx((np.exp(x) / np.exp(x).sum(axis, keepdims=True))[4, 7], 1e-5)
    assert table.attrs["inputs"] == inputs


@pytest.mark.parametrize(
    ("fault", "name", "line"), [("short", "largest", "max"), ("blocks", "y", "bump"), ("core", "y", "scale")]
)
def test_the_first_line_that_departs_from_the_users_results(fault, name, line):
    run, x, y = launch(fault)
    steps = {"size": np.abs(x), "largest": np.abs(x).max(axis=1), "y": y}
    departure = analysis.first_departure(run, steps)
    assert (departure.name, mark(departure.file, departure.line)) == (name, line)
    assert analysis.first_departure(launch()[0], steps) is None


def test_a_tensor_is_shown_at_a_line_core_and_iteration():
    run, x, y = launch()
    line = next(line for file, line in run.sites if mark(file, line) == "scale")
    before, after = analysis.values_at(run, line, "faulty_kernels.py", core=2, iteration=1)["values"]
    assert np.array_equal(before, x[9]) and np.allclose(after, y[9])
    with pytest.raises(ValueError, match="ran 4 times"):
        analysis.values_at(run, line, iteration=4)


def test_a_long_run_is_replayed_backwards_in_stretches():
    @asc.jit
    def count(y):
        total = tensor(0, 8)
        asc.duplicate(total, 0.0, 8)
        for _ in range(700):
            asc.adds(total, total, 1.0, 8)
        settle()
        asc.data_copy(remote(y), total, 8)

    table = analysis.explain(sim.launch(count, np.zeros(8, np.float32), history=True), "y", 5)
    assert table.value.tolist() == [700, *range(700, -1, -1)]
    assert "699 more from this line" in table.attrs["text"]


@pytest.mark.parametrize(
    ("options", "index", "cause"), [({"history": False}, (0, 0), "history=True"), ({}, (12, 0), "has no element")]
)
def test_a_question_that_cannot_be_answered_is_refused(options, index, cause):
    with pytest.raises(ValueError, match=cause):
        analysis.explain(launch(**options)[0], "y", index)


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is missing")
def test_the_steps_and_registers_of_a_function_in_ascend_c(tmp_path):
    (tmp_path / "k.cpp").write_text("""#include "kernel_operator.h"
        using namespace AscendC;
        __simd_vf__ inline void Square(__ubuf__ float* p) {
            Reg::RegTensor<float> a;
            auto all = Reg::CreateMask<float>();
            for (uint16_t i = 0; i < 2; i++) {
                Reg::LoadAlign(a, p + 64 * i);
                Reg::Mul(a, a, a, all);
                Reg::Adds(a, a, 1.f, all);
                Reg::StoreAlign(p + 64 * i, a, all);
            }
        }
        __global__ __aicore__ void k(GM_ADDR x) {
            GlobalTensor<float> gm;
            gm.SetGlobalBuffer((__gm__ float*)x);
            LocalTensor<float> tile(TPosition::VECCALC, 0, 128);
            DataCopy(tile, gm, 128);
            PipeBarrier<PIPE_ALL>();
            asc_vf_call<Square>((__ubuf__ float*)tile.GetPhyAddr());
            PipeBarrier<PIPE_ALL>();
            DataCopy(gm, tile, 128);
        }""")
    x = np.arange(128, dtype=np.float32)
    run = sim.launch(sim.load(tmp_path / "k.cpp", "k"), x.copy(), chip="950pr", history=True)
    table = analysis.explain(run, "x", 70)
    assert table[["line", "value"]].to_numpy().tolist() == [
        [21, 4901],
        [10, 4901],
        [9, 4901],
        [8, 4900],
        [7, 70],
        [17, 70],
    ]
    assert np.array_equal(analysis.values_at(run, 8, iteration=1)["values"][0], x[64:] ** 2)
    assert analysis.first_departure(run, {"square": x * x, "x": x * x + 2}).line == 9


def test_the_command_compares_with_files_and_explains_the_first_wrong_element(command, tmp_path):
    shutil.copy(Path(__file__).with_name("faulty_kernels.py"), tmp_path)
    (tmp_path / "short.py").write_text("import faulty_kernels\nfaulty_kernels.launch('short')")
    _, x, y = launch()
    y.tofile(tmp_path / "y.bin")
    np.save(tmp_path / "largest.npy", np.abs(x).max(axis=1))
    np.save(tmp_path / "size.npy", np.abs(x))
    done = command("run", "short.py", "--expect", "y=y.bin")
    assert done.returncode == 1 and "stored at faulty_kernels.py:" in done.stdout
    done = command(
        "explain",
        "short.py",
        "--expect",
        "y.bin",
        "--intermediate",
        "size.npy",
        "--intermediate",
        "largest.npy",
        "--json",
    )
    answer = json.loads(done.stdout)
    assert done.returncode == 1 and answer["steps"][0]["op"] == "data_copy"
    assert mark(str(tmp_path / "faulty_kernels.py"), answer["departure"]["line"]) == "max"
