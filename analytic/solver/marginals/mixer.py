"""Gathers, over one set of nodes, the mixture that is each entry's distribution."""

import copy
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixtures import Atoms, Folded, Mixture, Points
from conjcheck.analytic.solver.nodes.base import Nodes

# Numbers that are held at once.
_ROOM = 25_000_000


class Mixer:
    def __init__(self, nodes: Nodes, pending: Mapping[Group, list[Core]], tolerance: float) -> None:
        self._nodes, self._density, self._pending, self._tolerance = nodes, nodes.density, pending, tolerance
        self._ready: dict[Core, Mixture | Atoms] = {}

    def batch_size(self, group: Group) -> int:
        order = 1 if group.source is None else self._density.eliminators[group.source].order
        return max(_ROOM // (2 * self._nodes.size * order), 1)

    def mixtures(self, group: Group, cores: Sequence[Core]) -> Iterator[Mixture | Atoms]:
        if group.source is None:
            return self._points(group, cores)
        eliminator, wanted = self._density.eliminators[group.source], {group: cores}
        if not eliminator.shares_work:
            return eliminator.mixtures(self._nodes, wanted, self._tolerance)
        if not all(core in self._ready for core in cores):
            # One pass over the nodes serves as many of the other groups as there is room for.
            room, self._ready = self.batch_size(group) - len(cores), {}
            for other, waiting in self._pending.items():
                if other.source == group.source and other is not group and 0 < len(waiting) <= room:
                    wanted[other], room = list(waiting), room - len(waiting)
            found = eliminator.mixtures(self._nodes, wanted, self._tolerance)
            self._ready = dict(zip((core for each in wanted.values() for core in each), found, strict=True))
        # A copy, so that what a mixture caches is let go with it.
        return map(copy.copy, [self._ready[core] for core in cores])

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
        if not nodes.directions or core.argument in (-1, *(wall.coordinate for wall in density.walls)):
            return None
        argument = nodes.points[list(density.at).index(core.argument)]
        changes = np.diff(values[nodes.typical][np.argsort(argument[nodes.typical])])
        if (changes >= 0).all() or (changes <= 0).all():
            return None
        function, start = group.function_of([core]), density.problem.start[:, None]

        def outer(at: Array) -> Array:
            return links.inverse(core.link, function(start, np.array([core.argument]), at[None, :, None]).ravel())

        inner = Points(nodes, argument, self._tolerance)
        return Folded(inner, outer, links.inverse(core.link, values), self._tolerance)
