#include "kernel_operator.h"
#include "row_helpers.h"

using namespace AscendC;
using namespace Rows;

template <typename T>
class AddRmsNorm {
public:
    __aicore__ inline AddRmsNorm(TPipe& pipe, const AddRmsNormTilingData& tiling) : tiling(tiling) {
        const uint32_t padded = (tiling.columns + 15) / 16 * 16;
        pipe.InitBuffer(x1Queue, tiling.buffers, padded * sizeof(T));
        pipe.InitBuffer(x2Queue, tiling.buffers, padded * sizeof(T));
        pipe.InitBuffer(yQueue, tiling.buffers, padded * sizeof(T));
        pipe.InitBuffer(xQueue, tiling.buffers, padded * sizeof(T));
        pipe.InitBuffer(rstdQueue, tiling.buffers, 32);
        pipe.InitBuffer(sumBuffer, padded * sizeof(float));
        pipe.InitBuffer(workBuffer, padded * sizeof(float));
        pipe.InitBuffer(gammaBuffer, padded * sizeof(float));
    }

    __aicore__ inline void Process(GM_ADDR x1, GM_ADDR x2, GM_ADDR gamma, GM_ADDR y, GM_ADDR rstd, GM_ADDR x) {
        const uint32_t columns = tiling.columns;
        const uint64_t first = GetBlockIdx() * tiling.rowsPerCore;
        const uint64_t end = first + tiling.rowsPerCore < tiling.rows ? first + tiling.rowsPerCore : tiling.rows;
        LoadRow(x1Queue, At<T>(gamma, 0), columns);
        Widen<T>(gammaBuffer.Get<float>(), x1Queue, columns);
        for (uint64_t row = first; row < end; ++row) {
            LoadRow(x1Queue, At<T>(x1, row * columns), columns);
            LoadRow(x2Queue, At<T>(x2, row * columns), columns);
            AddRows();
            StoreRow(At<T>(x, row * columns), xQueue, columns);
            Normalize();
            StoreRow(At<float>(rstd, row), rstdQueue, 1);
            StoreRow(At<T>(y, row * columns), yQueue, columns);
        }
    }

private:
    template <typename U>
    __aicore__ inline GlobalTensor<U> At(GM_ADDR base, uint64_t offset) {
        GlobalTensor<U> tensor;
        tensor.SetGlobalBuffer(reinterpret_cast<__gm__ U*>(base) + offset);
        return tensor;
    }

    __aicore__ inline void AddRows() {
        LocalTensor<float> sum = sumBuffer.Get<float>(), work = workBuffer.Get<float>();
        PipeBarrier<PIPE_V>();  // the previous row has finished with both
        Widen<T>(sum, x1Queue, tiling.columns);
        Widen<T>(work, x2Queue, tiling.columns);
        PipeBarrier<PIPE_V>();
        Add(sum, sum, work, tiling.columns);
        PipeBarrier<PIPE_V>();
        Narrow<T>(xQueue, sum, tiling.columns);
    }

    __aicore__ inline void Normalize() {
        LocalTensor<float> sum = sumBuffer.Get<float>(), work = workBuffer.Get<float>();
        SumOfSquares(work, sum, tiling.columns);
        const float scale = 1.0f / sqrt(FirstOf(work) * tiling.meanFactor + tiling.epsilon);
        LocalTensor<float> rstd = rstdQueue.AllocTensor<float>();
        Duplicate(rstd, scale, 1);
        rstdQueue.EnQue(rstd);
        Muls(sum, sum, scale, tiling.columns);
        PipeBarrier<PIPE_V>();
        Mul(sum, sum, gammaBuffer.Get<float>(), tiling.columns);
        PipeBarrier<PIPE_V>();
        Narrow<T>(yQueue, sum, tiling.columns);
    }

    const AddRmsNormTilingData& tiling;
    TQue<TPosition::VECIN, 1> x1Queue, x2Queue;
    TQue<TPosition::VECOUT, 1> yQueue, xQueue, rstdQueue;
    TBuf<TPosition::VECCALC> sumBuffer, workBuffer, gammaBuffer;
};

extern "C" __global__ __aicore__ void add_rms_norm(GM_ADDR x1, GM_ADDR x2, GM_ADDR gamma, GM_ADDR y, GM_ADDR rstd,
                                                   GM_ADDR x, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    TPipe pipe;
    if (TILING_KEY_IS(1)) {
        AddRmsNorm<half>(pipe, tilingData).Process(x1, x2, gamma, y, rstd, x);
    } else if (TILING_KEY_IS(2)) {
        AddRmsNorm<bfloat16_t>(pipe, tilingData).Process(x1, x2, gamma, y, rstd, x);
    }
}
