"""From the modes to a proposal that fits, by rounds of pilot draws, none of which enters the answer.

Every round's draws are used, each weighted as a draw from the mixture of all the proposals so far: adaptive multiple
importance sampling (Cornuet, Marin, Mira and Robert, 2012).
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach, Unsolvable
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.symmetry import Symmetry
from conjcheck.analytic.solver.density.trend import Trend
from conjcheck.analytic.solver.integrators.importance.proposal import Proposal
from conjcheck.analytic.solver.integrators.importance.tails import with_long_tails
from conjcheck.analytic.solver.integrators.importance.weights import UNSEEN, effective_size, tempered
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes, calibrated, climb, distinct
from conjcheck.analytic.solver.search.ascent import ascend, weighty, with_images
from conjcheck.analytic.solver.search.exploration import modes_in_all_states
from conjcheck.analytic.solver.search.modes import Found
from conjcheck.analytic.solver.search.outside import UNSEEN_SHARE, wide_draws
from conjcheck.analytic.solver.search.recurrence import until_modes_recur
from conjcheck.analytic.solver.search.symmetries import folded, with_copies_at_walls, with_symmetry
from conjcheck.analytic.solver.search.tails import Rays, follow_rays

# Counted seconds: for the thorough search, for the quick one's further starts, and for one round of pilot draws.
_THOROUGH_SECONDS, _STARTS_SECONDS, _ROUND_SECONDS = 4.0, 1.0, 0.4
_MOST_STARTS, _MOST_ROUNDS, _MOST_COMPONENTS = 8, 12, 300
# A proposal is left as it is once this share of its draws is effective, or that gained less than the second factor.
_GOOD_SHARE, _LEAST_GAIN = 0.75, 1.15
# Eliminators are tuned again if the posterior has moved this many sds since they were.
_MOST_DRIFT, _MOST_TUNINGS = 1.5, 5
# After weights that were too uneven, the proposal is widened by this factor.
_WIDENING = 1.06
_PILOT_REPEATS, _MOST_SCOUTINGS = 4, 12
# For each kind of wide draw: counted seconds, and the least and most draws.
_SCOUTING_SECONDS, _SCOUTS = 0.05, (6, 2_000)
# Further starts lie within this of the model's own, as Stan's chains do.
_DISPERSED = 2.0


def _stencil(density: Collapsed) -> float:
    """The counted seconds of one Newton step by differences."""
    return 1e-9 * density.work * (density.dimensions**2 + density.dimensions + 7)


def _some(points: Array, most: int) -> Array:
    return points[:: len(points) // most + 1]


def _quick_search(density: Collapsed, rng: np.random.Generator) -> Found:
    d, start = density.dimensions, density.problem.start[density.at]
    count = int(min(_STARTS_SECONDS / (1e-9 * density.work * 10 * (2 * d + 5)), _MOST_STARTS)) if d else 0
    dispersed = start + rng.uniform(-_DISPERSED, _DISPERSED, (count, d))
    starts = np.vstack([start, dispersed, *_some(density.lead_points, 4)])
    modes = weighty(distinct(ascend(density, starts, np.full(d, 0.1)), d))
    if not len(modes.points):
        raise OutOfReach("no mode was found")
    density = density.settled(modes.points[0])
    if d > 1 and 3 * _stencil(density) * len(modes.points) < _STARTS_SECONDS:
        modes = distinct(climb(density, modes.points, modes.frames), d)
    return with_symmetry(density, modes, rng)


def search(density: Collapsed, rng: np.random.Generator) -> Found:
    """The modes in one chamber of the density's symmetry: by the lattice's own search, where that is affordable."""
    # What a value of the density costs is known only once its eliminators have settled.
    density = replace(density, symmetry=Symmetry()).settled(density.problem.start[density.at])
    if density.split.enumerated or (density.is_exact and 150 * _stencil(density) < _THOROUGH_SECONDS):
        density, modes = modes_in_all_states(density, rng)
    else:
        density, modes = _quick_search(density, rng)
    if density.dimensions and not density.split.enumerated:
        modes = with_images(density, modes, relabel=density.is_exact)
        density, modes = until_modes_recur(density, modes, rng)
    modes = with_copies_at_walls(density, weighty(modes), rng)
    if len(modes.points) > _MOST_COMPONENTS:
        raise OutOfReach(f"there are more than {_MOST_COMPONENTS} likely states and modes")
    return density, modes


def rays_if_cheap(density: Collapsed, modes: Modes) -> Rays | None:
    """They are always followed where the posterior may be improper, which they refuse."""
    if density.is_exact or not density.problem.surely_proper:
        return follow_rays(density, modes)
    with suppress(Unsolvable):
        if 1e-9 * density.work * 200 * density.dimensions < _STARTS_SECONDS:
            return follow_rays(density, modes)
    return None


class Pilot:
    """The draws so far, with the collapsed density at each. Where that is approximate, `_error` is its log error."""

    def __init__(self, density: Collapsed, modes: Modes, rng: np.random.Generator) -> None:
        self.density, self.proposal, self._rng, self._modes = density, Proposal.around(modes), rng, modes
        self._symmetry = density.symmetry or Symmetry()
        self._is_open = density.dimensions > 0 or len(modes.points) > 1
        self._points, self._weights = modes.points[:1].T, np.ones(1)
        self._heights, self._used = np.zeros(0), list[tuple[Proposal, int]]()
        self._log_proposals, self._error = np.zeros(0), Trend.level(np.zeros(1))

    def _in_chamber(self, points: Array) -> Array:
        """The log density, which is taken as zero in the other copies."""
        heights = np.fmax(self.density(points), -np.inf)
        return np.where(self._symmetry.is_in_chamber(points), heights, -np.inf)

    def _round(self, count: int) -> float:
        """Gives the share of its draws that are effective."""
        fresh = self.proposal.placed(self._rng.random((self.proposal.uniforms, count)))
        self._points = np.hstack([self._points, fresh]) if self._used else fresh
        # Each round takes every point to every component, here and again for the fit.
        self.density.clock.tick(3 * self.proposal.work * self._points.shape[1])
        self._heights = np.r_[self._heights, self._in_chamber(fresh)]
        earlier = np.reshape([np.log(size) + each.log_density(fresh) for each, size in self._used], (-1, count))
        own = self.proposal.log_density(self._points)
        self._log_proposals = np.logaddexp(np.r_[self._log_proposals, log_sum(earlier)], np.log(count) + own)
        self._used.append((self.proposal, count))
        return effective_size((self._corrected - own)[-count:]) / count

    @property
    def _corrected(self) -> Array:
        return self._heights + self._error(self._points)[0]

    def _refit(self, least_size: float) -> float:
        log_weights = np.fmax(self._corrected - self._log_proposals, -np.inf)
        if not np.isfinite(log_weights).any():
            raise OutOfReach("no pilot draw had any weight")
        self._weights = tempered(log_weights, least_size)
        self.proposal = self.proposal.refitted(self._points, self._weights)
        return effective_size(log_weights)

    def _fit(self, effort: float) -> None:
        """Rounds until the weights stop improving, and are worth enough draws to fix a covariance."""
        d, parts, before = self.density.dimensions, max(int((self.proposal.shares > 0.01).sum()), 1), 0.0
        count = int(
            np.clip(_ROUND_SECONDS / (1e-9 * self.density.work), parts * (40 + 24 * d), parts * (400 + 200 * d))
        )
        for _ in range(_MOST_ROUNDS if self._is_open else 0):
            share, size = self._round(count), self._refit(count / 8)
            if share > _GOOD_SHARE or (share < _LEAST_GAIN * before and size > effort * max(count / 2, 4 * d**2)):
                break
            before = share

    def _typical(self, count: int) -> Array:
        return np.searchsorted(np.cumsum(self._weights)[:-1], (np.arange(count) + self._rng.random()) / count)

    def _tune(self, rigour: int) -> float:
        """Tunes the eliminators, and measures their approximation's error. Gives the sds by which that moves things."""
        d, work = self.density.dimensions, 1e-9 * self.density.work
        count = int(np.clip(_ROUND_SECONDS / work, 6 + 8 * d, 24 + 12 * d))
        typical, _ = self._symmetry.spread(self._points[:, self._typical(count)], self._rng)
        untuned, self.density = self.density, self.density.tuned(typical, self._rng, rigour)
        if not self._is_open or (untuned.is_exact and untuned.eliminators == self.density.eliminators):
            return 0.0
        pilot, at, before = (
            self.density.repeated(_PILOT_REPEATS),
            self._typical(2 * count),
            self._points @ self._weights,
        )
        found = [log_sum(np.fmax(logs, -np.inf)) for _, _, logs in pilot.weighted(self._points[:, at], self._rng)]
        errors = np.concatenate(found) - self._heights[at]
        if (known := np.isfinite(errors)).any():
            self._error = Trend.fitted(self._points[:, at[known]], errors[None, known])
        self._refit(10 + 4 * d)
        drift = np.linalg.solve(self.proposal.components[0].frame, (self._points @ self._weights - before)[:d])
        return float(np.abs(drift).max(initial=0))

    def _scouted(self, tolerance: float) -> Array:
        """Points (coordinate, point) at which draws from far and wide show mass that the proposal would not reach."""
        count = int(np.clip(_SCOUTING_SECONDS / (1e-9 * self.density.work), *_SCOUTS))
        log_total = log_sum(self._heights - self._log_proposals)
        found = [self.density.lead_points[:0]]
        for points, log_proposal in wide_draws(PartitionOfUnity(self.density, self._modes), count, self._rng):
            heights = self._in_chamber(points.T) - log_total
            is_unseen = heights - self.proposal.log_density(points.T) > UNSEEN
            masses = np.where(is_unseen & np.isfinite(log_proposal), np.exp(heights - log_proposal) / count, 0)
            found += [points[[masses.argmax()]]] * bool(masses.sum() > UNSEEN_SHARE * tolerance)
        return np.vstack([*found, *_some(self.density.lead_points, 3)]).T

    def _cover_peaks(self, points: Array) -> bool:
        """Whether any were new. Unseen mass may be a mode so narrow that no copy of the known ones would hit it."""
        density = self.density
        if not density.is_exact or 25 * _stencil(density) > _THOROUGH_SECONDS:
            return False
        frames = np.repeat(self._modes.frames[:1], points.shape[1], axis=0)
        peaks = calibrated(density, folded(density, climb(density, points.T, frames)))
        log_total = log_sum(self._heights - self._log_proposals)
        is_new = peaks.heights - log_total - self.proposal.log_density(peaks.points.T) > UNSEEN
        if is_new.any():
            added = Proposal.around(peaks.some(is_new))
            shares = np.r_[self.proposal.shares, added.shares] / 2
            self.proposal = Proposal(shares, [*self.proposal.components, *added.components])
        return bool(is_new.any())

    def cover(self, points: Array) -> None:
        self.proposal = self.proposal.covering(points)

    def adapt(self, rigour: int, tolerance: float) -> None:
        """`rigour` counts the times that the last proposal's weights have proved too uneven."""
        self._fit(1 + 3 * rigour)
        # The scouts report only their heaviest find, so they go out again for as long as that is a new mode.
        for _ in range(_MOST_SCOUTINGS):
            if not self.density.dimensions or not (unseen := self._scouted(tolerance)).size:
                break
            has_new_mode = self._cover_peaks(unseen)
            self.cover(unseen)
            self._fit(4)
            if not has_new_mode:
                break
        else:
            raise OutOfReach("further modes kept turning up")
        for _ in range(_MOST_TUNINGS):
            if (drift := self._tune(rigour)) > _MOST_DRIFT / 2:
                self._fit(1)
            if drift < _MOST_DRIFT:
                break
        self.proposal = with_long_tails(self.proposal, self._in_chamber, self.density.work, self._rng)
        self.proposal = self.proposal.widened(_WIDENING**rigour)
