"""Lines of progress within one case."""

import sys
import time

from conjcheck.analytic.solver.clock import Progress, ProgressReport
from conjcheck.validation.cases.case import Case

# The seconds for which a case works in silence.
_QUIET = 3.0


def progress_for(case: Case) -> Progress:
    """Prints to standard error, once the work on a user's model has turned out to be long or is projected to be."""
    began = time.monotonic()

    def show(report: ProgressReport) -> None:
        is_long = report.is_projection or time.monotonic() - began > _QUIET
        if is_long and case.model.front_end:
            print(report.text, file=sys.stderr, flush=True)

    return show
