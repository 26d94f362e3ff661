"""Calls that synchronise inside the vendor's library, and what the compiler adds around scalar accesses."""

import numpy as np
import pytest
from core_kit import CHIPS, codes, launch, local

from aicore_sim import analysis, asc

F32 = asc.float32
TENSOR_TENSOR = asc.SelMode.VSEL_TENSOR_TENSOR_MODE


def loaded(source, count):
    tensor = local(F32, 0, count)
    asc.data_copy_pad(tensor, source, asc.DataCopyExtParams(1, 4 * count))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    return tensor


@pytest.mark.parametrize(
    ("call", "count", "arguments", "expected", "races"),
    [
        (asc.reduce_max, 40, (40,), 39, False),
        (asc.reduce_max, 256, (256,), 255, False),
        (asc.reduce_min, 300, (300, True), 0, False),
        (asc.reduce_sum, 64, (64, 1, 8), 2016, False),
        (asc.reduce_sum, 256, (64, 4, 8), 32640, False),
        # These two leave their result on V.
        (asc.reduce_max, 64, (64, True), 63, True),
        (asc.reduce_sum, 65 * 64, (1, 65, 8), 64 * 2080, True),
    ],
)
def test_a_2201_reduction_that_ends_on_the_scalar_unit_needs_no_flag(call, count, arguments, expected, races):
    def body(x, y):
        result = local(F32, 32768, 8)
        call(result, loaded(x, count), local(F32, 36864, 256), *arguments)
        asc.data_copy_pad(y, result, asc.DataCopyExtParams(1, 4))

    y = np.zeros(1, np.float32)
    run = launch(body, np.arange(count, dtype=np.float32), y, auto_sync=False)
    assert codes(run) == ["race"] * races
    assert y[0] == expected


def test_a_ragged_2201_reduce_max_takes_two_more_passes():
    def passes(count):
        def body(x):
            asc.reduce_max(local(F32, 8192, 8), loaded(x, 256), local(F32, 4096, 64), count)

        return list(analysis.timeline(launch(body, np.ones(256, np.float32))).op).count("whole_reduce_max")

    assert (passes(256), passes(250)) == (2, 4)


def test_2201_select_brings_its_own_barriers():
    def body(x, y):
        values, bits, chosen = loaded(x, 64), local(asc.uint8, 1024, 32), local(F32, 2048, 64)
        asc.compare_scalar(bits, values, 0.0, asc.CMPMODE.GT, 64)
        asc.muls(chosen, values, -1.0, 64)
        asc.select(chosen, bits, values, chosen, TENSOR_TENSOR, 64)
        asc.adds(chosen, chosen, 1.0, 64)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(y, chosen, 64)

    x, y = np.arange(-32, 32, dtype=np.float32), np.zeros(64, np.float32)
    assert codes(launch(body, x, y, auto_sync=False)) == []
    assert np.array_equal(y, np.abs(x) + 1)


def _on_pipe(pipe, write, tensor, remote):
    if pipe == "MTE2":
        asc.data_copy(tensor, remote, 8)
    elif pipe == "MTE3":
        asc.data_copy(remote, tensor, 8)
    elif write:
        asc.duplicate(tensor, 2.0, 8)
    else:
        asc.abs(local(F32, 4096, 8), tensor, 8)


@pytest.mark.parametrize("chip", CHIPS.values())
@pytest.mark.parametrize("scalar_first", [False, True])
@pytest.mark.parametrize("scalar_writes", [False, True])
@pytest.mark.parametrize(("pipe", "write"), [("V", False), ("V", True), ("MTE2", True), ("MTE3", False)])
def test_auto_sync_orders_the_scalar_unit_with_every_pipe(chip, scalar_first, scalar_writes, pipe, write):
    def body(x):
        tensor = loaded(x, 8)
        steps = [
            lambda: _on_pipe(pipe, write, tensor, x),
            lambda: tensor.set_value(3, 1.0) if scalar_writes else tensor.get_value(3),
        ]
        for step in steps[:: -1 if scalar_first else 1]:
            step()

    x = np.ones(8, np.float32)
    assert codes(launch(body, x, chip=chip)) == []
    if not scalar_first:
        assert codes(launch(body, x, chip=chip, auto_sync=False)) == ["race"] * (write or scalar_writes)
