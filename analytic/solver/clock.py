"""Shows progress, and stops work that is not getting anywhere."""

import time
from collections.abc import Callable

type Progress = Callable[[str], None]

# Seconds of work. Past the first, only a solution that is plainly converging goes on.
PATIENCE, LONGEST = 45.0, 900.0
_QUIET, _BETWEEN_REPORTS = 3.0, 2.0


class OutOfTime(Exception):
    pass


class Clock:
    """It counts this thread's CPU time, so that a busy machine refuses no more than an idle one."""

    def __init__(self, progress: Progress | None) -> None:
        self._progress, self._began, self._wall = progress, time.thread_time(), time.monotonic()
        self._next = self._wall + _QUIET
        # Work that is long only because each point is costly goes on, until this many have been tried.
        self.allowance = 0
        self.stage, self.limit = "starting", PATIENCE

    @property
    def spent(self) -> float:
        return time.thread_time() - self._began

    def tick(self, points: int) -> None:
        self.allowance -= points
        if self.spent > (self.limit if self.allowance < 0 else LONGEST):
            raise OutOfTime
        if self._progress and (now := time.monotonic()) > self._next:
            self._next = now + _BETWEEN_REPORTS
            self._progress(f"{self.stage} ({now - self._wall:.0f} s)")
