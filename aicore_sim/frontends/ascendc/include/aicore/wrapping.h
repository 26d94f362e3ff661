// Watches the arithmetic on the way to an address. wrapping.py puts these around its operands, which pass through
// unchanged, so the operator stays in the user's line and is timed there.
#pragma once
#include <type_traits>

#include "arguments.h"

#define AICORE_PASS_THROUGH __attribute__((always_inline)) constexpr

namespace aicore {

// After the usual promotions. The greater of two operands' kinds is that of their result.
enum class Width { INT32, UINT32, OTHER };

template <class T>
constexpr Width width_of = !std::is_integral_v<T> || sizeof(T) > 4 ? Width::OTHER
                           : sizeof(T) == 4 && std::is_unsigned_v<T> ? Width::UINT32
                                                                     : Width::INT32;

// Unsigned arithmetic that passes through a small negative number comes out right.
constexpr int64_t as_meant(int64_t value) { return value >= 0xF0000000 ? int32_t(value) : value; }

// An operator's two operands come in either order, and those of the operators inside them come in between.
__attribute__((noinline)) AICORE_API void note_operand(uint32_t id, char op, bool is_left, int64_t value, Width width) {
    struct Operand {
        uint32_t id;
        int64_t value;
        Width width;
    };
    constexpr unsigned DEEPEST = 32;
    static thread_local Operand waiting[DEEPEST];
    static thread_local unsigned depth;
    if (!depth || waiting[(depth - 1) % DEEPEST].id != id) {
        waiting[depth++ % DEEPEST] = {id, value, width};
        return;
    }
    const Operand other = waiting[--depth % DEEPEST];
    width = other.width > width ? other.width : width;
    const int64_t left = is_left ? value : other.value, right = is_left ? other.value : value;
    if (width == Width::OTHER || (op == '<' && (right < 0 || right > 31))) return;
    const __int128 a = as_meant(left), b = as_meant(right);
    const __int128 exact = op == '*' ? a * b : op == '<' ? a * (int64_t{1} << right) : a + b;
    if ((exact < INT32_MIN || exact > (width == Width::UINT32 ? UINT32_MAX : INT32_MAX)) && on_core())
        send("wrapped", op, left, right, width == Width::INT32);
}

template <uint32_t id, char op, bool is_left, class T>
AICORE_PASS_THROUGH T operand(T value) {
    if (!__builtin_is_constant_evaluated()) {
        if constexpr (std::is_integral_v<T>)
            note_operand(id, op, is_left, int64_t(value), op == '<' && !is_left ? Width::INT32 : width_of<T>);
        else
            note_operand(id, op, is_left, 0, Width::OTHER);
    }
    return value;
}

__attribute__((noinline)) AICORE_API void note_cut(int64_t value, int bits, bool is_signed) {
    const int64_t half = int64_t{1} << (bits - 1);
    value = bits < 32 && value <= UINT32_MAX ? as_meant(value) : value;
    if ((value < -half || value >= (is_signed ? half : 2 * half)) && on_core()) send("cut", value, bits, is_signed);
}

// A value that is about to become a `Narrow`.
template <class Narrow, class T>
AICORE_PASS_THROUGH T offset_for(T value) {
    using Target = std::decay_t<Narrow>;
    if constexpr (std::is_integral_v<Target> && std::is_integral_v<T> && sizeof(Target) < sizeof(T))
        if (!__builtin_is_constant_evaluated()) note_cut(value, 8 * sizeof(Target), std::is_signed_v<Target>);
    return value;
}

// A step past the end of a loop may wrap, so it counts only once the wrapped value is stepped again.
__attribute__((noinline)) AICORE_API void note_step(uint32_t id, char op, int64_t from, int64_t by, int bits,
                                                    bool is_signed) {
    static thread_local uint32_t last_id;
    static thread_local int64_t last_exact;
    const int64_t size = int64_t{1} << bits, lowest = is_signed ? -size / 2 : 0;
    if (id == last_id && (last_exact - from) % size == 0) note_cut(last_exact, bits, is_signed);
    const int64_t exact = op == '*' ? from * as_meant(by) : from + as_meant(by);
    if (exact >= lowest + size)
        last_id = id, last_exact = exact;
    else if (id == last_id)
        last_id = 0;
}

// The right side of += or *=.
template <uint32_t id, char op, class Variable, class T>
AICORE_PASS_THROUGH T step_of(Variable variable, T step) {
    if constexpr (std::is_integral_v<Variable> && std::is_integral_v<T> && sizeof(Variable) <= 4)
        if (!__builtin_is_constant_evaluated())
            note_step(id, op, variable, step, 8 * sizeof(Variable), std::is_signed_v<Variable>);
    return step;
}

}  // namespace aicore
