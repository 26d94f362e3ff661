// The base of a tiling that is written as a sequence of steps. A registry tries each such class until one is capable.
#pragma once
#include "log.h"

#define ASCENDC_EXTERN_C

namespace Ops::Base {

struct AiCoreParams {
    uint64_t ubSize{}, numBlocks{}, aicNum{}, l1Size{}, l0aSize{}, l0bSize{}, l0cSize{};
};

struct CompileInfoCommon {
    uint32_t aivNum, aicNum;
    uint64_t ubSize, l1Size, l0aSize, l0bSize, l0cSize, l2CacheSize;
    int64_t coreNum;
    int32_t socVersion;
    uint32_t rsvd;
};

class TilingBaseClass {
public:
    explicit TilingBaseClass(gert::TilingContext* context) : context_(context) {}
    virtual ~TilingBaseClass() = default;
    virtual void Reset(gert::TilingContext* context) { context_ = context; }

    ge::graphStatus DoTiling() {
        using Self = TilingBaseClass;
        for (auto step : {&Self::GetShapeAttrsInfo, &Self::GetPlatformInfo, &Self::aicore_capable, &Self::DoOpTiling,
                          &Self::DoLibApiTiling, &Self::GetWorkspaceSize, &Self::PostTiling})
            if (ge::graphStatus status = (this->*step)()) return status;
        context_->SetTilingKey(GetTilingKey());
        DumpTilingInfo();
        return ge::GRAPH_SUCCESS;
    }

protected:
    virtual ge::graphStatus GetShapeAttrsInfo() = 0;
    virtual ge::graphStatus GetPlatformInfo() = 0;
    virtual bool IsCapable() = 0;
    virtual ge::graphStatus DoOpTiling() = 0;
    virtual ge::graphStatus DoLibApiTiling() = 0;
    virtual ge::graphStatus GetWorkspaceSize() = 0;
    virtual ge::graphStatus PostTiling() = 0;
    virtual uint64_t GetTilingKey() const = 0;
    virtual void DumpTilingInfo() {}

    static uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) {
        return platform_ascendc::PlatformAscendC(nullptr).CalcTschNumBlocks(slices, cube_cores, vector_cores);
    }
    std::string GetShapeDebugStr(const gert::Shape& shape) const { return Base::ToString(shape); }

    gert::TilingContext* context_;
    std::unique_ptr<platform_ascendc::PlatformAscendC> ascendcPlatform_;
    uint32_t blockDim_ = 0;
    uint64_t workspaceSize_ = 0, tilingKey_ = 0;
    AiCoreParams aicoreParams_;

private:
    ge::graphStatus aicore_capable() { return IsCapable() ? ge::GRAPH_SUCCESS : ge::GRAPH_PARAM_INVALID; }
};

}  // namespace Ops::Base
