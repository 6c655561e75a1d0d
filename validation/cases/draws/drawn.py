"""The one form in which draws are judged, whichever sampler made them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.mcmc_models.engines.registry import Kind
from conjcheck.validation.cases.draws.origin import Origin
from conjcheck.validation.cases.draws.recorded import RecordedDensity

# By column of a new row: its exact distribution, and the model's forward draws.
type Predicted = Mapping[str, tuple[Distribution, Array]]


@dataclass(frozen=True)
class Drawn:
    """One run's draws, with all that decides their error bars."""

    # By variable, shaped (chain, draw, ...).
    values: dict[str, Array]
    # How the draws depend on each other. None where it was not stated, and the shape must tell.
    kind: Kind | None = None
    # Shaped (chain, draw), and known only up to a constant. None if all draws count alike.
    log_weights: Array | None = None
    # The number of divergent transitions, if the sampler reports them.
    divergences: int | None = None
    # The sampler's estimate, and its standard error.
    log_evidence: Sequence[float] | None = None
    # For the user, on how the draws were read.
    notes: Sequence[str] = ()
    # The names of arrays that look like weights, but were not said to be.
    unused_weights: Sequence[str] = ()
    origin: Origin = field(default_factory=Origin)
    # Of each variable in the fit that the model lacks, the last entry, shaped (chain, draw).
    unmatched: Mapping[str, Array] = field(default_factory=dict)
    recorded: RecordedDensity | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        n_chains, n_draws = next(iter(self.values.values())).shape[:2]
        return n_chains, n_draws

    @cached_property
    def weights(self) -> Array | None:
        """The weights shaped (chain, draw), which sum to one over all chains."""
        if self.log_weights is None:
            return None
        return softmax(self.log_weights)

    def resample_evenly(self, values: Array) -> Array:
        """Resamples values shaped (chain, draw, ...) to equal weights and the same shape, for quantiles and figures.

        This is systematic resampling with a fixed offset, so it takes no random numbers.
        """
        if self.weights is None:
            return values
        n_draws = self.weights.size
        midpoints = (np.arange(n_draws) + 0.5) / n_draws
        chosen = np.searchsorted(np.cumsum(self.weights), midpoints).clip(max=n_draws - 1)
        pooled = values.reshape(n_draws, *values.shape[2:])
        return pooled[chosen].reshape(values.shape)
