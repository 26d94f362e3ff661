#pragma once
#include "kernel_operator.h"

template <class T>
__aicore__ inline AscendC::GlobalTensor<T> Global(__gm__ T* pointer) {
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(pointer);
    return tensor;
}

template <class To, class From>
__aicore__ inline void Move(const To& to, const From& from, uint32_t count) {
    AscendC::PipeBarrier<PIPE_ALL>();
    AscendC::DataCopy(to, from, count);
    AscendC::PipeBarrier<PIPE_ALL>();
}
