"""One kernel gives the same instruction stream, cycles and values from C++ and from Python."""

from pathlib import Path

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc

KERNELS = Path(__file__).parent / "kernels"
SEEDS = Path(__file__).parents[3] / "shared" / "seeds"
CHIPS = ["910b1", "950pr"]


def without_own_code(chip):
    """The two languages count a kernel's own arithmetic in different ways."""
    return sim.load_chip(chip).replace({"scalar.step": 0})


def stream(run, pipes=None):
    """Without the rows that stand for a long stretch of the kernel's own arithmetic."""
    rows = zip(run.events.core, run.events.instruction, run.events.address, strict=True)
    described = ((core, run.templates[number], address) for core, number, address in rows)
    return [
        (core, each.op, each.pipe, each.dtype, each.work, [repr(access) for access in each.accesses], address)
        for core, each, address in described
        if (pipes is None or each.pipe in pipes) and each.op != "scalar"
    ]


def global_tensor(address, size=None):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address, size)
    return tensor


@asc.jit
def add(x, y, z, total, tile):
    share = total // asc.get_block_num()
    xs, ys, zs = asc.TQue(asc.TPosition.VECIN, 2), asc.TQue(asc.TPosition.VECIN, 2), asc.TQue(asc.TPosition.VECOUT, 2)
    x, y, z = (global_tensor(each + share * asc.get_block_idx(), share) for each in (x, y, z))
    pipe = asc.TPipe()
    for queue in (xs, ys, zs):
        pipe.init_buffer(queue, 2, tile * x.dtype.sizeof())
    for at in range(0, share, tile):
        a, b = xs.alloc_tensor(x.dtype), ys.alloc_tensor(x.dtype)
        asc.data_copy(a, x[at], tile)
        asc.data_copy(b, y[at], tile)
        xs.enque(a)
        ys.enque(b)
        a, b, total = xs.deque(x.dtype), ys.deque(x.dtype), zs.alloc_tensor(x.dtype)
        asc.add(total, a, b, tile)
        zs.enque(total)
        xs.free_tensor(a)
        ys.free_tensor(b)
        total = zs.deque(x.dtype)
        asc.data_copy(z[at], total, tile)
        zs.free_tensor(total)


def hand_over(event, event_id):
    asc.set_flag(event, event_id)
    asc.wait_flag(event, event_id)


@asc.jit
def mixed(x, y, bias):
    narrow = asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 128)
    wide = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 1024, 128)
    other = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 2048, 128)
    bits = asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, 4096, 32)
    padding = asc.DataCopyPadExtParams(asc.half, True, 0, 3, 1)
    asc.data_copy_pad(narrow, global_tensor(x), asc.DataCopyExtParams(1, 250, 0, 0, 0), padding)
    hand_over(asc.HardEvent.MTE2_V, 1)
    asc.cast(wide, narrow, asc.RoundMode.CAST_NONE, 128)
    asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.adds(other, wide, bias, 64, 2, asc.UnaryRepeatParams())
    asc.compare_scalar(bits, other, 0.0, asc.CMPMODE.GT, 128)
    asc.select(other, bits, other, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 128)
    asc.mul(other, other, wide, [0x5555555555555555, 0], 2, asc.BinaryRepeatParams())
    asc.whole_reduce_max(wide, other, 64, 2, 1, 1, 8, asc.ReduceOrder.ORDER_ONLY_VALUE)
    hand_over(asc.HardEvent.V_S, 0)
    top = 1.0 if wide.get_value(0) > wide.get_value(1) else 2.0
    asc.set_mask_count()
    asc.set_vector_mask(100, dtype=asc.float32, mode=asc.MaskMode.COUNTER)
    asc.muls(other, other, top, 0, 1, asc.UnaryRepeatParams(), False)
    asc.set_mask_norm()
    asc.reset_mask()
    hand_over(asc.HardEvent.V_MTE3, 0)
    asc.data_copy(global_tensor(y), other, asc.DataCopyParams(2, 8, 0, 0))


