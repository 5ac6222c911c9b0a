"""Long work as generators of progress, and the thread pool that kernels run on."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple

import numba
from threadpoolctl import ThreadpoolController

_HEARTBEAT = 0.1  # seconds between reports
_alone = ContextVar("alone", default=False)


class Progress(NamedTuple):
    """What is being done, and the share of that stage which is finished."""

    stage: str
    fraction: float = 0.0


type Steps[T] = Generator[Progress, None, T]


def run_to_end[T](steps: Steps[T], report: Callable[[Progress], object] = lambda _: None) -> T:
    """Run a generator to its end and return its result."""
    while True:
        try:
            progress = next(steps)
        except StopIteration as done:
            return done.value
        report(progress)


@cache
def _pool(purpose: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, f"nenomimo-{purpose}")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pools but not their threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def alone() -> Iterator[None]:
    """Keep this thread's work on this thread, where a scheduler has given it one core."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


class _SerialBlas:
    """The limit holds for the whole process, so the last thread to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._inside, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


_libraries, _serial_blas = cache(ThreadpoolController), _SerialBlas()


def serial_blas() -> AbstractContextManager[None]:
    """BLAS's own threads would spin against ours, and their number would change the sums."""
    return _serial_blas


def with_serial_blas[T](steps: Steps[T]) -> Steps[T]:
    """The same for each step of some work, but not between them, where it may be left for good."""
    with closing(steps):
        while True:
            try:
                with serial_blas():
                    progress = next(steps)
            except StopIteration as done:
                return done.value
            yield progress


def parallel_map[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map a short task over threads, in order. The task must not call `parallel_map` itself."""
    work = list(items)
    if len(work) == 1 or _alone.get():
        return [*map(function, work)]
    return list(_pool("chunks").map(function, work))


def meanwhile[T](work: Callable[[], T]) -> Callable[[], T]:
    """Start some work on another thread. Calling what this returns waits for its result."""
    return cache(work) if _alone.get() else _pool("jobs").submit(work).result


def chunk_slices(length: int, size: int) -> list[slice]:
    """Cut a range into fixed pieces, so that no sum depends on the number of threads."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def run_concurrently[T](stage: str, jobs: Sequence[Generator[float, None, T]]) -> Steps[list[T]]:
    """Run jobs that yield their finished share side by side. Closing this stops them all."""
    shares = [0.0] * len(jobs)
    closed = threading.Event()

    def run(index: int) -> T:
        try:
            while not closed.is_set():
                shares[index] = next(jobs[index])
        except StopIteration as done:
            shares[index] = 1.0
            return done.value
        raise GeneratorExit

    if _alone.get():
        return [*map(run, range(len(jobs)))]
    futures = [_pool("jobs").submit(run, index) for index in range(len(jobs))]
    try:
        yield Progress(stage)
        while wait(futures, _HEARTBEAT).not_done:
            yield Progress(stage, sum(shares) / len(jobs))
        return [future.result() for future in futures]
    finally:
        closed.set()
