"""The audit of a variable whose entries depend on each other.

Its forward draws are put through the invariance scores. Its mass is compared between two nearby values of its parents
by the identity behind Bennett's (1976) acceptance ratio: if both densities have one mass, a swap from the first to the
second is accepted as often as the swap back.

Throughout, `positions` is shaped (coordinate, position), and each column fixes the variable's parents.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Problem
from conjcheck.front_ends.parts import Conditional
from conjcheck.validation.checks.audit.terms import FAULT_BELOW, VariableAudit
from conjcheck.validation.checks.draws.scores import normal_scores
from conjcheck.validation.checks.invariance.orbits import POINTS, STEP, orbit

# The directions along which the draws at one position are scored.
_DIRECTIONS = 3
# A position with fewer usable draws is not judged.
_FEWEST_DRAWS = 60
# Two positions are brought together until the log ratio of their densities has an sd below this.
_OVERLAP_SD = 1.0
# The distance between them is halved at most so many times.
_MOST_HALVINGS = 12
# The precision matrix of a larger Gaussian is too costly to decompose.
_MOST_GAUSSIAN_ENTRIES = 2000
# A Gaussian's mass is constant if its log changes by no more than this.
_LOG_MASS_TOLERANCE = 0.01

# (a position, draws shaped (entry, draw)) -> the log density of each draw
type JointDensity = Callable[[Array, Array], Array]


def audit_drawn(
    problem: Problem, variable: Conditional, positions: Array, draws: list[Array], rng: np.random.Generator
) -> VariableAudit | None:
    """Holds a variable's density to its forward `draws`, which are an array (entry, draw) for each position.

    Returns None if the draws cannot be scored at any position.
    """
    density = _density_of_values(variable) if variable.is_observed else _density_of_coordinates(problem, variable)
    scores = []
    for position, values in zip(positions.T, draws, strict=True):
        points = values if variable.is_observed else variable.placed(values, _repeated(position, values.shape[1]))
        # A transform, such as an ordering, may rule out some draws. The rest still follow the density.
        points = points[:, np.isfinite(points).all(axis=0)]
        if points.shape[1] < _FEWEST_DRAWS:
            continue
        log_densities = density(position, points)
        impossible_share = np.isneginf(log_densities).mean()
        if impossible_share > 0.5:
            return VariableAudit(f"its logp is -inf at {impossible_share:.0%} of its own forward draws")
        if np.isfinite(log_densities).all():
            scores += _invariance_scores(density, position, points, rng)
    if not scores:
        return None
    if not all(_is_uniform(uniform, len(scores)) for uniform in scores):
        return VariableAudit("its forward draws do not follow its logp")

    ratios = []
    for here, there, values in zip(positions.T, positions.T[1:], draws, strict=False):
        if not np.isfinite(values).all():
            continue
        if ratio := _mass_ratio(variable, here, there, values, rng):
            ratios.append(ratio)
    return VariableAudit(mass_ratio=max(ratios, default=None))


def audit_undrawn(variable: Conditional, positions: Array) -> VariableAudit | None:
    """Audits the total mass of a variable that has no forward sampler. Returns None unless it is a free Gaussian."""
    if variable.is_observed or variable.size > _MOST_GAUSSIAN_ENTRIES or variable.quadratic is None:
        return None
    ranks, log_masses = np.transpose([_gaussian_log_mass(variable, position) for position in positions.T])
    if np.ptp(ranks):
        return None
    log_ratio = np.ptp(log_masses)
    mass_ratio = float(np.exp(log_ratio.clip(max=700))) if log_ratio > _LOG_MASS_TOLERANCE else None
    return VariableAudit(mass_ratio=mass_ratio, is_drawn=False)


def _gaussian_log_mass(variable: Conditional, position: Array) -> tuple[int, float]:
    """The rank of a Gaussian's precision, and its log mass up to a constant. Flat directions are left out."""
    assert variable.quadratic is not None
    log_prior, gradient = variable.quadratic
    # The gradient is linear, so its values at the origin and at each unit vector give the precision.
    points = _repeated(position, 1 + len(position[variable.span]))
    points[variable.span] = np.eye(points.shape[1])[1:]
    gradients = gradient(points)
    eigenvalues, eigenvectors = np.linalg.eigh(gradients[:, :1] - gradients[:, 1:])
    is_curved = eigenvalues > 1e-13 * eigenvalues.max()
    rise_to_mode = np.sum((gradients[:, 0] @ eigenvectors[:, is_curved]) ** 2 / eigenvalues[is_curved]) / 2
    at_origin = log_prior(points[:, :1])[0, 0]
    return is_curved.sum(), at_origin + rise_to_mode - np.log(eigenvalues[is_curved]).sum() / 2


