// An output with the shape of the first input.
#pragma once

namespace Ops::Base {

inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

}  // namespace Ops::Base
