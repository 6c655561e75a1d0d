"""Puts draws through the exact CDFs. Correct draws come out as uniform scores, whatever the posterior's tails.

A stored draw has been rounded, so each step allows for the draws' `Precision`. Draws that lie outside the support have
no score, and `invalid_draws` finds them. Draws are shaped (chain, draw, ...), and scores (chain, draw).
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.fields import unit_diagonal
from conjcheck.analytic.core.variables import Params, Support, Variable
from conjcheck.analytic.distributions.base import Distribution, is_discrete
from conjcheck.analytic.distributions.mixture import Compound
from conjcheck.analytic.distributions.tabulated import comparable
from conjcheck.analytic.reference import Pivot, Reference

# By group, the names of pivots that are independent of each other. A pivot is a function of the parameters whose exact
# distribution is known.
type PivotGroups = Mapping[str, list[str]]

# However few digits a variable seems to have, its rounding excuses no more than this relative step would.
_COARSEST_STEP = 1e-4
# The levels of the order statistics at which a costly CDF is evaluated.
_KNOTS = ndtr(np.linspace(-4.5, 4.5, 361))
# About so many values of each variable show how it was stored.
_VALUES_FOR_PRECISION = 300
# About so many draws show how far rounding moves a score.
_DRAWS_FOR_BLUR = 200


class Precision(NamedTuple):
    """How the draws were stored. The defaults are those of double precision."""

    # The relative step between neighbouring values.
    step: float = 2.3e-16
    # Smaller values may have underflowed.
    tiny: float = 1e-300

    @classmethod
    def of(cls, draws: Params) -> "Precision":
        """Recognises single precision, or a fixed number of decimal digits."""
        thinned = [np.ravel(array)[:: max(1, np.size(array) // _VALUES_FOR_PRECISION)] for array in draws.values()]
        values = np.concatenate(thinned)
        values = values[np.isfinite(values)]
        with np.errstate(over="ignore"):
            if np.array_equal(values, values.astype(np.float32)):
                return cls(step=1.2e-7, tiny=1e-37)
        for digits in range(1, 15):
            if all(float(f"{value:.{digits}g}") == value for value in values):
                return cls(step=10.0 ** (1 - digits))
        return cls()


def normal_scores(uniform: Array) -> Array:
    """Uniform scores as standard normal ones, which are always finite."""
    return ndtri(np.clip(uniform, 1e-16, 1 - 1e-16))


def edges(distribution: Distribution, precision: Precision) -> tuple[float, float]:
    """The two values past which rounding has merged a draw with the edge of the support, so only its side is known."""
    margin = max(1e-12, 20 * precision.step)
    lower, upper = distribution.support()
    lower = lower + max(margin * abs(lower), precision.tiny) if np.isfinite(lower) else -1 / precision.tiny
    upper = upper - margin * abs(upper) if np.isfinite(upper) else 1 / precision.tiny
    return lower, upper


def is_resolved(distribution: Distribution, values: Array, precision: Precision) -> Array:
    """A mask of the values that rounding has not merged with an edge of the support."""
    lower, upper = edges(distribution, precision)
    values = comparable(distribution, values)
    return (values > lower) & (values < upper)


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
            distinct, indices = np.unique(values, return_inverse=True)
            below = distribution.cdf(distinct - 1)[indices]
            through = distribution.cdf(distinct)[indices]
            return below + (through - below) * rng.random(values.shape)
        values = comparable(distribution, values)
        lower, upper = edges(distribution, precision)
        uniform = np.array(_cdf(distribution, np.clip(values, lower, upper)))
        is_low = values < lower
        is_high = values > upper
        uniform[is_low] *= rng.random(is_low.sum())
        uniform[is_high] = 1 - (1 - uniform[is_high]) * rng.random(is_high.sum())
    return uniform


def radius_name(group: str) -> str:
    """The name of the score for the squared length of a group's normal scores."""
    name = "joint distance from the centre"
    return f"{name} of {group}" if group else name


def all_scores(
    reference: Reference, draws: Params, precision: Precision, rng: np.random.Generator
) -> tuple[dict[str, Array], PivotGroups]:
    """Returns the uniform scores of the parameters, the pivots and each group's radius, by name; and the groups."""
    entries = reference.entries(draws)
    scores = {}
    for name, marginal in reference.marginals.items():
        scores[name] = uniform_scores(marginal, entries[name], precision, rng)
    with np.errstate(all="ignore"):
        pivots = reference.pivots(draws)
    groups: dict[str, list[str]] = {}
    for pivot in pivots:
        groups.setdefault(pivot.group, []).append(pivot.name)
        if pivot.name not in scores:
            scores[pivot.name] = uniform_scores(pivot.distribution, pivot.values, precision, rng)
    for group, names in groups.items():
        if len(names) > 1:
            squared_radius = sum(normal_scores(scores[name]) ** 2 for name in names)
            scores[radius_name(group)] = stats.chi2.cdf(squared_radius, len(names))
    return scores, groups


