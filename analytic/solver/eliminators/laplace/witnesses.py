"""What one Gaussian at one mode cannot show: a level direction, a far wider part, or another mode."""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, named
from conjcheck.analytic.solver.eliminators.laplace.corrections import Gaussians, Groups
from conjcheck.analytic.solver.eliminators.laplace.newton import Newton
from conjcheck.analytic.solver.refusals import improper

# A proper log density falls by more than the second over the first number of sds.
_FAR, _LEAST_FALL = 30.0, 3.0
# A climb shorter than this, in conditional sds, has no direction; and a smaller fall than the second is rounding.
_LEAST_CLIMB, _ROUNDING = 3e-5, 1e-6
# Draws reach a few sds beyond their typical radius. Mass is looked for at these multiples of the way to this many.
_BEYOND, _WIDE = 12.0, np.geomspace(1, 1e4, 64)
# Other modes are looked for from starts at these multiples of a draw's distance.
_REACHES = np.array([4.0, 12.0, 7.0, 25.0, 2.5, 16.0])
# Counted seconds for those climbs, the steps of a usual one, and the least and most of them.
_RESTART_SECONDS = 1.0
_USUAL_STEPS = 15
_LEAST_RESTARTS = 2
_MOST_RESTARTS = 36
_DECREMENT = 0.05
# Another mode counts if it is so many sds away, and would add more than this share to a variance.
_APART = 4.0
_HARMLESS_SHARE = 0.005


def _falls(problem: Problem, gaussians: Gaussians, moves: Array) -> Array:
    """Of the log density, from the modes along moves (coordinate, move, position)."""
    centres, at = gaussians.positions, gaussians.at
    return problem.log_density(centres) - problem.log_density(centres, at, centres[at, None] + moves)[0]


def require_proper(problem: Problem, unknowns: Sequence[Unknown], gaussians: Gaussians, sds: Array) -> None:
    """Under a flat prior, separation leaves a level direction: a column of the covariance, or the way of the climb."""
    if not (flat := [unknown for unknown in unknowns if unknown.name in problem.improper]):
        return
    axes = np.eye(gaussians.at.size)[:, np.isin(gaussians.at, coordinates(flat)), None]
    white = gaussians.factors.whiten(np.repeat(axes, gaussians.positions.shape[1], axis=2))
    columns = _FAR * gaussians.factors.colour(white / np.linalg.norm(white, axis=0))
    climb = (gaussians.positions - problem.start[:, None])[gaussians.at]
    has_climbed = np.abs(climb / sds[:, None]).max(axis=0) > _LEAST_CLIMB
    is_level = (_falls(problem, gaussians, np.hstack([columns, -columns])) < _LEAST_FALL).any()
    if is_level or (has_climbed & (_falls(problem, gaussians, _FAR * climb[:, None]) < _ROUNDING)).any():
        raise improper(problem, f"some combination of {named(flat)}")


def require_no_wide_part(problem: Problem, unknowns: Sequence[Unknown], gaussians: Gaussians, share: float) -> None:
    """Importance sampling of what lies far beyond the Gaussian, at log-uniform distances (Hesterberg, 1995)."""
    n = gaussians.at.size
    white = np.random.default_rng(0).standard_normal((n, _WIDE.size, gaussians.positions.shape[1]))
    radii = (np.sqrt(n) + _BEYOND) * _WIDE[:, None]
    falls = _falls(problem, gaussians, gaussians.factors.colour(white * radii / np.linalg.norm(white, axis=0)))
    log_shells = np.log(2 * np.log(_WIDE[1])) + n * np.log(radii / np.sqrt(2)) - gammaln(n / 2)
    if (np.nansum(np.exp(log_shells - falls), axis=0) > share).all():
        raise OutOfReach(f"{named(unknowns)} have mass far beyond their mode, given the rest")


def _restarts(gaussians: Gaussians, drawn: Array, count: int) -> tuple[Array, Array]:
    """Starts (coordinate, start, position) for further climbs, and each coordinate's sd (coordinate, position)."""
    modes = gaussians.positions[gaussians.at, None]
    white = np.random.default_rng(0).standard_normal((len(modes), _MOST_RESTARTS, modes.shape[2]))
    offsets = gaussians.factors.colour(white)
    far = modes + offsets[:, :count] * np.resize(_REACHES, count)[:, None]
    return np.hstack([drawn[:, None], -modes, far]), np.sqrt(np.square(offsets).mean(axis=1))


def require_one_mode(
    problem: Problem,
    unknowns: Sequence[Unknown],
    gaussians: Gaussians,
    drawn: Array,
    newton: Newton,
    groups: Groups | None,
) -> None:
    """Climbs from `drawn` values, from the mode's mirror image and from far out must find no other mode that matters.

    Far starts leave many groups in lesser modes at once, so each group's new place is weighed by itself as well.
    """
    centres, at = gaussians.positions, gaussians.at
    affordable = 1e9 * _RESTART_SECONDS / (_USUAL_STEPS * newton.step_work * centres.shape[1])
    starts, sds = _restarts(gaussians, drawn, int(np.clip(affordable, _LEAST_RESTARTS, _MOST_RESTARTS)))
    shape, known = starts.shape, centres[at, None]
    positions = np.tile(centres, shape[1])
    peaks = newton.peaks(positions, [starts.reshape(at.size, -1)], np.nanmean(sds, axis=1), _DECREMENT)
    modes = np.where(np.isnan(peaks.modes), positions[at], peaks.modes).reshape(shape)
    distances = np.abs(modes - known) / sds[:, None]
    log_volumes = (
        gaussians.factors.log_determinant - newton.factors(peaks.precisions).log_determinant.reshape(shape[1:])
    ) / 2
    log_masses = np.broadcast_to(log_volumes - _falls(problem, gaussians, modes - known), shape).copy()
    if groups:
        own = at[groups.places]
        rises = groups.density(centres, own, modes[groups.places]) - groups.density(centres)[:, None]
        log_masses[groups.places] = np.fmax(log_masses[groups.places], rises[groups.group])
    # What the other mode would add to a coordinate's variance.
    shares = np.nan_to_num(np.where(distances > _APART, np.exp(log_masses) * distances**2, 0)).max(axis=(1, 2))
    if shares.max() > _HARMLESS_SHARE:
        owner = next(each for each in unknowns if at[shares.argmax()] in each.coordinates)
        raise OutOfReach(f"{named([owner])} has several modes, given the rest")
