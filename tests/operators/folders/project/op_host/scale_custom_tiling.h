#include "register/tilingdata_base.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Span)
TILING_DATA_FIELD_DEF(uint16_t, length);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(TilingData)
TILING_DATA_FIELD_DEF(uint8_t, flag);
TILING_DATA_FIELD_DEF_STRUCT(Span, span);
TILING_DATA_FIELD_DEF_ARR(int16_t, 3, offsets);
TILING_DATA_FIELD_DEF(float, factor);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ScaleCustom, TilingData)
}  // namespace optiling
