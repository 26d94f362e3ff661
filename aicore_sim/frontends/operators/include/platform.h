// The platform API, and the older interface beneath it, which reads the vendor's platform files by section and key.
#pragma once
#include <string>

namespace aicore {
int64_t chip_fact(const char* name);
}

#include "aicore/platform_types.h"

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

struct PlatFormInfos {
    bool GetPlatformRes(const std::string& section, const std::string& key, std::string& value);
    bool GetPlatformResWithLock(const std::string& section, const std::string& key, std::string& value) {
        return GetPlatformRes(section, key, value);
    }
    uint32_t GetCoreNum() { return aicore::chip_fact("cores"); }
    uint32_t GetCoreNumByType(const std::string& type) {
        return aicore::chip_fact(type == "VectorCore" ? "SoCInfo/vector_core_cnt" : "SoCInfo/ai_core_cnt");
    }
    void GetLocalMemSize(const LocalMemType& memory, uint64_t& size) {
        if (memory == LocalMemType::UB) size = aicore::chip_fact("AICoreSpec/ub_size");
        else size = memory == LocalMemType::L2 ? aicore::chip_fact("l2_bytes") : 0;
    }
};

// Inference has no platform in its context, and asks for the chip's name in this way.
struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
};

struct OptionalInfo {
    std::string soc_version;
};

struct PlatformInfoManager {
    static PlatformInfoManager Instance() { return {}; }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& platform, OptionalInfo& optional) const {
        PlatFormInfos().GetPlatformRes("version", "Short_SoC_version", platform.str_info.short_soc_version);
        PlatFormInfos().GetPlatformRes("version", "SoC_version", optional.soc_version);
        return 0;
    }
};

}  // namespace fe
