"""The table of lifetimes by arm, as a paper gives it: the events, the censored rows and the medians."""

from conjcheck.reports.content.table import Table
from conjcheck.validation.results import estimates
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.plots import Survival
from conjcheck.validation.results.wording import number

_NOT_REACHED = "not reached"
_NOTE = (
    "The observed median is where the Kaplan-Meier estimate falls to a half. The fitted one is a posterior median, "
    "with any other inputs at their means. A value past the longest lifetime in the data is not reached."
)


def _observed_median(survival: Survival) -> str:
    return next((number(time) for time, share in survival.steps if share <= 0.5), _NOT_REACHED)


def _fitted_median(summary: Summary) -> str:
    if summary.upper is not None:
        return estimates.median(summary)
    if summary.lower is None:
        return _NOT_REACHED
    median = _NOT_REACHED if summary.median is None else estimates.point(summary, "median", 3)
    return f"{median} ({number(summary.lower, digits=2)} to {_NOT_REACHED})"


def by_arm(case: CaseRecord) -> Table | None:
    arms = {"all": case.survival} if case.survival else case.survival_by
    rows = []
    for label, arm in arms.items():
        if arm.rows is None or arm.events is None or arm.median_lifetime is None:
            continue
        counts = [f"{count:,.0f}" for count in (arm.rows, arm.events, arm.rows - arm.events)]
        rows.append([label, *counts, _observed_median(arm), _fitted_median(arm.median_lifetime)])
    header = ["Arm", "Rows", "Events", "Censored", "Observed median", "Fitted median (95% interval)"]
    return Table("Lifetimes", header, rows, _NOTE) if rows else None
