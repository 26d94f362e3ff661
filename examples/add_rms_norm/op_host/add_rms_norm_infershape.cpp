#include "register/op_impl_registry.h"

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    const gert::Shape& x = *context->GetInputShape(0);
    for (size_t output = 0; output < 3; ++output) *context->GetOutputShape(output) = x;
    context->GetOutputShape(1)->SetDim(x.GetDimNum() - 1, 1);  // one rstd for each row
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_INFERSHAPE(AddRmsNorm).InferShape(InferShape);

}  // namespace ops
