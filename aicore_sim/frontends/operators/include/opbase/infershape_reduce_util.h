// An output with the first input's shape, less some axes.
#pragma once
#include "log.h"
#include "shape_util.h"

namespace Ops::Base {

template <class T>
ge::graphStatus aicore_reduce(const gert::Shape& shape, const T* axes, int32_t count, bool keep, gert::Shape* result) {
    const int64_t rank = shape.GetDimNum(), span = rank ? rank : 1;
    uint64_t reduced = 0;
    for (const T* axis = axes; axis != axes + count; ++axis) {
        OP_CHECK_IF(!Base::CheckAxisBounds(span, *axis),
                    AICORE_LOG_ERROR("%s has no axis %ld", Base::ToString(shape).c_str(), long(*axis)),
                    return ge::GRAPH_FAILED);
        reduced |= uint64_t{1} << (*axis + span) % span;
    }
    gert::Shape left;
    for (int64_t axis = 0; axis < rank; ++axis) {
        if (!(reduced >> axis & 1)) left.AppendDim(shape[axis]);
        else if (keep) left.AppendDim(1);
    }
    *result = left;
    return ge::GRAPH_SUCCESS;
}

template <class T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result) {
    return aicore_reduce(*shape, axes, count, true, result);
}

template <class T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result) {
    return aicore_reduce(*shape, axes, count, false, result);
}

template <class T>
ge::graphStatus ReduceDims(const gert::Shape* shape, const gert::Tensor* axes, int32_t count, bool keep,
                           gert::Shape* result) {
    return aicore_reduce(*shape, axes->GetData<T>(), count, keep, result);
}

// The second input lists the axes, and the first attribute says whether to keep them.
inline ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context) {
    const gert::Tensor* axes = context->GetInputTensor(1);
    auto reduce = axes->GetDataType() == ge::DT_INT32 ? Base::ReduceDims<int32_t> : Base::ReduceDims<int64_t>;
    return reduce(context->GetInputShape(0), axes, axes->GetShapeSize(), *context->GetAttrs()->GetBool(0),
                  context->GetOutputShape(0));
}

}  // namespace Ops::Base
