// The host calls of a program with its own main(). Device memory lives in Python; launches finish before they return.
#pragma once
#include "../aicore/hide_letters.h"
#include <stdlib.h>
#include <string.h>

#include "../aicore/arguments.h"
#include "../aicore/launch.h"
#include "../aicore/secure_c.h"

using aclError = int;
using aclFloat16 = uint16_t;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000, ACL_ERROR_BAD_ALLOC = 200000;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT
};
enum aclDataType { ACL_DT_UNDEFINED = -1, ACL_FLOAT, ACL_FLOAT16, ACL_INT8, ACL_INT32, ACL_UINT8, ACL_INT16 = 6, ACL_UINT16,
                   ACL_UINT32, ACL_INT64, ACL_UINT64, ACL_DOUBLE, ACL_BOOL, ACL_BF16 = 27 };
enum aclFormat { ACL_FORMAT_UNDEFINED = -1, ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtDevAttr { ACL_DEV_ATTR_AICORE_CORE_NUM, ACL_DEV_ATTR_CUBE_CORE_NUM, ACL_DEV_ATTR_VECTOR_CORE_NUM };

namespace aicore {

inline bool is_device(const void* address) {
    return reinterpret_cast<uint64_t>(address) - UB_BASE < DEVICE_END - UB_BASE;
}

template <class T, class V>
aclError give(T* result, V value) {
    if (!result) return ACL_ERROR_INVALID_PARAM;
    *result = value;
    return ACL_SUCCESS;
}

inline aclError new_token(void** token) {
    static char any;
    return give(token, &any);
}

inline int64_t chip_fact(const char* name) { return ask<int64_t>("chip_fact", name); }

}  // namespace aicore

inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDeviceForce(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtGetDevice(int32_t* device) { return aicore::give(device, 0); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return aicore::give(count, 1); }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return aicore::give(mode, ACL_HOST); }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) { return aicore::new_token(context); }
inline aclError aclrtGetCurrentContext(aclrtContext* context) { return aicore::new_token(context); }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtCreateStream(aclrtStream* stream) { return aicore::new_token(stream); }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return nullptr; }
inline const char* aclrtGetSocName() { return __NPU_ARCH__ == 3510 ? "Ascend950PR" : "Ascend910B"; }

inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
    return aicore::give(value, aicore::chip_fact("cores") / (attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? 1 : 2));
}

// An event holds the simulated microseconds of all launches so far.
inline aclError aclrtCreateEvent(aclrtEvent* event) { return aicore::give(event, calloc(1, sizeof(double))); }
constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_TIME_LINE = 8;
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtDestroyEvent(aclrtEvent event) { return free(event), ACL_SUCCESS; }
inline aclError aclrtSynchronizeEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtRecordEvent(aclrtEvent event, aclrtStream) {
    return aicore::give(static_cast<double*>(event), aicore::ask<double>("device_time"));
}
inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
    return aicore::give(milliseconds, (*static_cast<double*>(end) - *static_cast<double*>(start)) / 1000);
}

inline aclError aclrtMallocHost(void** pointer, size_t size) {
    if (!pointer || !size) return ACL_ERROR_INVALID_PARAM;
    return (*pointer = calloc(size, 1)) ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
inline aclError aclrtFreeHost(void* pointer) { return free(pointer), ACL_SUCCESS; }

inline aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy) {
    if (!pointer || !size) return ACL_ERROR_INVALID_PARAM;
    *pointer = reinterpret_cast<void*>(aicore::ask<uint64_t>("malloc", size));
    return *pointer ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
inline aclError aclrtMallocAlign32(void** pointer, size_t size, aclrtMemMallocPolicy policy) {
    return aclrtMalloc(pointer, size, policy);
}
inline aclError aclrtFree(void* pointer) {
    return aicore::ask<bool>("free", reinterpret_cast<uint64_t>(pointer)) ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}

inline aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind) {
    if (!to || !from || size > room) return ACL_ERROR_INVALID_PARAM;
    constexpr size_t PIECE = 1 << 20;
    for (size_t done = 0; done < size; done += PIECE) {
        const size_t piece = size - done < PIECE ? size - done : PIECE;
        const void* source = static_cast<const char*>(from) + done;
        void* target = static_cast<char*>(to) + done;
        if (aicore::is_device(from)) {
            aicore::write("read_device", reinterpret_cast<uint64_t>(source), piece);
            source = aicore::finish_with_answer();
        }
        if (aicore::is_device(to))
            aicore::send("write_device", reinterpret_cast<uint64_t>(target), aicore::Bytes{source, piece});
        else
            memmove(target, source, piece);
    }
    return ACL_SUCCESS;
}
inline aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind,
                                 aclrtStream) {
    return aclrtMemcpy(to, room, from, size, kind);
}

inline aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size) {
    if (!to || size > room) return ACL_ERROR_INVALID_PARAM;
    if (aicore::is_device(to))
        aicore::send("fill_device", reinterpret_cast<uint64_t>(to), value & 0xff, size);
    else
        memset(to, value, size);
    return ACL_SUCCESS;
}
inline aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t size, aclrtStream) {
    return aclrtMemset(to, room, value, size);
}

inline float aclFloat16ToFloat(aclFloat16 bits) { return __builtin_bit_cast(half, bits); }
inline aclFloat16 aclFloatToFloat16(float value) { return __builtin_bit_cast(aclFloat16, static_cast<half>(value)); }

#include "../aicore/restore_letters.h"
