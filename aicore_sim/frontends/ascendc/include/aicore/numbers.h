// The number types of Ascend C.
#pragma once
#include <iosfwd>
#include <type_traits>

#include "bridge.h"

using half = _Float16;
using float16_t = half;
using float32_t = float;

struct bfloat16_t {
    uint16_t bits;

    bfloat16_t() = default;
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_same_v<T, half>>>
    constexpr bfloat16_t(T value) : bits(nearest(__builtin_bit_cast(uint32_t, static_cast<float>(value)))) {}
    constexpr operator float() const { return __builtin_bit_cast(float, uint32_t{bits} << 16); }
    constexpr bfloat16_t& operator+=(float other) { return *this = *this + other; }
    constexpr bfloat16_t& operator-=(float other) { return *this = *this - other; }
    constexpr bfloat16_t& operator*=(float other) { return *this = *this * other; }
    constexpr bfloat16_t& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr uint16_t nearest(uint32_t wide) {
        if ((wide & 0x7fffffff) > 0x7f800000) return wide >> 16 | 0x40;  // rounding could turn a NaN into infinity
        return (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    }
};

template <class Char, class Traits>
std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out, half value) {
    return out << static_cast<float>(value);
}

namespace aicore {

// A type that kernels move and cast with vector calls, and do no scalar arithmetic on.
template <int>
struct Stored {
    uint8_t bits;
    Stored() = default;
    constexpr Stored(int bits) : bits(bits) {}
};

template <class T>
struct Complex {
    T real, imag;
    Complex() = default;
    constexpr Complex(T real, T imag = 0) : real(real), imag(imag) {}
};

}  // namespace aicore

using fp8_e4m3fn_t = aicore::Stored<0>;
using fp8_e5m2_t = aicore::Stored<1>;
using fp8_e8m0_t = aicore::Stored<2>;
using hifloat8_t = aicore::Stored<3>;
using fp4x2_e2m1_t = aicore::Stored<4>;
using fp4x2_e1m2_t = aicore::Stored<5>;
using int4x2_t = aicore::Stored<6>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;
#define __bf16 bfloat16_t

#if __NPU_ARCH__ == 3510  // kernels for other chips define these names themselves
using complex32 = aicore::Complex<half>;
using complex64 = aicore::Complex<float>;
namespace AscendC {
using ::complex32, ::complex64;
}
#endif

namespace AscendC {
using int4b_t = aicore::Stored<7>;
using ::bfloat16_t, ::half, ::int4x2_t;
using ::fp4x2_e1m2_t, ::fp4x2_e2m1_t, ::fp8_e4m3fn_t, ::fp8_e5m2_t, ::fp8_e8m0_t, ::hifloat8_t;
template <class T>
using Complex = aicore::Complex<T>;
template <class T, auto...>
struct TensorTrait {
    using LiteType = T;
};
}  // namespace AscendC
using AscendC::int4b_t;

namespace aicore {

template <class T>
struct Element {
    using type = T;
};
template <class T, auto... rest>
struct Element<AscendC::TensorTrait<T, rest...>> {
    using type = T;
};
template <class T>
using Scalar = typename Element<T>::type;  // never deduced, so any number converts to the tensor's type

// In the order of DTYPE_NAMES in protocol.py.
inline constexpr const char* DTYPE_NAMES[] = {
    "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32",
    "float64", "bool", "complex32", "complex64", "float8_e4m3fn", "float8_e5m2", "float8_e8m0", "hifloat8",
    "float4_e2m1", "float4_e1m2", "int4x2", "int4"};

template <class T>
constexpr int code_of = (std::is_signed_v<T> ? 4 : 0) + (sizeof(T) == 8 ? 3 : sizeof(T) == 4 ? 2 : sizeof(T) == 2);
template <> inline constexpr int code_of<void> = 0;
template <> inline constexpr int code_of<half> = 8;
template <> inline constexpr int code_of<bfloat16_t> = 9;
template <> inline constexpr int code_of<float> = 10;
template <> inline constexpr int code_of<double> = 11;
template <> inline constexpr int code_of<bool> = 12;
template <> inline constexpr int code_of<Complex<half>> = 13;
template <> inline constexpr int code_of<Complex<float>> = 14;
template <int n> constexpr int code_of<Stored<n>> = 15 + n;

template <class T>
constexpr int dtype_code = code_of<std::remove_cv_t<Scalar<T>>>;
template <class T>
constexpr const char* dtype_name = DTYPE_NAMES[dtype_code<T>];
template <class T>
constexpr int64_t element_bits = dtype_code<T> >= 19 && dtype_code<T> != 21 ? 4 : 8 * sizeof(Scalar<T>);

}  // namespace aicore
