"""Where a gap that is not constant comes from: which variables, and whether from the prior or the likelihood.

A variable is involved if the gap changes when it alone takes its value from another point. Most slips vanish at some
plain value of one variable: a dropped term where its coefficient is 0, a precision for an sd at 1, and p for 1 − p at a
half. Such a variable is named first, and the rest by how much they move the gap.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.validation.results.records.sameness import Part, Profile
from conjcheck.validation.sameness.gaps import LEAST_WITNESSES, Correspondence, Gaps, departure
from conjcheck.validation.sameness.links import Entries
from conjcheck.validation.sameness.shared import SharedMap, dependence
from conjcheck.validation.sameness.side import Side
from conjcheck.validation.sameness.slack import Slack

_PLAIN_VALUES = (0.0, 1.0, 0.5)
# The points at which each variable is tried.
_POINTS = 8
# Of a variable's entries, only so many are tried one by one.
_MOST_ENTRIES = 64
# A change in the gap is put down to numerical error if it is a smaller share of the whole departure.
_NEGLIGIBLE_SHARE = 1e-2
_PROFILE_POINTS = 41
# The most points at which the prior and the likelihood are evaluated apart.
_MOST_SPLIT = 48


class Fault(NamedTuple):
    # In the first model's names where it has them, the likeliest first.
    variables: list[str]
    part: Part | None
    has_other_support: bool
    lacks_jacobian: bool
    profile: Profile | None


def find_fault(pair: Correspondence, gaps: Gaps, slack: Slack) -> Fault:
    noise = min(slack.whole, _NEGLIGIBLE_SHARE * gaps.departure)
    has_other_support = np.isinf(gaps.values).sum() >= LEAST_WITNESSES
    trials = _Trials(pair, gaps, noise, has_other_support)
    side = trials.side
    variables = {variable.name: variable for variable in side.density.variables}
    wholes = [Entries(variables[name], np.arange(len(variables[name].entries))) for name in side.coordinates]
    involved, _ = trials.ranked(wholes)
    names = [_name_in_first(pair, trials.number, entries) for entries in involved]
    profile = None
    if involved:
        first = involved[0]
        singles = [Entries(first.variable, first.places[[k]]) for k in range(min(first.places.size, _MOST_ENTRIES))]
        entries, is_clear = trials.ranked(singles) if len(singles) > 1 else (singles, False)
        if is_clear and first.places.size <= _MOST_ENTRIES:
            names[0] = _name_in_first(pair, trials.number, entries[0])
        if entries:
            profile = trials.profile(entries[0], _name_in_first(pair, trials.number, entries[0]))
    if has_other_support:
        return Fault(names, "prior" if len(names) == 1 else None, True, False, profile)

    finite = np.flatnonzero(np.isfinite(gaps.values))
    split = _Split(pair, gaps, finite[:: 1 + finite.size // _MOST_SPLIT], noise, slack)
    if split.lacks_jacobian():
        return Fault(names, "prior", False, True, profile)
    return Fault(names, split.part(), False, False, profile)


def _name_in_first(pair: Correspondence, number: int, entries: Entries) -> str:
    is_whole = entries.places.size == len(entries.variable.entries)
    own_name = entries.variable.name if is_whole else entries.names[0]
    if number == 0:
        return own_name
    for link in pair.links:
        if link.theirs is None or link.theirs.variable.name != entries.variable.name:
            continue
        if is_whole and link.theirs.places.size == entries.places.size:
            return link.name
        if not is_whole and entries.places[0] in link.theirs.places:
            return link.ours.names[list(link.theirs.places).index(entries.places[0])]
    return own_name


class _Trials:
    """Changes some entries at a few points, and looks at the gap."""

    def __init__(self, pair: Correspondence, gaps: Gaps, noise: float, has_other_support: bool) -> None:
        self._pair = pair
        self._noise = noise
        self._has_other_support = has_other_support
        self.number = self._model_to_vary(gaps)
        self.side = pair.sides[self.number]
        positions = gaps.positions[self.number]
        is_usable = np.isfinite(self.side.log_density(positions)) & ~np.isnan(gaps.values)
        self._positions = positions[:, is_usable]
        departures = np.nan_to_num(np.abs(gaps.values[is_usable] - gaps.constant), nan=np.inf, posinf=np.inf)
        order = np.argsort(departures)
        self._typical = self._positions[:, order[:1]]
        # The points of a difference that shows only in places are among those that depart most.
        spread_out = order[np.linspace(0, order.size - 1, _POINTS - LEAST_WITNESSES + 1).astype(int)[:-1]]
        self._points = self._positions[:, np.r_[order[-LEAST_WITNESSES:], spread_out]]
        self._donors = np.roll(self._points, LEAST_WITNESSES, axis=1)

    def _model_to_vary(self, gaps: Gaps) -> int:
        """The one with the wider support. Or else a centred one, in which a scale moves nothing but its own terms."""
        if self._has_other_support:
            return int((gaps.values == -np.inf).sum() > (gaps.values == np.inf).sum())
        is_given = [len(self._pair.given_names(each)) == len(self._pair.sides[each].coordinates) for each in (0, 1)]
        return int(is_given[1] and not is_given[0])

    def _with(self, points: Array, entries: Entries, values: Array | float) -> Array:
        """The positions at which these entries have these values, shaped (entry, point)."""
        name = entries.variable.name
        whole = self.side.values(points)[name]
        return self.side.with_values(points, {name: entries.written_into(whole, values)})

    def _gaps(self, batches: Sequence[Array]) -> tuple[Array, Array]:
        """The gaps and their tolerances, each shaped (batch, point)."""
        gaps = self._pair.gaps(self.number, np.hstack(batches), loosest=np.inf)
        return gaps.values.reshape(len(batches), -1), gaps.tolerance.reshape(len(batches), -1) + self._noise

    def ranked(self, candidates: Sequence[Entries]) -> tuple[list[Entries], bool]:
        """Those that are involved, the likeliest first; and whether the first alone accounts for the gap."""
        donated = self.side.values(self._donors)
        swapped = [self._with(self._points, entries, entries.of(donated)) for entries in candidates]
        gaps, tolerance = self._gaps([self._points, *swapped])
        changes = np.where(gaps[1:] == gaps[0], 0, np.abs(gaps[1:] - gaps[0])) - tolerance[1:] - tolerance[0]
        # One point alone is no witness.
        effects = np.sort(np.nan_to_num(changes, nan=0, posinf=np.inf), axis=1)[:, -2]
        if self._has_other_support and np.isinf(effects).any():
            effects = np.where(np.isinf(effects), effects, 0)
        involved = [candidates[k] for k in np.argsort(-effects, kind="stable") if effects[k] > 0]
        if len(involved) < 2:
            return involved, bool(involved)
        plain = [self._with(self._points, entries, value) for entries in involved for value in _PLAIN_VALUES]
        is_flat = [
            np.isfinite(values).sum() > _POINTS / 2 and departure(values, allowed, witnesses=1) == 0
            for values, allowed in zip(*self._gaps(plain), strict=True)
        ]
        removes_gap = np.reshape(is_flat, (len(involved), -1)).any(axis=1)
        return [involved[k] for k in np.argsort(~removes_gap, kind="stable")], bool(removes_gap.any())

    def profile(self, entry: Entries, name: str) -> Profile:
        """Across the values that the entry has at the points that were compared."""
        seen = entry.of(self.side.values(self._positions))[0]
        values = np.unique(np.quantile(seen, np.linspace(0.01, 0.99, _PROFILE_POINTS), method="nearest"))
        if (values % 1).any():  # quantiles alone would leave a long tail to a few straight lines
            values = np.union1d(values, np.linspace(values[0], values[-1], _PROFILE_POINTS))
        points = self._with(np.repeat(self._typical, values.size, axis=1), entry, values[None])
        (gaps,), _ = self._gaps([points])
        centre = np.median(gaps[np.isfinite(gaps)]) if np.isfinite(gaps).any() else 0.0
        return Profile(entry=name, values=values.tolist(), differences=(gaps - centre).tolist())


class _Split:
    """The gap at some of its points, beside the gaps of the parts that the models show."""

    def __init__(self, pair: Correspondence, gaps: Gaps, chosen: Array, noise: float, slack: Slack) -> None:
        self._pair = pair
        self._slack = slack
        self._positions = [positions[:, chosen] for positions in gaps.positions]
        self._gaps = gaps.values[chosen]
        self._tolerance = gaps.tolerance[chosen] + noise

    def _is_constant(self, values: Array, slack: float = 0.0) -> bool:
        if np.isfinite(values).sum() <= LEAST_WITNESSES:
            return False
        return departure(values, self._tolerance, witnesses=1) <= slack

    def _difference(self, values: Sequence[Array | None]) -> Array | None:
        first, second = values
        return None if first is None or second is None else first - second

    def part(self) -> Part | None:
        sides = list(zip(self._pair.sides, self._positions, strict=True))
        of_likelihood = self._difference([side.model.log_likelihood(positions) for side, positions in sides])
        of_prior = self._difference([side.log_prior(positions) for side, positions in sides])
        if of_likelihood is not None and self._is_constant(self._gaps - of_likelihood, self._slack.of_prior):
            return "likelihood"
        if of_prior is not None and self._is_constant(self._gaps - of_prior):
            return "prior"
        if of_likelihood is None:
            return None
        models = [side.model for side in self._pair.sides]
        is_likelihood_same = self._is_constant(of_likelihood, self._slack.whole)
        # Beside a conjugate model, a Potential is how people write a prior in other parameters.
        if is_likelihood_same and any(model.known_posterior for model in models):
            return "prior"
        if any(model.has_other_terms for model in models):
            return None
        return "prior" if is_likelihood_same else "both"

    def lacks_jacobian(self) -> bool:
        """Whether the densities would agree if each were taken over its own model's variables, with no Jacobian."""
        sides = self._pair.sides
        stated = [
            side.log_density(positions) - _log_jacobian(side, located.spread, positions)
            for side, located, positions in zip(sides, self._pair.located, self._positions, strict=True)
        ]
        return self._is_constant(stated[0] - stated[1])


def _free_entries(side: Side, positions: Array) -> Array:
    values = side.density.values(positions, side.coordinates)
    return np.vstack([array.reshape(len(array), -1).T for array in values.values()])


def _log_jacobian(side: Side, spread: Array, positions: Array) -> Array:
    """That of a model's own transforms."""
    values_at = partial(_free_entries, side)
    pattern = dependence(values_at, positions[:, [0, -1]], spread)
    units = np.ones((pattern.shape[0], positions.shape[1]))
    return SharedMap(side, values_at, pattern, spread).log_volume(positions, units)[0]
