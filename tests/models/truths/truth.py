"""What is known about a posterior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

LEVELS = np.array([0.001, 0.02, 0.1, 0.22, 0.35, 0.45, 0.5, 0.55, 0.65, 0.78, 0.9, 0.98, 0.999])
# Where a CDF is cheap.
MANY_LEVELS = np.r_[0.0002, 0.002, np.linspace(0.01, 0.99, 50), 0.998, 0.9998]


class Marginal(NamedTuple):
    cdf: Callable[[np.ndarray], np.ndarray]
    points: np.ndarray  # where to compare: near its quantiles
    # NaN where it is not known, and infinite where it does not exist.
    mean: float = np.nan
    sd: float = np.nan

    def through(self, forward: Callable, back: Callable) -> "Marginal":
        """Of an increasing function of this quantity."""
        return Marginal(lambda x: self.cdf(back(x)), forward(self.points))

    def shifted(self, by: float) -> "Marginal":
        return Marginal(lambda x: self.cdf(x - by), self.points + by, self.mean + by, self.sd)


@dataclass(frozen=True)
class Truth:
    marginals: Mapping[str, Marginal]
    log_evidence: float | None  # None under an improper prior
    error: float = 1e-9  # of the CDFs and the log evidence

    def __getitem__(self, name: str) -> Marginal:
        return self.marginals[name]

    def __or__(self, other: "Truth | Mapping[str, Marginal]") -> "Truth":
        """With further marginals of the same posterior."""
        if not isinstance(other, Truth):
            return replace(self, marginals={**self.marginals, **other})
        return replace(self | other.marginals, error=max(self.error, other.error))

    def improper_prior(self) -> "Truth":
        return replace(self, log_evidence=None)

    def state(self) -> dict[str, Any]:
        """As JSON, with each CDF at its points alone."""
        tables = {
            name: [np.asarray(part, float).tolist() for part in (each.cdf(each.points), *each[1:])]
            for name, each in self.marginals.items()
        }
        return {"tables": tables, "log_evidence": self.log_evidence, "error": self.error}

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "Truth":
        marginals = {
            name: Marginal(lambda _, levels=levels: np.array(levels), np.array(points), *moments)
            for name, (levels, points, *moments) in state["tables"].items()
        }
        return Truth(marginals, state["log_evidence"], state["error"])


def known(distributions: Mapping[str, Any], log_evidence: float | None) -> Truth:
    """From frozen distributions."""
    marginals = {name: Marginal(d.cdf, d.ppf(MANY_LEVELS), d.mean(), d.std()) for name, d in distributions.items()}
    return Truth(marginals, log_evidence)


def blend(parts: Sequence[Marginal], weights: Sequence[float]) -> Marginal:
    means, sds = np.array([(part.mean, part.sd) for part in parts]).T
    mean = np.dot(weights, means)
    return Marginal(
        lambda x: np.dot(weights, [part.cdf(x) for part in parts]),
        np.sort(np.concatenate([part.points for part in parts])),
        mean,
        np.sqrt(np.dot(weights, sds**2 + (means - mean) ** 2)),
    )


def mixture(chunks: Sequence[tuple[np.ndarray, Any]]) -> Marginal:
    """Each chunk is weights, and a frozen distribution with parameters that broadcast to them. All sum to 1."""

    def expect(of: Callable[[Any], np.ndarray]) -> float:
        return sum(np.sum(weights * of(part), where=weights > 0) for weights, part in chunks)

    rng = np.random.default_rng(0)
    draws = np.concatenate([part.rvs(weights.shape, rng).ravel() for weights, part in chunks])
    mass = np.concatenate([weights.ravel() for weights, _ in chunks])
    mean = expect(lambda part: part.mean())
    spread = np.concatenate([(weights * (part.var() + (part.mean() - mean) ** 2)).ravel() for weights, part in chunks])
    return Marginal(
        np.vectorize(lambda x: expect(lambda part: part.cdf(x))),
        np.quantile(draws[mass > 0], LEVELS, weights=mass[mass > 0], method="inverted_cdf"),
        *settled_moments(mean, spread[mass > 0], mass[mass > 0]),
    )


def settled_moments(mean: float, spread: np.ndarray, mass: np.ndarray) -> tuple[float, float]:
    """The mean and sd, unless much of the variance comes from the lightest nodes, and so perhaps from beyond them."""
    if spread[mass < 1e-8 * mass.max()].sum() > 1e-4 * spread.sum():
        return np.nan, np.nan
    return mean, np.sqrt(spread.sum())


def piecewise(name: str, log_joint: Callable[[np.ndarray], np.ndarray], breaks: Sequence[float]) -> Truth:
    """Of one parameter, whose density is smooth between the breaks and negligible outside them."""
    nodes, weights = np.polynomial.legendre.leggauss(100)

    def rule(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        at = low + (high - low) / 2 * (1 + nodes)
        return at, (high - low) / 2 * weights * np.exp(log_joint(at[:, None])).ravel()

    at, mass = np.transpose([rule(low, high) for low, high in pairwise(breaks)], (1, 0, 2))
    evidence = mass.sum()

    def cdf(x: float) -> float:
        piece = np.clip(np.searchsorted(breaks, x) - 1, 0, len(at) - 1)
        return (mass[:piece].sum() + rule(breaks[piece], np.clip(x, breaks[0], breaks[-1]))[1].sum()) / evidence

    mean = np.average(at, weights=mass)
    points = np.interp(MANY_LEVELS, mass.cumsum() / evidence, at.ravel())
    sd = np.sqrt(np.average((at - mean) ** 2, weights=mass))
    return Truth({name: Marginal(np.vectorize(cdf), points, mean, sd)}, np.log(evidence))
