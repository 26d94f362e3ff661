import concurrent.futures
import linecache

import pytest

import aicore_sim as sim
from aicore_sim import asc


@asc.jit
def spins():
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    left = 3 * asc.get_block_idx()
    while left != 0:  # endless
        left -= 2  # endless


@pytest.mark.parametrize("in_thread", [False, True])
def test_a_kernel_that_issues_nothing_is_stopped_at_its_line(monkeypatch, in_thread):
    monkeypatch.setenv("AICORE_SIM_HANG_SECONDS", "0.2")
    with (
        pytest.raises(sim.KernelError, match="core 1 was here") as stopped,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        pool.submit(sim.launch, spins, cores=2).result() if in_thread else sim.launch(spins, cores=2)
    (finding,) = stopped.value.run.errors
    assert finding.code == "deadlock" and "# endless" in linecache.getline(*finding.locations[0])


def test_a_long_kernel_that_keeps_issuing_goes_on(monkeypatch):
    monkeypatch.setenv("AICORE_SIM_HANG_SECONDS", "0.1")

    @asc.jit
    def busy():
        for _ in range(100_000):
            asc.pipe_barrier(asc.PipeID.PIPE_V)

    assert sim.launch(busy).instructions == 100_000