def _continuous_pivots(reference: Reference, draws: Params) -> list[Pivot]:
    """The reference's pivots or, if it has none, its continuous entries."""
    pivots = reference.pivots(draws)
    if pivots:
        return pivots
    entries = [Pivot(name, reference.marginals[name], values) for name, values in reference.entries(draws).items()]
    return [entry for entry in entries if not is_discrete(entry.distribution)]


def rounding_blur(reference: Reference, draws: Params, precision: Precision, rng: np.random.Generator) -> float:
    """How far, in probability, rounding at this precision moves the pivot that it moves most."""
    chains, length = next(iter(draws.values())).shape[:2]
    stride = max(1, chains * length // _DRAWS_FOR_BLUR)
    thinned = {name: values[:, ::stride] for name, values in draws.items()}
    nudged = {}
    for name, values in thinned.items():
        nudged[name] = values * (1 + precision.step * rng.uniform(-0.5, 0.5, values.shape))

    blurs = [0.0]
    with np.errstate(all="ignore"):
        pairs = zip(_continuous_pivots(reference, thinned), _continuous_pivots(reference, nudged), strict=True)
        for before, after in pairs:
            distribution = before.distribution
            resolved = is_resolved(distribution, before.values, precision)
            both = np.stack([before.values[resolved], after.values[resolved]])
            cdf_before, cdf_after = distribution.cdf(comparable(distribution, both))
            blurs.append(np.nansum(np.abs(cdf_before - cdf_after)) / max(1, resolved.sum()))
    return max(blurs)


def invalid_draws(reference: Reference, draws: Params, precision: Precision) -> tuple[str, str] | None:
    """The first variable with draws that no sampler of this posterior could give, and what is wrong with them."""
    for variable in reference.variables:
        values = draws[variable.name]
        if nan_count := int(np.isnan(values).sum()):
            return variable.name, f"NaN stands in {nan_count:,} of them"
        if outside_count := int(_outside_support(reference, variable, values, precision).sum()):
            return variable.name, f"{outside_count:,} of its draws lie outside the posterior's support"
    return None


def _outside_support(reference: Reference, variable: Variable, values: Array, precision: Precision) -> Array:
    """A mask of one variable's draws, or of their entries, that lie outside its support by more than rounding."""
    # Another variable may have passed through a map, which hides how the draws were rounded.
    variable_step = min(Precision.of({variable.name: values}).step, _COARSEST_STEP)
    slack = max(1e-9, 20 * precision.step, 20 * variable_step)
    if variable.support is Support.BY_ENTRY:
        knows_all_values = reference.basis == "exact"
        masks = []
        for name, column in reference.entries({variable.name: values}).items():
            masks.append(_outside_marginal(reference.marginals[name], column, precision, knows_all_values))
        return np.array(masks)
    if variable.support is Support.SIMPLEX:
        return (values < 0).any(axis=-1) | ~(np.abs(values.sum(axis=-1) - 1) <= slack)
    if variable.labels and not np.isfinite(values).all():
        return ~np.isfinite(values)
    if variable.support is Support.DEFINITE:
        correlations = unit_diagonal(values)
        is_asymmetric = np.abs(correlations - correlations.mT).max(axis=(-2, -1)) > 1e3 * slack
        is_indefinite = np.linalg.eigvalsh(correlations)[..., 0] < -slack
        return is_asymmetric | is_indefinite
    if variable.labels or variable.support is Support.CIRCLE:
        return ~np.isfinite(values)
    # Only a real variable may not overflow: an inverse gamma of tiny shape has mass past the largest float.
    has_overflowed = np.isinf(values) & (variable.support is Support.REAL)
    return has_overflowed | _outside_marginal(reference.marginals[variable.name], values, precision)


def _outside_marginal(
    distribution: Distribution, values: Array, precision: Precision, knows_all_values: bool = True
) -> Array:
    """A mask of the values that a distribution cannot take.

    A discrete marginal that was made from weighted draws may have missed a rare value, and so does not know them all.
    """
    if is_discrete(distribution) and not knows_all_values:
        return values != np.round(values)
    lower, upper = distribution.support()
    with np.errstate(invalid="ignore"):
        is_beyond = (values < lower - precision.step * abs(lower)) | (values > upper + precision.step * abs(upper))
    if is_discrete(distribution):
        return is_beyond | (values != np.round(values))
    return is_beyond
