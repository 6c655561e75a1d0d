"""Checks for what one Gaussian at one mode cannot show: a level direction, a far wider part, or another mode.

Each check raises a refusal if it finds one. The last axis of every array runs over a few positions from the posterior.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, named
from conjcheck.analytic.solver.eliminators.laplace.gaussians import Gaussians, IndependentGroups
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton
from conjcheck.analytic.solver.refusals import improper

# A level direction is looked for so many sds out, and so many times as far as the climb has come.
_FAR = 30.0
# Over those sds, a proper log density falls by more than this.
_LEAST_FALL = 3.0
# It is looked for from so many coordinates.
_MOST_FLAT_AXES = 500
# A climb shorter than this, in conditional sds, has no direction.
_LEAST_CLIMB = 3e-5
# A smaller fall in log density than this is rounding.
_ROUNDING = 1e-6

# Draws reach a few sds beyond their typical radius, √size. The search for a wide part starts so many sds beyond it.
_BEYOND_DRAWS = 12.0
# It looks at these multiples of that distance.
_WIDE_MULTIPLES = np.geomspace(1, 1e4, 64)

# Other modes are looked for from starts at these multiples of a draw's distance, in turn.
_RESTART_REACHES = np.array([4.0, 12.0, 7.0, 25.0, 2.5, 16.0])
# Counted seconds for those climbs.
_RESTART_SECONDS = 1.0
# The Newton steps of a usual one.
_USUAL_STEPS = 15
_LEAST_RESTARTS = 2
_MOST_RESTARTS = 36
# The Newton decrement at which they stop.
_DECREMENT = 0.05
# Another mode counts only if it is more than so many sds away.
_APART = 4.0
# And only if it would add more than this share to a variance.
_HARMLESS_SHARE = 0.005
# The shares of the way to another mode at which the density is looked at.
_WAY = np.linspace(0.1, 1, 10)


def _falls(problem: Problem, gaussians: Gaussians, moves: Array) -> Array:
    """Returns the falls (move, position) in log density from the modes, along moves (coordinate, move, position)."""
    centres = gaussians.positions
    moved = centres[gaussians.at, None] + moves
    return problem.log_density(centres) - problem.log_density(centres, gaussians.at, moved)[0]


def require_proper(problem: Problem, unknowns: Sequence[Unknown], gaussians: Gaussians, sds: Array) -> None:
    """Refuses a block whose density is level in some direction, as it is after separation under a flat prior.

    That direction is a column of the covariance, or the way that the climb to the mode has come. `sds` are the
    coordinates' conditional sds.
    """
    # A prior that cannot be told from the rest of the density may be flat too.
    flat = [unknown for unknown in unknowns if unknown.name in problem.improper or unknown.parents is None]
    if not flat:
        return
    smallest_first = sorted(flat, key=lambda unknown: unknown.coordinates.size)
    flat_axes = (gaussians.at[:, None] == coordinates(smallest_first)[:_MOST_FLAT_AXES])[..., None].astype(float)
    white = gaussians.factors.whiten(np.repeat(flat_axes, gaussians.position_count, axis=2))
    along_covariance = _FAR * gaussians.factors.colour(white / np.linalg.norm(white, axis=0))
    is_level = (_falls(problem, gaussians, np.hstack([along_covariance, -along_covariance])) < _LEAST_FALL).any()
    if is_level or _is_level_beyond_climb(problem, gaussians, sds):
        raise improper(problem, f"some combination of {named(flat)}")


def _is_level_beyond_climb(problem: Problem, gaussians: Gaussians, sds: Array) -> bool:
    """Returns whether the density fails to fall, far along the line from the model's start through a mode."""
    climb = (gaussians.positions - problem.start[:, None])[gaussians.at]
    has_climbed = np.abs(climb / sds[:, None]).max(axis=0) > _LEAST_CLIMB
    return bool((has_climbed & (_falls(problem, gaussians, _FAR * climb[:, None]) < _ROUNDING)).any())


