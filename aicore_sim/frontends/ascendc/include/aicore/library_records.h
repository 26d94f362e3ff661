// The kernel's copy of a library tiling struct, which the vendor's build generates from the host's.
#pragma once
#include "macros.h"

// Our host functions fill a record as words.
#define AICORE_FILLABLE \
    operator uint32_t*() { return reinterpret_cast<uint32_t*>(this); }

#define AICORE_LIBRARY_RECORD(Name, ...) \
    namespace AscendC::tiling {          \
    struct Name {                        \
        __VA_ARGS__                      \
        AICORE_FILLABLE                  \
    };                                   \
    }                                    \
    using AscendC::tiling::Name;
