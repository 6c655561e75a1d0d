"""Gathers, over one set of nodes, the mixture that is each scalar's distribution.

A scalar that depends on an eliminator's block gets its conditionals from that eliminator. Any other is a function of
the nodes alone.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.eliminator import Eliminator
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixtures import DiscreteMixture, Folded, Points, ScalarMixture
from conjcheck.analytic.solver.nodes.base import Nodes

# Numbers that are held at once.
_ROOM = 25_000_000


class Mixer:
    def __init__(self, nodes: Nodes, pending: Mapping[Group, list[Core]], tolerance: float) -> None:
        """`pending` has the cores that are likely to be asked for, so that work can be shared among them."""
        self._nodes = nodes
        self._density = nodes.density
        self._pending = pending
        self._tolerance = tolerance
        # The mixtures from the last pass of an eliminator that shares its work.
        self._prepared: dict[Core, ScalarMixture] = {}

    def batches(self, group: Group, cores: Sequence[Core]) -> Iterator[Sequence[Core]]:
        """Yields the cores in batches whose mixtures fit in memory."""
        size = self._batch_size(group)
        for start in range(0, len(cores), size):
            yield cores[start : start + size]

    def _batch_size(self, group: Group) -> int:
        values_per_node = 1 if group.source is None else self._density.eliminators[group.source].order
        return max(_ROOM // (2 * self._nodes.size * values_per_node), 1)

    def mixtures(self, group: Group, cores: Sequence[Core]) -> Iterator[ScalarMixture]:
        """Returns the mixture of each of one batch of cores, in turn."""
        if group.source is None:
            return self._functions_of_nodes(group, cores)
        eliminator = self._density.eliminators[group.source]
        if not eliminator.shares_work:
            return eliminator.mixtures(self._nodes, {group: cores}, self._tolerance)
        if not all(core in self._prepared for core in cores):
            self._prepare(eliminator, group, cores)
        # A copy, so that what a mixture caches is let go with it.
        return map(copy.copy, [self._prepared[core] for core in cores])

    def _prepare(self, eliminator: Eliminator, group: Group, cores: Sequence[Core]) -> None:
        """Makes one pass over the nodes serve these cores, and as many of the other groups as there is room for."""
        # The last ones are let go before the next are made.
        self._prepared = {}
        wanted = {group: cores}
        room = self._batch_size(group) - len(cores)
        for other, other_cores in self._pending.items():
            if other.source == group.source and other is not group and 0 < len(other_cores) <= room:
                wanted[other] = list(other_cores)
                room -= len(other_cores)
        all_cores = [core for group_cores in wanted.values() for core in group_cores]
        mixtures = eliminator.mixtures(self._nodes, wanted, self._tolerance)
        self._prepared = dict(zip(all_cores, mixtures, strict=True))

    def _functions_of_nodes(self, group: Group, cores: Sequence[Core]) -> Iterator[ScalarMixture]:
        nodes = self._nodes
        values_by_core = self._density.values(group.function_of(cores), nodes.points)
        for core, values in zip(cores, values_by_core, strict=True):
            if core.discrete:
                yield DiscreteMixture(nodes, values[:, None], np.zeros((1, 1)))
            elif self._turns_back(core, values):
                yield self._folded(group, core, values)
            else:
                yield Points(nodes, links.inverse(core.link, values), self._tolerance)

    def _argument_values(self, core: Core) -> Array:
        """Returns, at each node, the only coordinate on which the core depends."""
        return self._nodes.points[list(self._density.at).index(core.argument)]

    def _turns_back(self, core: Core, values: Array) -> bool:
        """Whether the core is a function of one of a lattice's coordinates that turns back, as a square does."""
        if not self._nodes.directions or core.argument == -1:
            return False
        if any(wall.coordinate == core.argument for wall in self._density.walls):
            return False
        typical = self._nodes.typical
        changes = np.diff(values[typical][np.argsort(self._argument_values(core)[typical])])
        return not ((changes >= 0).all() or (changes <= 0).all())

    def _folded(self, group: Group, core: Core, values: Array) -> Folded:
        function = group.function_of([core])
        start = self._density.problem.start[:, None]

        def on_real_line(arguments: Array) -> Array:
            return links.inverse(
                core.link, function(start, np.array([core.argument]), arguments[None, :, None]).ravel()
            )

        argument = Points(self._nodes, self._argument_values(core), self._tolerance)
        return Folded(argument, on_real_line, links.inverse(core.link, values), self._tolerance)
