"""Compares the model's log density with the exact one, at points across the posterior.

If the model is right, the gap between the two is the same at every point: that is the check of the "shape". If its
prior is normalised, the gap is also the log evidence: that is the check of the "constant".

A point is a value of the reference's parameters. A position is a value of the sampler's coordinates, and positions are
shaped (point, coordinate).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import DensityReference, Part
from conjcheck.mcmc_models.target import SamplerTarget
from conjcheck.validation.cases.pairing import Pairing
from conjcheck.validation.checks.density.differences import (
    EPSILON,
    LOOSEST_TOLERANCE,
    is_constant,
    worst_departure,
)
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Outcome, Verdict

# The densities are compared at about this many points, which are chosen from so many exact draws.
_POINTS = 48
_CANDIDATE_DRAWS = 2000
# The least and the greatest draw of this many entries are among the points.
_ENTRIES_WITH_EXTREMES = 4
# A comparison at fewer points is not judged.
_LEAST_POINTS = 4
# PyTensor keeps a constant such as 2.0 in single precision. Our twins take theirs as data, but a hard target does not.
_SINGLE_PRECISION = 1e-5


class DensityResult(NamedTuple):
    checks: list[Check]
    # For the user, beside the verdict.
    note: str | None = None

    @property
    def fault(self) -> str | None:
        """What the first failed check says, if any failed."""
        return next((check.detail for check in self.checks if check.outcome == Verdict.DISAGREE), None)


class _Comparison(NamedTuple):
    """The two densities, at the points where floats can compare them."""

    positions: Array
    points: Params
    # The model's log density less the exact one, and the numerical error that is allowed in that.
    gaps: Array
    tolerance: Array


def against_reference(
    pairing: Pairing, rng: np.random.Generator, positions: Array | None
) -> tuple[DensityResult, Array | None]:
    """Compares the densities at `positions` or, if there are none, at points drawn from the reference.

    Returns the result, and positions across the posterior for other checks to use.
    """
    reference = pairing.reference
    if not isinstance(reference, DensityReference):
        reason = "comes from this same density" if reference.source == "model" else "has no density"
        if positions is None and not pairing.is_reparameterised:
            # A position needs every free variable, even those that are not judged.
            whole = reference.whole if isinstance(reference, Part) else reference
            positions = pairing.positions(Part(whole, whole.variables).sample(_POINTS, rng))
        return DensityResult([_check("shape", "skipped", detail=f"the exact answer {reason}")]), positions
    if positions is None:
        points = _spread_points(reference, rng)
        point_count = len(next(iter(points.values())))
        if not point_count:
            return DensityResult([_unresolved()]), np.empty((0, pairing.target.dim))
        positions = pairing.positions(points)
        # A transform there and back rounds a little; a point that it cannot take is outside the model's support.
        is_inside = _is_finite(positions)
        for name, values in pairing.points(np.where(is_inside[:, None], positions, 0)).items():
            points[name][is_inside] = values[is_inside]
    else:
        points = pairing.points(positions)
    comparison = _compare(pairing, reference, positions, points, rng)
    return _check_shape_and_constant(pairing, reference, comparison), comparison.positions


def rounding_error(reference: DensityReference, points: Params, exact: Array, rng: np.random.Generator) -> Array:
    """How far correct code can be from the `exact` log posterior at each point.

    It is computed from the exact side alone, so that a wrong model cannot widen it.
    """
    size_of_terms, row_count = reference.summation()
    nudged = {}
    for name, values in points.items():
        signs = rng.choice([-1, 1], (4, *values.shape))
        nudged[name] = values * (1 + 16 * EPSILON * np.concatenate([signs, -signs]))
    with np.errstate(all="ignore"):
        changes = np.abs(reference.log_posterior(nudged) - exact)
        # A nudge may cross a hard bound at which the density is not steep at all.
        conditioning = np.where(np.isfinite(changes), changes, 0).max(axis=0)
    # Points that are too ill-conditioned to use must not lend their error to the others.
    is_usable = conditioning < LOOSEST_TOLERANCE
    typical = np.median(conditioning[is_usable]) if is_usable.any() else 0
    summing = EPSILON * (size_of_terms + np.nan_to_num(np.abs(exact), posinf=0)) * (64 + 4 * np.sqrt(row_count))
    return 1e-9 + summing + 4 * np.maximum(conditioning, typical)


def _spread_points(reference: DensityReference, rng: np.random.Generator) -> dict[str, Array]:
    """Exact draws that run from the lowest density to the highest, and the extremes of the first few entries."""
    draws = reference.sample(_CANDIDATE_DRAWS, rng)
    entries = np.array(list(reference.entries(draws).values()))
    # Subnormal numbers have lost digits, and infinite ones all of them.
    chosen = np.flatnonzero(((np.abs(entries) > 1e-290) & (np.abs(entries) < 1e290)).all(axis=0))
    log_densities = reference.log_posterior({name: values[chosen] for name, values in draws.items()})
    is_finite = np.isfinite(log_densities)
    chosen = chosen[is_finite][np.argsort(log_densities[is_finite])]
    if len(chosen) > _POINTS:
        evenly_spaced = np.linspace(0, len(chosen) - 1, _POINTS).astype(int)
        leading = entries[:_ENTRIES_WITH_EXTREMES, chosen]
        chosen = chosen[np.unique(np.concatenate([evenly_spaced, leading.argmin(axis=1), leading.argmax(axis=1)]))]
    return {name: values[chosen] for name, values in draws.items()}


def _is_finite(positions: Array) -> Array:
    return np.isfinite(positions).all(axis=1)


def _evaluate(function: Callable[[Array], object], positions: Array) -> Array:
    """A log density at each position. One that is not finite lies outside the support."""
    return np.array([function(position) if np.isfinite(position).all() else -np.inf for position in positions])


def _compare(
    pairing: Pairing,
    reference: DensityReference,
    positions: Array,
    points: Params,
    rng: np.random.Generator,
) -> _Comparison:
    """Evaluates both densities."""
    target = pairing.target
    exact = reference.log_posterior(points)
    tolerance = rounding_error(reference, points, exact, rng)
    if not pairing.is_ours:
        tolerance += _SINGLE_PRECISION * (1 + np.abs(exact - np.median(exact)))

    kept = (tolerance < LOOSEST_TOLERANCE) & (exact < np.inf)
    with np.errstate(invalid="ignore"):
        log_densities = _evaluate(lambda position: target.density(jacobian=False)(position)[0], positions[kept])
        gaps = log_densities - exact[kept]
    kept_points = {name: values[kept] for name, values in points.items()}
    return _Comparison(positions[kept], kept_points, gaps, tolerance[kept])


def _check_shape_and_constant(pairing: Pairing, reference: DensityReference, comparison: _Comparison) -> DensityResult:
    """The joint log density less the exact log posterior must be the same at every point, and be the log evidence."""
    shape = _check_shape(pairing, reference, comparison)
    log_evidence = reference.log_evidence()
    if shape.outcome != Verdict.AGREE:
        return DensityResult([shape])
    if log_evidence is None or not pairing.target.normalised:
        constant = _check("constant", "skipped", detail="the prior has no stated normalising constant")
        return DensityResult([shape, constant])

    size_of_terms, row_count = reference.summation()
    offset = float(np.median(comparison.gaps) - log_evidence)
    # Rounding in a least-squares residual is shared by all points, and grows with the rows.
    allowed = float(np.median(comparison.tolerance) * (2 + np.sqrt(row_count) / 8))
    if not pairing.is_ours:
        allowed += 2e-7 * (abs(log_evidence) + size_of_terms)
    if abs(offset) <= allowed:
        return DensityResult([shape, _check("constant", Verdict.AGREE, value=offset, tolerance=allowed)])
    if pairing.is_ours:
        detail = f"the model's log density misses the exact log evidence by {offset:.3g}"
        constant = _check("constant", Verdict.DISAGREE, value=offset, tolerance=allowed, detail=detail)
        return DensityResult([shape, constant])
    note = f"The model's log density is off by a constant, {offset:.6g}; that changes its evidence, not its posterior."
    constant = _check("constant", "skipped", value=offset, tolerance=allowed, detail=note)
    return DensityResult([shape, constant], note)


def _check_shape(pairing: Pairing, reference: DensityReference, comparison: _Comparison) -> Check:
    if len(comparison.gaps) < _LEAST_POINTS:
        return _unresolved()
    size, allowed = worst_departure(comparison.gaps, comparison.tolerance)
    if size <= allowed:
        return _check("shape", Verdict.AGREE, value=size, tolerance=allowed)
    how_far = f"by {size:.2g} in log density" if np.isfinite(size) else "in its support"
    detail = f"the model's {_what_differs(reference, pairing.target, comparison)} from the stated one, {how_far}"
    return _check("shape", Verdict.DISAGREE, value=size, tolerance=allowed, detail=detail)


def _what_differs(reference: DensityReference, target: SamplerTarget, comparison: _Comparison) -> str:
    """Names the part of a wrong density that is at fault, with its verb, as in "prior differs"."""
    if not _is_finite(comparison.positions).all():
        return "prior differs"
    try:
        log_priors, log_likelihoods = _evaluate(target.parts, comparison.positions).T
    except Exception:  # an Op of the user's may have no version in Python
        return "density differs"
    with np.errstate(all="ignore"):
        exact_log_priors = reference.log_prior(comparison.points)
        prior_gaps = log_priors - exact_log_priors
        likelihood_gaps = log_likelihoods - reference.log_likelihood(comparison.points)
    tolerance = comparison.tolerance + 64 * EPSILON * np.nan_to_num(np.abs(exact_log_priors), posinf=0)
    prior_differs = not is_constant(prior_gaps, tolerance)
    likelihood_differs = not is_constant(likelihood_gaps, tolerance)
    if prior_differs and likelihood_differs:
        return "prior and likelihood both differ"
    if prior_differs:
        return "prior differs"
    if likelihood_differs:
        return "likelihood differs"
    return "density differs"


def _check(quantity: str, outcome: Outcome, **details: float | str | None) -> Check:
    return Check.model_validate(
        {"kind": "density", "quantity": quantity, "statistic": "log density", "outcome": outcome, **details}
    )


def _unresolved() -> Check:
    return _check("shape", Verdict.INCONCLUSIVE, detail="floats cannot resolve this posterior's density")
