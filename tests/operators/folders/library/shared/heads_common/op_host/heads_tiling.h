#pragma once
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(HeadsTilingData)
TILING_DATA_FIELD_DEF(uint32_t, count);
TILING_DATA_FIELD_DEF_STRUCT(SoftMaxTiling, softmax);
TILING_DATA_FIELD_DEF(uint32_t, ubBytes);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Heads, HeadsTilingData)

void SaveTiling(gert::TilingContext* context, HeadsTilingData& tiling);
}  // namespace optiling
