// These issue nothing, so they are plain C++.

// Defines: ToFloat
template <class T>
constexpr float ToFloat(const T& value) { return float(value); }

// Defines: ToBfloat16
inline bfloat16_t ToBfloat16(float value) { return bfloat16_t(value); }

// Defines: Cast
inline bfloat16_t Cast(const float& value) { return bfloat16_t(value); }
inline float Cast(const bfloat16_t& value) { return float(value); }

// Defines: CountLeadingZero
inline int64_t CountLeadingZero(uint64_t bits) { return bits ? __builtin_clzll(bits) : 64; }

// Defines: ScalarCountLeadingZero
inline int64_t ScalarCountLeadingZero(uint64_t bits) { return CountLeadingZero(bits); }

// Defines: GetBitCount
template <int bit>
inline int64_t GetBitCount(uint64_t bits) { return __builtin_popcountll(bit ? bits : ~bits); }

// Defines: ScalarGetCountOfValue
template <int bit>
inline int64_t ScalarGetCountOfValue(uint64_t bits) { return GetBitCount<bit>(bits); }

// Defines: GetSFFValue
template <int bit>
inline int64_t GetSFFValue(uint64_t bits) { return __builtin_ffsll(bit ? bits : ~bits) - 1; }

// Defines: ScalarGetSFFValue
template <int bit>
inline int64_t ScalarGetSFFValue(uint64_t bits) { return GetSFFValue<bit>(bits); }

// Defines: CountBitsCntSameAsSignBit
inline int64_t CountBitsCntSameAsSignBit(uint64_t bits) { return bits && ~bits ? __builtin_clrsbll(bits) : -1; }
