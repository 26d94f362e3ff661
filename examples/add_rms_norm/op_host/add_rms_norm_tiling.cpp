// Each core takes a run of whole rows. Its queues are double-buffered if a row is short enough.
#include "add_rms_norm_tiling.h"

#include "log/log.h"
#include "register/op_impl_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "util/math_util.h"

namespace optiling {

constexpr uint64_t KEY_FLOAT16 = 1, KEY_BFLOAT16 = 2;

// Four queues of 16-bit rows, three float rows, and a block for rstd in each buffer.
static uint64_t UbBytes(uint64_t columns, uint64_t buffers) {
    const uint64_t padded = Ops::Base::CeilAlign<uint64_t>(columns, 16);
    return buffers * (4 * 2 * padded + 32) + 3 * 4 * padded;
}

static ge::graphStatus Prepare(gert::TilingParseContext* context) {
    auto* info = context->GetCompiledInfo<AddRmsNormCompileInfo>();
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    info->cores = platform.GetCoreNumAiv();
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, info->ubBytes);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context) {
    const auto* info = context->GetCompileInfo<AddRmsNormCompileInfo>();
    const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
    OP_CHECK_IF(x.IsScalar() || x.GetShapeSize() == 0, OP_LOGE(context, "x1 must have at least one row and column"),
                return ge::GRAPH_FAILED);
    OP_CHECK_IF(context->GetInputShape(1)->GetStorageShape() != x, OP_LOGE(context, "x1 and x2 must have one shape"),
                return ge::GRAPH_FAILED);
    const int64_t columns = x.GetDim(x.GetDimNum() - 1), rows = x.GetShapeSize() / columns;
    const int64_t weights = context->GetInputShape(2)->GetStorageShape().GetShapeSize();
    OP_CHECK_IF(weights != columns, OP_LOGE(context, "gamma has %ld elements, and a row has %ld", weights, columns),
                return ge::GRAPH_FAILED);
    OP_CHECK_IF(UbBytes(columns, 1) > info->ubBytes, OP_LOGE(context, "a row of %ld does not fit in UB", columns),
                return ge::GRAPH_FAILED);

    const int64_t rowsPerCore = Ops::Base::CeilDiv<int64_t>(rows, info->cores);
    AddRmsNormTilingData tiling;
    tiling.set_rows(rows);
    tiling.set_columns(columns);
    tiling.set_rowsPerCore(rowsPerCore);
    tiling.set_buffers(UbBytes(columns, 2) <= info->ubBytes ? 2 : 1);
    tiling.set_epsilon(*context->GetAttrs()->GetFloat(0));
    tiling.set_meanFactor(1.0f / columns);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());

    context->SetBlockDim(Ops::Base::CeilDiv(rows, rowsPerCore));
    context->SetTilingKey(context->GetInputDesc(0)->GetDataType() == ge::DT_BF16 ? KEY_BFLOAT16 : KEY_FLOAT16);
    context->GetWorkspaceSizes(1)[0] = 0;
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(AddRmsNorm).Tiling(Tile).TilingParse<AddRmsNormCompileInfo>(Prepare);

}  // namespace optiling
