"""A row normalisation, y = x / max(|x|), with faults that can be switched on."""

import linecache

import numpy as np

import aicore_sim as sim
from aicore_sim import asc

ROWS = 4  # on each core


def tensor(address, count, dtype=asc.float32):
    return asc.LocalTensor(dtype, asc.TPosition.VECCALC, address, count)


def remote(address):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(address)
    return gm


def settle():
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def normalise(x, y, width, fault):
    row, size, top = tensor(0, width), tensor(0x4000, width), tensor(0x8000, 64)
    for number in range(ROWS * asc.get_block_idx(), ROWS * asc.get_block_idx() + ROWS):
        asc.data_copy(row, remote(x + number * width), width)  # load
        settle()
        asc.abs(size, row, width)  # abs
        asc.reduce_max(top, size, tensor(0xC000, width), width - 32 * (fault == "short"))  # max
        settle()
        largest = top.get_value(0)  # read
        if fault == "core" and asc.get_block_idx() == 1:
            largest += 1
        asc.muls(row, row, 1 / largest, width - 16 * (fault == "tail"))  # scale
        if fault == "blocks":
            asc.adds(row, row, 1.0, 8, width // 32, asc.UnaryRepeatParams(1, 1, 4, 4))  # bump
        if fault == "ceil":
            half = tensor(0xC000, width, asc.float16)
            asc.cast(half, row, asc.RoundMode.CAST_CEIL, width)  # narrow
            asc.cast(row, half, asc.RoundMode.CAST_NONE, width)
        settle()
        if fault != "skip" or number < 3 * ROWS - 1:
            asc.data_copy(remote(y + number * width), row, width)  # store
        settle()


def launch(fault="", width=160, **options):
    x = np.random.default_rng(1).normal(size=(3 * ROWS, width)).astype(np.float32)
    x[5, -3] = 9
    run = sim.launch(normalise, x, np.zeros_like(x), width, fault, cores=3, **{"history": True} | options)
    return run, x, x / np.abs(x).max(axis=1, keepdims=True)


def mark(file, line):
    """The comment at the end of a line."""
    return linecache.getline(file, line).partition("# ")[2].strip()


def marks(table):
    return [mark(file, line) for file, line in zip(table.file, table.line, strict=True)]
