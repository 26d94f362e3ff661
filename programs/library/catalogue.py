"""The element-wise library functions by their Ascend C names, for the front ends to bind."""

from typing import NamedTuple

from aicore_sim.programs.library import formulas
from aicore_sim.programs.library.expression import Formula


class Entry(NamedTuple):
    """A formula takes its tensors first, and then its scalars."""

    formula: Formula
    tensors: int = 1
    scalars: int = 0


ELEMENTWISE = {
    "Acos": Entry(formulas.acos),
    "Acosh": Entry(formulas.acosh),
    "Asin": Entry(formulas.asin),
    "Asinh": Entry(formulas.asinh),
    "Atan": Entry(formulas.atan),
    "Ceil": Entry(formulas.ceil),
    "Cos": Entry(formulas.cos),
    "Cosh": Entry(formulas.cosh),
    "Erf": Entry(formulas.erf),
    "Erfc": Entry(formulas.erfc),
    "Exp": Entry(formulas.exp),
    "FasterGelu": Entry(formulas.faster_gelu),
    "FasterGeluV2": Entry(formulas.faster_gelu_v2),
    "Floor": Entry(formulas.floor),
    "Fma": Entry(formulas.fma, 3),
    "Fmod": Entry(formulas.fmod, 2),
    "Frac": Entry(formulas.frac),
    "GeGLU": Entry(formulas.geglu, 2),
    "Gelu": Entry(formulas.gelu),
    "Log": Entry(formulas.log),
    "Log10": Entry(formulas.log10),
    "Log2": Entry(formulas.log2),
    "Power": Entry(formulas.power, 2),
    "Rint": Entry(formulas.rint),
    "Round": Entry(formulas.rint),  # ties go to even, as in the vendor's
    "Sigmoid": Entry(formulas.sigmoid),
    "Sign": Entry(formulas.sign),
    "Silu": Entry(formulas.silu),
    "Sin": Entry(formulas.sin),
    "Sinh": Entry(formulas.sinh),
    "SwiGLU": Entry(formulas.swiglu, 2, 1),
    "Swish": Entry(formulas.swish, 1, 1),
    "Tan": Entry(formulas.tan),
    "Tanh": Entry(formulas.tanh),
    "Trunc": Entry(formulas.trunc),
}
