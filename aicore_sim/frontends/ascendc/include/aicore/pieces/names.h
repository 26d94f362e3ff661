// The files of this folder are never included whole. Each piece starts at a line that lists what it defines, in AscendC
// or globally, and is compiled only for a source that mentions one of those names. It is past the preprocessor by then.

// Defines globally: MIX
namespace AscendC { constexpr int32_t MIX = 0; }
using AscendC::MIX;

// Defines globally: AIC
namespace AscendC { constexpr int32_t AIC = 1; }
using AscendC::AIC;

// Defines globally: AIV
namespace AscendC { constexpr int32_t AIV = 2; }
using AscendC::AIV;

// Defines globally: g_coreType
namespace AscendC { constexpr int32_t g_coreType = 2; }
using AscendC::g_coreType;

// Defines: QuePosition
using QuePosition = TPosition;

// Defines: MASK_PLACEHOLDER_LIST
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {};

// Defines: BinaryDefaultType
struct BinaryDefaultType {};
