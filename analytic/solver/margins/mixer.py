"""Computes, over one set of nodes, the conditional distributions that each entry's mixture is made of."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.grids.lattice import Lattice
from conjcheck.analytic.solver.grids.nodes import Nodes
from conjcheck.analytic.solver.margins import links
from conjcheck.analytic.solver.margins.entries import Core, Group
from conjcheck.analytic.solver.margins.mixtures import Atoms, Folded, Gridded, Mixture, Normals, Points

# Numbers that are held at once.
_ROOM = 25_000_000


class Mixer:
    def __init__(self, nodes: Nodes, pending: Mapping[Group, list[Core]], tolerance: float) -> None:
        self._nodes, self._density, self._pending, self._tolerance = nodes, nodes.patches.density, pending, tolerance
        self._moments: dict[Core, Array] = {}

    def batch_size(self, group: Group) -> int:
        choices = self._density.choices
        order = {"gridded": self._nodes.order, "choices": choices.order if choices else 1}.get(group.kind, 1)
        return max(_ROOM // (2 * self._nodes.size * order), 1)

    def mixtures(self, group: Group, cores: Sequence[Core]) -> Iterator[Mixture | Atoms]:
        return {"points": self._points, "normals": self._normals}.get(group.kind, self._on_grids)(group, cores)

    def _points(self, group: Group, cores: Sequence[Core]) -> Iterator[Mixture | Atoms]:
        nodes = self._nodes
        values = self._density.values(group.function_of(cores), nodes.points)
        for core, row in zip(cores, values, strict=True):
            if core.discrete:
                yield Atoms(nodes, row[:, None], np.zeros((1, 1)))
            else:
                yield self._folded(group, core, row) or Points(nodes, links.inverse(core.link, row), self._tolerance)

    def _folded(self, group: Group, core: Core, values: Array) -> Folded | None:
        """For a function of a single coordinate that turns back on itself, as a square does."""
        nodes, density = self._nodes, self._density
        if not isinstance(nodes, Lattice) or core.scalar in (-1, *(wall.coordinate for wall in density.walls)):
            return None
        argument = nodes.points[list(density.at).index(core.scalar)]
        changes = np.diff(values[nodes.typical][np.argsort(argument[nodes.typical])])
        if (changes >= 0).all() or (changes <= 0).all():
            return None
        function, start = group.function_of([core]), density.problem.start[:, None]

        def outer(at: Array) -> Array:
            return links.inverse(core.link, function(start, np.array([core.scalar]), at[None, :, None]).ravel())

        inner = Points(nodes, argument, self._tolerance)
        return Folded(inner, outer, links.inverse(core.link, values), self._tolerance)

    def _normals(self, group: Group, cores: Sequence[Core]) -> Iterator[Mixture | Atoms]:
        if not all(core in self._moments for core in cores):
            # One factorisation at each node serves as many of the other groups as there is room for.
            wanted, room = {group: cores}, self.batch_size(group) - len(cores)
            for other, waiting in self._pending.items():
                if other.kind == "normals" and other is not group and 0 < len(waiting) <= room:
                    wanted[other], room = list(waiting), room - len(waiting)
            self._find_moments(wanted)
        found = [self._moments[core] for core in cores]
        return (Normals(self._nodes, centres, spreads, self._tolerance) for centres, spreads in found)

    def _find_moments(self, wanted: Mapping[Group, Sequence[Core]]) -> None:
        block, self._moments = self._density.block, {}
        assert block
        finders, widths = zip(*(block.moments(group.function_of(some)) for group, some in wanted.items()), strict=True)
        cores = [core for each in wanted.values() for core in each]
        found = np.empty((2, len(cores), self._nodes.size))
        for some, positions, _ in self._density.batches(self._nodes.points, max(widths)):
            factors = block.factors(positions)
            found[..., some] = np.concatenate([finder(positions, factors) for finder in finders], axis=1)
        self._moments = dict(zip(cores, found.transpose(1, 0, 2), strict=True))

    def _on_grids(self, group: Group, cores: Sequence[Core]) -> Iterator[Mixture | Atoms]:
        nodes, density, function = self._nodes, self._density, group.function_of(cores)
        every = density.choices if group.kind == "choices" else density.scalars
        assert every
        which, back = np.unique(np.searchsorted(every.at, [core.scalar for core in cores]), return_inverse=True)
        part = every.only(which, every.order if every.discrete else nodes.order)
        values, log_weights = (np.empty((count, nodes.size, part.order)) for count in (len(cores), which.size))
        for some, positions, _ in density.batches(nodes.points, 4 * len(cores) * part.order, False):
            grids = part.grids(positions)
            values[:, some] = function(positions, part.at, grids.values).transpose(0, 2, 1)
            log_weights[:, some] = grids.log_weights.transpose(0, 2, 1)
        for core, rows, k in zip(cores, values, back, strict=True):
            if core.discrete:
                yield Atoms(nodes, rows, log_weights[k])
            else:
                yield Gridded(nodes, links.inverse(core.link, rows), log_weights[k], self._tolerance)
