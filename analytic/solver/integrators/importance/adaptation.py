"""From the modes to a proposal that fits, by rounds of pilot draws, none of which enters the answer.

Every round's draws are used, each weighted as a draw from the mixture of all the proposals so far: adaptive multiple
importance sampling (Cornuet, Marin, Mira and Robert, 2012).
"""

from dataclasses import dataclass

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.symmetry import Symmetry
from conjcheck.analytic.solver.density.trend import Trend
from conjcheck.analytic.solver.integrators.importance.mode_search import THOROUGH_SECONDS, at_most, newton_step_seconds
from conjcheck.analytic.solver.integrators.importance.proposal import Proposal
from conjcheck.analytic.solver.integrators.importance.source import OtherPeaks, Source
from conjcheck.analytic.solver.integrators.importance.tails import with_long_tails
from conjcheck.analytic.solver.integrators.importance.weights import UNSEEN, effective_size, tempered
from conjcheck.analytic.solver.nodes.partition import PartitionOfUnity
from conjcheck.analytic.solver.nodes.peaks import Modes, calibrated, climb
from conjcheck.analytic.solver.search.ascent import ascend
from conjcheck.analytic.solver.search.outside import UNSEEN_SHARE, wide_draws
from conjcheck.analytic.solver.search.symmetries import folded

# Counted seconds for one round of pilot draws.
_ROUND_SECONDS = 0.4
# The most rounds in one fit.
_MOST_ROUNDS = 12
# A round has enough draws for each component whose share is more than this.
_LEAST_SHARE = 0.01
# A proposal is left as it is once this share of its draws is effective.
_GOOD_SHARE = 0.75
# It has stopped improving if a round raised that share by less than this factor.
_LEAST_GAIN = 1.15
# After weights that were too uneven, the proposal is widened by this factor.
_WIDENING = 1.06

# Eliminators are tuned again if the posterior has moved this many sds since they were.
_MOST_DRIFT = 1.5
_MOST_TUNINGS = 5
# The eliminators' draws at each point, for measuring the error of their approximation.
_PILOT_REPEATS = 4

# Scouts are draws from far and wide. They go out at most so many times.
_MOST_SCOUTINGS = 12
# For each kind of scout: the counted seconds, and the least and most draws.
_SCOUTING_SECONDS = 0.05
_LEAST_SCOUTS = 6
_MOST_SCOUTS = 2_000
# The Newton steps that a climb from the scouts' points usually takes.
_CLIMB_STEPS = 25


