"""What one Gaussian at one mode cannot show: a level direction, a far wider part, or another mode."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import gammaln

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.density.problem import Problem, Unknown, coordinates, named
from conjcheck.analytic.solver.eliminators.laplace.corrections import Gaussians
from conjcheck.analytic.solver.refusals import improper

# A proper log density falls by more than the second over the first number of sds.
_FAR, _LEAST_FALL = 30.0, 3.0
# A climb shorter than this, in conditional sds, has no direction; and a smaller fall than the second is rounding.
_LEAST_CLIMB, _ROUNDING = 3e-5, 1e-6
# Draws reach a few sds beyond their typical radius. Mass is looked for at these multiples of the way to this many.
_BEYOND, _WIDE = 12.0, np.geomspace(1, 1e4, 64)
# Other modes are looked for from starts at these multiples of a draw's distance. One counts if it is so many sds away.
_RESTARTS, _APART = (4.0, 12.0), 4.0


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


def require_one_mode(
    unknowns: Sequence[Unknown], gaussians: Gaussians, drawn: Array, climbed: Callable[[Array], Array]
) -> None:
    """Climbs from `drawn` values of the block, from the mode's mirror image and from far out must come back to it."""
    modes = gaussians.positions[gaussians.at]
    offsets = gaussians.factors.colour(np.random.default_rng(0).standard_normal((len(modes), 8, modes.shape[1])))
    sds = np.sqrt(np.square(offsets).mean(axis=1))
    for start in (drawn, -modes, *(modes + reach * offsets[:, k] for k, reach in enumerate(_RESTARTS))):
        distances = np.nan_to_num(np.abs(climbed(start) - modes) / sds).max(axis=1)
        if distances.max() > _APART:
            owner = next(each for each in unknowns if gaussians.at[distances.argmax()] in each.coordinates)
            raise OutOfReach(f"{named([owner])} has several modes, given the rest")
