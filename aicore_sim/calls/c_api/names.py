"""The parts from which the C API builds the names of its conversions and comparisons."""

from aicore_sim.isa.enums import CMPMODE

# By our name for a type: its word in a call's name, and its C++.
TYPES = {
    **{
        f"{sign}int{bits}": (f"{sign}int{bits}", f"{sign}int{bits}_t") for sign in ("", "u") for bits in (8, 16, 32, 64)
    },
    "int4": ("int4x2", "int4x2_t"),
    "float16": ("half", "half"),
    "bfloat16": ("bfloat16", "bfloat16_t"),
    "float32": ("float", "float"),
    "hifloat8": ("hif8", "hifloat8_t"),
    "float8_e4m3fn": ("e4m3", "fp8_e4m3fn_t"),
    "float8_e5m2": ("e5m2", "fp8_e5m2_t"),
    "float4_e2m1": ("e2m1x2", "fp4x2_e2m1_t"),
    "float4_e1m2": ("e1m2x2", "fp4x2_e1m2_t"),
}
ROUNDINGS = {
    "CAST_RINT": "_rn",
    "CAST_ROUND": "_rna",
    "CAST_FLOOR": "_rd",
    "CAST_CEIL": "_ru",
    "CAST_TRUNC": "_rz",
    "CAST_ODD": "_ro",
    "CAST_HYBRID": "_rh",
}
COMPARISONS = {f"asc_{mode.name.lower()}": mode for mode in CMPMODE}
