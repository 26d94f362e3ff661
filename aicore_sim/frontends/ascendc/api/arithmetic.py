"""Element-wise calls, casts, compare and select."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.ascendc.rows import Call, Code, Enum, Row, Struct, Target, snake_case

_RENAMED = {
    **{"Not": "bitwise_not", "And": "bitwise_and", "Or": "bitwise_or", "MulAddRelu": "fused_mul_add_relu"},
    **{"FusedAbsSub": "abs_sub", "FusedExpSub": "exp_sub", "Compares": "compare_scalar"},
}
_ONE = "Local<T> dst, Local<T> src"
_TWO = "Local<T> dst, Local<T> src0, Local<T> src1"
_SET_MASK = "bool isSetMask = true"
_WHICH_SCALAR = "const BinaryConfig& config = DEFAULT_BINARY_CONFIG"
_ALGORITHMS = (
    "INTRINSIC DIFF_COMPENSATION FAST_INVERSE PRECISION_0ULP_FTZ_TRUE PRECISION_0ULP_FTZ_FALSE "
    "PRECISION_1ULP_FTZ_TRUE PRECISION_1ULP_FTZ_FALSE"
)


def _target(name: str) -> str:
    return _RENAMED.get(name, snake_case(name))


def _forms(
    name: str,
    types: str,
    operands: str,
    strides: str,
    *,
    after: str = "",
    count_takes_flag: bool = False,
    target: Target | None = None,
) -> Iterator[Call]:
    """The count form and the repeat form. ``after`` holds the template parameters that follow isSetMask."""
    flag = _SET_MASK if count_takes_flag else "" if after else "bool _isSetMask = true"
    # Kernels pass these functions as pointers, so the parameter types are exactly the vendor's.
    count = "uint32_t count" if re.search("RoundMode|CMPMODE|SELMODE", operands) else "const int32_t& count"
    repeats = f"uint8_t repeatTime, const {strides}RepeatParams& params"
    for option, rest in ((flag, count), *((_SET_MASK, f"{mask} mask, {repeats}") for mask in ("uint64_t", "Mask"))):
        template = ", ".join(part for part in (types, option, after) if part)
        yield Call(name, f"<{template}> ({operands}, {rest})", target or _target(name))


def _configured(name: str, keywords: Callable[[Any], dict[str, Any]]) -> Callable[..., None]:
    function = getattr(asc, _target(name))
    return lambda *arguments, config, **more: function(*arguments, **more, **keywords(config))


def _with_algorithm(name: str, operands: str, strides: str) -> Iterator[Row]:
    default = f"DEFAULT_{name.upper()}_CONFIG"
    yield Enum(f"{name}Algo", _ALGORITHMS)
    yield Struct(f"{name}Config", f"{name}Algo algo")
    yield Code(default, f"constexpr {name}Config {default} = {{}};")
    target = _configured(name, lambda config: {"subnormals": config.algo.endswith("FTZ_FALSE")})
    yield from _forms(
        name, "class T", operands, strides, after=f"const {name}Config& config = {default}", target=target
    )


def _scalar_anywhere(name: str, head: str, tail: str, strides: str, types: str = "class _T = void") -> Iterator[Call]:
    """On 3510 the scalar may come first, or be a tensor's first element. The types named first are placeholders."""
    target = _configured(name, lambda config: {"scalar_index": config.scalar_tensor_index})
    after = f"{_WHICH_SCALAR}, class T, class U" if "<U>" in head else f"{_WHICH_SCALAR}, class T"
    for pair in ("Local<T> src0, Local<T> src1", "Scalar<T> src0, Local<T> src1"):
        operands = f"{head}, {pair}{tail}"
        yield from _forms(name, types, operands, strides, after=after, count_takes_flag=True, target=target)


def _element_wise() -> Iterator[Row]:
    for name in ("Abs", "Neg", "Relu", "Not"):
        yield from _forms(name, "class T", _ONE, "Unary")
    for name in ("Exp", "Ln", "Sqrt", "Rsqrt", "Reciprocal"):
        yield from _with_algorithm(name, _ONE, "Unary")
    yield from _with_algorithm("Div", _TWO, "Binary")
    for name in ("Add", "Sub", "Mul", "Max", "Min", "And", "Or", "AddRelu", "SubRelu", "Prelu"):
        yield from _forms(name, "class T", _TWO, "Binary")
    for name in ("FusedMulAdd", "FusedMulAddRelu", "MulAddRelu", "AbsSub", "FusedAbsSub"):
        yield from _forms(name, "class T", _TWO, "Binary")
    for name in ("MulAddDst", "ExpSub", "FusedExpSub"):
        yield from _forms(name, "class T, class U", "Local<T> dst, Local<U> src0, Local<U> src1", "Binary")
    yield from _forms("Axpy", "class T, class U", "Local<T> dst, Local<U> src, const Scalar<U>& scalar", "Unary")


