// What `kernel<<<cores, ...>>>(arguments)` is rewritten to.
#pragma once
#include "hide_letters.h"
#include <type_traits>

#include "bridge.h"

namespace aicore {

template <class Body>
AICORE_ENTRY void run_body(void* body) {
    (*static_cast<Body*>(body))();
}

template <class Kernel>
struct Launcher {
    const char* name;
    Kernel kernel;
    int64_t cores;

    // The arguments are evaluated once, on the host; every core gets its own copy.
    template <class... A>
    void operator()(A... arguments) const {
        auto body = [&] { kernel(arguments...); };
        const uint64_t pointers[] = {pointer(arguments)..., 0};
        launch(name, cores, run_body<decltype(body)>, &body, pointers, sizeof...(A));
    }

private:
    template <class T>
    static uint64_t pointer(const T& argument) {
        if constexpr (std::is_pointer_v<T>) return reinterpret_cast<uint64_t>(argument);
        return 0;
    }
};

template <class Kernel, class... Ignored>
Launcher<Kernel> launcher(const char* name, Kernel kernel, int64_t cores, const Ignored&...) {
    return {name, kernel, cores};
}

}  // namespace aicore

#include "restore_letters.h"
