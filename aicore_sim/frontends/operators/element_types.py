"""Element types and formats, by the toolkit's numbers."""

from __future__ import annotations

from typing import NamedTuple

import ml_dtypes  # noqa: F401  (it teaches NumPy the names below)
import numpy as np

from aicore_sim.isa.dtypes import Array


class ElementType(NamedTuple):
    name: str  # NumPy's, where it has the type
    cpp: str
    packed_bits: int = 0  # of a type that NumPy lacks, or keeps unpacked. Its tensors are arrays of bytes


ELEMENT_TYPES = {
    0: ElementType("float32", "float"),
    1: ElementType("float16", "half"),
    2: ElementType("int8", "int8_t"),
    3: ElementType("int32", "int32_t"),
    4: ElementType("uint8", "uint8_t"),
    6: ElementType("int16", "int16_t"),
    7: ElementType("uint16", "uint16_t"),
    8: ElementType("uint32", "uint32_t"),
    9: ElementType("int64", "int64_t"),
    10: ElementType("uint64", "uint64_t"),
    11: ElementType("float64", "double"),
    12: ElementType("bool", "bool"),
    16: ElementType("complex64", "complex64"),
    27: ElementType("bfloat16", "bfloat16_t"),
    29: ElementType("int4", "AscendC::int4b_t", 4),
    30: ElementType("uint1", "uint8_t", 1),
    33: ElementType("complex32", "complex32", 32),
    34: ElementType("hifloat8", "hifloat8_t", 8),
    35: ElementType("float8_e5m2", "fp8_e5m2_t"),
    36: ElementType("float8_e4m3fn", "fp8_e4m3fn_t"),
    37: ElementType("float8_e8m0fnu", "fp8_e8m0_t"),
    40: ElementType("float4_e2m1", "fp4x2_e2m1_t", 4),
    41: ElementType("float4_e1m2", "fp4x2_e1m2_t", 4),
}
TYPE_NUMBERS = {kind.name: number for number, kind in ELEMENT_TYPES.items() if not kind.packed_bits}
UNDEFINED = 28

FORMATS = {"NCHW": 0, "NHWC": 1, "ND": 2, "NC1HWC0": 3, "FRACTAL_Z": 4, "HWCN": 16, "NDHWC": 27, "FRACTAL_NZ": 29}
FORMATS |= {"NCDHW": 30, "DHWCN": 31, "NDC1HWC0": 32, "NC": 35, "NCL": 47}
ND = FORMATS["ND"]


def type_name(number: int) -> str:
    return ELEMENT_TYPES[number].name if number in ELEMENT_TYPES else f"type {number}"


def allocate(shape: tuple[int, ...], number: int) -> Array:
    kind = ELEMENT_TYPES[number]
    if not kind.packed_bits:
        return np.zeros(shape, kind.name)
    bits = (shape[-1] if shape else 1) * kind.packed_bits
    whole_rows = (*shape[:-1], bits // 8)
    return np.zeros(whole_rows if bits % 8 == 0 else -(-int(np.prod(shape)) * kind.packed_bits // 8), np.uint8)
