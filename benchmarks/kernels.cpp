// The benchmark's kernels in Ascend C. DTYPE is the element type.
#include "kernel_operator.h"
using namespace AscendC;

// The same calls as examples/add.py.
extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t perCore, uint32_t tile, uint32_t buffers)
{
    uint64_t first = uint64_t(GetBlockIdx()) * perCore;
    GlobalTensor<DTYPE> xGm, yGm, zGm;
    xGm.SetGlobalBuffer((__gm__ DTYPE*)x + first, perCore);
    yGm.SetGlobalBuffer((__gm__ DTYPE*)y + first, perCore);
    zGm.SetGlobalBuffer((__gm__ DTYPE*)z + first, perCore);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> xQueue, yQueue;
    TQue<TPosition::VECOUT, 1> zQueue;
    pipe.InitBuffer(xQueue, buffers, tile * sizeof(DTYPE));
    pipe.InitBuffer(yQueue, buffers, tile * sizeof(DTYPE));
    pipe.InitBuffer(zQueue, buffers, tile * sizeof(DTYPE));
    for (uint32_t start = 0; start < perCore; start += tile) {
        uint32_t count = perCore - start < tile ? perCore - start : tile;
        LocalTensor<DTYPE> a = xQueue.AllocTensor<DTYPE>(), b = yQueue.AllocTensor<DTYPE>();
        DataCopy(a, xGm[start], count);
        DataCopy(b, yGm[start], count);
        xQueue.EnQue(a);
        yQueue.EnQue(b);
        a = xQueue.DeQue<DTYPE>();
        b = yQueue.DeQue<DTYPE>();
        LocalTensor<DTYPE> c = zQueue.AllocTensor<DTYPE>();
        Add(c, a, b, count);
        zQueue.EnQue(c);
        xQueue.FreeTensor(a);
        yQueue.FreeTensor(b);
        c = zQueue.DeQue<DTYPE>();
        DataCopy(zGm[start], c, count);
        zQueue.FreeTensor(c);
    }
}

// Queues and scalar work: each short row is multiplied by a factor that the scalar unit reads.
extern "C" __global__ __aicore__ void scale_rows(GM_ADDR x, GM_ADDR y, uint32_t rows, uint32_t columns)
{
    GlobalTensor<float> xGm, yGm;
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    pipe.InitBuffer(inputs, 2, columns * sizeof(float));
    pipe.InitBuffer(outputs, 2, columns * sizeof(float));
    for (uint32_t row = 0; row < rows; ++row) {
        uint64_t start = (uint64_t(GetBlockIdx()) * rows + row) * columns;
        xGm.SetGlobalBuffer((__gm__ float*)x + start, columns);
        yGm.SetGlobalBuffer((__gm__ float*)y + start, columns);
        LocalTensor<float> in = inputs.AllocTensor<float>();
        DataCopy(in, xGm, columns);
        inputs.EnQue(in);
        in = inputs.DeQue<float>();
        LocalTensor<float> out = outputs.AllocTensor<float>();
        Muls(out, in, in.GetValue(0) + in.GetValue(1), columns);
        outputs.EnQue(out);
        inputs.FreeTensor(in);
        out = outputs.DeQue<float>();
        DataCopy(yGm, out, columns);
        outputs.FreeTensor(out);
    }
}

#if __NPU_ARCH__ == 3510
// Written out, not called from the library, so that every register instruction crosses over from C++.
__simd_vf__ inline void HalfLogRatio(__ubuf__ float* out, __ubuf__ float* in, uint32_t left, uint16_t trips)
{
    Reg::RegTensor<float> one, value, above, below;
    Reg::Duplicate(one, 1.0f);
    for (uint16_t trip = 0; trip < trips; ++trip) {
        Reg::MaskReg lanes = Reg::UpdateMask<float>(left);
        Reg::LoadAlign(value, in + 64 * trip);
        Reg::Adds(above, value, 1.0f, lanes);
        Reg::Sub(below, one, value, lanes);
        Reg::Div(value, above, below, lanes);
        Reg::Ln(value, value, lanes);
        Reg::Muls(value, value, 0.5f, lanes);
        Reg::StoreAlign(out + 64 * trip, value, lanes);
    }
}

extern "C" __global__ __aicore__ void inverse_tanh(GM_ADDR x, GM_ADDR y, uint32_t perCore, uint32_t tile)
{
    uint64_t first = uint64_t(GetBlockIdx()) * perCore;
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x + first, perCore);
    yGm.SetGlobalBuffer((__gm__ float*)y + first, perCore);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    pipe.InitBuffer(inputs, 2, tile * sizeof(float));
    pipe.InitBuffer(outputs, 2, tile * sizeof(float));
    for (uint32_t start = 0; start < perCore; start += tile) {
        LocalTensor<float> in = inputs.AllocTensor<float>();
        DataCopy(in, xGm[start], tile);
        inputs.EnQue(in);
        in = inputs.DeQue<float>();
        LocalTensor<float> out = outputs.AllocTensor<float>();
        asc_vf_call<HalfLogRatio>((__ubuf__ float*)out.GetPhyAddr(), (__ubuf__ float*)in.GetPhyAddr(), tile, uint16_t(tile / 64));
        outputs.EnQue(out);
        inputs.FreeTensor(in);
        out = outputs.DeQue<float>();
        DataCopy(yGm[start], out, tile);
        outputs.FreeTensor(out);
    }
}
#endif
