"""Kernels with one known bottleneck each. A marker comment names the line that is to blame."""

from pathlib import Path

import numpy as np

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.chips import load_chip

reg = asc.reg
f32 = asc.float32


def line_of(marker):
    """The place, in this file, of the line that ends in ``# <marker>``."""
    path = Path(__file__)
    (number,) = [n for n, text in enumerate(path.read_text().split("\n"), 1) if text.endswith(f"  # {marker}")]
    return str(path), number


def tensors(x, y):
    source, target = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x)
    target.set_global_buffer(y)
    return source, target


@asc.jit
def tiled(x, y, compute: asc.ConstExpr, tile, tiles, first_extra, buffers, barrier):
    source, target = tensors(x, y)
    pipe = asc.TPipe()  # pipe
    loaded, done = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(loaded, buffers, tile * 4)  # input queue
    pipe.init_buffer(done, buffers, tile * 4)  # output queue
    core = asc.get_block_idx()
    first = core * tiles + (first_extra if core else 0)
    for i in range(first, (core + 1) * tiles + first_extra):
        a = loaded.alloc_tensor(f32)  # claim
        asc.data_copy(a, source[i * tile :], tile)  # load
        loaded.enque(a)
        a = loaded.deque(f32)  # await load
        b = done.alloc_tensor(f32)
        compute(b, a, tile)
        done.enque(b)
        loaded.free_tensor(a)
        b = done.deque(f32)
        asc.data_copy(target[i * tile :], b, tile)  # store
        done.free_tensor(b)
        if barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # barrier


def exps(b, a, n):
    asc.exp(b, a, n)  # exp
    asc.ln(b, b, n)
    asc.exp(b, b, n)


def strided(block_stride):
    def compute(b, a, n):
        asc.duplicate(b, 0.0, n)
        for _ in range(4):
            asc.abs(b, a, 64, 60, asc.UnaryRepeatParams(1, block_stride, 8, 1))  # strided

    return compute


def scaled_by_result(b, a, n):
    asc.exp(b, a, n)
    factor = b.get_value(0)  # scalar read
    asc.muls(b, b, factor, n)


