// send, ask and make, and how each kind of argument is written. decoding.py reads the same tokens.
#pragma once
#include "narrowing.h"
#include "numbers.h"

namespace aicore {

// A mask count, or an array of bit words.
struct Mask {
    uint64_t words[2];
    bool is_bits;

    template <class T>
    Mask(const T& mask) : words{}, is_bits(std::is_array_v<T> || std::is_pointer_v<T>) {
        if constexpr (std::is_array_v<T> || std::is_pointer_v<T>) {
            words[0] = mask[0];
            if constexpr (std::extent_v<T> != 1) words[1] = mask[1];
        } else {
            words[0] = mask;
        }
    }
};

AICORE_API void put(Message& m, bool value) { m.word("b", value); }
AICORE_API void put(Message& m, Named keyword) { m.mark("=", keyword.name); }
AICORE_API void put(Message& m, Handle handle) { m.word("o", handle.id); }
AICORE_API void put(Message& m, decltype(nullptr)) { m.mark("n"); }

AICORE_API void put(Message& m, Bytes blob) {
    m.mark("B");
    m.bytes(blob.data, blob.size);
}

AICORE_API void put(Message& m, const char* text) {
    m.mark("s");
    m.bytes(text, text ? __builtin_strlen(text) : 0);
}

AICORE_API void put(Message& m, const Mask& mask) {
    if (!mask.is_bits) return m.word("i", mask.words[0]);
    m.mark("[");
    m.word("u", mask.words[0]);
    m.word("u", mask.words[1]);
    m.mark("]");
}

template <class T, std::enable_if_t<(std::is_enum_v<T> || std::is_arithmetic_v<T> || code_of<T> >= 8), int> = 0>
AICORE_API void put(Message& m, T value) {
    if constexpr (code_of<T> < 8) {
        m.word(code_of<T> == 3 ? "u" : "i", static_cast<uint64_t>(value));
    } else {
        union {
            uint64_t bits;
            T number;
        } word = {0};
        word.number = value;
        m.mark("S", dtype_name<T>);
        m.more(word.bits);
    }
}

template <class T>
AICORE_API void put(Message& m, Type<T>) {
    m.mark("T", dtype_name<T>);
}

template <class T>
AICORE_API void put(Message& m, const volatile T* pointer) {
    m.mark("P", dtype_name<T>);
    m.more(reinterpret_cast<uint64_t>(pointer));
}

template <class T>
AICORE_API void put(Message& m, List<T> list) {
    m.mark("[");
    for (size_t i = 0; i < list.count; ++i) put(m, list.items[i]);
    m.mark("]");
}

template <class T>
AICORE_API List<T> list(const T* items, size_t count) {
    return {items, count};
}

// A reference may be to device memory, so this one function is compiled with the hooks.
template <class T>
T watched(const T& value) {
    return value;
}

template <class... A>
AICORE_API void write(const char* key, const A&... arguments) {
    [[maybe_unused]] Message& m = begin(key);
    (put(m, arguments), ...);
    arrived('(');
}

template <class R>
AICORE_API R number(Number answer) {
    if constexpr (code_of<R> >= 8 && code_of<R> <= 11)
        return static_cast<R>(answer.real);
    else
        return static_cast<R>(answer.whole);
}

// Runs ahead of Python, which is where the speed comes from.
template <class... A>
AICORE_API void send(const char* key, const A&... arguments) {
    write(key, arguments...);
    finish();
}

// Also runs ahead: Python keeps the result under the handle.
template <class... A>
AICORE_API Handle make(const char* key, const A&... arguments) {
    write(key, arguments...);
    return {finish_with_handle()};
}

template <class S, class T>
using IfScalar = std::enable_if_t<std::is_convertible_v<const S&, Scalar<T>>, int>;

// The vendor's headers deduce one type from both the tensor and the scalar. We convert, and say that they would not.
// Our bfloat16 arithmetic gives floats where theirs may not, so that pair passes.
template <class Named, class T, bool converts = false, class S>
AICORE_API Scalar<T> scalar(const char* call, const S& given) {
    if constexpr (std::is_void_v<Named> && !converts && (std::is_arithmetic_v<S> || std::is_same_v<S, half>))
        if constexpr (dtype_code<S> != dtype_code<T> && !(std::is_same_v<Scalar<T>, bfloat16_t> && sizeof(S) == 4))
            send("mismatched_scalar", call, Type<T>{}, Type<S>{});
    return watched(given);
}

template <class R, class... A>
AICORE_API R ask(const char* key, const A&... arguments) {
    write(key, arguments...);
    return number<R>(*finish_with_answer());
}

}  // namespace aicore
