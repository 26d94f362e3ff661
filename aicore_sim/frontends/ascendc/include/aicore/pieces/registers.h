// The register types of arch 3510. A register holds only the number of the value that was last written to it.
// The calls are declared in calls/reg/.

// Defines: LogAlgo Log2Algo Log10Algo
enum class LogAlgo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE, PRECISION_0ULP_FTZ_FALSE };
enum class Log2Algo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE, PRECISION_0ULP_FTZ_FALSE };
enum class Log10Algo { INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE, PRECISION_0ULP_FTZ_FALSE };

// Defines globally: Reg
namespace AscendC::Reg {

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

    RegTensor() = default;
    template <class U>  // a cast keeps the bits
    [[gnu::no_sanitize_thread]] explicit RegTensor(const RegTensor<U, regTrait>& other) {
        for (int half = 0; half < REG_NUM; ++half) reg[half] = other.reg[half];
    }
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

template <class T, class... More>
[[gnu::no_sanitize_thread]] inline AddrReg CreateAddrReg(uint16_t index, uint32_t stride, More... more) {
    int64_t bytes = index * int64_t(int32_t(stride)) * int64_t(sizeof(T));
    if constexpr (sizeof...(more) > 0) bytes += CreateAddrReg<T>(more...).bytes;
    return {bytes};
}

}  // namespace AscendC::Reg

namespace aicore::vf {

using AscendC::Reg::MaskReg;

template <class As, class R, class = IfVector<R>>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, R& vector) {
    add_register('v', vector.reg, R::REG_NUM, dtype_code<typename R::ActualT>, !std::is_const_v<R>);
}
template <class As>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, MaskReg& mask) { add_register('m', &mask.value, 1, 0, true); }
template <class As>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, const MaskReg& mask) { add_register('m', &mask.value, 1, 0, false); }
template <class As>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, AscendC::Reg::UnalignReg& stream) { add_register('u', &stream.value, 1, 0, true); }
template <class As>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, AscendC::Reg::AddrReg offset) { add_offset(offset.bytes, 1); }
template <class As>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, AscendC::Reg::RegTrait trait) { add_mode(trait.REG_NUM); }

template <class As>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, AscendC::Reg::PostLiteral post) {
    add_mode(int(post));
    if (post == AscendC::Reg::PostLiteral::POST_MODE_NORMAL) keep_pointer();
}

// A struct travels as one mode, with a byte for each field.
template <class As>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, AscendC::Reg::CastTrait trait) {
    add_mode(uint8_t(trait.layoutMode) | uint8_t(trait.satMode) << 8 | int(trait.mrgMode) << 16 | int64_t(trait.roundMode) << 24);
}

template <class As, template <class> class Mode, class Algo, class = decltype(Mode<Algo>::algo)>
[[gnu::no_sanitize_thread]] inline void take(Taking<As>, const Mode<Algo>*& mode) {
    bool plain = mode->algo == Algo::INTRINSIC || mode->algo == Algo::PRECISION_1ULP_FTZ_TRUE;
    bool keeps = mode->algo == Algo::PRECISION_1ULP_FTZ_FALSE;
    bool exact = mode->precisionMode || !(plain || keeps);
    add_mode(int(mode->mrgMode) | (keeps || mode->algo == Algo::PRECISION_0ULP_FTZ_FALSE) << 8 | exact << 16);
}

template <class... A>
[[gnu::no_sanitize_thread]] inline MaskReg made_mask(const char* key, A&&... arguments) {
    MaskReg mask;
    record(key, arguments..., mask);
    return mask;
}

template <class T>
[[gnu::no_sanitize_thread]] inline MaskReg counted_mask(const char* key, Type<T> type, uint32_t& elements, AscendC::Reg::RegTrait trait = {}) {
    return made_mask(key, type, CountDown{elements, int(sizeof(T)) / trait.REG_NUM}, trait);
}

}  // namespace aicore::vf

// Defines: Reg
namespace Reg {
template <class T = DefaultType, class R>
[[gnu::no_sanitize_thread]] inline aicore::vf::IfVector<R> Load(R& dst, T* src) {
    UnalignReg stream;
    LoadUnAlignPre(stream, src);
    LoadUnAlign(dst, stream, src);
}

template <class T = DefaultType, class R>
[[gnu::no_sanitize_thread]] inline aicore::vf::IfVector<R> Store(T* dst, const R& src, uint32_t count = 256 / sizeof(T) * R::REG_NUM) {
    UnalignReg stream;
    StoreUnAlign(dst, src, stream, count);
    StoreUnAlignPost(dst, stream);
}

using AscendC::GetSpr;
}  // namespace Reg

// Defines: MicroAPI
namespace MicroAPI = Reg;

// Defines globally: asc_dump
template <class T = void, class R, class As = std::conditional_t<std::is_void_v<T>, typename R::ActualT, T>>
void asc_dump(R& from, uint32_t label, uint32_t count) {
    aicore::vf::dump(nullptr, from.reg, aicore::dtype_name<As>, label, count);
}

