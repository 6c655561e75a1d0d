"""Finds a flow for each mode that matters. Variational inference finds one mode, and gives no sign of any other.

Symmetries are tried on the density. Further flows, the *rivals*, then climb from scattered starts. One that ends
elsewhere measures the mass around it that the known flows do not reach, and joins them if that matters. The search ends
once so many climbs in a row have found nothing. It is no proof.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import OutOfReach
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import named
from conjcheck.analytic.solver.integrators.flow.fitting import FitBroke, FlowFit, spread
from conjcheck.analytic.solver.integrators.flow.funnels import Funnels
from conjcheck.analytic.solver.integrators.flow.layout import Layout
from conjcheck.analytic.solver.integrators.flow.target import FlowTarget
from conjcheck.analytic.solver.integrators.flow.transport import Flow
from conjcheck.analytic.solver.integrators.importance.source import OtherPeaks
from conjcheck.analytic.solver.integrators.importance.weights import UNSEEN
from conjcheck.analytic.solver.search.symmetries import symmetry_among

# The sd of every coordinate at the start of the first climb.
_FIRST_SD = 0.1
_MOST_FIRST_ROUNDS = 120
# The draws by which a start is judged.
_TRIAL_DRAWS = 9
# A rival gets so many rounds more than twice those of the first climb.
_SPARE_ROUNDS = 10
# Starts lie within this of the model's own, as Stan's chains do.
_DISPERSED = 2.0
# Others lie so many of the first mode's sds from it.
_JUMP = 6.0
# Counted seconds for the rivals, while one mode is known. But their number stays within these.
_SECONDS = 0.6
_LEAST_CLIMBS = 2
_MOST_CLIMBS = 12
_MOST_MODES = 8
# The most of a challenger's points from which rivals climb.
_MOST_KNOWN_STARTS = 4

# A rival has reached a known flow once its centre has no score there that is larger than this.
_MOST_SCORE = 3.0
# Mass matters if it is more than this share of all that is known.
_LEAST_SHARE = 3e-4
# A rival that has only climbed may underrate its log mass by this much more than the first flow did.
_DOUBT = 6.0
# The draws by which a flow's sds, or the mass around it, are measured.
_DRAWS = 200


def _better_start(density: Collapsed, rng: np.random.Generator) -> Array:
    """Returns the model's own start, or else the origin. Under a vague prior, a scale starts far too high."""
    start = density.problem.start[density.at]
    offsets = _FIRST_SD * rng.standard_normal((start.size, _TRIAL_DRAWS))
    own_height, origin_height = (
        np.median(np.fmax(density(around + offsets), -np.inf)) for around in (start[:, None], 0)
    )
    return np.zeros(start.size) if origin_height > own_height else start


