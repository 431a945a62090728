"""Sharing work among threads, in blocks short enough that Ctrl-C is answered at once."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, cached_property
from math import ceil
from numbers import Integral
from threading import Lock, Thread, get_ident

lazy import numpy as np
lazy from threadpoolctl import ThreadpoolController

from geoknn.errors import GeoKNNError, Option

QUICK_ROWS = 1 << 17
"""Simple work on fewer rows is done before another thread has started."""

_BLOCK_SECONDS = 0.02  # long enough to hide a block's overhead, and too short for anyone to notice
_PATIENCE_SECONDS = 0.3  # how long a failing job waits for its other threads
_MOST_THREADS = 512  # each holds working memory, and no machine gains from more
_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Set the threads of the work started inside, though never to more than an outer block did.

    As in scikit-learn, -1 is every core, -2 all but one, and None one.
    """
    if n_jobs == 0 or not (n_jobs is None or isinstance(n_jobs, (int, Integral))):
        message = "{} cannot be {!r}. Give a number of threads, or -1 for every core."
        raise GeoKNNError(message, Option("n_jobs"), n_jobs)
    n_jobs = n_jobs or 1
    wanted = n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)
    with _threads.set(min(wanted, _threads.get() or _MOST_THREADS)):
        yield


class _OneBlasThread:
    """Keeps NumPy's matrix routines on the calling thread, while any block of this is open.

    Their own threads spin after each call, on the very cores that `in_blocks` then needs. On a
    busy machine that makes a fit many times slower.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._users = 0
        self._limits = ExitStack()

    @cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limits.enter_context(self._controller.limit(limits=1))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.close()


one_blas_thread = _OneBlasThread()


def each_on_a_thread[Argument, Result](
    function: Callable[[Argument], Result], arguments: Sequence[Argument]
) -> list[Result]:
    """The function's result for each argument, with the threads shared out among the calls."""
    results = {}
    share = max(thread_count() // len(arguments), 1)

    def work(block: slice) -> None:
        with using_threads(share):
            for at in range(block.start, block.stop):
                results[at] = function(arguments[at])

    in_blocks(work, len(arguments), first_block=1, largest_block=1)
    return [results[at] for at in range(len(arguments))]


def once_a_thread[Result](make: Callable[..., Result]) -> Callable[..., Result]:
    """`make`, except that each thread gets back what it made before from the same arguments."""
    made = cache(lambda _, *arguments: make(*arguments))
    return lambda *arguments: made(get_ident(), *arguments)


def thread_count() -> int:
    """The threads that work started here may use."""
    return _threads.get() or _cores()


@cache
def _cores() -> int:
    return os.process_cpu_count() or 1


def in_blocks(
    work: Callable[[slice], object], size: int, first_block: int = 256, largest_block: int = 1 << 62
) -> None:
    """Call `work` on slices that cover ``range(size)``, from several threads if there is enough.

    Blocks grow from `first_block` while they are quick, so cheap work has little overhead and
    costly work stays evenly shared. Threads last for one call, which keeps forking safe.
    """
    if 0 < size <= first_block:
        work(slice(0, size))
        return
    threads = min(thread_count(), ceil(size / first_block))
    taken = 0
    lock = Lock()

    def take_blocks() -> None:
        nonlocal taken
        step = first_block
        try:
            while True:
                with lock:
                    fair_share = ceil((size - taken) / (threads * first_block)) * first_block
                    block = slice(taken, min(taken + min(step, fair_share), size))
                    taken = block.stop
                if block.start >= size:
                    return
                began = time.perf_counter()
                work(block)
                quick = time.perf_counter() - began < _BLOCK_SECONDS
                step = min(step * 4, largest_block) if quick else max(step // 2, first_block)
        finally:
            with lock:
                taken = size  # after a failure, this stops the other threads

    if threads:
        _on_threads(take_blocks, threads)


def take_rows(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``array[rows]``, on several threads, since fetching from all over a large array is slow."""
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)

    def take(some: slice) -> None:
        array.take(rows[some], axis=0, out=taken[some], mode="clip")  # which is unbuffered

    in_blocks(take, len(rows), first_block=QUICK_ROWS)
    return taken


def sort_on_threads(values: np.ndarray) -> None:
    """Sort a one-dimensional array in place."""
    if len(values) < 2 * QUICK_ROWS or thread_count() == 1:
        values.sort()
        return
    middle = len(values) // 2
    values.partition(middle)
    each_on_a_thread(sort_on_threads, [values[:middle], values[middle:]])


def _on_threads(task: Callable[[], None], threads: int) -> None:
    """Run `task` here and on further threads, and raise what any of them raised."""
    failures: list[BaseException] = []

    def help_out() -> None:
        try:
            task()
        except BaseException as failure:
            failures.append(failure)

    helpers = [
        Thread(target=help_out, daemon=True, context=copy_context()) for _ in range(threads - 1)
    ]
    for helper in helpers:
        helper.start()
    # An interrupt can leave a lock held that a helper needs, so then the wait is short.
    patience: float | None = _PATIENCE_SECONDS
    try:
        task()
        patience = None
    finally:
        for helper in helpers:
            helper.join(patience)
    if failures:
        raise failures[0]
