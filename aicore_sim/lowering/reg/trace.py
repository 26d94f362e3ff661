"""Records a register function written in Python. The body of each `loop` is run once, and stands for all its trips."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import index as whole_number
from types import FrameType
from typing import Any, NoReturn, overload

import numpy as np

from aicore_sim.isa.dtypes import Array, DataType
from aicore_sim.isa.instruction import Instruction, S
from aicore_sim.isa.reg.function import Step
from aicore_sim.lowering.core import Core, current
from aicore_sim.lowering.reg.expand import Begin, Entry, Executed, Restart, Varying, expand
from aicore_sim.lowering.reg.forms import Form, Use, step_for
from aicore_sim.lowering.reg.issue import Function, function_for
from aicore_sim.lowering.reg.operands import Index, Number, Pointer, Register, offset_value, pointer
from aicore_sim.lowering.tensors import LocalTensor
from aicore_sim.lowering.unknown import Unknown

_MOST_TRIPS = 65535  # a hardware loop counts in 16 bits


class Trace:
    written_out = False

    def __init__(self, core: Core, root: FrameType) -> None:
        self.core = core
        self._root = root  # the frame in which the function began
        # A library routine's steps all carry the line of its caller, so places are known by that line.
        self._known: dict[Hashable, Step] = core.templates.setdefault((Trace, core.site()), {})
        self._numbers: dict[Hashable, int] = {}
        self._names: dict[object, int] = {}
        self._steps: list[Step] = []
        self._starts: list[int] = []
        self._limits: list[int] = []
        self._entries: list[Entry] = []
        self._scalars: list[int] = []
        self.call: tuple[Function, tuple[int, ...], tuple[int, ...], Array] | None = None
        self._depth = 0
        self._begun: tuple[int, ...] = ()  # where each open loop began: code written out twice holds two loops

    def record(
        self,
        form: tuple[Any, ...],
        results: Sequence[Register],
        operands: Sequence[Register],
        *,
        scalar: tuple[Any, DataType] | None = None,
        at: Pointer | Cursor | None = None,
        count: Number = 0,
        counter: object = None,
        advance: Number = 0,
    ) -> None:
        """`form` holds the fields of a Form. `counter` is a Count or Cursor that is read, then moved by `advance`."""
        names = self._names
        try:
            key = (
                self._place(),
                self.written_out and len(self._entries),
                self._begun,
                form,
                *[register.kind for register in (*results, *operands)],
            )
            written = tuple([names.setdefault(register.name, len(names)) for register in results])
            read = tuple([names.setdefault(register.name, len(names)) for register in operands])
        except AttributeError:
            given = ", ".join(type(register).__name__ for register in (*results, *operands))
            raise TypeError(f"reg.{form[0]} works on registers, and was given {given}") from None
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = len(self._steps)
            step = self._known.get(key)
            if step is None:
                step = self._known[key] = step_for(self.core, Use(Form(*form), results, operands), self.core.site())
            self._steps.append(step)
            self._starts.append(at.address if at else 0)
            self._limits.append(at.limit if at else 0)
        offset: int | Varying = 0
        if at is not None:
            self._limits[number] = max(self._limits[number], at.limit)
            distance = at.address - self._starts[number]
            offset = self._freeze(at.varying + distance if distance else at.varying)
        self._entries.append(
            Executed(
                number,
                written,
                read,
                offset,
                count if type(count) is int else self._freeze(count),
                0 if scalar is None else self._add_scalar(*scalar),
                -1 if counter is None else self._counter(counter),
                advance if type(advance) is int else self._freeze(advance),
            )
        )

    def restart(self, counter: object, value: Number) -> None:
        self._entries.append(Restart(self._names.setdefault(counter, len(self._names)), self._freeze(value)))

    def loop(self, trips: int, unroll: int) -> Iterator[Index]:
        place = self._place()
        self._begun += (len(self._entries),)
        self._entries.append(Begin(trips, unroll))
        self._depth += 1
        index = np.arange(trips).reshape(trips, *[1] * (self._depth - 1)).view(Index)
        names, first_entry, first_scalar = len(self._names), len(self._entries), len(self._scalars)
        checked = (Trace.loop, place) in self.core.templates or trips == 1
        yield index
        if not checked:
            # The first time, run the body again. If it then does something else, Python state is carried by the loop.
            once = self._entries[first_entry:], self._scalars[first_scalar:], self._starts.copy()
            del self._entries[first_entry:], self._scalars[first_scalar:]
            self._names = dict(list(self._names.items())[:names])
            yield index
            if once != (self._entries[first_entry:], self._scalars[first_scalar:], self._starts):
                raise TypeError(
                    "the body of this reg.loop changes a Python variable from one trip to the next, but it is run only "
                    "once; compute the value from the index, use reg.Count or reg.Cursor, or loop with range()"
                )
            self.core.templates[Trace.loop, place] = True
        self._depth -= 1
        self._begun = self._begun[:-1]
        self._entries.append(None)

    def issue(self) -> None:
        """Sets `call`, through which a pure function is called again."""
        if self._depth:
            raise TypeError("a reg.loop was left by break or return; a hardware loop always runs all its trips")
        if self._steps:
            steps, entries = tuple(self._steps), tuple(self._entries)
            function = function_for(self.core, (steps, entries), lambda: expand(self.core, steps, entries))
            self.call = function, tuple(self._starts), tuple(self._limits), np.array(self._scalars, np.uint64)
            function.call(self.core, *self.call[1:])

    def _place(self) -> tuple[int, ...]:
        """The whole chain of calls, so that a helper used twice gives two steps, as it would once inlined."""
        frame: FrameType | None = sys._getframe(2)
        place: tuple[int, ...] = ()
        while frame is not None:
            place += (id(frame.f_code), frame.f_lasti)
            frame = None if frame is self._root else frame.f_back
        return place

    def _counter(self, counter: object) -> int:
        if counter not in self._names:
            raise TypeError(f"make this reg.{type(counter).__name__} inside the register function that uses it")
        return self._names[counter]

    def _freeze(self, value: Number) -> int | Varying:
        if not isinstance(value, np.ndarray):
            return whole_number(value)
        self._require_in_loop(value)
        return Varying(value.shape, value.astype(np.int64, copy=False).tobytes())

    def _require_in_loop(self, value: Array) -> None:
        if value.ndim > self._depth:
            raise TypeError("the index of a reg.loop has no value once the loop has ended")

    def _add_scalar(self, value: Any, dtype: DataType) -> int | Varying:
        """Scalars are not part of a function's identity. This gives their places in the call's list."""
        first = len(self._scalars)
        if type(value) is Index:
            self._require_in_loop(value)
            self._scalars += np.asarray(value).astype(dtype.dtype).view(dtype.unsigned).ravel().tolist()
            return self._freeze(first + np.arange(value.size).reshape(value.shape))
        self._scalars.append(0 if type(value) is Unknown else _bits(value, dtype) if value else _to_bits(value, dtype))
        return first


def _to_bits(value: Any, dtype: DataType) -> int:
    if isinstance(value, Register | Pointer):
        raise TypeError(f"this operand is a number, not a {type(value).__name__}")
    with np.errstate(over="ignore"):
        return int(np.asarray(dtype.scalar(value)).view(dtype.unsigned))


_bits = functools.lru_cache(maxsize=1024)(_to_bits)  # not for zeros: they compare equal whatever their sign


def active() -> Trace:
    trace: Trace | None = current().function
    if trace is None:
        raise RuntimeError("register calls work only inside a register function: use @asc.reg.vf or asc.reg.scope()")
    return trace


def write_out() -> None:
    """Make each later call of this function a step of its own, even where a Python loop repeats one line."""
    active().written_out = True


class Count:
    """Elements still to do. `update_mask` takes a register's worth from it each time, as Ascend C does by reference."""

    def __init__(self, elements: Number) -> None:
        active().restart(self, offset_value(elements))


