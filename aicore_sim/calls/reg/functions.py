"""What a register function is written with, besides its calls: loops, registers, pointers and modes."""

from aicore_sim.calls.declare import call
from aicore_sim.isa.enums import ReduceType
from aicore_sim.isa.reg.function import REGISTER_BYTES as VECTOR_BYTES
from aicore_sim.isa.reg.narrow import float4_e1m2, float4_e2m1, float8_e8m0, hifloat8
from aicore_sim.lowering.reg.operands import MaskReg, Pointer, RegTensor, UnalignReg, pointer
from aicore_sim.lowering.reg.options import (
    CastTrait,
    GatherMaskMode,
    HighLowPart,
    HistogramsBinType,
    HistogramsType,
    IndexOrder,
    LoadDist,
    MaskDist,
    MaskMergeMode,
    MaskPattern,
    MemType,
    RegLayout,
    SatMode,
    StoreDist,
)  # fmt: skip
from aicore_sim.lowering.reg.trace import Count, Cursor, loop, scope, vf, vf_call

__all__ = [
    "VECTOR_BYTES", "CastTrait", "Count", "Cursor", "GatherMaskMode", "HighLowPart", "HistogramsBinType",
    "HistogramsType", "IndexOrder", "LoadDist", "MaskDist", "MaskMergeMode", "MaskPattern", "MaskReg", "MemType",
    "Pointer", "ReduceType", "RegLayout", "RegTensor", "SatMode", "StoreDist", "UnalignReg", "float4_e1m2",
    "float4_e2m1", "float8_e8m0", "hifloat8", "loop", "pointer", "scope", "vf", "vf_call",
]  # fmt: skip

call("asc_vf_call", "VF_CALL", forms=[])(vf_call)
