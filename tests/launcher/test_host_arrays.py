"""Arguments that share memory, and strided views."""

import shutil
import warnings

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc


def move(target, source, count, factor=1):
    source_gm, target_gm = asc.GlobalTensor(), asc.GlobalTensor()
    source_gm.set_global_buffer(source)
    target_gm.set_global_buffer(target)
    tile = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, count)
    asc.data_copy(tile, source_gm, count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.muls(tile, tile, factor, count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(target_gm, tile, count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def each_core_doubles_its_own(a, b, offset_a, offset_b):
    part = a + offset_a if asc.get_block_idx() == 0 else b + offset_b
    move(part, part, 16, 2 + asc.get_block_idx())


def codes(kernel, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sim.KernelWarning)
        return [finding.code for finding in sim.launch(kernel, *args, **options).errors]


@pytest.mark.parametrize(
    ("views", "meeting", "apart"),
    [
        (lambda x: (x, x.reshape(2, -1)), (0, 0), (0, 16)),
        (lambda x: (x[:128], x[64:]), (64, 0), (0, 0)),
        (lambda x: (x.reshape(4, 64)[:, :48], x), (48, 64), (48, 48)),
        (lambda x: (x.reshape(4, 64)[:, :48], x.reshape(4, 64)[:, 32:]), (80, 32), (0, 0)),
    ],
)
def test_cores_race_where_two_arguments_share_bytes_and_nowhere_else(views, meeting, apart):
    a, b = views(np.ones(256, np.float32))
    assert set(codes(each_core_doubles_its_own, a, b, *meeting, cores=2)) == {"race"}
    assert codes(each_core_doubles_its_own, a, b, *apart, cores=2) == []


@pytest.mark.parametrize("order", ["program", "timeline"])
def test_writes_through_a_strided_view_and_its_base_both_land_in_order(order):
    @asc.jit
    def kernel(view, whole):
        move(whole, whole, 256, 2)
        move(view, view, 192, 3)
        move(whole + 32, whole + 32, 32, 5)

    m = np.arange(256, dtype=np.float32).reshape(4, 64)
    expected = 2 * m
    expected[:, :48] *= 3
    expected[0, 32:] *= 5
    run = sim.launch(kernel, m[:, :48], m, order=order)
    assert np.array_equal(m, expected) and not run.findings
    assert np.array_equal(run.outputs["view"], expected[:, :48])


def test_slices_that_only_touch_keep_their_own_bounds():
    x = np.ones(256, np.float32)
    with pytest.raises(sim.KernelError, match="bounds"):
        sim.launch(asc.jit(lambda a, b: move(a + 120, b, 16)), x[:128], x[128:])


@asc.jit
def gather_rows(x, y, stride):
    for row in range(4):
        move(y + 64 * row, x + stride * row, 64)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_strided_view_is_copied_with_a_note_or_passed_as_its_storage(library):
    values = np.arange(4 * 192, dtype=np.float32).reshape(4, 192)
    qkv = values if library == "numpy" else pytest.importorskip("torch").from_numpy(values).clone()
    y = np.zeros((4, 64), np.float32)
    run = sim.launch(gather_rows, qkv[:, 64:128], y, 64)
    assert np.array_equal(y, values[:, 64:128]) and "x is a strided view" in run.notes[0]
    y[:] = 0
    run = sim.launch(gather_rows, qkv[:, 64:128], y, 192, strided="storage")
    assert np.array_equal(y, values[:, 64:128]) and not any("strided" in note for note in run.notes)
    sim.launch(gather_rows, qkv[:, 64:128], y, 64, strided="storage")
    assert np.array_equal(y.ravel(), values.ravel()[64:320])


def test_a_kernels_own_parameter_wins_over_a_later_option():
    seen = []
    sim.launch(asc.jit(lambda strided: seen.append(strided)), strided="mine")
    assert seen == ["mine"]


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is missing")
def test_ascend_c_sees_the_same_memory(tmp_path):
    (tmp_path / "k.cpp").write_text("""
        #include "kernel_operator.h"
        using namespace AscendC;
        __global__ __aicore__ void k(GM_ADDR a, GM_ADDR b, int at) {
            GlobalTensor<float> out;
            out.SetGlobalBuffer(GetBlockIdx() ? (__gm__ float*)b : (__gm__ float*)a + at);
            LocalTensor<float> tile(TPosition::VECCALC, 0, 16);
            Duplicate(tile, 1.f + GetBlockIdx(), 16);
            PipeBarrier<PIPE_ALL>();
            DataCopy(out, tile, 16);
        }""")
    kernel, m = sim.load(tmp_path / "k.cpp", "k"), np.zeros((4, 64), np.float32)
    assert codes(kernel, m[:2], m[1:], 64, cores=2) == ["race"]
    m[:] = 0
    assert codes(kernel, m[:, :48], m, 48, cores=2) == []
    assert m[:2, :16].tolist() == [[2] * 16, [1] * 16] and m.sum() == 48
