"""Looks for shapes of a posterior that explain a poor fit: modes that chains do not pass between, and funnels."""

from collections.abc import Callable, Mapping

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.reference import Reference
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.parts import Hierarchy
from conjcheck.validation.results.records.draws import Sampled

# Modes are looked for in so many of the entries that are furthest off.
_MOST_ENTRIES = 4
# A marginal is cut into this many stretches of equal mass.
_STRETCHES = 100
# A few heavy draws make a bump in a weighted reference, so a stretch must hold at least so many effective ones.
_LEAST_DRAWS = 20
# A valley is a stretch where the density is this many times lower than somewhere on each side.
_VALLEY_RATIO = 8
# Fewer passes through a valley leave the weights of the modes to chance...
_FEWEST_PASSES = 40
# ...unless they are at least this share of the passes that independent draws would make.
_LEAST_SHARE_OF_PASSES = 0.2

# A funnel is looked for in so many scales.
_MOST_SCALES = 8
# Curvature is measured at about this many draws, with this step in the log of the scale.
_CURVATURE_DRAWS = 64
_CURVATURE_STEP = 0.1
# Two quantities with the same sign in this share of the draws are taken to be multiples of each other.
_SAME_SIGNS = 0.999


def separate_modes(reference: Reference, entries: Mapping[str, Array], summaries: Mapping[str, Sampled]) -> str | None:
    """Of the entries that are furthest off, the first with a valley that the chains seldom or never cross."""
    worst_first = sorted(summaries, key=lambda name: _largest_error(summaries[name]), reverse=True)
    for name in worst_first[:_MOST_ENTRIES]:
        if not is_discrete(reference.marginals[name]) and _has_uncrossed_valley(reference, name, entries[name]):
            return name
    return None


def _largest_error(summary: Sampled) -> float:
    return max(abs(summary.mean_error or 0), abs(summary.sd_error or 0), (summary.r_hat or 1) - 1)


def _has_uncrossed_valley(reference: Reference, name: str, values: Array) -> bool:
    """Whether an entry's exact marginal has a valley that its draws, shaped (chain, draw), cross too seldom."""
    stretches = int(np.clip(reference.cdf_error(name).least_ess / _LEAST_DRAWS, 2, _STRETCHES))
    levels = (np.arange(stretches) + 0.5) / stretches
    quantiles = reference.marginals[name].ppf(levels)
    # The stretches hold equal masses, so a wide one has a low density.
    widths = np.diff(quantiles)
    narrowest_below = np.minimum.accumulate(widths)
    narrowest_above = np.minimum.accumulate(widths[::-1])[::-1]
    width_at_lower_peak = np.maximum(narrowest_below, narrowest_above)
    is_valley = (widths > _VALLEY_RATIO * width_at_lower_peak) & (width_at_lower_peak > 0)
    for valley in np.flatnonzero(is_valley):
        mass_below = levels[valley : valley + 2].mean()
        middle = quantiles[valley : valley + 2].mean()
        passes = np.diff(values > middle, axis=1).sum()
        passes_if_independent = 2 * mass_below * (1 - mass_below) * values.size
        if passes < min(_FEWEST_PASSES, _LEAST_SHARE_OF_PASSES * passes_if_independent):
            return True
    return False


def funnel(model: ProbabilisticModel, positions: Array, unmatched: Mapping[str, Array]) -> tuple[str, list[str]] | None:
    """The scale that would gain most from non-centring, and its effects, if any would gain.

    `positions` are the draws, shaped (coordinate, draw). `unmatched` are entries of the fit that the model lacks.
    """
    if model.priors is None or model.density is None:
        return None
    hierarchy = model.priors.hierarchy
    thinned = positions[:, :: max(1, positions.shape[1] // _CURVATURE_DRAWS)]
    gains = {}
    for scale in list(hierarchy.scales)[:_MOST_SCALES]:
        if not _is_non_centred(hierarchy, scale, positions, unmatched):
            gains[scale] = _non_centring_gain(model.density.problem.log_density, hierarchy, scale, thinned)
    best = max(gains, key=gains.__getitem__, default=None)
    if best is not None and gains[best] > 1:
        return model.density.coordinate_names[best], hierarchy.scales[best]
    return None


def _is_non_centred(hierarchy: Hierarchy, scale: int, positions: Array, unmatched: Mapping[str, Array]) -> bool:
    """Whether the fit has this scale's standardised effects, and so was made from a non-centred form of the model.

    An effect moves with its scale in the direction of its standardised value, whatever its mean is.
    """
    if not unmatched:
        return False
    moved, _ = hierarchy.shifted(positions, scale, _CURVATURE_STEP)
    changes = np.delete(moved - positions, scale, axis=0)
    directions = np.sign(changes[changes.any(axis=1)])
    for values in unmatched.values():
        signs = np.sign(values.ravel())
        if np.ptp(signs) and ((directions == signs).mean(axis=1) > _SAME_SIGNS).any():
            return True
    return False


def _non_centring_gain(
    log_density: Callable[[Array], Array], hierarchy: Hierarchy, scale: int, positions: Array
) -> float:
    """The density's curvature along a scale alone, over its curvature when the scale's effects move with it."""
    direction = (np.arange(len(positions)) == scale)[:, None]
    # Both are second differences of the negative log density.
    alone = 2 * log_density(positions)[0]
    with_effects = alone.copy()
    for step in (-_CURVATURE_STEP, _CURVATURE_STEP):
        moved, log_jacobian = hierarchy.shifted(positions, scale, step)
        with_effects -= log_density(moved)[0] + log_jacobian
        alone -= log_density(positions + step * direction)[0]
    return np.nan_to_num(np.median(alone) / np.median(np.abs(with_effects)), posinf=1e300)
