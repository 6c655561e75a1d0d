"""Shapes of a posterior that explain a poor fit: modes that chains do not pass between, and funnels."""

from collections.abc import Mapping

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import is_discrete
from conjcheck.analytic.reference import Reference
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.results.records.draws import Sampled

# A valley is a stretch with 1% of the mass where the density is this many times lower than on either side.
_STRETCHES, _VALLEY = 100, 8
# A few heavy draws make a bump in a weighted reference, so a stretch must hold at least so many effective ones.
_LEAST_DRAWS = 20
# Fewer passes through it leave the weights of the modes to chance, unless independent draws would make few more.
_FEWEST_PASSES, _LEAST_SHARE_OF_PASSES = 40, 0.2
_LOOKED_AT = 4
# The draws at which curvature is measured, and the step in a log scale.
_CURVED_AT, _STEP = 64, 0.1
_MOST_SCALES = 8


def separate_modes(reference: Reference, entries: Mapping[str, Array], found: Mapping[str, Sampled]) -> str | None:
    """Of the entries that are furthest off, the first with a valley that the chains seldom or never cross."""

    def error(name: str) -> float:
        return max(abs(found[name].mean_error or 0), abs(found[name].sd_error or 0), (found[name].r_hat or 1) - 1)

    for name in sorted(found, key=error, reverse=True)[:_LOOKED_AT]:
        if is_discrete(marginal := reference.marginals[name]):
            continue
        stretches = int(np.clip(reference.cdf_error(name).least_ess / _LEAST_DRAWS, 2, _STRETCHES))
        levels = (np.arange(stretches) + 0.5) / stretches
        widths = np.diff(ends := marginal.ppf(levels))
        sides = np.maximum(np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1])
        for at in np.flatnonzero((widths > _VALLEY * sides) & (sides > 0)):
            below = levels[at : at + 2].mean()
            if_independent = 2 * below * (1 - below) * entries[name].size
            passes = np.diff(entries[name] > ends[at : at + 2].mean(), axis=1).sum()
            if passes < min(_FEWEST_PASSES, _LEAST_SHARE_OF_PASSES * if_independent):
                return name
    return None


def funnel(model: ProbabilisticModel, positions: Array) -> tuple[str, list[str]] | None:
    """The scale, if any, that is held less tightly by its effects' standardised values than by the effects."""
    if model.priors is None or model.density is None:
        return None
    hierarchy, density, gains = model.priors.hierarchy, model.density.problem.log_density, {}
    some = positions[:, :: max(1, positions.shape[1] // _CURVED_AT)]
    for at in list(hierarchy.scales)[:_MOST_SCALES]:
        alone, together = 2 * density(some)[0], 2 * density(some)[0]
        for step in (-_STEP, _STEP):
            moved, log_jacobian = hierarchy.shifted(some, at, step)
            together -= density(moved)[0] + log_jacobian
            alone -= density(some + step * (np.arange(len(some)) == at)[:, None])[0]
        gains[at] = np.nan_to_num(np.median(alone) / np.median(np.abs(together)), posinf=1e300)
    best = max(gains, key=gains.__getitem__, default=None)
    return (
        (model.density.coordinate_names[best], hierarchy.scales[best]) if best is not None and gains[best] > 1 else None
    )
