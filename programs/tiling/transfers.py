"""Copies between global memory and the unified buffer, and the queues that double-buffer them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from aicore_sim import asc
from aicore_sim.chips import Chip
from aicore_sim.library.steps.units import BLOCK_BYTES, ceil_div, round_up, runs
from aicore_sim.programs.tiling.banks import ROW_BYTES, next_layer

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
    params: asc.DataCopyExtParams
    padding: int  # elements


@lru_cache(maxsize=256)
def _copies(run: int, width: int, first: Steps, second: Steps, item_bytes: int, loads: bool) -> list[_Copy]:
    """The fewest DataCopyPad calls that move a box: merge what is contiguous, and burst along the longer direction."""
    directions = []
    for steps in sorted((first, second), key=lambda steps: steps.ub):
        if steps.gm == steps.ub == run == width:
            run = width = run * steps.times
        elif steps.times > 1:
            directions.append(steps)
    bursts, calls, *_ = *sorted(directions, reverse=True), Steps(), Steps()
    padding = min(width - run, BLOCK_BYTES // item_bytes) if loads else 0
    gm_gap = ub_gap = 0
    if bursts.times > 1:
        gm_gap = (bursts.gm - run) * item_bytes
        ub_gap = bursts.ub * item_bytes // BLOCK_BYTES - ceil_div((run + padding) * item_bytes, BLOCK_BYTES)
    gaps = (gm_gap, ub_gap) if loads else (ub_gap, gm_gap)
    return [
        _Copy(
            call * calls.gm + start * bursts.gm,
            call * calls.ub + start * bursts.ub,
            asc.DataCopyExtParams(count, run * item_bytes, *gaps, 0),
            padding,
        )
        for call in range(calls.times)
        for start, count in runs(bursts.times, MAX_BURSTS)
    ]


def load(dst: asc.LocalTensor, src: asc.GlobalTensor, boxes: Iterable[Box], padding_value: float = 0) -> None:
    for box in boxes:
        for copy in _copies(*box[2:], dst.dtype.sizeof(), True):
            padding = asc.DataCopyPadExtParams(dst.dtype, True, 0, copy.padding, padding_value if copy.padding else 0)
            asc.data_copy_pad(dst[box.ub + copy.ub], src[box.gm + copy.gm], copy.params, padding)


def store(dst: asc.GlobalTensor, src: asc.LocalTensor, boxes: Iterable[Box]) -> None:
    for box in boxes:
        for copy in _copies(*box[2:], src.dtype.sizeof(), False):
            asc.data_copy_pad(dst[box.gm + copy.gm], src[box.ub + copy.ub], copy.params)


def global_tensor(address: asc.GlobalAddress) -> asc.GlobalTensor:
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def my_share(jobs: int) -> range:
    """The running core's part of `jobs` equal jobs."""
    core, cores = int(asc.get_block_idx()), int(asc.get_block_num())
    return range(ceil_div(core * jobs, cores), ceil_div((core + 1) * jobs, cores))


class Layout(NamedTuple):
    """The bytes of one input buffer, of one output buffer, of the temporary tile, and of the smaller scratch."""

    input: int
    output: int
    temporary: int
    scratch: int = 0
    in_place: bool = False  # each result takes the place of its input

    def queued(self, buffers: int) -> int:
        if self.in_place:  # one buffer more, for the tile that is being stored
            return (buffers + 1) * round_up(max(self.input, self.output), ROW_BYTES)
        return buffers * (round_up(self.input, ROW_BYTES) + round_up(self.output, ROW_BYTES))

    def total(self, buffers: int) -> int:
        return self.queued(buffers) + round_up(self.scratch, ROW_BYTES) + round_up(max(1, self.temporary), BLOCK_BYTES)

    def apart(self, buffers: int, chip: Chip) -> tuple[int, int] | None:
        """Addresses at which the temporary tile and the scratch share no bank with what is read beside them."""
        queued, top, scratch = self.queued(buffers), chip.ub_size - chip.ub_reserved, round_up(self.scratch, ROW_BYTES)
        temporary = next_layer(chip, queued)
        after = next_layer(chip, round_up(temporary + self.temporary, ROW_BYTES))
        if after + max(scratch, BLOCK_BYTES) <= top:
            return temporary, after
        return (temporary, queued) if queued + scratch <= temporary < top - self.temporary else None

    def crowded(self, buffers: int, chip: Chip) -> bool:
        """Whether there is a temporary tile, and no room to keep it apart."""
        return self.temporary > 0 and self.apart(buffers, chip) is None


