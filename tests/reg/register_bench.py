"""Runs one register function on arrays placed in the unified buffer."""

import warnings

import numpy as np

import aicore_sim as sim
from aicore_sim import asc

reg = asc.reg


def nothing():
    pass


@asc.jit
def _staged(function, memory, layout, before):
    whole = asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, 0, 0)
    tensors = [asc.LocalTensor(dtype, asc.TPosition.VECCALC, start, count) for dtype, start, count in layout[:-1]]
    stored = asc.GlobalTensor()
    stored.set_global_buffer(memory)
    asc.data_copy(whole, stored, layout[-1])
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    before()
    function(*tensors)
    if before is not nothing:
        for bit in (48, 50, 53, 60):
            asc.reset_ctrl_spr(bit, bit)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(stored, whole, layout[-1])


def run_on(function, *arrays, before=nothing, **options):
    """Calls `function` with a local tensor for each array, and copies them back. Returns the run."""
    starts = np.cumsum([0, *(-(-array.nbytes // 32) * 32 for array in arrays)]).tolist()
    memory = np.zeros(starts[-1], np.uint8)
    for array, start in zip(arrays, starts, strict=False):
        memory[start : start + array.nbytes] = array.reshape(-1).view(np.uint8)
    layout = (*((array.dtype, start, array.size) for array, start in zip(arrays, starts, strict=False)), starts[-1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        run = sim.launch(_staged, function, memory, layout, before, **{"chip": "950pr", **options})
    for array, start in zip(arrays, starts, strict=False):
        array.reshape(-1).view(np.uint8)[:] = memory[start : start + array.nbytes]
    return run


def loaded(pointer):
    register = reg.RegTensor(pointer.dtype)
    reg.load_align(register, pointer)
    return register


def apply(instruction, out, *inputs, lanes=None, before=nothing):
    """`instruction(dst, *sources, mask)` on one register of each input; `out` is a dtype or the old destination."""
    result = out.copy() if isinstance(out, np.ndarray) else np.zeros(256 // np.dtype(out).itemsize, out)

    @reg.vf
    def function(dst, *sources):
        dtype = (sources or [dst])[0].dtype
        mask = reg.create_mask(dtype) if lanes is None else reg.update_mask(dtype, lanes)
        register = loaded(dst)
        instruction(register, *map(loaded, sources), mask)
        reg.store_align(dst, register, reg.create_mask(asc.uint8))

    run = run_on(function, result, *(array.copy() for array in inputs), before=before)
    assert [finding for finding in run.findings if finding.code != "overflow"] == []
    return result
