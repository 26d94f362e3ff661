"""Annotations for the parameters of a declaration. mypy sees the Python type, and the C++ generator sees `Cpp`.

A union gives one C++ overload for each member, and ``None`` in it one without the parameter. An enum or a struct that
is declared needs no mark, nor do ``bool`` and ``float``.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from aicore_sim.lowering.narrowing import REPEATS, Field
from aicore_sim.lowering.tensors import GlobalTensor, LocalTensor


@dataclass(frozen=True)
class Cpp:
    """How a parameter, a result or a struct's field looks in C++. Several marks on one annotation add up.

    In ``type``, a lone capital is a template's type parameter. There, in ``default`` and in ``sent``, ``$Name`` and
    ``$NAME`` stand for the call's first C++ name.
    """

    type: str | None = None
    default: str | None = None  # in place of the Python default; "" for none
    length: int | str | None = None  # it is an array: of this many, or of as many as the parameter so named says
    names: tuple[str, ...] | None = None  # of a field, if not its Python name in camel case; then its aliases
    convert: Callable[[Any], Any] | None = None  # from what C++ sends to what the Python parameter takes
    sent: str | None = None  # the expression that C++ sends, with {} for the parameter
    condition: str | None = None  # an enable_if, without which the overload is passed over
    place: int | None = None  # of an `Out`, among the C++ parameters; by default the last
    deduced: bool | None = None  # C++ takes any type, so that a function pointer may name its own, and then converts
    template: bool | None = None
    unused: bool | None = None
    hidden: bool | None = None
    out: bool | None = None


_X = TypeVar("_X")

Template = Annotated[_X, Cpp(template=True)]  # C++ gives it between < and >
Unused = Annotated[_X, Cpp(unused=True)]  # C++ takes it, and does not pass it on
PythonOnly = Annotated[_X, Cpp(hidden=True)]
Out = Annotated[_X, Cpp(out=True)]  # in a result, alone or in a tuple: C++ fills a reference with it

Int8 = Annotated[int, Cpp("int8_t")]
Int16 = Annotated[int, Cpp("int16_t")]
Int32 = Annotated[int, Cpp("int32_t")]
Int64 = Annotated[int, Cpp("int64_t")]
Uint8 = Annotated[int, Cpp("uint8_t")]
Uint16 = Annotated[int, Cpp("uint16_t")]
Uint32 = Annotated[int, Cpp("uint32_t")]
Uint64 = Annotated[int, Cpp("uint64_t")]

LocalT = Annotated[LocalTensor, Cpp("const LocalTensor<T>&")]
LocalU = Annotated[LocalTensor, Cpp("const LocalTensor<U>&")]
LocalBytes = Annotated[LocalTensor, Cpp("const LocalTensor<uint8_t>&")]
LocalWords = Annotated[LocalTensor, Cpp("const LocalTensor<uint32_t>&")]
GlobalT = Annotated[GlobalTensor, Cpp("const GlobalTensor<T>&")]
PointerT = Annotated[Any, Cpp("T*")]  # to either memory; it arrives as a tensor that starts there
ScalarT = Annotated[Any, Cpp("::aicore::Scalar<T>")]  # any number converts to T; floats arrive as NumPy scalars
ScalarU = Annotated[Any, Cpp("::aicore::Scalar<U>")]
DtypeT = Annotated[Any, Cpp("T", template=True)]  # the type parameter itself, which arrives as a DataType

Mask = Annotated[int | Sequence[int], Cpp("::aicore::Mask")]  # a number of lanes, or [low, high] words of bits
SetMask = Template[bool]
# Kernels pass the element-wise calls as function pointers, so these match the vendor's parameter types exactly.
Count = Annotated[int, Cpp("const int32_t&")]
AnyMask = Annotated[Mask, Cpp(deduced=True)]
# A scalar must have its tensor's type, unless the call names that type as P. Arch 3510 converts an AnyScalar.
OwnScalar = Annotated[Any, Cpp("const S&", sent='::aicore::scalar<P, T>("$Name", {})', condition="IfScalar<S, T>")]
AnyScalar = Annotated[OwnScalar, Cpp(sent='::aicore::scalar<P, T, ON_REGISTERS>("$Name", {})')]
Repeats = Annotated[Uint8, REPEATS]
Stride8 = Annotated[Uint8, Field(8, "make one call for each repeat, or bring the rows closer together")]
LenientStride8 = Annotated[Uint8, Field(8, "make one call for each block or repeat", stops_python=False)]
Stride16 = Annotated[Uint16, Field(16, "make one call for each block or repeat")]
