// The macros that the vendor's build adds around a kernel.
#pragma once
#include "template_constants.h"

#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_NOT_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)
#define ASCENDC_HOST_AICORE
#define ASCENDC_AICORE
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

// Unless the user defines TILING_STRUCT and TILING_KEY_VAR, tiling.py works them out.
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(TILING_STRUCT, name, address)
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
    Struct name = ::aicore::read_tiling<std::remove_cv_t<Struct>>(address);
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address)    \
    GET_TILING_DATA_WITH_STRUCT(Struct, aicore_##name, address) \
    const Struct* name = &aicore_##name;
#define GET_TILING_DATA_MEMBER(Struct, member, name, address)     \
    GET_TILING_DATA_WITH_STRUCT(Struct, aicore_##name, address) \
    auto& name = aicore_##name.member;
#define COPY_TILING_WITH_STRUCT(Struct, address, name) GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, address)
#define COPY_TILING_WITH_ARRAY(Item, count, address, name) const Item(*name)[count] = (const Item(*)[count])(address);
#define REGISTER_TILING_DEFAULT(...) aicore_register_tiling<__VA_ARGS__>()
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...) aicore_register_keyed_tiling<__VA_ARGS__>(condition)
#define REGISTER_NONE_TILING
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define TILING_KEY_LIST(...) ::aicore::is_among(TILING_KEY_VAR, __VA_ARGS__)
#define KERNEL_TASK_TYPE_DEFAULT(type) ::aicore::send("task_type", #type)
#define KERNEL_TASK_TYPE(key, type) (TILING_KEY_IS(key) ? KERNEL_TASK_TYPE_DEFAULT(type) : void())
#define __tiling_data_ptr__

// A tiling struct as the host side declares it.
#define BEGIN_TILING_DATA_DEF(Name)                     \
    struct Name {                                       \
        size_t GetDataSize() const { return sizeof *this; } \
        void SaveToBuffer(void* to, size_t room) const { \
            __builtin_memcpy(to, this, room < sizeof *this ? room : sizeof *this); \
        }
#define TILING_DATA_FIELD_DEF(Type, name) \
    Type name = {};                       \
    void set_##name(Type value) { name = value; } \
    Type get_##name() const { return name; }
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name) Type name[count] = {};
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
#define END_TILING_DATA_DEF };
#define REGISTER_TILING_DATA_CLASS(...)

// These list a kernel's instantiations. They stay in the preprocessed text, for an operator's tiling key to pick one.
#define AICORE_KEEP(label, ...) static_assert(sizeof(struct label*), #__VA_ARGS__);
#define ASCENDC_TPL_ARGS_DECL(...) AICORE_KEEP(aicore_declared, __VA_ARGS__)
#define ASCENDC_TPL_SEL(...) AICORE_KEEP(aicore_selected, __VA_ARGS__)

#define ENABLE_FEATURE_FOR_COMPILE(...)
#define ENABLE_FEATURE_FOR_TILING(...)
#define ENABLE_DETERMINISTIC()
#define PRELOAD(...)
#define TRACE_START(...)
#define TRACE_STOP(...)

// The vendor's compiler keeps these checks only in its CPU mode.
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define ASCENDC_REPORT_NOT_SUPPORT(...)
#define KERNEL_LOG(...)
#define ASSERT(...)

// Ascend C's assert takes a message. <cassert> may replace it later, so that one's failure is caught as well.
#define ascendc_assert(condition, ...) ((condition) ? void() : ::aicore::assertion_failed(#condition, ##__VA_ARGS__))
#undef assert
#define assert(...) ascendc_assert(__VA_ARGS__)

// Data types, as ORIG_DTYPE_* and template arguments number them.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_COMPLEX64 16
#define DT_BF16 27
#define DT_INT4 29
#define DT_UINT1 30
#define DT_COMPLEX32 33
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36
#define DT_FLOAT8_E8M0 37
#define DT_FLOAT4_E2M1 40
#define DT_FLOAT4_E1M2 41
#define C_DT_FLOAT DT_FLOAT
#define C_DT_FLOAT16 DT_FLOAT16
#define C_DT_INT8 DT_INT8
#define C_DT_INT32 DT_INT32
#define C_DT_UINT8 DT_UINT8
#define C_DT_INT16 DT_INT16
#define C_DT_UINT16 DT_UINT16
#define C_DT_UINT32 DT_UINT32
#define C_DT_INT64 DT_INT64
#define C_DT_UINT64 DT_UINT64
#define C_DT_DOUBLE DT_DOUBLE
#define C_DT_BOOL DT_BOOL
#define C_DT_COMPLEX64 DT_COMPLEX64
#define C_DT_BF16 DT_BF16
#define C_DT_INT4 DT_INT4
#define C_DT_UINT1 DT_UINT1
#define C_DT_COMPLEX32 DT_COMPLEX32
#define C_DT_HIFLOAT8 DT_HIFLOAT8
#define C_DT_FLOAT8_E5M2 DT_FLOAT8_E5M2
#define C_DT_FLOAT8_E4M3FN DT_FLOAT8_E4M3FN
#define C_DT_FLOAT8_E8M0 DT_FLOAT8_E8M0
#define C_DT_FLOAT4_E2M1 DT_FLOAT4_E2M1
#define C_DT_FLOAT4_E1M2 DT_FLOAT4_E1M2
#define FORMAT_NCHW 0
#define FORMAT_NHWC 1
#define FORMAT_ND 2
#define FORMAT_FRACTAL_NZ 29
#define C_FORMAT_NCHW 0
#define C_FORMAT_NHWC 1
#define C_FORMAT_ND 2
#define C_FORMAT_FRACTAL_NZ 29
