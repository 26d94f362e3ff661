// The host's bfloat16.
#pragma once

namespace Ops::Base {

struct bfloat16 {
    uint16_t value = 0;

    bfloat16() = default;
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    bfloat16(T number) {
        const uint32_t wide = __builtin_bit_cast(uint32_t, static_cast<float>(number));
        value = number != number ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    }
    operator float() const { return __builtin_bit_cast(float, uint32_t{value} << 16); }
};

}  // namespace Ops::Base
