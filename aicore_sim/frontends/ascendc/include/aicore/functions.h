// Calling a register function, refusing a SIMT one, and naming the address of an array declared in UB.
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

namespace Simt {
struct Dim3 {
    uint32_t x, y, z;
    constexpr Dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};
}  // namespace Simt
}  // namespace AscendC
using dim3 = AscendC::Simt::Dim3;

namespace aicore {

// What a SIMT function's body, and its launch, are rewritten to.
[[noreturn]] AICORE_API void refuse_simt(const char* name) {
    ask<int>("simt", name);
    __builtin_trap();
}

// What `__ubuf__ T name[n];` is rewritten to.
template <class Array>
Array& static_array(bool upwards) {
    return *reinterpret_cast<Array*>(UB_BASE + ask<uint64_t>("static_array", sizeof(Array), upwards));
}

}  // namespace aicore
