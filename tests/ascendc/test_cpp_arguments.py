"""What a loaded kernel can be given: scalars, structs, tiling data, tiling keys, workspaces and lists."""

import pickle
import struct

import ml_dtypes
import numpy as np
import pytest

import aicore_sim as sim

PLAN = """
    namespace plans {
    struct Inner { int16_t low; float scale; };
    struct PlanTilingData { uint8_t flag; int64_t rows; Inner inner; uint32_t sizes[3]; };
    }
"""
REPORT = "out[0] = plan.flag + plan.rows + plan.inner.low * plan.inner.scale + plan.sizes[0] + plan.sizes[2];"
FIELDS = {"flag": 1, "rows": 20, "inner": {"low": -3, "scale": 0.5}, "sizes": [300, 0, 4000]}
TOTAL = 1 + 20 - 1.5 + 4300
PACKED = np.dtype([("flag", "u1"), ("rows", "i8"), ("inner", [("low", "i2"), ("scale", "f4")]), ("sizes", "u4", 3)])
RECORD = np.array((1, 20, (-3, 0.5), (300, 0, 4000)), PACKED)
BYTES = struct.pack("Bqhf3I", 1, 20, -3, 0.5, 300, 0, 4000)


def first(kernel, *args, **options):
    out = np.zeros(8, np.float32)
    assert not sim.launch(kernel, out, *args, **options).findings
    return out[0]


def test_scalars_arrive_in_their_declared_types(kernel):
    probe = kernel(
        "__gm__ double* out, int8_t a, uint64_t b, half c, bfloat16_t d, float e, bool f",
        "out[0] = a; out[1] = b >> 60; out[2] = c; out[3] = d; out[4] = e; out[5] = f;",
    )
    out = np.zeros(6)
    sim.launch(probe, out, -5, 15 << 60, 0.1, 0.1, f=True, e=np.float64(0.1))
    assert list(out) == [-5, 15, float(np.float16(0.1)), float(ml_dtypes.bfloat16(0.1)), float(np.float32(0.1)), 1]
    with pytest.raises(ValueError, match="a is a int8_t, which cannot hold 200"):
        sim.launch(probe, out, 200, 0, 0, 0, 0, 0)
    with pytest.raises(TypeError, match="b takes a number"):
        sim.launch(probe, out, 0, out, 0, 0, 0, 0)
    with pytest.raises(TypeError, match="out is a pointer"):
        sim.launch(probe, 3, 0, 0, 0, 0, 0, 0)
    with pytest.raises(TypeError, match=r"takes 7 arguments \(out, a, b, c, d, e, f\), and was given 1"):
        sim.launch(probe, out)


@pytest.mark.parametrize(
    ("parameter", "reading"),
    [
        ("GM_ADDR tiling", "REGISTER_TILING_DEFAULT(plans::PlanTilingData); GET_TILING_DATA(plan, tiling);"),
        ("GM_ADDR tiling", "GET_TILING_DATA(plan, tiling);"),
        ("GM_ADDR tiling", "GET_TILING_DATA_PTR_WITH_STRUCT(plans::PlanTilingData, at, tiling); auto& plan = *at;"),
        ("__gm__ plans::PlanTilingData* tiling", "auto& plan = *tiling;"),
        ("plans::PlanTilingData plan", ""),
    ],
)
def test_a_tiling_struct_from_a_dict_a_record_or_bytes(kernel, parameter, reading):
    probe = kernel(f"__gm__ float* out, {parameter}", reading + REPORT, PLAN)
    for tiling in (FIELDS, RECORD, BYTES, np.frombuffer(BYTES, np.uint8)):
        assert first(probe, tiling) == TOTAL
    with pytest.raises(ValueError, match="has no field 'row'; the struct's fields are flag, rows, inner, sizes"):
        first(probe, FIELDS | {"row": 1})
    with pytest.raises(ValueError, match=r"\.inner lacks a value for scale"):
        first(probe, FIELDS | {"inner": {"low": 1}})


def test_a_tiling_struct_that_the_source_leaves_to_the_build_is_made_from_the_argument(kernel):
    helper = "inline void Report(__gm__ float* out, const ProbeTilingData& plan) {" + REPORT + "}"
    probe = kernel("__gm__ float* out, GM_ADDR tiling", "GET_TILING_DATA(data, tiling); Report(out, data);", helper)
    assert first(probe, FIELDS) == first(probe, RECORD) == TOTAL
    with pytest.raises(ValueError, match="pass the tiling as a dict or a NumPy structured value"):
        first(probe, BYTES)


def test_tiling_bytes_that_stop_short_are_refused(kernel):
    body = "GET_TILING_DATA(plan, tiling); out[0] = plan.last;"
    probe = kernel("__gm__ float* out, GM_ADDR tiling", body, "struct TilingData { uint32_t first, last; };")
    with pytest.raises(sim.KernelError, match="struct of 8 bytes, reads outside tiling, which has 4"):
        first(probe, np.ones(1, np.uint32))


