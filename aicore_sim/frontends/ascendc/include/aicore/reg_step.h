// How a register call is added to the function being recorded. runtime/registers.cpp does the work.
//
// The recorder follows registers, addresses and counts, which change from trip to trip. What a call means is known
// only to its declaration in calls/reg/, which Python runs once for each place in the source.
#pragma once
#include "numbers.h"

namespace aicore::vf {

struct Value {
    uint64_t number = 0;  // never reused, so a register left over from an earlier function reads as unwritten
};

// Starts one execution of one call. Each argument follows in turn, and then run().
void start(const char* key);
void add_register(char kind, const Value* values, int count, int dtype, bool written);
void add_scalar(uint64_t bits, int dtype);
void add_mode(int64_t value);
void add_type(int dtype);
void add_pointer(void* where, int dtype, int size);  // `where` holds the pointer, which the call may move
void add_offset(int64_t distance, int unit);  // in units of this many bytes, or with 0 in the pointer's elements
void add_advance(int64_t distance, int unit);
void add_count(int64_t elements);
void add_count_down(uint32_t& elements, int size);  // takes up to a register's worth
void keep_pointer();  // an advance is then an offset
void run();

// A whole number with a part to play.
template <char role, int unit = 0>
struct Amount {
    int64_t value;
    template <class N, std::enable_if_t<std::is_convertible_v<N, int64_t>, int> = 0>
    AICORE_API Amount(N given) : value(unit == 32 ? int16_t(given) : role == 'c' ? int64_t{uint32_t(given)} : int32_t(given)) {}
};
template <int unit>
using Offset = Amount<'o', unit>;
template <int unit>
using Advance = Amount<'a', unit>;
using Elements = Amount<'c'>;  // to store; the pointer moves past them

struct CountDown {
    uint32_t& elements;
    int size;
};

// Return types that keep an overload out unless R is a vector register, and N is not.
template <class R, class = void>
constexpr bool is_vector = false;
template <class R>
constexpr bool is_vector<R, std::void_t<typename R::ActualT>> = true;
template <class R>
using IfVector = std::enable_if_t<is_vector<R>>;
template <class N, class R>
using IfNumber = std::enable_if_t<!is_vector<N> && is_vector<R>>;

template <class A>
constexpr bool is_number = std::is_arithmetic_v<A> || code_of<A> >= 8;

// The register types add their own overloads of take(). `As` is the type to which numbers are converted.
template <class As>
struct Taking {};

template <class As, char role, int unit>
AICORE_API void take(Taking<As>, Amount<role, unit> amount) {
    role == 'o' ? add_offset(amount.value, unit) : role == 'a' ? add_advance(amount.value, unit) : add_count(amount.value);
}

template <class As>
AICORE_API void take(Taking<As>, CountDown count) {
    add_count_down(count.elements, count.size);
}

template <class As, class T>
AICORE_API void take(Taking<As>, Type<T>) {
    add_type(dtype_code<T>);
}

template <class As, class T>
AICORE_API void take(Taking<As>, T*& pointer) {
    add_pointer(&pointer, dtype_code<T>, sizeof(T));
}

template <class As, class N, std::enable_if_t<std::is_enum_v<N> || is_number<N>, int> = 0>
AICORE_API void take(Taking<As>, N number) {
    if constexpr (std::is_void_v<As> || (std::is_enum_v<N> && !std::is_convertible_v<N, int>)) {
        add_mode(int64_t(number));
    } else {
        union {
            uint64_t bits;
            As value;
        } word = {0};
        word.value = static_cast<As>(number);
        add_scalar(word.bits, dtype_code<N>);
    }
}

// A register that is not const is written.
template <class As = void, class... A>
AICORE_API void record(const char* key, A&&... arguments) {
    start(key);
    (take(Taking<As>{}, arguments), ...);
    run();
}

}  // namespace aicore::vf
