"""Copies between global memory and the unified buffer, and the queues that double-buffer them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from aicore_sim import asc
from aicore_sim.library.steps.units import BLOCK_BYTES, ceil_div, round_up, runs

MAX_BURSTS = 4095


class Steps(NamedTuple):
    """A run repeated at starts `gm` elements apart in global memory and `ub` apart in the unified buffer."""

    times: int = 1
    gm: int = 0
    ub: int = 0


class Box(NamedTuple):
    """Runs of `run` contiguous elements, repeated in up to two directions. A load pads each run to `width`."""

    gm: int
    ub: int
    run: int
    width: int
    first: Steps = Steps()
    second: Steps = Steps()


class _Copy(NamedTuple):
    gm: int
    ub: int
    bursts: int
    burst_bytes: int
    gm_gap: int  # bytes
    ub_gap: int  # blocks
    padding: int  # elements


@lru_cache(maxsize=256)
def _copies(run: int, width: int, first: Steps, second: Steps, item_bytes: int, padded: bool) -> list[_Copy]:
    """The fewest DataCopyPad calls that move a box: merge what is contiguous, and burst along the longer direction."""
    directions = []
    for steps in sorted((first, second), key=lambda steps: steps.ub):
        if steps.gm == steps.ub == run == width:
            run = width = run * steps.times
        elif steps.times > 1:
            directions.append(steps)
    bursts, calls, *_ = *sorted(directions, reverse=True), Steps(), Steps()
    padding = min(width - run, BLOCK_BYTES // item_bytes) if padded else 0
    gm_gap = ub_gap = 0
    if bursts.times > 1:
        gm_gap = (bursts.gm - run) * item_bytes
        ub_gap = bursts.ub * item_bytes // BLOCK_BYTES - ceil_div((run + padding) * item_bytes, BLOCK_BYTES)
    return [
        _Copy(
            call * calls.gm + start * bursts.gm,
            call * calls.ub + start * bursts.ub,
            count,
            run * item_bytes,
            gm_gap,
            ub_gap,
            padding,
        )
        for call in range(calls.times)
        for start, count in runs(bursts.times, MAX_BURSTS)
    ]


def load(dst: asc.LocalTensor, src: asc.GlobalTensor, boxes: Iterable[Box], padding_value: float = 0) -> None:
    for box in boxes:
        for copy in _copies(*box[2:], dst.dtype.sizeof(), True):
            params = asc.DataCopyExtParams(copy.bursts, copy.burst_bytes, copy.gm_gap, copy.ub_gap, 0)
            padding = asc.DataCopyPadExtParams(dst.dtype, True, 0, copy.padding, padding_value if copy.padding else 0)
            asc.data_copy_pad(dst[box.ub + copy.ub :], src[box.gm + copy.gm :], params, padding)


def store(dst: asc.GlobalTensor, src: asc.LocalTensor, boxes: Iterable[Box]) -> None:
    for box in boxes:
        for copy in _copies(*box[2:], src.dtype.sizeof(), False):
            params = asc.DataCopyExtParams(copy.bursts, copy.burst_bytes, copy.ub_gap, copy.gm_gap, 0)
            asc.data_copy_pad(dst[box.gm + copy.gm :], src[box.ub + copy.ub :], params)


def global_tensor(address: asc.GlobalAddress) -> asc.GlobalTensor:
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def my_share(jobs: int) -> range:
    """The running core's part of `jobs` equal jobs."""
    core, cores = int(asc.get_block_idx()), int(asc.get_block_num())
    return range(ceil_div(core * jobs, cores), ceil_div((core + 1) * jobs, cores))


class Layout(NamedTuple):
    """The bytes of one input buffer, of one output buffer and of the temporary space."""

    input: int
    output: int
    temporary: int

    def total(self, buffers: int) -> int:
        queued = round_up(self.input, BLOCK_BYTES) + round_up(self.output, BLOCK_BYTES)
        return buffers * queued + round_up(max(1, self.temporary), BLOCK_BYTES)


class Queues:
    """A core's input queue, output queue and temporary space.

    The scalar unit runs ahead of the pipes, so with two buffers a plain fetch, compute, send loop overlaps all three.
    """

    def __init__(self, layout: Layout, buffers: int) -> None:
        self._pipe = asc.TPipe()
        self._inputs = asc.TQue(asc.TPosition.VECIN, 1)
        self._outputs = asc.TQue(asc.TPosition.VECOUT, 1)
        space = asc.TBuf(asc.TPosition.VECCALC)
        self._pipe.init_buffer(self._inputs, buffers, layout.input)
        self._pipe.init_buffer(self._outputs, buffers, layout.output)
        self._pipe.init_buffer(space, max(1, layout.temporary))
        self.temporary = space.get(asc.uint8)

    def fetch(self, src: asc.GlobalTensor, boxes: Iterable[Box], padding_value: float = 0) -> asc.LocalTensor:
        tile = self._inputs.alloc_tensor(src.dtype)
        load(tile, src, boxes, padding_value)
        self._inputs.enque(tile)
        return self._inputs.deque(src.dtype)

    def release(self, fetched: asc.LocalTensor) -> None:
        self._inputs.free_tensor(fetched)

    def output(self, dtype: asc.DataType) -> asc.LocalTensor:
        return self._outputs.alloc_tensor(dtype)

    def send(self, output: asc.LocalTensor, *parts: tuple[asc.GlobalTensor, Iterable[Box]]) -> None:
        self._outputs.enque(output)
        output = self._outputs.deque(output.dtype)
        for dst, boxes in parts:
            store(dst, output, boxes)
        self._outputs.free_tensor(output)
