"""The usual summaries and diagnostics of draws: moments, quantiles, Monte Carlo errors, ESS and R-hat.

The values of one entry are shaped (chain, draw).
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.analytic.distributions.tabulated import Circular, comparable, sample_moments
from conjcheck.validation.cases.draws.drawn import Drawn
from conjcheck.validation.cases.draws.outside import FEWEST_DRAWS
from conjcheck.validation.checks.draws.error_bars import ErrorBars
from conjcheck.validation.results.records.draws import Check, Sampled
from conjcheck.validation.results.verdicts import GOOD_R_HAT, Verdict

# For R-hat, many chains are pooled into so many.
_SUPERCHAINS = 4
# The median, between the ends of the central 95% interval.
_QUANTILES = [0.025, 0.5, 0.975]


def r_hat(values: Array, bars: ErrorBars) -> float | None:
    """R-hat, or None for independent draws. Many chains are pooled into a few, so that none need be long by itself."""
    if bars.scheme == "independent":
        return None
    values = np.clip(values, -1e300, 1e300)
    if bars.scheme != "chains" and bars.chains >= 2 * _SUPERCHAINS:
        # Split R-hat on four pools, after Margossian et al. (2024). Each runs through time, so a split shows drift.
        pools = values[: len(values) // _SUPERCHAINS * _SUPERCHAINS].reshape(_SUPERCHAINS, -1, bars.length)
        values = pools.mT.reshape(_SUPERCHAINS, -1)
    elif len(values) == 1:
        values = values[0, : values.size // 2 * 2].reshape(2, -1)
    with np.errstate(all="ignore"):
        halves = _split(values)
        distances = np.abs(halves - np.median(halves))
        # This is ArviZ's default, which is that of Vehtari et al. (2021). Its own ranking takes most of its time.
        return float(max(array_stats.rhat(_rank_scores(series), method="identity") for series in (halves, distances)))


def _bulk_ess(values: Array) -> float:
    return float(array_stats.ess(_rank_scores(_split(values)), method="identity"))


def _split(values: Array) -> Array:
    """Each half of a chain, as a chain."""
    half = values.shape[1] // 2
    return np.vstack([values[:, :half], values[:, -half:]])


@lru_cache(maxsize=2)
def _scores_by_doubled_rank(count: int) -> Array:
    """The normal scores of Blom (1958). Ranks are doubled, since tied values have the mean of theirs."""
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


def _rank_scores(values: Array) -> Array:
    if np.isnan(values).any():
        return np.full(values.shape, np.nan)
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    doubled_ranks = 2 * np.cumsum(counts) - counts + 1
    return _scores_by_doubled_rank(values.size)[doubled_ranks - 2][which].reshape(values.shape)


def summarise(
    distribution: Distribution, values: Array, drawn: Drawn, bars: ErrorBars | None = None, alone: Sampled | None = None
) -> Sampled:
    """Summarises the draws of an entry whose exact `distribution` is known.

    With `bars`, the summary also has the Monte Carlo errors, the ESS and R-hat. The last two go by ranks, so they are
    taken from the entry's summary `alone`, if there is one.
    """
    if isinstance(distribution, Circular) or not (alone and alone.ess_bulk):
        alone = None
    values = comparable(distribution, values)
    equally_weighted = drawn.resample_evenly(values)
    mean, sd = sample_moments(distribution, equally_weighted)
    with np.errstate(all="ignore"):
        lower, median, upper = np.quantile(equally_weighted, _QUANTILES)
        summary = {"mean": mean, "sd": sd, "median": median, "lower": lower, "upper": upper}
        if bars is None or not np.ptp(values) > 0 or (bars.scheme == "chains" and bars.length < FEWEST_DRAWS):
            return Sampled(**summary)
        # ArviZ takes a range under 1e-15 for a constant.
        unit = sd if 0 < sd < np.inf else 1.0
        standardised = np.clip((values - median) / unit, -1e150, 1e150)
        if bars.are_plain_chains:
            ess = alone.ess_bulk if alone else _bulk_ess(values)
            mcse_mean = float(array_stats.mcse(standardised, method="mean"))
            mcse_sd = float(array_stats.mcse(standardised, method="sd"))
        else:
            ess = bars.size_of_mean(standardised).ess
            mcse_mean = 1 / np.sqrt(ess)
            squares = (standardised - bars.mean(standardised)) ** 2
            mcse_variance = np.sqrt(bars.mean((squares - bars.mean(squares)) ** 2) / bars.size_of_mean(squares).ess)
            mcse_sd = mcse_variance / 2
    mixing = alone.r_hat if alone else r_hat(values, bars)
    return Sampled(**summary, mcse_mean=unit * mcse_mean, mcse_sd=unit * mcse_sd, ess_bulk=ess, r_hat=mixing)


def summarise_alone(values: Array, drawn: Drawn, bars: ErrorBars) -> Sampled:
    """Summarises an entry that has no reference. Its moments are given whether or not the true ones exist."""
    equally_weighted = drawn.resample_evenly(values)
    with np.errstate(all="ignore"):
        lower, median, upper = np.quantile(equally_weighted, _QUANTILES)
        sd = equally_weighted.std()
        summary = Sampled(mean=equally_weighted.mean(), sd=sd, median=median, lower=lower, upper=upper)
        if not summary.sd or np.ptp(values) <= 1e-12 * abs(median) or bars.length < FEWEST_DRAWS:
            return summary
        standardised = (values - median) / sd
        ess = _bulk_ess(standardised) if bars.are_plain_chains else bars.size_of_mean(standardised).ess
    return Sampled.model_validate(summary.model_dump() | {"ess_bulk": ess, "r_hat": r_hat(standardised, bars)})


def r_hat_check(r_hats: Mapping[str, float]) -> Check:
    """The check of the worst of these R-hats, which are by entry."""
    worst = max(r_hats, key=r_hats.__getitem__)
    return Check.diagnostic(worst, "R-hat", r_hats[worst] <= GOOD_R_HAT, value=r_hats[worst], tolerance=GOOD_R_HAT)


def length_check(length: int, fewest: int) -> Check:
    return Check.diagnostic("chains", "length", length >= fewest, value=length, tolerance=fewest)


def divergence_checks(drawn: Drawn) -> list[Check]:
    """A check that records the number of divergences, if that is known. It always passes."""
    if drawn.divergences is None:
        return []
    return [Check.diagnostic("chains", "divergences", True, value=drawn.divergences)]


def support_failure(name: str, problem: str) -> Check:
    """The failed check of a variable with draws that no right sampler could give."""
    return Check(kind="diagnostic", quantity=name, statistic="support", outcome=Verdict.DISAGREE, detail=problem)
