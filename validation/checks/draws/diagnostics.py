"""Summaries of draws, and whether their chains have mixed."""

import numpy as np
from arviz_stats.base import array_stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.tabulated import comparable, sample_moments
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.error_bars import ErrorBars
from conjcheck.validation.results.records.draws import Sampled

_SUPERCHAINS = 4


def r_hat(values: Array, bars: ErrorBars) -> float | None:
    """None for independent draws. Many chains are pooled into a few, so that none need be long by itself."""
    if bars.scheme == "independent":
        return None
    values = np.clip(values, -1e300, 1e300)
    with np.errstate(all="ignore"):
        if bars.scheme == "chains" or bars.chains < 2 * _SUPERCHAINS:
            chains = values if len(values) > 1 else values[0, : values.size // 2 * 2].reshape(2, -1)
            return float(array_stats.rhat(chains))
        # Split R-hat on four pools, after Margossian et al. (2024). Each runs through time, so a split shows drift.
        nested = values[: len(values) // _SUPERCHAINS * _SUPERCHAINS].reshape(_SUPERCHAINS, -1, bars.length)
        return float(array_stats.rhat(nested.mT.reshape(_SUPERCHAINS, -1)))


def summarise(distribution: Distribution, values: Array, drawn: Drawn, bars: ErrorBars | None = None) -> Sampled:
    """With `bars`, also the Monte Carlo errors, ESS and R-hat."""
    values = comparable(distribution, values)
    even = drawn.evenly(values)
    mean, sd = sample_moments(distribution, even)
    with np.errstate(all="ignore"):
        lower, median, upper = np.quantile(even, [0.025, 0.5, 0.975])
        summary = {"mean": mean, "sd": sd, "median": median, "lower": lower, "upper": upper}
        if bars is None or not np.ptp(values) > 0 or (bars.scheme == "chains" and bars.length < FEWEST_DRAWS):
            return Sampled(**summary)
        # ArviZ takes a range under 1e-15 for a constant.
        unit = sd if 0 < sd < np.inf else 1.0
        standard = np.clip((values - median) / unit, -1e150, 1e150)
        if bars.kind == "chains":
            errors = [float(array_stats.mcse(standard, method=method)) for method in ("mean", "sd")]
            ess = float(array_stats.ess(values, method="bulk"))
        else:
            squares, ess = (standard - bars.mean(standard)) ** 2, bars.precision(standard).ess
            spread = np.sqrt(bars.mean((squares - bars.mean(squares)) ** 2) / bars.precision(squares).ess)
            errors = [1 / np.sqrt(ess), spread / 2]
    return Sampled(
        **summary, mcse_mean=unit * errors[0], mcse_sd=unit * errors[1], ess_bulk=ess, r_hat=r_hat(values, bars)
    )


def describe_draws(values: Array, drawn: Drawn, bars: ErrorBars) -> Sampled:
    """With no distribution to say whether it has moments, those of the draws are given as they are."""
    even = drawn.evenly(values)
    with np.errstate(all="ignore"):
        (lower, median, upper), sd = np.quantile(even, [0.025, 0.5, 0.975]), even.std()
        summary = Sampled(mean=even.mean(), sd=sd, median=median, lower=lower, upper=upper)
        if not summary.sd or np.ptp(values) <= 1e-12 * abs(median) or bars.length < FEWEST_DRAWS:
            return summary
        standard = (values - median) / sd
        ess = float(array_stats.ess(standard, method="bulk")) if bars.kind == "chains" else bars.precision(standard).ess
    return Sampled.model_validate(summary.model_dump() | {"ess_bulk": ess, "r_hat": r_hat(standard, bars)})
