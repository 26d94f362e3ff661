// Stands in for the private headers that the vendor's library sources include.
#pragma once
#include "hide_letters.h"
#include "../kernel_operator.h"

namespace AscendC {

// The simulator checks positions and counts itself, on every instruction.
template <class... A>
void CheckTensorPosition(const A&...) {}
template <class... A>
void CheckCalCount(const A&...) {}

#if __NPU_ARCH__ == 3510
constexpr Reg::CastTrait castTraitB16ToB32 = {Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN, Reg::MaskMergeMode::ZEROING,
                                              RoundMode::UNKNOWN};
constexpr Reg::CastTrait castTraitB32ToB16 = {Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT, Reg::MaskMergeMode::ZEROING,
                                              RoundMode::CAST_RINT};
#endif

}  // namespace AscendC

#include "restore_letters.h"
