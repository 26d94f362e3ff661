// Register functions for test_cpp_registers.py. Each reads from the first 2 KiB of one buffer and writes to the second.
#include "kernel_operator.h"
using namespace AscendC;
using namespace AscendC::MicroAPI;

constexpr auto UPDATE = PostLiteral::POST_MODE_UPDATE;
constexpr CastTrait ODD = {RegLayout::ONE, SatMode::SAT, MaskMergeMode::ZEROING, RoundMode::CAST_FLOOR};
constexpr DivSpecificMode KEEP_SUBNORMALS = {MaskMergeMode::ZEROING, false, DivAlgo::PRECISION_1ULP_FTZ_FALSE};

// The twin of `assorted` in the test.
__simd_vf__ inline void Assorted(__ubuf__ float* out, __ubuf__ float* in) {
    RegTensor<float> x, y, z;
    RegTensor<half> narrow;
    RegTensor<uint32_t> index;
    MaskReg all = CreateMask<float>(), tail, chosen;
    uint32_t left = 200;
    Duplicate(z, 0.5);
#pragma unroll 2
    for (uint16_t i = 0; i < 4; ++i) {
        tail = UpdateMask<float>(left);
        LoadAlign<float, UPDATE>(x, in, 64);
        LoadAlign<float, LoadDist::DIST_BRC_B32>(y, in, CreateAddrReg<float>(i, 1));
        Div<float, &KEEP_SUBNORMALS>(y, x, y, tail);
        Axpy(y, x, float(i), tail);
        Compares<float, CMPMODE::GT>(chosen, y, 1, tail);
        Not(chosen, chosen, tail);
        Select(y, x, y, chosen);
        Max<float, MaskMergeMode::MERGING>(z, z, y, tail);
        Cast<half, float, ODD>(narrow, y, tail);
        StoreAlign(out + i * 64, (RegTensor<float>&)narrow, tail);
    }
    LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
    Arange<int32_t, IndexOrder::DECREASE_ORDER>((RegTensor<int32_t>&)index, 0);
    ShiftLefts(index, index, int16_t(1), all);
    Gather(x, out, index, all);
    StoreAlign<float, DataCopyMode::DATA_BLOCK_COPY>(out + 256, x, 2, all);
    Reduce<ReduceType::MAX>(z, z, all);
    Store(out + 401, z, 2);
}

// The same under the old names.
__aicore__ inline void OldNames(__ubuf__ float* out, __ubuf__ float* in) {
    __VEC_SCOPE__ {
        RegTensor<float> x, y, z;
        RegTensor<half> narrow;
        RegTensor<uint32_t> index;
        MaskReg all = CreateMask<float>(), tail, chosen;
        UnalignReg stream;
        uint32_t left = 200;
        Duplicate<float>(z, 0.5f);
#pragma unroll 2
        for (uint16_t i = 0; i < 4; ++i) {
            tail = UpdateMask<float>(left);
            DataCopy<float, UPDATE>(x, in, 64);
            DataCopy<float, LoadDist::DIST_BRC_B32>(y, in + i);
            Div<float, &KEEP_SUBNORMALS>(y, x, y, tail);
            Axpy(y, x, float(i), tail);
            CompareScalar<float, CMPMODE::GT>(chosen, y, 1, tail);
            MaskNot(chosen, chosen, tail);
            Select(y, x, y, chosen);
            Max<float, MaskMergeMode::MERGING>(z, z, y, tail);
            Cast<half, float, ODD>(narrow, y, tail);
            DataCopy(out, (RegTensor<float>&)narrow, CreateAddrReg<float>(i, 64), tail);
        }
        LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();
        Arange<int32_t, IndexOrder::DECREASE_ORDER>((RegTensor<int32_t>&)index, 0);
        ShiftLefts(index, index, int16_t(1), all);
        DataCopyGather(x, out, index, all);
        DataCopy<float, DataCopyMode::DATA_BLOCK_COPY, PostLiteral::POST_MODE_NORMAL>(out, x, 2, 32, all);
        ReduceMax(z, z, all);
        out += 401;
        DataCopyUnAlign(out, z, stream, 2);
        DataCopyUnAlignPost(out, stream, 0);
    }
}

// out[0:64] = max(a * 3, widened low half of b) for the first 50 lanes, then the high halves of a, then the sum of a.
__simd_vf__ inline void Pairs(__ubuf__ int64_t* out, __ubuf__ int64_t* in) {
    RegTensor<int64_t, RegTraitNumTwo> a, b, c;
    RegTensor<int32_t> low;
    MaskReg all = CreateMask<int64_t, MaskPattern::ALL, RegTraitNumTwo>(), greater;
    uint32_t left = 50;
    LoadAlign(a, in);
    LoadAlign(b, in + 64);
    Pack((RegTensor<uint32_t>&)low, b);
    Cast<int64_t, int32_t, layoutZMrgZ>(b, low, all);
    Muls(c, a, 3, all);
    Compare<int64_t, CMPMODE::GT>(greater, c, b, all);
    Select(c, c, b, greater);
    StoreAlign(out, c, UpdateMask<int64_t, RegTraitNumTwo>(left));
    StoreAlign((__ubuf__ int32_t*)(out + 64), (RegTensor<int32_t>&)a.reg[1], all);
    Reduce<ReduceType::SUM>(c, a, all);
    Store(out + 96, c, 1);
}

