// z = x + y, double-buffered. Each core takes an equal share.
#include "kernel_operator.h"

using namespace AscendC;

template <typename T>
class Adder {
public:
    __aicore__ inline Adder(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t total, uint32_t tile) : tile_(tile) {
        share_ = total / GetBlockNum();
        x_.SetGlobalBuffer((__gm__ T*)x + share_ * GetBlockIdx(), share_);
        y_.SetGlobalBuffer((__gm__ T*)y + share_ * GetBlockIdx(), share_);
        z_.SetGlobalBuffer((__gm__ T*)z + share_ * GetBlockIdx(), share_);
        pipe_.InitBuffer(xs_, 2, tile * sizeof(T));
        pipe_.InitBuffer(ys_, 2, tile * sizeof(T));
        pipe_.InitBuffer(zs_, 2, tile * sizeof(T));
    }

    __aicore__ inline void Run() {
        for (uint32_t at = 0; at < share_; at += tile_) {
            LocalTensor<T> a = xs_.AllocTensor<T>();
            LocalTensor<T> b = ys_.AllocTensor<T>();
            DataCopy(a, x_[at], tile_);
            DataCopy(b, y_[at], tile_);
            xs_.EnQue(a);
            ys_.EnQue(b);

            a = xs_.DeQue<T>();
            b = ys_.DeQue<T>();
            LocalTensor<T> sum = zs_.AllocTensor<T>();
            Add(sum, a, b, tile_);
            zs_.EnQue(sum);
            xs_.FreeTensor(a);
            ys_.FreeTensor(b);

            sum = zs_.DeQue<T>();
            DataCopy(z_[at], sum, tile_);
            zs_.FreeTensor(sum);
        }
    }

private:
    TPipe pipe_;
    TQue<TPosition::VECIN, 2> xs_, ys_;
    TQue<TPosition::VECOUT, 2> zs_;
    GlobalTensor<T> x_, y_, z_;
    uint32_t share_, tile_;
};

extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t total, uint32_t tile) {
    Adder<DTYPE_X>(x, y, z, total, tile).Run();
}
