"""The model's log density against the exact one, at points across the posterior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import DensityReference, Part
from conjcheck.mcmc_models.target import Target
from conjcheck.validation.cases.pairing import Pairing, why_not
from conjcheck.validation.checks.density.differences import (
    EPSILON,
    LOOSEST,
    MOST_COORDINATES,
    is_constant,
    worst_departure,
)
from conjcheck.validation.checks.density.other_parameters import log_stretch, reach
from conjcheck.validation.results.records.draws import Check
from conjcheck.validation.results.verdicts import Outcome, Verdict

_POINTS = 48
_LEAST_POINTS = 4


class DensityResult(NamedTuple):
    checks: list[Check]
    note: str | None = None

    @property
    def fault(self) -> str | None:
        return next((check.detail for check in self.checks if check.outcome == Verdict.DISAGREE), None)


def _check(quantity: str, outcome: Outcome, **details: float | str | None) -> Check:
    return Check.model_validate(
        {"kind": "density", "quantity": quantity, "statistic": "log density", "outcome": outcome, **details}
    )


def rounding_error(reference: DensityReference, points: Params, exact: Array, rng: np.random.Generator) -> Array:
    """What correct code can be off by at each point. It comes from the exact side, so a twin cannot widen it."""
    size, rows = reference.summation()
    signs = {name: rng.choice([-1, 1], (4, *values.shape)) for name, values in points.items()}
    nudged = {name: v * (1 + 16 * EPSILON * np.concatenate([signs[name], -signs[name]])) for name, v in points.items()}
    with np.errstate(all="ignore"):
        moved = np.abs(reference.log_posterior(nudged) - exact)
        # A nudge may cross a hard bound at which the density is not steep at all.
        conditioning = np.where(np.isfinite(moved), moved, 0).max(axis=0)
    # Points that are past use must not lend their error to the others.
    typical = np.median(conditioning[conditioning < LOOSEST]) if (conditioning < LOOSEST).any() else 0
    summing = EPSILON * (size + np.nan_to_num(np.abs(exact), posinf=0)) * (64 + 4 * np.sqrt(rows))
    return 1e-9 + summing + 4 * np.maximum(conditioning, typical)


def _spread_points(reference: DensityReference, rng: np.random.Generator) -> dict[str, Array]:
    """Draws from the bulk, from the rim, and at the extremes of the first few parameters."""
    draws = reference.sample(2000, rng)
    entries = np.array(list(reference.entries(draws).values()))
    # Subnormal numbers have lost digits, and infinite ones all of them.
    usable = np.flatnonzero(((np.abs(entries) > 1e-290) & (np.abs(entries) < 1e290)).all(axis=0))
    heights = reference.log_posterior({name: values[usable] for name, values in draws.items()})
    usable = usable[np.isfinite(heights)][np.argsort(heights[np.isfinite(heights)])]
    if len(usable) > _POINTS:
        extremes = [pick(entries[:4, usable], axis=1) for pick in (np.argmin, np.argmax)]
        usable = usable[np.unique(np.concatenate([np.linspace(0, len(usable) - 1, _POINTS).astype(int), *extremes]))]
    return {name: values[usable] for name, values in draws.items()}


def _evaluate(function: Callable[[Array], object], positions: Array, missing: object = -np.inf) -> Array:
    return np.array([function(x) if np.isfinite(x).all() else missing for x in positions])


def _finite(positions: Array) -> Array:
    return np.isfinite(positions).all(axis=1)


class _Comparison(NamedTuple):
    """The two densities, at the points where floats can compare them."""

    positions: Array
    points: Params
    # What turns the model's density, without its transforms, into one over our parameters.
    shift: Array
    gaps: Array
    tolerance: Array


def _single_precision(reference: DensityReference, points: Params) -> float:
    """PyTensor keeps a constant such as 2.0 in float32, so a user's sqrt(2.0) is right to only seven digits."""
    with np.errstate(all="ignore"):
        parts = np.array([reference.log_prior(points), reference.log_likelihood(points)])
    parts = parts[:, np.isfinite(parts).all(axis=0)]
    return min(1e-6 * np.ptp(parts, axis=1).sum(), 1e-3) if parts.size else 0.0