// out[0:64] = in[63 - i] >> 3, out[64:128] = in[i] and 7 in turn, and out[128:160] holds 64 floats of in[i].
__simd_vf__ inline void PairsMoved(__ubuf__ int64_t* out, __ubuf__ int64_t* in) {
    RegTensor<int64_t, RegTraitNumTwo> a, b, index;
    RegTensor<int32_t> straight;
    RegTensor<float> narrow;
    MaskReg all = CreateMask<int32_t>();
    Arange<int64_t, IndexOrder::DECREASE_ORDER>(index, 0);
    Gather(a, in, (RegTensor<uint64_t, RegTraitNumTwo>&)index, all);
    ShiftRights(a, a, int16_t(3), all);
    Arange(straight, 0);
    Scatter(out, a, (RegTensor<uint32_t>&)straight, all);
    LoadAlign(a, in);
    Cast<float, int64_t, layoutZMrgZRndR>(narrow, a, all);
    StoreAlign((__ubuf__ float*)(out + 128), narrow, all);
    Duplicate(b, 7);
    Interleave(a, b, a, b);
    StoreAlign(out + 64, a, all);
}

// A scalar read of what the function itself has just stored, and a scalar store that a vector load then sees.
template <bool fenced>
__simd_vf__ inline void Scalars(__ubuf__ int32_t* out, __ubuf__ int32_t* in) {
    RegTensor<int32_t> x;
    uint32_t left = 64;
    vector_bool all = pset_b32(PAT_ALL);
    LoadAlign(x, in);
    Adds(x, x, in[5], plt_b32(left, POST_UPDATE));
    StoreAlign(out, x, all);
    if constexpr (fenced) LocalMemBar<MemType::VEC_STORE, MemType::SCALAR_LOAD>();
    out[64] = out[3] + 1;
    mem_bar(ST_VLD);
    LoadAlign<int32_t, LoadDist::DIST_BRC_B32>(x, out + 64);
    StoreAlign(out + 128, x, all);
    asc_dump_reg<int32_t>(x, 7, 2);
}

__simd_vf__ inline void Compact(__ubuf__ int32_t* out, __ubuf__ int32_t* in) {
    RegTensor<int32_t> x;
    MaskReg positive;
    UnalignRegForStore stream;
    for (uint16_t i = 0; i < 4; ++i) {
        LoadAlign(x, in + i * 64);
        Compares<int32_t, CMPMODE::GT>(positive, x, 0, CreateMask<int32_t>());
        Squeeze<int32_t, Reg::GatherMaskMode::STORE_REG>(x, x, positive);
        StoreUnAlign(out + 1, x, stream);
    }
    StoreUnAlignPost(out + 1, stream);
}

