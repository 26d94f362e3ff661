"""Numbers that the C++ runtime and Python must agree on."""

from typing import Final

# Device pointers are addresses in two windows of the child's address space (include/aicore/bridge.h).
SLOT_BITS: Final = 34
UB_BASE: Final = 3 << 44
UB_WINDOW: Final = 1 << 32
GM_BASE: Final = UB_BASE + (1 << SLOT_BITS)
DEVICE_END: Final = 5 << 44

HOST: Final = -1
FULL, ASKING, DONE, STOPPED = range(4)  # why a batch ends (runtime/runtime.h)
STACK, CALL = range(2)  # kinds of definition (runtime/records.cpp)

# Indexed by aicore::dtype_code (include/aicore/numbers.h).
DTYPE_NAMES: Final = (
    *("uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "bool", "complex32", "complex64"),
    *("float8_e4m3fn", "float8_e5m2", "float8_e8m0", "hifloat8", "float4_e2m1", "float4_e1m2", "int4x2", "int4"),
)
