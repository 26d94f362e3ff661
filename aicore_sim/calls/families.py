"""The three shapes of an element-wise call. Each makes a whole declaration from an instruction and its types."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any, Protocol, overload

from aicore_sim.calls.declare import call, constant, enumeration, forms_of, spell, struct
from aicore_sim.calls.parameters import (
    AnyMask,
    AnyScalar,
    Count,
    Cpp,
    Int8,
    LocalT,
    LocalU,
    OwnScalar,
    PythonOnly,
    Repeats,
    ScalarT,
    SetMask,
    Template,
    Unused,
)
from aicore_sim.calls.repeats import BinaryRepeatParams, UnaryRepeatParams
from aicore_sim.isa.elementwise import Opcode
from aicore_sim.lowering.core import current
from aicore_sim.lowering.elementwise import Elementwise, apply
from aicore_sim.lowering.forms import RepeatParams, either_form
from aicore_sim.lowering.legality import Takes
from aicore_sim.lowering.narrowing import stride_fields
from aicore_sim.lowering.tensors import LocalTensor

FORMS = """Give a ``count`` of elements, or a ``mask``, ``repeat_times`` and ``repeat_params``. The mask is a number of
lanes or [low, high] words of bits; with ``is_set_mask=False`` the mask register is used as it stands."""
_SUBNORMALS = "``subnormals=True`` keeps the subnormal numbers that arch 3510 would flush."
_FLEXIBLE = """On arch 3510 the scalar may come first, or be a tensor's first element. If both sources are tensors,
``scalar_index`` says which one is the scalar."""
_ALGORITHMS = (
    *("INTRINSIC", "DIFF_COMPENSATION", "FAST_INVERSE"),
    *(f"PRECISION_{ulps}ULP_FTZ_{flush}" for ulps in "01" for flush in ("TRUE", "FALSE")),
)


@struct(required=None)
@dataclass(frozen=True)
class BinaryConfig:
    scalar_tensor_index: Int8 = 1


constant("DEFAULT_BINARY_CONFIG", BinaryConfig())

ScalarIndex = Annotated[Template[int], Cpp("const BinaryConfig&", "DEFAULT_BINARY_CONFIG", sent="{}.scalarTensorIndex")]
_KEEPS = " || ".join(f"{{0}}.algo == $NameAlgo::{name}" for name in _ALGORITHMS if name.endswith("FALSE"))
_Algorithm = Annotated[Template[bool], Cpp("const $NameConfig&", "DEFAULT_$NAME_CONFIG", sent=_KEEPS)]
_Source = Annotated[LocalTensor | float, Cpp("const LocalTensor<T>&")]
SCALAR_HEAD = ("P", "is_set_mask", "scalar_index")


# fmt: off
class Unary(Protocol):
    @overload
    def __call__(self, dst: LocalT, src: LocalT, count: Count, is_set_mask: Unused[SetMask] = True, *,
                 subnormals: PythonOnly[bool] = False) -> None: ...
    @overload
    def __call__(self, dst: LocalT, src: LocalT, mask: AnyMask, repeat_times: Repeats, repeat_params: UnaryRepeatParams,
                 is_set_mask: SetMask = True, *, subnormals: PythonOnly[bool] = False) -> None: ...


class Binary(Protocol):
    @overload
    def __call__(self, dst: LocalT, src0: LocalT, src1: LocalT, count: Count, is_set_mask: Unused[SetMask] = True, *,
                 subnormals: PythonOnly[bool] = False) -> None: ...
    @overload
    def __call__(self, dst: LocalT, src0: LocalT, src1: LocalT, mask: AnyMask, repeat_times: Repeats,
                 repeat_params: BinaryRepeatParams, is_set_mask: SetMask = True, *,
                 subnormals: PythonOnly[bool] = False) -> None: ...


class WithScalar(Protocol):
    @overload
    def __call__(self, dst: LocalT, src: _Source, scalar: OwnScalar, count: Count, is_set_mask: SetMask = True, *,
                 scalar_index: PythonOnly[int] = 1, round_en: PythonOnly[bool] = False) -> None: ...
    @overload
    def __call__(self, dst: LocalT, src: _Source, scalar: OwnScalar, mask: AnyMask, repeat_times: Repeats,
                 repeat_params: UnaryRepeatParams, is_set_mask: SetMask = True, *,
                 scalar_index: PythonOnly[int] = 1, round_en: PythonOnly[bool] = False) -> None: ...
# fmt: on


def unary(name: str, spellings: str, opcode: Opcode, summary: str, takes: Takes) -> Unary:
    declared = Elementwise(name, opcode, takes, stride_fields(UnaryRepeatParams))

    def function(
        dst: LocalTensor,
        src: LocalTensor,
        count: Any = None,
        repeat_times: Any = None,
        repeat_params: RepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Any = None,
        subnormals: bool = False,
    ) -> None:
        core = current()
        form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
        apply(core, declared, form, dst, (src,), subnormals=subnormals)

    made: Unary = _declare(function, Unary, declared, spellings, summary)
    return made


def binary(name: str, spellings: str, opcode: Opcode, summary: str, takes: Takes) -> Binary:
    declared = Elementwise(name, opcode, takes, stride_fields(BinaryRepeatParams))

    def function(
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Any = None,
        repeat_times: Any = None,
        repeat_params: RepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Any = None,
        subnormals: bool = False,
    ) -> None:
        core = current()
        form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
        apply(core, declared, form, dst, (src0, src1), subnormals=subnormals)

    made: Binary = _declare(function, Binary, declared, spellings, summary)
    return made


def with_scalar(
    name: str,
    spellings: str,
    opcode: Opcode,
    summary: str,
    takes: Takes,
    *,
    flexible: bool = False,
    by_tensor: tuple[Opcode, Takes] | None = None,
    rounded: Opcode | None = None,
) -> WithScalar:
    """A shift has further instructions: for a count in each lane, and for ``round_en``."""
    declared = Elementwise(name, opcode, takes, stride_fields(UnaryRepeatParams))
    rounding = Elementwise(name, rounded or opcode, takes, declared.strides)
    lanewise = by_tensor and Elementwise(name, *by_tensor, stride_fields(BinaryRepeatParams))

    def function(
        dst: LocalTensor,
        src: Any,
        scalar: Any,
        count: Any = None,
        repeat_times: Any = None,
        repeat_params: RepeatParams | None = None,
        is_set_mask: bool = True,
        *,
        mask: Any = None,
        scalar_index: int = 1,
        round_en: bool = False,
    ) -> None:
        core = current()
        form = either_form(core, count, mask, repeat_times, repeat_params, is_set_mask)
        if lanewise is not None and type(scalar) is LocalTensor:
            apply(core, lanewise, form, dst, (src, scalar))
        elif type(src) is not LocalTensor or scalar_index == 0:
            apply(core, declared, form, dst, (scalar,), src, scalar_first=True)
        else:
            apply(core, rounding if round_en else declared, form, dst, (src,), scalar)

    names, (counted, repeated) = spellings.split(), forms_of(WithScalar)
    made: WithScalar = _describe(function, declared, summary, _FLEXIBLE * flexible)
    if flexible:
        scalar_anywhere(call(*names, takes=takes, forms=())(made), names, [WithScalar], ("src", "scalar"), SCALAR_HEAD)
    elif _converts(takes):
        scalar = Annotated[Any, Cpp("const ::aicore::Scalar<U>&")]
        call(*names, takes=takes, forms=[WithScalar], retype={"src": LocalU, "scalar": scalar})(made)
    else:
        call(*names, takes=takes, forms=[WithScalar], template=SCALAR_HEAD)(made)
    if by_tensor:
        spell(made, *names, forms=[counted], retype={"scalar": LocalU, "is_set_mask": PythonOnly[bool]})
    if rounded:
        spell(
            made, *names, forms=[repeated], retype={"round_en": Annotated[bool, Cpp(default="")]}, template=SCALAR_HEAD
        )
    return made


def scalar_anywhere(
    function: Any, names: Sequence[str], forms: Sequence[Any], sources: tuple[str, str], head: Sequence[str]
) -> None:
    """Spell a call whose scalar may, on arch 3510, come first or be a tensor's first element, as ``config`` says."""
    for first, second in ((LocalT, AnyScalar | LocalT), (ScalarT, LocalT)):
        retype = {sources[0]: first, sources[1]: second, "scalar_index": ScalarIndex}
        spell(function, *names, forms=forms, retype=retype, template=head)


