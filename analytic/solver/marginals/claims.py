"""What a quadrature says of each mean and variance: a value, "does not exist" (infinite), or "not determined" (NaN).

A value needs a small error of its own, and "does not exist" needs evidence. This file keeps the record of both, and
makes the first estimates, from the posterior's own nodes. `existence.py` then looks for the evidence, and
`resummation.py` sums again the moments that are still in doubt.

A *core* is a scalar of which some entries are monotone functions, as log tau is for both tau and tau². A *group* holds
the cores of one variable that are computed in one way. For such a function f, the sums are those of 1, g, |g| and g²,
where g = f − centre; `[ABSOLUTE:]` takes the last two, which bound the errors of the mean and of the variance.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.density.problem import Step
from conjcheck.analytic.solver.marginals import links
from conjcheck.analytic.solver.marginals.entries import Core, Group
from conjcheck.analytic.solver.marginals.mixer import Mixer
from conjcheck.analytic.solver.marginals.mixtures import ContinuousMixture
from conjcheck.analytic.solver.marginals.moments import (
    ABSOLUTE,
    MASS,
    TIGHTEST,
    ConditionalMoments,
    MomentEstimate,
    allowed_error,
    remainder,
    shift_and_variance,
    table_sums,
)
from conjcheck.analytic.solver.marginals.tables import tabulate
from conjcheck.analytic.solver.nodes.base import Nodes, Probes
from conjcheck.analytic.solver.search.tails import Rays

# Places in a pair of errors or of estimates.
MEAN, VARIANCE = range(2)

# The first look's sum over the far tail may be wrong by all of itself. Counted thrice, it too has room to spare.
_COARSE_ERROR = 3
# Shares of the tolerance, for a table from which moments are taken: the second is tried if the first cannot be met.
_FINE_TABLES = (1e-3, 3e-2)
# Such a table will do if its error is within this multiple of what was asked.
_TABLE_SLACK = 10


class PassMixtures(NamedTuple):
    """One core's mixtures over three sets of nodes."""

    current: ContinuousMixture
    previous: ContinuousMixture
    # Over the first look's nodes that lie beyond the current ones; None if there are none.
    beyond: ContinuousMixture | None


@dataclass(eq=False)
class Claim:
    """The moments of one monotone function f of a core."""

    group: Group
    core: Core
    # The steps to f from the core.
    steps: tuple[Step, ...]
    # The steps to f from the real line on which the core is tabulated.
    chain: tuple[Step, ...]
    # Roughly the median and the sd of f.
    centre: float
    scale: float
    # The best so far for the mean, and for the variance.
    estimates: list[MomentEstimate] = field(default_factory=list)
    # The highest order of moment that may exist: 2 for both, 1 for the mean alone, and 0 for neither.
    highest_order: int = 2
    # The sides of the coordinates along which f grows, and whose priors would let it diverge.
    heavy_sides: set[int] = field(default_factory=set)

    @cached_property
    def is_bounded(self) -> bool:
        return links.is_bounded(self.chain)

    @property
    def errors(self) -> Array:
        """The relative errors of the mean and of the sd."""
        return np.array([self.estimates[MEAN].errors[MEAN], self.estimates[VARIANCE].errors[VARIANCE]])

    @property
    def doubt(self) -> float:
        """The larger error of the moments that may exist."""
        return float(self.errors[: self.highest_order].max(initial=0))

    def restart(self, estimate: MomentEstimate) -> None:
        """Takes this estimate for both moments, whatever came before."""
        self.estimates = [estimate, estimate]

    def offer(self, estimate: MomentEstimate) -> None:
        """Takes this estimate for each moment that does not already have a better one."""
        for moment in (MEAN, VARIANCE):
            if not self.estimates[moment].errors[moment] < estimate.errors[moment]:
                self.estimates[moment] = estimate


def cores_by_group(claims: Iterable[Claim]) -> dict[Group, list[Core]]:
    """Returns the claims' cores, each once, by group."""
    cores: dict[Group, dict[Core, None]] = {}
    for claim in claims:
        cores.setdefault(claim.group, {})[claim.core] = None
    return {group: list(distinct) for group, distinct in cores.items()}


