"""Run a few calls on tensors that are already in the unified buffer."""

import warnings

import numpy as np
import pytest

import aicore_sim as sim
from aicore_sim import asc

CHIPS = {"2201": "910b1", "3510": "950pr"}


def global_tensor(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def local(dtype, address, size=0):
    return asc.LocalTensor(dtype, asc.TPosition.VECCALC, address, size)


def launch(body, *arrays, **options):
    """Launch a plain function that takes a GlobalTensor for each array. Errors stay in the run."""

    @asc.jit
    def kernel(a=None, b=None, c=None, d=None, e=None):
        body(*[global_tensor(each) for each in (a, b, c, d, e) if each is not None])

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sim.KernelWarning)
        return sim.launch(kernel, *arrays, **options)


def stops(body, *arrays, **options):
    with pytest.raises(sim.KernelError) as caught:
        launch(body, *arrays, **options)
    assert not caught.value.run.complete
    return caught.value.run.errors[-1]


def on_chip(body, *arrays, **options):
    """Load each array, call ``body`` with the local tensors, and store the first one back. Returns it and the run."""
    arrays = [np.array(each).ravel() for each in arrays]

    def kernel(*remote):
        allocator = asc.LocalMemAllocator()
        tensors = [allocator.alloc(asc.TPosition.VECCALC, each.dtype, each.size) for each in arrays]
        for tensor, source, array in zip(tensors, remote, arrays, strict=True):
            asc.data_copy_pad(tensor, source, asc.DataCopyExtParams(1, array.nbytes))
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        body(*tensors)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy_pad(remote[0], tensors[0], asc.DataCopyExtParams(1, arrays[0].nbytes))

    run = launch(kernel, *arrays, **options)
    return arrays[0], run


def codes(run):
    return [finding.code for finding in run.findings]
