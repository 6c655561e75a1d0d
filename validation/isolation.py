"""The conditions under which all numerical work is done."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from conjcheck.mcmc_models.interrupts import ctrl_c_kept

_lock = threading.RLock()
_thread_pools = cache(ThreadpoolController)


@contextmanager
def isolated() -> Iterator[None]:
    """One job at a time in a process, as PyMC needs; one BLAS thread, so that sums round alike everywhere.

    Overflow is expected under vague priors, and shows in the record as null. PyTensor's remarks on its own speed are
    nothing that a user can act on.
    """
    with ctrl_c_kept(), _lock, _thread_pools().limit(limits=1), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Loop fusion failed|PyTensor could not link to a BLAS")
        yield
