"""Arch 3510's logical and bitwise functions, its tests for infinity and NaN, and Where."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

from aicore_sim.calls.declare import call, constant, spell, struct
from aicore_sim.calls.parameters import Cpp, Int8, LocalT, LocalU, ScalarT, ScalarU, Template, Uint32, Unused
from aicore_sim.isa import dtypes
from aicore_sim.library import basic, reg, rules
from aicore_sim.library.elementwise.families import host_functions, reuse_config
from aicore_sim.library.parameters import Scratch
from aicore_sim.library.steps.registers import in_registers, load_spread
from aicore_sim.library.steps.units import ceil_div
from aicore_sim.lowering.legality import Takes

__all__ = [
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "is_finite", "is_inf", "is_nan", "logical_and",
    "logical_ands", "logical_not", "logical_or", "logical_ors", "logical_xor", "where",
]  # fmt: skip

Tensor = basic.LocalTensor
Pointer = reg.Pointer
Register = reg.RegTensor
Test = Callable[[reg.MaskReg, list[Register], reg.MaskReg], None]  # sets the first mask, from the sources' registers

_INTEGERS = Takes(on_3510=frozenset(each for each in dtypes.EVERY_TYPE if each.is_int()))
_NUMBERS = Takes(on_3510=dtypes.EVERY_TYPE | {dtypes.as_dtype("bool")})
_FLOATS = Takes(on_3510=rules.WITH_BFLOAT)
_BY_MASKS = "use Compare or CompareScalar, and Select"
_WIDENING = {1: "DIST_NORM", 2: "DIST_UNPACK_B8", 4: "DIST_UNPACK4_B8"}
_NARROWING = {1: "DIST_NORM", 2: "DIST_PACK_B16", 4: "DIST_PACK4_B32"}
_EQUAL, _UNEQUAL = basic.CMPMODE.EQ, basic.CMPMODE.NE


class _OfOne(Protocol):
    def __call__(self, dst: Tensor, src: Tensor, count: int) -> None: ...


class _OfTwo(Protocol):
    def __call__(self, dst: Tensor, src0: Tensor | float, src1: Tensor | float, count: int) -> None: ...


def _admit(name: str, takes: Takes, dtype: basic.DataType, instead: str, widest: int = 4) -> None:
    rules.admit(name, takes, dtype, instead, goes_on=False)
    if dtype.size > widest:
        rules.not_modelled(f"{name} of {dtype}")
    rules.own_steps(name)


def _as_numbers(tensor: Tensor) -> Tensor:
    return tensor.reinterpret_cast(basic.uint8) if tensor.dtype.size == 1 else tensor


def _bits(dtype: basic.DataType) -> basic.DataType:
    return dtypes.as_dtype(dtype.unsigned)


def _declared(name: str, function: Any, summary: str, takes: Takes, form: Any, config: Any, **options: Any) -> Any:
    words = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)
    function.__name__ = function.__qualname__ = words.lstrip("_")
    function.__doc__ = summary
    host_functions(name, (0, 0), by_chip=True)
    return call(name, takes=takes, forms=[form], retype={"config": config}, template=["config"], **options)(function)


@in_registers
def _combine_bits(operation: Any, count: int, dst: Pointer, *sources: Pointer) -> None:
    values, lanes = [Register(dst.dtype) for _ in sources], reg.lanes(dst.dtype)
    for i in reg.loop(ceil_div(count, lanes)):
        mask = reg.update_mask(dst.dtype, count - i * lanes)
        for value, source in zip(values, sources, strict=True):
            reg.load_align(value, source + i * lanes)
        operation(values[0], *values, mask)
        reg.store_align(dst + i * lanes, values[0], mask)


def _same_two(dst: LocalT, src0: LocalT, src1: LocalT, count: Uint32, config: None) -> None: ...
def _same_one(dst: LocalT, src: LocalT, count: Uint32, config: None) -> None: ...


def _on_bits(name: str, operation: Any, count: int, *tensors: Any) -> None:
    size = tensors[0].dtype.size
    _admit(name, _INTEGERS, tensors[0].dtype, "use And, Or, Not or Xor, on 16-bit integers", 8)
    words = basic.uint32 if size == 8 else _bits(tensors[0].dtype)
    _combine_bits(operation, int(count) * size // words.size, *(each.reinterpret_cast(words) for each in tensors))


def _bitwise(name: str, operation: Any, summary: str) -> _OfTwo:
    def function(dst: Tensor, src0: Tensor, src1: Tensor, count: int) -> None:
        _on_bits(name, operation, count, dst, src0, src1)

    declared: _OfTwo = _declared(name, function, summary, _INTEGERS, _same_two, reuse_config(name))
    return declared


def _bitwise_not(dst: Tensor, src: Tensor, count: int) -> None:
    _on_bits("BitwiseNot", reg.not_, count, dst, src)


bitwise_and = _bitwise("BitwiseAnd", reg.and_, "src0 & src1.")
bitwise_or = _bitwise("BitwiseOr", reg.or_, "src0 | src1.")
bitwise_xor = _bitwise("BitwiseXor", reg.xor, "src0 ^ src1.")
bitwise_not: _OfOne = _declared("BitwiseNot", _bitwise_not, "~src.", _INTEGERS, _same_one, reuse_config("BitwiseNot"))


@in_registers
def _decide(test: Test, count: int, dst: Pointer, fixed: int, *sources: Any) -> None:
    """dst = 1 where the test holds, and 0 elsewhere. Source number `fixed` is a number, or has one element."""
    dtype = sources[fixed == 0].dtype
    values, lanes, holds = [Register(dtype) for _ in sources], reg.lanes(dtype), reg.MaskReg()
    result = _bits(dtype) if dst.dtype.size == 1 else dst.dtype
    one, zero, answer = (Register(result) for _ in range(3))
    reg.duplicate(one, 1)
    reg.duplicate(zero, 0)
    if fixed >= 0:
        (load_spread if isinstance(sources[fixed], Pointer) else reg.duplicate)(values[fixed], sources[fixed])
    for i in reg.loop(ceil_div(count, lanes)):
        mask = reg.update_mask(dtype, count - i * lanes)
        for number, (value, source) in enumerate(zip(values, sources, strict=True)):
            if number != fixed:
                reg.load_align(value, source + i * lanes)
        test(holds, values, mask)
        reg.select(answer, one, zero, holds)
        packing = reg.StoreDist[_NARROWING[dtype.size // dst.dtype.size]]
        reg.store_align(dst + i * lanes, answer.reinterpret_cast(dst.dtype), mask, dist=packing)


def _of_truths(operation: Any) -> Test:
    def test(holds: reg.MaskReg, values: list[Register], mask: reg.MaskReg) -> None:
        other = reg.MaskReg()
        reg.compares(holds, values[0], 0, mask, _UNEQUAL)
        reg.compares(other, values[1], 0, mask, _UNEQUAL)
        operation(holds, holds, other, mask)

    return test


@struct(required=None)
@dataclass(frozen=True)
class LogicalAndsConfig:
    is_reuse_source: bool = False
    scalar_tensor_index: Int8 = 1


@struct(required=None)
@dataclass(frozen=True)
class LogicalOrsConfig(LogicalAndsConfig):
    """The same fields."""


constant("DEFAULT_LOGICAL_ANDS_CONFIG", LogicalAndsConfig())
constant("DEFAULT_LOGICAL_ORS_CONFIG", LogicalOrsConfig())


def _of_tensors(dst: LocalT, src0: LocalU, src1: LocalU, count: Uint32, config: None) -> None: ...
def _of_tensor(dst: LocalT, src: LocalU, *, temp_buffer: Unused[Scratch], count: Uint32, config: None) -> None: ...
def _number_second(dst: LocalT, src0: LocalU, src1: LocalU | ScalarU, count: Uint32, config: None) -> None: ...
def _number_first(dst: LocalT, src0: ScalarU, src1: LocalU, count: Uint32, config: None) -> None: ...


def _logical(name: str, operation: Any, summary: str) -> _OfTwo:
    test, has_number = _of_truths(operation), name.endswith("s")

    def function(dst: Tensor, src0: Tensor | float, src1: Tensor | float, count: int, scalar_index: int = 1) -> None:
        sources = [_as_numbers(each) if isinstance(each, Tensor) else int(each != 0) for each in (src0, src1)]
        fixed = next((place for place, each in enumerate(sources) if isinstance(each, int)), scalar_index)
        _admit(name, _NUMBERS, next(each.dtype for each in (src0, src1) if isinstance(each, Tensor)), _BY_MASKS)
        _decide(test, int(count), _as_numbers(dst), fixed if has_number else -1, *sources)

    if not has_number:
        declared: _OfTwo = _declared(name, function, summary, _NUMBERS, _of_tensors, reuse_config(name))
        return declared
    default = f"DEFAULT_LOGICAL_{name.removeprefix('Logical').upper()}_CONFIG"
    config = Annotated[
        Template[int], Cpp(f"const {name}Config&", default, convert=lambda each: each.scalar_tensor_index)
    ]
    summary += " One source is a number, or the first element of source ``scalar_index``."
    _declared(name, function, summary, _NUMBERS, _number_second, config)
    spell(function, name, forms=[_number_first], retype={"config": config}, template=["config"])
    return function


logical_and = _logical("LogicalAnd", reg.and_, "Whether both are not zero, as bool.")
logical_or = _logical("LogicalOr", reg.or_, "Whether either is not zero, as bool.")
logical_xor = _logical("LogicalXor", reg.xor, "Whether just one is not zero, as bool.")
logical_ands = _logical("LogicalAnds", reg.and_, "Whether both are not zero, as bool.")
logical_ors = _logical("LogicalOrs", reg.or_, "Whether either is not zero, as bool.")


def _test(name: str, test: Test, takes: Takes, summary: str, has_config: bool = True) -> _OfOne:
    def function(dst: Tensor, src: Tensor, count: int) -> None:
        _admit(name, takes, src.dtype, _BY_MASKS)
        if dst.dtype.size not in (1, src.dtype.size):
            rules.not_modelled(f"{name} from {src.dtype} to {dst.dtype}")
        _decide(test, int(count), _as_numbers(dst), -1, _as_numbers(src))

    config = reuse_config(name) if has_config else type(None)
    declared: _OfOne = _declared(name, function, summary, takes, _of_tensor, config)
    return declared


def _between_infinities(inside: bool) -> Test:
    def test(holds: reg.MaskReg, values: list[Register], mask: reg.MaskReg) -> None:
        other, modes = reg.MaskReg(), (basic.CMPMODE.LT, basic.CMPMODE.GT) if inside else (_EQUAL, _EQUAL)
        reg.compares(holds, values[0], math.inf, mask, modes[0])
        reg.compares(other, values[0], -math.inf, mask, modes[1])
        (reg.and_ if inside else reg.or_)(holds, holds, other, mask)

    return test


def _is_zero(holds: reg.MaskReg, values: list[Register], mask: reg.MaskReg) -> None:
    reg.compares(holds, values[0], 0, mask, _EQUAL)


def _is_nan(holds: reg.MaskReg, values: list[Register], mask: reg.MaskReg) -> None:
    reg.compare(holds, values[0], values[0], mask, _UNEQUAL)


logical_not = _test("LogicalNot", _is_zero, _NUMBERS, "Whether each is zero, as bool.")
is_nan = _test("IsNan", _is_nan, _FLOATS, "Whether each is NaN, as bool or as 1 and 0 of its own type.")
is_inf = _test("IsInf", _between_infinities(False), _FLOATS, "Whether each is infinite, as bool or in its own type.")
is_finite = _test(
    "IsFinite", _between_infinities(True), _FLOATS, "Whether each is finite, as bool or in its own type.", False
)


@in_registers
def _choose(count: int, dst: Pointer, condition: Pointer, *sources: Any) -> None:
    values, lanes, holds = [Register(dst.dtype) for _ in sources], reg.lanes(dst.dtype), reg.MaskReg()
    truths, answer = Register(_bits(dst.dtype)), Register(dst.dtype)
    for value, source in zip(values, sources, strict=True):
        if not isinstance(source, Pointer):
            reg.duplicate(value, source)
    for i in reg.loop(ceil_div(count, lanes)):
        mask, widening = reg.update_mask(dst.dtype, count - i * lanes), reg.LoadDist[_WIDENING[dst.dtype.size]]
        reg.load_align(truths.reinterpret_cast(basic.uint8), condition + i * lanes, dist=widening)
        reg.compares(holds, truths, 0, mask, _UNEQUAL)
        for value, source in zip(values, sources, strict=True):
            if isinstance(source, Pointer):
                reg.load_align(value, source + i * lanes)
        reg.select(answer, values[0], values[1], holds)
        reg.store_align(dst + i * lanes, answer, mask)


@call("Where", takes=_NUMBERS)
def where(dst: LocalT, src0: LocalT | ScalarT, src1: LocalT | ScalarT, condition: LocalU, count: Uint32) -> None:
    """src0 where the bool ``condition`` holds, and src1 elsewhere. Each is a tensor or a number."""
    _admit("Where", _NUMBERS, dst.dtype, _BY_MASKS)
    is_byte = dst.dtype.size == 1
    sources = (
        _as_numbers(each) if isinstance(each, Tensor) else int(each) % 256 if is_byte else each for each in (src0, src1)
    )
    _choose(int(count), _as_numbers(dst), _as_numbers(condition), *sources)


host_functions("Where", (0, 0), by_chip=True)
