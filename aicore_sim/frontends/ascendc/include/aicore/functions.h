// Calling a register function, and naming the address of an array declared in UB.
#pragma once
#include "arguments.h"

template <auto function, class... A>
AICORE_API void asc_vf_call(A&&... arguments) {
    aicore::vf::Scope scope;
    function(arguments...);
}

namespace AscendC {
using ::asc_vf_call;

template <auto function, class... A>
AICORE_API void VF_CALL(A&&... arguments) {
    aicore::vf::Scope scope;
    function(arguments...);
}
}  // namespace AscendC

namespace aicore {

// What `__ubuf__ T name[n];` is rewritten to.
template <class Array>
Array& static_array() {
    return *reinterpret_cast<Array*>(UB_BASE + ask<uint64_t>("static_array", sizeof(Array)));
}

}  // namespace aicore
