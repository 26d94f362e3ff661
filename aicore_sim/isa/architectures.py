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
    runs_calls_on_registers: bool  # a memory-based call is a library loop of register instructions, not one of its own
    flushes_subnormals: bool  # in division, roots, exp and ln
    compares_whole_repeats: bool  # a comparison into a tensor neither obeys the mask nor writes its register
    nan_is_unequal: bool  # so NE holds for it
    rounding_keeps_zero_sign: bool  # in a cast from float to float
    gathers_by_short_index: bool  # the offset of an 8-bit or 16-bit element becomes a 16-bit index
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
        runs_calls_on_registers=False,
        flushes_subnormals=False,
        compares_whole_repeats=True,
        nan_is_unequal=False,
        rounding_keeps_zero_sign=False,
        gathers_by_short_index=False,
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
        runs_calls_on_registers=True,
        flushes_subnormals=True,
        compares_whole_repeats=False,
        nan_is_unequal=True,
        rounding_keeps_zero_sign=True,
        gathers_by_short_index=True,
        allocator_slack=0,
    ),
}
