"""Run jobs here, in local processes or on a Dask cluster, giving each result as it arrives."""

from __future__ import annotations

import concurrent.futures
import os
import signal
import threading
import time
from collections.abc import Generator
from typing import Any

from aicore_sim.sweep.jobs import Job, Outcome, failed, timed_out

Results = Generator[tuple[int, Outcome], None, None]  # with each job's number
_CRASHED = failed("its worker process died, perhaps for lack of memory")
_GRACE_SECONDS = 10  # for a worker to start, and to stop a job that is out of time
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60


def in_this_process(jobs: dict[int, Job]) -> Results:
    for number, job in jobs.items():
        yield number, job()


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and ends its workers

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def in_processes(jobs: dict[int, Job], workers: int) -> Results:
    """Each worker is a pool of one, so that a crash costs only the job that caused it."""
    import loky

    def new_pool() -> Any:
        # One job already fills one core, so NumPy's own threads would only fight over them.
        threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        return loky.ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(),), env=threads)

    waiting, pools = list(reversed(jobs)), [new_pool() for _ in range(min(workers, len(jobs)))]
    idle, retried = list(range(len(pools))), set()
    running: dict[concurrent.futures.Future[Any], tuple[int, int, float]] = {}  # job, pool and deadline
    try:
        while waiting or running:
            while waiting and idle:
                number, place = waiting.pop(), idle.pop()
                deadline = time.monotonic() + jobs[number].timeout + _GRACE_SECONDS
                running[pools[place].submit(jobs[number].for_a_worker())] = number, place, deadline
            concurrent.futures.wait(running, 1, concurrent.futures.FIRST_COMPLETED)
            for future, (number, place, deadline) in list(running.items()):
                done = future.done()
                if not done and time.monotonic() < deadline:
                    continue
                del running[future]
                idle.append(place)
                if done and not isinstance(future.exception(), concurrent.futures.BrokenExecutor):
                    yield number, future.result()
                    continue
                pools[place].shutdown(kill_workers=True)
                pools[place] = new_pool()
                if not done:  # it is inside a call that no exception interrupts
                    yield number, timed_out(jobs[number].timeout)
                elif number in retried:
                    yield number, _CRASHED
                else:  # something else may have killed the worker
                    retried.add(number)
                    waiting.append(number)
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=True)


def on_cluster(jobs: dict[int, Job], address: str) -> Results:
    """Dask runs a dead worker's jobs again on the others."""
    try:
        import distributed
    except ImportError:
        raise ValueError(
            "a scheduler needs Dask: install aicore-sim with its extra, as in pip install '.[cluster]'"
        ) from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise ValueError(
                f"the scheduler at {address} has no workers; start some with `dask worker {address}`"
            ) from None
        numbers = dict(
            zip(client.map(_call, [job.for_a_worker() for job in jobs.values()], pure=False), jobs, strict=True)
        )
        for future in dask.as_completed(numbers, loop=client.loop):
            try:
                yield numbers[future], future.result()
            except dask.KilledWorker:
                yield numbers[future], _CRASHED
            except concurrent.futures.CancelledError:
                raise ValueError(f"lost the scheduler at {address}; run the sweep again to resume it") from None


_ONE_AT_A_TIME = threading.Lock()


def _call(job: Job) -> Any:
    with _ONE_AT_A_TIME:  # a job borrows process-wide state, such as sys.stdout, and holds the GIL anyway
        return job()
