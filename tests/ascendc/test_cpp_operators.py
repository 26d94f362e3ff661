"""What kernels from operator libraries rely on: the vendor's build around them, and the corners of its API."""

import ml_dtypes
import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim.testing import assert_clean

TWO_KEYS = """
    struct LoopTilingHelper { int done; };
    template <class T> T second(const SplitTilingData* __restrict split) { return split->parts * split->sizes[1]; }
    __global__ __aicore__ void probe(__gm__ float* out, GM_ADDR tiling) {
        if (TILING_KEY_IS(1)) {
            GET_TILING_DATA(whole, tiling);
            out[0] = whole.rows;
        } else if (TILING_KEY_IS(2)) {
            GET_TILING_DATA_WITH_STRUCT(SplitTilingData, data, tiling);
            out[0] = second<float>(&data);
        }
    }
"""
QUEUES = """
    GlobalTensor<float> gm;
    gm.SetGlobalBuffer(data);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in, other;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(in, 1, 32), pipe.InitBuffer(other, 1, 32), pipe.InitBuffer(out, 1, 32);
    auto x = in.AllocTensor<float>(), y = out.AllocTensor<float>();
    %s
    out.EnQue(y), out.DeQue();
    DataCopy(gm, y, 8);
    out.FreeTensor(y);
"""
LOAD = "DataCopy(x, %s, 8); in.EnQue(x); in.DeQue();"


def result(loaded, *args):
    out = np.zeros(1, np.float32)
    sim.launch(loaded, out, *args)
    return out[0]


def test_fields_of_other_tiling_keys_may_be_left_out_but_not_those_that_are_read(source):
    whole, split = (sim.load(source(TWO_KEYS), "probe", {"TILING_KEY_VAR": key}) for key in (1, 2))
    assert result(whole, {"rows": 5}) == 5
    with pytest.raises(ValueError, match="the tiling lacks a value for parts, which the kernel reads"):
        result(split, {"sizes": [1, 2]})


def test_a_helper_with_tiling_in_its_name_is_not_taken_for_the_tiling_data(kernel):
    body = "GET_TILING_DATA(data, tiling); out[0] = data.rows;"
    assert result(kernel("__gm__ float* out, GM_ADDR tiling", body, "struct TilingLoop { int n; };"), {"rows": 3}) == 3


def test_a_made_struct_takes_its_types_from_the_host_side(source):
    header = """
        BEGIN_TILING_DATA_DEF(Part) TILING_DATA_FIELD_DEF_ARR(int64_t, 2 * (N + 1), sizes); END_TILING_DATA_DEF;
        BEGIN_TILING_DATA_DEF(OpTilingData)
        TILING_DATA_FIELD_DEF(int32_t, rows)
        TILING_DATA_FIELD_DEF(float, scale)
        TILING_DATA_FIELD_DEF(int32_t, unused)
        TILING_DATA_FIELD_DEF_STRUCT(Part, part)
        END_TILING_DATA_DEF;
    """
    source(header, "op_host/op_tiling.h")
    text = """
        __global__ __aicore__ void probe(__gm__ float* out, GM_ADDR tiling) {
            GET_TILING_DATA(data, tiling);
            if (TILING_KEY_IS(0)) {} else static_assert(std::is_same_v<decltype(data.unused), int32_t>);
            const Part& part = data.part;
            out[0] = (data.rows - 3) + data.scale / 2 + (part.sizes[0] - part.sizes[1]);
        }
    """
    loaded = sim.load(source(text, "op_kernel/op.cpp"), "probe")
    assert result(loaded, {"rows": 1, "scale": 1, "part": {"sizes": [10, 20]}}) == -11.5


def test_a_dtype_macro_with_no_parameter_is_the_type_that_all_arrays_share(kernel):
    body = "((DTYPE_X1*)out)[0] = DTYPE_WIDE + sizeof(DTYPE_X1);"
    loaded = kernel("GM_ADDR out, GM_ADDR x, GM_ADDR workspace", body, "enum { DTYPE_NARROW, DTYPE_WIDE };")
    assert result(loaded, np.zeros(1, np.float32), np.zeros(1, np.uint8)) == 5
    with pytest.raises(ValueError, match="define it with -D DTYPE_X1"):
        result(loaded, np.zeros(1, np.int8), None)


def test_a_dtype_macro_follows_a_torch_tensor_and_a_borrowed_type_is_noted(kernel):
    torch = pytest.importorskip("torch")
    out, x = np.zeros(1, np.float32), torch.zeros(1, dtype=torch.bfloat16)
    loaded = kernel("__gm__ float* out, GM_ADDR x", "out[0] = sizeof(DTYPE_X) + 10 * (ORIG_DTYPE_X == DT_BF16);")
    assert not any("DTYPE_X" in note for note in sim.launch(loaded, out, x).notes)
    assert out[0] == 12
    assert any("No array is named for DTYPE_X" in note for note in sim.launch(loaded, out, bytes(4)).notes)


def test_a_parameter_wins_over_a_launch_option_that_came_later(kernel):
    out = np.zeros(1, np.float32)
    sim.launch(kernel("__gm__ float* out, int history", "out[0] = history;"), out, history=3)
    assert out[0] == 3


