"""Tiling for element-wise operators, which see a tensor as one run of elements."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from aicore_sim import asc
from aicore_sim.library.steps.units import ceil_div, round_up
from aicore_sim.programs.tiling.arguments import Target
from aicore_sim.programs.tiling.capacity import fewest, largest_tile, level, preferred_tile, useful_cores
from aicore_sim.programs.tiling.transfers import Box, Layout, Queues, global_tensor, my_share

_LINE_BYTES = 512  # copies are fastest from these boundaries

Routine = Callable[[asc.LocalTensor, asc.LocalTensor, Queues, int], None]


@dataclass(frozen=True)
class FlatTiling:
    size: int
    tile: int
    layout: Layout
    buffers: int
    cores: int

    @classmethod
    def plan(
        cls, target: Target, size: int, item_bytes: int, layout: Callable[[int], Layout], cycles_each: float
    ) -> "FlatTiling":
        """`layout` gives the buffers that a tile of that size needs, and `cycles_each` an element's rough cost."""
        largest = largest_tile(target, lambda tile: layout(tile).total(target.buffers), item_bytes)
        tile, cores = target.tile, useful_cores(target, size * cycles_each)
        if tile is None:
            line = _LINE_BYTES // item_bytes
            most = min(round_up(preferred_tile(size, cores), line), largest // line * line or largest)
            while most > line and not layout(most).apart(target.buffers, target.chip):
                most -= line
            tile = min(most, round_up(level(size, most, cores), line))
        tile = min(tile, largest)
        return cls(size, tile, layout(tile), target.buffers, fewest(ceil_div(size, tile), cores))

    @property
    def jobs(self) -> int:
        return ceil_div(self.size, self.tile)

    def my_tiles(self) -> Iterator[Box]:
        for job in my_share(self.jobs):
            count = min(self.tile, self.size - job * self.tile)
            yield Box(job * self.tile, 0, count, count)


def map_tiles(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: FlatTiling, routine: Routine) -> None:
    """y = routine(x) over the running core's tiles. The routine takes (dst, src, queues, count)."""
    if not my_share(tiling.jobs):
        return
    x_global, y_global = global_tensor(x), global_tensor(y)
    queues = Queues(tiling.layout, tiling.buffers)
    boxes = list(tiling.my_tiles())
    for box, src in zip(boxes, queues.stream(x_global, ([box] for box in boxes)), strict=True):
        dst = queues.output(y_global.dtype)
        routine(dst, src, queues, box.run)
        queues.release()
        queues.send(dst, (y_global, [box]))
    queues.close()
