"""Counts the work of one attempt at a solution, reports its progress, and stops it when it has outrun its limit.

Limits are in counted seconds. `core/allowance.py` says what those are, and holds the limit on all attempts together.
"""

import threading
import time
from math import inf

from conjcheck.analytic.core.allowance import Allowance, OutOfTime, current_allowance
from conjcheck.analytic.core.cores import is_helper_thread
from conjcheck.analytic.core.cpu_time import cpu_seconds
from conjcheck.analytic.core.progress import ProgressReport, report

# Counted seconds. Past this, only work that is projected to converge goes on.
PATIENCE = 30.0
# Counted seconds: the most that any work may take, unless the user gives a budget.
LONGEST = 900.0
# Counted seconds. Only past this is an attempt worth several cores.
_LONG = 4.0

# The count cannot see into a user's own Op. So CPU time stops work too, but much later than the count usually does.
# The CPU seconds that are always allowed:
_BASE_CPU_SECONDS = 50.0
# The further CPU seconds for each counted second that is allowed beyond the patience:
_CPU_PER_COUNTED_SECOND = 4.0

# Wall-clock seconds between reports.
_BETWEEN_REPORTS = 0.25

# Work is counted in multiples of so many seconds.
_GRAIN = 2.0**-30
_COUNTING = threading.Lock()


class Clock:
    """The counted seconds that one attempt at a solution has `spent`, and the `limit` on them.

    The `limit` may be raised as the work goes on, but it has no effect past the `ceiling`. `stage` says, for reports of
    progress, what is being done.
    """

    def __init__(self, limit: float = inf, ceiling: float = inf) -> None:
        self.stage = "starting"
        self.spent = 0.0
        self.limit = limit
        # None once the clock has been stopped.
        self._allowance: Allowance | None = current_allowance()
        self.ceiling = min(ceiling, self._allowance.left)
        self._cpu_start = cpu_seconds()
        self._wall_start = time.monotonic()
        self._next_report = self._wall_start
        # The last stage that was announced, and what will have been spent when it ends.
        self._announced_stage = ""
        self._announced_end = 0.0

    def allow(self, seconds: float) -> None:
        """Raises the limit, if need be, so that this many more counted seconds may be spent."""
        self.limit = max(self.limit, self.spent + seconds)

    def is_long(self, seconds: float) -> bool:
        """Whether the attempt will have been a long one, once so many more counted seconds have been spent."""
        return self.spent + seconds > _LONG

    def announce(self, stage: str, seconds: float) -> None:
        """Starts a stage that is projected to take so many counted seconds. Its reports estimate the time left."""
        self.stage = stage
        self._announced_stage = stage
        self._announced_end = self.spent + seconds

    def stop(self) -> None:
        """Ends limits and reports: work on a finished solution, such as drawing from it, has neither."""
        self.limit = inf
        self.ceiling = inf
        self._allowance = None

    def tick(self, nanoseconds: float) -> None:
        """Counts work of about this length before it is done. Raises `OutOfTime` if that passes a limit."""
        # Sums of whole grains are exact, so the order in which several cores count their work makes no difference.
        seconds = 1e-9 * nanoseconds // _GRAIN * _GRAIN
        with _COUNTING:
            self._count(seconds)
        if self._allowance is not None and not is_helper_thread():
            self._report_if_due()

    def _count(self, seconds: float) -> None:
        self.spent += seconds
        if self._allowance is None:
            return
        if self.spent > min(self.limit, self.ceiling):
            raise OutOfTime
        cpu_limit = _BASE_CPU_SECONDS + _CPU_PER_COUNTED_SECOND * max(self.limit - PATIENCE, 0)
        if cpu_seconds() - self._cpu_start > cpu_limit:
            raise OutOfTime
        self._allowance.spend(seconds)

    def _report_if_due(self) -> None:
        now = time.monotonic()
        if now < self._next_report:
            return
        self._next_report = now + _BETWEEN_REPORTS
        if self.stage != self._announced_stage:
            report(ProgressReport(f"Solving: {self.stage}"))
            return
        share = min(max(self.spent, 1e-9) / max(self._announced_end, 1e-9), 1.0)
        remaining = (now - self._wall_start) * (1 / share - 1)
        report(ProgressReport(f"Solving: {self.stage}, for about {max(remaining, 1):.0f} s more", share=share))


def report_restart(why: str) -> None:
    """Work that seems to go back to its start says why. `why` is a clause."""
    report(ProgressReport(f"Starting again, as {why}.", "notice"))
