"""Each scalar of each variable and Deterministic: its support, and how it depends on the parts of the solution.

An entry is a named scalar, such as "theta[0]". It is a chain of monotone steps applied to a core, which is the scalar
that is really tabulated. A group has those cores of one quantity that are computed in one way.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Function, Problem, Quantity, Step, coordinates, marked
from conjcheck.analytic.solver.marginals import links

# Bounds are looked for at coordinates of sizes between these two, where every transform has reached its limit.
_LEAST_FAR_OUT = 10
_MOST_FAR_OUT = 300
# The positions that are tried there, for each typical one.
_PROBES_PER_DRAW = 8
# Values pile up against a bound if so many of them are within this share of the posterior's spread of it.
_PILE_SIZE = 6
_PILED = 1e-9
# Values that differ by a smaller share differ by rounding alone.
_ROUNDING = 1e-14
# Numbers that one batch may hold.
_ROOM = 5_000_000


@dataclass(eq=False)
class Core:
    """A scalar of which some entries are monotone functions, so that one table serves them all."""

    # Its place among the elements of its group's function.
    element: int
    discrete: bool
    # From the real line onto its support.
    link: tuple[Step, ...]
    # The only coordinate on which it depends, or -1.
    argument: int
    # By entry, the steps from the core to it.
    entries: dict[str, tuple[Step, ...]] = field(default_factory=dict)


@dataclass(eq=False)
class Group:
    """The cores of one quantity that are computed in one way."""

    name: str
    # Whether it is of a free variable, without whose marginals there is no solution.
    required: bool
    # The place of the one eliminator on whose block they depend; None if they depend on the nodes alone.
    source: int | None
    # They depend on eliminated variables in a way that gives no marginal.
    is_tangled: bool
    function: Function
    cores: list[Core]

    def function_of(self, cores: Sequence[Core]) -> Function:
        """Returns the function whose elements are just these cores."""
        return self.function.rows(np.array([core.element for core in cores]))


class _TrialPositions(NamedTuple):
    """Positions (coordinate, position) at which a function shows whether it varies, and what its bounds are."""

    # Drawn from the posterior.
    typical: Array
    # Those with some noise added.
    nearby: Array
    far_out: Array


def variable_of(quantity: Quantity) -> Variable:
    """Returns the description of a quantity by which the rest of the package knows its entries."""
    axes = quantity.axes
    return Variable(quantity.name, Support.BY_ENTRY, axes[0] if axes else (), axes[1:], quantity.dims)


def groups(density: Collapsed, typical: Array, rng: np.random.Generator, only: Collection[str] | None) -> list[Group]:
    """Returns the groups of all the entries that vary, or of those among them that `only` names.

    `typical` are positions drawn from the posterior. An entry that is the same at and around all of them is constant.
    """
    trials = _trial_positions(density, typical, rng)
    all_groups = []
    for quantity in density.problem.quantities:
        if quantity.value.size:
            all_groups += _groups_of(quantity, density, trials, only)
    return all_groups


def _continuous_coordinates(problem: Problem) -> Array:
    return coordinates(unknown for unknown in problem.unknowns if not unknown.discrete)


def _trial_positions(density: Collapsed, typical: Array, rng: np.random.Generator) -> _TrialPositions:
    continuous = _continuous_coordinates(density.problem)
    far_out = np.tile(typical, _PROBES_PER_DRAW)
    nearby = far_out.copy()
    count = far_out.shape[1]
    noise = rng.standard_normal((continuous.size, count))
    nearby[continuous] += noise
    far_out[continuous] = noise * np.geomspace(_LEAST_FAR_OUT, _MOST_FAR_OUT, count)
    # A square or an absolute value has its bound at the origin instead.
    far_out[continuous, :_PILE_SIZE] = 0
    for wall in density.walls:
        wall.place(far_out)
    return _TrialPositions(typical, nearby, far_out)


def _groups_of(
    quantity: Quantity, density: Collapsed, trials: _TrialPositions, only: Collection[str] | None
) -> list[Group]:
    problem = density.problem
    # These arrays are by element of the quantity's inner function.
    pattern = quantity.inner.pattern
    argument_counts = np.diff(pattern.indptr)
    lone_arguments = np.where(argument_counts == 1, pattern @ np.arange(problem.size), -1)
    is_continuous_coordinate = np.isin(np.arange(problem.size), _continuous_coordinates(problem))
    is_discrete = quantity.discrete | (pattern @ is_continuous_coordinate == 0)
    sources, is_tangled = _sources(density, quantity.inner, is_discrete)
    varies, lows, highs = _ranges(quantity.inner, trials)
    # A discrete element may have a rare value that no trial shows.
    varies = (varies | is_discrete) & (argument_counts > 0)

    cores: dict[int, Core] = {}
    for entry, element, steps in zip(variable_of(quantity).entries, quantity.elements, quantity.steps, strict=True):
        is_wanted = only is None or entry in only
        if not (varies[element] and is_wanted):
            continue
        if element not in cores:
            is_normal = sources[element] >= 0 and density.eliminators[sources[element]].is_normal
            link = () if is_discrete[element] or is_normal else links.onto(lows[element], highs[element])
            cores[element] = Core(element, bool(is_discrete[element]), link, int(lone_arguments[element]))
        cores[element].entries[entry] = steps

    cores_by_kind = defaultdict(list)
    for element, core in cores.items():
        source = int(sources[element]) if sources[element] >= 0 else None
        cores_by_kind[source, bool(is_tangled[element])].append(core)
    is_free = any(unknown.name == quantity.name for unknown in problem.unknowns)
    return [
        Group(quantity.name, is_free, source, tangled, quantity.inner, alike)
        for (source, tangled), alike in cores_by_kind.items()
    ]


def _sources(density: Collapsed, function: Function, is_discrete: Array) -> tuple[Array, Array]:
    """Returns, for each element, the eliminator that gives its conditional law or -1; and whether it is tangled."""
    sources = np.full(function.size, -1)
    total_degrees = np.zeros(function.size, dtype=int)
    for place, eliminator in enumerate(density.eliminators):
        degrees = eliminator.degrees(function, marked(density.problem, eliminator.unknowns))
        sources[degrees > 0] = place
        # A discrete eliminator cannot give a continuous element's law, nor the other way about.
        total_degrees += np.where(is_discrete == eliminator.discrete, degrees, 2 * degrees)
    return np.where(total_degrees == 1, sources, -1), total_degrees > 1


def _ranges(function: Function, trials: _TrialPositions) -> tuple[Array, Array, Array]:
    """Returns, for each element, whether it varies, its lower bound and its upper bound."""
    batch_count = function.size * trials.far_out.shape[1] // _ROOM + 1
    varies = []
    lows = []
    highs = []
    for elements in np.array_split(np.arange(function.size), batch_count):
        batch = function if batch_count == 1 else function.rows(elements)
        values = batch(np.hstack([trials.typical, trials.nearby]))
        is_constant = np.ptp(values, axis=1) <= _ROUNDING * np.abs(values).max(axis=1)
        varies.append(~is_constant)

        typical_values = values[:, : trials.typical.shape[1]]
        far_values = batch(trials.far_out)
        upper, lower = np.quantile(typical_values, [0.9, 0.1], axis=1)
        # Adding zero turns −0.0 into 0.0.
        lows.append(_lower_bounds(far_values, typical_values, upper - lower) + 0.0)
        highs.append(-_lower_bounds(-far_values, -typical_values, upper - lower) + 0.0)
    return np.concatenate(varies), np.concatenate(lows), np.concatenate(highs)


def _lower_bounds(far_values: Array, typical_values: Array, spread: Array) -> Array:
    """Returns each row's lower bound, where its values at far-flung positions pile up against one; otherwise −inf."""
    ordered = np.sort(np.where(np.isnan(far_values), np.inf, far_values), axis=1)
    least = ordered[:, 0]
    slack = _PILED * spread + _ROUNDING * np.abs(least)
    is_piled = ordered[:, _PILE_SIZE - 1] - least <= slack
    is_bound = np.isfinite(least) & is_piled & (least <= typical_values.min(axis=1))
    # A bound that is all but a round number is that number.
    rounded = np.where(np.abs(least - least.round(6)) <= slack, least.round(6), least)
    return np.where(is_bound, rounded, -np.inf)