class Cursor:
    """A pointer that loads and stores with `post_update` move along."""

    varying = 0

    def __init__(self, start: Pointer | LocalTensor) -> None:
        start = pointer(start)
        self.address, self.dtype, self.limit = start.address, start.dtype, start.limit
        active().restart(self, start.varying)


def loop(trips: int, unroll: int = 1) -> Iterator[Any]:
    """A hardware loop. Its body runs once, with an index that stands for 0, 1, ... `trips` - 1."""
    trips, unroll = whole_number(trips), whole_number(unroll)
    if not 0 <= trips <= _MOST_TRIPS or unroll < 1:
        raise ValueError(
            f"reg.loop takes 0 to {_MOST_TRIPS} trips and an unroll of 1 or more, not {trips} and {unroll}"
        )
    return active().loop(trips, unroll) if trips else iter(())


class _OnlyScalars:
    """Watches the stream while a function is traced. Anything issued then would come before the function's start."""

    def __init__(self, core: Core) -> None:
        self._core, self._inserter = core, core.inserter

    def before(self, instruction: Instruction, address: int, site: int) -> None:
        if instruction.pipe != S or instruction.accesses:
            self.admits(instruction, address)
        elif self._inserter is not None:
            self._inserter.before(instruction, address, site)

    def admits(self, instruction: Instruction, token: int) -> NoReturn:
        headline = f"{instruction.op} is called inside a register function, which takes only asc.reg calls"
        self._core.fail("unsupported", headline, fix="move it before or after the function")


