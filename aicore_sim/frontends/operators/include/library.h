// The library's host functions and tiling records. Each call goes to the Python function that a kernel's would reach.
// These are the few parts of aicore/arguments.h that they need, as that header's number types would clash here.
#pragma once

namespace AscendC {

using TensorDataType = ge::DataType;

struct TensorShape : ge::Shape {
    using Shape::Shape;
    TensorShape(const Shape& shape) : Shape(shape) {}
};

}  // namespace AscendC

namespace aicore {

template <class T>
List<T> list(const T* items, size_t count) { return {items, count}; }

template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
void put(Message& m, T value) { m.mark(std::is_same_v<T, bool> ? "b" : "i"), m.more(static_cast<int64_t>(value)); }
inline void put(Message& m, float value) { m.mark("S", "float32"), m.more(__builtin_bit_cast(uint32_t, value)); }
template <class T>
void put(Message& m, List<T> list) {
    m.mark("[");
    for (size_t index = 0; index < list.count; ++index) put(m, list.items[index]);
    m.mark("]");
}
inline void put(Message& m, const ge::Shape& shape) { put(m, list(shape.GetDims().data(), shape.GetDimNum())); }

template <class T>
const T& watched(const T& value) { return value; }
template <class... Arguments>
void write(const char* key, const Arguments&... arguments) {
    Message& m = begin(key);
    (put(m, arguments), ...);
}
template <class T>
T number(Number answer) { return std::is_floating_point_v<T> ? T(answer.real) : T(answer.whole); }

}  // namespace aicore

#include <aicore_library.h>  // library.py writes it, with what the source mentions
