"""The time that a whole call may take, which all the work inside it shares.

Time is in counted seconds, which come from the sizes of the arrays and not from a timer. So a busy machine makes the
same decisions as an idle one. The count misses some work, so an allowance also ends once its CPU time has passed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

from conjcheck.analytic.core.cpu_time import cpu_seconds

# Imports and reading a model take CPU time and are not counted, so no call is stopped by the timer sooner than this.
_LEAST_CPU_SECONDS = 10.0
# The CPU seconds that are kept for reading the input before the work, and for ending the step that is under way.
_MARGIN_SECONDS = 3.0


class OutOfTime(Exception):
    """The work has outrun its allowance, or its clock's limit."""


class Allowance:
    """So many counted `seconds`, until the thread's CPU time is `deadline`. What it spends, its `whole` does too."""

    def __init__(self, seconds: float = inf, deadline: float = inf, whole: "Allowance | None" = None) -> None:
        self.seconds = seconds
        self.deadline = deadline
        self.spent = 0.0
        # The seconds of the whole that are kept from it.
        self.kept = 0.0
        self._whole = whole

    @classmethod
    def of(cls, seconds: float) -> "Allowance":
        """For a call that starts now."""
        return cls(seconds, cpu_seconds() + max(seconds - _MARGIN_SECONDS, _LEAST_CPU_SECONDS))

    def part(self, share: float, least: float) -> "Allowance":
        """For one step: a share of what is left, but at least so many seconds, even if the whole then overruns."""
        deadline = max(self.deadline, cpu_seconds() + 2 * least)
        return Allowance(max(share * self.left, least), deadline, self)

    def less(self, seconds: float) -> "Allowance":
        """All that is left, but for so many seconds that are kept for a later step."""
        rest = Allowance(max(self.left - seconds, 0.0), self.deadline - seconds, self)
        rest.kept = seconds
        return rest

    @property
    def left(self) -> float:
        if cpu_seconds() > self.deadline:
            return 0.0
        return max(self.seconds - self.spent, 0.0)

    @property
    def whole(self) -> "Allowance":
        """That of the whole call."""
        return self._whole.whole if self._whole else self

    @property
    def share_used(self) -> float | None:
        """Of the count or of the CPU time, whichever is further on. None if there is no limit."""
        if not 0 < self.seconds < inf:
            return None
        cpu_share = 1 - (self.deadline - cpu_seconds()) / max(self.seconds, _LEAST_CPU_SECONDS)
        return min(max(self.spent / self.seconds, cpu_share), 1.0)

    def spend(self, seconds: float) -> None:
        """Counts work before it is done. Raises `OutOfTime`, and counts nothing, if there is not time for it."""
        if seconds > self.left:
            raise OutOfTime
        allowance: Allowance | None = self
        while allowance is not None:
            allowance.spent += seconds
            allowance = allowance._whole


_current: ContextVar[Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def within(allowance: Allowance) -> Iterator[None]:
    token = _current.set(allowance)
    try:
        yield
    finally:
        _current.reset(token)


def current_allowance() -> Allowance:
    """That of the innermost `within`. Outside any, there is no limit."""
    return _current.get() or Allowance()
