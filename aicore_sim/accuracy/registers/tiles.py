"""The compute step of the vendor's gelu and nd2nz samples on architecture 3510."""

from __future__ import annotations

from aicore_sim import asc
from aicore_sim.accuracy.registers.loops import LANES, floats_at, registers
from aicore_sim.asc import reg

# gelu(x) is close to x / (1 + exp(SCALE * (x + CUBIC * x**3)))
CUBIC = 0.044715
SCALE = -1.595769122
GELU_TILE = 8192
_HALVES_PER_BLOCK = 16
_HALVES_PER_ROW = 128


def gelu_tile(case: int, y: asc.LocalTensor, x: asc.LocalTensor, count: int) -> None:
    """Case 0 is eight memory-based calls, case 1 a register function, and case 2 the same unrolled six times."""
    if case:
        _gelu(y, x, count, 6 if case == 2 else 1)
        return
    asc.mul(y, x, x, count)
    asc.mul(y, y, x, count)
    asc.muls(y, y, CUBIC, count)
    asc.add(y, x, y, count)
    asc.muls(y, y, SCALE, count)
    asc.exp(y, y, count)
    asc.adds(y, y, 1.0, count)
    asc.div(y, x, y, count)


@reg.vf
def _gelu(result: reg.Pointer, source: reg.Pointer, count: int, unroll: int) -> None:
    x, y = registers(2)
    left = reg.Count(count)
    for i in reg.loop(-(-count // LANES), unroll=unroll):
        mask = reg.update_mask(asc.float32, left)
        reg.load_align(x, source + i * LANES)
        reg.mul(y, x, x, mask)
        reg.mul(y, y, x, mask)
        reg.muls(y, y, CUBIC, mask)
        reg.add(y, x, y, mask)
        reg.muls(y, y, SCALE, mask)
        reg.exp(y, y, mask)
        reg.adds(y, y, 1.0, mask)
        reg.div(y, x, y, mask)
        reg.store_align(result + i * LANES, y, mask)


@asc.jit
def gelu_kernel(case: int) -> None:
    """One tile, at the sample's addresses."""
    gelu_tile(case, floats_at(65536, GELU_TILE), floats_at(0, GELU_TILE), GELU_TILE)


@reg.vf
def nd2nz_tile(result: reg.Pointer, source: reg.Pointer, rows: int, stride: int) -> None:
    """Deal each row of 128 halves out to eight columns of blocks, which start `stride` blocks apart."""
    row = reg.RegTensor(asc.float16)
    mask = reg.create_mask(asc.float16)
    for i in reg.loop(rows):
        reg.load_align(row, source + i * _HALVES_PER_ROW)
        reg.store_align(result + i * _HALVES_PER_BLOCK, row, mask, block_stride=stride)
