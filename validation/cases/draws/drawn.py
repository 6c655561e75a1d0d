"""One run's draws, with all that decides their error bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.distributions.base import Distribution
from conjcheck.mcmc_models.engines.registry import Kind

# By column of a new row: its exact distribution, and the model's forward draws.
type Predicted = Mapping[str, tuple[Distribution, Array]]


@dataclass(frozen=True)
class Drawn:
    # By variable, shaped (chain, draw, ...).
    values: dict[str, Array]
    # None where it was not stated, and the shape must tell.
    kind: Kind | None = None
    log_weights: Array | None = None
    divergences: int | None = None
    # The sampler's estimate, and its standard error.
    log_evidence: Sequence[float] | None = None
    notes: Sequence[str] = ()

    @property
    def shape(self) -> tuple[int, int]:
        chains, length = next(iter(self.values.values())).shape[:2]
        return chains, length

    @cached_property
    def weights(self) -> Array | None:
        """They sum to one over all chains."""
        return None if self.log_weights is None else softmax(self.log_weights)

    def evenly(self, values: Array) -> Array:
        """Values shaped (chain, draw, ...), resampled systematically to equal weights: for quantiles and figures."""
        if self.weights is None:
            return values
        size = self.weights.size
        chosen = np.searchsorted(np.cumsum(self.weights), (np.arange(size) + 0.5) / size).clip(max=size - 1)
        return values.reshape(size, *values.shape[2:])[chosen].reshape(values.shape)
