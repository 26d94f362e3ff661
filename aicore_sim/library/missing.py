"""The library's functions that have no stand-in. They run when the user's include path holds the vendor's headers."""

from aicore_sim.library.rules import OWN_HEADERS

_FUNCTIONS = (
    *("BatchNorm", "ConfusionTranspose", "DeepNorm", "Digamma", "DropOut", "GroupNorm", "Hypot", "LayerNormGrad"),
    *("Lgamma", "Pad", "Philox", "ReduceXorSum", "SinCos", "Soft[Mm]axFlash(?!V2)", "TransData(?!To5HD)", "UnPad"),
)
# Each with its structs and its host functions.
NAMES = rf"(Get|Init)?({'|'.join(_FUNCTIONS)})([A-Z]\w*)?|Ascend(Anti|De)?Quant(Param|Policy)|AscendAntiQuantConfig"
REASON = f"it has no stand-in in the simulator, so {OWN_HEADERS}"
