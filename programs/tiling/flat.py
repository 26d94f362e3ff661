"""Tiling for element-wise operators, which see a tensor as one run of elements."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from aicore_sim import asc
from aicore_sim.library.steps.units import ceil_div, round_up
from aicore_sim.programs.tiling.arguments import Target
from aicore_sim.programs.tiling.capacity import largest_tile, level, preferred_tile
from aicore_sim.programs.tiling.transfers import Box, Layout, Queues, global_tensor, my_share

_LINE_BYTES = 512  # copies are fastest from these boundaries

Routine = Callable[[asc.LocalTensor, asc.LocalTensor, asc.LocalTensor, int], None]


@dataclass(frozen=True)
class FlatTiling:
    size: int
    tile: int
    layout: Layout
    buffers: int

    @classmethod
    def plan(cls, target: Target, size: int, item_bytes: int, layout: Callable[[int], Layout]) -> "FlatTiling":
        """`layout` gives the buffers that a tile of so many elements needs."""
        largest = largest_tile(target, lambda tile: layout(tile).total(target.buffers))
        tile = target.tile
        if tile is None:
            line = _LINE_BYTES // item_bytes
            most = min(round_up(preferred_tile(target, size), line), largest // line * line or largest)
            tile = min(most, round_up(level(size, most, target.most_cores), line))
        return cls(size, tile, layout(tile), target.buffers)

    @property
    def jobs(self) -> int:
        return ceil_div(self.size, self.tile)

    def my_tiles(self) -> Iterator[Box]:
        for job in my_share(self.jobs):
            count = min(self.tile, self.size - job * self.tile)
            yield Box(job * self.tile, 0, count, count)


def map_tiles(x: asc.GlobalAddress, y: asc.GlobalAddress, tiling: FlatTiling, routine: Routine) -> None:
    """y = routine(x) over the running core's tiles. The routine takes (dst, src, tmp, count)."""
    if not my_share(tiling.jobs):
        return
    x_global, y_global = global_tensor(x), global_tensor(y)
    queues = Queues(tiling.layout, tiling.buffers)
    for box in tiling.my_tiles():
        src = queues.fetch(x_global, [box])
        dst = queues.output(y_global.dtype)
        routine(dst, src, queues.temporary, box.run)
        queues.release(src)
        queues.send(dst, (y_global, [box]))
