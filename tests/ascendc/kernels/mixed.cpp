// One of each family of call, with hand-placed buffers and flags. test_cpp_streams.py has the same kernel in Python.
#include "kernel_operator.h"

using namespace AscendC;

__global__ __aicore__ void mixed(__gm__ half* x, __gm__ float* y, float bias) {
    GlobalTensor<half> in;
    GlobalTensor<float> out;
    in.SetGlobalBuffer(x);
    out.SetGlobalBuffer(y);
    LocalTensor<half> narrow(TPosition::VECIN, 0, 128);
    LocalTensor<float> wide(TPosition::VECCALC, 1024, 128), other(TPosition::VECCALC, 2048, 128);
    LocalTensor<uint8_t> bits(TPosition::VECCALC, 4096, 32);

    DataCopyPad(narrow, in, DataCopyExtParams{1, 250, 0, 0, 0}, DataCopyPadExtParams<half>{true, 0, 3, 1});
    SetFlag<HardEvent::MTE2_V>(EVENT_ID1);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID1);
    Cast(wide, narrow, RoundMode::CAST_NONE, 128);
    PipeBarrier<PIPE_V>();
    Adds(other, wide, bias, 64, 2, {1, 1, 8, 8});
    CompareScalar(bits, other, 0.0f, CMPMODE::GT, 128);
    Select(other, bits, other, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 128);
    uint64_t even[2] = {0x5555555555555555, 0};
    Mul(other, other, wide, even, 2, {1, 1, 1, 8, 8, 8});
    WholeReduceMax(wide, other, 64, 2, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    SetFlag<HardEvent::V_S>(EVENT_ID0);
    WaitFlag<HardEvent::V_S>(EVENT_ID0);
    float top = wide.GetValue(0) > wide.GetValue(1) ? 1.0f : 2.0f;
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(100);
    Muls<float, false>(other, other, top, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});
    SetMaskNorm();
    ResetMask();
    SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
    DataCopy(out, other, DataCopyParams{2, 8, 0, 0});
}
