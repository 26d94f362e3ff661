// What the real high-level library takes from the private parts of the basic API.
#pragma once
#include <tuple>

#include "../kernel_operator.h"

#include <kernel_tiling/kernel_tiling.h>

#define CHECK_FUNC_HIGHLEVEL_API(...)
#define __ASC_USE_RESERVED_UBUF__(...)

namespace AscendC {

template <class T = void, class... A>
void CheckTensorPos(const A&...) {}  // the simulator checks every instruction's operands itself

namespace TypeUtils {
template <class T>
constexpr bool is_tensor = false;
template <class T>
constexpr bool is_tensor<LocalTensor<T>> = true;

template <class... T>
constexpr bool IsLocalTensorType() { return (is_tensor<T> && ...); }
template <class... T>
constexpr bool IsInnerDefaultType() { return (!is_tensor<T> && ...); }
}  // namespace TypeUtils

namespace Std {
template <class T>
constexpr bool is_tuple_v = false;
template <class... T>
constexpr bool is_tuple_v<std::tuple<T...>> = true;
}  // namespace Std

template <class... T>
using Shape = std::tuple<T...>;
template <class... T>
using Stride = std::tuple<T...>;
template <class... T>
constexpr Shape<T...> MakeShape(T... sizes) { return {sizes...}; }
template <class... T>
constexpr Stride<T...> MakeStride(T... steps) { return {steps...}; }

template <class S, class D>
struct Layout {
    constexpr Layout(const S& shape = {}, const D& stride = {}) : shape_(shape), stride_(stride) {}
    constexpr const S& GetShape() const { return shape_; }
    constexpr const D& GetStride() const { return stride_; }
    S shape_;
    D stride_;
};
template <class S, class D>
constexpr Layout<S, D> MakeLayout(const S& shape, const D& stride) { return {shape, stride}; }
template <class T>
constexpr bool is_layout_v = false;
template <class S, class D>
constexpr bool is_layout_v<Layout<S, D>> = true;

}  // namespace AscendC
