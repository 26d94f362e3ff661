// Rounding divisions. With a divisor of zero, a quotient is the dividend and an aligned value is zero.
#pragma once

namespace Ops::Base {

template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
T FloorDiv(T a, T b) { return b ? a / b : a; }
template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
T FloorAlign(T a, T b) { return b ? a - a % b : 0; }
template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
T CeilDiv(T a, T b) { return b ? a / b + (a % b && (a < 0) == (b < 0)) : a; }
template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
T CeilAlign(T a, T b) {
    T aligned;
    return ge::MulOverflow(Base::CeilDiv(a, b), b, aligned) ? std::numeric_limits<T>::max() : aligned;
}
template <class T, class = std::enable_if_t<std::is_floating_point_v<T>>>
bool IsFloatEqual(T a, T b) { return a == b || std::abs(a - b) <= std::numeric_limits<T>::epsilon(); }
inline uint64_t LastPow2(uint64_t n) { return uint64_t{1} << (63 - __builtin_clzll(n | 1)); }

}  // namespace Ops::Base