class _Ring:
    """Buffers that take turns. Each has an event id, on which the pipe that drains it tells the one that fills it."""

    def __init__(self, position: asc.TPosition, start: int, size: int, buffers: int, drained: asc.HardEvent) -> None:
        self._buffers = [asc.LocalTensor(asc.uint8, position, start + slot * size, size) for slot in range(buffers)]
        self._drained, self._taken, self._returned, self._awaited = drained, 0, 0, 0
        self._typed: dict[tuple[int, asc.DataType], asc.LocalTensor] = {}

    def take(self, dtype: asc.DataType) -> tuple[int, asc.LocalTensor]:
        """The next buffer's event id, and that buffer once it is free."""
        slot = self._taken % len(self._buffers)
        if self._taken >= len(self._buffers):
            self._await()
        self._taken += 1
        if (slot, dtype) not in self._typed:
            self._typed[slot, dtype] = self._buffers[slot].reinterpret_cast(dtype)
        return slot, self._typed[slot, dtype]

    @property
    def oldest(self) -> int:
        return self._returned % len(self._buffers)

    def give_back(self) -> None:
        asc.set_flag(self._drained, self.oldest)
        self._returned += 1

    def close(self) -> None:
        while self._awaited < self._returned:
            self._await()

    def _await(self) -> None:
        asc.wait_flag(self._drained, self._awaited % len(self._buffers))
        self._awaited += 1


class Queues:
    """A core's input buffers, output buffers, temporary tile and scratch. Call `close` at the end.

    They lie at fixed addresses, because setting up a TPipe would be a third of a short launch on arch 2201.
    """

    def __init__(self, layout: Layout, buffers: int) -> None:
        asc.init_soc_state()
        self._ahead, self._in_place, queued = buffers > 1, layout.in_place, layout.queued(buffers)
        if layout.in_place:
            size, drained = queued // (buffers + 1), asc.HardEvent.MTE3_MTE2
            self._inputs = self._outputs = _Ring(asc.TPosition.VECIN, 0, size, buffers + 1, drained)
        else:
            loaded, stored = round_up(layout.input, ROW_BYTES), round_up(layout.output, ROW_BYTES)
            self._inputs = _Ring(asc.TPosition.VECIN, 0, loaded, buffers, asc.HardEvent.V_MTE2)
            self._outputs = _Ring(asc.TPosition.VECOUT, buffers * loaded, stored, buffers, asc.HardEvent.MTE3_V)
        packed = queued + round_up(layout.scratch, ROW_BYTES), queued
        temporary, scratch = layout.apart(buffers, asc.get_chip()) or packed
        end = round_up(max(temporary + max(1, layout.temporary), scratch + max(1, layout.scratch)), BLOCK_BYTES)
        space = asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, queued, end - queued)
        self.temporary, self.scratch = space[temporary - queued :], space[scratch - queued :]

    def fetch(self, src: asc.GlobalTensor, boxes: Iterable[Box], padding_value: float = 0) -> asc.LocalTensor:
        return next(self.stream(src, [boxes], padding_value))

    def stream(
        self, src: asc.GlobalTensor, tiles: Iterable[Iterable[Box]], padding_value: float = 0
    ) -> Iterator[asc.LocalTensor]:
        """Each tile in turn, to be released before the next. With a second buffer, the next is already on its way."""
        arriving = []
        for boxes in tiles:
            event, tile = self._inputs.take(src.dtype)
            load(tile, src, boxes, padding_value)
            asc.set_flag(asc.HardEvent.MTE2_V, event)
            arriving.append(tile)
            if len(arriving) > self._ahead:
                yield self._arrived(arriving.pop(0))
        yield from map(self._arrived, arriving)

    def _arrived(self, tile: asc.LocalTensor) -> asc.LocalTensor:
        asc.wait_flag(asc.HardEvent.MTE2_V, self._inputs.oldest)
        self._latest = tile
        return tile

    def release(self) -> None:
        """Let the latest tile's buffer be filled again."""
        if not self._in_place:
            self._inputs.give_back()

    def output(self, dtype: asc.DataType) -> asc.LocalTensor:
        """In place, this is the latest tile's own buffer, which is filled again once it has been sent."""
        return self._latest if self._in_place else self._outputs.take(dtype)[1]

    def send(self, output: asc.LocalTensor, *parts: tuple[asc.GlobalTensor, Iterable[Box]]) -> None:
        asc.set_flag(asc.HardEvent.V_MTE3, self._outputs.oldest)
        asc.wait_flag(asc.HardEvent.V_MTE3, self._outputs.oldest)
        for dst, boxes in parts:
            store(dst, output, boxes)
        self._outputs.give_back()

    def close(self) -> None:
        """Leave no flag set for the next kernel."""
        self._inputs.close()
        self._outputs.close()
