import functools

import numpy as np
import planted_kernels as kernels
import pytest

import aicore_sim as sim
from aicore_sim import programs

# One run of every sort that an analysis must cope with.
_RUNS = {
    "queues": lambda: kernels.run_tiled(kernels.strided(8), tiles=3, first_extra=2, cores=3, buffers=1),
    "scalar read": lambda: kernels.run_tiled(kernels.scaled_by_result, tile=256, tiles=6, barrier=True),
    "scalar work": lambda: kernels.run_tiled(kernels.thinking(3000), tile=256, tiles=4),
    "registers": lambda: kernels.run_tiled(kernels.chain, tile=512, tiles=3, chip="950pr"),
    "full queue": lambda: kernels.run_tiled(kernels.short_calls(64), tiles=2),
    "cross-core": lambda: kernels.run_plain(kernels.meeting, cores=3),
    "waves": lambda: kernels.run_tiled(tile=64, tiles=1, cores=50),
    "deadlock": lambda: kernels.run_plain(kernels.stuck, cores=2),
    "empty": lambda: kernels.run_plain(kernels.nothing, cores=2),
    "aicpu": lambda: programs.argmax(np.arange(64, dtype=np.float64).reshape(8, 8), 1),
}


@functools.cache
def _made(name) -> sim.Run:
    return _RUNS[name]()


@pytest.fixture
def example():
    """Gives a run by its name in the table above. Runs are shared, so a test must not change one."""
    return _made


@pytest.fixture(params=_RUNS)
def any_run(request):
    return _made(request.param)
