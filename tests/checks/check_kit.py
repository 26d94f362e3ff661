"""Shorthand for small kernels, and for reading their findings."""

import linecache
import warnings

import numpy as np

import aicore_sim as sim
from aicore_sim import asc


def ub(address, count=0, dtype=asc.float32):
    return asc.LocalTensor(dtype, asc.TPosition.VECCALC, address, count)


def gm(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def sync(event, event_id=0):
    asc.set_flag(asc.HardEvent[event], event_id)
    asc.wait_flag(asc.HardEvent[event], event_id)


def barrier(pipe):
    asc.pipe_barrier(asc.PipeID[f"PIPE_{pipe}"])


def clean_cache(tensor):
    asc.data_cache_clean_and_invalid(asc.CacheLine.ENTIRE_DATA_CACHE, tensor)


def copy_bytes(dst, src, length, rows=1, gaps=(0, 0), pad=None):
    asc.data_copy_pad(dst, src, asc.DataCopyExtParams(rows, length, *gaps), pad)


def ramp(count, dtype=np.float32):
    return np.arange(1, count + 1).astype(dtype)


def zeros(count, dtype=np.float32):
    return np.zeros(count, dtype)


def launch(kernel, *args, **options):
    """The run, whether or not the kernel could finish."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sim.KernelWarning)
        try:
            return sim.launch(kernel, *args, **options)
        except sim.KernelError as error:
            return error.run


def only(run, code):
    assert [finding.code for finding in run.findings] == [code], "\n".join(map(str, run.findings))
    return run.findings[0]


def marks(finding):
    """The comment at the end of each source line that the finding names."""
    return [linecache.getline(*location).partition("# ")[2].strip() for location in finding.locations]
