// The vendor's sample of 64-bit division on arch 3510, written from its description.
#include "kernel_operator.h"
using namespace AscendC;
using namespace AscendC::MicroAPI;

constexpr uint32_t COUNT = 10240, STEP = 32;

template <const RegTrait& trait>
__simd_vf__ inline void Divide(__ubuf__ int64_t* z, __ubuf__ int64_t* x, __ubuf__ int64_t* y) {
    constexpr auto UPDATE = PostLiteral::POST_MODE_UPDATE;
    RegTensor<int64_t, trait> a, b, quotient;
    MaskReg all = CreateMask<int64_t, MaskPattern::ALL, trait>();
    for (uint16_t trip = 0; trip < COUNT / STEP; ++trip) {
        LoadAlign<int64_t, UPDATE>(a, x, STEP);
        LoadAlign<int64_t, UPDATE>(b, y, STEP);
        Div(quotient, a, b, all);
        StoreAlign<int64_t, UPDATE>(z, quotient, STEP, all);
    }
}

extern "C" __global__ __aicore__ void div_i64(__gm__ int64_t* x, __gm__ int64_t* y, __gm__ int64_t* z, bool pairs) {
    InitSocState();
    GlobalTensor<int64_t> xs, ys, zs;
    xs.SetGlobalBuffer(x);
    ys.SetGlobalBuffer(y);
    zs.SetGlobalBuffer(z);
    LocalMemAllocator<Hardware::UB> memory;
    LocalTensor<int64_t> a = memory.Alloc<int64_t, COUNT>(), b = memory.Alloc<int64_t, COUNT>();
    LocalTensor<int64_t> quotients = memory.Alloc<int64_t, COUNT>();
    DataCopy(a, xs, COUNT);
    DataCopy(b, ys, COUNT);
    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
    auto pointer = [](const LocalTensor<int64_t>& tensor) { return (__ubuf__ int64_t*)tensor.GetPhyAddr(); };
    if (pairs)
        asc_vf_call<Divide<RegTraitNumTwo>>(pointer(quotients), pointer(a), pointer(b));
    else
        asc_vf_call<Divide<RegTraitNumOne>>(pointer(quotients), pointer(a), pointer(b));
    SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
    WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
    DataCopy(zs, quotients, COUNT);
    PipeBarrier<PIPE_ALL>();
}
