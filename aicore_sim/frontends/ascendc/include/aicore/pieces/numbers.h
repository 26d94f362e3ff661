// Scalar utilities that issue nothing. The odd templates let a kernel's own function of the same name win.

// Defines: DivCeil
template <class T, class U, class... Unused, class = decltype(T() % U())>
constexpr auto DivCeil(T a, U b, Unused...) { return b ? (a + b - 1) / b : 0; }

// Defines: Ceil
template <class T, class U, class... Unused, class = decltype(T() % U())>
constexpr auto Ceil(T a, U b, Unused...) { return b ? (a + b - 1) / b : 0; }

// Defines: ConstCeil
template <class T, class U, class... Unused, class = decltype(T() % U())>
constexpr auto ConstCeil(T a, U b, Unused...) { return b ? (a + b - 1) / b : 0; }

// Defines: AlignUp
template <class T, class U, class... Unused, class = decltype(T() % U())>
constexpr auto AlignUp(T a, U b, Unused...) { return b ? (a + b - 1) / b * b : a; }

// Defines globally: min max
template <class T, class U, class... Unused, class = decltype(true ? T() : U())>
constexpr auto min(T a, U b, Unused...) { return b < a ? b : a; }
template <class T, class U, class... Unused, class = decltype(true ? T() : U())>
constexpr auto max(T a, U b, Unused...) { return a < b ? b : a; }

// Defines globally: clz
inline int64_t clz(uint64_t bits) { return bits ? __builtin_clzll(bits) : 64; }

// Defines globally: sff1
inline int64_t sff1(uint64_t bits) { return __builtin_ffsll(bits) - 1; }

// Defines globally: sff0
inline int64_t sff0(uint64_t bits) { return __builtin_ffsll(~bits) - 1; }

// Defines globally: bcnt1
inline int64_t bcnt1(uint64_t bits) { return __builtin_popcountll(bits); }

// Defines globally: bcnt0
inline int64_t bcnt0(uint64_t bits) { return __builtin_popcountll(~bits); }

// Defines: GetScalarBitcodeValue
template <class T, class U> constexpr U GetScalarBitcodeValue(T bits) { return __builtin_bit_cast(U, bits); }
template <class T> constexpr uint64_t GetScalarBitcodeValue(T value) {
    if constexpr (sizeof(T) == 2) return __builtin_bit_cast(uint16_t, value);
    else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(uint32_t, value);
    else return uint64_t(value);
}

// Defines: GetShapeSize
inline uint64_t GetShapeSize(const ShapeInfo& info) {
    uint64_t size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
    return size;
}

// Defines: NumericLimits
template <class T>
struct NumericLimits {
    static constexpr T pick(bool largest, uint16_t of_half, uint16_t of_bfloat, uint32_t of_float) {
        if constexpr (std::is_integral_v<T>) {
            const T most = ~uint64_t{0} >> (64 - 8 * sizeof(T) + std::is_signed_v<T>);
            return largest ? most : T(~most);
        } else if constexpr (sizeof(T) == 4) {
            return __builtin_bit_cast(T, of_float);
        } else {
            return __builtin_bit_cast(T, std::is_same_v<T, half> ? of_half : of_bfloat);
        }
    }
    static constexpr T Max() { return pick(true, 0x7bff, 0x7f7f, 0x7f7fffff); }
    static constexpr T Lowest() { return pick(false, 0xfbff, 0xff7f, 0xff7fffff); }
    static constexpr T Min() { return pick(false, 0x0400, 0x0080, 0x00800000); }
    static constexpr T Infinity() { return pick(false, 0x7c00, 0x7f80, 0x7f800000); }
    static constexpr T NegativeInfinity() { return pick(false, 0xfc00, 0xff80, 0xff800000); }
    static constexpr T QuietNaN() { return pick(false, 0x7e00, 0x7fc0, 0x7fc00000); }
    static constexpr T SignalingNaN() { return pick(false, 0x7d00, 0x7fa0, 0x7fa00000); }
    static constexpr T DeNormMin() { return pick(false, 0x0001, 0x0001, 0x00000001); }
    static void Max(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Max(), count); }
    static void Lowest(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Lowest(), count); }
    static void Min(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Min(), count); }
    static void Infinity(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Infinity(), count); }
    static void NegativeInfinity(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, NegativeInfinity(), count); }
    static void QuietNaN(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, QuietNaN(), count); }
    static void SignalingNaN(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, SignalingNaN(), count); }
    static void DeNormMin(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, DeNormMin(), count); }
};
