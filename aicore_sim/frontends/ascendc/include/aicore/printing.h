// printf and assert. rewrite.py renames users' printf, because C's cannot take a half or tell a core from the host.
#pragma once
#include <stdio.h>
#include <stdlib.h>

#include "arguments.h"

namespace aicore {

template <class T>
AICORE_API auto printable(T value) {
    if constexpr (std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>)
        return static_cast<double>(value);
    else if constexpr (std::is_pointer_v<T> && !std::is_convertible_v<T, const char*>)
        return reinterpret_cast<uint64_t>(value);
    else if constexpr (std::is_pointer_v<T>)
        return static_cast<const char*>(value);
    else if constexpr (std::is_enum_v<T>)
        return static_cast<int64_t>(value);
    else
        return value;
}

template <class... A>
AICORE_API int aicore_printf(const char* format, A... arguments) {
    if (!on_core()) return ::printf(format, printable(arguments)...);
    send("printf", format, printable(arguments)...);
    return 0;
}

template <class... A>
AICORE_API void assertion_failed(const char* condition, const char* format = "", A... arguments) {
    ask<int>("assertion_failed", condition, format, printable(arguments)...);
}

}  // namespace aicore

using aicore::aicore_printf;
namespace std {
using aicore::aicore_printf;
}
namespace AscendC {
using aicore::aicore_printf;
}

// The vendor's build needed this to set printing up.
#define ENABLE_PRINTF()