// Defines globally: asc_dump_reg
template <class T = void, class R, class As = std::conditional_t<std::is_void_v<T>, typename R::ActualT, T>>
void asc_dump_reg(R& from, uint32_t label, uint32_t count) {
    aicore::vf::dump(nullptr, from.reg, aicore::dtype_name<As>, label, count);
}

// Defines globally: vector_bool
using vector_bool = AscendC::Reg::MaskReg;

// Defines globally: POST_UPDATE
constexpr auto POST_UPDATE = AscendC::Reg::PostLiteral::POST_MODE_UPDATE;

// Defines globally: PAT_ALL PAT_VL1 PAT_VL2 PAT_VL3 PAT_VL4 PAT_VL8 PAT_VL16 PAT_VL32 PAT_VL64 PAT_VL128 PAT_M3 PAT_M4 PAT_H PAT_Q PAT_ALLF
constexpr AscendC::Reg::MaskPattern PAT_ALL{0}, PAT_VL1{1}, PAT_VL2{2}, PAT_VL3{3}, PAT_VL4{4}, PAT_VL8{5},
    PAT_VL16{6}, PAT_VL32{7}, PAT_VL64{8}, PAT_VL128{9}, PAT_M3{10}, PAT_M4{11}, PAT_H{12}, PAT_Q{13}, PAT_ALLF{15};

// Defines globally: VST_VLD VLD_VST VST_VST VST_LD VST_ST VLD_ST ST_VLD ST_VST LD_VST VV_ALL VS_ALL SV_ALL
// The digits are the two sides' values of MemType.
constexpr int VST_VLD = 0x01, VLD_VST = 0x10, VST_VST = 0x00, VST_LD = 0x03, VST_ST = 0x02, VLD_ST = 0x12,
    ST_VLD = 0x21, ST_VST = 0x20, LD_VST = 0x30, VV_ALL = 0x44, VS_ALL = 0x45, SV_ALL = 0x54;

// Defines globally: ready_made_trait
// The toolkit's own traits follow. Each name spells out its fields.
namespace aicore {
constexpr AscendC::Reg::CastTrait ready_made_trait(int saturation, AscendC::RoundMode rounding) {
    using namespace AscendC::Reg;
    return {RegLayout::ZERO, SatMode(saturation), MaskMergeMode::ZEROING, rounding};
}
}
// Defines: layoutZMrgZ
constexpr auto layoutZMrgZ = aicore::ready_made_trait(-1, RoundMode::UNKNOWN);
// Defines: layoutZMrgZRndA
constexpr auto layoutZMrgZRndA = aicore::ready_made_trait(-1, RoundMode::CAST_ROUND);
// Defines: layoutZMrgZRndC
constexpr auto layoutZMrgZRndC = aicore::ready_made_trait(-1, RoundMode::CAST_CEIL);
// Defines: layoutZMrgZRndF
constexpr auto layoutZMrgZRndF = aicore::ready_made_trait(-1, RoundMode::CAST_FLOOR);
// Defines: layoutZMrgZRndR
constexpr auto layoutZMrgZRndR = aicore::ready_made_trait(-1, RoundMode::CAST_RINT);
// Defines: layoutZMrgZRndZ
constexpr auto layoutZMrgZRndZ = aicore::ready_made_trait(-1, RoundMode::CAST_TRUNC);
// Defines: layoutZSatSMrgZ
constexpr auto layoutZSatSMrgZ = aicore::ready_made_trait(1, RoundMode::UNKNOWN);
// Defines: layoutZSatSMrgZRndA
constexpr auto layoutZSatSMrgZRndA = aicore::ready_made_trait(1, RoundMode::CAST_ROUND);
// Defines: layoutZSatSMrgZRndH
constexpr auto layoutZSatSMrgZRndH = aicore::ready_made_trait(1, RoundMode::CAST_HYBRID);
// Defines: layoutZSatSMrgZRndR
constexpr auto layoutZSatSMrgZRndR = aicore::ready_made_trait(1, RoundMode::CAST_RINT);
// Defines: LayoutZMrgZRndASatNS
constexpr auto LayoutZMrgZRndASatNS = aicore::ready_made_trait(0, RoundMode::CAST_ROUND);
// Defines: LayoutZMrgZRndASatS
constexpr auto LayoutZMrgZRndASatS = aicore::ready_made_trait(1, RoundMode::CAST_ROUND);
// Defines: LayoutZMrgZRndRSatNS
constexpr auto LayoutZMrgZRndRSatNS = aicore::ready_made_trait(0, RoundMode::CAST_RINT);
// Defines: LayoutZMrgZRndRSatS
constexpr auto LayoutZMrgZRndRSatS = aicore::ready_made_trait(1, RoundMode::CAST_RINT);