def normalised(fold, read):
    """Scales a tile by its maximum, which the library finds or a fold does, and the scalar unit reads or not."""

    def compute(b, a, n):
        asc.abs(b, a, n)
        if fold:
            asc.max(b, b[64:], b, 64, n // 64 - 1, asc.BinaryRepeatParams(1, 1, 1, 0, 8, 0))
            asc.whole_reduce_max(b, b, 64, 1, 1, 1, 8, asc.ReduceOrder.ORDER_ONLY_VALUE)
        else:
            asc.reduce_max(b, b, b, n)  # reduction
        asc.muls(b, a, b.get_value(0) if read else 2.0, n)  # read of the maximum

    return compute


def row_after_row(compute, width):
    def each(b, a, n):
        for row in range(0, n, width):
            compute(b[row:], a[row:], width)

    return each


def short_maximum(library):
    def compute(b, a, n):
        asc.exp(b, a, n)
        if library:
            asc.reduce_max(b, b, b, 64)  # short reduction
        else:
            asc.whole_reduce_max(b, b, 64, 1, 1, 1, 8, asc.ReduceOrder.ORDER_ONLY_VALUE)

    return compute


def printing(b, a, n):
    asc.printf("")  # printing
    exps(b, a, n)


def thinking(cycles):
    def compute(b, a, n):
        if cycles:
            asc.scalar_cycles(cycles)  # slow scalar
        asc.exp(b, a, n)

    return compute


def short_calls(width):
    def compute(b, a, n):
        for row in range(0, n, width):
            asc.exp(b[row:], a[row:], width)  # short call

    return compute


@reg.vf
def chain(b, a, n):
    x, total, mask = reg.RegTensor(f32), reg.RegTensor(f32), reg.create_mask(f32, reg.MaskPattern.ALL)
    reg.duplicate(total, 1.0)
    for i in reg.loop(n // 64):
        reg.load_align(x, a + i * 64)
        for _ in range(4):
            reg.div(total, x, total, mask)  # chain
        reg.store_align(b + i * 64, total, mask)


@reg.vf
def doubled(b, a, n):
    x, mask = reg.RegTensor(f32), reg.create_mask(f32, reg.MaskPattern.ALL)
    for i in reg.loop(n // 64):
        reg.load_align(x, a + i * 64)
        reg.muls(x, x, 2.0, mask)
        reg.store_align(b + i * 64, x, mask)


def run_tiled(compute=exps, *, tile=4096, tiles=32, first_extra=0, buffers=2, barrier=False, cores=1, **options):
    x = np.random.default_rng(0).uniform(0.5, 1, tile * (tiles * cores + first_extra)).astype(np.float32)
    arguments = (compute, tile, tiles, first_extra, buffers, barrier)
    return sim.launch(tiled, x, np.zeros_like(x), *arguments, cores=cores, **options)


@asc.jit
def loading_ahead(x, y, ahead):
    """The scalar unit waits on every trip, so a load is late unless it is issued a trip ``ahead``."""
    source, target = tensors(x, y)
    pipe, loaded, done = asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 2), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(loaded, 2, 4096 * 4)
    pipe.init_buffer(done, 2, 4096 * 4)
    for i in range(-ahead, 32):
        if i + ahead < 32:
            a = loaded.alloc_tensor(f32)
            asc.data_copy(a, source[(i + ahead) * 4096 :], 4096)  # late load
            loaded.enque(a)
        if i >= 0:
            a, b = loaded.deque(f32), done.alloc_tensor(f32)
            scaled_by_result(b, a, 4096)
            done.enque(b)
            loaded.free_tensor(a)
            b = done.deque(f32)
            asc.data_copy(target[i * 4096 :], b, 4096)
            done.free_tensor(b)


def run_loading_ahead(ahead):
    return sim.launch(loading_ahead, np.ones(32 * 4096, np.float32), np.zeros(32 * 4096, np.float32), ahead)


@asc.jit
def by_hand(x, y, tile, tiles, copies):
    """Flags written out, with one or two copies of each buffer."""
    source, target = tensors(x, y)
    inputs = [asc.LocalTensor(f32, asc.TPosition.VECIN, n * tile * 4, tile) for n in range(copies)]
    outputs = [asc.LocalTensor(f32, asc.TPosition.VECOUT, (2 + n) * tile * 4, tile) for n in range(copies)]
    for n in range(copies):
        asc.set_flag(asc.HardEvent.V_MTE2, n)
        asc.set_flag(asc.HardEvent.MTE3_V, n)
    for i in range(tiles):
        n = i % copies
        asc.wait_flag(asc.HardEvent.V_MTE2, n)  # reuse by hand
        asc.data_copy(inputs[n], source[i * tile :], tile)
        asc.set_flag(asc.HardEvent.MTE2_V, n)
        asc.wait_flag(asc.HardEvent.MTE2_V, n)
        asc.wait_flag(asc.HardEvent.MTE3_V, n)
        exps(outputs[n], inputs[n], tile)
        asc.set_flag(asc.HardEvent.V_MTE2, n)
        asc.set_flag(asc.HardEvent.V_MTE3, n)
        asc.wait_flag(asc.HardEvent.V_MTE3, n)
        asc.data_copy(target[i * tile :], outputs[n], tile)
        asc.set_flag(asc.HardEvent.MTE3_V, n)
    for n in range(copies):
        asc.wait_flag(asc.HardEvent.V_MTE2, n)
        asc.wait_flag(asc.HardEvent.MTE3_V, n)


def run_by_hand(copies, tile=4096, tiles=32, **options):
    x = np.ones(tile * tiles, np.float32)
    return sim.launch(by_hand, x, np.zeros_like(x), tile, tiles, copies, **options)


@asc.jit
def barriers_only(x, y, tile, tiles):
    source, target = tensors(x, y)
    a = asc.LocalTensor(f32, asc.TPosition.VECIN, 0, tile)
    b = asc.LocalTensor(f32, asc.TPosition.VECOUT, tile * 4, tile)
    for i in range(tiles):
        asc.data_copy(a, source[i * tile :], tile)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        exps(b, a, tile)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(target[i * tile :], b, tile)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run_barriers_only(**options):
    x = np.ones(4096 * 32, np.float32)
    return sim.launch(barriers_only, x, np.zeros_like(x), 4096, 32, **options)


@asc.jit
def row_by_row(x, y, rows_per_copy):
    """Gathers the first 16 of every 64 elements."""
    source, target = tensors(x, y)
    pipe, rows = asc.TPipe(), asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, 1)
    pipe.init_buffer(rows, 2, 128 * 64)
    for i in range(8):
        a = rows.alloc_tensor(f32)
        for row in range(0, 128, rows_per_copy):
            params = asc.DataCopyParams(rows_per_copy, 2, 6, 0)
            asc.data_copy(a[row * 16 :], source[(i * 128 + row) * 64 :], params)  # row copy
        rows.enque(a)
        a = rows.deque(f32)
        asc.data_copy(target[i * 2048 :], a, 2048)
        rows.free_tensor(a)


def run_row_by_row(rows_per_copy, **options):
    return sim.launch(
        row_by_row, np.ones(1024 * 64, np.float32), np.zeros(1024 * 16, np.float32), rows_per_copy, **options
    )


@asc.jit
def pitched(x, y, gap):
    """Loads rows of 512 bytes that lie ``gap`` blocks apart."""
    rows = asc.LocalTensor(f32, asc.TPosition.VECIN, 0, 256 * 128)
    asc.data_copy(rows, tensors(x, y)[0], asc.DataCopyParams(256, 16, gap, 0))  # pitched


def run_pitched(gap):
    return sim.launch(pitched, np.ones(256 * 512, np.float32), np.zeros(1, np.float32), gap)


@asc.jit
def elementwise(x, y, n):
    source, target = tensors(x, y)
    for i in range(n):
        target.set_value(i, source.get_value(i) + 1)  # element


def run_elementwise():
    return sim.launch(elementwise, np.ones(512, np.float32), np.zeros(512, np.float32), 512)


def order(event):
    asc.set_flag(event, 0)  # wrapped set
    asc.wait_flag(event, 0)


@asc.jit
def rows_or_chunks(x, y, chunks, width):
    """Narrow rows take turns in two buffers, and only a wide row comes back to the one that is still being stored."""
    source, target = tensors(x, y)
    for row in range(2):
        for chunk in range(chunks):
            local = asc.LocalTensor(f32, asc.TPosition.VECIN, row * width * 4, width)
            order(asc.HardEvent.MTE3_MTE2)  # needed by wide rows
            asc.data_copy(local, source[(row * chunks + chunk) * width :], width)
            order(asc.HardEvent.MTE2_MTE3)  # always needed
            asc.data_copy(target[(row * chunks + chunk) * width :], local, width)


def run_rows_or_chunks(chunks, **options):
    x = np.ones((2, chunks * 4096), np.float32)
    return sim.launch(rows_or_chunks, x, np.zeros_like(x), chunks, 4096, **options)


def copy_through(local, source, target):
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)  # shared barrier
    asc.data_copy(local, source, 4096)
    order(asc.HardEvent.MTE2_MTE3)
    asc.data_copy(target, local, 4096)


