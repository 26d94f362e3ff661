"""What the declarations of register calls share: their parameters in C++, and the checks of their arguments.

C++ runs a declaration once for each place in the source, with stand-ins. Registers, numbers and addresses change from
trip to trip, so include/aicore/reg_step.h follows those by their C++ types.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Set
from typing import Annotated, Any, TypeVar, Unpack

from aicore_sim.calls import declare
from aicore_sim.calls.declare import Function, Options, enumeration
from aicore_sim.calls.parameters import Cpp, Template
from aicore_sim.isa import dtypes as dt
from aicore_sim.isa.dtypes import DataType
from aicore_sim.isa.reg import narrow
from aicore_sim.lowering.legality import Operands, Takes
from aicore_sim.lowering.reg import options
from aicore_sim.lowering.reg.forms import RULES, Rule
from aicore_sim.lowering.reg.operands import MaskReg, Register, RegTensor, UnalignReg
from aicore_sim.lowering.reg.options import MaskMergeMode

_F = TypeVar("_F", bound=Function)

HIDDEN: Any = Annotated[Any, Cpp(hidden=True)]  # retypes a parameter that a spelling lacks
NAMESPACE = "AscendC::Reg"
ZEROING = MaskMergeMode.ZEROING
ANY_TYPE = dt.EVERY_TYPE | {*narrow.FORMATS, narrow.complex32}
BYTES, LONGS = frozenset({dt.int8, dt.uint8}), frozenset({dt.int64, dt.uint64})
REALS = dt.FLOATS | dt.INTEGERS | {dt.bfloat16}

for _kind in vars(options).values():
    if isinstance(_kind, enum.EnumType) and _kind.__module__ == options.__name__:
        enumeration(_kind, namespace=NAMESPACE)  # type: ignore[arg-type]

Dst = Annotated[RegTensor, Cpp("R&")]
Src = Annotated[RegTensor, Cpp("const R&")]
Other = Annotated[RegTensor, Cpp("const S&")]  # a source whose type may differ from the destination's
AnyDst = Annotated[Register, Cpp("R&")]  # Python also takes a mask register; C++ has further overloads
AnySrc = Annotated[Register, Cpp("const R&")]
MaskDst = Annotated[MaskReg, Cpp(f"::{NAMESPACE}::MaskReg&")]
Mask = Annotated[MaskReg, Cpp(f"const ::{NAMESPACE}::MaskReg&")]
NewMask = Annotated[MaskReg, Cpp(f"::{NAMESPACE}::MaskReg")]
Stream = Annotated[UnalignReg, Cpp(f"::{NAMESPACE}::UnalignReg&")]
Scalar = Annotated[Any, Cpp("N")]
Merge = Template[MaskMergeMode]
Recorded = Annotated[None, Cpp("::aicore::vf::IfVector<R>")]

# With these annotations, the signature of a call on vector registers gives its overloads on mask registers.
ON_MASKS: Mapping[str, Any] = {
    **dict.fromkeys(("dst", "dst0", "dst1"), MaskDst),
    **dict.fromkeys(("src", "a", "b"), Mask),
    "mode": HIDDEN,
    "return": type(None),
}


def recorded(head: str = "", scalar: str = "", **more: Unpack[Options]) -> Options:
    """The options of a register call's spelling.

    ``head`` orders the leading template parameters. T, U and V may be left out, as the registers tell their types.
    ``scalar`` is the C++ type to which a number is converted.
    """
    usual: Options = {
        "namespace": NAMESPACE,
        "template": head.split(),
        "type_defaults": dict.fromkeys("TUV", f"::{NAMESPACE}::DefaultType"),
        "sender": f"::aicore::vf::record<{scalar}>",
    }
    return {**usual, **more}


ELEMENT = "typename R::ActualT"


def taking(types: Set[Operands]) -> Takes:
    return Takes(on_3510=types)


def sized(*sizes: int) -> Takes:
    return taking({dtype for dtype in ANY_TYPE if dtype.size in sizes})


def instruction(names: str, spelling: Options, rule: Rule | None = None, op: str = "") -> Callable[[_F], _F]:
    """Declare a register call. ``rule`` holds for the steps named ``op``, by default as the function is."""

    def declared(function: _F) -> _F:
        if rule is not None:
            RULES[op or function.__name__.rstrip("_")] = rule
        return declare.call(*names.split(), takes=rule and rule.takes, **spelling)(function)

    return declared


def type_of(op: str, *registers: Register) -> DataType:
    """The element type that these vector registers must share."""
    kind = getattr(registers[0], "kind", None)
    for register in registers:
        if type(register) is not RegTensor or register.kind is not kind:
            given = ", ".join(str(r.kind) if type(r) is RegTensor else type(r).__name__ for r in registers)
            raise TypeError(f"reg.{op} takes vector registers of one type, not {given}; see reinterpret_cast")
    assert isinstance(kind, DataType)
    return kind


def masks(op: str, *registers: Any) -> tuple[MaskReg, ...]:
    for register in registers:
        if type(register) is not MaskReg:
            raise TypeError(f"reg.{op} takes a mask register here, not {type(register).__name__}")
    return registers
