// The types of the C API, and its functions that need nothing from Python. calls/c_api/ declares the others.
#pragma once
#include "../aicore/hide_letters.h"
#include "../kernel_operator.h"

#define ASC_IS_AIV ASCEND_IS_AIV
#define ASC_IS_AIC ASCEND_IS_AIC

enum class asc_load_l2_cache_mode : uint8_t {
    NORMAL_FIRST_VICTIM,
    NORMAL_LAST_VICTIM,
    NORMAL_PERSISTENT,
    NOTALLOC_KEEP = 4,
    NOTALLOC_CLEAN,
    NOTALLOC_DROP
};
enum class asc_store_l2_cache_mode : uint8_t { NORMAL_FIRST_VICTIM, NORMAL_LAST_VICTIM, NORMAL_PERSISTENT, NOTALLOC_CLEAN = 4 };
enum ascMutexExecuteMode { ASC_LOCK_BLOCK, ASC_LOCK_NON_BLOCK };

constexpr uint16_t ASC_C_API_DATABLOCK_NUM = 8, ASC_C_API_ONE_DATABLOCK_SIZE = 32;
constexpr uint8_t ASC_C_API_MRGSORT_ELEMENT_LEN = 4, ASC_VDEQ_SIZE = 16;

constexpr int64_t asc_get_vf_len() { return 256; }
AICORE_API int64_t asc_get_block_idx() { return aicore::core_index(); }
AICORE_API int64_t asc_get_core_id() { return aicore::core_index(); }
AICORE_API int64_t asc_get_block_num() { return aicore::core_count(); }
AICORE_API int64_t asc_get_sub_block_id() { return 0; }
AICORE_API int64_t asc_get_sub_block_num() { return 1; }
AICORE_API void asc_get_arch_ver(uint32_t& version) { version = __NPU_ARCH__; }
AICORE_API uint64_t asc_get_phy_buf_addr(uint64_t offset) { return aicore::UB_BASE + offset; }

AICORE_API int64_t asc_popc(uint64_t value) { return __builtin_popcountll(value); }
AICORE_API int64_t asc_zero_bits_cnt(uint64_t value) { return asc_popc(~value); }
AICORE_API int64_t asc_clz(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
AICORE_API int64_t asc_ffs(uint64_t value) { return __builtin_ffsll(value) - 1; }
AICORE_API int64_t asc_ffz(uint64_t value) { return asc_ffs(~value); }
AICORE_API int64_t asc_sflbits(int64_t value) { return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value); }
AICORE_API uint64_t asc_set_nthbit(uint64_t bits, int64_t index) { return bits | uint64_t{1} << (index & 63); }
AICORE_API uint64_t asc_clear_nthbit(uint64_t bits, int64_t index) { return bits & ~(uint64_t{1} << (index & 63)); }

#if __NPU_ARCH__ == 3510
using vector_uint8_t = AscendC::Reg::RegTensor<uint8_t>;
using vector_uint16_t = AscendC::Reg::RegTensor<uint16_t>;
using vector_uint32_t = AscendC::Reg::RegTensor<uint32_t>;
using vector_uint64_t = AscendC::Reg::RegTensor<uint64_t>;
using vector_int8_t = AscendC::Reg::RegTensor<int8_t>;
using vector_int16_t = AscendC::Reg::RegTensor<int16_t>;
using vector_int32_t = AscendC::Reg::RegTensor<int32_t>;
using vector_int64_t = AscendC::Reg::RegTensor<int64_t>;
using vector_half = AscendC::Reg::RegTensor<half>;
using vector_float = AscendC::Reg::RegTensor<float>;
using vector_bfloat16_t = AscendC::Reg::RegTensor<bfloat16_t>;
using vector_hifloat8_t = AscendC::Reg::RegTensor<hifloat8_t>;
using vector_fp8_e4m3fn_t = AscendC::Reg::RegTensor<fp8_e4m3fn_t>;
using vector_fp8_e5m2_t = AscendC::Reg::RegTensor<fp8_e5m2_t>;
using vector_fp8_e8m0_t = AscendC::Reg::RegTensor<fp8_e8m0_t>;
using vector_int4x2_t = AscendC::Reg::RegTensor<int4x2_t>;
using vector_fp4x2_e2m1_t = AscendC::Reg::RegTensor<fp4x2_e2m1_t>;
using vector_fp4x2_e1m2_t = AscendC::Reg::RegTensor<fp4x2_e1m2_t>;
using vector_load_unalign = AscendC::Reg::UnalignReg;
using vector_store_unalign = AscendC::Reg::UnalignReg;
using addr_reg = AscendC::Reg::AddrReg;
using iter_reg = addr_reg;

namespace aicore::vf {

// Each stride counts once for every trip of a loop around the call, from the innermost outwards.
template <int size, class... Strides>
AICORE_API addr_reg following_loops(Strides... strides) {
    int64_t elements = 0;
    Loop* around = loop();
    for (int32_t stride : {int32_t(strides)...}) {
        if (!around) break;
        elements += int64_t{around->iteration} * stride;
        around = around->outer;
    }
    return {elements * size};
}

}  // namespace aicore::vf

#define asc_update_addr_reg_b8 aicore::vf::following_loops<1>
#define asc_update_addr_reg_b16 aicore::vf::following_loops<2>
#define asc_update_addr_reg_b32 aicore::vf::following_loops<4>
#define asc_create_iter_reg_b8 aicore::vf::following_loops<1>
#define asc_create_iter_reg_b16 aicore::vf::following_loops<2>
#define asc_create_iter_reg_b32 aicore::vf::following_loops<4>
#define asc_load AscendC::Reg::Load
#define asc_store AscendC::Reg::Store

template <class R, class T>
AICORE_API aicore::vf::IfVector<R> asc_gather_datablock(R& dst, T* src, const vector_uint32_t& index) {
    asc_gather_datablock(dst, src, index, asc_create_mask_b8(PAT_ALL));
}
#endif

#include "../aicore/restore_letters.h"
