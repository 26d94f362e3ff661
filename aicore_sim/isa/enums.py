"""The API's enumerations. Names and numbers are those of Ascend C and pyasc."""

from enum import IntEnum


class RoundMode(IntEnum):
    """How a cast rounds. NONE is for exact casts, RINT takes ties to even, and ROUND takes them away from zero."""

    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


class CMPMODE(IntEnum):
    """The test of a comparison."""

    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


class SelMode(IntEnum):
    """Whether `select` reuses one repeat's bits, takes a scalar, or reads further bits for each repeat."""

    VSEL_CMPMASK_SPR = 0
    VSEL_TENSOR_SCALAR_MODE = 1
    VSEL_TENSOR_TENSOR_MODE = 2


class MaskMode(IntEnum):
    """Whether the mask register holds a bit for each lane, or a count of elements."""

    NORMAL = 0
    COUNTER = 1


class ReduceOrder(IntEnum):
    """What a maximum or minimum writes: its value, its index, or both."""

    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


class ReduceType(IntEnum):
    """The operation of a reduction."""

    SUM = 0
    MAX = 1
    MIN = 2


class TPosition(IntEnum):
    """Where a tensor or a queue lies. The three VEC positions are in the unified buffer."""

    GM = 0
    A1 = 1
    A2 = 2
    B1 = 3
    B2 = 4
    C1 = 5
    C2 = 6
    CO1 = 7
    CO2 = 8
    VECIN = 9
    VECOUT = 10
    VECCALC = 11
    MAX = 12


class Hardware(IntEnum):
    """A memory of the core."""

    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BIAS = 6
    FIXBUF = 7
    MAX = 8


class PipeID(IntEnum):
    """A pipe: S is the scalar unit, V the vector unit, MTE2 loads and MTE3 stores."""

    PIPE_S = 0
    PIPE_V = 1
    PIPE_M = 2
    PIPE_MTE1 = 3
    PIPE_MTE2 = 4
    PIPE_MTE3 = 5
    PIPE_ALL = 6
    PIPE_MTE4 = 7
    PIPE_MTE5 = 8
    PIPE_V2 = 9
    PIPE_FIX = 10


class HardEvent(IntEnum):
    """A flag, from the pipe that sets it to the pipe that waits."""

    MTE2_MTE1 = 0
    MTE1_MTE2 = 1
    MTE1_M = 2
    M_MTE1 = 3
    MTE2_V = 4
    V_MTE2 = 5
    MTE3_V = 6
    V_MTE3 = 7
    M_V = 8
    V_M = 9
    V_V = 10
    MTE3_MTE1 = 11
    MTE1_MTE3 = 12
    MTE1_V = 13
    MTE2_M = 14
    M_MTE2 = 15
    V_MTE1 = 16
    M_FIX = 17
    FIX_M = 18
    MTE3_MTE2 = 19
    MTE2_MTE3 = 20
    S_V = 21
    V_S = 22
    S_MTE2 = 23
    MTE2_S = 24
    S_MTE3 = 25
    MTE3_S = 26
    MTE2_FIX = 27
    FIX_MTE2 = 28
    FIX_S = 29
    M_S = 30
    FIX_MTE3 = 31
    MTE1_FIX = 32
    FIX_MTE1 = 33
    FIX_FIX = 34


class CacheMode(IntEnum):
    """Whether a global tensor goes through L2."""

    CACHE_MODE_NORMAL = 0
    CACHE_MODE_DISABLE = 1
    CACHE_MODE_LAST = 2
    CACHE_MODE_PERSISTENT = 4


class CacheRwMode(IntEnum):
    """Which accesses a `CacheMode` concerns."""

    READ = 1
    WRITE = 2
    RW = 3


class PaddingMode(IntEnum):
    """Whether `data_copy_pad` pads each row to 32 bytes, or packs the rows and pads only their end."""

    Normal = 0
    Compact = 1


class DataCopyMVType(IntEnum):
    """The direction of the copies that a loop mode concerns."""

    UB_TO_OUT = 0
    OUT_TO_UB = 1
