"""Counts the work done, reports progress, and stops work that has outrun its allowance.

Limits are in counted seconds, which come from the sizes of the arrays and not from a timer. So a busy machine makes the
same decisions as an idle one.
"""

import time
from collections.abc import Callable
from math import inf
from typing import NamedTuple

# Counted seconds. Past this, only work that is projected to converge goes on.
PATIENCE = 30.0
# Counted seconds: the most that any work may take, unless the user gives a budget.
LONGEST = 900.0

# The count cannot see into a user's own Op. So CPU time stops work too, but much later than the count usually does.
# The CPU seconds that are always allowed:
_BASE_CPU_SECONDS = 50.0
# The further CPU seconds for each counted second that is allowed beyond the patience:
_CPU_PER_COUNTED_SECOND = 4.0

# Wall-clock seconds before the first report.
_QUIET = 3.0
# Wall-clock seconds between reports.
_BETWEEN_REPORTS = 2.0


class ProgressReport(NamedTuple):
    """One line of progress."""

    text: str
    # True if it warns, before the work starts, that the work is projected to take long.
    is_projection: bool = False


type Progress = Callable[[ProgressReport], None]


class OutOfTime(Exception):
    """The work has outrun its clock's limit."""


class Clock:
    """The counted seconds that one attempt at a solution has `spent`, and the `limit` on them.

    The `limit` may be raised as the work goes on, but it has no effect past the `ceiling`. `stage` says, for reports of
    progress, what is being done.
    """

    def __init__(self, progress: Progress | None = None, limit: float = inf, ceiling: float = inf) -> None:
        self.stage = "starting"
        self.spent = 0.0
        self.limit = limit
        self.ceiling = ceiling
        self._progress = progress
        self._cpu_start = time.thread_time()
        self._wall_start = time.monotonic()
        self._next_report = self._wall_start + _QUIET
        # The last stage that was announced, and what will have been spent when it ends.
        self._announced_stage = ""
        self._announced_end = 0.0

    def allow(self, seconds: float) -> None:
        """Raises the limit, if need be, so that this many more counted seconds may be spent."""
        self.limit = max(self.limit, self.spent + seconds)

    def announce(self, stage: str, seconds: float) -> None:
        """Starts a stage that is projected to take so many counted seconds. Its reports estimate the time left."""
        self.stage = stage
        self._announced_stage = stage
        self._announced_end = self.spent + seconds

    def stop(self) -> None:
        """Ends limits and reports: work on a finished solution, such as drawing from it, has neither."""
        self.limit = inf
        self.ceiling = inf
        self._progress = None

    def tick(self, nanoseconds: float) -> None:
        """Counts work of about this length before it is done. Raises `OutOfTime` if that passes a limit."""
        self.spent += 1e-9 * nanoseconds
        if self.spent > min(self.limit, self.ceiling):
            raise OutOfTime
        cpu_limit = _BASE_CPU_SECONDS + _CPU_PER_COUNTED_SECOND * max(self.limit - PATIENCE, 0)
        if time.thread_time() - self._cpu_start > cpu_limit:
            raise OutOfTime
        if self._progress:
            self._report_if_due(self._progress)

    def _report_if_due(self, progress: Progress) -> None:
        now = time.monotonic()
        if now <= self._next_report:
            return
        self._next_report = now + _BETWEEN_REPORTS
        elapsed = now - self._wall_start
        timing = f"{elapsed:.0f} s"
        if self.stage == self._announced_stage:
            remaining = elapsed * max(self._announced_end / max(self.spent, 1e-9) - 1, 0)
            timing += f"; about {remaining:.0f} s more"
        progress(ProgressReport(f"{self.stage} ({timing})"))
