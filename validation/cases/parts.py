"""What a case holds of its model: how to get the density that is sampled, and how to make data."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference

if TYPE_CHECKING:
    from conjcheck.mcmc_models.target import Geometry, SamplerTarget
    from conjcheck.validation.cases.pairing import Pairing


class TargetRecipe(NamedTuple):
    """How to build a target. That is done only where it is sampled, since it may load PyMC and compile."""

    build: Callable[["Geometry | None"], "SamplerTarget"]
    # Pairs the target with the reference, where matching their variables by name is not enough.
    pair: Callable[[Reference, "SamplerTarget"], "Pairing"] | None = None
    # Whether it is our own twin of a closed form, which alone can be whitened.
    is_twin: bool = False
    # A hard target is there to compare samplers on, even if only one is named.
    is_hard: bool = False
    # Cases of one form share a compiled function.
    form: str | None = None
    # The number of parameters. The more there are, the longer compiling takes.
    parameters: float = math.inf
    # A ready model is sampled in other free variables than it is solved in, and with small steps.
    is_reparameterised: bool = False

    def paired_with(self, reference: Reference, geometry: "Geometry | None") -> "Pairing":
        """Builds the target, and pairs it with the reference."""
        from conjcheck.validation.cases.pairing import Pairing

        target = self.build(geometry)
        if self.pair:
            return self.pair(reference, target)
        return Pairing(reference, target, is_ours=False, is_reparameterised=self.is_reparameterised)


class RowSimulator(Protocol):
    """A model's data, and how it would make them afresh."""

    @property
    def rows(self) -> Rows: ...

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        """A new y for these rows under each draw, shaped (draw, row, ...)."""


def with_replicates(simulator: RowSimulator, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
    """The real y of these rows, and then a simulated one for each draw: shaped (1 + draw, row, ...)."""
    return np.concatenate([rows.y[None], simulator.simulate(params, rows, rng)])


class Response(NamedTuple):
    """What was observed, which models must share if they are to be compared."""

    values: Array
    # How often each value occurred.
    counts: Any = 1.0
    # Their places in the table, where those are known.
    rows: Array | None = None
    # Whether the likelihood is a probability and not a density, where that is known.
    is_discrete: bool | None = None
