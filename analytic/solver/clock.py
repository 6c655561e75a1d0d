"""Counts the work done, shows progress, and stops work that has outrun its allowance."""

import time
from collections.abc import Callable
from math import inf

type Progress = Callable[[str], None]

# Counted seconds. Past the first, only work that is projected to converge goes on.
PATIENCE, LONGEST = 30.0, 900.0
# The count cannot see into a user's own Op. So CPU time stops work too, but much later than the count usually does.
_MOST_CPU, _SLACK = 50.0, 4.0
_QUIET, _BETWEEN_REPORTS = 3.0, 2.0


class OutOfTime(Exception):
    pass


class Clock:
    """Its seconds are counted from the sizes of the arrays, so a busy machine decides just as an idle one does."""

    def __init__(self, progress: Progress | None = None, limit: float = inf, ceiling: float = inf) -> None:
        """`limit` may be raised, but never past `ceiling`."""
        self._progress, self._began, self._wall = progress, time.thread_time(), time.monotonic()
        self._next = self._wall + _QUIET
        self.stage, self.spent, self.limit = "starting", 0.0, limit
        self.ceiling, self._ends = ceiling, ("", 0.0)

    def allow(self, seconds: float) -> None:
        self.limit = max(self.limit, self.spent + seconds)

    def announce(self, stage: str, seconds: float) -> None:
        """A stage that is projected to take so many counted seconds. Its progress has an estimate of the time left."""
        self.stage, self._ends = stage, (stage, self.spent + seconds)

    def stop(self) -> None:
        """Work on a finished solution, such as drawing from it, is not limited."""
        self.limit, self.ceiling, self._progress = inf, inf, None

    def tick(self, nanoseconds: float) -> None:
        """Before work of about this length."""
        self.spent += 1e-9 * nanoseconds
        most_cpu = _MOST_CPU + _SLACK * max(self.limit - PATIENCE, 0)
        if self.spent > min(self.limit, self.ceiling) or time.thread_time() - self._began > most_cpu:
            raise OutOfTime
        if self._progress and (now := time.monotonic()) > self._next:
            self._next = now + _BETWEEN_REPORTS
            stage, end = self._ends
            left = (now - self._wall) * max(end / max(self.spent, 1e-9) - 1, 0)
            self._progress(
                f"{self.stage} ({now - self._wall:.0f} s{f'; about {left:.0f} s more' * (stage == self.stage)})"
            )
