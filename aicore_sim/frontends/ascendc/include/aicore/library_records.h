// The kernel's copy of a library tiling struct, which the vendor's build generates from the host's.
#pragma once
#include "macros.h"

#define AICORE_LIBRARY_RECORD(Name, ...) \
    namespace AscendC::tiling {          \
    struct Name {                        \
        __VA_ARGS__                      \
    };                                   \
    }                                    \
    using AscendC::tiling::Name;
