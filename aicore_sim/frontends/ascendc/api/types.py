"""Enumerations, parameter structs and constants that the basic calls share."""

from enum import IntEnum

from aicore_sim.frontends.ascendc.rows import Code, Enum, Row, Struct
from aicore_sim.isa import enums


def _mirror(source: type[IntEnum], name: str = "", more: str = "") -> Enum:
    members = " ".join(f"{member.name}={member.value}" for member in source)
    return Enum(name or source.__name__, f"{members} {more}", source)


_CONSTANTS: dict[str, dict[str, int | str]] = {
    "uint64_t": {"MASK_PLACEHOLDER": 0, "FULL_MASK": "~uint64_t{0}", "RESERVED_WORKSPACE": 16 << 20},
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

ROWS: list[Row] = [
    _mirror(enums.RoundMode, more="CAST_HYBRID CAST_EVEN CAST_ZERO UNKNOWN=255"),
    _mirror(enums.TPosition, more="LCM=VECCALC SPM=13 TSCM C2PIPE2GM"),
    _mirror(enums.PipeID, "pipe_t"),
    _mirror(enums.SelMode, "SELMODE"),
    *map(_mirror, (enums.CMPMODE, enums.MaskMode, enums.ReduceOrder, enums.ReduceType, enums.Hardware)),
    *map(_mirror, (enums.HardEvent, enums.CacheMode, enums.CacheRwMode, enums.PaddingMode, enums.DataCopyMVType)),
    Enum("SpecialPurposeReg", "AR"),
    *(
        Code(name, f"namespace AscendC {{ constexpr int32_t {name} = {value}; }} using AscendC::{name};", namespace="")
        for name, value in {"MIX": 0, "AIC": 1, "AIV": 2, "g_coreType": 2}.items()
    ),
    Code("QuePosition", "using QuePosition = TPosition;"),
    Code("MASK_PLACEHOLDER_LIST", "constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {};"),
    *(
        Code(name, f"constexpr {kind} {name} = {value};")
        for kind, constants in _CONSTANTS.items()
        for name, value in constants.items()
    ),
    Struct(
        "UnaryRepeatParams",
        "uint16_t dstBlkStride = 1; uint16_t srcBlkStride = 1; uint8_t dstRepStride = 8; uint8_t srcRepStride = 8",
        "UnaryRepeatParams",
        members="uint32_t blockNumber = 8; bool repeatStrideMode = false, strideSizeMode = false, halfBlock = false;",
        required=4,
    ),
    Struct(
        "BinaryRepeatParams",
        "uint8_t dstBlkStride = 1; uint8_t src0BlkStride = 1; uint8_t src1BlkStride = 1;"
        "uint8_t dstRepStride = 8; uint8_t src0RepStride = 8; uint8_t src1RepStride = 8",
        "BinaryRepeatParams",
        members="uint32_t blockNumber = 8; bool repeatStrideMode = false, strideSizeMode = false;",
        required=6,
    ),
    Struct("BrcbRepeatParams", "uint16_t dstBlkStride = 1; uint16_t dstRepStride = 8", "BrcbRepeatParams"),
    Struct(
        "TQueConfig",
        "bool nd2nz; bool nz2nd; bool scmBlockGroup; uint32_t bufferLen; uint32_t bufferNumber; uint32_t consumerSize;"
        "TPosition consumer[8]; bool enableStaticEvtId; bool enableLoopQueue",
    ),
]
