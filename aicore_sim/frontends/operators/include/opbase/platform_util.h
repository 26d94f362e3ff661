// The chip's sizes, by context.
#pragma once
#include "log.h"

namespace Ops::Base {

inline const platform_ascendc::PlatformAscendC aicore_platform(nullptr);

#define AICORE_CHIP_SIZE(Name, value) \
    template <class Context>          \
    uint32_t Name(const Context*) { return value; }
AICORE_CHIP_SIZE(GetAivCoreNum, aicore_platform.GetCoreNumAiv())
AICORE_CHIP_SIZE(GetAicCoreNum, aicore_platform.GetCoreNumAic())
AICORE_CHIP_SIZE(GetUbSize, aicore::chip_fact("ub_bytes"))
AICORE_CHIP_SIZE(GetWorkspaceSize, aicore_platform.GetLibApiWorkSpaceSize())
AICORE_CHIP_SIZE(GetUbBlockSize, 32)
AICORE_CHIP_SIZE(GetVRegSize, 256)
AICORE_CHIP_SIZE(GetCacheLineSize, 256)
AICORE_CHIP_SIZE(GetSectorCacheLineSize, 128)
AICORE_CHIP_SIZE(GetNddmaDcacheSize, 8 << 10)
AICORE_CHIP_SIZE(GetSimtMaxThreadNum, 2048)
AICORE_CHIP_SIZE(GetSimtMaxDCacheSize, 128 << 10)

}  // namespace Ops::Base
