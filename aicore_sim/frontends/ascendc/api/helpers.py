"""Scalar helpers. They issue nothing, so they are plain C++."""

from aicore_sim.frontends.ascendc.rows import Code, Row

# The bits of each limit, for half, bfloat16_t and float.
_FLOAT_LIMITS = {
    "Max": (0x7BFF, 0x7F7F, 0x7F7FFFFF),
    "Lowest": (0xFBFF, 0xFF7F, 0xFF7FFFFF),
    "Min": (0x0400, 0x0080, 0x00800000),
    "Infinity": (0x7C00, 0x7F80, 0x7F800000),
    "NegativeInfinity": (0xFC00, 0xFF80, 0xFF800000),
    "QuietNaN": (0x7E00, 0x7FC0, 0x7FC00000),
    "SignalingNaN": (0x7D00, 0x7FA0, 0x7FA00000),
    "DeNormMin": (1, 1, 1),
}
_BIT_COUNTS = {
    "clz": "bits ? __builtin_clzll(bits) : 64",
    "sff1": "__builtin_ffsll(bits) - 1",
    "sff0": "__builtin_ffsll(~bits) - 1",
    "bcnt1": "__builtin_popcountll(bits)",
    "bcnt0": "__builtin_popcountll(~bits)",
}
_LARGEST = "T(~uint64_t{0} >> (64 - 8 * sizeof(T) + std::is_signed_v<T>))"


def _limit(name: str) -> str:
    half, bfloat, single = _FLOAT_LIMITS[name]
    return f"""
        static constexpr T {name}() {{
            if constexpr (std::is_integral_v<T>) return {_LARGEST if name == "Max" else f"T(~{_LARGEST})"};
            else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(T, uint32_t({single}));
            else return __builtin_bit_cast(T, uint16_t(std::is_same_v<T, half> ? {half} : {bfloat}));
        }}
        static void {name}(const LocalTensor<T>& dst, uint32_t count) {{ Duplicate(dst, {name}(), count); }}"""


def _generic(name: str, expression: str) -> Code:
    """A template, so that a kernel's own helper of the same name is preferred."""
    head = "template <class T, class U, class... Unused, class = decltype(T() % U())>"
    return Code(name, f"{head} constexpr auto {name}(T a, U b, Unused...) {{ return {expression}; }}")


ROWS: list[Row] = [
    _generic("DivCeil", "b ? (a + b - 1) / b : 0"),
    _generic("Ceil", "b ? (a + b - 1) / b : 0"),
    _generic("ConstCeil", "b ? (a + b - 1) / b : 0"),
    _generic("AlignUp", "b ? (a + b - 1) / b * b : a"),
    Code(
        "min max",
        """
        template <class T, class U, class... Unused, class = decltype(true ? T() : U())>
        constexpr auto min(T a, U b, Unused...) { return b < a ? b : a; }
        template <class T, class U, class... Unused, class = decltype(true ? T() : U())>
        constexpr auto max(T a, U b, Unused...) { return a < b ? b : a; }""",
        namespace="",
    ),
    *(
        Code(name, f"inline int64_t {name}(uint64_t bits) {{ return {expression}; }}", namespace="")
        for name, expression in _BIT_COUNTS.items()
    ),
    Code(
        "GetScalarBitcodeValue",
        """template <class T, class U> constexpr U GetScalarBitcodeValue(T bits) { return __builtin_bit_cast(U, bits); }
        template <class T> constexpr uint64_t GetScalarBitcodeValue(T value) {
            if constexpr (sizeof(T) == 2) return __builtin_bit_cast(uint16_t, value);
            else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(uint32_t, value);
            else return uint64_t(value);
        }""",
    ),
    Code(
        "GetShapeSize",
        """inline uint64_t GetShapeSize(const ShapeInfo& info) {
            uint64_t size = 1;
            for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
            return size;
        }""",
    ),
    Code(
        "NumericLimits",
        f"template <class T> struct NumericLimits {{ {''.join(map(_limit, _FLOAT_LIMITS))} }};",
    ),
]
