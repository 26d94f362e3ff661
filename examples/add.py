"""z = x + y, double-buffered. Try `aicore-sim run examples/add.py`."""

import numpy as np

import aicore_sim as sim
from aicore_sim import asc


@asc.jit
def add(x, y, z, per_core, tile, buffers):
    first = asc.get_block_idx() * per_core
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first, per_core)
    y_gm.set_global_buffer(y + first, per_core)
    z_gm.set_global_buffer(z + first, per_core)

    pipe = asc.TPipe()
    x_queue, y_queue = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECIN, 1)
    z_queue = asc.TQue(asc.TPosition.VECOUT, 1)
    for queue in (x_queue, y_queue, z_queue):
        pipe.init_buffer(queue, buffers, tile * x.dtype.sizeof())

    for start in range(0, per_core, tile):
        count = min(tile, per_core - start)
        a, b = x_queue.alloc_tensor(x.dtype), y_queue.alloc_tensor(x.dtype)
        asc.data_copy(a, x_gm[start:], count)
        asc.data_copy(b, y_gm[start:], count)
        x_queue.enque(a)
        y_queue.enque(b)

        a, b, c = x_queue.deque(x.dtype), y_queue.deque(x.dtype), z_queue.alloc_tensor(x.dtype)
        asc.add(c, a, b, count)
        z_queue.enque(c)
        x_queue.free_tensor(a)
        y_queue.free_tensor(b)

        c = z_queue.deque(x.dtype)
        asc.data_copy(z_gm[start:], c, count)
        z_queue.free_tensor(c)


def check(length=1 << 20, cores=8, tile=4096, buffers=2):
    x, y = np.random.default_rng(0).random((2, length), np.float32)
    z = np.zeros_like(x)
    sim.launch(add, x, y, z, length // cores, tile, buffers, cores=cores)
    assert np.array_equal(z, x + y)


if __name__ == "__main__":
    check()
