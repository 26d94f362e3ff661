"""The register API's enumerations. Names and numbers are those of Ascend C."""

from enum import IntEnum
from typing import NamedTuple

from aicore_sim.isa.enums import RoundMode


class RegLayout(IntEnum):
    """Which part of each wide lane holds the narrow element of a conversion."""

    UNKNOWN = -1
    ZERO = 0
    ONE = 1
    TWO = 2
    THREE = 3


class SatMode(IntEnum):
    """Whether a conversion saturates. It counts only once bit 60 of CTRL is clear."""

    UNKNOWN = -1
    NO_SAT = 0
    SAT = 1


class MaskMergeMode(IntEnum):
    """What becomes of the lanes that are off: they keep their value, or become zero."""

    UNKNOWN = 0
    MERGING = 1
    ZEROING = 2


class IndexOrder(IntEnum):
    """The direction in which `arange` counts."""

    INCREASE_ORDER = 0
    DECREASE_ORDER = 1


class HighLowPart(IntEnum):
    """The lower or the upper half of a register."""

    LOWEST = 0
    HIGHEST = 1


class HistogramsBinType(IntEnum):
    """The byte values that a histogram counts: 0 to 127, or 128 to 255."""

    BIN0 = 0
    BIN1 = 1


class HistogramsType(IntEnum):
    """Whether a bin counts its own value alone, or the smaller ones too."""

    FREQUENCY = 0
    ACCUMULATE = 1


class GatherMaskMode(IntEnum):
    """Whether `squeeze` hands its length to the next `store_unalign`."""

    NO_STORE_REG = 0
    STORE_REG = 1


class MaskPattern(IntEnum):
    """The lanes that are on: all, the first n, every third or fourth, the first half or quarter, or none."""

    ALL = 0
    VL1 = 1
    VL2 = 2
    VL3 = 3
    VL4 = 4
    VL8 = 5
    VL16 = 6
    VL32 = 7
    VL64 = 8
    VL128 = 9
    M3 = 10
    M4 = 11
    H = 12
    Q = 13
    ALLF = 15


class LoadDist(IntEnum):
    """How a load spreads memory over the lanes. The suffix is the width of an element in bits."""

    DIST_NORM = 0
    DIST_BRC_B8 = 1
    DIST_BRC_B16 = 2
    DIST_BRC_B32 = 3
    DIST_US_B8 = 6
    DIST_US_B16 = 7
    DIST_DS_B8 = 8
    DIST_DS_B16 = 9
    DIST_DINTLV_B8 = 11
    DIST_DINTLV_B16 = 12
    DIST_UNPACK_B8 = 13
    DIST_UNPACK_B16 = 14
    DIST_BLK = 15
    DIST_E2B_B16 = 16
    DIST_E2B_B32 = 17
    DIST_UNPACK_B32 = 18
    DIST_DINTLV_B32 = 19
    DIST_UNPACK4_B8 = 20


class StoreDist(IntEnum):
    """How a store packs the lanes. The suffix is the width of an element in bits."""

    DIST_NORM_B8 = 0
    DIST_NORM_B16 = 1
    DIST_NORM_B32 = 2
    DIST_FIRST_ELEMENT_B8 = 3
    DIST_FIRST_ELEMENT_B16 = 4
    DIST_FIRST_ELEMENT_B32 = 5
    DIST_PACK_B16 = 6
    DIST_PACK_B32 = 7
    DIST_INTLV_B8 = 8
    DIST_INTLV_B16 = 9
    DIST_PACK_B64 = 10
    DIST_INTLV_B32 = 11
    DIST_PACK4_B32 = 12
    DIST_NORM = 16


class MaskDist(IntEnum):
    """How the bits of a mask are loaded (as they are, doubled, or every other one) or stored."""

    DIST_NORM = 0
    DIST_US = 1
    DIST_DS = 2
    DIST_PACK = 1


class MemType(IntEnum):
    """The accesses to UB that `local_mem_bar` orders."""

    VEC_STORE = 0
    VEC_LOAD = 1
    SCALAR_STORE = 2
    SCALAR_LOAD = 3
    VEC_ALL = 4
    SCALAR_ALL = 5


class PostLiteral(IntEnum):
    """Whether a C++ load or store moves its pointer along."""

    POST_MODE_NORMAL = 0
    POST_MODE_UPDATE = 1


class DataCopyMode(IntEnum):
    """Marks the strided form of a C++ load or store."""

    DATA_BLOCK_COPY = 0


class PairReduce(IntEnum):
    """What a reduction of pairs computes."""

    SUM = 0


class CastTrait(NamedTuple):
    """How `cast` converts: where the narrow element lies, the saturation, the lanes that are off, the rounding."""

    layout: RegLayout = RegLayout.ZERO
    sat: SatMode = SatMode.UNKNOWN
    merge: MaskMergeMode = MaskMergeMode.ZEROING
    round_mode: RoundMode = RoundMode.CAST_NONE
