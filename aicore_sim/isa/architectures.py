"""Where the architectures, and the vendor's library on each, behave differently. Speeds and sizes are the chip's."""

from __future__ import annotations

from typing import NamedTuple


class Architecture(NamedTuple):
    orders_vector_work: bool  # each vector instruction sees the one before, so a V barrier compiles to nothing
    queues_use_mutexes: bool  # and not the event ids that the kernel draws from
    cross_waits_hold_one_pipe: bool  # and not the whole core
    compiler_keeps_reserve: bool  # so no buffer may lie in the reserved top, even if no call uses it
    pads_every_row: bool  # a padded load fills a row's last block with its value, even when asked for no padding
    rereads_rows: bool  # a load's source gap may be negative
    float_nz_width: int  # the elements across one column of a float matrix that is loaded as NZ
    allocator_slack: int  # aclrtMalloc rounds a size up to 32 bytes, and then adds this many


ARCHITECTURES = {
    "2201": Architecture(
        orders_vector_work=False,
        queues_use_mutexes=False,
        cross_waits_hold_one_pipe=False,
        compiler_keeps_reserve=False,
        pads_every_row=False,
        rereads_rows=False,
        float_nz_width=16,  # as the cube unit wants them
        allocator_slack=32,
    ),
    "3510": Architecture(
        orders_vector_work=True,
        queues_use_mutexes=True,
        cross_waits_hold_one_pipe=True,
        compiler_keeps_reserve=True,
        pads_every_row=True,
        rereads_rows=True,
        float_nz_width=8,
        allocator_slack=0,
    ),
}
