#include "kernel_operator.h"
using namespace AscendC;

extern "C" __global__ __aicore__ void scale_custom(GM_ADDR in, GM_ADDR out, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    GlobalTensor<DTYPE_X> x, y;
    x.SetGlobalBuffer((__gm__ DTYPE_X*)in);
    y.SetGlobalBuffer((__gm__ DTYPE_VALUES*)out);
    LocalTensor<DTYPE_X> tile(TPosition::VECIN, 0, 64);
    DataCopy(tile, x, data.span.length);
    PipeBarrier<PIPE_ALL>();
    Muls(tile, tile, data.factor, data.span.length);
    PipeBarrier<PIPE_ALL>();
    Adds(tile, tile, float(data.offsets[0] + data.offsets[1] + data.offsets[2]), data.span.length);
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, tile, data.span.length);
}
