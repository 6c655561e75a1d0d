"""Shares independent pieces of work among the machine's cores, on threads, since NumPy lets go of Python's lock.

The pieces are cut without regard to the number of cores, and their results come in order. So the answer is the same on
any number of them.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice

from conjcheck.analytic.core.cpu_time import count_as_own

# Each thread holds a batch in memory, and Python's lock leaves little for more threads to gain.
_MOST_THREADS = 4

_most_threads: ContextVar[int] = ContextVar("most_threads", default=_MOST_THREADS)


def core_count() -> int:
    """The cores on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def on_one_core() -> Iterator[None]:
    """Keeps work in its own thread, as is best where other cases already use the other cores."""
    token = _most_threads.set(1)
    try:
        yield
    finally:
        _most_threads.reset(token)


def in_parallel[Piece, Result](
    function: Callable[[Piece], Result], pieces: Iterable[Piece], is_allowed: bool = True
) -> Iterator[Result]:
    """Yields the function's result for each piece. `pieces` is read in the caller's thread, a few pieces ahead."""
    pieces = iter(pieces)
    threads = min(_most_threads.get(), core_count()) if is_allowed else 1
    first_pieces = list(islice(pieces, min(threads, 2)))
    if len(first_pieces) < 2:
        yield from map(function, chain(first_pieces, pieces))
        return

    def timed(piece: Piece) -> tuple[Result, float]:
        start = time.thread_time()
        with on_one_core():
            return function(piece), time.thread_time() - start

    def result_of(future: Future[tuple[Result, float]]) -> Result:
        result, seconds = future.result()
        count_as_own(seconds)
        return result

    waiting: deque[Future[tuple[Result, float]]] = deque()
    executor = ThreadPoolExecutor(threads, thread_name_prefix="conjcheck-core")
    try:
        for piece in chain(first_pieces, pieces):
            waiting.append(executor.submit(copy_context().run, timed, piece))
            if len(waiting) > 2 * threads:
                yield result_of(waiting.popleft())
        while waiting:
            yield result_of(waiting.popleft())
    finally:
        executor.shutdown(cancel_futures=True)


def is_helper_thread() -> bool:
    """Whether this thread is doing one piece of another's work."""
    return threading.current_thread().name.startswith("conjcheck-core")
