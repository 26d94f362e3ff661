"""Element-wise calls, casts, compare and select."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from aicore_sim import asc
from aicore_sim.frontends.ascendc.rows import Call, Row, Target, snake_case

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


def _scalar_anywhere(name: str, head: str, tail: str, strides: str, types: str = "class _T = void") -> Iterator[Call]:
    """On 3510 the scalar may come first, or be a tensor's first element. The types named first are placeholders."""
    target = _configured(name, lambda config: {"scalar_index": config.scalar_tensor_index})
    after = f"{_WHICH_SCALAR}, class T, class U" if "<U>" in head else f"{_WHICH_SCALAR}, class T"
    for pair in ("Local<T> src0, Local<T> src1", "Scalar<T> src0, Local<T> src1"):
        operands = f"{head}, {pair}{tail}"
        yield from _forms(name, types, operands, strides, after=after, count_takes_flag=True, target=target)


def _with_scalar() -> Iterator[Row]:
    yield Call("Mull", "<class T> (Local<T> dst0, Local<T> dst1, Local<T> src0, Local<T> src1, uint32_t count)", "mull")
    yield Call("Truncate", f"<class T, RoundMode roundMode> ({_ONE}, uint32_t count)", "truncate")
    muls_cast = _configured("MulsCast", lambda config: {"scalar_index": config.scalar_tensor_index})
    for pair in ("Local<float> a, float b", "float a, Local<float> b", "Local<float> a, Local<float> b"):
        types = f"class _T = void, class _U = void, {_WHICH_SCALAR}"
        yield Call("MulsCast FusedMulsCast", f"<{types}> (Local<half> dst, {pair}, uint32_t count)", muls_cast)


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


ROWS: list[Row] = [
    *_with_scalar(),
    *_comparisons(),
    *_forms("Cast", "class T, class U", "Local<T> dst, Local<U> src, const RoundMode& mode", "Unary"),
]