def _compare(
    pairing: Pairing,
    reference: DensityReference,
    positions: Array,
    points: Params,
    rng: np.random.Generator,
    mapped: bool,
) -> _Comparison:
    target, exact = pairing.target, reference.log_posterior(points)
    tolerance, shift = rounding_error(reference, points, exact, rng), np.zeros(len(positions))
    if not pairing.is_ours:
        tolerance += _single_precision(reference, points)
    if mapped:
        volumes, errors = log_stretch(pairing, positions)
        shift = np.array([sum(target.log_jacobians(x).values()) for x in positions]) - volumes
        tolerance += 1e-6 + 10 * errors
    kept = (tolerance < LOOSEST) & (exact < np.inf)
    with np.errstate(invalid="ignore"):
        gaps = _evaluate(lambda x: target.density(jacobian=False)(x)[0], positions[kept]) + (shift - exact)[kept]
    points = {name: values[kept] for name, values in points.items()}
    return _Comparison(positions[kept], points, shift[kept], gaps, tolerance[kept])


def _part_at_fault(reference: DensityReference, target: Target, found: _Comparison) -> str:
    if not _finite(found.positions).all():
        return "prior differs"
    try:
        priors, likelihoods = _evaluate(target.parts, found.positions).T
    except Exception:  # an Op of the user's may have no version in Python
        return "density differs"
    with np.errstate(all="ignore"):
        exact_prior = reference.log_prior(found.points)
        gaps = {
            "prior": priors + found.shift - exact_prior,
            "likelihood": likelihoods - reference.log_likelihood(found.points),
        }
    tolerance = found.tolerance + 64 * EPSILON * np.nan_to_num(np.abs(exact_prior), posinf=0)
    wrong = [part for part, gap in gaps.items() if not is_constant(gap, tolerance)]
    return {0: "density differs", 1: f"{''.join(wrong)} differs", 2: "prior and likelihood both differ"}[len(wrong)]


def _shape(pairing: Pairing, reference: DensityReference, found: _Comparison) -> Check:
    if len(found.gaps) < _LEAST_POINTS:
        return _unresolved()
    departure, allowed = worst_departure(found.gaps, found.tolerance)
    if departure <= allowed:
        return _check("shape", Verdict.AGREE, value=departure, tolerance=allowed)
    size = f"by {departure:.2g} in log density" if np.isfinite(departure) else "in its support"
    detail = f"the model's {_part_at_fault(reference, pairing.target, found)} from the stated one, {size}"
    if pairing.other_parameters and is_constant(found.gaps - found.shift, found.tolerance):
        theirs, ours = pairing.target.free_names, [variable.name for variable in reference.variables]
        detail += f": it leaves out the Jacobian of the change from {', '.join(ours)} to {', '.join(theirs)}"
    return _check("shape", Verdict.DISAGREE, value=departure, tolerance=allowed, detail=detail)


def _with_constant(pairing: Pairing, reference: DensityReference, found: _Comparison) -> DensityResult:
    """Joint log density minus exact log posterior must equal the log evidence at every point."""
    shape, evidence = _shape(pairing, reference, found), reference.log_evidence()
    if shape.outcome != Verdict.AGREE:
        return DensityResult([shape])
    if evidence is None or not pairing.target.normalised:
        return DensityResult(
            [shape, _check("constant", "skipped", detail="the prior has no stated normalising constant")]
        )
    # Rounding in a least-squares residual is shared by all points, and grows with the rows.
    offset = float(np.median(found.gaps) - evidence)
    allowed = float(np.median(found.tolerance) * (2 + np.sqrt(reference.summation()[1]) / 8))
    if not pairing.is_ours:
        allowed += 2e-7 * (abs(evidence) + reference.summation()[0])
    if abs(offset) <= allowed:
        return DensityResult([shape, _check("constant", Verdict.AGREE, value=offset, tolerance=allowed)])
    constant = _check("constant", Verdict.DISAGREE if pairing.is_ours else "skipped", value=offset, tolerance=allowed)
    if pairing.is_ours:
        constant.detail = f"the model's log density misses the exact log evidence by {offset:.3g}"
        return DensityResult([shape, constant])
    constant.detail = (
        f"The model's log density is off by a constant, {offset:.6g}; that changes its evidence, not its posterior."
    )
    return DensityResult([shape, constant], note=constant.detail)