@asc.jit
def shared_barrier(x, y):
    """The second call could do without the barrier, but the third cannot."""
    source, target = tensors(x, y)
    a, b = (asc.LocalTensor(f32, asc.TPosition.VECIN, n * 16384, 4096) for n in range(2))
    copy_through(a, source, target)
    copy_through(b, source[4096:], target[4096:])
    copy_through(b, source[8192:], target[8192:])


def run_shared_barrier():
    return sim.launch(shared_barrier, np.ones(3 * 4096, np.float32), np.zeros(3 * 4096, np.float32))


@asc.jit
def two_passes(x, y, block):
    """Reads 256 tiles twice, ``block`` of them at a time."""
    local = asc.LocalTensor(f32, asc.TPosition.VECIN, 0, 8192)
    for first in range(0, 256, block):
        for tile in [*range(first, first + block)] * 2:
            asc.data_copy(local, tensors(x, y)[0][tile * 8192 :], 8192)  # read twice


def run_two_passes(block):
    chip = load_chip("910b1").replace({"l2.size": 2})
    return sim.launch(
        two_passes, np.ones(256 * 8192, np.float32), np.zeros(1, np.float32), block, chip=chip, checks=False
    )


@asc.jit
def weighted(x, y, hoist):
    rows, weights = tensors(x, y)
    a, b = (asc.LocalTensor(f32, asc.TPosition.VECIN, n * 16384, 4096) for n in range(2))
    for row in range(16):
        if not row or not hoist:
            asc.data_copy(b, weights, 4096)  # weights
        asc.data_copy(a, rows[(asc.get_block_idx() * 16 + row) * 4096 :], 4096)


def run_weighted(hoist):
    return sim.launch(
        weighted, np.ones(8 * 16 * 4096, np.float32), np.ones(4096, np.float32), hoist, cores=8, checks=False
    )


def load(local, source, count):
    asc.data_copy(local, source, count)  # wrapped copy


@asc.jit
def wrapped(x, y):
    first, second = tensors(x, y)
    narrow = asc.LocalTensor(f32, asc.TPosition.VECIN, 0, 8 * 64)
    wide = asc.LocalTensor(f32, asc.TPosition.VECIN, 2048, 8192)
    for i in range(8):
        load(narrow[i * 64 :], first[i * 64 :], 64)  # short load
        load(wide, second[i * 8192 :], 8192)  # long load
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run_wrapped():
    return sim.launch(wrapped, np.ones(8 * 64, np.float32), np.ones(8 * 8192, np.float32))


@asc.jit
def meeting(x, y):
    """Core 0 arrives late."""
    if asc.get_block_idx() == 0:
        asc.scalar_cycles(5000)
    asc.sync_all()  # meet


@asc.jit
def stuck(x, y):
    a = asc.LocalTensor(f32, asc.TPosition.VECIN, 0, 64)
    asc.data_copy(a, tensors(x, y)[0], 64)
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)  # never set
    asc.abs(a, a, 64)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def nothing(x, y):
    pass


def run_plain(kernel, *arguments, **options):
    try:
        return sim.launch(kernel, np.ones(64, np.float32), np.zeros(64, np.float32), *arguments, **options)
    except sim.KernelError as error:
        return error.run
