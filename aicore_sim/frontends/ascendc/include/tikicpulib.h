// The vendor's CPU mode. Its memory is device memory that the host may also use through a pointer.
#pragma once
#include <unistd.h>

#include <cassert>
#include <cmath>
#include <cstring>
#include <iostream>
#include <vector>

#include "acl/acl.h"
#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace AscendC {

using ::KernelMode;

inline void* GmAlloc(size_t size) { return aicore::allocate_shared(size); }
inline void GmFree(void* pointer) { aicore::free_shared(pointer); }
inline void SetKernelMode(KernelMode) {}  // every block is a vector core

}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) (::aicore::tiling_key = (key))
#define ICPU_RUN_KF(kernel, blocks, ...) kernel<<<blocks>>>(__VA_ARGS__)
