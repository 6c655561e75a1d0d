"""How far an average over draws may stray by chance. Each kind of draws has its own answer."""

from typing import Literal, NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.cases.draws.drawn import Drawn

type Scheme = Literal["chains", "many chains", "ensemble", "independent"]

_MANY, _VERY_MANY = 16, 64
# Nested sampling's weights are themselves estimates, which raises the variance of a parameter's spread by up to this.
_WEIGHTS_INFLATE = 1.5
# A weighted reference's variances come from 32 replicates or more.
_REFERENCE_DF = 31
_RESAMPLED_FROM = 0.05  # the share of draws that repeat another


class Precise(NamedTuple):
    ess: float
    df: float  # of that ESS, which is itself an estimate

    def beside(self, reference_ess: float) -> "Precise":
        """Of a difference from a reference that is itself a sample: Welch's (1947) test."""
        if reference_ess == np.inf:
            return self
        own, theirs = 1 / self.ess, 1 / reference_ess
        return Precise(1 / (own + theirs), (own + theirs) ** 2 / (own**2 / self.df + theirs**2 / _REFERENCE_DF))


def effective_size(values: Array) -> float:
    """ArviZ's ESS of the mean, never above the number of draws."""
    with np.errstate(all="ignore"):
        return float(np.fmin(array_stats.ess(values, method="mean"), values.size))


def scheme_of(drawn: Drawn) -> Scheme:
    chains, length = drawn.shape
    if drawn.kind in ("ensemble", "independent"):
        return drawn.kind
    if chains < _MANY:
        return "chains"
    # Walkers cannot be told from chains by their shape, and an ensemble's error bars hold for both.
    return "ensemble" if drawn.kind is None and length >= 200 else "many chains"


class ErrorBars:
    def __init__(self, drawn: Drawn, repeats: Array | None = None) -> None:
        """`repeats`: for each draw, how many others are the same point, beyond what autocorrelation shows."""
        self.scheme, (self.chains, self.length) = scheme_of(drawn), drawn.shape
        self.size = self.chains * self.length
        self.weights = drawn.weights
        self._dimensions = sum(values[0, 0].size for values in drawn.values.values())
        self.is_resampled = repeats is not None and np.mean(np.minimum(repeats, 1)) > _RESAMPLED_FROM
        self._shares = np.full(drawn.shape, 1 / self.size) if self.weights is None else self.weights
        self._repeats = repeats if repeats is not None and repeats.any() else None
        self.may_be_nested = self.is_resampled or self.weights is not None
        self._inflation = _WEIGHTS_INFLATE if self.may_be_nested else 1.0
        # No statistic gets more than this.
        self.most_ess = 1 / (self._shares**2).sum() / self._inflation

    @property
    def kind(self) -> str:
        weighted = "weighted " if self.weights is not None else "resampled " if self.is_resampled else ""
        return weighted + self.scheme

    def mean(self, series: Array) -> float:
        return float(series.mean() if self.weights is None else (series * self.weights).sum())

    def shares(self) -> Array:
        return self._shares

    def precision(self, series: Array) -> Precise:
        """Of the mean of a series shaped (chain, draw)."""
        deviations = series - self.mean(series)
        variance = self.mean(deviations**2)
        if not variance > 0:
            return Precise(self.most_ess, max(self.most_ess / 6, 1))
        terms = series if self.weights is None else self.size * self.weights * deviations
        dependence, most_df = self._dependence(terms)
        inverse = dependence * self._independent_part(self._shares**2, deviations, variance)
        if self._repeats is not None:
            inverse += self._independent_part(self._repeats * self._shares**2, deviations, variance)
        ess = 1 / max(inverse * self._inflation, inverse + self._shrinkage_part(deviations, variance))
        # An ESS is about as precise as a variance from a sixth as many draws.
        return Precise(ess, max(min(ess / 6, most_df), 1))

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
        if self.chains >= _VERY_MANY or (self.chains >= _MANY and self.length < 50):
            # Independent chains need not be long: the scatter of their means is the error bar.
            factor = float(self.length * terms.mean(axis=1).var(ddof=1) / terms.var())
            most_df = (self.chains - 1) / 2
        else:
            factor, most_df = self.size / effective_size(terms), np.inf
        if self.scheme == "ensemble" and self.length >= 8:
            # Walkers steer by each other, which only the wandering of their average can show.
            average = terms.mean(axis=0, keepdims=True)
            factor = max(factor, float(self.size * average.var() / terms.var() / effective_size(average)))
        return float(np.fmax(factor, 1.0)), most_df
