// The helpers that the toolkit offers to operator libraries, as op_kernel/math_util.h and platform_util.h.
#pragma once
#include "hide_letters.h"
#include "../kernel_operator.h"

namespace Ops::Base {

template <class T>
constexpr T FloorDiv(T a, T b) { return a / b; }
template <class T>
constexpr T FloorAlign(T a, T b) { return a - a % b; }
template <class T>
constexpr T CeilDiv(T a, T b) { return a / b + (a % b > 0); }
template <class T>
constexpr T CeilAlign(T a, T b) { return Base::CeilDiv(a, b) * b; }

constexpr uint32_t GetUbBlockSize() { return AscendC::ONE_BLK_SIZE; }
constexpr uint32_t GetVRegSize() { return AscendC::GetVecLen(); }

}  // namespace Ops::Base

#include "restore_letters.h"
