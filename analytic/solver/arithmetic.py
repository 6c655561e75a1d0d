"""The floating-point settings under which the solver works, and its sum of numbers that are held as logs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from conjcheck.analytic.core.domains import Array

# Finding the thread pools is slow, so it is done once.
_thread_pools = cache(ThreadpoolController)


@contextmanager
def arithmetic() -> Iterator[None]:
    """Silences floating-point warnings, and limits BLAS to one thread.

    Overflow is expected far out in the tails. The matrices are small, so further BLAS threads would only spin.
    """
    with _thread_pools().limit(limits=1), np.errstate(all="ignore"):
        yield


def log_sum(logs: Array) -> Array:
    """Returns log Σ exp(logs) over the first axis. SciPy's is slower, and loads JAX where that is installed."""
    shift = logs.max(axis=0, initial=-np.inf)
    shift = np.where(np.isfinite(shift), shift, 0)
    return shift + np.log(np.exp(logs - shift).sum(axis=0))
