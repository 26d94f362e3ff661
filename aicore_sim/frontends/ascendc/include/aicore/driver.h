// The main() of a kernel loaded from Python: ask for each argument, in the type that the kernel declares, and launch.
#pragma once
#include "arguments.h"

namespace aicore {

// Python finds this function by its address in the debug information, and reads T's fields from its parameter.
template <class T>
void layout_of(T*) {}

template <class T>
AICORE_API uint64_t layout() {
    if constexpr (std::is_class_v<T>) return reinterpret_cast<uint64_t>(&layout_of<T>);
    return 0;
}

// The fewest bytes that may stand for a T: any padding at its end can be left out.
template <class T>
constexpr size_t least_size = std::has_unique_object_representations_v<T> ? sizeof(T) : sizeof(T) - alignof(T) + 1;

template <class T>
AICORE_API void receive(T& value) {
    __builtin_memcpy(static_cast<void*>(&value), finish_with_answer(), sizeof value);
}

template <class T>
struct Argument {
    union {
        T value;
    };
    explicit Argument(int index) {
        if constexpr (std::is_pointer_v<T>)
            write("pointer_argument", index, layout<std::remove_cv_t<std::remove_pointer_t<T>>>());
        else if constexpr (std::is_class_v<T> && code_of<T> < 8)
            write("struct_argument", index, layout<T>(), sizeof(T), least_size<T>);
        else
            write("scalar_argument", index, Type<T>{});
        receive(value);
    }
};

template <class... A>
int drive(void (*kernel)(A...)) {
    struct Start {
        Start(void (*kernel)(A...), int64_t cores, const Argument<std::decay_t<A>>&... arguments) {
            auto body = [&] { kernel(std::decay_t<A>(arguments.value)...); };
            launch("", cores, [](void* closure) { (*static_cast<decltype(body)*>(closure))(); }, &body, nullptr, 0);
        }
    };
    int index = 0;
    Start{kernel, ask<int64_t>("begin_arguments", sizeof...(A)),
          Argument<std::decay_t<A>>(index++)...};
    return 0;
}

template <class T>
int register_tiling() {
    if (on_core()) send("register_tiling", layout<T>());
    return 0;
}

template <class T>
T read_tiling(const void* address) {
    union Storage {
        Storage() {}
        T value;
    } storage;
    write("tiling", reinterpret_cast<uint64_t>(address), layout<T>(), sizeof(T), least_size<T>);
    receive(storage.value);
    return storage.value;
}

}  // namespace aicore
