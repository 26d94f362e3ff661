"""The high-level functions and their host side, called from Ascend C."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special

import aicore_sim as sim
from aicore_sim.frontends.ascendc import run_program
from aicore_sim.testing import assert_clean

SEED = Path(__file__).parents[3] / "shared" / "seeds" / "000_b0d4dfcd1affa7bb.txt"
X = np.random.default_rng(5).uniform(-0.9, 0.9, (8, 16)).astype(np.float32)
WIDE = X.astype(float)
LOG_SOFTMAX = "LogSoftMax<float>(y, sum, max, x, tmp, LogSoftMaxTiling{}, {8, 16, 8, 16})"
CALLS = {
    LOG_SOFTMAX: special.log_softmax(WIDE, 1) / np.log(10),
    "SoftMax<float>(y, sum, max, x, tmp, SoftMaxTiling{}, {8, 16, 8, 16})": special.softmax(WIDE, 1),
    "SoftMax(y, x, SoftMaxTiling{}, {4, 32, 4, 32})": special.softmax(WIDE.reshape(4, 32), 1),
    "Atanh(y, x)": np.arctanh(WIDE),
    "Atanh(y, x, tmp, 100)": np.arctanh(WIDE).ravel()[:100],
    "Ceil(y, x, 128)": np.ceil(WIDE),
    "Sigmoid(y, x, tmp)": special.expit(WIDE),
    "Tanh<float, false>(y, x, 50)": np.tanh(WIDE).ravel()[:50],
    "Swish(y, x, 128, 2.0f)": WIDE * special.expit(2 * WIDE),
    "SwiGLU(y, x, x, 2.0f, tmp, 128)": WIDE * WIDE * special.expit(2 * WIDE),
    "Power(y, 3.0f, x)": 3**WIDE,
    "Exp<float, 5, false>(y, x, 128)": np.exp(WIDE),
    "ClampMin(y, x, tmp, 0.25f, 128)": np.maximum(WIDE, 0.25),
    "Arange<float>(y, 1, 0.5, 40)": 1 + np.arange(40) / 2,
    "Broadcast<float, 2, 1>(y, x, shape, column, tmp)": np.repeat(WIDE[0, :8], 16),
    "GetBroadcastTilingInfo<float>(2, shape, row, false, how); Broadcast<float>(y, x, shape, row, &how)": WIDE[[0] * 8],
    "Sum(y, x, SumParams{8, 16, 13})": WIDE[:, :13].sum(1),
    "Mean(y, x, tmp, MeanParams{8, 16, 16})": WIDE.mean(1),
    "ReduceMax<float, Pattern::Reduce::AR>(y, x, tmp, shape, true)": WIDE.max(1),
    "CumSum<float>(y, sum, x, tmp, CumSumInfo{8, 16})": WIDE.cumsum(1),
    "CumSum<float>(sum, y, x, CumSumInfo{2, 24})": WIDE.ravel()[24:48].cumsum(),
    "auto few = tmp; few.SetSize(480); CumSum<float>(y, sum, x, few, {2, 56})": WIDE[:7].reshape(2, 56).cumsum(1),
    "static constexpr CumSumConfig down{false}; CumSum<float, down>(y, sum, x, {8, 16})": WIDE.cumsum(0),
    "Cast(flags, x, RoundMode::CAST_RINT, 128); SelectWithBytesMask(y, x, 9.0f, flags, tmp, {8, 16, 16})": np.where(
        np.rint(X) == 0, WIDE, 9
    ),
    "Select(y, 9.0f, x, flags.ReinterpretCast<uint8_t>(), tmp, {4, 16, 32})": np.where(
        np.rint(X).astype(np.int32).view(np.uint8).reshape(-1, 32)[:4, :16] == 0, 9, WIDE[:4]
    ),
    "RmsNorm<float>(y, x, x, 1.0f, RmsNormTiling(2, 4, 16, 16))": WIDE
    * WIDE[0]
    / np.sqrt((WIDE**2).mean(1)[:, None] + 1),
    "ReduceSum<float, Pattern::Reduce::RA, true>(y, x, shape, true)": WIDE.sum(0),  # last, as it overwrites x
}


def run_calls(kernel, calls, chip, before=""):
    """Each call works on the same x, and its y becomes a row of the result."""
    steps = "".join(
        f"Duplicate(y, 0.0f, 128); {call}; PipeBarrier<PIPE_ALL>(); DataCopy(out[{128 * n}], y, 128); "
        "PipeBarrier<PIPE_ALL>();\n"
        for n, call in enumerate(calls)
    )
    body = f"""
        GlobalTensor<float> in, out;
        in.SetGlobalBuffer(input);
        out.SetGlobalBuffer(output);
        LocalMemAllocator<> ub;
        auto x = ub.Alloc<float>(128), y = ub.Alloc<float>(128), sum = ub.Alloc<float>(64), max = ub.Alloc<float>(64);
        auto tmp = ub.Alloc<uint8_t>(4096);
        auto flags = ub.Alloc<int32_t>(128);
        uint32_t shape[] = {{8, 16}}, column[] = {{8, 1}}, row[] = {{1, 16}};
        BroadcastTiling how;
        DataCopy(x, in, 128);
        PipeBarrier<PIPE_ALL>();
        {steps}"""
    results = np.zeros((len(calls), 128), np.float32)
    assert_clean(sim.launch(kernel("__gm__ float* input, __gm__ float* output", body, before), X, results, chip=chip))
    return results


@pytest.mark.parametrize("chip", ["910b1", "950pr"])
def test_each_call_reaches_its_routine(kernel, chip):
    for (call, expected), result in zip(CALLS.items(), run_calls(kernel, CALLS, chip), strict=True):
        np.testing.assert_allclose(result[: expected.size], expected.ravel(), 1e-5, 1e-6, err_msg=call)
        assert not result[expected.size :].any(), call


@pytest.mark.skipif(not SEED.exists(), reason="the shared seeds are not beside this checkout")
def test_the_vendors_own_logsoftmax_header_reaches_the_routine(kernel, source):
    source(SEED.read_text("utf-8"), "vendor_logsoftmax.h")
    (result,) = run_calls(kernel, [LOG_SOFTMAX], "910b1", '\n#include "vendor_logsoftmax.h"')
    np.testing.assert_allclose(result, CALLS[LOG_SOFTMAX].ravel(), 1e-5)


def test_host_code_sizes_and_tiles_for_the_chosen_chip(source, capsys):
    program = """
        #include <cstdio>
        #include "tiling/tiling_api.h"
        int main() {
            ge::Shape shape({24, 128});
            optiling::LogSoftMaxTiling tiling;
            AscendC::LogSoftMaxTilingFunc(shape, 4, 21 * 800, tiling);
            uint32_t most, least;
            AscendC::GetAtanhMaxMinTmpSize(shape, 2, false, most, least);
            std::printf("%u %u %u %u %u", AscendC::GetSoftMaxMinTmpSize(shape, 2, false), tiling.get_splitM(),
                        tiling.rangeM, most, least);
        }
    """
    assert run_program([source(program)], chip="950pr").status == 0
    assert capsys.readouterr().out.split() == [str(n) for n in (4 * (24 * 136 + 280), 8, 3, 8 * 24 * 128, 1024)]


def test_welford_carries_over_the_lanes_that_it_does_not_compute_when_in_place(kernel):
    body = """
        GlobalTensor<float> stored;
        stored.SetGlobalBuffer(y);
        LocalMemAllocator<> ub;
        auto mean = ub.Alloc<float>(16), squares = ub.Alloc<float>(16), old = ub.Alloc<float>(16);
        auto x = ub.Alloc<float>(16);
        Duplicate(old, 2.0f, 16);
        Duplicate(x, 6.0f, 16);
        static constexpr WelfordUpdateConfig inPlace{true};
        WelfordUpdate<float, float, false, inPlace>(mean, squares, old, old, x, WelfordUpdateParam{1, 16, 5, 0.5f});
        PipeBarrier<PIPE_ALL>();
        DataCopy(stored, mean, 16);
    """
    y = np.zeros(16, np.float32)
    assert not sim.launch(kernel("__gm__ float* y", body), y).findings
    assert y.tolist() == [4] * 5 + [2] * 11
