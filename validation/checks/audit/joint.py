"""The audit of a variable whose entries depend on each other.

Its forward draws are put through the invariance scores. Its mass is compared between two nearby values of its parents
by the identity behind Bennett's (1976) acceptance ratio: if both densities have one mass, a swap from the first to the
second is accepted as often as the swap back.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.front_ends.parts import Conditional
from conjcheck.validation.checks.audit.terms import FAULT_BELOW, Audited
from conjcheck.validation.checks.draws.scores import normal_scores
from conjcheck.validation.checks.invariance.orbits import POINTS, STEP, orbit

_LINES, _FEWEST_DRAWS = 3, 60
# The parents move until the log ratio of the two densities has about this sd.
_OVERLAP, _MOST_HALVINGS = 1.0, 12
_MOST_GAUSSIAN_ENTRIES = 2000

# (position, (entry, draw)) -> the log density of each draw
type Density = Callable[[Array, Array], Array]


def _repeated(position: Array, count: int) -> Array:
    return np.repeat(position[:, None], count, axis=1)


def _of_values(variable: Conditional) -> Density:
    """What depends on the parents alone, such as a Cholesky factor, is computed once."""

    def density(position: Array, values: Array) -> Array:
        point, own = np.r_[position, values[:, 0]][:, None], len(position) + np.arange(len(values))
        return variable.density(point, own, values[..., None]).sum(axis=0)[:, 0]

    return density


def _of_coordinates(problem: Problem, variable: Conditional) -> Density:
    """With the Jacobian. A free variable may lie on a curved surface, as a correlation factor does."""
    prior = problem.log_prior(variable.name)

    def density(position: Array, coordinates: Array) -> Array:
        return prior(position[:, None], np.arange(len(position))[variable.span], coordinates[..., None])[0, :, 0]

    return density


def _scores(density: Density, position: Array, draws: Array, rng: np.random.Generator) -> list[Array]:
    """A column of the covariance keeps a sum fixed, and so does a whole step between two draws."""
    pilot, draws = np.split(draws, [draws.shape[1] // 4], axis=1)
    centred, found = pilot - pilot.mean(axis=1, keepdims=True), []

    def stepped(move: Array, steps: Array) -> Array:
        return density(position, draws + steps * move[:, None])

    for entry in rng.permutation(np.flatnonzero(np.ptp(pilot, axis=1) > 1e-9 * np.abs(pilot).max(axis=1)))[:_LINES]:
        move = STEP * centred @ centred[entry] / centred[entry].std() / pilot.shape[1]
        if (draws == np.round(draws)).all():
            step, partner = max(round(move[entry]), 1), move.argmin()
            move = step * (
                1.0 * (np.arange(len(move)) == entry) - (np.arange(len(move)) == partner) * (partner != entry)
            )
        places = (draws[entry] - np.median(pilot[entry])) / move[entry]
        found.append(orbit(partial(stepped, move), places, POINTS, rng).scores)
    return found


def _is_uniform(uniform: Array, tests: int) -> bool:
    squares = stats.chi2(len(uniform)), np.square(normal_scores(uniform).clip(-6, 6)).sum()
    p = min(stats.kstest(uniform, "uniform").pvalue, 2 * squares[0].cdf(squares[1]), 2 * squares[0].sf(squares[1]))
    return bool(2 * tests * p > FAULT_BELOW)


def _mass_ratio(
    variable: Conditional, here: Array, there: Array, draws: Array, rng: np.random.Generator
) -> float | None:
    density = _of_values(variable)
    heights = density(here, draws)
    for _ in range(_MOST_HALVINGS):
        if np.std(rises := density(there, draws) - heights) < _OVERLAP:
            break
        there = np.where(here == np.round(here), here, (here + there) / 2)
    else:
        return None
    theirs = variable.draw_at(there, draws.shape[1], rng)
    out, back = (np.exp(np.minimum(each, 0)) for each in (rises, density(here, theirs) - density(there, theirs)))
    error = np.sqrt(out.var() / len(out) + back.var() / len(back)) + 1e-6
    differs = abs(out.mean() - back.mean()) > stats.t.isf(FAULT_BELOW, len(out) - 1) * error
    return float(np.exp(abs(np.log(out.mean() / back.mean())))) if differs else None


def audit_drawn(
    problem: Problem, variable: Conditional, positions: Array, draws: list[Array], rng: np.random.Generator
) -> Audited | None:
    density, scores = _of_values(variable) if variable.is_observed else _of_coordinates(problem, variable), []
    for position, values in zip(positions.T, draws, strict=True):
        points = values if variable.is_observed else variable.placed(values, _repeated(position, values.shape[1]))
        # A transform, such as an ordering, may rule out some draws. The rest still follow the density.
        points = points[:, np.isfinite(points).all(axis=0)]
        if points.shape[1] < _FEWEST_DRAWS:
            continue
        heights = density(position, points)
        if np.isneginf(heights).mean() > 0.5:
            return Audited(f"its logp is -inf at {np.isneginf(heights).mean():.0%} of its own forward draws")
        if np.isfinite(heights).all():
            scores += _scores(density, position, points, rng)
    if not scores:
        return None
    if not all(_is_uniform(each, len(scores)) for each in scores):
        return Audited("its forward draws do not follow its logp")
    pairs = zip(positions.T, positions.T[1:], draws, strict=False)
    ratios = (_mass_ratio(variable, *pair, rng) for pair in pairs if np.isfinite(pair[2]).all())
    return Audited(mass_ratio=max(filter(None, ratios), default=None))


def audit_undrawn(variable: Conditional, positions: Array) -> Audited | None:
    """A Gaussian's mass has a closed form. Directions in which it is flat are left out of it."""
    if variable.is_observed or variable.size > _MOST_GAUSSIAN_ENTRIES or variable.quadratic is None:
        return None
    (prior, slopes), logs = variable.quadratic, []
    for position in positions.T:
        points = _repeated(position, 1 + len(position[variable.span]))
        points[variable.span] = np.eye(points.shape[1])[1:]
        found = slopes(points)
        bends, axes = np.linalg.eigh(found[:, :1] - found[:, 1:])
        kept = bends > 1e-13 * bends.max()
        rise = np.sum((found[:, 0] @ axes[:, kept]) ** 2 / bends[kept]) / 2
        logs.append((kept.sum(), prior(points[:, :1])[0, 0] + rise - np.log(bends[kept]).sum() / 2))
    ranks, log_masses = np.transpose(logs)
    if np.ptp(ranks):
        return None
    return Audited(
        mass_ratio=float(np.exp(np.ptp(log_masses).clip(max=700))) if np.ptp(log_masses) > 0.01 else None,
        is_drawn=False,
    )
