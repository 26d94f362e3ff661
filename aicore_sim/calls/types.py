"""The element types, enumerations and constants that the chapters share."""

from aicore_sim.calls.declare import constant, enumeration
from aicore_sim.isa.dtypes import (
    DataType,
    bfloat16,
    complex64,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int4,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from aicore_sim.isa.enums import (
    CMPMODE,
    CacheMode,
    CacheRwMode,
    DataCopyMVType,
    HardEvent,
    Hardware,
    MaskMode,
    PaddingMode,
    PipeID,
    ReduceOrder,
    ReduceType,
    RoundMode,
    SelMode,
    TPosition,
)

__all__ = [  # noqa: RUF022
    "DataType", "bfloat16", "complex64", "float8_e4m3fn", "float8_e5m2", "float16", "float32", "float64", "int4",
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "half", "float_", "double", "int_", "bool_",
    "CMPMODE", "CacheMode", "CacheRwMode", "DataCopyMVType", "HardEvent", "Hardware", "MaskMode",
    "PaddingMode", "PipeID", "ReduceOrder", "ReduceType", "RoundMode", "SelMode", "TPosition",
]  # fmt: skip

half, float_, double, int_, bool_ = float16, float32, float64, int32, int8

enumeration(RoundMode, CAST_HYBRID=7, CAST_EVEN=8, CAST_ZERO=9, UNKNOWN=255)
enumeration(TPosition, LCM=TPosition.VECCALC.value, SPM=13, TSCM=14, C2PIPE2GM=15)
enumeration(PipeID, "pipe_t", namespace="", scoped=False)
enumeration(ReduceType, NONE=-1)
enumeration(SelMode, "SELMODE")
for _kind in (
    *(CMPMODE, MaskMode, ReduceOrder, Hardware, HardEvent),
    *(CacheMode, CacheRwMode, PaddingMode, DataCopyMVType),
):
    enumeration(_kind)

_CONSTANTS: dict[str, dict[str, int]] = {
    "uint64_t": {"MASK_PLACEHOLDER": 0, "FULL_MASK": (1 << 64) - 1, "RESERVED_WORKSPACE": 16 << 20},
    "int32_t": {
        **{"DEFAULT_BLK_NUM": 8, "DEFAULT_BLK_STRIDE": 1, "DEFAULT_BLOCK_SIZE": 256, "DEFAULT_C0_SIZE": 32},
        **{"MAX_REPEAT_TIMES": 255, "ONE_REPEAT_BYTE_SIZE": 256, "ONE_BYTE_BIT_SIZE": 8, "HALF_FACTOR": 2},
        **{"B16_DATA_NUM_PER_REPEAT": 128, "B32_DATA_NUM_PER_REPEAT": 64, "BLOCK_CUBE": 16, "CUBE_MAX_SIZE": 256},
        **{"K_MAX_SHAPE_DIM": 8, "NCHW_CONV_ADDR_LIST_SIZE": 16, "FULL_MASK_LEN": 128, "HALF_MASK_LEN": 64},
    },
    "uint32_t": {
        **{"ONE_BLOCK_SIZE": 32, "VECTOR_REG_WIDTH": 256, "VECTOR_REG_WIDTH_2XVL": 512, "B64_DATA_NUM_PER_REPEAT": 32},
        **{"ONE_BLK_FLOAT_NUM": 8, "ONE_BLK_HALF_NUM": 16, "BRCB_BROADCAST_NUMBER": 8},
        **{"F32_INF": 0x7F800000, "F32_NEG_INF": 0xFF800000, "F32_NAN": 0x7FC00000},
    },
    "uint8_t": {
        **{"DEFAULT_REPEAT_STRIDE": 8, "HALF_DEFAULT_REPEAT_STRIDE": 4, "ONE_FOURTH_DEFAULT_REPEAT_STRIDE": 2},
        **{"B8_BYTE_SIZE": 1, "B16_BYTE_SIZE": 2, "B32_BYTE_SIZE": 4, "B64_BYTE_SIZE": 8, "MRG_SORT_ELEMENT_LEN": 4},
        **{"B16_DATA_NUM_PER_BLOCK": 16, "B32_DATA_NUM_PER_BLOCK": 8},
        **{"DEFAULT_DATA_COPY_NBURST": 1, "DEFAULT_DATA_COPY_STRIDE": 0},
    },
}

for _type, _values in _CONSTANTS.items():
    for _name, _value in _values.items():
        constant(_name, _value, _type)
