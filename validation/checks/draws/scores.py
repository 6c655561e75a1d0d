"""Draws put through the exact CDFs. Correct draws come out uniform, whatever the posterior's tails."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.fields import unit_diagonal
from conjcheck.analytic.core.variables import Params, Support
from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.distributions.mixture import Compound
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.reference import Pivot, Reference

RADIUS = "joint distance from the centre"
_COARSEST_STEP = 1e-4
_KNOTS = ndtr(np.linspace(-4.5, 4.5, 361))


class Precision(NamedTuple):
    """How the draws were stored: the relative step between neighbours, and where they underflow."""

    step: float = 2.3e-16
    tiny: float = 1e-300

    @classmethod
    def of(cls, draws: Params) -> "Precision":
        values = np.concatenate([np.ravel(array)[:: max(1, np.size(array) // 300)] for array in draws.values()])
        values = values[np.isfinite(values)]
        with np.errstate(over="ignore"):
            if np.array_equal(values, values.astype(np.float32)):
                return cls(1.2e-7, 1e-37)
        for digits in range(1, 15):
            if all(float(f"{value:.{digits}g}") == value for value in values):
                return cls(10.0 ** (1 - digits))
        return cls()


def normal_scores(uniform: Array) -> Array:
    return ndtri(np.clip(uniform, 1e-16, 1 - 1e-16))


def edges(distribution: Distribution, precision: Precision) -> tuple[float, float]:
    """Past these, rounding has merged a draw with the edge of the support, and only its side is known."""
    margin, (lower, upper) = max(1e-12, 20 * precision.step), distribution.support()
    lower = lower + max(margin * abs(lower), precision.tiny) if np.isfinite(lower) else -1 / precision.tiny
    upper = upper - margin * abs(upper) if np.isfinite(upper) else 1 / precision.tiny
    return lower, upper


def _cdf(distribution: Distribution, values: Array) -> Array:
    if not isinstance(distribution, Compound) or values.size < 2 * len(_KNOTS):
        return distribution.cdf(values)
    # Each value would cost a quadrature, but normal scores are close to linear between order statistics.
    knots = np.unique(np.quantile(values, np.r_[0, _KNOTS, 1], method="nearest"))
    return ndtr(np.interp(values, knots, normal_scores(distribution.cdf(knots))))


def uniform_scores(distribution: Distribution, values: Array, precision: Precision, rng: np.random.Generator) -> Array:
    """The CDF at each value, spread at random over any probability that the stored value cannot resolve."""
    with np.errstate(all="ignore"):
        if is_discrete(distribution):
            distinct, where = np.unique(values, return_inverse=True)
            below, through = distribution.cdf(distinct - 1)[where], distribution.cdf(distinct)[where]
            return below + (through - below) * rng.random(values.shape)
        values, (lower, upper) = comparable(distribution, values), edges(distribution, precision)
        uniform = np.array(_cdf(distribution, np.clip(values, lower, upper)))
        low, high = values < lower, values > upper
        uniform[low] *= rng.random(low.sum())
        uniform[high] = 1 - (1 - uniform[high]) * rng.random(high.sum())
    return uniform


def resolved(distribution: Distribution, values: Array, precision: Precision) -> Array:
    lower, upper = edges(distribution, precision)
    values = comparable(distribution, values)
    return (values > lower) & (values < upper)


def all_scores(
    reference: Reference, draws: Params, precision: Precision, rng: np.random.Generator
) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """Uniform scores by quantity, parameters first; and by group, the names of those that are independent."""
    entries = reference.entries(draws)
    scores = {name: uniform_scores(law, entries[name], precision, rng) for name, law in reference.marginals.items()}
    with np.errstate(all="ignore"):
        pivots = reference.pivots(draws)
    groups: dict[str, list[str]] = {}
    for pivot in pivots:
        groups.setdefault(pivot.group, []).append(pivot.name)
        if pivot.name not in scores:
            scores[pivot.name] = uniform_scores(pivot.distribution, pivot.values, precision, rng)
    for group, names in groups.items():
        if len(names) > 1:
            radius = sum(normal_scores(scores[name]) ** 2 for name in names)
            scores[f"{RADIUS} of {group}" if group else RADIUS] = stats.chi2.cdf(radius, len(names))
    return scores, groups


def rounding_blur(reference: Reference, draws: Params, precision: Precision, rng: np.random.Generator) -> float:
    """How far, in probability, rounding at this precision moves the pivot that it moves most."""
    chains, length = next(iter(draws.values())).shape[:2]
    few = {name: values[:, :: max(1, chains * length // 200)] for name, values in draws.items()}
    nudged = {name: v * (1 + precision.step * rng.uniform(-0.5, 0.5, v.shape)) for name, v in few.items()}
    blurs = [0.0]

    def pivots(params: Params) -> list[Pivot]:
        entries = ((name, reference.marginals[name], values) for name, values in reference.entries(params).items())
        return reference.pivots(params) or [Pivot(*entry) for entry in entries if not is_discrete(entry[1])]

    with np.errstate(all="ignore"):
        for (_, distribution, before, _), (_, _, after, _) in zip(*map(pivots, (few, nudged)), strict=True):
            clear = resolved(distribution, before, precision)
            pair = distribution.cdf(comparable(distribution, np.stack([before[clear], after[clear]])))
            blurs.append(np.nansum(np.abs(pair[0] - pair[1])) / max(1, clear.sum()))
    return max(blurs)


def _outside(distribution: Distribution, values: Array, precision: Precision, is_seen: bool = True) -> Array:
    """`is_seen` if a discrete one has all its values. Weighted draws may have missed a rare one."""
    lower, upper = distribution.support() if is_seen or not is_discrete(distribution) else (-np.inf, np.inf)
    with np.errstate(invalid="ignore"):
        beyond = (values < lower - precision.step * abs(lower)) | (values > upper + precision.step * abs(upper))
    return beyond | (values != np.round(values)) if is_discrete(distribution) else beyond


def invalid_draws(reference: Reference, draws: Params, precision: Precision) -> tuple[str, str] | None:
    """A variable with draws that no sampler of this posterior could give, and what is wrong with them."""
    for variable in reference.variables:
        values = draws[variable.name]
        # Another variable may have passed through a map, which hides how the draws were rounded.
        own_step = min(Precision.of({variable.name: values}).step, _COARSEST_STEP)
        slack = max(1e-9, 20 * precision.step, 20 * own_step)
        if missing := int(np.isnan(values).sum()):
            return variable.name, f"NaN stands in {missing:,} of them"
        if variable.support is Support.BY_ENTRY:
            columns = reference.entries({variable.name: values}).items()
            is_seen = reference.basis == "exact"
            outside = np.array([_outside(reference.marginals[n], column, precision, is_seen) for n, column in columns])
        elif variable.support is Support.SIMPLEX:
            outside = (values < 0).any(axis=-1) | ~(np.abs(values.sum(axis=-1) - 1) <= slack)
        elif variable.labels and not np.isfinite(values).all():
            outside = ~np.isfinite(values)
        elif variable.support is Support.DEFINITE:
            unit = unit_diagonal(values)
            outside = (np.abs(unit - unit.mT).max(axis=(-2, -1)) > 1e3 * slack) | (
                np.linalg.eigvalsh(unit)[..., 0] < -slack
            )
        elif variable.labels or variable.support is Support.CIRCLE:
            outside = ~np.isfinite(values)
        else:
            # An inverse gamma of tiny shape has real mass past the largest float.
            overflow = np.isinf(values) & (variable.support is Support.REAL)
            outside = overflow | _outside(reference.marginals[variable.name], values, precision)
        if outside.any():
            return variable.name, f"{int(outside.sum()):,} of its draws lie outside the posterior's support"
    return None
