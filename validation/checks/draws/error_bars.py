"""How far an average over draws may stray by chance, as an effective sample size (ESS).

The answer depends on how the draws were made: as a few long chains, as many short ones, as an ensemble of walkers, or
independently; and on whether they are weighted or resampled. A series is one value for each draw, shaped (chain, draw).
"""

from typing import Literal, NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.cases.draws.drawn import Drawn

type Scheme = Literal["chains", "many chains", "ensemble", "independent"]

# From this many chains on, no one of them need be long.
_MANY_CHAINS = 16
# From this many on, the scatter of their means is the error bar, however long they are.
_VERY_MANY_CHAINS = 64
# Nested sampling's weights are themselves estimates, which raises the variance of a parameter's spread by up to this.
_WEIGHTS_INFLATE = 1.5
# A weighted reference's variances come from 32 replicates or more.
_REFERENCE_DF = 31
# Draws are taken to be resampled if more than this share of them repeat another.
_RESAMPLED_FROM = 0.05
# An ESS is about as precise as a variance from a sixth as many draws.
DRAWS_PER_DF = 6


class EffectiveSize(NamedTuple):
    ess: float
    # The degrees of freedom of that ESS, which is itself an estimate.
    df: float

    def beside(self, reference_ess: float) -> "EffectiveSize":
        """The effective size of a difference from a reference that is itself a sample, as in Welch's (1947) test."""
        if reference_ess == np.inf:
            return self
        draws_variance = 1 / self.ess
        reference_variance = 1 / reference_ess
        variance = draws_variance + reference_variance
        df = variance**2 / (draws_variance**2 / self.df + reference_variance**2 / _REFERENCE_DF)
        return EffectiveSize(1 / variance, df)


def effective_size(values: Array) -> float:
    """ArviZ's ESS of the mean of a series, but never above the number of draws."""
    with np.errstate(all="ignore"):
        return float(np.fmin(array_stats.ess(values, method="mean"), values.size))


def scheme_of(drawn: Drawn) -> Scheme:
    """Which error bars the draws get, from their stated kind and their shape."""
    chains, length = drawn.shape
    if drawn.kind in ("ensemble", "independent"):
        return drawn.kind
    if chains < _MANY_CHAINS:
        return "chains"
    # Walkers cannot be told from chains by their shape, and an ensemble's error bars hold for both.
    return "ensemble" if drawn.kind is None and length >= 200 else "many chains"


class ErrorBars:
    """Averages over one set of draws, and their effective sizes."""

    def __init__(self, drawn: Drawn, repeats: Array | None = None) -> None:
        """`repeats` says for each draw how many others are the same point, beyond what autocorrelation shows."""
        self.scheme = scheme_of(drawn)
        self.chains, self.length = drawn.shape
        self.size = self.chains * self.length
        # None unless the draws are weighted.
        self.weights = drawn.weights
        # Each draw's share of an average, whether or not they are.
        self.shares = np.full(drawn.shape, 1 / self.size) if self.weights is None else self.weights
        self.is_resampled = repeats is not None and np.mean(np.minimum(repeats, 1)) > _RESAMPLED_FROM
        self.may_be_nested = self.is_resampled or self.weights is not None
        self._dimensions = sum(values[0, 0].size for values in drawn.values.values())
        self._repeats = repeats if repeats is not None and repeats.any() else None
        self._inflation = _WEIGHTS_INFLATE if self.may_be_nested else 1.0
        # No statistic gets a larger ESS than this.
        self.most_ess = 1 / (self.shares**2).sum() / self._inflation

    @property
    def kind(self) -> str:
        """The name of these error bars in a record."""
        if self.weights is not None:
            return f"weighted {self.scheme}"
        if self.is_resampled:
            return f"resampled {self.scheme}"
        return self.scheme

    @property
    def is_plain(self) -> bool:
        """Whether the draws are neither weighted nor resampled."""
        return not self.may_be_nested

    @property
    def are_plain_chains(self) -> bool:
        """Whether the draws are a few unweighted chains, for which the usual diagnostics of MCMC hold."""
        return self.is_plain and self.scheme == "chains"

    def mean(self, series: Array) -> float:
        return float(series.mean() if self.weights is None else (series * self.weights).sum())

    def size_of_mean(self, series: Array) -> EffectiveSize:
        """The number of independent draws that would give the mean of this series as precisely."""
        deviations = series - self.mean(series)
        variance = self.mean(deviations**2)
        if not variance > 0:
            return EffectiveSize(self.most_ess, max(self.most_ess / DRAWS_PER_DF, 1))
        terms = series if self.weights is None else self.size * self.weights * deviations
        dependence, most_df = self._dependence(terms)
        inverse_ess = dependence * self._independent_part(self.shares**2, deviations, variance)
        if self._repeats is not None:
            inverse_ess += self._independent_part(self._repeats * self.shares**2, deviations, variance)
        ess = 1 / max(inverse_ess * self._inflation, inverse_ess + self._shrinkage_part(deviations, variance))
        return EffectiveSize(ess, max(min(ess / DRAWS_PER_DF, most_df), 1))

    @staticmethod
    def _independent_part(squared_shares: Array, deviations: Array, variance: float) -> float:
        """Kish's 1 / ESS, or more where the heavy draws are also the far ones."""
        return float(max(squared_shares.sum(), (squared_shares * deviations**2).sum() / variance))

    def _shrinkage_part(self, deviations: Array, variance: float) -> float:
        """What nested sampling adds to 1 / ESS for a series that follows the order of its draws, and so the likelihood.

        The error of its log weights is a random walk along that order, with steps of 1 / live points (Skilling, 2006).
        In d dimensions, a normal posterior's Kish ESS is √(2πd) times the live points. For draws in a random order,
        this comes to next to nothing.
        """
        if self.weights is None or self.scheme != "independent":
            return 0.0
        squared_step = 2 * np.pi * self._dimensions * (self.weights**2).sum() ** 2
        return float(squared_step * (np.cumsum(self.weights * deviations) ** 2).sum() / variance)

    def _dependence(self, terms: Array) -> tuple[float, float]:
        """The factor by which dependence between draws raises a variance, and a cap on the degrees of freedom."""
        if self.scheme == "independent":
            return 1.0, np.inf
        if self.chains >= _VERY_MANY_CHAINS or (self.chains >= _MANY_CHAINS and self.length < 50):
            # Independent chains need not be long: the scatter of their means is the error bar.
            factor = float(self.length * terms.mean(axis=1).var(ddof=1) / terms.var())
            most_df = (self.chains - 1) / 2
        else:
            factor = self.size / effective_size(terms)
            most_df = np.inf
        if self.scheme == "ensemble" and self.length >= 8:
            # Walkers steer by each other, which only the wandering of their average can show.
            average = terms.mean(axis=0, keepdims=True)
            factor = max(factor, float(self.size * average.var() / terms.var() / effective_size(average)))
        return float(np.fmax(factor, 1.0)), most_df
