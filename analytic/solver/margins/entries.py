"""Each scalar of each variable and Deterministic: its support, and how it depends on the parts of the solution."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy import sparse

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.variables import Support, Variable
from conjcheck.analytic.solver.density.collapsed import Collapsed
from conjcheck.analytic.solver.density.problem import Function, Quantity, Step
from conjcheck.analytic.solver.density.structure import coordinates
from conjcheck.analytic.solver.margins import links

type Kind = Literal["points", "normals", "gridded", "choices", "tangled"]


@dataclass(eq=False)
class Core:
    """A scalar of which some entries are monotone functions, so that one table serves them all."""

    element: int
    discrete: bool
    # From the real line onto its support.
    link: tuple[Step, ...]
    # The coordinate of the independent scalar on which it depends; or the only one on which it depends, or -1.
    scalar: int
    entries: dict[str, tuple[Step, ...]] = field(default_factory=dict)


@dataclass(eq=False)
class Group:
    """The cores of one quantity that are computed in one way."""

    name: str
    required: bool
    kind: Kind
    function: Function
    cores: list[Core]

    def function_of(self, cores: Sequence[Core]) -> Function:
        return self.function.rows(np.array([core.element for core in cores]))


def variable(quantity: Quantity) -> Variable:
    return Variable(quantity.name, Support.BY_ENTRY, quantity.axes[0] if quantity.axes else (), quantity.axes[1:])


def _supports(values: Array, typical: Array) -> tuple[Array, Array]:
    """Each row's bounds, where its values at far-flung points pile up against one."""
    ends, spread = [], np.subtract(*np.quantile(typical, [0.9, 0.1], axis=1))
    for side in (1, -1):
        ordered = np.sort(np.where(np.isnan(values), np.inf, side * values), axis=1)
        least, near = ordered[:, 0], ordered[:, 5]
        slack = 1e-9 * spread + 1e-14 * np.abs(least)
        piled = np.isfinite(least) & (near - least <= slack) & (least <= (side * typical).min(axis=1))
        rounded = np.where(np.abs(least - least.round(6)) <= slack, least.round(6), least)
        ends.append(side * np.where(piled, rounded, -np.inf) + 0.0)
    return ends[0], ends[1]


def groups(density: Collapsed, typical: Array, rng: np.random.Generator, only: Collection[str] | None) -> list[Group]:
    """`typical` are positions drawn from the posterior. An entry that is the same at and around all is constant."""
    problem, structure = density.problem, density.structure
    continuous = coordinates(unknown for unknown in problem.unknowns if not unknown.discrete)
    probes = np.tile(typical, 8)
    noise = rng.standard_normal((continuous.size, probes.shape[1]))
    nearby, probes[continuous] = probes.copy(), noise * np.geomspace(10, 300, probes.shape[1])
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

        def count(at: Array, pattern: sparse.csr_array = pattern) -> Array:
            return np.diff(sparse.csr_array(pattern[:, at]).indptr)

        block, apart = coordinates(structure.gaussian), coordinates(structure.independent)
        degree = quantity.inner.degrees(np.isin(np.arange(problem.size), block))
        scalar = pattern[:, apart] @ apart
        lone = np.where(np.diff(pattern.indptr) == 1, pattern @ np.arange(problem.size), -1)
        is_choice = np.isin(scalar, density.choices.at if density.choices else []) & (count(apart) == 1)
        kinds = np.select(
            [
                count(apart) + degree == 0,
                (count(apart) == 0) & (degree == 1),
                (degree > 0) | (count(apart) > 1),
                is_choice,
            ],
            ["points", "normals", "tangled", "choices"],
            "gridded",
        )
        discrete = quantity.discrete | (count(continuous) == 0)
        kinds[np.where(discrete, np.isin(kinds, ["normals", "gridded"]), kinds == "choices")] = "tangled"
        values = quantity.inner(np.hstack([typical, nearby]))
        varies = ~(np.ptp(values, axis=1) <= 1e-14 * np.abs(values).max(axis=1)) | discrete
        varies &= np.diff(pattern.indptr) > 0
        low, high = _supports(quantity.inner(probes), values[:, : typical.shape[1]])
        cores: dict[int, Core] = {}
        for name, k, steps in zip(variable(quantity).entries, quantity.elements, quantity.steps, strict=True):
            if not varies[k] or (only is not None and name not in only):
                continue
            if k not in cores:
                link = () if discrete[k] or kinds[k] == "normals" else links.onto(low[k], high[k])
                cores[k] = Core(k, bool(discrete[k]), link, int(lone[k] if kinds[k] == "points" else scalar[k]))
            cores[k].entries[name] = steps
        by_kind = defaultdict(list)
        for k, core in cores.items():
            by_kind[kinds[k]].append(core)
        found += [
            Group(quantity.name, quantity.name in free, kind, quantity.inner, each) for kind, each in by_kind.items()
        ]
    return found
