#pragma once
#include "ascendc/host_api/tiling/template_argument.h"

#define LARGE (1 << 4)
ASCENDC_TPL_ARGS_DECL(Heads, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_INT32, ASCENDC_TPL_INPUT(0)),
                      ASCENDC_TPL_UINT_DECL(SCALE, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 1, 3, LARGE),
                      ASCENDC_TPL_BOOL_DECL(HAS_BIAS, 0, 1));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT, C_DT_INT32),
                                     ASCENDC_TPL_UINT_SEL(SCALE, ASCENDC_TPL_UI_LIST, 1, 2, LARGE),
                                     ASCENDC_TPL_BOOL_SEL(HAS_BIAS, false, true)), );