@dataclass(frozen=True)
class FittedMixture:
    """A proposal that was fitted around modes. It satisfies `source.Proposer`, which says what each member means."""

    density: Collapsed
    modes: Modes
    proposal: Proposal
    method = ""

    @property
    def uniforms(self) -> int:
        return self.proposal.uniforms

    @property
    def work(self) -> float:
        return self.proposal.work

    @property
    def mode_points(self) -> Array:
        return self.modes.points

    def drawn(self, uniforms: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        points = self.proposal.placed(uniforms)
        return points, self.proposal.log_density(points)

    def log_excess(self, points: Array, log_densities: Array, log_total: float) -> Array:
        return log_densities - self.proposal.log_density(points) - log_total - UNSEEN

    def other_peaks(self, starts: Array, log_total: float, least_share: float) -> OtherPeaks:
        sds = np.linalg.norm(self.modes.frames[0], axis=1)
        peaks = folded(self.density, ascend(self.density, starts, sds / 2))
        is_new = self.log_excess(peaks.points.T, peaks.heights, log_total) > 0
        is_heavy = peaks.log_masses > self.modes.log_masses.max() + np.log(least_share)
        return OtherPeaks(exist=bool(is_new.any()), are_heavy=bool((is_new & is_heavy).any()))


class Pilot:
    """The pilot draws so far, and the `proposal` and tuned `density` that have been fitted to them."""

    def __init__(self, density: Collapsed, modes: Modes, rng: np.random.Generator) -> None:
        self.density = density
        self.proposal = Proposal.around(modes)
        self._modes = modes
        self._rng = rng
        self._symmetry = density.symmetry or Symmetry()
        # With no dimension and one discrete state, every draw is the same point.
        self._has_something_to_fit = density.dimensions > 0 or len(modes.points) > 1

        # The draws (coordinate, draw) and their tempered weights. Until there are any, the first mode stands for them.
        self._points = modes.points[:1].T
        self._weights = np.ones(1)
        # Each round's proposal and number of draws.
        self._rounds: list[tuple[Proposal, int]] = []
        # At each draw: the collapsed log density, and the log of Σ (a round's draws × its proposal's density).
        self._log_densities = np.zeros(0)
        self._log_proposals = np.zeros(0)
        # Where the collapsed density is approximate, what must be added to its log.
        self._log_correction = Trend.level(np.zeros(1))

    def adapt(self, failures: int, tolerance: float) -> None:
        """Fits the proposal. `failures` counts the times that the last proposal's weights have proved too uneven."""
        self._fit(effort=1 + 3 * failures)
        if self.density.dimensions:
            self._cover_unseen_mass(tolerance)
        for _ in range(_MOST_TUNINGS):
            drift = self._tune(failures)
            if drift > _MOST_DRIFT / 2:
                self._fit(effort=1)
            if drift < _MOST_DRIFT:
                break
        self.proposal = with_long_tails(self.proposal, self._log_density_in_chamber, self.density.work, self._rng)
        self.proposal = self.proposal.widened(_WIDENING**failures)

    @property
    def source(self) -> Source:
        return Source(self.density, FittedMixture(self.density, self._modes, self.proposal))

    def cover(self, points: Array) -> None:
        """Adds components that reach these points (coordinate, point)."""
        self.proposal = self.proposal.covering(points)

    def _log_density_in_chamber(self, points: Array) -> Array:
        """Returns the log density, which is taken as zero in the symmetry's other copies and where it fails."""
        log_densities = np.fmax(self.density(points), -np.inf)
        return np.where(self._symmetry.is_in_chamber(points), log_densities, -np.inf)

    def _corrected_log_densities(self) -> Array:
        return self._log_densities + self._log_correction(self._points)[0]

    def _log_total(self) -> float:
        """Returns the pilot draws' estimate of the log integral of the density."""
        return float(log_sum(self._log_densities - self._log_proposals))

    def _affordable_draws(self, seconds: float, least: int, most: int) -> int:
        return int(np.clip(seconds / (1e-9 * self.density.work), least, most))

    def _fit(self, effort: float) -> None:
        """Makes rounds until the weights stop improving, and are worth enough draws to fix a covariance."""
        if not self._has_something_to_fit:
            return
        dimensions = self.density.dimensions
        components = max(int((self.proposal.shares > _LEAST_SHARE).sum()), 1)
        count = self._affordable_draws(
            _ROUND_SECONDS, least=components * (40 + 24 * dimensions), most=components * (400 + 200 * dimensions)
        )
        enough_ess = effort * max(count / 2, 4 * dimensions**2)

        last_share = 0.0
        for _ in range(_MOST_ROUNDS):
            effective_share = self._draw_round(count)
            ess = self._refit(least_ess=count / 8)
            has_stalled = effective_share < _LEAST_GAIN * last_share
            if effective_share > _GOOD_SHARE or (has_stalled and ess > enough_ess):
                break
            last_share = effective_share

    def _draw_round(self, count: int) -> float:
        """Adds so many draws from the proposal, and returns the share of them that are effective."""
        fresh = self.proposal.placed(self._rng.random((self.proposal.uniforms, count)))
        self._points = np.hstack([self._points, fresh]) if self._rounds else fresh
        # Each round takes every point to every component, here and again for the fit.
        self.density.clock.tick(3 * self.proposal.work * self._points.shape[1])
        self._log_densities = np.r_[self._log_densities, self._log_density_in_chamber(fresh)]

        # The earlier proposals are added at the fresh draws, and then this one at all the draws.
        earlier_terms = [np.log(size) + proposal.log_density(fresh) for proposal, size in self._rounds]
        log_earlier = np.r_[self._log_proposals, log_sum(np.reshape(earlier_terms, (-1, count)))]
        log_current = self.proposal.log_density(self._points)
        self._log_proposals = np.logaddexp(log_earlier, np.log(count) + log_current)
        self._rounds.append((self.proposal, count))

        log_weights = self._corrected_log_densities() - log_current
        return effective_size(log_weights[-count:]) / count

    def _refit(self, least_ess: float) -> float:
        """Fits the proposal to all the draws, tempered to this effective size. Returns their size before tempering."""
        log_weights = np.fmax(self._corrected_log_densities() - self._log_proposals, -np.inf)
        if not np.isfinite(log_weights).any():
            raise OutOfReach("no pilot draw had any weight")
        self._weights = tempered(log_weights, least_ess)
        self.proposal = self.proposal.refitted(self._points, self._weights)
        return effective_size(log_weights)

    def _resampled(self, count: int) -> Array:
        """Returns the indices of a systematic sample of the draws, by their weights."""
        levels = (np.arange(count) + self._rng.random()) / count
        return np.searchsorted(np.cumsum(self._weights)[:-1], levels)

    def _tune(self, failures: int) -> float:
        """Tunes the eliminators and corrects for their error. Returns the sds by which that moves the mean."""
        dimensions = self.density.dimensions
        count = self._affordable_draws(_ROUND_SECONDS, least=6 + 8 * dimensions, most=24 + 12 * dimensions)
        typical, _ = self._symmetry.spread(self._points[:, self._resampled(count)], self._rng)
        untuned = self.density
        self.density = untuned.tuned(typical, self._rng, failures)
        if not self._has_something_to_fit:
            return 0.0
        if untuned.is_exact and untuned.eliminators == self.density.eliminators:
            return 0.0

        old_mean = self._points @ self._weights
        self._measure_correction(2 * count)
        self._refit(least_ess=10 + 4 * dimensions)
        shift = self._points @ self._weights - old_mean
        drift = np.linalg.solve(self.proposal.components[0].frame, shift[:dimensions])
        return float(np.abs(drift).max(initial=0))

    def _measure_correction(self, count: int) -> None:
        """Fits the log correction to the gaps between unbiased estimates of the density and its approximation."""
        repeated = self.density.repeated(_PILOT_REPEATS)
        chosen = self._resampled(count)
        batches = repeated.weighted(self._points[:, chosen], self._rng)
        log_estimates = [log_sum(np.fmax(by_repeat, -np.inf)) for _, _, by_repeat in batches]
        gaps = np.concatenate(log_estimates) - self._log_densities[chosen]
        is_known = np.isfinite(gaps)
        if is_known.any():
            self._log_correction = Trend.fitted(self._points[:, chosen[is_known]], gaps[None, is_known])

    def _cover_unseen_mass(self, tolerance: float) -> None:
        """Extends the proposal to the mass that scouts find.

        They report only their heaviest find, so they go out again for as long as that is a new mode.
        """
        for _ in range(_MOST_SCOUTINGS):
            unseen = self._scout(tolerance)
            if not unseen.size:
                return
            has_new_mode = self._cover_modes_near(unseen)
            self.cover(unseen)
            self._fit(effort=4)
            if not has_new_mode:
                return
        raise OutOfReach("further modes kept turning up")

    def _scout(self, tolerance: float) -> Array:
        """Returns points (coordinate, point) at which scouts show mass that the proposal would not reach.

        A few of the points that are already known to have mass are always among them.
        """
        count = self._affordable_draws(_SCOUTING_SECONDS, _LEAST_SCOUTS, _MOST_SCOUTS)
        log_total = self._log_total()
        heaviest = [self.density.known_points[:0]]
        for points, log_proposal in wide_draws(PartitionOfUnity(self.density, self._modes), count, self._rng):
            log_posterior = self._log_density_in_chamber(points.T) - log_total
            is_unseen = log_posterior - self.proposal.log_density(points.T) > UNSEEN
            masses = np.where(is_unseen & np.isfinite(log_proposal), np.exp(log_posterior - log_proposal) / count, 0)
            if masses.sum() > UNSEEN_SHARE * tolerance:
                heaviest.append(points[[masses.argmax()]])
        return np.vstack([*heaviest, *at_most(3, self.density.known_points)]).T

    def _cover_modes_near(self, points: Array) -> bool:
        """Climbs from these points, adds a component at each new mode, and returns whether there was one.

        Unseen mass may be a mode so narrow that no copy of the known ones would hit it.
        """
        density = self.density
        if not density.is_exact or _CLIMB_STEPS * newton_step_seconds(density) > THOROUGH_SECONDS:
            return False
        frames = np.repeat(self._modes.frames[:1], points.shape[1], axis=0)
        peaks = calibrated(density, folded(density, climb(density, points.T, frames)))
        is_new = peaks.heights - self._log_total() - self.proposal.log_density(peaks.points.T) > UNSEEN
        if not is_new.any():
            return False
        added = Proposal.around(peaks.some(is_new))
        shares = np.r_[self.proposal.shares, added.shares] / 2
        self.proposal = Proposal(shares, [*self.proposal.components, *added.components])
        return True
