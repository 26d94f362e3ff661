// What host code asks about the chip when it computes a tiling.
#pragma once
#include "../acl/acl.h"
#include "../kernel_operator.h"

namespace platform_ascendc {

enum class CoreMemType { UB = 5 };

struct PlatformAscendC {
    uint32_t GetCoreNumAiv() const { return aicore::chip_fact("cores"); }
    uint32_t GetCoreNumAic() const { return GetCoreNumAiv() / 2; }
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    void GetCoreMemSize(CoreMemType, uint64_t& size) const { size = aicore::chip_fact("ub_bytes"); }
    uint32_t GetLibApiWorkSpaceSize() const { return aicore::chip_fact("system_workspace"); }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
