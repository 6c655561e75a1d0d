"""The base class of our univariate distributions, and summaries that work for ours and SciPy's alike."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array, Values

type Distribution = Any  # a frozen SciPy distribution, or one of ours that behaves like it

# Stands for an infinite end of a range, with room left for arithmetic.
HUGE = 1e300
# There are fewer than 2**64 floats, so this many halvings leave only one.
_BISECTION_STEPS = 64
# A quadrature node with less weight than this should add nothing to a moment.
_NEGLIGIBLE_WEIGHT = 1e-60
# A moment is taken to diverge if such nodes carry more than this share of it.
_DIVERGENT_SHARE = 1e-6


class Univariate(ABC):
    """The part of SciPy's frozen interface that follows from a density, a CDF and two moments."""

    discrete = False
    # Whether a moment that is NaN is one that could not be determined. To SciPy it is one that does not exist.
    may_be_undetermined = False

    @abstractmethod
    def support(self) -> tuple[float, float]: ...

    @abstractmethod
    def logpdf(self, x: Values) -> Values: ...

    @abstractmethod
    def cdf(self, x: Values) -> Values: ...

    @abstractmethod
    def sf(self, x: Values) -> Values: ...

    @abstractmethod
    def mean(self) -> float: ...

    @abstractmethod
    def var(self) -> float: ...

    def pdf(self, x: Values) -> Values:
        return np.exp(self.logpdf(x))

    def logpmf(self, k: Values) -> Values:
        return self.logpdf(k)

    def pmf(self, k: Values) -> Values:
        return self.pdf(k)

    def logcdf(self, x: Values) -> Values:
        return np.log(self.cdf(x))

    def logsf(self, x: Values) -> Values:
        return np.log(self.sf(x))

    def std(self) -> float:
        return np.sqrt(self.var())

    def stats(self) -> tuple[float, float]:
        return self.mean(), self.var()

    def median(self) -> float:
        return self.ppf(0.5)

    def interval(self, confidence: float) -> tuple[float, float]:
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def isf(self, q: Values) -> Values:
        return self.ppf(1 - np.asarray(q))

    def ppf(self, q: Values) -> Values:
        """Invert the CDF by bisection over the ranks of the floats, which works at any scale and for any tail."""
        q = np.asarray(q, dtype=float)
        lower, upper = self.support()
        low = np.full(q.shape, _rank_of_float(np.clip(lower, -HUGE, HUGE)))
        high = np.full(q.shape, _rank_of_float(np.clip(upper, -HUGE, HUGE)))
        with np.errstate(all="ignore"):
            for _ in range(_BISECTION_STEPS):
                middle = (low >> 1) + (high >> 1) + (low & high & 1)  # (low + high) // 2, without overflow
                is_reached = self.cdf(_float_of_rank(middle)) >= q
                low = np.where(is_reached, low, middle)
                high = np.where(is_reached, middle, high)
        return with_ends(q, _float_of_rank(high), lower, upper)

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        return self.ppf(np.random.default_rng(random_state).random(size))


def _rank_of_float(value: float) -> int:
    """Return the position of a float among all floats, counted from zero. For a positive one, that is its bits."""
    return int(np.sign(value)) * int(np.float64(abs(value)).view(np.int64))


def _float_of_rank(rank: Array) -> Array:
    return np.sign(rank) * np.asarray(np.abs(rank)).view(np.float64)


def with_ends(q: Array, quantiles: Array, lower: float, upper: float) -> Values:
    """Return the quantiles at levels `q`, but the support's ends at 0 and 1, and NaN beyond those, as SciPy does."""
    conditions = [q == 0, q == 1, (q > 0) & (q < 1)]
    return np.select(conditions, [lower, upper, quantiles], default=np.nan)[()]


def is_discrete(distribution: Distribution) -> bool:
    family = getattr(distribution, "dist", distribution)
    return isinstance(family, stats.rv_discrete) or getattr(family, "discrete", False)


def log_density(distribution: Distribution, x: Values) -> Values:
    """Return the log of the density or, for a discrete distribution, of the probability."""
    return distribution.logpmf(x) if is_discrete(distribution) else distribution.logpdf(x)


def moments(distribution: Distribution) -> tuple[float | None, float | None]:
    """Return the mean and sd, with None for one that does not exist or is not determined."""
    with np.errstate(all="ignore"):
        mean, variance = map(float, distribution.stats())
    # SciPy gives Student's t an infinite or NaN mean at df <= 1, and so on: neither is a value.
    if not np.isfinite(mean):
        return None, None
    if not np.isfinite(variance):
        return mean, None
    return mean, float(np.sqrt(variance))


def _notes_on_missing_moments(distribution: Distribution, mean: float | None, sd: float | None) -> list[str]:
    """Say of each moment that is None whether it could not be determined, or does not exist."""
    missing = [name for name, value in (("mean", mean), ("sd", sd)) if value is None]
    undetermined = []
    if missing and getattr(distribution, "may_be_undetermined", False):
        raw_moments = dict(zip(("mean", "sd"), distribution.stats(), strict=True))
        undetermined = [name for name in missing if not np.isinf(raw_moments[name])]
    nonexistent = [name for name in missing if name not in undetermined]

    notes = []
    if undetermined:
        verb = "is" if len(undetermined) == 1 else "are"
        notes.append(f"the {' and '.join(undetermined)} {verb} not determined")
    if "mean" in nonexistent:
        notes.append("the mean does not exist, nor the sd: the tails are too heavy")
    elif nonexistent:
        notes.append("the sd does not exist: the tails are too heavy")
    return notes


def describe(distribution: Distribution, note: str | None = None) -> dict[str, Any]:
    """Return the mean, sd, median and central 95% interval, and `note` with the reason for any missing moment."""
    mean, sd = moments(distribution)
    with np.errstate(all="ignore"):
        lower, median, upper = map(float, distribution.ppf([0.025, 0.5, 0.975]))
    notes = [note] if note else []
    notes += _notes_on_missing_moments(distribution, mean, sd)
    joined_notes = "; ".join(notes) if notes else None
    return {"mean": mean, "sd": sd, "median": median, "lower": lower, "upper": upper, "note": joined_notes}


def weighted_moment(weights: Array, values: Array) -> float:
    """Return the quadrature sum of `values`, or infinity if it diverges, so that negligible nodes carry it."""
    with np.errstate(all="ignore"):
        terms = weights * values
        far_terms = terms[weights < _NEGLIGIBLE_WEIGHT]
        diverges = np.abs(far_terms).sum() > _DIVERGENT_SHARE * np.abs(terms).sum()
    return np.inf if diverges else float(terms.sum())
