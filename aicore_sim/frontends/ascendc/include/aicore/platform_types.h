// What host code asks about the chip when it computes a tiling. Include it once aicore::chip_fact is declared.
#pragma once

enum class NpuArch : uint32_t {
    DAV_1001 = 1001, DAV_2002 = 2002, DAV_2102 = 2102, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3003 = 3003,
    DAV_3004 = 3004, DAV_3102 = 3102, DAV_3113 = 3113, DAV_3505 = 3505, DAV_3510 = 3510, DAV_5102 = 5102,
    DAV_RESV = 0xFFFF
};

namespace fe {
struct PlatFormInfos;
}

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_55, ASCEND910_95 = ASCEND950, AS31XM1,
    ASCEND031, ASCEND035, ASCEND310, ASCEND610, ASCEND610Lite, ASCEND910_93, BS9SX1A, BS9SX2A, HI3796CV300CS,
    HI3796CV300ES, MC61AM21A, MC62, SD3403, KIRINX90, KIRIN9030, MC32DM11A, ASCEND350, RESERVED_VERSION = 99999
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* = nullptr) {}
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumAiv() const { return aicore::chip_fact("cores"); }
    uint32_t GetCoreNumAic() const { return (GetCoreNumAiv() + 1) / 2; }
    uint32_t GetCoreNumVector() const { return 0; }  // only the 310P has these
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
        const uint32_t group = cube_cores && cube_cores <= vector_cores ? vector_cores / cube_cores : 1;
        return (slices + group - 1) / group;
    }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
        return CalcTschNumBlocks(slices, cube_cores, vector_cores);
    }
    uint32_t GetLibApiWorkSpaceSize() const { return aicore::chip_fact("system_workspace"); }
    uint32_t GetVecRegLen() const { return 256; }
    void GetCoreMemSize(const CoreMemType& memory, uint64_t& size) const {  // the cube unit's memories have no size
        if (memory == CoreMemType::UB) size = aicore::chip_fact("ub_bytes") - reserved_;
        else size = memory == CoreMemType::L2 ? aicore::chip_fact("l2_bytes") : 0;
    }
    void ReserveLocalMemory(ReservedSize size) { reserved_ = 8192 << static_cast<int>(size); }
    NpuArch GetCurNpuArch() const { return static_cast<NpuArch>(aicore::chip_fact("arch")); }
    SocVersion GetSocVersion() const {  // the 910_93 family reports ASCEND910B too
        return GetCurNpuArch() == NpuArch::DAV_3510 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B;
    }

private:
    uint32_t reserved_ = 0;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
