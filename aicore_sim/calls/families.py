"""The three shapes of an element-wise call. Each makes a whole declaration from an instruction and its types."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any, Protocol, overload

from aicore_sim.calls.declare import call, constant, enumeration, forms_of, spell, struct
from aicore_sim.calls.parameters import (
    Cpp,
    Int8,
    LocalT,
    LocalU,
    Mask,
    PythonOnly,
    Repeats,
    ScalarT,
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

_FORMS = """Give a ``count`` of elements, or a ``mask``, ``repeat_times`` and ``repeat_params``. The mask is a number of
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

# Kernels pass these functions as pointers, so the parameter types are exactly the vendor's.
Count = Annotated[int, Cpp("const int32_t&")]
Lanes = Annotated[Mask, Cpp(deduced=True)]
Scalar = Annotated[Any, Cpp("const ::aicore::Scalar<T>&")]
SetMask = Template[bool]
ScalarIndex = Annotated[
    Template[int], Cpp("const BinaryConfig&", "DEFAULT_BINARY_CONFIG", convert=lambda each: each.scalar_tensor_index)
]
_Algorithm = Annotated[
    Template[bool],
    Cpp("const $NameConfig&", "DEFAULT_$NAME_CONFIG", convert=lambda each: "FTZ_FALSE" in each.algo.name),
]


class Unary(Protocol):
    @overload
    def __call__(
        self,
        dst: LocalT,
        src: LocalT,
        count: Count,
        is_set_mask: Unused[SetMask] = True,
        *,
        subnormals: PythonOnly[bool] = False,
    ) -> None: ...

    @overload
    def __call__(
        self,
        dst: LocalT,
        src: LocalT,
        mask: Lanes,
        repeat_times: Repeats,
        repeat_params: UnaryRepeatParams,
        is_set_mask: SetMask = True,
        *,
        subnormals: PythonOnly[bool] = False,
    ) -> None: ...


class Binary(Protocol):
    @overload
    def __call__(
        self,
        dst: LocalT,
        src0: LocalT,
        src1: LocalT,
        count: Count,
        is_set_mask: Unused[SetMask] = True,
        *,
        subnormals: PythonOnly[bool] = False,
    ) -> None: ...

    @overload
    def __call__(
        self,
        dst: LocalT,
        src0: LocalT,
        src1: LocalT,
        mask: Lanes,
        repeat_times: Repeats,
        repeat_params: BinaryRepeatParams,
        is_set_mask: SetMask = True,
        *,
        subnormals: PythonOnly[bool] = False,
    ) -> None: ...


class WithScalar(Protocol):
    @overload
    def __call__(
        self,
        dst: LocalT,
        src: Annotated[LocalTensor | float, Cpp("const LocalTensor<T>&")],
        scalar: Scalar,
        count: Count,
        is_set_mask: SetMask = True,
        *,
        scalar_index: PythonOnly[int] = 1,
        round_en: PythonOnly[bool] = False,
    ) -> None: ...

    @overload
    def __call__(
        self,
        dst: LocalT,
        src: Annotated[LocalTensor | float, Cpp("const LocalTensor<T>&")],
        scalar: Scalar,
        mask: Lanes,
        repeat_times: Repeats,
        repeat_params: UnaryRepeatParams,
        is_set_mask: SetMask = True,
        *,
        scalar_index: PythonOnly[int] = 1,
        round_en: PythonOnly[bool] = False,
    ) -> None: ...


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

    made: WithScalar = _declare(function, WithScalar, declared, spellings, summary + f"\n\n{_FLEXIBLE}" * flexible)
    counted, repeated = forms_of(WithScalar)
    if flexible:
        scalar_anywhere(made, spellings, [WithScalar], ("src", "scalar"), ("P", "is_set_mask"))
    if by_tensor:
        spell(made, spellings, forms=[counted], retype={"scalar": LocalU, "is_set_mask": PythonOnly[bool]})
    if rounded:
        spell(made, spellings, forms=[repeated], retype={"round_en": Annotated[bool, Cpp(default="")]})
    return made


def scalar_anywhere(
    function: Any, spellings: str, forms: Sequence[Any], sources: tuple[str, str], head: Sequence[str]
) -> None:
    """The overloads of arch 3510 whose scalar comes first, or is a tensor's first element, as ``config`` says.

    ``head`` lists the template parameters ahead of ``config``, of which P and Q are placeholders.
    """
    first, second = sources
    given = Annotated[ScalarIndex, Cpp(default="")]
    for retype in (
        {first: LocalT | ScalarT, second: LocalT, "scalar_index": ScalarIndex},
        {first: LocalT, second: ScalarT, "scalar_index": given},
    ):
        order, placeholders = (*head, "scalar_index"), {"P": "void", "Q": "void"}
        spell(function, *spellings.split(), forms=forms, retype=retype, template=order, type_defaults=placeholders)


def _declare(function: Any, protocol: type, declared: Elementwise, spellings: str, summary: str) -> Any:
    names, flushes = spellings.split(), declared.opcode.flushes and protocol is not WithScalar
    function.__name__ = function.__qualname__ = declared.call
    function.__doc__ = "\n\n".join([summary, _FORMS, *[_SUBNORMALS] * flushes])
    retype: dict[str, Any] = {}
    if any(isinstance(each, tuple) for each in declared.takes.on_3510):
        retype = dict.fromkeys(("src", "src0", "src1"), LocalU) | {
            "scalar": Annotated[Any, Cpp("const ::aicore::Scalar<U>&")]
        }
    if retype or not flushes:
        return call(*names, takes=declared.takes, forms=[protocol], retype=retype)(function)
    _declare_algorithms(names[0])
    counted, repeated = forms_of(protocol)
    call(*names, takes=declared.takes, forms=[repeated], retype={"subnormals": _Algorithm})(function)
    spell(function, *names, forms=[counted], retype={"subnormals": _Algorithm, "is_set_mask": PythonOnly[bool]})
    return function


def _declare_algorithms(name: str) -> None:
    """In C++ each function that flushes has its own enum, config and default, through which it keeps subnormals."""
    make: Any = enum.IntEnum
    algorithms = make(f"{name}Algo", _ALGORITHMS, start=0)
    enumeration(algorithms)
    config: Any = struct(required=None)(make_dataclass(f"{name}Config", [("algo", algorithms)]))
    constant(f"DEFAULT_{name.upper()}_CONFIG", config(algorithms.INTRINSIC))
