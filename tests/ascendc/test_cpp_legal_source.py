"""Legal Ascend C that g++ alone, or a guess from names, would refuse or mistime."""

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim.frontends.ascendc.syntax import Syntax

AWKWARD = """
    #include <cmath>
    #include "kernel_operator.h"
    using namespace AscendC;
    namespace bounds { constexpr int Min = 8; }
    struct Limits { static constexpr int Max = 8; };
    struct Shape { int n; };
    template <const Shape& shape> int Size() { return shape.n; }
    template <class T> struct Tiles {
        static constexpr Shape narrow{3}, wide{narrow.n * 2};
        int Sum();
    };
    template <class U> using Short = Tiles<U>;
    template <class T> int Short<T>::Sum() { return Size<narrow>() + Size<wide>(); }
    template <class T> __aicore__ inline T side(T n) { return n + 1; }
    template <class V> V side(V other) { return other - 1; }
    __aicore__ inline uint32_t lane() { return Simt::GetThreadIdx(); }
    __simt_vf__ __aicore__ LAUNCH_BOUND(512) inline void threads(__gm__ float* y) { y[lane() + blockDim.x] = 0; }

    extern "C" __global__ __aicore__ void floor(__gm__ float* y, bool simt = false) {
        if (simt) Simt::VF_CALL<threads>(Simt::Dim3{512}, y);
        __ubuf__ float first[8], second[2][4];
        LocalTensor<float> low(TPosition::VECCALC, 0, 8), high(TPosition::VECCALC, 32, 8);
        Duplicate(low, 1.0f, 8);
        Duplicate(high, 2.0f, 8);
        Min(low, low, high, bounds::Min);
        Max(high, low, high, Limits::Max);
        first[0] = 5, second[1][3] = 6;
        y[0] = low(0), y[1] = high(0), y[2] = Tiles<half>().Sum(), y[3] = side(10), y[4] = first[0] * second[1][3];
    }
"""


def test_names_aliases_twins_and_unused_simt_code(source):
    floor, y = sim.load(source(AWKWARD), "floor"), np.zeros(5, np.float32)
    assert not sim.launch(floor, y, False).findings
    assert list(y) == [1, 2, 9, 11, 30]
    with pytest.raises(sim.KernelError, match="threads is unsupported: SIMT") as caught:
        sim.launch(floor, y, True)
    assert caught.value.run.errors[0].locations[0][1] == 20


def test_an_unroll_count_is_the_macro_of_that_moment(kernel):
    def function(name, count):
        steps = "Reg::Exp(a, a, all); Reg::Ln(a, a, all);" + "Reg::Adds(a, a, 1.0f, all);" * 12
        return f"""
            __simd_vf__ inline void {name}(__ubuf__ float* p) {{
                Reg::RegTensor<float> a;
                Reg::MaskReg all = Reg::CreateMask<float>();
                #pragma unroll {count}
                for (uint16_t i = 0; i < 64; ++i) {{
                    Reg::LoadAlign(a, p + i * 64); {steps} Reg::StoreAlign(p + 4096 + i * 64, a, all);
                }}
            }}
        """

    before = f"""
            #if __NPU_ARCH__ == 3510
            #define TIMES(n) (2 * n)
            #else
            #define TIMES(n) 1
            #endif
            #define COUNT TIMES(4)
            {function("by_macro", "COUNT")} {function("eight", 8)}
            #undef COUNT
            #define COUNT 1
            {function("once", "COUNT")}
    """
    body = """
        auto* p = (__ubuf__ float*)LocalTensor<float>(TPosition::VECCALC, 0, 8192).GetPhyAddr();
        which == 0 ? by_macro(p) : which == 1 ? eight(p) : once(p);
    """
    probe = kernel("int which", body, before)
    by_macro, eight, once = (sim.launch(probe, which, chip="950pr", checks=False).cycles for which in range(3))
    assert abs(by_macro - eight) < 10 < abs(once - eight)


def test_kernels_are_found_among_code_that_does_not_parse():
    syntax = Syntax(
        """
        UNKNOWN_MACRO(a, , b) int broken(;
        namespace a::b { template <class T, int mode> __global__ __aicore__ void first(T* x, Pair<int, 2> y = {}); }
        const char* text = "__global__ void quoted(int z) {";
        extern "C" __global__ __mix__(0, 1) void second(const Tiling& __restrict tiling, int (&list)[2], int) {}
        """
    )
    assert {name: kernel[:3] for name, kernel in syntax.kernels().items()} == {
        "first": ("a::b::", ["x", "y"], ["class T", "int mode"]),
        "second": ("", ["tiling", "list", "argument 3"], []),
    }
