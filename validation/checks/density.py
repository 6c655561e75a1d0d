"""The check that needs no draws: the log density at points across the posterior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import DensityReference
from conjcheck.mcmc_models.target import Target
from conjcheck.validation.checks.pairing import Pairing
from conjcheck.validation.results.records import Check
from conjcheck.validation.results.verdicts import Outcome, Verdict

_EPSILON = np.finfo(float).eps
_POINTS = 48
_LOOSEST = 0.02  # a point whose rounding error is larger says too little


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
    nudged = {name: v * (1 + 16 * _EPSILON * np.concatenate([signs[name], -signs[name]])) for name, v in points.items()}
    with np.errstate(all="ignore"):
        moved = np.abs(reference.log_posterior(nudged) - exact)
        # A nudge may cross a hard bound at which the density is not steep at all.
        conditioning = np.where(np.isfinite(moved), moved, 0).max(axis=0)
    # Points that are past use must not lend their error to the others.
    typical = np.median(conditioning[conditioning < _LOOSEST]) if (conditioning < _LOOSEST).any() else 0
    summing = _EPSILON * (size + np.nan_to_num(np.abs(exact), posinf=0)) * (64 + 4 * np.sqrt(rows))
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


def _worst_departure(gaps: Array, tolerance: Array) -> tuple[float, float]:
    """The gap that is furthest, for its tolerance, from the best-conditioned point's; and that tolerance."""
    anchor = np.argmin(np.where(np.isfinite(gaps), tolerance, np.inf))
    with np.errstate(invalid="ignore"):
        departures = np.nan_to_num(np.abs(gaps - gaps[anchor]), nan=np.inf, posinf=np.inf)
    allowed = tolerance + tolerance[anchor]
    worst = np.argmax(departures / allowed)
    return float(departures[worst]), float(allowed[worst])


def check_density(pairing: Pairing, rng: np.random.Generator, positions: Array | None = None) -> DensityResult:
    """Joint log density minus exact log posterior must equal the log evidence at every point."""
    reference = pairing.reference
    if not isinstance(reference, DensityReference):
        return DensityResult([_check("shape", "skipped", detail="the exact answer comes from this same density")])
    if why := pairing.other_parameters:
        return DensityResult(
            [_check("shape", "skipped", detail=why)], note=f"The density and MAP checks were skipped: {why}."
        )
    undecided = DensityResult(
        [_check("shape", Verdict.INCONCLUSIVE, detail="floats cannot resolve this posterior's density")]
    )
    if positions is None:
        points = _spread_points(reference, rng)
        if not len(next(iter(points.values()))):
            return undecided
        positions = pairing.positions(points)
        # A transform there and back rounds a little; a point that it cannot take is outside the model's support.
        inside = np.isfinite(positions).all(axis=1)
        for name, values in pairing.points(np.where(inside[:, None], positions, 0)).items():
            points[name][inside] = values[inside]
    else:
        points = pairing.points(positions)
    exact = reference.log_posterior(points)
    tolerance = rounding_error(reference, points, exact, rng)
    kept = (tolerance < _LOOSEST) & (exact < np.inf)
    if kept.sum() < 4:
        return undecided
    positions, exact, tolerance = positions[kept], exact[kept], tolerance[kept]
    points = {name: values[kept] for name, values in points.items()}
    gaps = _evaluate(lambda x: pairing.target.density(jacobian=False)(x)[0], positions) - exact

    departure, allowed = _worst_departure(gaps, tolerance)
    shape = _check(
        "shape", Verdict.AGREE if departure <= allowed else Verdict.DISAGREE, value=departure, tolerance=allowed
    )
    if departure > allowed:
        size = f"by {departure:.2g} in log density" if np.isfinite(departure) else "in its support"
        part = _part_at_fault(reference, pairing.target, positions, points, tolerance)
        shape.detail = f"the model's {part} from the stated one, {size}"
        return DensityResult([shape])

    evidence = reference.log_evidence()
    if evidence is None or not pairing.target.normalised:
        return DensityResult(
            [shape, _check("constant", "skipped", detail="the prior has no stated normalising constant")]
        )
    # Rounding in a least-squares residual is shared by all points, and grows with the rows.
    offset, allowed = (
        float(np.median(gaps) - evidence),
        float(np.median(tolerance) * (2 + np.sqrt(reference.summation()[1]) / 8)),
    )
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


def _evaluate(function: Callable[[Array], object], positions: Array, missing: object = -np.inf) -> Array:
    return np.array([function(x) if np.isfinite(x).all() else missing for x in positions])


def _part_at_fault(
    reference: DensityReference, target: Target, positions: Array, points: Params, tolerance: Array
) -> str:
    if not np.isfinite(positions).all():
        return "prior differs"
    priors, likelihoods = _evaluate(target.parts, positions).T
    with np.errstate(all="ignore"):
        exact_prior = reference.log_prior(points)
        gaps = {
            "prior": priors - exact_prior,
            "likelihood": likelihoods - reference.log_likelihood(points),
        }
    tolerance = tolerance + 64 * _EPSILON * np.nan_to_num(np.abs(exact_prior), posinf=0)
    wrong = [part for part, gap in gaps.items() if np.greater(*_worst_departure(gap, tolerance))]
    return {0: "density differs", 1: f"{''.join(wrong)} differs", 2: "prior and likelihood both differ"}[len(wrong)]
