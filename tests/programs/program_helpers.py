"""What the operator tests share: a checked run, and a kernel that calls one tile routine."""

import numpy as np

import aicore_sim as sim
from aicore_sim import asc
from aicore_sim.programs.registry import OPERATORS
from aicore_sim.testing import assert_clean

CHIPS = ["910b1", "950pr"]
_LAUNCH_OPTIONS = {"chip", "cores", "tile", "buffers", "auto_sync"}


def checked_run(name, x, **arguments):
    """Run an operator, and hold it to its reference, to no findings, and to leaving x alone."""
    operator, before = OPERATORS[name], np.array(x)
    run = assert_clean(operator.run(x, **arguments))
    own = {key: value for key, value in arguments.items() if key not in _LAUNCH_OPTIONS}
    comparison = operator.check(x, run.outputs, **own)
    assert comparison.ok, comparison.message
    assert np.asarray(x).tobytes() == before.tobytes()
    return run


def launch_tile(routine, inputs, outputs, tmp_bytes=0, chip="910b1"):
    """Copy `inputs` in, call routine(*outputs, *inputs, tmp) on local tensors, and copy `outputs` back.

    Outputs are copied in first as well, so that elements which the routine leaves alone can be told apart.
    """
    arrays = [*outputs, *inputs]
    edges = np.cumsum([0, *(-(-array.nbytes // 32) * 32 for array in arrays)]).tolist()
    memory = np.zeros(edges[-1], np.uint8)
    for array, start in zip(arrays, edges, strict=False):
        memory[start : start + array.nbytes] = array.reshape(-1).view(np.uint8)

    def body(address):
        everything, pipe, tensors = asc.GlobalTensor(), asc.TPipe(), []
        everything.set_global_buffer(address)
        for array, start, stop in zip(arrays, edges, edges[1:], strict=False):
            buffer = asc.TBuf(asc.TPosition.VECCALC)
            pipe.init_buffer(buffer, stop - start)
            asc.data_copy(buffer.get(asc.uint8), everything[start:], stop - start)
            tensors.append(buffer.get(getattr(asc, array.dtype.name), array.size))
        space = asc.TBuf(asc.TPosition.VECCALC)
        if tmp_bytes:
            pipe.init_buffer(space, tmp_bytes)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        routine(*tensors, space.get(asc.uint8) if tmp_bytes else None)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        for tensor, start, stop in zip(tensors[: len(outputs)], edges, edges[1:], strict=False):
            asc.data_copy(everything[start:], tensor.reinterpret_cast(asc.uint8), stop - start)

    @asc.jit
    def kernel(address):
        body(address)

    run = sim.launch(kernel, memory, chip=chip, auto_sync=False)
    for array, start in zip(outputs, edges, strict=False):
        array.reshape(-1).view(np.uint8)[:] = memory[start : start + array.nbytes]
    return run


def vector_ops(run):
    """The names of the arithmetic instructions on the vector pipe, in order."""
    rows = sim.analysis.timeline(run)
    return [op for op in rows[rows["pipe"] == "V"].op if not any(word in op for word in ("flag", "barrier"))]
