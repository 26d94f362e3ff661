"""Programs and kernel tests that were written for the vendor's CPU mode."""

from pathlib import Path

import pytest

from aicore_sim.frontends.ascendc import run_program
from aicore_sim.frontends.programs import run_user_program

KERNEL = """
    #include "kernel_operator.h"
    extern "C" __global__ __aicore__ void shift(GM_ADDR x, GM_ADDR y, GM_ADDR tiling) {
        GET_TILING_DATA(data, tiling);
        AscendC::GlobalTensor<DTYPE_X> in, out;
        in.SetGlobalBuffer((__gm__ DTYPE_X*)x + 8 * AscendC::GetBlockIdx());
        out.SetGlobalBuffer((__gm__ DTYPE_X*)y + 8 * AscendC::GetBlockIdx());
        AscendC::LocalTensor<DTYPE_X> tile(AscendC::TPosition::VECCALC, 0, 8);
        AscendC::DataCopy(tile, in, 8);
        AscendC::PipeBarrier<PIPE_ALL>();
        if (TILING_KEY_IS(1)) AscendC::Adds(tile, tile, data.by[1], 8);
        if (TILING_KEY_IS(2)) AscendC::Muls(tile, tile, data.by[1], 8);
        AscendC::PipeBarrier<PIPE_ALL>();
        AscendC::DataCopy(out, tile, 8);
    }
"""
TILING = """
    constexpr int SLOTS = 2;
    BEGIN_TILING_DATA_DEF(ShiftData)
    TILING_DATA_FIELD_DEF_ARR(int32_t, SLOTS, by);
    END_TILING_DATA_DEF;
    REGISTER_TILING_DATA_CLASS(Shift, ShiftData)
"""
TEST = """
    #include "gtest/gtest.h"
    #include "filling.h"
    #ifdef __CCE_KT_TEST__
    #include "tikicpulib.h"
    #endif
    extern "C" void shift(uint8_t* x, uint8_t* y, uint8_t* tiling);
    int last_after(int key) {
        auto *x = (int*)AscendC::GmAlloc(64), *y = (int*)AscendC::GmAlloc(64);
        auto* tiling = (ShiftData*)AscendC::GmAlloc(sizeof(ShiftData));
        count_up(x, 16);
        tiling->by[1] = 3;
        ICPU_SET_TILING_KEY(key);
        AscendC::SetKernelMode(KernelMode::AIV_MODE);
        ICPU_RUN_KF(shift, 2, (uint8_t*)x, (uint8_t*)y, (uint8_t*)tiling);
        const int last = y[15];
        for (void* each : {(void*)x, (void*)y, (void*)tiling}) AscendC::GmFree(each);
        return last;
    }
    TEST(Shift, Adds) { EXPECT_EQ(last_after(1), 18); }
    TEST(Shift, Multiplies) { EXPECT_EQ(last_after(2), 45); }
    TEST(Shift, Wrong) { EXPECT_EQ(last_after(2), 0); }
"""


@pytest.mark.skipif(not Path("/usr/include/gtest").is_dir(), reason="it needs GoogleTest (libgtest-dev)")
def test_a_kernel_test_gets_what_its_repository_would_add(source, capsys):
    source(KERNEL, "math/shift/op_kernel/shift.cpp")
    source(TILING, "math/shift/op_host/shift_tiling.h")
    source('AddOpTestCase(shift "ascend910b" "-DDTYPE_X=int32_t")', "math/shift/tests/ut/op_kernel/CMakeLists.txt")
    source("void count_up(int* numbers, int count);", "tests/ut/op_kernel/filling.h")
    source("void count_up(int* at, int n) { while (n--) at[n] = n; }", "tests/ut/op_kernel/filling.cpp")
    test, runs = source(TEST, "math/shift/tests/ut/op_kernel/test_shift.cpp"), []
    assert "status 1" in run_user_program([str(test)], {}, [], runs.append, {})
    out = capsys.readouterr().out
    assert "[  PASSED  ] 2 tests" in out
    assert "[  FAILED  ] Shift.Wrong" in out
    assert [(run.cores, list(run.outputs), run.findings) for run in runs] == [(2, ["y"], [])] * 3


def test_memory_is_fresh_until_the_host_or_a_kernel_writes_it(source):
    path = source(
        """
        #include "tikicpulib.h"
        __global__ void relay(__gm__ int* x, __gm__ int* y) { *y = *x; }
        int main() {
            int *shared = (int*)AscendC::GmAlloc(4), *other = (int*)AscendC::GmAlloc(4), *device, *filled;
            aclrtMalloc((void**)&device, 4, ACL_MEM_MALLOC_HUGE_FIRST);
            aclrtMalloc((void**)&filled, 4, ACL_MEM_MALLOC_HUGE_FIRST);
            aclrtMemset(filled, 4, 0, 4);
            ICPU_RUN_KF(relay, 1, shared, filled);
            ICPU_RUN_KF(relay, 1, device, filled);
            *shared = 7;
            ICPU_RUN_KF(relay, 1, shared, device);
            ICPU_RUN_KF(relay, 1, device, other);
            ICPU_RUN_KF(relay, 1, filled, device);
            return *other;
        }
        """
    )
    runs, status = run_program(path)
    assert status == 7
    assert [any(each.code == "undefined" for each in run.findings) for run in runs] == [True, True, False, False, False]
