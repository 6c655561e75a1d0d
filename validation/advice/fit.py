"""Does the likelihood fit? Posterior predictive checks, chosen by the kind of data."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from conjcheck.analytic.core import domains
from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.distributions.tabulated import wrapped
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.results import curves
from conjcheck.validation.results.records import Finding, FitCheck, PriorCheck

REPLICATES = 1000
MOST_ROWS = 1000
_MOST_VALUES = 10_000_000
FEWEST_ROWS = 4
MISFIT_BELOW = 0.01

# Each takes values and their standardised residuals, both shaped (data set, row).
type Statistic = Callable[[Array, Array], Array]


def _standard_moment(order: int) -> Statistic:
    def moment(y: Array, residuals: Array) -> Array:
        centred = residuals - residuals.mean(axis=1, keepdims=True)
        squares = centred * centred
        return (squares * (centred if order == 3 else squares)).mean(axis=1) / squares.mean(axis=1) ** (order / 2)

    return moment


_DISPERSION: dict[str, Statistic] = {"dispersion": lambda y, residuals: residuals.var(axis=1)}
_FOR_COUNTS: dict[str, Statistic] = {
    **_DISPERSION,
    "share of zeros": lambda y, residuals: (y == 0).mean(axis=1),
    "largest residual": lambda y, residuals: residuals.max(axis=1),
}
_FOR_MEASUREMENTS: dict[str, Statistic] = {
    **_DISPERSION,
    "skewness": _standard_moment(3),
    "weight of the tails (kurtosis)": _standard_moment(4),
}


def _single_rows(rows: Rows, most: int, rng: np.random.Generator) -> Rows:
    """Rows without their counts; a random `most` of them where there are more."""
    total = round(rows.n)
    chosen = np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))
    single = rows.take(np.searchsorted(np.cumsum(rows.count), chosen, side="right"))
    return single.replace(count=np.ones(len(single)))


def _on_even_scale(sets: Array, domain: domains.Domain) -> Array:
    if domain is domains.ANGLE:
        return wrapped(sets - stats.circmean(sets[1:]))
    if domain in (domains.POSITIVE, domains.NONNEGATIVE):
        # A lifetime rounded to zero is only known to be short.
        return np.log(
            np.clip(sets, sets[0][sets[0] > 0].min(initial=1e300) / 2 if not sets[0].all() else 1e-300, 1e300)
        )
    return sets


def check_fit(check: PriorCheck, posterior: Model, rows: Rows, rng: np.random.Generator) -> None:
    domain = posterior.roles["y"]
    if domain in (domains.BINARY, domains.LABEL) or rows.n < FEWEST_ROWS:
        why = (
            "there are too few rows"
            if rows.n < FEWEST_ROWS
            else "independent labels fit some probabilities whatever they are"
        )
        check.findings.append(
            Finding(topic="fit", flagged=False, sentence=f"The likelihood's fit is not checked: {why}.")
        )
        return
    rows = _single_rows(rows, min(MOST_ROWS, max(20, _MOST_VALUES // REPLICATES // rows.y[0].size)), rng)
    with np.errstate(all="ignore"):
        replicates = posterior.simulate(posterior.sample(REPLICATES, rng), rows, rng)
        sets = np.concatenate([posterior.completed(rows, rng)[None], replicates])
        names, found = posterior.predictive_marginals(posterior.new_row()), []
        for name, column in zip(names, posterior.predictive_columns(sets), strict=True):
            values = _on_even_scale(column, domain)
            spread = values.std(axis=0)
            residuals = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
            for label, statistic in (_FOR_COUNTS if domain is domains.COUNT else _FOR_MEASUREMENTS).items():
                every = np.nan_to_num(statistic(values, residuals))
                observed, replicated = every[0], every[1:]
                p = min(1.0, 2 * min(np.mean(every >= observed), np.mean(every <= observed)))
                lower, upper = np.quantile(replicated, [0.025, 0.975])
                found.append(
                    (FitCheck(quantity=name, statistic=label, observed=observed, lower=lower, upper=upper, p=p), every)
                )
    check.fit = [fit for fit, _ in found]
    worst, every = min(found, key=lambda pair: pair[0].p)
    flagged, subject = worst.p < MISFIT_BELOW, f"the {worst.statistic} of {worst.quantity}"
    if flagged:
        side = "higher" if every[0] > np.median(every) else "lower"
        sentence = f"The likelihood fits badly: {subject} is {side} than in replicated data (p = {worst.p:.2g})."
    else:
        sentence = f"The likelihood passes {len(found)} predictive checks; the least p is {worst.p:.2g}, for {subject}."
    picture = curves.curve(f"{worst.statistic} of {worst.quantity}", {"replicated": every[1:]}, mark=float(every[0]))
    check.findings.append(Finding(topic="fit", flagged=flagged, sentence=sentence, curves=[picture]))
