#include "register/op_impl_registry.h"

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    for (size_t index = 0; index < context->GetComputeNodeOutputNum(); ++index)
        *context->GetOutputShape(index) = {*context->GetRequiredInputTensor(2)->GetData<int64_t>()};
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_INFERSHAPE(Heads).InferShape(InferShape).InputsDataDependency({2});