def _describe(function: Any, declared: Elementwise, summary: str, remark: str) -> Any:
    function.__name__ = function.__qualname__ = declared.call
    function.__doc__ = "\n\n".join(filter(None, [summary, FORMS, remark]))
    return function


def _converts(takes: Takes) -> bool:
    return any(isinstance(each, tuple) for each in takes.on_3510)


def _declare(function: Any, protocol: type, declared: Elementwise, spellings: str, summary: str) -> Any:
    names, takes, flushes = spellings.split(), declared.takes, declared.opcode.flushes
    _describe(function, declared, summary, _SUBNORMALS * flushes)
    if _converts(takes) or not flushes:
        retype = dict.fromkeys(("src0", "src1") * _converts(takes), LocalU)
        return call(*names, takes=takes, forms=[protocol], retype=retype)(function)
    _declare_algorithms(names[0])
    counted, repeated = forms_of(protocol)
    call(*names, takes=takes, forms=[repeated], retype={"subnormals": _Algorithm})(function)
    spell(function, *names, forms=[counted], retype={"subnormals": _Algorithm, "is_set_mask": PythonOnly[bool]})
    return function


def _declare_algorithms(name: str) -> None:
    """In C++ each function that flushes has its own enum, config and default, through which it keeps subnormals."""
    make: Any = enum.IntEnum
    algorithms = make(f"{name}Algo", _ALGORITHMS, start=0)
    enumeration(algorithms)
    config: Any = struct(required=None)(make_dataclass(f"{name}Config", [("algo", algorithms)]))
    constant(f"DEFAULT_{name.upper()}_CONFIG", config(algorithms.INTRINSIC))