// Every remaining overload, once.
__simd_vf__ inline void TheRest(__ubuf__ float* out, __ubuf__ float* in) {
    RegTensor<float> a, b;
    RegTensor<half> h;
    RegTensor<int32_t> i, j;
    RegTensor<uint32_t> u;
    RegTensor<uint16_t> counts;
    MaskReg m = CreateMask<float, MaskPattern::VL8>(), p, q;
    UnalignReg reading, writing;
    AddrReg none = CreateAddrReg<float>(0, 1, 0, 2, 0, 3, 0, 4);
    LoadAlign<float, LoadDist::DIST_DINTLV_B32>(a, b, in);
    LoadAlign<float, LoadDist::DIST_DINTLV_B32>(a, b, in, none);
    LoadAlign<float, UPDATE, LoadDist::DIST_DINTLV_B32>(a, b, in, 0);
    LoadAlign<float, DataCopyMode::DATA_BLOCK_COPY>(a, in, 2, m);
    LoadAlign<float, DataCopyMode::DATA_BLOCK_COPY, UPDATE>(a, in, 2, 1, m);
    LoadAlign(p, in), LoadAlign(p, in, none), LoadAlign<float, UPDATE, MaskDist::DIST_US>(p, in, 32);
    LoadUnAlignPre(reading, in), LoadUnAlign(a, reading, in), LoadUnAlign(a, reading, in, 8), Load(b, in + 1);
    LoadUnAlignPre(reading, in, none), LoadUnAlign(a, reading, in, none, 0);
    Abs(a, a, m), Relu(a, a, m), Neg(a, a, m), Exp(a, a, m), Sqrt(a, a, m), Ln(a, a, m), Log(a, a, m), Log2(a, a, m);
    Log10(a, a, m), Add(a, a, b, m), Sub(a, a, b, m), Mul(a, a, b, m), Min(a, a, b, m), Prelu(a, a, b, m);
    AbsSub(a, a, b, m), ExpSub(a, a, b, m), MulAddDst(a, a, b, m), MulDstAdd(a, a, b, m), MulsCast(h, a, 2, m);
    Maxs(a, a, 1, m), Mins(a, a, 1, m), LeakyRelu(a, a, 1, m), Truncate<float, RoundMode::CAST_CEIL>(a, a, m);
    Duplicate(i, 1, m), Duplicate(j, i, m), Move(j, i), Move(j, i, m), Not(i, i, m), And(i, i, j, m), Or(i, i, j, m);
    Xor(i, i, j, m), ShiftLeft(i, i, j, m), ShiftRight(i, i, j, m), ShiftRights(i, i, int16_t(1), m), Mull(i, j, i, j, m);
    Add(p, i, i, j, m), Sub(p, i, i, j, m), AddC(q, i, i, j, p, m), SubC(q, i, i, j, p, m), Unsqueeze(i, m);
    Interleave(i, j, i, j), DeInterleave(i, j, i, j), UnPack(i, (RegTensor<int16_t>&)j), Duplicate(u, 0), Gather(a, b, u);
    ReduceDataBlock<ReduceType::MIN>(a, a, m), ReduceDataBlock<ReduceType::MIN, float, MaskMergeMode::ZEROING>(a, a, m);
    PairReduceElem(a, a, m), ReduceSum(a, a, m), ReduceSumWithDataBlock(a, a, m), Duplicate(counts, 0);
    Histograms<uint8_t, uint16_t, HistogramsBinType::BIN0, HistogramsType::FREQUENCY>(counts, (RegTensor<uint8_t>&)u, m);
    And(p, p, q, m), Or(p, p, q, m), Xor(p, p, q, m), Select(p, p, q, m), Move(p, q), Move(p, q, m), Pack(p, q);
    UnPack(p, q), Interleave<float>(p, q, p, q), DeInterleave<float>(p, q, p, q), MaskGenWithRegTensor<uint32_t, 1>(p, u);
    q = MoveMask<float>(), GatherB(a, in, u, m), Scatter(out, a, u, CreateMask<float, MaskPattern::VL1>());
    Reg::ClearSpr<SpecialPurposeReg::AR>();
    out += 8;
    StoreAlign<float, UPDATE>(out, a, 8, m), StoreAlign<float, DataCopyMode::DATA_BLOCK_COPY, UPDATE>(out, a, 2, 1, m);
    StoreAlign<float, StoreDist::DIST_INTLV_B32>(out, a, a, m), StoreAlign(out + 128, q), StoreAlign(out + 136, q, none);
    out += 144;
    StoreAlign<float, UPDATE, MaskDist::DIST_PACK>(out, q, 32);
    StoreUnAlign(out, q, writing), StoreUnAlignPost(out, writing, 0);
    StoreUnAlign(out, a, writing, none), StoreUnAlignPost(out, writing, none);
}

__simd_vf__ inline void Overrun(__ubuf__ float* out, __ubuf__ float* in) {
    RegTensor<float> x;
    Duplicate(x, 1);
    StoreAlign(in + 504, x, CreateMask<float>());
}

__global__ __aicore__ void probe(GM_ADDR data, int which) {
    GlobalTensor<int32_t> stored;
    stored.SetGlobalBuffer((__gm__ int32_t*)data);
    LocalTensor<int32_t> in(TPosition::VECIN, 0, 512), out(TPosition::VECOUT, 2048, 512);
    DataCopy(in, stored, 512);
    DataCopy(out, stored[512], 512);
    PipeBarrier<PIPE_ALL>();
    auto from = in.GetPhyAddr(), to = out.GetPhyAddr();
    if (which == 0) asc_vf_call<Assorted>((__ubuf__ float*)to, (__ubuf__ float*)from);
    if (which == 1) OldNames((__ubuf__ float*)to, (__ubuf__ float*)from);
    if (which == 2) Pairs((__ubuf__ int64_t*)to, (__ubuf__ int64_t*)from);
    if (which == 3) Scalars<true>((__ubuf__ int32_t*)to, (__ubuf__ int32_t*)from);
    if (which == 4) Scalars<false>((__ubuf__ int32_t*)to, (__ubuf__ int32_t*)from);
    if (which == 5) {
        AscendC::ClearSpr<SpecialPurposeReg::AR>();
        VF_CALL<Compact>((__ubuf__ int32_t*)to, (__ubuf__ int32_t*)from);
        out.SetValue(0, GetSpr<SpecialPurposeReg::AR>());
    }
    if (which == 6) TheRest((__ubuf__ float*)to, (__ubuf__ float*)from);
    if (which == 7) Overrun((__ubuf__ float*)to, (__ubuf__ float*)from);
    if (which == 8) CreateMask<float>();
    if (which == 9) PairsMoved((__ubuf__ int64_t*)to, (__ubuf__ int64_t*)from);
    PipeBarrier<PIPE_ALL>();
    DataCopy(stored[512], out, 512);
}
