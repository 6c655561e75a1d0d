"""Does the likelihood fit? Predictive checks under the reference posterior, so that a bad prior is not blamed on it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conjcheck.analytic.conjugate.regression import Regression
from conjcheck.analytic.core import domains
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.one_parameter import OneParameter
from conjcheck.validation.advice import fit_statistics
from conjcheck.validation.cases.parts import RowSimulator, with_replicates
from conjcheck.validation.cases.update import Update
from conjcheck.validation.results import curves
from conjcheck.validation.results.records.advice import Finding, FitCheck, PriorCheck

MOST_ROWS = 1000
MISFIT_BELOW = 0.01
REPLICATES = 1000
# A p-value that may lie on either side of the limit is found again from more.
_IN_DOUBT, _MORE_REPLICATES = (0.002, 0.05), 10_000
_MOST_VALUES = 10_000_000

# By quantity and statistic: the data's value, then each replicate's.
type ByQuantity = dict[tuple[str, str], Array]


def single_rows(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """Rows without their counts; a random `most` of them where there are more."""
    total = round(rows.n)
    chosen = np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))
    single = rows.take(np.searchsorted(np.cumsum(rows.count), chosen, side="right"))
    return single.replace(count=np.ones(len(single)))


def _measure(
    simulator: RowSimulator, posterior: Model, rows: Rows, replicates: int, rng: np.random.Generator
) -> ByQuantity:
    sets = with_replicates(simulator, posterior.sample(replicates, rng), rows, rng)
    domain, found = posterior.roles["y"], dict[tuple[str, str], Array]()
    for name, column in zip(posterior.predictives, posterior.predictive_columns(sets), strict=True):
        if isinstance(posterior, Regression):
            measured = fit_statistics.of_regression(column, posterior, rows)
        elif isinstance(posterior, OneParameter) and not np.all(rows.columns.get("event", 1)):
            typical = posterior.likelihood(posterior.distribution.median(), {})
            measured = fit_statistics.of_lifetimes(column, rows, typical, np.ones((len(rows), 1)), {}, False, rng)
        elif domain is domains.COUNT:
            measured = fit_statistics.of_counts(column, fit_statistics.standardised(column))
        else:
            measured = fit_statistics.of_measurements(column, domain)
        found |= {(name, statistic): np.nan_to_num(values) for statistic, values in measured.items()}
    return found


def _extremity(values: Array) -> Array:
    """The distance from the median, where 1 is the 1% point on that side. Ties are not extreme."""
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99])
    reach = np.where(values > middle, high - middle, middle - low)
    return np.abs(values - middle) / np.where(reach > 0, reach, np.ptp(values) or 1)


def _overall(measured: ByQuantity) -> tuple[float, tuple[str, str]]:
    """The share of data sets whose most extreme statistic is as far out as the data's, and which that is."""
    extremities = np.array([_extremity(values) for values in measured.values()])
    worst = extremities.max(axis=0)
    return float(np.mean(worst >= worst[0])), list(measured)[int(extremities[:, 0].argmax())]


def _fit_check(quantity: str, statistic: str, values: Array) -> FitCheck:
    lower, upper = np.quantile(values[1:], [0.025, 0.975])
    p = min(1.0, 2 * min(np.mean(values >= values[0]), np.mean(values <= values[0])))
    return FitCheck(quantity=quantity, statistic=statistic, observed=values[0], lower=lower, upper=upper, p=p)


def _obstacle(update: Update, posterior: Model) -> str | None:
    if posterior.roles["y"] in (domains.BINARY, domains.LABEL):
        return "independent labels fit some probabilities whatever they are"
    if update.summarised:
        return "a mean and an sd do not show the shape of the data"
    if update.rows.n < fit_statistics.FEWEST_ROWS:
        return "there are too few rows"
    return "the data alone do not determine the parameters" if posterior.improper_because() else None


def not_checked(why: str) -> PriorCheck:
    sentence = f"The likelihood's fit is not checked: {why}."
    return PriorCheck(findings=[Finding(topic="fit", flagged=False, sentence=sentence)])


def judge_fit(measure: Callable[[int], ByQuantity], size: int) -> PriorCheck:
    """`measure` is given the number of replicates, each of `size` values."""
    measured = measure(REPLICATES)
    if not measured:
        return not_checked("there are too few rows")
    p, worst = _overall(measured)
    more = min(_MORE_REPLICATES, _MOST_VALUES // 4 // size)
    if _IN_DOUBT[0] < p < _IN_DOUBT[1] and more > REPLICATES:
        measured = measure(more)
        p, worst = _overall(measured)
    values, subject = measured[worst], worst[1] if worst[0] == "y" else f"{worst[1]} of {worst[0]}"
    measured_p = f"p = {p:.2g}, where below {MISFIT_BELOW:g} is a bad fit"
    if p < MISFIT_BELOW:
        side = "higher" if values[0] > np.median(values) else "lower"
        sentence = f"The likelihood fits badly: the {subject} is {side} than in replicated data ({measured_p})."
    else:
        sentence = f"The likelihood passes its predictive checks ({measured_p}); the {subject} stands out most."
    picture = curves.curve(subject, {"replicated": values[1:]}, mark=float(values[0]))
    return PriorCheck(
        fit_p=p,
        fit=[_fit_check(*key, values) for key, values in measured.items()],
        findings=[Finding(topic="fit", flagged=p < MISFIT_BELOW, sentence=sentence, curves=[picture])],
    )


def check_fit(update: Update, rng: np.random.Generator) -> PriorCheck:
    posterior = update.prior.reference_prior().posterior(update.rows)
    if why := _obstacle(update, posterior):
        return not_checked(why)
    most = min(MOST_ROWS, max(20, _MOST_VALUES // REPLICATES // update.rows.y[0].size))
    rows = single_rows(update.rows, most, rng)
    flat = replace(update, prior=update.prior.reference_prior())
    return judge_fit(lambda replicates: _measure(flat, posterior, rows, replicates, rng), rows.y.size)
