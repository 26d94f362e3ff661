"""The operators by name, with what the command line and sweeps need to run and check them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from aicore_sim.programs.comparison import Comparison, Tolerance, compare
from aicore_sim.programs.operators import abs_extend, argmax, atanh, logsoftmax, softmax
from aicore_sim.programs.tiling.arguments import Array, as_integer, as_tensor
from aicore_sim.record.run import Run

__all__ = ["OPERATORS", "Comparison", "Operator", "Option"]

MAX_GENERATED_ELEMENTS = 1 << 31
_DEFAULT_SCALE = 1 / 16


class Option(NamedTuple):
    """One of an operator's own arguments."""

    name: str
    kind: type
    default: Any
    help: str


@dataclass(frozen=True)
class Operator:
    name: str
    description: str
    function: Callable[..., Run]
    reference: Callable[..., dict[str, Array]]  # in NumPy, from x and the operator's own options
    options: tuple[Option, ...]
    dtypes: tuple[str, ...]  # the first is the default
    default_shape: tuple[int, ...]
    magnitude: float  # generated floats lie within this of zero
    tolerances: Callable[[str], Mapping[str, Tolerance]]  # by the input's dtype, for each output

    def generate(self, shape: Sequence[int] | None = None, dtype: Any = None, seed: int = 0) -> Array:
        """A random input. Integers cover their whole range."""
        sizes = self.default_shape if shape is None else tuple(as_integer("each size in shape", n) for n in shape)
        if min(sizes, default=0) < 0 or math.prod(max(1, size) for size in sizes) > MAX_GENERATED_ELEMENTS:
            raise ValueError(
                f"shape {sizes} must have no negative size, and at most {MAX_GENERATED_ELEMENTS:,} elements"
            )
        if as_integer("seed", seed) < 0:
            raise ValueError(f"seed must not be negative, but is {seed}")
        kind, random = self._dtype(dtype), np.random.default_rng(seed)
        if kind.kind in "iu":
            return np.asarray(random.integers(np.iinfo(kind).min, np.iinfo(kind).max, sizes, kind.type, endpoint=True))
        values = np.asarray(random.random(sizes, np.float32))
        values -= 0.5
        values *= 2 * self.magnitude
        return values.astype(kind, copy=False)

    def run(self, x: Any, **arguments: Any) -> Run:
        """Call the program, with defaults for those of its own options that are not given."""
        return self.function(x, **self._with_defaults(as_tensor(self.name, x, self.dtypes), arguments))

    def check(self, x: Any, outputs: Mapping[str, Array], **options: Any) -> Comparison:
        """Compare a run's outputs with the reference. `options` are the operator's own."""
        x = as_tensor(self.name, x, self.dtypes)
        return compare(outputs, self.reference(x, **self._with_defaults(x, options)), self.tolerances(x.dtype.name))

    def _dtype(self, dtype: Any) -> np.dtype[Any]:
        aliases = {None: self.dtypes[0], "half": "float16", "float": "float32"}
        name = aliases.get(dtype, dtype) if isinstance(dtype, str | None) else np.dtype(dtype).name
        if name not in self.dtypes:
            raise TypeError(f"{self.name} takes {', '.join(self.dtypes)}, not {name}")
        return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)

    def _with_defaults(self, x: Array, given: Mapping[str, Any]) -> dict[str, Any]:
        arguments = {option.name: option.default for option in self.options} | dict(given)
        if "scale" in arguments and arguments["scale"] is None and x.dtype.kind in "iu":
            arguments["scale"] = _DEFAULT_SCALE
        return arguments


def _rounded(dtype: str, absolute: float, floor: float = -math.inf) -> Tolerance:
    """Float32 arithmetic, and for a narrower type one further rounding."""
    return Tolerance({"float16": 1e-3, "bfloat16": 8e-3}.get(dtype, 1e-5), absolute, floor)


def _logsoftmax_tolerances(dtype: str) -> dict[str, Tolerance]:
    # Below log10 of the least normal float the quotient has underflowed, so y may be coarse or -inf.
    return {"y": _rounded(dtype, 4e-6, floor=-37.9), "sum": _rounded(dtype, 0.0), "max": Tolerance()}


def _softmax_tolerances(dtype: str) -> dict[str, Tolerance]:
    return {"y": Tolerance(absolute=1) if "int" in dtype else _rounded(dtype, 1e-6)}


def _exact(dtype: str) -> dict[str, Tolerance]:
    return {"y": Tolerance()}


_ALL = (
    Operator(
        "logsoftmax",
        "The vendor's LogSoftMax along the last axis. Base 10, not the natural logarithm.",
        logsoftmax.logsoftmax,
        logsoftmax.reference,
        (Option("layout", str, "ND", "ND or NZ: how the tiles lie in the unified buffer."),),
        logsoftmax.DTYPES,
        (1024, 1024),
        8.0,
        _logsoftmax_tolerances,
    ),
    Operator(
        "softmax",
        "Softmax or natural log-softmax along any axis, in floats or quantised bytes.",
        softmax.softmax,
        softmax.reference,
        (
            Option("beta", float, 1.0, "Scales the exponent."),
            Option("axis", int, -1, "The axis, counted as in NumPy."),
            Option("is_log", bool, False, "Give the natural logarithm."),
            Option("scale", float, None, f"The scale of uint8 or int8 input; {_DEFAULT_SCALE} if not given."),
            Option("offset", int, 0, "The zero point of uint8 or int8 input."),
        ),
        softmax.DTYPES,
        (1024, 1024),
        8.0,
        _softmax_tolerances,
    ),
    Operator(
        "abs_extend",
        "Absolute values, with int32 built from Not, Adds and Max.",
        abs_extend.abs_extend,
        abs_extend.reference,
        (Option("in_place", bool, False, "Overwrite each tile where it lies in the unified buffer."),),
        abs_extend.DTYPES,
        (1024, 1024),
        1000.0,
        _exact,
    ),
    Operator(
        "atanh",
        "The inverse hyperbolic tangent, as 0.5 ln((1 + x) / (1 - x)).",
        atanh.atanh,
        atanh.reference,
        (),
        atanh.DTYPES,
        (1024, 1024),
        0.99,
        lambda dtype: {"y": _rounded(dtype, 2e-7)},  # 1 + x rounds away the low bits of a small x
    ),
    Operator(
        "argmax",
        "ArgMaxV2: the index of the first maximum along an axis, on the AI Core or the AI CPU.",
        argmax.argmax,
        argmax.reference,
        (
            Option("dim", int, -1, "The axis, counted as in NumPy."),
            Option("keepdim", bool, False, "Keep the axis, with length 1."),
        ),
        argmax.DTYPES,
        (1024, 1024),
        8.0,
        _exact,
    ),
)
OPERATORS = {operator.name: operator for operator in _ALL}
