"""The work of a user's own code, such as an ODE solver, which cannot be counted from the sizes of arrays."""

import math
import time
from collections.abc import Callable

# A point is timed only if it takes more than so many nanoseconds, and this many times what was counted for it.
# All other models keep their counts, and so get the same answer on every run.
_SLOW = 5e5
_MOST_UNDERCOUNT = 25
# The first call may compile, and any may be held up by another process.
_TRIES = 3


def timed_if_slow(call: Callable[[], object], counted: float, points: int = 1, slow: float | None = None) -> float:
    """The nanoseconds for one of a call's `points`: those `counted` or, if far more, its time as a power of 2.

    `slow` is the nanoseconds from which the time is used, where the count is too rough for the usual limit.
    """
    slow = slow or max(_SLOW, _MOST_UNDERCOUNT * counted)
    quickest = math.inf
    for _ in range(_TRIES):
        began = time.perf_counter_ns()
        call()
        quickest = min(quickest, (time.perf_counter_ns() - began) / points)
        if quickest < slow:
            return counted
    return 2.0 ** round(math.log2(quickest))
