"""The posterior predictive check: are the data more extreme than replicates of them, in any of several statistics?

The statistics are judged together. Each data set, real or replicated, is scored by its most extreme statistic, so the
one p-value allows for their number and their dependence.
"""

from collections.abc import Callable

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.advice import Finding, FitCheck, PriorCheck

# Of more rows, a random choice is checked.
MOST_ROWS = 1000
# The p-value below which the fit is bad.
MISFIT_BELOW = 0.01
REPLICATES = 1000
# So many do for a p-value above the next.
_FEW_REPLICATES = 300
_PLAINLY_GOOD = 0.1
# The limit on replicated values, which bounds the memory that is used.
MOST_VALUES = 10_000_000
# A p-value between these may lie on either side of the limit, and is found again from more replicates.
_IN_DOUBT_ABOVE = 0.002
_IN_DOUBT_BELOW = 0.05
_MORE_REPLICATES = 10_000

# Reasons not to check a fit.
TOO_FEW_ROWS = "there are too few rows"
ONLY_LABELS = "labels have no spread or shape that could be wrong"

# By quantity and statistic: the data's value, and then each replicate's.
type ByQuantity = dict[tuple[str, str], Array]


def single_rows(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """The rows, each repeated as often as its count says; or a random `most` of those, if there are more."""
    total = round(rows.n)
    chosen = np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))
    single = rows.take(np.searchsorted(np.cumsum(rows.count), chosen, side="right"))
    return single.replace(count=np.ones(len(single)))


def not_checked(reason: str) -> PriorCheck:
    sentence = f"The likelihood is not checked against the data: {reason}."
    return PriorCheck(findings=[Finding(topic="fit", flagged=False, sentence=sentence)])


def fits_badly(check: PriorCheck) -> bool:
    return check.fit_p is not None and check.fit_p < MISFIT_BELOW


def with_remark(check: PriorCheck, remark: str) -> PriorCheck:
    """A predictive check, with a sentence added to its one finding."""
    (finding,) = check.findings
    extended = finding.model_copy(update={"sentence": f"{finding.sentence} {remark}"})
    return check.model_copy(update={"findings": [extended]})


def judge_fit(measure: Callable[[int], ByQuantity], size: int, *, is_costly: bool = False) -> PriorCheck:
    """Runs the check. `measure` is given a number of replicates to make, each of `size` values, and measures them.

    Where replicates are costly, a few come first, and do if they show a plainly good fit.
    """
    measured = measure(_FEW_REPLICATES if is_costly else REPLICATES)
    if not measured:
        return not_checked(TOO_FEW_ROWS)
    p, most_extreme = _overall_p(measured)
    if is_costly and p < _PLAINLY_GOOD:
        measured = measure(REPLICATES)
        p, most_extreme = _overall_p(measured)
    more_replicates = min(_MORE_REPLICATES, MOST_VALUES // 4 // size)
    if _IN_DOUBT_ABOVE < p < _IN_DOUBT_BELOW and more_replicates > REPLICATES:
        measured = measure(more_replicates)
        p, most_extreme = _overall_p(measured)
    return PriorCheck(
        fit_p=p,
        fit=[_fit_check(quantity, statistic, values) for (quantity, statistic), values in measured.items()],
        findings=[_finding(p, *most_extreme, measured[most_extreme])],
    )


def _extremity(values: Array) -> Array:
    """Each value's distance from the median, where 1 is the 1% point on that side. Ties are not extreme."""
    low, median, high = np.quantile(values, [0.01, 0.5, 0.99])
    units = np.where(values > median, high - median, median - low)
    return np.abs(values - median) / np.where(units > 0, units, np.ptp(values) or 1)


def _overall_p(measured: ByQuantity) -> tuple[float, tuple[str, str]]:
    """The share of data sets whose most extreme statistic is as far out as the data's, and the key of the data's."""
    # Shaped (statistic, data set).
    extremities = np.array([_extremity(values) for values in measured.values()])
    largest = extremities.max(axis=0)
    most_extreme = list(measured)[int(extremities[:, 0].argmax())]
    return float(np.mean(largest >= largest[0])), most_extreme


def _fit_check(quantity: str, statistic: str, values: Array) -> FitCheck:
    """The record of one statistic, with its own two-sided p-value."""
    observed = values[0]
    lower, upper = np.quantile(values[1:], [0.025, 0.975])
    p = min(1.0, 2 * min(np.mean(values >= observed), np.mean(values <= observed)))
    return FitCheck(quantity=quantity, statistic=statistic, observed=observed, lower=lower, upper=upper, p=p)


def _finding(p: float, quantity: str, statistic: str, values: Array) -> Finding:
    """Words the overall p-value, and draws the statistic that stands out most."""
    subject = statistic if quantity == "y" else f"{statistic} of {quantity}"
    stated_p = f"p = {p:.2g}, where below {MISFIT_BELOW:g} fails"
    if p < MISFIT_BELOW:
        side = "higher" if values[0] > np.median(values) else "lower"
        sentence = f"The likelihood misses the data: the {subject} is {side} than in replicated data ({stated_p})."
    else:
        sentence = f"The likelihood passes its predictive checks ({stated_p}); the {subject} stands out most."
    curve = curves.curve(subject, {"replicated": values[1:]}, mark=float(values[0]))
    return Finding(topic="fit", flagged=p < MISFIT_BELOW, sentence=sentence, curves=[curve])
