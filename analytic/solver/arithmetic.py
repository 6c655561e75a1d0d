"""How the solver's sums are done."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from conjcheck.analytic.core.domains import Array

_thread_pools = cache(ThreadpoolController)


@contextmanager
def arithmetic() -> Iterator[None]:
    """Overflow is expected far out. The matrices are small, so further BLAS threads would only spin."""
    with _thread_pools().limit(limits=1), np.errstate(all="ignore"):
        yield


def log_sum(logs: Array) -> Array:
    """Over the first axis. SciPy's is slower, and loads JAX where that is installed."""
    top = logs.max(axis=0, initial=-np.inf)
    top = np.where(np.isfinite(top), top, 0)
    return top + np.log(np.exp(logs - top).sum(axis=0))
