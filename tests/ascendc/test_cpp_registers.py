"""Register functions written in Ascend C."""

from pathlib import Path

import msgspec
import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.isa.reg.table import INSTRUCTIONS
from aicore_sim.lowering.reg.forms import RULES

reg = asc.reg
SOURCE = Path(__file__).parent / "kernels" / "registers.cpp"
SEEDS = Path(__file__).parents[3] / "shared" / "seeds"
CASES = [
    "assorted",
    "old names",
    "pairs",
    "scalars",
    "unfenced scalars",
    "compact",
    "the rest",
    "overrun",
    "outside",
    "pairs moved",
]
pytestmark = pytest.mark.filterwarnings("ignore")


def probe(case, inputs):
    """The run, and the second half of the buffer."""
    data = np.concatenate([inputs, np.zeros_like(inputs)])
    return sim.launch(sim.load(SOURCE, "probe"), data, CASES.index(case), chip="950pr"), data[len(inputs) :]


def functions(run):
    """Each register function without its source lines, and with the bytes that it touches."""
    described = []
    for template in (template for template in run.templates if template.op == "vf"):
        body = template.work.body
        steps = tuple(msgspec.structs.replace(step, site=0) for step in body.steps)
        described.append((msgspec.structs.replace(body, steps=steps), template.work.addresses.tolist()))
    return described


def staged(routine):
    @asc.jit
    def kernel(data, count):
        stored = asc.GlobalTensor()
        stored.set_global_buffer(data)
        src, dst = (asc.LocalTensor(data.dtype, asc.TPosition.VECIN, start, 512) for start in (0, 2048))
        asc.data_copy(src, stored, 512)
        asc.data_copy(dst, stored[512:], 512)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        routine(dst, src, count)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(stored[512:], dst, 512)

    return kernel


@reg.vf
def assorted(out, src, count):
    x, y, z = (reg.RegTensor(asc.float32) for _ in range(3))
    narrow, index, chosen = reg.RegTensor(asc.float16), reg.RegTensor(asc.uint32), reg.MaskReg()
    every, left, source = reg.create_mask(asc.float32), reg.Count(count), reg.Cursor(src)
    reg.duplicate(z, 0.5)
    for i in reg.loop(4, unroll=2):
        tail = reg.update_mask(asc.float32, left)
        reg.load_align(x, source, post_update=64)
        reg.load_align(y, src + 64 + i * 65, dist=reg.LoadDist.DIST_BRC_B32)
        reg.div(y, x, y, tail, subnormals=True)
        reg.axpy(y, x, i, tail)
        reg.compares(chosen, y, 1, tail, asc.CMPMODE.GT)
        reg.not_(chosen, chosen, tail)
        reg.select(y, x, y, chosen)
        reg.max(z, z, y, tail, reg.MaskMergeMode.MERGING)
        reg.cast(
            narrow, y, tail, reg.CastTrait(reg.RegLayout.ONE, reg.SatMode.SAT, round_mode=asc.RoundMode.CAST_FLOOR)
        )
        reg.store_align(out + i * 64, narrow.reinterpret_cast(asc.float32), tail)
    reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
    reg.arange(index.reinterpret_cast(asc.int32), 0, reg.IndexOrder.DECREASE_ORDER)
    reg.shift_lefts(index, index, 1, every)
    reg.gather(x, out, index, every)
    reg.store_align(out + 256, x, every, block_stride=2)
    reg.reduce(z, z, every, reg.ReduceType.MAX)
    reg.store(out + 401, z, 2)


@pytest.mark.parametrize("case", ["assorted", "old names"])
def test_both_languages_record_the_same_function(case):
    x = np.random.default_rng(0).uniform(1, 4, 512).astype(np.float32)
    data = np.concatenate([x, np.zeros_like(x)])
    twin = sim.launch(staged(assorted), data, 200, chip="950pr")
    run, out = probe(case, x)
    assert run.findings == twin.findings == []
    assert out.tobytes() == data[512:].tobytes()
    assert functions(run) == functions(twin)
    assert [loop.unroll for loop in functions(run)[0][0].loops] == [2]


def test_register_pairs_hold_64_bit_lanes():
    x = np.random.default_rng(1).integers(-(2**33), 2**33, 256)
    run, out = probe("pairs", x)
    assert run.findings == []
    assert np.array_equal(out[:64], np.maximum(x[:64] * 3, x[64:128].astype(np.int32)) * (np.arange(64) < 50))
    assert np.array_equal(out[64:96].view(np.int32), x[:64] >> 32)
    assert out[96] == x[:64].sum()


