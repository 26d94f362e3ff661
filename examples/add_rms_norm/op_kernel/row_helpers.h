// Moving and reducing one row. Every load of the kernel goes through LoadRow, and every store through StoreRow.
#pragma once
#include "kernel_operator.h"

namespace Rows {
using namespace AscendC;

template <typename T>
__aicore__ inline void LoadRow(TQue<TPosition::VECIN, 1>& queue, const GlobalTensor<T>& source, uint32_t count) {
    LocalTensor<T> row = queue.AllocTensor<T>();
    DataCopyPad(row, source, DataCopyExtParams{1, uint32_t(count * sizeof(T)), 0, 0, 0}, DataCopyPadExtParams<T>{});
    queue.EnQue(row);
}

template <typename T>
__aicore__ inline void StoreRow(const GlobalTensor<T>& target, TQue<TPosition::VECOUT, 1>& queue, uint32_t count) {
    LocalTensor<T> row = queue.DeQue<T>();
    DataCopyPad(target, row, DataCopyExtParams{1, uint32_t(count * sizeof(T)), 0, 0, 0});
    queue.FreeTensor(row);
}

// Take the next row from a queue, as floats.
template <typename T>
__aicore__ inline void Widen(const LocalTensor<float>& wide, TQue<TPosition::VECIN, 1>& queue, uint32_t count) {
    LocalTensor<T> row = queue.DeQue<T>();
    Cast(wide, row, RoundMode::CAST_NONE, count);
    queue.FreeTensor(row);
}

// Round floats to T, and put them on a queue.
template <typename T>
__aicore__ inline void Narrow(TQue<TPosition::VECOUT, 1>& queue, const LocalTensor<float>& wide, uint32_t count) {
    LocalTensor<T> row = queue.AllocTensor<T>();
    Cast(row, wide, RoundMode::CAST_RINT, count);
    queue.EnQue(row);
}

// The sum ends up in work[0].
__aicore__ inline void SumOfSquares(const LocalTensor<float>& work, const LocalTensor<float>& x, uint32_t count) {
    Mul(work, x, x, count);
    PipeBarrier<PIPE_V>();
    ReduceSum(work, work, work, count);
    PipeBarrier<PIPE_V>();
}

// The scalar unit waits for the vector unit, and reads a tensor's first element.
__aicore__ inline float FirstOf(const LocalTensor<float>& tensor) {
    const TEventID event = GetTPipePtr()->FetchEventID(HardEvent::V_S);
    SetFlag<HardEvent::V_S>(event);
    WaitFlag<HardEvent::V_S>(event);
    return tensor.GetValue(0);
}

}  // namespace Rows
