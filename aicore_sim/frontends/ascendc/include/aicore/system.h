// Constants, built-in variables and the small types that tensors need.
#pragma once
#include "arguments.h"

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

inline thread_local const int64_t block_idx = aicore::core_index();
inline thread_local const int64_t block_num = aicore::core_count();
inline int64_t get_block_idx() { return aicore::core_index(); }
inline int64_t get_block_num() { return aicore::core_count(); }
inline int64_t get_subblockid() { return 0; }
inline int64_t get_subblockdim() { return 1; }

namespace aicore {
template <class... Keys>
constexpr bool is_among(uint64_t key, Keys... keys) { return ((key == uint64_t(keys)) || ...); }

AICORE_API constexpr void only_on_3510(const char* name) {
    if (__NPU_ARCH__ != 3510 && !__builtin_is_constant_evaluated() && on_core()) send("only_on_3510", name);
}
}  // namespace aicore

namespace AscendC {

using TEventID = int8_t;
using TTagType = int32_t;
using TBufHandle = uint8_t*;
using MutexID = uint8_t;

constexpr bool ON_REGISTERS = __NPU_ARCH__ == 3510;
constexpr uint32_t TOTAL_UB_SIZE = (ON_REGISTERS ? 248 : 192) * 1024;
constexpr uint32_t TOTAL_VEC_LOCAL_SIZE = (ON_REGISTERS ? 248 : 184) * 1024;
constexpr uint32_t TMP_UB_OFFSET = TOTAL_VEC_LOCAL_SIZE, TMP_UB_SIZE = 8 * 1024;
constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t K_MAX_DIM = 8;

constexpr uint32_t GetVecLen() { return 256; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
inline int64_t GetBlockIdx() { return aicore::core_index(); }
inline int64_t GetBlockNum() { return aicore::core_count(); }

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    DataFormat dataFormat = DataFormat::ND;
    uint32_t shape[K_MAX_DIM], originalShape[K_MAX_DIM];

    AICORE_API ShapeInfo() {}
    ShapeInfo(uint8_t rank, const uint32_t* sizes, DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, sizes, rank, sizes, format) {}
    ShapeInfo(uint8_t rank, const uint32_t* sizes, uint8_t original_rank, const uint32_t* original, DataFormat format)
        : shapeDim(rank), originalShapeDim(original_rank), dataFormat(format) {
        for (int i = 0; i < rank && i < K_MAX_DIM; ++i) shape[i] = sizes[i];
        for (int i = 0; i < original_rank && i < K_MAX_DIM; ++i) originalShape[i] = original[i];
    }
};

struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    uint8_t logicPos = 0;
};

template <class T>
class LocalTensor;
template <class T>
class GlobalTensor;

}  // namespace AscendC
