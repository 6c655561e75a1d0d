"""Each marginal's error, from successive refinement: max |Fₙ − Fₙ₋₁|, plus the errors of tabulating and covering.

That bounds the error of Fₙ if each pass at least halves it (Runge's rule; Davis and Rabinowitz, 1984, "Methods of
Numerical Integration", chapter 6). A marginal is kept once it is within the tolerance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.claims import Claim, Claims, PassMixtures
from conjcheck.analytic.solver.marginals.discrete import discrete_moments, masses_at, possible_values
from conjcheck.analytic.solver.marginals.distributions import Continuous, Discrete, Marginal
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixer import Mixer
from conjcheck.analytic.solver.marginals.mixtures import ContinuousMixture, DiscreteMixture, ScalarMixture
from conjcheck.analytic.solver.marginals.tables import CdfTable, tabulate
from conjcheck.analytic.solver.nodes.base import Nodes

# The error of a CDF that could not be computed.
_FAILED = 1.0
# The normal scores of the quantiles that give a claim its centre and scale.
_CENTRAL_SCORES = np.array([-1.0, 0.0, 1.0])
# In sds from the centre: a few points that show a large change far sooner than a table does.
_GLANCED_AT = np.array([-1.9, -1.2, -0.6, -0.1, 0.4, 0.9, 1.6])
# The share of the tolerance that tabulating may take.
_TABLE_SHARE = 1 / 5
# CDFs are compared within this normal score. Beyond it they differ by less than 4e-6.
_COMPARED_SCORES = 4.5
# The most values that a discrete marginal may have.
_MOST_ATOMS = 100_000
# So many failures in a group end its turn in a comparison.
_MOST_FAILURES = 3
# Cores whose moments want finer nodes count as having missed by so many tolerances.
_MOMENT_MISS = 10
# The most entries times nodes, for one Deterministic in one pass: about a minute.
_MOST_EXTRA_WORK = 4e7
# Nanoseconds for each entry and node.
_WORK_PER_NODE = 1_000


class PassPair(NamedTuple):
    """Two successive passes, and how an entry's change between them makes its error: safety × change + margin."""

    current: Nodes
    previous: Nodes
    margin: float
    safety: float
    # A change that has fallen by a greater factor than this since the last comparison is put down to luck.
    most_gain: float


def _cost_in_nodes(group: Group, nodes: Nodes) -> float:
    """Returns the cost of one core's CDF, as the number of normal conditionals that would cost as much."""
    cost_per_node = 1 if group.source is None else nodes.density.eliminators[group.source].mixture_work
    return nodes.size * cost_per_node + 2_000


def _cdf(mixture: ContinuousMixture, at: Array) -> Array:
    below, above = mixture.tails(at)
    return below / (below + above)