def _with_scalar() -> Iterator[Row]:
    flexible = ("Adds", "Subs", "Muls", "Divs", "Maxs", "Mins", "Ands", "Ors")
    for name in (*flexible, "LeakyRelu", "ShiftLeft", "ShiftRight"):
        yield from _forms(name, "class T", f"{_ONE}, const Scalar<T>& scalar", "Unary", count_takes_flag=True)
    for name in flexible:
        yield from _scalar_anywhere(name, "Local<T> dst", "", "Unary")
        placeholder = "class _T, bool isSetMask, const BinaryConfig& _config, class T"
        yield Call(name, f"<{placeholder}> ({_ONE}, Scalar<T> scalar, int32_t count)", _target(name))
    for name in ("ShiftLeft", "ShiftRight"):
        yield Call(name, f"<class T, class U> ({_ONE}, Local<U> shifts, int32_t count)", _target(name))
    yield Call(
        "ShiftRight",
        f"<class T, {_SET_MASK}> ({_ONE}, Scalar<T> by, Mask mask, uint8_t times, UnaryRepeatParams p, bool round)",
        lambda *arguments, is_set_mask: asc.shift_right(*arguments[:-1], is_set_mask, round_en=arguments[-1]),
    )
    yield Call("Mull", "<class T> (Local<T> dst0, Local<T> dst1, Local<T> src0, Local<T> src1, uint32_t count)", "mull")
    yield Call("Truncate", f"<class T, RoundMode roundMode> ({_ONE}, uint32_t count)", "truncate")
    muls_cast = _configured("MulsCast", lambda config: {"scalar_index": config.scalar_tensor_index})
    for pair in ("Local<float> a, float b", "float a, Local<float> b", "Local<float> a, Local<float> b"):
        types = f"class _T = void, class _U = void, {_WHICH_SCALAR}"
        yield Call("MulsCast FusedMulsCast", f"<{types}> (Local<half> dst, {pair}, uint32_t count)", muls_cast)
    for value in ("Scalar<T> value", "Local<T> src"):
        yield Call("Duplicate", f"<class T> (Local<T> dst, {value}, int32_t count)", "duplicate")
    repeats = "Mask mask, uint8_t repeatTime, uint16_t dstBlockStride, uint8_t dstRepeatStride"
    yield Call("Duplicate", f"<class T, {_SET_MASK}> (Local<T> dst, Scalar<T> value, {repeats})", "duplicate")


def _comparisons() -> Iterator[Row]:
    types, placeholders = "class T, class U", "class _T = void, class _U = void"
    yield from _forms("Compare", types, "Local<U> dst, Local<T> src0, Local<T> src1, CMPMODE mode", "Binary")
    register_form = "Local<T> src0, Local<T> src1, CMPMODE mode, Mask mask, BinaryRepeatParams params"
    yield Call("Compare", f"<class T, {_SET_MASK}> ({register_form})", "compare")
    for name in ("Compares", "CompareScalar"):
        yield from _forms(name, types, "Local<U> dst, Local<T> src0, Scalar<T> src1, CMPMODE mode", "Unary")
        yield from _scalar_anywhere(name, "Local<U> dst", ", CMPMODE mode", "Unary", placeholders)
    yield Call("GetCmpMask", "<class T> (Local<T> dst)", "get_cmp_mask")
    yield Call("SetCmpMask", "<class T> (Local<T> src)", "set_cmp_mask")

    head, repeats = "Local<T> dst, Local<U> bits", "uint8_t repeatTime, BinaryRepeatParams params"
    target = _configured("Select", lambda config: {"scalar_index": config.scalar_tensor_index})
    for pair in ("Local<T> src0, Local<T> src1", "Local<T> src0, Scalar<T> src1", "Scalar<T> src0, Local<T> src1"):
        operands = f"{head}, {pair}, SELMODE mode"
        yield from _forms("Select", types, operands, "Binary")
        explicit = f"const BinaryConfig& config, {types}"
        yield Call("Select", f"<class _T, class _U, {explicit}> ({operands}, uint32_t count)", target)
        yield Call(
            "Select", f"<class _T, class _U, bool isSetMask, {explicit}> ({operands}, Mask mask, {repeats})", target
        )
    yield Call("Select", f"<class T, SELMODE selMode> ({_TWO}, {repeats})", "select")
    yield Call("Select", f"<{types}> ({head}, Local<T> src0, {repeats})", "select")


_OPERATORS = {
    **{"+": "Add(dst, a, b", "-": "Sub(dst, a, b", "*": "Mul(dst, a, b", "/": "Div(dst, a, b"},
    **{"&": "And(dst, a, b", "|": "Or(dst, a, b"},
    **{
        sign: f"Compare(dst, a, b, CMPMODE::{mode}"
        for sign, mode in {"<": "LT", ">": "GT", "==": "EQ", "<=": "LE", ">=": "GE", "!=": "NE"}.items()
    },
}


def _operator(sign: str, call: str) -> str:
    """``z = x + y`` on tensors: the operator gives a lambda, and LocalTensor's assignment calls it."""
    count = "a.GetSize()" if "CMPMODE" in call else "dst.GetSize()"
    if sign in ("&", "|"):  # arch 2201 counts their elements as 16 bits wide
        count += " * (sizeof(T) == 4 && !AscendC::ON_REGISTERS ? 2 : 1)"
    return (
        f"template <class T> auto operator{sign}(const LocalTensor<T>& a, const LocalTensor<T>& b) "
        f"{{ return aicore::expression([a, b](const auto& dst) {{ {call}, {count}); }}); }}\n"
    )


ROWS: list[Row] = [
    Struct("BinaryConfig", "int8_t scalarTensorIndex = 1"),
    Code("DEFAULT_BINARY_CONFIG", "constexpr BinaryConfig DEFAULT_BINARY_CONFIG = {};"),
    Code("BinaryDefaultType", "struct BinaryDefaultType {};"),
    *_element_wise(),
    *_with_scalar(),
    *_comparisons(),
    *_forms("Cast", "class T, class U", "Local<T> dst, Local<U> src, const RoundMode& mode", "Unary"),
    Code("expression", "".join(_operator(sign, call) for sign, call in _OPERATORS.items())),
]
