// The register types of arch 3510. A register holds only the number of the value that was last written to it.
// The calls are rows of api/reg_calls.py; those that the source mentions replace the pragma at the end.
#pragma once
#include "arguments.h"
#include "reg_step.h"

namespace AscendC {
namespace Reg {

struct DefaultType {};
struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne = {1};
inline constexpr RegTrait RegTraitNumTwo = {2};

template <class T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
    using ActualT = T;
    using RegType = aicore::vf::Value;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;
    RegType reg[REG_NUM];
};

struct MaskReg {
    aicore::vf::Value value;
};
struct UnalignReg {
    aicore::vf::Value value;
};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;
struct AddrReg {
    int64_t bytes = 0;
};

enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode { DATA_BLOCK_COPY };
enum class PairReduce { SUM };
using ReduceType = AscendC::ReduceType;

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait = {};

template <class Algo>
struct AlgorithmMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    Algo algo = Algo::INTRINSIC;
    static constexpr bool precisionMode = false;
};
template <class Algo>
struct PrecisionMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    Algo algo = Algo::INTRINSIC;
};
using ExpSpecificMode = AlgorithmMode<ExpAlgo>;
using LnSpecificMode = AlgorithmMode<LnAlgo>;
using LogSpecificMode = AlgorithmMode<LogAlgo>;
using Log2SpecificMode = AlgorithmMode<Log2Algo>;
using Log10SpecificMode = AlgorithmMode<Log10Algo>;
using DivSpecificMode = PrecisionMode<DivAlgo>;
using SqrtSpecificMode = PrecisionMode<SqrtAlgo>;

template <class U, const RegTrait& trait>
constexpr bool CheckRegTrait() { return U::REG_NUM == trait.REG_NUM; }

}  // namespace Reg
namespace MicroAPI = Reg;

}  // namespace AscendC

namespace aicore::vf {

using AscendC::Reg::MaskMergeMode;

// Return types that keep an overload out unless U is, or is not, a vector register.
template <class U, class = void>
constexpr bool is_vector = false;
template <class U>
constexpr bool is_vector<U, std::void_t<typename U::ActualT>> = true;
template <class U>
using IfVector = std::enable_if_t<is_vector<U>>;
template <class U>
using IfNumber = std::enable_if_t<!is_vector<U>>;

template <class U>
constexpr int element_code = dtype_code<typename U::ActualT>;

template <class T, const AscendC::Reg::RegTrait& trait>
AICORE_API Operand operand(const AscendC::Reg::RegTensor<T, trait>& vector) {
    return {const_cast<Value*>(vector.reg), trait.REG_NUM, 'v'};
}
AICORE_API Operand operand(const AscendC::Reg::MaskReg& mask) { return {const_cast<Value*>(&mask.value), 1, 'm'}; }
AICORE_API Operand operand(const AscendC::Reg::UnalignReg& stream) { return {const_cast<Value*>(&stream.value), 1, 'u'}; }

// A single register of 64-bit elements takes its indices from the low halves of a pair.
template <class Data, class Index>
AICORE_API Operand indices(const Index& index) {
    return {const_cast<Value*>(index.reg), Index::REG_NUM < Data::REG_NUM ? Index::REG_NUM : Data::REG_NUM, 'v'};
}
template <class Data, class Index>
constexpr const char* index_type = Index::REG_NUM > Data::REG_NUM ? "uint32" : dtype_name<typename Index::ActualT>;

template <class T, class Number>
AICORE_API uint64_t bits_of(Number number) {
    union {
        uint64_t bits;
        T value;
    } word = {0};
    word.value = static_cast<T>(number);
    return word.bits;
}

template <class T>
AICORE_API void advance(T*& pointer, int64_t bytes) {
    pointer = reinterpret_cast<T*>(reinterpret_cast<int64_t>(pointer) + bytes);
}

// Some calls take either a merge mode or a pointer to a struct that also picks the algorithm.
template <class Mode>
constexpr bool merges(Mode mode) {
    if constexpr (std::is_pointer_v<Mode>)
        return mode->mrgMode == MaskMergeMode::MERGING;
    else
        return mode == MaskMergeMode::MERGING;
}

template <class Mode>
constexpr const char* algorithm(Mode mode) {
    if constexpr (std::is_pointer_v<Mode>) {
        using Algo = decltype(mode->algo);
        if (mode->algo == Algo::PRECISION_1ULP_FTZ_FALSE || mode->algo == Algo::PRECISION_0ULP_FTZ_FALSE) return "FTZ_FALSE";
        if (mode->precisionMode || (mode->algo != Algo::INTRINSIC && mode->algo != Algo::PRECISION_1ULP_FTZ_TRUE))
            return "PRECISE";
    }
    return nullptr;
}

}  // namespace aicore::vf

#pragma aicore registers
