// What the vendor's compiler knows without any include. Read before every source file.
#pragma once
#include <cstddef>
#include <cstdint>

// A pointer's value tells its address space, so the qualifiers have nothing to add.
#define __gm__
#define __local_mem__
#define __cbuf__
#define __host__
#define __host_aicore__
#define __vector__
#define __sync_alias__
#define __sync_noalias__
#define __check_sync_alias__
#define __no_simd_vf_fusion__
#define __kfc_workspace__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __forceinline__ inline
#define __noinline__
#define __BLOCK_LOCAL__ thread_local
// The other keywords stay in the text for rewrite.py. Sources test whether these two are macros.
#define __aicore__ __aicore__
#define __schedmode__(...) __schedmode__(__VA_ARGS__)

#define __CCE__ 1
#define __CCE_IS_AICORE__ 1
#define __NPU_DEVICE__ 1
#define __DAV_VEC__ 1
#if __NPU_ARCH__ == 3510
#define __CCE_AICORE__ 310
#define __DAV_C310__ 1
#define __DAV_C310_VEC__ 1
#else
#define __CCE_AICORE__ 220
#define __DAV_C220_VEC__ 1
#endif

#define GM_ADDR uint8_t*
