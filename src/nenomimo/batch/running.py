"""Hand the jobs to Dask: to its process pool on this machine, or to a cluster."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
from dask.callbacks import Callback
from dask.system import CPU_COUNT

from nenomimo.batch.jobs import Job, Recipe
from nenomimo.batch.receipts import Receipt
from nenomimo.core.errors import InputError
from nenomimo.startup import spare_the_collector

Done = Callable[[Job, Receipt], object]
_DIED = "Its worker died, most likely for lack of memory."
_MOST_ON_WINDOWS = 61  # processes that its pool can wait for
_LIBRARY_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def _work(job: Job, recipe: Recipe) -> Receipt:
    from nenomimo.batch.process import process

    return process(job, recipe)


def _tasks(jobs: Sequence[Job], recipe: Recipe) -> dict[Any, Job]:
    return {
        dask.delayed(partial(_work, job, recipe), name="scan", pure=False)(): job for job in jobs
    }


def run_here(jobs: Sequence[Job], recipe: Recipe, done: Done, workers: int | None = None) -> None:
    """One process and one thread for each core."""
    tasks = _tasks(jobs, recipe)
    waiting, started = {task.key: job for task, job in tasks.items()}, set()
    watch = Callback(
        pretask=lambda key, *_: started.add(key),
        posttask=lambda key, receipt, *_: done(waiting.pop(key), receipt),
    )
    count = min(workers or CPU_COUNT, len(jobs))
    if sys.platform == "win32":
        count = min(count, _MOST_ON_WINDOWS)
    try:
        with watch, _single_threaded():
            dask.compute(
                *tasks,
                scheduler="processes",
                num_workers=count,
                chunksize=1,
                initializer=_start_worker,
            )
    except BrokenProcessPool:
        # One death takes the pool with it. Those that were under way get a pool each.
        for job in [waiting.pop(key) for key in started & waiting.keys()]:
            if len(jobs) == 1:
                done(job, Receipt(str(job.scan), job.labels, _DIED))
            else:
                run_here([job], recipe, done)
        if waiting:
            run_here([*waiting.values()], recipe, done, workers)


def run_on_cluster(jobs: Sequence[Job], recipe: Recipe, done: Done, address: str) -> None:
    """The workers need this package, and the same files at the same paths."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError(
            "--scheduler needs dask.distributed: install the [cluster] extra."
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a scheduler at {address}: {error}") from None
    with client:
        tasks = _tasks(jobs, recipe)
        futures = dict(zip(client.compute([*tasks]), tasks.values(), strict=True))
        for future in as_completed(futures, loop=client.loop):
            job = futures[future]
            try:
                receipt = future.result()
            except Exception as error:
                reason = f"The cluster could not run it: {type(error).__name__}."
                receipt = Receipt(str(job.scan), job.labels, reason)
            done(job, receipt)


def _start_worker() -> None:
    """Let a worker end when the command is killed, which the pool itself would outlive."""
    spare_the_collector()

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _single_threaded() -> Iterator[None]:
    """New processes read these as they start."""
    unset = [name for name in _LIBRARY_THREADS if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "1"))
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]
