"""The check that needs no draws: the log density at points across the posterior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Params, flatten
from conjcheck.analytic.updating.model import Model
from conjcheck.validation.checks.pairing import Pairing
from conjcheck.validation.results.records import Check
from conjcheck.validation.results.verdicts import Outcome, Verdict

_EPSILON = np.finfo(float).eps
_POINTS = 48
_LOOSEST = 0.02  # a point whose rounding error is larger says too little


class DensityResult(NamedTuple):
    checks: list[Check]
    fault: str | None = None
    note: str | None = None


def _check(quantity: str, outcome: Outcome, **details: float | str | None) -> Check:
    return Check.model_validate(
        {"kind": "density", "quantity": quantity, "statistic": "log density", "outcome": outcome, **details}
    )


def rounding_error(pairing: Pairing, points: Params, exact: Array, rng: np.random.Generator) -> Array:
    """What correct code can be off by at each point. It comes from the exact side, so a twin cannot widen it."""
    posterior, (_, constant) = pairing.posterior, pairing.prior.absorb(pairing.rows)
    signs = {name: rng.choice([-1, 1], (4, *values.shape)) for name, values in points.items()}
    nudged = {name: v * (1 + 16 * _EPSILON * np.concatenate([signs[name], -signs[name]])) for name, v in points.items()}
    with np.errstate(all="ignore"):
        moved = np.abs(posterior.logpdf(**nudged) - exact)
        # A nudge may cross a hard bound at which the density is not steep at all.
        conditioning = np.where(np.isfinite(moved), moved, 0).max(axis=0)
        terms = abs(constant) + pairing.prior.largest_term() + posterior.largest_term() + pairing.rows.n
    # Points that are past use must not lend their error to the others.
    typical = np.median(conditioning[conditioning < _LOOSEST]) if (conditioning < _LOOSEST).any() else 0
    summing = _EPSILON * (terms + np.nan_to_num(np.abs(exact), posinf=0)) * (64 + 4 * np.sqrt(len(pairing.rows)))
    return 1e-9 + summing + 4 * np.maximum(conditioning, typical)


def _spread_points(posterior: Model, rng: np.random.Generator) -> dict[str, Array]:
    """Draws from the bulk, from the rim, and at the extremes of the first few parameters."""
    draws = posterior.sample(2000, rng)
    entries = np.array(list(flatten(posterior.variables, draws).values()))
    # Subnormal numbers have lost digits, and infinite ones all of them.
    usable = np.flatnonzero(((np.abs(entries) > 1e-290) & (np.abs(entries) < 1e290)).all(axis=0))
    heights = posterior.logpdf(**{name: values[usable] for name, values in draws.items()})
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
    if why := pairing.other_parameters:
        return DensityResult(
            [_check("shape", "skipped", detail=why)], note=f"The density and MAP checks were skipped: {why}."
        )
    undecided = DensityResult(
        [_check("shape", Verdict.INCONCLUSIVE, detail="floats cannot resolve this posterior's density")]
    )
    if positions is None:
        points = _spread_points(pairing.posterior, rng)
        if not len(next(iter(points.values()))):
            return undecided
        positions = pairing.positions(points)
        # A transform there and back rounds a little; a point that it cannot take is outside the model's support.
        inside = np.isfinite(positions).all(axis=1)
        for name, values in pairing.points(np.where(inside[:, None], positions, 0)).items():
            points[name][inside] = values[inside]
    else:
        points = pairing.points(positions)
    exact = pairing.posterior.logpdf(**points)
    tolerance = rounding_error(pairing, points, exact, rng)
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
        part = _part_at_fault(pairing, positions, points, tolerance)
        return DensityResult([shape], f"The model's {part} from the stated one, {size}.")

    evidence = pairing.prior.evidence(pairing.rows)
    if evidence is None or not pairing.target.normalised:
        return DensityResult(
            [shape, _check("constant", "skipped", detail="the prior has no stated normalising constant")]
        )
    # Rounding in a least-squares residual is shared by all points, and grows with the rows.
    offset, allowed = (
        float(np.median(gaps) - evidence),
        float(np.median(tolerance) * (2 + np.sqrt(len(pairing.rows)) / 8)),
    )
    if abs(offset) <= allowed:
        return DensityResult([shape, _check("constant", Verdict.AGREE, value=offset, tolerance=allowed)])
    constant = _check("constant", Verdict.DISAGREE if pairing.is_ours else "skipped", value=offset, tolerance=allowed)
    if pairing.is_ours:
        return DensityResult(
            [shape, constant], f"The model's log density misses the exact log evidence by {offset:.3g}."
        )
    constant.detail = (
        f"The model's log density is off by a constant, {offset:.6g}; that changes its evidence, not its posterior."
    )
    return DensityResult([shape, constant], note=constant.detail)


def _evaluate(function: Callable[[Array], object], positions: Array, missing: object = -np.inf) -> Array:
    return np.array([function(x) if np.isfinite(x).all() else missing for x in positions])


def _part_at_fault(pairing: Pairing, positions: Array, points: Params, tolerance: Array) -> str:
    if not np.isfinite(positions).all():
        return "prior differs"
    priors, likelihoods = _evaluate(pairing.target.parts, positions).T
    with np.errstate(all="ignore"):
        exact_prior = pairing.prior.log_kernel(points)
        gaps = {
            "prior": priors - exact_prior,
            "likelihood": likelihoods - pairing.prior.log_likelihood(points, pairing.rows),
        }
    tolerance = tolerance + 64 * _EPSILON * np.nan_to_num(np.abs(exact_prior), posinf=0)
    wrong = [part for part, gap in gaps.items() if np.greater(*_worst_departure(gap, tolerance))]
    return {0: "density differs", 1: f"{''.join(wrong)} differs", 2: "prior and likelihood both differ"}[len(wrong)]
