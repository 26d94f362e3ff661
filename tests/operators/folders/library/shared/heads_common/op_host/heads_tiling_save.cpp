#include "heads_tiling.h"

namespace optiling {
void SaveTiling(gert::TilingContext* context, HeadsTilingData& tiling) {
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
}
}  // namespace optiling
