// The host's half-precision number. A uint16_t gives its bits, and any other number its value.
#pragma once

namespace Ops::Base {

struct fp16_t {
    uint16_t val = 0;

    fp16_t() = default;
    fp16_t(const uint16_t& bits) : val(bits) {}
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    fp16_t(const T& number) : val(__builtin_bit_cast(uint16_t, static_cast<_Float16>(number))) {}
    fp16_t& operator=(const uint16_t& number) { return *this = fp16_t(static_cast<float>(number)); }
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    fp16_t& operator=(const T& number) { return *this = fp16_t(number); }
    operator float() const { return __builtin_bit_cast(_Float16, val); }
    float toFloat() const { return *this; }
    double toDouble() const { return toFloat(); }
    int IsInf() const { return __builtin_isinf_sign(toFloat()); }
};

}  // namespace Ops::Base