def _unresolved() -> Check:
    return _check("shape", Verdict.INCONCLUSIVE, detail="floats cannot resolve this posterior's density")


def _not_compared(why: str) -> DensityResult:
    return DensityResult([_check("shape", "skipped", detail=why)], f"The density and MAP checks were skipped: {why}.")


def _in_our_parameters(
    pairing: Pairing, reference: DensityReference, rng: np.random.Generator, positions: Array | None
) -> tuple[DensityResult, Array]:
    if positions is None:
        points = _spread_points(reference, rng)
        if not len(next(iter(points.values()))):
            return DensityResult([_unresolved()]), np.empty((0, pairing.target.dim))
        positions = pairing.positions(points)
        # A transform there and back rounds a little; a point that it cannot take is outside the model's support.
        inside = _finite(positions)
        for name, values in pairing.points(np.where(inside[:, None], positions, 0)).items():
            points[name][inside] = values[inside]
    else:
        points = pairing.points(positions)
    found = _compare(pairing, reference, positions, points, rng, mapped=False)
    return _with_constant(pairing, reference, found), found.positions


def in_other_parameters(
    pairing: Pairing, reference: DensityReference, rng: np.random.Generator, positions: Array | None
) -> tuple[DensityResult, Array | None]:
    """Through the numerical Jacobian of the map from the sampler's coordinates to our parameters."""
    dim, why = pairing.target.dim, pairing.other_parameters
    if dim != len(pairing.free_entries):
        return _not_compared(f"{why}, with {dim} free values for {len(pairing.free_entries)}"), positions
    if dim > MOST_COORDINATES:
        return _not_compared(f"{why}, with over {MOST_COORDINATES} free values"), positions
    sought = reach(pairing, _spread_points(reference, rng)) if positions is None else positions
    positions = sought[_finite(sought)]
    if len(positions) >= _LEAST_POINTS:
        found = _compare(pairing, reference, positions, pairing.points(positions), rng, mapped=True)
        if len(found.gaps) < _LEAST_POINTS:
            return _not_compared(f"{why}, and floats cannot resolve the map between them"), None
        result = _with_constant(pairing, reference, found)
        if result.fault or len(positions) == len(sought):
            return result, found.positions
    missed = f"{len(sought) - len(positions)} of {len(sought)} points of the exact posterior"
    return _not_compared(f"{why}, and no values of its own were found for {missed}"), positions


def against_reference(
    pairing: Pairing, rng: np.random.Generator, positions: Array | None
) -> tuple[DensityResult, Array | None]:
    """The comparison, and the positions in the posterior that it found."""
    reference = pairing.reference
    if not isinstance(reference, DensityReference):
        why = "comes from this same density" if reference.source == "model" else "has no density"
        if positions is None and not pairing.other_parameters:
            # A position needs every free variable, even those that are not judged.
            whole = reference.whole if isinstance(reference, Part) else reference
            positions = pairing.positions(Part(whole, whole.variables).sample(_POINTS, rng))
        return DensityResult([_check("shape", "skipped", detail=f"the exact answer {why}")]), positions
    if not pairing.other_parameters:
        return _in_our_parameters(pairing, reference, rng, positions)
    try:
        return in_other_parameters(pairing, reference, rng, positions)
    except Exception as error:
        return _not_compared(f"{pairing.other_parameters}, and {why_not(error)}"), positions