def test_the_tiling_key_picks_the_branch_and_its_struct(kernel):
    body = """
        REGISTER_TILING_DEFAULT(Small);
        REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR == 20", Large);
        GET_TILING_DATA(plan, tiling);
        if (TILING_KEY_IS(10)) out[0] = sizeof plan + plan.n;
        else if (TILING_KEY_IS(20)) out[0] = -(int)sizeof plan - plan.n;
    """
    arguments = (
        "__gm__ float* out, GM_ADDR tiling",
        body,
        "struct Small { int n; }; struct Large { long pad, n; };",
    )
    assert first(kernel(*arguments, defines={"TILING_KEY_VAR": 10}), {"n": 100}) == 104
    assert first(kernel(*arguments, defines={"TILING_KEY_VAR": 20}), {"pad": 0, "n": 100}) == -116
    with pytest.raises(ValueError, match=r"choose a tiling key.*the source tests 10, 20"):
        first(kernel(*arguments), {"n": 100})


def test_the_other_keys_templates_are_not_instantiated(kernel):
    before = "template <class T> void Run(__gm__ float* out) { static_assert(sizeof(T) == 4); out[0] = 6; }"
    body = "if (TILING_KEY_IS(0) || TILING_KEY_IS(1UL)) Run<float>(out); else if (TILING_KEY_IS(2)) Run<half>(out);"
    assert first(kernel("__gm__ float* out", body, before)) == 6


def test_dtype_macros_follow_the_arrays_unless_defined(kernel):
    body = """
        #if ORIG_DTYPE_X == DT_BF16
        out[0] = 100;
        #endif
        out[0] += sizeof(DTYPE_X);
    """
    x = np.zeros(8, ml_dtypes.bfloat16)
    assert first(kernel("__gm__ float* out, GM_ADDR x", body), x) == 102
    assert first(kernel("__gm__ float* out, GM_ADDR x", body, defines={"DTYPE_X": np.int64}), x) == 8


def test_the_users_workspace_follows_the_systems_when_there_is_room(kernel):
    probe = kernel("GM_ADDR workspace", "*GetUserWorkspace(workspace) = GetSysWorkSpacePtr() == workspace ? 7 : 1;")
    for size, start in (((16 << 20) + 64, 16 << 20), (64, 0)):
        workspace = np.zeros(size, np.uint8)
        sim.launch(probe, workspace)
        assert np.flatnonzero(workspace).tolist() == [start]
        assert workspace[start] == 7


def test_a_list_of_arrays_is_a_tensor_list(kernel):
    body = """
        ListTensorDesc list(inputs);
        uint64_t shape[2];
        TensorDesc<float> last;
        last.SetShapeAddr(shape);
        list.GetDesc(last, list.GetSize() - 1);
        out[0] = list.GetDataPtr<float>(0)[1] + 10 * last.GetShape(1) + last.GetDataPtr()[0] + (unused == nullptr);
    """
    arrays = [np.full((1, 2), 0.5, np.float32), np.full((2, 3), 100, np.float32)]
    assert first(kernel("__gm__ float* out, GM_ADDR inputs, GM_ADDR unused", body), arrays, None) == 131.5


def test_a_kernel_may_sit_in_a_namespace_and_share_a_name_with_the_c_library(source):
    path = source("""
        namespace a { struct Unrelated {}; namespace b {
        extern "C" __global__ __aicore__ void abs(__gm__ float* out) { out[0] = 4; }
        } }
        void abs_do(void* stream) { undeclared<<<1, nullptr, stream>>>(stream); }
    """)
    assert first(sim.load(path, "abs")) == 4


def test_arrays_are_updated_in_place_even_when_strided(kernel):
    both = np.zeros((2, 4), np.float32)
    sim.launch(kernel("__gm__ float* a, __gm__ float* b", "a[1] = 3; b[0] = b[1] + 1;"), both[:, 2], both[:, 2])
    assert both.tolist() == [[0, 0, 4, 0], [0, 0, 3, 0]]


def test_a_template_kernel_is_named_with_its_arguments_and_survives_pickling(source):
    path = source("""
        template <class T, int n> __global__ __aicore__ void fill(__gm__ T* out) { out[0] = n + STEP; }
        int main() { return 1; }
    """)
    loaded = sim.load(path, "fill<float, 3>", {"STEP": 2})
    assert first(pickle.loads(pickle.dumps(loaded))) == 5
    assert loaded.digest != sim.load(path, "fill<float, 3>", {"STEP": 1}).digest
    with pytest.raises(ValueError, match="has no __global__ function fil; its kernels are: fill"):
        first(sim.load(path, "fil"))
    with pytest.raises(ValueError, match="with any template arguments"):
        first(sim.load(path, "fill", {"STEP": 2}))
