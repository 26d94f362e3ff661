"""Rows that no declaration replaces yet."""

from aicore_sim.frontends.ascendc.rows import Row, Struct

ROWS: list[Row] = [  # TRANSITIONAL
    Struct(
        "TQueConfig",
        "bool nd2nz; bool nz2nd; bool scmBlockGroup; uint32_t bufferLen; uint32_t bufferNumber; uint32_t consumerSize;"
        "TPosition consumer[8]; bool enableStaticEvtId; bool enableLoopQueue",
    ),
]