class Claims:
    """All the claims of one quadrature, with what is known of its posterior's tails."""

    def __init__(self, first_look: Nodes, rays: Rays, typical: Array, tolerance: float) -> None:
        """`first_look` has coarse nodes that reach far out, and `typical` has positions drawn from the posterior."""
        self.first_look = first_look
        self.rays = rays
        self.typical = typical
        self.allowed_error = allowed_error(tolerance)
        self._tolerance = tolerance
        self._claims: dict[tuple[Core, tuple[Step, ...]], Claim] = {}
        self._beyond_by_drop: dict[float, Nodes] = {}

    def __iter__(self) -> Iterator[Claim]:
        return iter(self._claims.values())

    def beyond(self, nodes: Nodes) -> Nodes:
        """Returns the first look's nodes that lie beyond these: more than their `drop` below the peak's log density."""
        if nodes.drop not in self._beyond_by_drop:
            first = self.first_look
            is_deeper = first.log_densities < nodes.log_densities.max() - nodes.drop
            deeper = Probes(first.density, first.points[:, is_deeper], first.log_weights[is_deeper])
            deeper.edge = first.edge[is_deeper]
            self._beyond_by_drop[nodes.drop] = deeper
        return self._beyond_by_drop[nodes.drop]

    def mixtures(self, nodes: Nodes, claims: Sequence[Claim]) -> Iterator[tuple[Claim, ContinuousMixture]]:
        """Yields each of these claims with its core's mixture over the nodes."""
        if not nodes.size:
            return
        claims_by_core: dict[Core, list[Claim]] = {}
        for claim in claims:
            claims_by_core.setdefault(claim.core, []).append(claim)
        wanted = cores_by_group(claims)
        mixer = Mixer(nodes, wanted, self._tolerance)
        for group, cores in wanted.items():
            for batch in mixer.batches(group, cores):
                for core, mixture in zip(batch, mixer.mixtures(group, batch), strict=True):
                    assert isinstance(mixture, ContinuousMixture)
                    for claim in claims_by_core[core]:
                        yield claim, mixture

    def estimate(
        self, group: Group, core: Core, steps: tuple[Step, ...], central_quantiles: Array, mixtures: PassMixtures
    ) -> Claim:
        """Returns the claim for these steps of a core, with fresh estimates from its mixtures.

        `central_quantiles` are those of the core's table at the normal scores −1, 0 and 1.
        """
        if (core, steps) not in self._claims:
            chain = (*core.link, *steps)
            low, centre, high = links.forward(chain, central_quantiles)
            self._claims[core, steps] = Claim(group, core, steps, chain, centre, abs(high - low) / 2 or 1.0)
        claim = self._claims[core, steps]

        terms = _weighted_terms(claim, mixtures.current)
        previous_terms = _weighted_terms(claim, mixtures.previous)
        if mixtures.beyond is None:
            sums = terms.values.sum(axis=1)
            previous_sums = previous_terms.values.sum(axis=1)
            truncation = _truncation_with_nothing_beyond(terms, mixtures.current.nodes)
        else:
            # The nodes at the edge give way to the first look's, which go on from there.
            tail_terms = _weighted_terms(claim, mixtures.beyond).values
            tail = tail_terms.sum(axis=1)
            sums = terms.values @ ~mixtures.current.nodes.edge + tail
            previous_sums = previous_terms.values @ ~mixtures.previous.nodes.edge + tail
            inner_rim = terms.values[ABSOLUTE:] @ mixtures.current.nodes.edge
            outer_rim = tail_terms[ABSOLUTE:] @ mixtures.beyond.nodes.edge
            # The coarse tail may be wrong by all of itself, or of the fine nodes' edge that it replaces. Past its own
            # edge, its terms are taken to fall geometrically.
            truncation = _COARSE_ERROR * np.maximum(tail[ABSOLUTE:], inner_rim) + remainder(tail[ABSOLUTE:], outer_rim)

        conditional = terms.doubts.sum(axis=1)
        estimate = MomentEstimate.of(sums, previous_sums, truncation, conditional)
        claim.restart(estimate)
        if claim.doubt > self.allowed_error and (estimate.truncation < self.allowed_error).any():
            self._estimate_from_tables(claim, mixtures, truncation, conditional)
        return claim

    def _estimate_from_tables(
        self, claim: Claim, mixtures: PassMixtures, truncation: Array, conditional: Array
    ) -> None:
        """Offers the claim moments from fine tables of the CDF, which resolve a function narrower than the nodes."""
        for tolerance in self._tolerance * np.array(_FINE_TABLES):
            tables = []
            for mixture in (mixtures.current, mixtures.previous):
                tabulated = tabulate(mixture.tails, mixture.extent, mixture.nodes.floor, tolerance)
                if tabulated and tabulated[1] < _TABLE_SLACK * tolerance:
                    tables.append(tabulated)
            if len(tables) < 2:
                continue
            (table, error), (previous_table, previous_error) = tables
            lost = mixtures.current.lost
            sums, far_parts = table_sums(table, claim.chain, claim.centre, error + lost)
            previous_sums, _ = table_sums(previous_table, claim.chain, claim.centre, previous_error + lost)
            claim.offer(MomentEstimate.of(sums, previous_sums, 2 * truncation + far_parts, conditional))
            return

    def wants_finer_nodes(self, claim: Claim) -> bool:
        """Whether the claim is in doubt, and another pass over the whole posterior would settle it."""
        estimate = claim.estimates[VARIANCE]
        other_errors = estimate.truncation[VARIANCE] + estimate.conditional[VARIANCE]
        return claim.doubt > self.allowed_error and other_errors < estimate.change[VARIANCE] < 1

    def mean_and_variance(self, claim: Claim) -> tuple[float, float]:
        """Returns what can be said: each is infinite if it does not exist, and NaN if it is not determined."""
        mean_sums = claim.estimates[MEAN].sums
        shift, _ = shift_and_variance(mean_sums)
        _, variance = shift_and_variance(claim.estimates[VARIANCE].sums)
        mean = claim.centre + shift
        # Such a mean has no digit that is known, but for its being zero.
        if abs(mean) <= min(claim.errors[MEAN], TIGHTEST) * mean_sums[ABSOLUTE] / mean_sums[MASS]:
            mean = 0.0
        moments = np.where(claim.errors <= self.allowed_error, [mean, variance], np.nan)
        moments[claim.highest_order :] = np.inf
        return float(moments[MEAN]), float(moments[VARIANCE])


def _weighted_terms(claim: Claim, mixture: ContinuousMixture) -> ConditionalMoments:
    return mixture.conditional_moments(claim.chain, claim.centre).weighted(mixture.nodes.log_weights)


def _truncation_with_nothing_beyond(terms: ConditionalMoments, nodes: Nodes) -> Array:
    """Returns what the sums of |g| and g² may lack, where nothing is known beyond the nodes.

    That is their terms at the edge and, for nodes that are no lattice, their greatest term as well.
    """
    has_dimensions = nodes.density.dimensions > 0
    is_scattered = has_dimensions and not nodes.directions
    sizes = terms.values[ABSOLUTE:]
    # These are products, so that a term that is not finite always leaves the truncation unknown.
    return sizes.max(axis=1) * float(is_scattered) + sizes @ nodes.edge * float(has_dimensions)
