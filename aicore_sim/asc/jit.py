"""`@jit`: a function that can be launched as a kernel, or called from one."""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from aicore_sim import launcher
from aicore_sim.asc.arguments import Arguments
from aicore_sim.asc.rewrite import source_lines, with_kernel_arithmetic
from aicore_sim.asc.structs import Struct
from aicore_sim.chips import Chip
from aicore_sim.lowering.core import current
from aicore_sim.lowering.derived_sync import choose_sync
from aicore_sim.record.run import Run

P = ParamSpec("P")
R = TypeVar("R")

# pyasc's options. The first three are modelled; the rest steer its compiler and change nothing here.
OPTIONS = frozenset(
    {"auto_sync", "insert_sync", "kernel_type"}
    | {"always_compile", "auto_sync_log", "bisheng_options", "capture_exceptions", "debug", "ir_multithreading"}
    | {"matmul_cube_only", "opt_level", "print_ir_before_all", "run_passes", "strip_loc", "verify_sync"}
)


class JitFunction(Generic[P, R]):
    """Call it from a kernel, pass it to `launch`, or launch it as pyasc does: ``kernel[cores, stream](...)``."""

    def __init__(self, function: Callable[P, R], options: dict[str, Any]) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"@jit goes on a function, not on {type(function).__name__}")
        if unknown := sorted(options.keys() - OPTIONS):
            raise TypeError(f"@jit has no option {unknown[0]!r}; it takes {', '.join(sorted(OPTIONS))}")
        functools.update_wrapper(self, function)
        self.name = function.__name__
        self.function = function
        self._options = options
        self._pyasc_typing = False
        self._lines = source_lines(function)  # now, because the file may be edited before the first call

    @functools.cached_property
    def _body(self) -> Callable[..., Any]:
        return with_kernel_arithmetic(self.function, self._lines) or self.function

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._body(*args, **kwargs)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return JitFunction, (self.function, self._options), {"_lines": self._lines}

    def __getitem__(self, configuration: int | tuple[Any, ...]) -> Callable[..., Run]:
        cores, *stream = configuration if isinstance(configuration, tuple) else (configuration,)
        if len(stream) > 1 or not hasattr(cores, "__index__"):
            raise TypeError(f"launch a kernel as {self.name}[cores, stream](...), with a whole number of cores")

        def start(*args: Any, **kwargs: Any) -> Run:
            kernel = object.__new__(JitFunction)
            vars(kernel).update(vars(self), _pyasc_typing=True)
            # Positional from here on, so that a parameter called `cores` or `chip` stays the kernel's own.
            options = {name: kwargs.pop(name) for name in OPTIONS.intersection(kwargs)}
            kernel._options = self._options | options
            bound = self._arguments(args, kwargs)
            return launcher.launch(kernel, *bound.args, cores=operator.index(cores), **bound.kwargs)

        return start

    @contextlib.contextmanager
    def bind(
        self, setup: launcher.Setup, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Iterator[Callable[[], None]]:
        """Map the arrays into global memory, and give what each core runs."""
        bound = self._arguments(args, kwargs)
        if self._options.get("auto_sync") is False:
            setup.auto_sync = False
        arguments = Arguments(setup)
        bound.arguments.update({name: arguments.map(name, value) for name, value in bound.arguments.items()})
        yield functools.partial(self._run_on_core, bound.args, bound.kwargs)

    def takes(self, name: str, chip: Chip) -> bool:
        parameters = inspect.signature(self.function).parameters
        return name in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        try:
            return inspect.signature(self.function).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"kernel {self.name}: {error}") from None

    def _run_on_core(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        core = current()
        kind = getattr(self._options.get("kernel_type"), "name", "AIV")
        if "AIC" in kind:
            core.fail("unsupported", f"kernel type {kind} uses the cube unit, which is not modelled")
        if self._pyasc_typing:
            core.compilation.pyasc_typing = True
        if self._body is self.function:
            core.note(f"The source of {self.name} was not found, so its integers divide as in Python, not as in C.")
        if self._options.get("insert_sync") is not None:
            choose_sync(core, self._options["insert_sync"])
        self._body(*map(_own, args), **{name: _own(value) for name, value in kwargs.items()})


def _own(value: Any) -> Any:
    return value.create_local() if isinstance(value, Struct) else value


@overload
def jit(function: Callable[P, R], /) -> JitFunction[P, R]: ...
@overload
def jit(**options: Any) -> Callable[[Callable[P, R]], JitFunction[P, R]]: ...
def jit(function: Any = None, /, **options: Any) -> Any:
    """Mark a kernel or a device function: ``@jit`` or ``@jit(insert_sync=True)``."""
    return functools.partial(JitFunction, options=options) if function is None else JitFunction(function, options)