def test_a_global_constant_can_be_copied_within_its_bounds(kernel):
    body = "GlobalTensor<float> table; table.SetGlobalBuffer((__gm__ float*)TABLE + skip);"
    body += LOAD % "table" + "Adds(y, x, 0.5f, 8); in.FreeTensor(x);"
    before = "static const __gm__ float TABLE[9] = {0, 1, 2, 3, 4, 5, 6, 7, 8};"
    loaded, data = kernel("__gm__ float* data, int skip", QUEUES % body, before), np.zeros(8, np.float32)
    assert_clean(sim.launch(loaded, data, 1))
    assert data.tolist() == [n + 1.5 for n in range(8)]
    with pytest.raises(sim.KernelError, match="outside TABLE, which has 36 bytes"):
        sim.launch(loaded, data, 2)


def test_a_library_call_works_in_the_reserved_top_when_buffers_fill_the_rest(kernel):
    body = "TBuf<> rest; pipe.InitBuffer(rest, 184 * 1024 - 96);" + LOAD % "gm" + "Tanh(y, x, 8); in.FreeTensor(x);"
    data = np.linspace(-1, 1, 8, dtype=np.float32)
    expected = np.tanh(data)
    assert_clean(sim.launch(kernel("__gm__ float* data", QUEUES % body), data, chip="910b3"))
    np.testing.assert_allclose(data, expected, 1e-5)


def test_freeing_to_the_wrong_queue_is_an_error_that_does_not_stop_the_run(kernel):
    body = LOAD % "gm" + "Adds(y, x, 1.0f, 8); other.FreeTensor(x);"
    data = np.zeros(8, np.float32)
    with pytest.warns(sim.KernelWarning):
        run = sim.launch(kernel("__gm__ float* data", QUEUES % body), data)
    assert [(finding.code, finding.severity) for finding in run.findings] == [("queue", "error")]
    assert data.tolist() == [1] * 8


@pytest.mark.filterwarnings("ignore::aicore_sim.KernelWarning")
@pytest.mark.parametrize(("chip", "expected"), [("910b3", ["all 8 ids of HardEvent.V_MTE2 are in use"]), ("950pr", [])])
def test_only_arch_2201_limits_a_position_to_eight_live_buffers(kernel, chip, expected):
    body = LOAD % "gm" + "Adds(y, x, 1.0f, 8); in.FreeTensor(x); TQue<TPosition::VECIN, 1> more[8];"
    body += "for (auto& queue : more) pipe.InitBuffer(queue, 1, 32), queue.FreeTensor(queue.AllocTensor<float>());"
    data = np.zeros(8, np.float32)
    run = sim.launch(kernel("__gm__ float* data", QUEUES % body), data, chip=chip)
    assert [finding.message.splitlines()[0] for finding in run.findings] == expected
    assert data.tolist() == [1] * 8


@pytest.mark.parametrize(
    ("chip", "call"),
    [
        ("910b3", "And(y.ReinterpretCast<uint8_t>(), x.ReinterpretCast<uint8_t>(), k.ReinterpretCast<uint8_t>(), 16)"),
        ("910b3", "y.ReinterpretCast<int32_t>() = x.ReinterpretCast<int32_t>() & k"),
        ("950pr", "y.ReinterpretCast<int32_t>() = x.ReinterpretCast<int32_t>() & k"),
    ],
)
def test_and_counts_any_type_as_16_bits_on_arch_2201_but_the_operator_takes_whole_tensors(kernel, chip, call):
    body = LOAD % "gm" + "auto k = other.AllocTensor<int32_t>(); Duplicate(k, 0x7fffffff, 8); PipeBarrier<PIPE_V>();"
    body += f"{call}; in.FreeTensor(x); other.FreeTensor(k);"
    data = -np.arange(1, 9, dtype=np.float32)
    assert_clean(sim.launch(kernel("__gm__ float* data", QUEUES % body), data, chip=chip))
    assert data.tolist() == list(range(1, 9))


def test_a_parameter_of_a_missing_library_call_is_named_as_unsupported(kernel):
    with pytest.raises(sim.KernelError, match="DropOutShapeInfo is unsupported"):
        result(kernel("__gm__ float* out", "DropOutShapeInfo how;"))


def test_the_preprocessor_sees_the_types_of_the_arrays(kernel):
    body = """
        #if defined(DTYPE_OUT) && ORIG_DTYPE_X1 == DT_FLOAT16
        if (TILING_KEY_IS(7)) ((DTYPE_OUT*)out)[0] = sizeof(DTYPE_X);
        #endif
    """
    out = np.zeros(1, np.float16)
    sim.launch(kernel("GM_ADDR out, GM_ADDR x", body), out, np.zeros(1, np.float16))
    assert out[0] == 2


def test_one_early_free_is_one_warning_however_many_lines_use_the_tensor(kernel):
    body = LOAD % "gm" + "in.FreeTensor(x);\nAdds(y, x, 1.0f, 8); PipeBarrier<PIPE_V>();\nAdd(y, y, x, 8);"
    run = sim.launch(kernel("__gm__ float* data", QUEUES % body), np.zeros(8, np.float32))
    assert [(finding.code, finding.count) for finding in run.findings] == [("queue", 2)]


def test_an_array_of_block_scales_gives_its_type(kernel):
    body = "out[0] = *scales + std::is_same_v<DTYPE_SCALES, fp8_e8m0_t> + (ORIG_DTYPE_SCALES == DT_FLOAT8_E8M0);"
    loaded = kernel("__gm__ float* out, GM_ADDR scales", body, '\n#include "toolchain/slog.h"')
    assert result(loaded, np.array([4], ml_dtypes.float8_e8m0fnu)) == (127 + 2) + 2