def test_register_pairs_gather_scatter_and_interleave_whole_elements():
    x = np.random.default_rng(3).integers(-(2**50), 2**50, 256)
    run, out = probe("pairs moved", x)
    assert run.findings == []
    assert np.array_equal(out[:64], x[63::-1] >> 3)
    assert np.array_equal(out[64:128], np.stack([x[:32], np.full(32, 7)], axis=1).ravel())
    assert np.array_equal(out[128:160].view(np.float32), x[:64].astype(np.float32))


def test_scalar_accesses_inside_a_function_see_its_own_stores(capsys):
    run, out = probe("scalars", np.arange(512, dtype=np.int32) * 10)
    assert run.findings == []
    assert np.array_equal(out[128:192], np.full(64, 30 + 50 + 1))
    assert "[81, 81]" in capsys.readouterr().out


def test_a_missing_barrier_names_both_lines():
    (finding,) = probe("unfenced scalars", np.ones(512, np.int32))[0].findings
    lines = SOURCE.read_text().splitlines()
    assert [lines[line - 1].strip() for _, line in finding.locations] == [
        "StoreAlign(out, x, all);",
        "out[64] = out[3] + 1;",
    ]
    assert "LocalMemBar<MemType::VEC_STORE, MemType::SCALAR_LOAD>()" in finding.fix


def test_the_ar_register_outlives_the_function():
    x = np.random.default_rng(2).integers(-9, 9, 512).astype(np.int32)
    kept = x[:256][x[:256] > 0]
    run, out = probe("compact", x)
    assert run.findings == []
    assert out[: 2 + len(kept)].tolist() == [kept.nbytes, *kept, 0]


def test_every_instruction_can_be_reached_from_cpp():
    runs = [
        probe(case, np.ones(512, np.float32))[0] for case in ("assorted", "pairs", "scalars", "compact", "the rest")
    ]
    assert {step.op for run in runs for body, _ in functions(run) for step in body.steps} == {*INSTRUCTIONS, *RULES}


def test_a_raw_pointer_is_held_to_its_buffer():
    (finding,) = probe("overrun", np.ones(512, np.float32))[0].findings
    assert (finding.code, finding.severity) == ("bounds", "error")
    assert "224 bytes past the end" in finding.message


def test_a_register_call_needs_a_register_function():
    with pytest.raises(sim.KernelError, match="outside a register function"):
        probe("outside", np.ones(512, np.float32))


ATANH_KERNEL = """
#include "SEED"
using namespace AscendC;
__global__ __aicore__ void inverse(GM_ADDR data, uint32_t count) {
    GlobalTensor<DTYPE_DATA> stored;
    stored.SetGlobalBuffer((__gm__ DTYPE_DATA*)data);
    LocalTensor<DTYPE_DATA> src(TPosition::VECIN, 0, 512), dst(TPosition::VECOUT, 2048, 512);
    DataCopy(src, stored, 512);
    DataCopy(dst, stored[512], 512);
    PipeBarrier<PIPE_ALL>();
    AtanhImpl(dst, src, count);
    PipeBarrier<PIPE_ALL>();
    DataCopy(stored[512], dst, 512);
}
"""


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_published_atanh_matches_our_routine(source, dtype):
    seed = next(SEEDS.glob("003_*"), None)
    if seed is None:
        pytest.skip("the third-party Atanh source is not here")
    kernels = sim.load(source(ATANH_KERNEL.replace("SEED", str(seed))), "inverse"), staged(sim.programs.tiles.atanh)
    x = np.linspace(-0.9, 0.9, 1024).astype(dtype)
    results = [x.copy(), x.copy()]
    runs = [sim.launch(kernel, data, 300, chip="950pr") for kernel, data in zip(kernels, results, strict=True)]
    np.testing.assert_allclose(results[0][512:812], np.arctanh(x[:300].astype(float)), rtol=2e-3)
    assert results[0].tobytes() == results[1].tobytes()
    assert runs[0].findings == []
    assert functions(runs[0]) == functions(runs[1])


@pytest.mark.parametrize(
    ("case", "code", "words"),
    [
        (1, "mask", "already used up"),
        (2, "unsupported", "a scalar of type float64"),
        (3, "unsupported", "one of int16"),
        (4, "unsupported", "SAT or NO_SAT"),
        (5, "unsupported", "MERGING"),
        (6, "unsupported", "ZEROING"),
        (7, "unsupported", "float16 with this algorithm"),
        (8, "bounds", "past the end"),
    ],
)
def test_a_fault_that_only_cpp_can_show_is_named_at_its_line(case, code, words):
    source = SOURCE.with_name("register_faults.cpp")
    kernel, data = sim.load(source, "probe"), np.ones(256, np.float32)
    assert sim.launch(kernel, data, 0, chip="950pr").findings == []
    (finding,) = sim.launch(kernel, data, case, chip="950pr").findings
    assert (finding.code, words in finding.message) == (code, True)
    assert source.read_text().splitlines()[finding.locations[0][1] - 1].endswith(f"// {case}")
