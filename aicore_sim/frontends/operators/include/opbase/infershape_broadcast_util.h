// An output with the shape that the inputs broadcast to.
#pragma once
#include "log.h"

namespace Ops::Base {

inline bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result) {
    gert::Shape common;
    for (const gert::Shape* shape : shapes)
        while (common.GetDimNum() < shape->GetDimNum()) common.AppendDim(1);
    for (const gert::Shape* shape : shapes) {
        int64_t* dims = &common[common.GetDimNum() - shape->GetDimNum()];
        for (size_t axis = 0; axis < shape->GetDimNum(); ++axis) {
            if (dims[axis] == 1) dims[axis] = (*shape)[axis];
            OP_CHECK_IF((*shape)[axis] != 1 && (*shape)[axis] != dims[axis],
                        AICORE_LOG_ERROR("the shapes %s do not broadcast", Base::ToString(shapes).c_str()), return false);
        }
    }
    *result = common;
    return true;
}

inline bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result) {
    return Base::BroadcastShape(std::vector{a, b}, result);
}

inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs) {
    std::vector<const gert::Shape*> shapes;
    while (shapes.size() < inputs) shapes.push_back(context->GetInputShape(shapes.size()));
    return Base::BroadcastShape(shapes, context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
    return Base::InferShape4Broadcast(context, 2);
}

}  // namespace Ops::Base
