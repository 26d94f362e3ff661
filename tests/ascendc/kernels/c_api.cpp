// Each case reads `x`, 1,024 floats, and fills some of `y`.
#include "c_api/asc_simd.h"

#if __NPU_ARCH__ == 2201

__aicore__ inline void compute(int which, __ubuf__ float* z, __ubuf__ float* a) {
    __ubuf__ half narrow[256];
    __ubuf__ uint32_t offsets[64];
    if (which == 0) {  // arithmetic
        asc_add_sync(z, a, a + 256, 200);
        asc_sub_scalar_sync(z, z, 1.5f, 200);
        asc_mul_add_sync(z, a, a + 256, 200);
        asc_set_vector_mask(0, ~0ull);
        asc_abs(z + 256, a, 2, 1, 2, 8, 16);
        asc_duplicate_sync(z + 512, 7.0f, 10);
    } else if (which == 1) {  // conversions and reductions
        asc_float2half_rd_sync(narrow, a, 256);
        asc_half2float_sync(z, narrow, 256);
        asc_repeat_reduce_sum_sync(z + 256, a, 256);
        asc_datablock_reduce_max_sync(z + 320, a, 128);
        asc_repeat_reduce_min_only_index_sync(z + 384, a, 128);
    } else if (which == 2) {  // selection
        asc_gt_sync(a, a + 64, 1, 1, 1, 1, 8, 8, 8);
        asc_select(z, a, a + 64, 1, 1, 1, 1, 8, 8, 8);
        asc_brcb((__ubuf__ uint32_t*)z + 64, (__ubuf__ uint32_t*)a, 1, 8, 1);
        for (int i = 0; i < 64; ++i) offsets[i] = 4 * (63 - i);
        asc_sync();
        asc_gather((__ubuf__ uint32_t*)z + 128, (__ubuf__ uint32_t*)a, offsets, 64);
    } else if (which == 3) {  // a count stays in the mask
        asc_relu_sync(z, a, 5);
        asc_add(z + 64, a, a, 1, 1, 1, 1, 8, 8, 8);
    } else if (which == 4) {  // no barrier
        asc_exp(z, a, 64);
        asc_mul(z + 64, z, z, 64);
    }
}

#else

__simd_vf__ inline void arithmetic(__ubuf__ float* z, __ubuf__ float* a, uint32_t count) {
    vector_float u, v;
    vector_bool positive;
    for (uint16_t i = 0; i < 4; ++i) {
        vector_bool live = asc_update_mask_b32(count);
        addr_reg offset = asc_update_addr_reg_b32(64);
        asc_loadalign(u, a, offset);
        asc_loadalign_brc_elem(v, a, 3);
        asc_mul(v, u, v, live);
        asc_add_scalar(v, v, 1, live);
        asc_gt_scalar(positive, u, 0, live);
        asc_select(v, v, u, positive);
        asc_storealign_postupdate(z, v, 64, live);
    }
}

__simd_vf__ inline void conversions(__ubuf__ float* z, __ubuf__ float* a) {
    vector_float u, v;
    vector_half narrow;
    vector_bool all = asc_create_mask_b32(PAT_ALL), halves = asc_create_mask_b16(PAT_ALL);
    asc_loadalign(u, a);
    asc_float2half_rd_v2(narrow, u, all);
    asc_half2float_v2(v, narrow, halves);
    asc_storealign(z, v, all);
    asc_ceil(v, u, all);
    asc_storealign(z, v, 64, all);
    asc_reduce_max(v, u, all);
    asc_storealign_1st(z + 128, v);
    asc_and(v, u, u, all);
    asc_storealign_intlv((__ubuf__ int32_t*)z + 192, (vector_int32_t)u, (vector_int32_t)v);
}

__simd_vf__ inline void compaction(__ubuf__ float* z, __ubuf__ float* a) {
    vector_float u;
    vector_bool positive, all = asc_create_mask_b32(PAT_ALL);
    vector_store_unalign stream;
    asc_clear_ar_spr();
    for (uint16_t i = 0; i < 3; ++i) {
        asc_load(u, a + 1 + i * 64);
        asc_gt_scalar(positive, u, 0, all);
        asc_squeeze_with_status(u, u, positive);
        asc_storeunalign_postupdate(z, stream, u);
    }
    asc_storeunalign_post(z, stream);
}

__aicore__ inline void compute(int which, __ubuf__ float* z, __ubuf__ float* a) {
    if (which == 0) asc_vf_call<arithmetic>(z, a, 200);
    if (which == 1) conversions(z, a);
    if (which == 2) compaction(z, a);
    if (which == 3) asc_add(z, a, a, 64);
}

#endif

__vector__ __global__ void probe(__gm__ float* x, __gm__ float* y, int which) {
    __ubuf__ float a[1024];
    __ubuf__ float z[1024];
    asc_init();
    asc_copy_gm2ub(z, y, sizeof z);
    asc_copy_gm2ub(a, x, sizeof a);
    asc_sync_mte2(0);
    if (which == 10) {  // three rows of five floats, from a pitch of 20 floats to one of 16
#if __NPU_ARCH__ == 2201
        asc_copy_gm2ub_align(z, x, 3, 20, 0, 0, 60, 1);
        asc_sync();
        asc_copy_ub2gm_align(y, z, 3, 20, 0, 0, 1, 4);
#else
        asc_copy_gm2ub_align(z, x, 3, 20, 0, 0, false, asc_load_l2_cache_mode::NOTALLOC_KEEP, 80, 64);
        asc_sync();
        asc_copy_ub2gm(y, z, 3, 20, 24, 64);
#endif
        return;
    }
    compute(which, z, a);
    asc_sync_notify(PIPE_V, PIPE_MTE3, EVENT_ID0);
    if (which != 11) asc_sync_wait(PIPE_V, PIPE_MTE3, EVENT_ID0);
    if (which == 12) asc_set_atomic_add_float();
    asc_copy_ub2gm_sync(y, which == 12 ? a : z, sizeof z);
    asc_set_atomic_none();
}
