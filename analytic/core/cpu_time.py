"""The CPU time of the present thread's work, including what a library does for it on threads of its own."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Delegated(threading.local):
    seconds = 0.0


_delegated = _Delegated()


def cpu_seconds() -> float:
    """The process's own clock would also count other cases, where a worker runs several at once."""
    return time.thread_time() + _delegated.seconds


@contextmanager
def delegating() -> Iterator[None]:
    """Counts the work of the process's other threads as this one's, as it is while JAX compiles or computes."""
    before = time.process_time() - time.thread_time()
    try:
        yield
    finally:
        _delegated.seconds += time.process_time() - time.thread_time() - before


def count_as_own(seconds: float) -> None:
    """Counts the CPU time that another thread took over a piece of this one's work."""
    _delegated.seconds += seconds
