"""The gap between two models' log densities over their shared quantities. It is constant if the posteriors are one."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import structural_rank

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.parts import Untraceable
from conjcheck.validation.checks.density.differences import EPSILON, LOOSEST_TOLERANCE
from conjcheck.validation.sameness.links import Entries, Link
from conjcheck.validation.sameness.shared import SharedMap, dependence
from conjcheck.validation.sameness.side import Side

# A difference must show at so many points, since one alone may lie on a kink, or where a library's arithmetic fails.
LEAST_WITNESSES = 3
# Fewer points than this can show nothing to be constant.
LEAST_POINTS = 8

# Libraries keep some constants in single precision, and approximate special functions. This share of the variation of
# the log density is allowed for that, and the next of its size for the rounding of a long sum.
_SINGLE_PRECISION = 3e-7
_SUMMING = 1e-13
# The errors that are measured are multiplied by this.
_SAFETY = 8
# The most elements of Jacobians that are held at once.
_BATCH_SIZE = 1_000_000
# The most coordinates, over all the points and differences, that a comparison moves.
_MOST_DIFFERENCED = 2_000_000


class Located(NamedTuple):
    """One model, with a first look at its posterior."""

    side: Side
    # Shaped (coordinate, draw).
    draws: Array

    @classmethod
    def at(cls, side: Side, draws: Array) -> "Located":
        """Without the draws that have rounded to an edge of the support. With none left, the start stands in."""
        kept = draws[:, np.isfinite(side.log_density(draws))]
        return cls(side, kept if kept.size else side.problem.start[:, None])

    def is_confirmed(self) -> bool:
        """Whether the density, as it was read, is the library's own at these draws."""
        try:
            self.side.problem.confirm(self.draws)
        except Untraceable:
            return False
        return True

    @property
    def centre(self) -> Array:
        """The draw whose log density is the median."""
        order = np.argsort(self.side.log_density(self.draws))
        return self.draws[:, order[len(order) // 2]]

    @property
    def probes(self) -> Array:
        """Two draws and, since draws may have run to a bound at which nothing moves, a point beside the start."""
        jitter = np.random.default_rng(0).uniform(-0.1, 0.1, self.side.size) * ~self.side.is_discrete
        return np.column_stack([self.draws[:, 0], self.draws[:, -1], self.side.problem.start + jitter])

    @property
    def spread(self) -> Array:
        """Of each coordinate. That of a discrete one makes a probe of it a whole step."""
        lower, upper = np.quantile(self.draws, [0.16, 0.84], axis=1)
        spread = np.where(upper > lower, (upper - lower) / 2, 1.0)
        return np.where(self.side.is_discrete, 10.0, spread)


class Gaps(NamedTuple):
    """At each point: the first model's log density less the second's, and the numerical error that is allowed in it.

    A gap is infinite where only one model has any density, and NaN where it is not known.
    """

    values: Array
    tolerance: Array
    # The point as each model's position.
    positions: tuple[Array, Array]
    # Where floats were fine enough, and still the other model's position or density could not be found.
    is_unreached: Array

    @classmethod
    def joined(cls, parts: Sequence["Gaps"]) -> "Gaps":
        values, tolerance, positions, is_unreached = zip(*parts, strict=True)
        of_a, of_b = map(np.hstack, zip(*positions, strict=True))
        return cls(np.hstack(values), np.hstack(tolerance), (of_a, of_b), np.hstack(is_unreached))

    @property
    def known_count(self) -> int:
        return int((~np.isnan(self.values)).sum())

    @property
    def constant(self) -> float:
        finite = self.values[np.isfinite(self.values)]
        return float(np.median(finite)) if finite.size else np.nan

    @property
    def departure(self) -> float:
        """How far the gap strays from a constant, beyond its tolerance, at several points."""
        return departure(self.values, self.tolerance)

    @property
    def largest_departure(self) -> tuple[float, float]:
        """For a report: the departure at the point that decides, and what is allowed there."""
        is_known = ~np.isnan(self.values)
        sizes = np.nan_to_num(np.abs(self.values - self.constant)[is_known], nan=np.inf, posinf=np.inf)
        allowed = self.tolerance[is_known] + np.median(self.tolerance[is_known])
        deciding = np.argsort(sizes / allowed)[-LEAST_WITNESSES]
        return float(sizes[deciding]), float(allowed[deciding])


def departure(gaps: Array, tolerance: Array, witnesses: int = LEAST_WITNESSES) -> float:
    is_known = ~np.isnan(gaps)
    is_finite = np.isfinite(gaps)
    if is_known.sum() < witnesses:
        return 0.0
    if not is_finite.any():
        return np.inf
    allowed = tolerance + np.median(tolerance[is_finite])
    excess = np.abs(gaps - np.median(gaps[is_finite])) - allowed
    return float(max(np.sort(excess[is_known])[-witnesses], 0))


class Matcher:
    """Chooses among links, by which coordinates of each model they depend on."""

    def __init__(self, a: Located, b: Located) -> None:
        self.located = (a, b)
        self._patterns = cache(self._probe)

    def _probe(self, link: Link) -> list[Any]:
        patterns = []
        for number, located in enumerate(self.located):
            values_at = partial(shared_values, [link], number, located.side)
            patterns.append(dependence(values_at, located.probes, located.spread))
        return patterns

    def _stacked(self, links: Sequence[Link], number: int) -> Any:
        return sparse.vstack([self._patterns(link)[number] for link in links], format="csr")

    def ranks(self, links: Sequence[Link]) -> tuple[int, int]:
        """How many coordinates of each model these links could fix."""
        if not links:
            return 0, 0
        return structural_rank(self._stacked(links, 0)), structural_rank(self._stacked(links, 1))

    def are_fixed(self, links: Sequence[Link]) -> tuple[bool, bool]:
        """Whether these links fix every coordinate, of each model."""
        a, b = self.located
        rank_a, rank_b = self.ranks(links)
        return rank_a == a.side.size, rank_b == b.side.size

    def unlinked_coordinates(self, links: Sequence[Link], number: int) -> Array:
        """Those of one model on which none of these links depends."""
        return np.flatnonzero(self._stacked(links, number).sum(axis=0) == 0)

    def needed(self, links: Sequence[Link]) -> list[Link]:
        """Those that tell something new of both models, in order. The rest follow from them."""
        chosen: list[Link] = []
        ranks = (0, 0)
        for link in links:
            if any(rank == located.side.size for rank, located in zip(ranks, self.located, strict=True)):
                break
            raised = self.ranks([*chosen, link])
            if raised[0] > ranks[0] and raised[1] > ranks[1]:
                chosen.append(link)
                ranks = raised
        return chosen

    def correspondence(self, links: Sequence[Link]) -> "Correspondence | None":
        """None unless the links make each model's position a function of the other's."""
        a, b = (located.side for located in self.located)
        if a.size != b.size or a.continuous.size != b.continuous.size:
            return None
        if not all(self.are_fixed(links)):
            return None
        return self.paired(self.located, links)

    def paired(self, models: Sequence[Located], links: Sequence[Link]) -> "Correspondence":
        """Of these two models, in which some coordinates may be held."""
        maps = []
        for number, located in enumerate(models):
            values_at = partial(shared_values, links, number, located.side)
            maps.append(SharedMap(located.side, values_at, self._stacked(links, number), located.spread))
        return Correspondence(models, links, maps)


def shared_values(links: Sequence[Link], number: int, side: Side, positions: Array) -> Array:
    values = side.values(np.nan_to_num(positions, nan=0, posinf=0, neginf=0))
    shared = np.vstack([link.compute(values) if number else link.ours.of(values) for link in links])
    return np.where(np.isfinite(positions).all(axis=0), shared, np.nan)


class Correspondence:
    """Two models whose positions map one to one. Each has a `number`: 0 for the first, and 1 for the second."""

    def __init__(self, located: Sequence[Located], links: Sequence[Link], maps: Sequence[SharedMap]) -> None:
        self.located = located
        self.sides = [each.side for each in located]
        self.links = links
        self.maps = maps
        self._centres = [each.centre for each in located]
        self._typical_log_densities = [np.nanmedian(each.side.log_density(each.draws)) for each in located]

    def _entries(self, number: int) -> list[Entries | None]:
        """For each link, the entries of this model that it gives directly."""
        return [link.theirs if number else link.ours for link in self.links]

    def given_names(self, number: int) -> list[str]:
        """The free variables of this model whose every entry is a shared quantity."""
        counts = dict.fromkeys(self.sides[number].coordinates, 0)
        names = []
        for entries in self._entries(number):
            if entries and entries.variable.name in counts:
                counts[entries.variable.name] += entries.places.size
                if counts[entries.variable.name] == len(entries.variable.entries):
                    names.append(entries.variable.name)
        return names

    def _place(self, number: int, shared: Array) -> tuple[Array, Array]:
        """This model's positions with these shared values, or NaN; and a mask of those that are outside its support."""
        side = self.sides[number]
        count = shared.shape[1]
        starts = np.repeat(self._centres[number][:, None], count, axis=1)
        given = self.given_names(number)
        values = side.density.values(starts, given)
        ends = np.cumsum([link.ours.places.size for link in self.links])
        for entries, rows in zip(self._entries(number), np.split(shared, ends[:-1]), strict=True):
            if entries and entries.variable.name in given:
                values[entries.variable.name] = entries.written_into(values[entries.variable.name], rows)
        placed = side.with_values(starts, values)
        is_finite = np.isfinite(placed).all(axis=0)
        if len(given) == len(side.coordinates):
            return self.maps[number].locate(shared, placed), ~is_finite & np.isfinite(shared).all(axis=0)
        # A bound may depend on a variable that is still to be found.
        return self.maps[number].locate(shared, np.where(is_finite, placed, starts)), np.zeros(count, dtype=bool)

    @property
    def affordable_points(self) -> int:
        """For each model. A dense map, as that of a Gaussian process is, takes a difference for every coordinate."""
        cost = sum(each.colour_count * each.side.size for each in self.maps)
        return max(_MOST_DIFFERENCED // (cost + 1), 2 * LEAST_POINTS)

    def gaps(self, number: int, positions: Array, loosest: float = LOOSEST_TOLERANCE) -> Gaps:
        """At these positions of one of the models. A gap whose tolerance is looser than `loosest` is not known."""
        return Gaps.joined([self._gaps(number, batch, loosest) for batch in self._batches(positions)])

    def rough_gaps(self, number: int, positions: Array) -> Array:
        """Their values alone, at half the cost. That is enough to weight draws."""
        other = 1 - number
        excesses = []
        for batch in self._batches(positions):
            mapped, is_outside = self._place(other, self.maps[number].values_at(batch))
            own_volume, units = self.maps[number].rough_log_volume(batch)
            other_volume, _ = self.maps[other].rough_log_volume(mapped, units)
            own_density = self.sides[number].log_density(batch) - own_volume
            other_density = self.sides[other].log_density(mapped) - other_volume
            excesses.append(np.where(is_outside, np.inf, own_density - other_density))
        return np.hstack(excesses) * (-1 if number else 1)

    def _batches(self, positions: Array) -> Iterator[Array]:
        colour_count = max(each.colour_count for each in self.maps)
        length = max(1, _BATCH_SIZE // (len(positions) * colour_count + 1))
        for first in range(0, positions.shape[1], length):
            yield positions[:, first : first + length]

    def _gaps(self, number: int, positions: Array, loosest: float) -> Gaps:
        other = 1 - number
        mapped, is_outside = self._place(other, self.maps[number].values_at(positions))
        own_volume, own_error, units = self.maps[number].log_volume(positions)
        other_volume, other_error, _ = self.maps[other].log_volume(mapped, units)
        own_density, own_rounding = self._log_density(number, positions)
        other_density, other_rounding = self._log_density(other, mapped)

        own_tolerance = _SAFETY * own_error + own_rounding
        is_resolved = (own_tolerance < loosest) & np.isfinite(own_density)
        is_outside |= other_density == -np.inf
        tolerance = own_tolerance + np.where(is_outside, 0, _SAFETY * other_error + other_rounding)
        excess = np.where(is_outside, np.inf, (own_density - own_volume) - (other_density - other_volume))
        is_unreached = is_resolved & np.isnan(excess)
        # A coarse point still counts where the gap is far larger than its error.
        is_telling = (tolerance < loosest) | (tolerance < 1e-3 * np.abs(excess))
        excess = np.where(is_resolved & is_telling, excess, np.nan)
        if number == 0:
            return Gaps(excess, tolerance, (positions, mapped), is_unreached)
        return Gaps(-excess, tolerance, (mapped, positions), is_unreached)

    def _log_density(self, number: int, positions: Array) -> tuple[Array, Array]:
        """With the error to allow it, which includes what the rounding of the position does."""
        side = self.sides[number]
        log_densities = side.log_density(positions)
        signs = np.random.default_rng(0).choice([-1, 1], (2, *positions.shape)) * ~side.is_discrete[:, None]
        changes = [side.log_density(positions * (1 + 16 * EPSILON * each)) - log_densities for each in signs]
        conditioning = np.nan_to_num(np.abs(changes), nan=0, posinf=0).max(axis=0)
        variation = 1 + np.abs(log_densities - self._typical_log_densities[number])
        return log_densities, _SAFETY * conditioning + _SINGLE_PRECISION * variation + _SUMMING * np.abs(log_densities)
