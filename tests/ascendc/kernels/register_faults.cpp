// Each case but the first is wrong at the line that carries its number.
#include "kernel_operator.h"
using namespace AscendC;
using namespace AscendC::Reg;

constexpr CastTrait widen = {RegLayout::ZERO, SatMode::UNKNOWN, MaskMergeMode::ZEROING, RoundMode::UNKNOWN};
constexpr CastTrait unsaturated = {RegLayout::ZERO, SatMode::UNKNOWN, MaskMergeMode::ZEROING, RoundMode::CAST_RINT};
constexpr SqrtSpecificMode exact = {MaskMergeMode::ZEROING, true};

__simd_vf__ inline void rows(__ubuf__ float* p, bool reloads) {
    RegTensor<float> x;
    uint32_t left = 128;
    for (uint16_t row = 0; row < 2; ++row) {
        if (reloads) left = 128;
        for (uint16_t i = 0; i < 2; ++i) {
            MaskReg live = UpdateMask<float>(left);  // 1
            LoadAlign(x, p + row * 128 + i * 64);
            StoreAlign(p + row * 128 + i * 64, x, live);
        }
    }
}

__simd_vf__ inline void one(int which, __ubuf__ float* p, __ubuf__ half* halves) {
    RegTensor<float> x;
    RegTensor<half> h;
    RegTensor<int32_t> n;
    UnalignReg stream;
    MaskReg all = CreateMask<float>();
    LoadAlign(x, p);
    LoadAlign(n, (__ubuf__ int32_t*)p);
    LoadAlign<half, LoadDist::DIST_UNPACK_B16>(h, halves + 192);
    if (which == 2) Muls(x, x, 2.0, all);  // 2
    if (which == 3) ShiftLefts(n, n, 2, all);  // 3
    if (which == 4) Cast<half, float, unsaturated>(h, x, all);  // 4
    if (which == 5) MulAddDst<float, MaskMergeMode::MERGING>(x, x, x, all);  // 5
    if (which == 6) Move<float, MaskMergeMode::ZEROING>(x, x, all);  // 6
    if (which == 7) Sqrt<half, &exact>(h, h, all);  // 7
    if (which == 8) LoadAlign(h, halves + 192);  // 8
    if (which == 0 || which == 8) Cast<float, half, widen>(x, h, all);
    StoreAlign(p, x, all);
}

__global__ __aicore__ void probe(GM_ADDR data, int which) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    TBuf<> wide;
    GlobalTensor<float> stored;
    stored.SetGlobalBuffer((__gm__ float*)data, 256);
    pipe.InitBuffer(wide, 1024);
    pipe.InitBuffer(queue, 2, 512);
    LocalTensor<float> x = wide.Get<float>(), first = queue.AllocTensor<float>();
    DataCopy(x, stored, 256);
    DataCopy(first, stored, 128);
    PipeBarrier<PIPE_ALL>();
    rows((__ubuf__ float*)x.GetPhyAddr(), which != 1);
    one(which, (__ubuf__ float*)x.GetPhyAddr(), (__ubuf__ half*)first.GetPhyAddr());
    queue.FreeTensor(first);
}