def _repeated(position: Array, count: int) -> Array:
    """A position, copied into `count` columns."""
    return np.repeat(position[:, None], count, axis=1)


def _density_of_values(variable: Conditional) -> JointDensity:
    """The density over the variable's values. What needs only the parents, such as a Cholesky factor, is found once."""

    def density(position: Array, values: Array) -> Array:
        # The variable's density takes a column that holds the position's coordinates, and then its own values.
        point = np.r_[position, values[:, 0]][:, None]
        value_rows = len(position) + np.arange(len(values))
        return variable.density(point, value_rows, values[..., None]).sum(axis=0)[:, 0]

    return density


def _density_of_coordinates(problem: Problem, variable: Conditional) -> JointDensity:
    """The density over a free variable's unconstrained coordinates, with the Jacobian.

    Its values would not do, since they may lie on a curved surface, as those of a correlation factor do.
    """
    log_prior = problem.log_prior(variable.name)

    def density(position: Array, coordinates: Array) -> Array:
        coordinate_rows = np.arange(len(position))[variable.span]
        return log_prior(position[:, None], coordinate_rows, coordinates[..., None])[0, :, 0]

    return density


def _invariance_scores(density: JointDensity, position: Array, draws: Array, rng: np.random.Generator) -> list[Array]:
    """For each of a few directions, scores that are uniform if the draws (entry, draw) follow the density.

    The first quarter of the draws chooses the directions, and the rest are scored. A direction is a column of the
    covariance or, for counts, a whole step between two entries. Both keep fixed any sum that the draws keep fixed.
    """
    pilot, scored = np.split(draws, [draws.shape[1] // 4], axis=1)
    centred = pilot - pilot.mean(axis=1, keepdims=True)
    varying_entries = np.flatnonzero(np.ptp(pilot, axis=1) > 1e-9 * np.abs(pilot).max(axis=1))

    def density_after(move: Array, steps: Array) -> Array:
        return density(position, scored + steps * move[:, None])

    scores = []
    for entry in rng.permutation(varying_entries)[:_DIRECTIONS]:
        move = STEP * centred @ centred[entry] / centred[entry].std() / pilot.shape[1]
        if (scored == np.round(scored)).all():
            move = _whole_move(move, entry)
        places = (scored[entry] - np.median(pilot[entry])) / move[entry]
        scores.append(orbit(partial(density_after, move), places, POINTS, rng).scores)
    return scores


def _whole_move(move: Array, entry: int) -> Array:
    """A move in whole numbers: it adds to `entry`, and takes as much from the entry that `move` raises least."""
    step = max(round(move[entry]), 1)
    whole_move = np.zeros(len(move))
    whole_move[move.argmin()] = -step
    whole_move[entry] = step
    return whole_move


def _is_uniform(uniform: Array, test_count: int) -> bool:
    """Whether scores pass Kolmogorov's test and a test of their spread, as one of `test_count` sets of scores."""
    chi_squared = stats.chi2(len(uniform))
    sum_of_squares = np.square(normal_scores(uniform).clip(-6, 6)).sum()
    p = min(
        stats.kstest(uniform, "uniform").pvalue,
        2 * chi_squared.cdf(sum_of_squares),
        2 * chi_squared.sf(sum_of_squares),
    )
    return bool(2 * test_count * p > FAULT_BELOW)


def _mass_ratio(
    variable: Conditional, here: Array, there: Array, draws: Array, rng: np.random.Generator
) -> float | None:
    """The factor between the total masses at `here` and at a position toward `there`, if they differ beyond chance.

    `draws` were made at `here`, and are shaped (entry, draw).
    """
    density = _density_of_values(variable)
    log_densities = density(here, draws)
    for _ in range(_MOST_HALVINGS):
        forward_log_ratios = density(there, draws) - log_densities
        if np.std(forward_log_ratios) < _OVERLAP_SD:
            break
        # A discrete parent has no value halfway.
        there = np.where(here == np.round(here), here, (here + there) / 2)
    else:
        return None
    draws_there = variable.draw_at(there, draws.shape[1], rng)
    backward_log_ratios = density(here, draws_there) - density(there, draws_there)
    # Each draw's chance of being accepted at the other position.
    forward = np.exp(np.minimum(forward_log_ratios, 0))
    backward = np.exp(np.minimum(backward_log_ratios, 0))
    standard_error = np.sqrt(forward.var() / len(forward) + backward.var() / len(backward)) + 1e-6
    if abs(forward.mean() - backward.mean()) > stats.t.isf(FAULT_BELOW, len(forward) - 1) * standard_error:
        return float(np.exp(abs(np.log(forward.mean() / backward.mean()))))
    return None