def require_no_wide_part(problem: Problem, unknowns: Sequence[Unknown], gaussians: Gaussians, share: float) -> None:
    """Refuses a block that has more than this share of its mass far beyond the Gaussian, at every position.

    That mass is estimated by importance sampling at log-uniform distances (Hesterberg, 1995).
    """
    size = gaussians.at.size
    directions = np.random.default_rng(0).standard_normal((size, _WIDE_MULTIPLES.size, gaussians.position_count))
    radii = (np.sqrt(size) + _BEYOND_DRAWS) * _WIDE_MULTIPLES[:, None]
    moves = gaussians.factors.colour(directions * radii / np.linalg.norm(directions, axis=0))
    # The volume of the shell that each radius stands for, over the Gaussian's own.
    log_shells = np.log(2 * np.log(_WIDE_MULTIPLES[1])) + size * np.log(radii / np.sqrt(2)) - gammaln(size / 2)
    wide_shares = np.nansum(np.exp(log_shells - _falls(problem, gaussians, moves)), axis=0)
    if (wide_shares > share).all():
        raise OutOfReach(f"{named(unknowns)} have mass far beyond their mode, given the rest")


def _restarts(gaussians: Gaussians, drawn: Array, newton: Newton) -> tuple[Array, Array]:
    """Returns starts (coordinate, start, position) for further climbs, and the marginal sds (coordinate, position)."""
    affordable = 1e9 * _RESTART_SECONDS / (_USUAL_STEPS * newton.step_work * gaussians.position_count)
    count = int(np.clip(affordable, _LEAST_RESTARTS, _MOST_RESTARTS))
    modes = gaussians.positions[gaussians.at, None]
    white = np.random.default_rng(0).standard_normal((len(modes), _MOST_RESTARTS, gaussians.position_count))
    offsets = gaussians.factors.colour(white)
    far_starts = modes + offsets[:, :count] * np.resize(_RESTART_REACHES, count)[:, None]
    return np.hstack([drawn[:, None], -modes, far_starts]), np.sqrt(np.square(offsets).mean(axis=1))


def _rises_past_a_dip(groups: IndependentGroups, centres: Array, at: Array, offsets: Array) -> Array:
    """Returns the rise (group, start, position) in each group's log density, or -inf if there is no dip on the way.

    When one group's step fails, the climb leaves the others on the slopes where they started, which are no modes.
    """
    heights = groups.density(centres)[:, None]
    *on_the_way, rises = (groups.density(centres, at, centres[at, None] + share * offsets) - heights for share in _WAY)
    return np.where(np.fmin.reduce(on_the_way) < rises, rises, -np.inf)


def require_one_mode(
    problem: Problem,
    unknowns: Sequence[Unknown],
    gaussians: Gaussians,
    drawn: Array,
    newton: Newton,
    groups: IndependentGroups | None,
) -> None:
    """Refuses a block that has another mode that matters.

    Climbs start from the block's `drawn` values (coordinate, position), from the mode's mirror image, and from far out.
    """
    centres = gaussians.positions
    at = gaussians.at
    starts, sds = _restarts(gaussians, drawn, newton)
    positions = np.tile(centres, starts.shape[1])
    peaks = newton.peaks(positions, [starts.reshape(at.size, -1)], np.nanmean(sds, axis=1), _DECREMENT)
    # (coordinate, start, position). A climb that failed counts as having reached the known mode.
    modes = np.where(np.isnan(peaks.modes), positions[at], peaks.modes).reshape(starts.shape)
    offsets = modes - centres[at, None]

    # Each mode's mass against the known one's, by Laplace's approximation.
    log_determinants = newton.factors(peaks.precisions).log_determinant.reshape(starts.shape[1:])
    log_volume_ratios = (gaussians.factors.log_determinant - log_determinants) / 2
    *falls_on_the_way, falls = (_falls(problem, gaussians, share * offsets) for share in _WAY)
    # A climb may stop at a kink on the known mode's own slope. Then there is no dip on the way to it.
    has_dip = np.fmax.reduce(falls_on_the_way) > np.maximum(falls, 0)
    log_mass_ratios = np.broadcast_to(np.where(has_dip, log_volume_ratios - falls, -np.inf), starts.shape).copy()
    distances = np.abs(offsets) / sds[:, None]
    if groups and (distances > _APART).any():
        # Far starts leave many groups in lesser modes at once, so each group's new place is weighed by itself as well.
        rises = _rises_past_a_dip(groups, centres, at[groups.places], offsets[groups.places])
        log_mass_ratios[groups.places] = np.fmax(log_mass_ratios[groups.places], rises[groups.group])

    # The most that another mode would add to each coordinate's variance, as a share of it.
    additions = np.where(distances > _APART, np.exp(log_mass_ratios) * distances**2, 0)
    added_shares = np.nan_to_num(additions).max(axis=(1, 2))
    if added_shares.max() > _HARMLESS_SHARE:
        worst = next(unknown for unknown in unknowns if at[added_shares.argmax()] in unknown.coordinates)
        raise OutOfReach(f"{named([worst])} has several modes, given the rest")