class ModeSearch:
    """The `fits` so far, and what the first of them showed: the `necks`, and the `density` with its symmetry."""

    def __init__(self, density: Collapsed, layout: Layout, rng: np.random.Generator) -> None:
        """Finds the first mode, and fits it roughly."""
        self._layout = layout
        self._start = _better_start(density, rng)
        first = FlowFit(density, layout.flow_around(self._start, np.full(self._start.size, _FIRST_SD)), rng)
        if not first.climb(_MOST_FIRST_ROUNDS):
            raise OutOfReach("the fit of a flow did not settle")
        self._most_rounds = 2 * first.rounds + _SPARE_ROUNDS
        self._rough_log_mass = first.log_mass
        # The flows as they were once they had climbed. A normal may settle away from its refined flow's centre.
        self._rough_flows = [first.flow]
        divided = layout.divided(first.flow)
        first.flow = divided
        first.refine(0)
        funnels = Funnels(first.density, first.flow, rng)
        self.necks = funnels.necks
        self._needed_necks = funnels.needed
        if self._needed_necks:
            first.flow = replace(divided, necks=self._needed_necks)
            first.refine(0)
        self.fits = [first]
        typical = first.flow.drawn(rng.standard_normal((self._start.size, _DRAWS))).points
        self._sds = typical.std(axis=1)
        self._symmetry = symmetry_among(first.density, first.flow.centre, typical)
        self.density = replace(first.density, symmetry=self._symmetry)

    def _starts(self, rng: np.random.Generator) -> Iterator[Array]:
        """Yields points without end: in turn around the model's start, and far around the first mode."""
        centre = self.fits[0].flow.centre
        while True:
            yield self._start + rng.uniform(-_DISPERSED, _DISPERSED, centre.size)
            yield centre + _JUMP * self._sds * rng.standard_normal(centre.size)

    def find_others(self, rng: np.random.Generator) -> None:
        """Raises `OutOfReach` if there are too many modes."""
        known_points = self.density.known_points
        for point in known_points[:: len(known_points) // _MOST_KNOWN_STARTS + 1]:
            self._add_mode_from(point, rng)

        clock = self.density.clock
        deadline = clock.spent + _SECONDS
        quiet_climbs = 0
        for point in self._starts(rng):
            quiet_climbs = 0 if self._add_mode_from(point, rng) else quiet_climbs + 1
            is_out_of_time = len(self.fits) == 1 and clock.spent > deadline
            if quiet_climbs >= (_LEAST_CLIMBS if is_out_of_time else _MOST_CLIMBS):
                break

    def refine(self, drawing_seconds: float, rng: np.random.Generator) -> None:
        """Refines the heaviest flow, and then each other whose mass is still out of reach. The rest are dropped."""
        heaviest, *others = sorted(self.fits, key=lambda fit: -fit.log_mass)
        heaviest.refine(drawing_seconds)
        self.fits = [heaviest]
        for fit in others:
            share = self._unreached_share(fit, rng)
            if share > _LEAST_SHARE:
                fit.refine(min(share, 1) * drawing_seconds)
                self.fits.append(fit)

    def other_peaks(self, starts: Array, least_share: float) -> OtherPeaks:
        """Says where rivals climb to from these starts (start, coordinate). Nothing is added to the search."""
        rng = np.random.default_rng(0)
        rivals = [rival for point in starts if (rival := self._climbed_elsewhere(point, rng))]
        shares = [self._unreached_share(rival, rng) for rival in rivals if self._is_shaped(rival)]
        return OtherPeaks(exist=bool(rivals), are_heavy=max(shares, default=0) > least_share)

    @property
    def _log_total(self) -> float:
        return float(log_sum(np.array([fit.log_mass for fit in self.fits])))

    def _is_known(self, flow: Flow) -> bool:
        centre = self._symmetry.folded(flow.centre[:, None])
        known_flows = [*self._rough_flows, *(fit.flow for fit in self.fits)]
        return any(np.abs(known.scores_of(centre)).max() < _MOST_SCORE for known in known_flows)

    def _climbed_elsewhere(self, point: Array, rng: np.random.Generator) -> FlowFit | None:
        """Returns a rival that has climbed from the point, in the symmetry's chamber, unless its end is known."""
        rival = FlowFit(self.density, self._layout.flow_around(point, np.minimum(self._sds / 3, _FIRST_SD)), rng)
        try:
            rival.climb(self._most_rounds, may_stop=self._is_known)
            centre = rival.flow.centre[:, None]
            if not self._is_known(rival.flow) and not self._symmetry.is_in_chamber(centre).all():
                folded = self._symmetry.folded(centre)[:, 0]
                rival.flow = self._layout.flow_around(folded, np.minimum(self._sds / 3, _FIRST_SD))
                rival.climb(self._most_rounds, may_stop=self._is_known)
        except FitBroke:
            return None
        return None if self._is_known(rival.flow) else rival

    def _is_shaped(self, rival: FlowFit) -> bool:
        """Refines a little a rival that has climbed, if its mass may matter, and returns whether it did."""
        if rival.log_mass < self._rough_log_mass + np.log(_LEAST_SHARE) - _DOUBT:
            return False
        try:
            centre = rival.flow.centre
            necks = [neck._replace(usual=centre[neck.scale]) for neck in self._needed_necks]
            rival.flow = replace(self._layout.divided(rival.flow), necks=necks)
            rival.refine(0)
        except (FitBroke, np.linalg.LinAlgError):
            return False
        return True

    def _unreached_share(self, rival: FlowFit, rng: np.random.Generator) -> float:
        """Returns the mass around a rival that no known flow reaches, over the mass of those."""
        draws = FlowTarget(self.density, rival.flow).drawn(rng.standard_normal((self._start.size, _DRAWS)))
        log_shares = np.fmax(self.density(draws.points), -np.inf) - self._log_total
        points = self._symmetry.folded(draws.points)
        is_unreached = np.ones(_DRAWS, dtype=bool)
        for fit in self.fits:
            # Under the density itself, normal log weights lie half their variance above the log of their mean.
            variance = spread(fit.log_weights)
            is_unreached &= log_shares - fit.flow.log_density(points) > UNSEEN + variance / 2 + np.sqrt(variance)
        return float(np.exp(log_shares - draws.log_densities)[is_unreached].sum() / _DRAWS)

    def _add_mode_from(self, point: Array, rng: np.random.Generator) -> bool:
        """Returns whether a rival climbs from the point to mass that is new and matters."""
        rival = self._climbed_elsewhere(point, rng)
        if rival is None:
            return False
        rough_flow = rival.flow
        if not self._is_shaped(rival) or self._unreached_share(rival, rng) < _LEAST_SHARE:
            return False
        if len(self.fits) == _MOST_MODES:
            raise OutOfReach(f"{named(self.density.split.integrated)} have more than {_MOST_MODES} modes")
        self.fits.append(rival)
        self._rough_flows.append(rough_flow)
        return True
