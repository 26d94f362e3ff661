#include "../op_kernel/heads_key.h"
#include "log/log.h"
#include "op_host/limits.h"
#include "shared/heads_common/op_host/heads_tiling.h"
#include "util/platform_util.h"

namespace optiling {
struct HeadsInfo {
    uint32_t ubBytes;
};

static ge::graphStatus Parse(gert::TilingParseContext* context) {
    context->GetCompiledInfo<HeadsInfo>()->ubBytes = Ops::Base::GetUbSize(context);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context) {
    const int64_t count = *context->GetRequiredInputTensor(2)->GetData<int64_t>();
    OP_CHECK_IF(count > MOST_ELEMENTS, OP_LOGE(context, "size %ld is too large", count), return ge::GRAPH_FAILED);
    const size_t tensors = context->GetIrInputInstanceInfo(0)->GetInstanceNum();
    HeadsTilingData tiling;
    tiling.set_count(count);
    tiling.set_ubBytes(context->GetCompileInfo<HeadsInfo>()->ubBytes);
    AscendC::SoftMaxTilingFunc(ge::Shape({int64_t(tensors), count}), sizeof(float), 8192, tiling.softmax);
    SaveTiling(context, tiling);
    context->SetBlockDim(tensors);
    context->GetWorkspaceSizes(1)[0] = Ops::Base::GetWorkspaceSize(context) + tensors * count * 4;
    const uint64_t type = context->GetInputDesc(0)->GetDataType(), scale = *context->GetAttrs()->GetInt(0);
    ASCENDC_TPL_SEL_PARAM(context, type, scale, context->GetOptionalInputShape(1) != nullptr);
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(Heads).Tiling(Tile).TilingParse<HeadsInfo>(Parse);
}  // namespace optiling
