"""What is said of each mean and variance: a value, "does not exist" (infinite), or "not determined" (NaN).

A value needs a small error of its own, and "does not exist" needs evidence. A moment that the posterior's nodes leave
in doubt is summed again on nodes that follow its own integrand, p · (1 + |f| + f²), until that dies away: the idea of
Tierney and Kadane (1986), with a lattice in place of their Laplace approximation.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.arithmetic import log_sum
from conjcheck.analytic.solver.clock import OutOfTime
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.divergence import diverges, last_steps, poles
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixer import Mixer
from conjcheck.analytic.solver.marginals.mixtures import Mixture
from conjcheck.analytic.solver.marginals.moments import (
    ABSOLUTE,
    MASS,
    Estimate,
    Terms,
    central,
    remainder,
    table_sums,
)
from conjcheck.analytic.solver.marginals.tables import tabulate
from conjcheck.analytic.solver.nodes.base import Nodes, Probes
from conjcheck.analytic.solver.search.tails import DISTANCES, Rays, follow_ridges

# From the log of a factor at some points, and a count of the rounds so far, to nodes for the density times that factor.
type Tilting = Callable[[Callable[[Array], Array], int], Nodes | None]

# A moment is given if its error is within so many tolerances, taken as no tighter than the second: four digits. That
# error is mostly the coarser pass's, and so far more than the moment's own.
_TOLERANCES, _TIGHTEST = 5, 1e-4
# The first look's sum over the far tail may be wrong by all of itself. Counted thrice, it too has room to spare.
_COARSE_ERROR = 3
# Shares of the tolerance, for a table from which moments are taken: the second is tried if the first cannot be met.
_FINE_TABLES, _TABLE_SLACK = (1e-3, 3e-2), 10
# A sum that still lacks this share of itself in its third round is given up.
_HOPELESS = 0.1
_MOST_ROUNDS, _MOST_GAIN = 10, 10
# The most doubtful few moments shape the nodes. Each of the others still has its own errors on them.
_MOST_TILTING = 4
# A conditional moment past this multiple of the whole is about to overflow, and its integrand is followed no farther.
_LARGEST = 1e200
# An eliminator's grid in asinh of sds: its first step and reach, their factors between rounds, and its longest reach.
_GRID_STEP, _GRID_REACH, _GRID_SHRINK, _GRID_GROWTH, _LONGEST_GRID = 0.15, 8.0, 1.4, 5, 200.0
# A grid is lengthened if it leaves this share of the allowed error in doubt.
_GRID_SHARE = 1 / 4
# Values of one entry on all the grids, which is 80 MB.
_MOST_GRIDDED = 10_000_000
# The nodes past this share of the greatest depth show how fast a sum is dying away at its rim.
_OUTER_SHELL = 0.75
# The nodes must fill so many even parts of that range, or a quarter's sum would be that of a node or two.
_LEAST_FILLED = 25
# A power law rises as much in one stretch as in the last. This share of that allows for a coarse lattice.
_CONSTANT_RISE = 0.8
# Nodes at a cut whose terms are a smaller share of the greatest there do not shorten that range.
_FELT = 1e-4
# To show that a sum diverges, its terms must be known over so many e-folds of |f|, and keep this share of their size.
_LEAST_SPAN, _UNDIMINISHED = 12.0, 0.98


@dataclass(eq=False)
class Claim:
    """The moments of one monotone function of a core."""

    group: Group
    core: Core
    # From the core, and from the real line on which the core is tabulated.
    steps: tuple[Step, ...]
    chain: tuple[Step, ...]
    centre: float
    scale: float
    # The best so far for the mean, and for the variance.
    estimates: list[Estimate] = field(default_factory=list)
    # How many of the two may exist.
    finite: int = 2
    # The sides of the coordinates along which it grows, and whose priors would let it diverge.
    heavy_sides: set[int] = field(default_factory=set)

    @cached_property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(links.forward(self.chain, np.array([-np.inf, np.inf]))).all())

    @property
    def errors(self) -> Array:
        return np.array([each.errors[k] for k, each in enumerate(self.estimates)])

    @property
    def doubt(self) -> float:
        return float(self.errors[: self.finite].max(initial=0))

    def enter(self, estimate: Estimate) -> None:
        best = self.estimates or [estimate] * 2
        self.estimates = [old if old.errors[k] < estimate.errors[k] else estimate for k, old in enumerate(best)]

    def weigh(self, log_masses: Array, log_sizes: Array, is_rough: Array | bool = False) -> None:
        """Takes the evidence of some paths. `log_sizes` (power, path, step) are of the roots of E|f − centre|ᵏ."""
        while self.finite and diverges(
            self.finite, log_masses, log_sizes[self.finite - 1] - np.log(self.scale), is_rough
        ):
            self.finite -= 1


def allowed_error(tolerance: float) -> float:
    return _TOLERANCES * max(tolerance, _TIGHTEST)


class _RayNodes(Probes):
    def __init__(self, density: Collapsed, rays: Rays) -> None:
        self.rays, self._known = rays, np.isfinite(rays.log_masses)
        super().__init__(density, rays.points[self._known].T)

    def weigh(self, claim: Claim, mixture: Mixture) -> None:
        values, log_weights = mixture.far_outcomes(claim.chain)
        logs = links.log_distance(claim.chain, values, claim.centre)
        log_sizes = np.full((2, *self._known.shape), np.nan)
        for power in (1, 2):
            terms = np.where(log_weights > -np.inf, power * logs + log_weights, -np.inf)
            log_sizes[power - 1, self._known] = log_sum(terms.T) / power
        claim.weigh(self.rays.log_masses, log_sizes, self.rays.is_ridge)
        if self.rays.heavy_side.any():
            claim.heavy_sides = set(self.rays.heavy_side[last_steps(self.rays.log_masses, log_sizes[1])[0]]) - {0}


class Claims:
    def __init__(self, first: Nodes, rays: Rays, typical: Array, tolerance: float) -> None:
        """`first` are coarse nodes that reach far out, and `typical` positions drawn from the posterior."""
        self._first, self._typical, self._tolerance = first, typical, tolerance
        self._allowed, self._rays = allowed_error(tolerance), _RayNodes(first.density, rays)
        self._claims: dict[tuple[Core, tuple[Step, ...]], Claim] = {}
        self._outer: dict[float, Nodes] = {}

    def beyond(self, nodes: Nodes) -> Nodes:
        """The first look's nodes that lie deeper than these reach."""
        if nodes.drop not in self._outer:
            first = self._first
            deep = first.log_densities < nodes.log_densities.max() - nodes.drop
            self._outer[nodes.drop] = Probes(first.density, first.points[:, deep], first.log_weights[deep])
            self._outer[nodes.drop].edge = first.edge[deep]
        return self._outer[nodes.drop]

    def estimate(
        self, group: Group, core: Core, steps: tuple[Step, ...], middle: Array, mixtures: Sequence[Mixture | None]
    ) -> Claim:
        """From three central quantiles of the core's table, and its mixtures: now, before, and `beyond` the nodes."""
        now, before, far = mixtures
        assert now and before
        chain = (*core.link, *steps)
        if not (claim := self._claims.get((core, steps))):
            low, centre, high = links.forward(chain, middle)
            claim = self._claims[core, steps] = Claim(group, core, steps, chain, centre, abs(high - low) / 2 or 1.0)
        terms, earlier = (each.terms(chain, claim.centre).weighted(each.nodes.log_weights) for each in (now, before))
        if far is None:
            # With nothing known beyond the nodes, a sum may lack as much as its greatest term.
            sums, was = terms.values.sum(axis=1), earlier.values.sum(axis=1)
            truncation = terms.values[ABSOLUTE:].max(axis=1) * bool(
                now.nodes.density.dimensions and not now.nodes.directions
            )
            truncation += terms.values[ABSOLUTE:] @ now.nodes.edge * bool(now.nodes.density.dimensions)
        else:
            outer = far.terms(chain, claim.centre).weighted(far.nodes.log_weights).values
            tail = outer.sum(axis=1)
            sums, was = (each.values @ ~at.nodes.edge + tail for each, at in ((terms, now), (earlier, before)))
            rims = terms.values[ABSOLUTE:] @ now.nodes.edge, outer[ABSOLUTE:] @ far.nodes.edge
            truncation = _COARSE_ERROR * np.maximum(tail[ABSOLUTE:], rims[0]) + remainder(tail[ABSOLUTE:], rims[1])
        conditional = terms.doubts.sum(axis=1)
        claim.estimates = []
        claim.enter(found := Estimate.of(sums, was, truncation, conditional))
        if claim.doubt > self._allowed and (found.truncation < self._allowed).any():
            for fine in self._tolerance * np.array(_FINE_TABLES):
                made = (tabulate(each.tails, each.extent, each.nodes.floor, fine) for each in (now, before))
                tables = [each for each in made if each and each[1] < _TABLE_SLACK * fine]
                if len(tables) == 2:
                    (sums, ends), (was, _) = (
                        table_sums(table, chain, claim.centre, rough + now.lost) for table, rough in tables
                    )
                    claim.enter(Estimate.of(sums, was, 2 * truncation + ends, conditional))
                    break
        return claim

    def wants_finer_nodes(self, claim: Claim) -> bool:
        """Whether another pass over the whole posterior would settle it."""
        estimate = claim.estimates[1]
        return claim.doubt > self._allowed and (estimate.truncation + estimate.conditional)[1] < estimate.change[1] < 1

    def said(self, claim: Claim) -> tuple[float, float]:
        is_known = claim.errors <= self._allowed
        shift, variance = central(claim.estimates[0].sums)[0], central(claim.estimates[1].sums)[1]
        mean, sums = claim.centre + shift, claim.estimates[0].sums
        # Such a mean has no digit that is known, but for its being zero.
        if abs(mean) <= min(claim.errors[0], _TIGHTEST) * sums[ABSOLUTE] / sums[MASS]:
            mean = 0.0
        found = np.where(np.arange(2) < claim.finite, np.where(is_known, [mean, variance], np.nan), np.inf)
        return float(found[0]), float(found[1])

    def examine(self) -> None:
        """Looks for evidence against each moment: along the rays, within each conditional, at poles and on ridges."""
        density, modes = self._first.density, self._first.partition.modes
        claims = [claim for claim in self._claims.values() if not claim.is_bounded]
        for claim, mixture in self._mixtures(self._rays, claims):
            self._rays.weigh(claim, mixture)
        far = Probes(density.reaching(np.log(2), np.log(DISTANCES[-1])), modes.points[:1].T)
        for claim, mixture in self._mixtures(
            far, [claim for claim in claims if not _is_light_given_nodes(claim, density)]
        ):
            values, log_weights = mixture.far_outcomes(claim.chain)
            if (half := values.size // 2) > 1:
                paths = half + np.outer([1, -1], np.arange(1, half + 1))
                logs = links.log_distance(claim.chain, values[0, paths], claim.centre)
                claim.weigh(log_weights[0, paths], np.array([logs, logs]))
        for group, cores in _by_group([claim for claim in claims if claim.finite and not claim.group.required]).items():
            for core, log_masses, values in poles(density.problem, group, cores, self._typical):
                for claim in (each for each in claims if each.core is core):
                    logs = links.log_distance(claim.steps, values, claim.centre)
                    claim.weigh(log_masses, np.array([logs, logs]))
        if suspects := [claim for claim in claims if claim.finite and claim.heavy_sides]:
            sides = sorted(set().union(*(claim.heavy_sides for claim in suspects)))
            ridges = _RayNodes(density, follow_ridges(density, modes, sides))
            for claim, mixture in self._mixtures(ridges, suspects):
                ridges.weigh(claim, mixture)

    def resum(self, density: Collapsed, log_total: float, tilting: Tilting) -> None:
        """Sums the doubtful moments on nodes of their own, for as long as the clock allows."""
        last = {claim: claim.estimates[1] for claim in self._claims.values()}
        step, reach = _GRID_STEP, _GRID_REACH
        with suppress(OutOfTime):
            for number in range(_MOST_ROUNDS):
                claims = sorted((each for each in last if each.doubt > self._allowed), key=lambda each: -each.doubt)
                is_cut = any(
                    each.estimates[each.finite - 1].conditional[each.finite - 1] > self._allowed * _GRID_SHARE
                    for each in claims
                )
                followed = density.reaching(step, reach) if is_cut or reach > _GRID_REACH else density
                units = {claim: _units(claim, last[claim].sums) for claim in claims[:_MOST_TILTING]}
                tilt = partial(self._log_tilt, followed, units)
                if not claims or not (tilted := tilting(tilt, number)):
                    return
                if tilted.size * max((each.order for each in followed.eliminators), default=1) > _MOST_GRIDDED:
                    return
                log_weights = tilted.log_weights + tilted.log_total - log_total - tilt(tilted.points)
                is_short = False
                for claim, mixture in self._mixtures(Probes(followed, tilted.points, log_weights), claims):
                    terms = mixture.terms(claim.chain, claim.centre)
                    estimate = self._resummed(claim, terms, log_weights, tilted, last[claim])
                    last[claim], is_short = (
                        estimate,
                        is_short or estimate.conditional[claim.finite - 1] > self._allowed * _GRID_SHARE,
                    )
                    # Where its nodes end for want of arithmetic or room, finer ones would end there too.
                    lacking = estimate.truncation[claim.errors > self._allowed]
                    if claim in units and number > 1 and (lacking > _HOPELESS).all():
                        del last[claim]
                step, reach = step / _GRID_SHRINK, min(reach * _GRID_GROWTH**is_short, _LONGEST_GRID)

    def _resummed(self, claim: Claim, terms: Terms, log_weights: Array, tilted: Nodes, before: Estimate) -> Estimate:
        values, doubts = (np.sign(part) * np.exp(np.log(np.abs(part)) + log_weights) for part in terms)
        sums, depths = values.sum(axis=1), tilted.log_weights.max() - tilted.log_weights
        # The nodes end at a rim, where the tilted density has died away, or are cut short by arithmetic or by room.
        is_rim = tilted.edge & (depths > tilted.drop)
        is_cut = tilted.edge & ~is_rim
        rim = values[ABSOLUTE:] @ is_rim
        truncation = rim + remainder(values[ABSOLUTE:] @ (depths > _OUTER_SHELL * tilted.drop), rim)
        for power in range(claim.finite, 0, -1):
            row = ABSOLUTE + power - 1
            log_sizes = np.log(terms.values[row]) / power - np.log(claim.scale)
            rest, is_undiminished = _ratio_test(values[row], log_sizes, is_cut)
            truncation[power - 1] += rest
            if is_undiminished and not claim.is_bounded:
                claim.finite = power - 1
        # The posterior's own total is known, and these nodes need not cover all of it.
        sums[MASS] = 1.0
        estimate = Estimate.of(sums, before.sums, truncation, doubts.sum(axis=1))
        # Near a singularity two sums may agree by luck, so a change is believed to fall only so fast.
        claim.enter(estimate._replace(change=np.maximum(estimate.change, np.minimum(before.change, 1) / _MOST_GAIN)))
        return estimate

    def _log_tilt(self, density: Collapsed, units: Mapping[Claim, Array], points: Array) -> Array:
        total = np.ones(points.shape[1])
        for claim, mixture in self._mixtures(Probes(density, points), list(units)):
            powers = slice(ABSOLUTE, ABSOLUTE + len(units[claim]))
            total += (mixture.terms(claim.chain, claim.centre).values[powers] / units[claim][:, None]).sum(axis=0)
        return np.where(total < _LARGEST, np.log(total), np.nan)

    def _mixtures(self, nodes: Nodes, claims: Sequence[Claim]) -> Iterator[tuple[Claim, Mixture]]:
        wanted, of_core = _by_group(claims if nodes.size else ()), dict[Core, list[Claim]]()
        for claim in claims:
            of_core.setdefault(claim.core, []).append(claim)
        mixer = Mixer(nodes, wanted, self._tolerance)
        for group, cores in wanted.items():
            size = mixer.batch_size(group)
            for some in (cores[low : low + size] for low in range(0, len(cores), size)):
                for core, mixture in zip(some, mixer.mixtures(group, some), strict=True):
                    assert isinstance(mixture, Mixture)
                    yield from ((claim, mixture) for claim in of_core[core])


def _by_group(claims: Sequence[Claim]) -> dict[Group, list[Core]]:
    found: dict[Group, dict[Core, None]] = {}
    for claim in claims:
        found.setdefault(claim.group, {})[claim.core] = None
    return {group: list(cores) for group, cores in found.items()}


def _is_light_given_nodes(claim: Claim, density: Collapsed) -> bool:
    source = claim.group.source
    return source is None or (density.eliminators[source].is_normal and links.is_affine(claim.chain))


def _units(claim: Claim, sums: Array) -> Array:
    """The likely sizes of the sums of |g| and g² that may exist, so that each part of the tilt has about one mass."""
    fallback = claim.scale ** np.arange(1, 3)
    return np.where((sums[ABSOLUTE:] > 0) & np.isfinite(sums[ABSOLUTE:]), sums[ABSOLUTE:], fallback)[: claim.finite]


def _ratio_test(terms: Array, log_sizes: Array, is_cut: Array) -> tuple[float, bool]:
    """What a sum lacks past a cut, and whether it diverges: from quarters of the range of log |f| that it covers."""
    cut = terms[is_cut].sum()
    is_felt = is_cut & (terms > terms[is_cut].max(initial=0) * _FELT)
    span = log_sizes[is_felt].min() if is_felt.any() else 0.0
    if not span > _LEAST_SPAN or not np.histogram(log_sizes, np.linspace(span / 4, span, _LEAST_FILLED))[0].all():
        return float(remainder(cut, cut)), False
    quarters = np.histogram(log_sizes, span * np.arange(1, 5) / 4, weights=terms)[0]
    rises, least = np.diff(np.log(quarters)), np.log(_UNDIMINISHED)
    # Terms that rise ever more slowly may yet turn and fall, as a log-normal's do.
    is_undiminished = rises[1] > least and rises[1] > rises[0] * _CONSTANT_RISE + least
    return float(remainder(quarters[1], quarters[2]) + cut), bool(is_undiminished)