@contextlib.contextmanager
def _tracing(root: FrameType, key: Hashable = None) -> Iterator[None]:
    """With a key, the call is remembered under it."""
    core = current()
    if core.function is not None:  # called from another register function, and inlined
        yield
        return
    trace = core.function = Trace(core, root)
    inserter, core.inserter = core.inserter, _OnlyScalars(core)
    try:
        yield
    finally:
        core.function, core.inserter = None, inserter
    trace.issue()
    if key is not None and trace.call is not None:
        core.templates[key] = trace.call


def scope() -> contextlib.AbstractContextManager[None]:
    """Makes the body of a `with` statement one register function, like `__VEC_SCOPE__`."""
    return _tracing(sys._getframe(1))


def vf_call(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
    """Runs `function` as one register function. Local tensors among the arguments arrive as pointers."""
    with _tracing(sys._getframe()):
        function(*map(_argument, args), **{name: _argument(value) for name, value in kwargs.items()})


def _argument(value: Any) -> Any:
    return pointer(value) if isinstance(value, LocalTensor) else value


def _identity(value: Any) -> tuple[Any, ...]:
    """Equal for arguments that a function cannot tell apart. Numbers are equal across types, and zeros across signs."""
    kind = type(value)
    if kind is LocalTensor or kind is Pointer:
        return value.address, value.dtype, value.limit
    return kind, repr(value) if isinstance(value, float | np.floating) else value


def _pure_call(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
    core, key = current(), None
    if core.function is None and Unknown not in map(type, (*args, *kwargs.values())):
        state = core.site(), core.registers.ctrl, core.registers.mask
        key = function, state, *kwargs, *map(_identity, (*args, *kwargs.values()))
        if known := core.templates.get(key):
            known[0].call(core, *known[1:])
            return
    with _tracing(sys._getframe(), key):
        function(*map(_argument, args), **{name: _argument(value) for name, value in kwargs.items()})


@overload
def vf(function: Callable[..., object], *, pure: bool = False) -> Callable[..., None]: ...
@overload
def vf(*, pure: bool) -> Callable[[Callable[..., object]], Callable[..., None]]: ...
def vf(function: Callable[..., object] | None = None, *, pure: bool = False) -> Callable[..., Any]:
    """Marks a register function, like `__simd_vf__`.

    ``pure=True`` promises that its calls depend on its arguments alone, which must be hashable. Its Python then runs
    only once for each distinct set of them, which is much quicker to simulate.
    """
    if function is None:
        return functools.partial(vf, pure=pure)
    run = _pure_call if pure else vf_call

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> None:
        run(function, *args, **kwargs)

    return call
