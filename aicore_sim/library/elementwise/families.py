"""The shapes that element-wise library functions share. Each makes a whole declaration, with its host functions."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any, Protocol

from aicore_sim.calls.declare import Function, call, constant, struct
from aicore_sim.calls.parameters import Cpp, LocalT, Uint32
from aicore_sim.library import basic, rules
from aicore_sim.library.parameters import Arch, Factors, Hint, Platform, Scratch, Shape, Sizes, enumerated
from aicore_sim.library.ratios import RATIOS
from aicore_sim.library.steps import operands
from aicore_sim.library.steps.evaluation import evaluate
from aicore_sim.library.steps.expression import Formula
from aicore_sim.lowering.legality import Takes

Tensor = basic.LocalTensor
REPEAT_BYTES = 256


class InPlace(enum.Enum):
    """What comes of giving a source as dst."""

    ALLOWED = enum.auto()
    FORBIDDEN = enum.auto()  # by the manual, though nothing is known to go wrong
    WRONG_IN_DST = enum.auto()  # the vendor's steps then read what they have overwritten, where they work in dst
    WRONG = enum.auto()


@dataclass(frozen=True)
class Routine:
    """One function. `tiles` is the vendor's scratch for each tile of input, of float32 and of float16."""

    name: str
    formula: Formula
    tiles: tuple[int, int]
    in_place: InPlace = InPlace.FORBIDDEN
    in_halves: tuple[str, ...] = ()  # the architectures on which halves are not widened
    takes: Takes = rules.ON_BOTH
    instead: str = ""
    on_3510: Formula | None = None  # where the steps there are others

    def sizes(self, elements: int, type_size: int) -> tuple[int, int]:
        tiles = self.tiles[type_size != 4]
        return tiles * max(elements * type_size, REPEAT_BYTES), tiles * REPEAT_BYTES

    def run(self, dst: Tensor, arguments: Sequence[Tensor | float], count: int | None, tmp: Tensor | None) -> None:
        """`count` is by default that of the first tensor."""
        name, dtype = self.name, dst.dtype
        sources = [argument for argument in arguments if isinstance(argument, Tensor)]
        named = {f"src{number}" if sources[1:] else "src": source for number, source in enumerate(sources)}
        count = sources[0].get_size() if count is None else int(count)
        operands.check_dtype(name, [dtype], dst=dst, **named)
        goes_on = dtype in rules.WITH_BFLOAT or dtype in self.takes.on_3510
        rules.admit(name, self.takes, dtype, self.instead, goes_on=goes_on)
        if not count:
            return
        most, least = self.sizes(count, dtype.size)
        rules.check_scratch(name, tmp, least // 2)  # the vendor's steps get by on half of what they ask for
        tmp = rules.apart_from_scratch(name, tmp, most, dst=(dst, count), **{k: (v, count) for k, v in named.items()})
        works_in_dst = dtype == basic.float32 and not operands.has_registers()
        breaks = self.in_place is InPlace.WRONG or (self.in_place is InPlace.WRONG_IN_DST and works_in_dst)
        for source in sources if self.in_place is not InPlace.ALLOWED else ():
            rules.check_apart(name, (dst, count), (source, count), harmless_in_place=not breaks)
        if name in RATIOS:
            rules.own_steps(name)
        else:
            rules.vendors_steps(name, 0 if operands.has_registers() else 45 if most else 10)
        is_kept = dtype.is_int() or (dtype == basic.float16 and basic.get_chip().arch in self.in_halves)
        formula = self.on_3510 if self.on_3510 and operands.has_registers() else self.formula
        evaluate(name, formula, dst, arguments, count, tmp, widen=not is_kept, tiles=self.tiles[dtype.size != 4])


class Unary(Protocol):
    def __call__(
        self,
        dst: Tensor,
        src: Tensor,
        count: int | None = None,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
    ) -> None: ...


class Binary(Protocol):
    def __call__(
        self,
        dst: Tensor,
        src0: Tensor | float,
        src1: Tensor | float,
        count: int | None = None,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
    ) -> None: ...


def one_source(
    dst: LocalT, src: LocalT, *, temp_buffer: Scratch, count: Uint32 | None, reuse: Hint = False, config: None
) -> None: ...
def two_sources(
    dst: LocalT,
    src0: LocalT,
    src1: LocalT,
    *,
    temp_buffer: Scratch,
    count: Uint32 | None,
    reuse: Hint = False,
    config: None,
) -> None: ...


def algorithms(name: str, members: str, default: str, **fields: int) -> Any:
    """Declare a choice among the vendor's algorithms. We have one for each function, so it is accepted and unused."""
    choices = enumerated(f"{name}Algo", members)
    more = [(field, Uint32, value) for field, value in fields.items()]
    return _config(name, default, [("algo", choices, choices(0)), *more])


def reuse_config(name: str) -> Any:
    """Declare a config that holds only ``isReuseSource``."""
    words = "".join(f"_{letter}" if letter.isupper() else letter.upper() for letter in name)
    return _config(name, f"DEFAULT{words}_CONFIG", [("is_reuse_source", bool, False)])


def _config(name: str, default: str, fields: list[Any]) -> Any:
    kind: Any = make_dataclass(f"{name}Config", fields, frozen=True)
    kind.__module__ = __name__
    struct(required=None)(kind)
    constant(default, kind())
    return Annotated[Any, Cpp(template=True, unused=True), Cpp(f"const {name}Config&", default)]


def declare(routine: Routine, function: Function, summary: str, **options: Any) -> Any:
    """Declare `function` as this routine's kernel side."""
    function.__name__ = function.__qualname__ = routine.formula.__name__
    function.__doc__ = f"{summary}\n\nWithout ``temp_buffer`` it works in the unified buffer that no buffer holds."
    return call(routine.name, takes=routine.takes, **options)(function)


def unary(routine: Routine, summary: str, config: Any = None, config_first: bool = False) -> Unary:
    def function(
        dst: Tensor,
        src: Tensor,
        count: int | None = None,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
    ) -> None:
        routine.run(dst, [src], count, temp_buffer)

    options = {"retype": {"config": config or type(None)}, "template": ["config"] * config_first}
    declared: Unary = declare(routine, function, summary, forms=[one_source], **options)
    return declared


def binary(routine: Routine, summary: str, config: Any = None) -> Binary:
    def function(
        dst: Tensor,
        src0: Tensor | float,
        src1: Tensor | float,
        count: int | None = None,
        temp_buffer: Tensor | None = None,
        is_reuse_source: bool = False,
    ) -> None:
        routine.run(dst, [src0, src1], count, temp_buffer)

    declared: Binary = declare(routine, function, summary, forms=[two_sources], retype={"config": config or type(None)})
    return declared


def host_functions(name: str, tiles: tuple[int, int], reused: int | None = None, by_chip: bool = False) -> None:
    """Declare the host's sizes for a function's scratch. `reused` is float32's tiles if the source may be overwritten.

    With `by_chip` they take a platform first, and 3510 needs no scratch.
    """

    def factor(type_size: int, is_reuse_source: bool, arch: int) -> int:
        fewer = reused if is_reuse_source and type_size == 4 else None
        return 0 if by_chip and arch == 3510 else fewer or tiles[type_size != 4]

    def _sizes(shape: Sequence[int], type_size: int, is_reuse_source: bool, arch: int) -> tuple[int, int]:
        """The most and the least bytes of scratch."""
        each = factor(type_size, is_reuse_source, arch)
        return each * max(math.prod(shape) * type_size, REPEAT_BYTES), each * REPEAT_BYTES

    def _factors(type_size: int, arch: int) -> tuple[int, int]:
        """The tiles of scratch for each tile of input, and the bytes on top."""
        return factor(type_size, False, arch), 0

    retype = {"platform": Platform | None if by_chip else type(None)}
    call(f"Get{name}MaxMinTmpSize", forms=[_size_form], retype=retype)(_sizes)
    call(f"Get{name}TmpBufferFactorSize", forms=[_factor_form], retype=retype)(_factors)


def _size_form(*, platform: None, shape: Shape, type_size: Uint32, is_reuse_source: bool, arch: Arch) -> Sizes:
    raise NotImplementedError


def _factor_form(*, platform: None, type_size: Uint32, arch: Arch) -> Factors:
    raise NotImplementedError
