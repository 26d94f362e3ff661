// The values of an input that is declared value-dependent.
#pragma once
#include "log.h"

namespace Ops::Base {
using namespace ge;

template <class T>
bool GetValueToShape(const gert::Tensor* tensor, gert::Shape& shape) {
    if (!tensor->GetAddr()) return false;
    shape.SetScalar();
    for (int64_t index = 0; index < tensor->GetShapeSize(); ++index) shape.AppendDim(tensor->GetData<T>()[index]);
    return true;
}

template <class Context>
bool GetConstIntToShape(const Context* context, int64_t input, gert::Shape& shape) {
    const gert::Tensor* tensor = context->GetInputTensor(input);
    switch (tensor ? tensor->GetDataType() : DT_UNDEFINED) {
        case DT_INT32: return Base::GetValueToShape<int32_t>(tensor, shape);
        case DT_UINT32: return Base::GetValueToShape<uint32_t>(tensor, shape);
        case DT_INT64: case DT_UINT64: return Base::GetValueToShape<int64_t>(tensor, shape);
        default: return false;
    }
}

template <class Context, class T>
bool GetConstInt(const Context* context, int64_t input, T& value) {
    gert::Shape values;
    if (!Base::GetConstIntToShape(context, input, values) || values.IsScalar()) return false;
    value = static_cast<T>(values[0]);
    return true;
}

}  // namespace Ops::Base
