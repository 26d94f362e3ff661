"""What a TPipe gives back when it is reset or destroyed."""

import pytest
from core_kit import codes, launch

from aicore_sim import asc


@pytest.mark.parametrize("end", [asc.TPipe.reset, asc.TPipe.destroy])
def test_memory_and_event_ids_are_free_again(end):
    seen = []

    def body():
        pipe = asc.TPipe()
        for size in (1024, 180 * 1024, 1024):
            pipe.init()
            pipe.init_buffer(asc.TBuf(), size)
            seen.append((pipe.alloc_event_id(asc.HardEvent.MTE2_V), asc.pop_stack_buffer(asc.uint8).get_size()))
            end(pipe)

    launch(body)
    assert seen == [(0, 191 * 1024 - 64), (0, 12 * 1024 - 64), (0, 191 * 1024 - 64)]


def test_freeing_an_empty_buffer_leaves_its_neighbour_in_use():
    def body():
        pipe, empty, full = asc.TPipe(), asc.TQue(), asc.TQue()
        pipe.init_buffer(empty, 1, 0)
        pipe.init_buffer(full, 1, 256)
        tensor = full.alloc_tensor(asc.float32)
        empty.free_tensor(empty.alloc_tensor(asc.float32))
        asc.duplicate(tensor, 0.0, 64)
        full.free_tensor(tensor)

    assert codes(launch(body)) == []
