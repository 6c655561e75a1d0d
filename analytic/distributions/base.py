"""The part of SciPy's frozen interface that follows from a density, a CDF and two moments."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array, Values

type Distribution = Any  # a frozen SciPy distribution, or one of ours that behaves like it


class Univariate(ABC):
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
        """Bisection over the floats themselves: 64 steps at any scale, however heavy the tail."""
        q = np.asarray(q, dtype=float)
        bounds = self.support()
        low, high = (np.full(q.shape, _float_rank(np.clip(end, -1e300, 1e300))) for end in bounds)
        with np.errstate(all="ignore"):
            for _ in range(64):
                middle = (low >> 1) + (high >> 1) + (low & high & 1)
                reached = self.cdf(_ranked_float(middle)) >= q
                low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        found = _ranked_float(high)
        return np.select([q == 0, q == 1, (q > 0) & (q < 1), True], [*bounds, found, np.nan])[()]

    def rvs(self, size: Any = None, random_state: Any = None) -> Values:
        return self.ppf(np.random.default_rng(random_state).random(size))


def _float_rank(value: float) -> int:
    return int(np.sign(value)) * int(np.float64(abs(value)).view(np.int64))


def _ranked_float(rank: Array) -> Array:
    return np.sign(rank) * np.asarray(np.abs(rank)).view(np.float64)


def is_discrete(distribution: Distribution) -> bool:
    family = getattr(distribution, "dist", distribution)
    return isinstance(family, stats.rv_discrete) or getattr(family, "discrete", False)


def log_density(distribution: Distribution, x: Values) -> Values:
    return distribution.logpmf(x) if is_discrete(distribution) else distribution.logpdf(x)


def moments(distribution: Distribution) -> tuple[float | None, float | None]:
    """Mean and sd, or None for one that does not exist or is not determined."""
    with np.errstate(all="ignore"):
        mean, variance = (float(value) for value in distribution.stats())
    # SciPy gives Student's t an infinite or NaN mean at df <= 1, and so on: neither is a value.
    if not np.isfinite(mean):
        return None, None
    return mean, float(np.sqrt(variance)) if np.isfinite(variance) else None


def _why_missing(distribution: Distribution, mean: float | None, sd: float | None) -> list[str]:
    missing = [name for name, value in (("mean", mean), ("sd", sd)) if value is None]
    undetermined = []
    if missing and getattr(distribution, "may_be_undetermined", False):
        values = dict(zip(("mean", "sd"), distribution.stats(), strict=True))
        undetermined = [name for name in missing if not np.isinf(values[name])]
    notes = []
    if undetermined:
        notes.append(f"the {' and '.join(undetermined)} {'is' if len(undetermined) == 1 else 'are'} not determined")
    if absent := [name for name in missing if name not in undetermined]:
        verb = "the sd does not exist" if absent == ["sd"] else "the mean does not exist, nor the sd"
        notes.append(f"{verb}: the tails are too heavy")
    return notes


def describe(distribution: Distribution, note: str | None = None) -> dict[str, Any]:
    mean, sd = moments(distribution)
    with np.errstate(all="ignore"):
        lower, median, upper = (float(value) for value in distribution.ppf([0.025, 0.5, 0.975]))
    joined = "; ".join(filter(None, [note, *_why_missing(distribution, mean, sd)])) or None
    return {"mean": mean, "sd": sd, "median": median, "lower": lower, "upper": upper, "note": joined}


def weighted_moment(weights: Array, values: Array) -> float:
    """A quadrature sum; infinite if nodes of no appreciable weight still carry it, as in a divergent integral."""
    with np.errstate(all="ignore"):
        terms = weights * values
        diverges = np.abs(terms[weights < 1e-60]).sum() > 1e-6 * np.abs(terms).sum()
    return np.inf if diverges else float(terms.sum())