class Convergence:
    """The marginals that have converged so far, and the cores that are still pending."""

    def __init__(self, groups: Sequence[Group], claims: Claims, tolerance: float) -> None:
        self.claims = claims
        # These three are by entry.
        self.marginals: dict[str, Marginal] = {}
        self.errors: dict[str, float] = {}
        self._claim_by_entry: dict[str, Claim] = {}
        # The worst error that held each group back in its last comparison.
        self.misses: dict[Group, float] = {}

        self._groups = groups
        self._tolerance = tolerance
        # The necessary and the cheap come first.
        order = sorted(groups, key=lambda group: (not group.required, group.source is not None))
        self._pending = {group: list(group.cores) for group in order if not group.is_tangled}
        self._mixers: dict[Nodes, Mixer] = {}
        # Whether the next core is likely to fail, as a group's first one is, or one that follows a failure.
        self._expects_failure = True
        # The cores of the group in hand whose CDF has converged, but not yet their moments.
        self._with_unsettled_moments: set[Core] = set()
        # Each CDF's change in this comparison, and the least that is believed after its change in the one before.
        self._changes: dict[Core, float] = {}
        self._least_changes: dict[Core, float] = {}

    def waiting(self, required: bool) -> list[Group]:
        """Returns the groups that have pending cores: either those that are required, or the others."""
        return [group for group, cores in self._pending.items() if cores and group.required == required]

    def doubt(self, evidence_change: float) -> None:
        """Raises every error to the move in a CDF that a change in the evidence could make.

        Two passes can agree by luck, and a later one shows it. If the move passes the tolerance, all starts again.
        """
        self.errors |= {entry: evidence_change for entry, error in self.errors.items() if error < evidence_change}
        if evidence_change > self._tolerance and self.marginals:
            self._pending = {group: list(group.cores) for group in self._pending}
            self.marginals = {}
            self.errors = {}
            self._claim_by_entry = {}

    def reopen_free_variables(self) -> None:
        """Makes all their cores pending again, so that they must pass in the same comparison."""
        self._pending |= {group: list(group.cores) for group in self._pending if group.required}

    def update(self, passes: PassPair) -> None:
        """Compares the pending cores between two passes, and enters the marginals of those that have converged."""
        self._least_changes = {core: change / passes.most_gain for core, change in self._changes.items()}
        self._changes = {}
        mixers = {}
        for nodes in (passes.current, passes.previous, self.claims.beyond(passes.current)):
            mixers[nodes] = self._mixers.get(nodes) or Mixer(nodes, self._pending, self._tolerance)
        self._mixers = mixers

        for group in [*self.waiting(required=True), *self.waiting(required=False)]:
            is_too_costly = len(self._pending[group]) * _cost_in_nodes(group, passes.current) > _MOST_EXTRA_WORK
            if group.required or not is_too_costly:
                self._update_group(group, passes)

    def finished_marginals(self) -> dict[str, Marginal]:
        """Returns the marginals, with all that can be said of their moments."""
        marginals = dict(self.marginals)
        for entry, claim in self._claim_by_entry.items():
            marginal = marginals[entry]
            if isinstance(marginal, Continuous):
                marginals[entry] = marginal.with_moments(*self.claims.mean_and_variance(claim))
        return marginals

    def unfinished_groups(self) -> list[Group]:
        """Returns the groups that are tangled or still pending, each with only the cores that have no marginal."""
        groups = [replace(group, cores=self._pending.get(group, group.cores)) for group in self._groups]
        return [group for group in groups if group.cores]

    def _update_group(self, group: Group, passes: PassPair) -> None:
        failed = []
        worst_error = 0.0
        self._expects_failure = True
        for core, error in self._compare_cores(group, passes):
            self._expects_failure = error > self._tolerance
            if error <= self._tolerance:
                self._pending[group].remove(core)
                continue
            failed.append(core)
            worst_error = max(worst_error, error)
            if len(failed) >= _MOST_FAILURES:
                break
        # Those that failed are tried first the next time.
        self._pending[group] = failed + [core for core in self._pending[group] if core not in failed]
        self.misses[group] = worst_error

        if self._with_unsettled_moments:
            # They are pending again in a group that is not required, and so get what passes Deterministics do.
            cores = [core for core in group.cores if core in self._with_unsettled_moments]
            for_moments = replace(group, required=False, cores=cores)
            self._pending[for_moments] = list(cores)
            self.misses[for_moments] = _MOMENT_MISS * self._tolerance
            self._with_unsettled_moments = set()

    def _compare_cores(self, group: Group, passes: PassPair) -> Iterator[tuple[Core, float]]:
        """Yields each pending core with its error, after entering its marginals if that is within the tolerance."""
        cores = list(self._pending[group])
        density = passes.current.density
        cost = _cost_in_nodes(group, passes.current)
        for core, current, previous, beyond in self._mixtures(group, cores, passes):
            density.clock.tick(_WORK_PER_NODE * cost)
            if core.discrete:
                assert isinstance(current, DiscreteMixture) and isinstance(previous, DiscreteMixture)
                error = self._compare_discrete(core, current, previous, passes)
            else:
                assert isinstance(current, ContinuousMixture) and isinstance(previous, ContinuousMixture)
                assert not isinstance(beyond, DiscreteMixture)
                error = self._compare_continuous(group, core, PassMixtures(current, previous, beyond), passes)
            if error <= self._tolerance:
                # Work that ends in a marginal is progress, however many entries there are. So its time is given back,
                # with its share of that of the two passes.
                share_of_passes = 2e-9 * passes.current.size * density.work / len(cores)
                density.clock.limit += 1e-9 * _WORK_PER_NODE * cost + share_of_passes
            yield core, error

    def _mixtures(
        self, group: Group, cores: Sequence[Core], passes: PassPair
    ) -> Iterator[tuple[Core, ScalarMixture, ScalarMixture, ScalarMixture | None]]:
        """Yields each core with its mixtures over the current nodes, the previous ones, and any that lie beyond."""
        outer_nodes = self.claims.beyond(passes.current)
        for batch in self._mixers[passes.current].batches(group, cores):
            current = self._mixers[passes.current].mixtures(group, batch)
            previous = self._mixers[passes.previous].mixtures(group, batch)
            beyond = self._mixers[outer_nodes].mixtures(group, batch) if outer_nodes.size else [None] * len(batch)
            yield from zip(batch, current, previous, beyond, strict=True)

    def _believed_change(self, core: Core, change: float) -> float:
        """Records a CDF's change, and returns it or the least that is believed after its last one."""
        self._changes[core] = float(np.nan_to_num(change))
        return float(np.maximum(change, self._least_changes.get(core, 0.0)))

    def _compare_continuous(self, group: Group, core: Core, mixtures: PassMixtures, passes: PassPair) -> float:
        current = mixtures.current
        previous = mixtures.previous
        if max(current.lost, previous.lost) > self._tolerance:
            return _FAILED
        if self._expects_failure:
            at = current.extent.centre + current.extent.scale * _GLANCED_AT
            change = np.abs(_cdf(current, at) - _cdf(previous, at)).max()
            least_error = passes.safety * self._believed_change(core, change)
            if not least_error <= self._tolerance:
                return float(np.nan_to_num(least_error, nan=_FAILED))

        tabulated = tabulate(current.tails, current.extent, current.nodes.floor, self._tolerance * _TABLE_SHARE)
        # Working out a mixture's tails can add to what it has lost.
        if tabulated is None or current.lost > self._tolerance:
            return _FAILED
        table, table_error = tabulated
        is_compared = np.abs(table.scores) < _COMPARED_SCORES
        gaps = _cdf(previous, table.values(table.knots[is_compared])) - ndtr(table.scores[is_compared])
        change = self._believed_change(core, np.abs(gaps).max(initial=0))
        # The centre is known only to half the gap between doubles, and the density is about 0.4 / scale.
        rounding = 0.2 * np.spacing(abs(current.extent.centre)) / current.extent.scale
        error = passes.safety * change + table_error + rounding + passes.margin + current.lost
        error = float(np.nan_to_num(error, nan=_FAILED))
        if error <= self._tolerance:
            self._enter_continuous(group, core, table, error, mixtures)
        return error

    def _enter_continuous(
        self, group: Group, core: Core, table: CdfTable, error: float, mixtures: PassMixtures
    ) -> None:
        """Enters the marginals of a core's entries. Their moments are filled in at the end, from their claims."""
        central_quantiles = np.interp(_CENTRAL_SCORES, table.scores, table.values(table.knots))
        claims = {
            steps: self.claims.estimate(group, core, steps, central_quantiles, mixtures)
            for steps in dict.fromkeys(core.entries.values())
        }
        if any(map(self.claims.wants_finer_nodes, claims.values())):
            self._with_unsettled_moments.add(core)
        for entry, steps in core.entries.items():
            self.marginals[entry] = Continuous(table, claims[steps].chain, np.nan, np.nan)
            self.errors[entry] = error
            self._claim_by_entry[entry] = claims[steps]

    def _compare_discrete(
        self, core: Core, current: DiscreteMixture, previous: DiscreteMixture, passes: PassPair
    ) -> float:
        values = np.union1d(possible_values(current), possible_values(previous))
        if values.size > _MOST_ATOMS or not np.isfinite(values).all():
            return _FAILED
        masses = masses_at(current, values)
        previous_masses = masses_at(previous, values)
        change = self._believed_change(core, np.abs(np.cumsum(masses - previous_masses)).max())
        error = float(passes.safety * change + passes.margin)
        # A core with one value is constant, and has no marginal.
        if error <= self._tolerance and values.size > 1:
            for entry, steps in core.entries.items():
                entry_values = links.forward(steps, values)
                mean, variance, is_settled = discrete_moments(entry_values, masses, previous_masses, self._tolerance)
                order = np.argsort(entry_values)
                self.marginals[entry] = Discrete(entry_values[order], masses[order], mean, variance)
                self.errors[entry] = error
                if not is_settled:
                    self._with_unsettled_moments.add(core)
        return error
