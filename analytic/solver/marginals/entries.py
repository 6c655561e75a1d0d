"""Each scalar of each variable and Deterministic: its support, and how it depends on the parts of the solution."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Function, Quantity, Step, coordinates, marked
from conjcheck.analytic.solver.marginals import links

# Bounds are looked for at coordinates of these sizes, where every transform has reached its limit.
_FAR_OUT = (10, 300)
# Values pile up against a bound if they are within this share of the posterior's spread of it.
_PILED = 1e-9
# Values that differ by a smaller share differ by rounding alone.
_ROUNDING = 1e-14
# Numbers that one batch may hold.
_ROOM = 5_000_000


@dataclass(eq=False)
class Core:
    """A scalar of which some entries are monotone functions, so that one table serves them all."""

    element: int
    discrete: bool
    # From the real line onto its support.
    link: tuple[Step, ...]
    # The only coordinate on which it depends, or -1.
    argument: int
    entries: dict[str, tuple[Step, ...]] = field(default_factory=dict)


@dataclass(eq=False)
class Group:
    """The cores of one quantity that are computed in one way."""

    name: str
    required: bool
    # The place of the one eliminator on whose block they depend; None if they depend on the nodes alone.
    source: int | None
    # They depend on eliminated variables in a way that gives no marginal.
    is_tangled: bool
    function: Function
    cores: list[Core]

    def function_of(self, cores: Sequence[Core]) -> Function:
        return self.function.rows(np.array([core.element for core in cores]))


def variable(quantity: Quantity) -> Variable:
    axes = quantity.axes
    return Variable(quantity.name, Support.BY_ENTRY, axes[0] if axes else (), axes[1:], quantity.dims)


def _supports(values: Array, typical: Array) -> tuple[Array, Array]:
    """Each row's bounds, where its values at far-flung points pile up against one."""
    ends, spread = [], np.subtract(*np.quantile(typical, [0.9, 0.1], axis=1))
    for side in (1, -1):
        ordered = np.sort(np.where(np.isnan(values), np.inf, side * values), axis=1)
        least, near = ordered[:, 0], ordered[:, 5]
        slack = _PILED * spread + _ROUNDING * np.abs(least)
        piled = np.isfinite(least) & (near - least <= slack) & (least <= (side * typical).min(axis=1))
        rounded = np.where(np.abs(least - least.round(6)) <= slack, least.round(6), least)
        ends.append(side * np.where(piled, rounded, -np.inf) + 0.0)
    return ends[0], ends[1]


def _ranges(function: Function, typical: Array, nearby: Array, probes: Array) -> list[Array]:
    """For each element: whether it varies, and its bounds."""
    found, parts = [], np.array_split(np.arange(function.size), function.size * probes.shape[1] // _ROOM + 1)
    for some in [function] if len(parts) == 1 else map(function.rows, parts):
        values = some(np.hstack([typical, nearby]))
        varies = ~(np.ptp(values, axis=1) <= _ROUNDING * np.abs(values).max(axis=1))
        found.append((varies, *_supports(some(probes), values[:, : typical.shape[1]])))
    return [np.concatenate(each) for each in zip(*found, strict=True)]


def groups(density: Collapsed, typical: Array, rng: np.random.Generator, only: Collection[str] | None) -> list[Group]:
    """`typical` are positions drawn from the posterior. An entry that is the same at and around all is constant."""
    problem = density.problem
    continuous = coordinates(unknown for unknown in problem.unknowns if not unknown.discrete)
    probes = np.tile(typical, 8)
    noise = rng.standard_normal((continuous.size, probes.shape[1]))
    nearby, probes[continuous] = probes.copy(), noise * np.geomspace(*_FAR_OUT, probes.shape[1])
    nearby[continuous] += noise
    # A square or an absolute value has its bound at the origin instead.
    probes[continuous, :6] = 0
    for wall in density.walls:
        wall.place(probes)
    free = {unknown.name for unknown in problem.unknowns}
    found = []
    for quantity in problem.quantities:
        if not quantity.value.size:
            continue
        pattern = quantity.inner.pattern
        discrete = quantity.discrete | (pattern @ np.isin(np.arange(problem.size), continuous) == 0)
        lone = np.where(np.diff(pattern.indptr) == 1, pattern @ np.arange(problem.size), -1)
        sources, tangled = _sources(density, quantity.inner, discrete)
        varies, low, high = _ranges(quantity.inner, typical, nearby, probes)
        varies = (varies | discrete) & (np.diff(pattern.indptr) > 0)
        cores: dict[int, Core] = {}
        for name, k, steps in zip(variable(quantity).entries, quantity.elements, quantity.steps, strict=True):
            if not varies[k] or (only is not None and name not in only):
                continue
            if k not in cores:
                is_normal = sources[k] >= 0 and density.eliminators[sources[k]].is_normal
                link = () if discrete[k] or is_normal else links.onto(low[k], high[k])
                cores[k] = Core(k, bool(discrete[k]), link, int(lone[k]))
            cores[k].entries[name] = steps
        alike = defaultdict(list)
        for k, core in cores.items():
            alike[int(sources[k]) if sources[k] >= 0 else None, bool(tangled[k])].append(core)
        found += [
            Group(quantity.name, quantity.name in free, *key, quantity.inner, each) for key, each in alike.items()
        ]
    return found


def _sources(density: Collapsed, function: Function, discrete: Array) -> tuple[Array, Array]:
    """For each element: the eliminator that gives its conditional law, or -1; and whether it is tangled."""
    sources, total = np.full(function.size, -1), np.zeros(function.size, dtype=int)
    for place, each in enumerate(density.eliminators):
        degrees = each.degrees(function, marked(density.problem, each.unknowns))
        sources[degrees > 0] = place
        total += np.where(discrete == each.discrete, degrees, 2 * degrees)
    return np.where(total == 1, sources, -1), total > 1
