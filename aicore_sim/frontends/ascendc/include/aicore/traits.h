// Type traits and compile-time helpers.
#pragma once
#include <utility>

#include "numbers.h"

namespace AscendC {

namespace Std {
using namespace ::std;

template <class T>
struct is_floating_point
    : std::bool_constant<std::is_floating_point_v<T> || std::is_same_v<std::remove_cv_t<T>, half> ||
                         std::is_same_v<std::remove_cv_t<T>, bfloat16_t>> {};
template <class T>
constexpr bool is_floating_point_v = is_floating_point<T>::value;
template <class T, class... Others>
struct is_one_of : std::bool_constant<(std::is_same_v<T, Others> || ...)> {};
template <class T, class... Others>
constexpr bool is_one_of_v = is_one_of<T, Others...>::value;
template <class T, class U>
using IsSame = std::is_same<T, U>;
template <class T>
using remove_cvref_t = std::remove_cv_t<std::remove_reference_t<T>>;
template <size_t n>
using Int = std::integral_constant<size_t, n>;

template <class T, class U>
constexpr auto min(T a, U b) { return b < a ? b : a; }
template <class T, class U>
constexpr auto max(T a, U b) { return a < b ? b : a; }
template <class T>
constexpr T abs(T a) { return a < T(0) ? T(-a) : a; }
template <class T>
T sqrt(T a) { return static_cast<T>(__builtin_sqrt(static_cast<double>(a))); }
template <class T, class U>
constexpr auto ceil_division(T a, U b) { return b ? (a + b - 1) / b : 0; }
template <class T, class U>
constexpr auto ceil_div(T a, U b) { return ceil_division(a, b); }
template <class T, class U>
constexpr auto ceil_align(T a, U b) { return ceil_division(a, b) * b; }
}  // namespace Std

template <class T>
using PrimT = aicore::Scalar<T>;
template <class T, class U>
struct IsSameType : std::is_same<T, U> {};
template <bool condition, class A, class B>
struct Conditional : std::conditional<condition, A, B> {};
template <class T, T constant>
using IntegralConstant = std::integral_constant<T, constant>;
using TrueType = std::true_type;
using FalseType = std::false_type;
template <class...>
struct Tuple {};

template <class T, class... Allowed>
constexpr bool SupportType() { return (std::is_same_v<T, Allowed> || ...); }
template <class T, int... sizes>
constexpr bool SupportBytes() { return ((sizeof(T) == sizes) || ...); }
template <auto value, auto... allowed>
constexpr bool SupportEnum() { return ((value == allowed) || ...); }

}  // namespace AscendC