@pytest.mark.parametrize(("chip", "dtype"), [("910b1", np.float32), ("950pr", np.float16)])
def test_a_queued_add(chip, dtype):
    x, y = np.random.default_rng(0).normal(size=(2, 4 * 200 * 64)).astype(dtype)  # several batches on each core
    runs = []
    for kernel in (sim.load(KERNELS / "add.cpp", "add"), add):
        z = np.zeros_like(x)
        runs.append(sim.launch(kernel, x, y, z, x.size, 64, chip=without_own_code(chip), cores=4))
        np.testing.assert_array_equal(z, x + y)
    assert stream(runs[0]) == stream(runs[1])
    assert runs[0].cycles == runs[1].cycles
    assert not runs[0].findings


@pytest.mark.parametrize("chip", CHIPS)
def test_one_of_each_family_of_call(chip):
    x = np.random.default_rng(1).normal(size=125).astype(np.float16)
    wide = np.append(x, [1, 1, 1]).astype(np.float32)
    expected = np.maximum(wide + np.float32(0.25), 0)
    expected[::2] *= wide[::2]
    expected[:100] *= 1 if expected[:64].max() > expected[64:].max() else 2
    runs = []
    for kernel in (sim.load(KERNELS / "mixed.cpp", "mixed"), mixed):
        y = np.zeros(128, np.float32)
        runs.append(sim.launch(kernel, x, y, 0.25, chip=without_own_code(chip)))
        np.testing.assert_array_equal(y, expected)
    assert stream(runs[0]) == stream(runs[1])
    assert runs[0].cycles == runs[1].cycles


def test_each_instruction_has_the_users_line():
    path = KERNELS / "add.cpp"
    x = np.ones(64, np.float32)
    run = sim.launch(sim.load(path, "add"), x, x, x.copy(), 64, 64, chip="910b1")
    ops = [run.templates[number].op for number in run.events.instruction]
    file, line = run.sites[run.events.site[ops.index("add")]]
    assert file == str(path)
    assert run.sources[file].splitlines()[line - 1].strip() == "Add(sum, a, b, tile_);"


ABS_KERNEL = """
#include "SEED"
using namespace AscendC;
__global__ __aicore__ void magnitude(GM_ADDR x, GM_ADDR y, uint32_t count, bool inPlace) {
    GlobalTensor<DTYPE_X> in, out;
    in.SetGlobalBuffer((__gm__ DTYPE_X*)x);
    out.SetGlobalBuffer((__gm__ DTYPE_X*)y);
    LocalTensor<DTYPE_X> src(TPosition::VECIN, 0, count), spare(TPosition::VECOUT, 4096, count);
    LocalTensor<uint8_t> tmp(TPosition::VECCALC, 8192, 4096);
    DataCopy(src, in, count);
    PipeBarrier<PIPE_ALL>();
    AbsExtend(inPlace ? src : spare, src, tmp, count);
    PipeBarrier<PIPE_ALL>();
    DataCopy(out, inPlace ? src : spare, count);
}
"""


@asc.jit
def magnitude(x, y, count, in_place):
    src = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, count)
    dst = src if in_place else asc.LocalTensor(x.dtype, asc.TPosition.VECOUT, 4096, count)
    asc.data_copy(src, global_tensor(x), count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    sim.programs.tiles.abs_extend(dst, src, asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, 8192, 4096), count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(global_tensor(y), dst, count)


@pytest.mark.parametrize("dtype", [np.int32, np.float16])
def test_the_published_abs_extend_matches_our_routine(source, dtype):
    seed = next(SEEDS.glob("002_*"), None)
    if seed is None:
        pytest.skip("the third-party AbsExtend source is not here")
    compiled = sim.load(source(ABS_KERNEL.replace("SEED", str(seed))), "magnitude")
    x = np.arange(-128, 128).astype(dtype)
    for in_place in (False, True):
        results = [np.zeros_like(x), np.zeros_like(x)]
        runs = [sim.launch(k, x, y, x.size, in_place) for k, y in zip((compiled, magnitude), results, strict=True)]
        np.testing.assert_array_equal(results, [np.abs(x)] * 2)
        # The seed's barriers are the user's, and ours are the library's.
        theirs, ours = ([row[:4] if row[1] == "pipe_barrier" else row for row in stream(run)] for run in runs)
        assert theirs == ours
