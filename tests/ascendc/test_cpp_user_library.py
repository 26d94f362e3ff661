"""A high-level library on the user's include path is compiled in place of our stand-ins."""

import numpy as np
import pytest
from scipy import special

import aicore_sim as sim
from aicore_sim import launcher
from aicore_sim.frontends.ascendc import run_program
from aicore_sim.testing import assert_clean

NEEDS_A_REAL_COMPILER = '#error "only the vendor\'s compiler reads this"\n'
TOOLKIT = {
    "include/kernel_operator.h": NEEDS_A_REAL_COMPILER,
    "include/basic_api/kernel_tensor.h": NEEDS_A_REAL_COMPILER,
    "include/adv_api/math/unused.h": NEEDS_A_REAL_COMPILER + "inline void Unused() {}",
    "impl/basic_api/utils/kernel_utils_constants.h": NEEDS_A_REAL_COMPILER
    + "namespace AscendC {\n#if __NPU_ARCH__ == 2201\nconstexpr float SLOPE = 0.25f;\n#else\n"
    + "constexpr float SLOPE = 0.125f;\n#endif\n}\n",
    "include/adv_api/activation/sigmoid.h": """#pragma once
        #include "kernel_tensor.h"
        #include "../../../impl/adv_api/detail/sigmoid_impl.h"
        namespace AscendC {
        struct CosConfig { int terms = 5; };  // we have these two names as well
        constexpr CosConfig defaultCosConfig;
\n#ifndef ASCC_PARAM_SHARED\n#define ASCC_PARAM_SHARED\nstruct SharedWithTheHost {};\n#endif
        using Guarded = SharedWithTheHost;
        struct SortConfig {};  // and our Sort, which the next line mentions, takes one
        namespace Inner { constexpr int F32_NAN = 0, Sort = 1; }
        static_assert(F32_NAN == 0x7FC00000);
        template <class T, const CosConfig& config = defaultCosConfig>
        __aicore__ inline void Sigmoid(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
            LineThroughOneHalf(dst, src, count);
        }
        }""",
    "impl/adv_api/detail/sigmoid_impl.h": """#pragma once
        #include "../../../include/basic_api/kernel_tensor.h"
        namespace AscendC {
        template <class T>
        __aicore__ inline void LineThroughOneHalf(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t n) {
            Muls(dst, src, SLOPE, n);
            PipeBarrier<PIPE_V>();
            Adds(dst, dst, 0.5f, n);
        }
        }""",
    "include/adv_api/pad/pad_tilingdata.h": """#pragma once
        #include "register/tilingdata_base.h"
        namespace optiling {
        BEGIN_TILING_DATA_DEF(PadTiling)
        TILING_DATA_FIELD_DEF(uint32_t, width);
        END_TILING_DATA_DEF;
        }""",
    "include/adv_api/pad/pad_tiling.h": """#pragma once
        #include "pad_tilingdata.h"
        namespace AscendC { void PadTilingFunc(uint32_t columns, optiling::PadTiling& tiling); }""",
    "impl/adv_api/tiling/pad/pad_tiling_impl.cpp": """#include "adv_api/pad/pad_tiling.h"
        #include "adv_api/sort/sort_tiling_intf.h"
        namespace AscendC {
        namespace {\nconstexpr uint32_t ONE_BLK_SIZE = 32;\n}
        void PadTilingFunc(uint32_t n, optiling::PadTiling& tiling) { tiling.set_width(Twice(n) + ONE_BLK_SIZE); }
        }""",
    "include/adv_api/sort/sort_tiling_intf.h": "namespace AscendC { int Twice(int n); }",
    "impl/adv_api/tiling/sort/sort_tiling_impl.cpp": "namespace AscendC { int Twice(int n) { return 2 * n; } }",
}
KERNEL = """#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void both(GM_ADDR data, uint32_t count) {
    GlobalTensor<float> stored;
    stored.SetGlobalBuffer((__gm__ float*)data);
    LocalMemAllocator<> ub;
    auto x = ub.Alloc<float>(64), y = ub.Alloc<float>(64), z = ub.Alloc<float>(64);
    DataCopy(x, stored, 64);
    PipeBarrier<PIPE_ALL>();
    Sigmoid(y, x, count);
    Silu(z, x, 64);
    PipeBarrier<PIPE_ALL>();
    DataCopy(stored, y, 64);
    DataCopy(stored[64], z, 64);
}
"""
SIGMOID_LINE = 10


@pytest.fixture
def toolkit(tmp_path):
    for name, text in TOOLKIT.items():
        (tmp_path / "toolkit" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "toolkit" / name).write_text(text)
    return tmp_path / "toolkit"


@pytest.mark.parametrize(("chip", "folder", "slope"), [("910b1", ".", 0.25), ("950pr", "include", 0.125)])
def test_each_call_takes_its_own_route(source, toolkit, chip, folder, slope):
    path, data = source(KERNEL), np.linspace(-2, 2, 128, dtype=np.float32)
    kernel, x = sim.load(path, "both", include_dirs=[toolkit / folder]), data[:64].astype(float)
    run = assert_clean(sim.launch(kernel, data, 64, chip=chip))
    np.testing.assert_allclose(data, np.r_[x * slope + 0.5, x * special.expit(x)], 1e-5, 1e-7)
    assert any(note.startswith("Sigmoid was compiled from your own library headers") for note in run.notes)
    assert any(note.startswith("Silu ran as the simulator's stand-in") for note in run.notes)
    assert {file for file, _ in run.sites} <= {str(path), "<unknown>"}

    with pytest.raises(sim.KernelError) as stopped:
        sim.launch(kernel, data, 1 << 20, chip=chip)
    assert f"{path.name}:{SIGMOID_LINE}" in str(stopped.value)


@pytest.mark.parametrize(("beyond", "severity"), [(8, "note"), (64, "error")])
def test_only_a_short_read_past_a_tensor_is_the_librarys_own_affair(source, toolkit, beyond, severity):
    text = KERNEL.replace("y = ub.Alloc<float>(64)", "y = ub.Alloc<float>(128)")
    kernel = sim.load(source(text), "both", include_dirs=[toolkit])
    with launcher.observed(lambda _: None):
        run = sim.launch(kernel, np.zeros(128, np.float32), 64 + beyond)
    assert [finding.severity for finding in run.findings if finding.code == "bounds"] == [severity]


def test_its_host_functions_are_compiled_too(source, toolkit, capsys):
    program = """
        #include <cstdio>
        #include "tiling/tiling_api.h"
        int main() {
            optiling::PadTiling tiling;
            AscendC::PadTilingFunc(5, tiling);
            std::printf("%u %u", tiling.get_width(), AscendC::GetSoftMaxMinTmpSize(ge::Shape({2, 8}), 4, false));
        }
    """
    assert run_program([source(program)], include_dirs=[toolkit]).status == 0
    assert capsys.readouterr().out == f"42 {4 * (8 + 8 + 64)}"


def test_a_source_may_have_tiling_structs_of_its_own_and_use_no_host_function(source, toolkit):
    program = """
        #include "kernel_operator.h"
        #include "tiling/tiling_api.h"
        namespace optiling { struct Mine { ::PadTiling pad; }; }
        int main() { return sizeof(optiling::Mine); }
    """
    assert run_program([source(program)], include_dirs=[toolkit]).status == 4


def test_a_function_with_no_stand_in_says_how_to_run_it(kernel):
    with pytest.raises(sim.KernelError, match="library headers on the include path"):
        sim.launch(kernel("", "LocalTensor<float> x; AscendC::Hypot(x, x, x, 8);"))
