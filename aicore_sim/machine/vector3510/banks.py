"""Which unified-buffer banks a load or store needs, and for how many cycles."""

from __future__ import annotations

import functools
from collections import Counter
from typing import NamedTuple

from aicore_sim.isa.work import BLOCK
from aicore_sim.machine.vector3510.unit import VectorUnit

BLOCKS_PER_REGISTER = 8


class BankUse(NamedTuple):
    banks: int  # bit b is bank b // groups of group b % groups
    passes: int  # above 1, its own blocks collide, and it holds the whole buffer for that many cycles
    block_stride: int
    strided: bool  # the block-strided forms are single issue


def bank_use(unit: VectorUnit, address: int, size: int, block_stride: int | None = None) -> BankUse:
    """`size` bytes from `address`: contiguous, or in blocks that start `block_stride` blocks apart."""
    blocks = min(-(-size // BLOCK), BLOCKS_PER_REGISTER)
    return _bank_use(unit.bank_groups, unit.banks, address // BLOCK % unit.banks, blocks, block_stride)


@functools.lru_cache(maxsize=4096)
def _bank_use(groups: int, banks: int, first: int, blocks: int, block_stride: int | None) -> BankUse:
    stride = 1 if block_stride is None else block_stride
    touched = {first + block * stride for block in range(blocks)}  # reads of one block merge
    # One instruction has one port into each group, whichever of its banks the blocks lie in.
    passes = max(Counter(block % groups for block in touched).values(), default=1)
    return BankUse(sum({1 << block % banks for block in touched}), passes, stride, block_stride is not None)


def bank_numbers(use: BankUse) -> list[int]:
    return [bank for bank in range(use.banks.bit_length()) if use.banks >> bank & 1]
