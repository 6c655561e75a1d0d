"""What a case holds of its model: how to get the density that is sampled, and how to make data."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference

if TYPE_CHECKING:
    from conjcheck.mcmc_models.target import Geometry, Target
    from conjcheck.validation.cases.pairing import Pairing


class TargetRecipe(NamedTuple):
    """A target is built only where it is sampled, since that may load PyMC and compile."""

    build: Callable[["Geometry | None"], "Target"]
    # Sets it beside the reference, if that takes more than to match their variables by name.
    pair: Callable[[Reference, "Target"], "Pairing"] | None = None
    # Our own twin of a closed form, which alone can be whitened.
    is_twin: bool = False
    # A hard target is there to compare samplers on, even if only one is named.
    is_hard: bool = False
    # Cases of one form share a compiled function. The more parameters, the longer that takes.
    form: str | None = None
    parameters: float = math.inf
    # A ready model is sampled in other free variables than it is solved in, and with small steps.
    is_reparameterised: bool = False

    def beside(self, reference: Reference, geometry: "Geometry | None") -> "Pairing":
        from conjcheck.validation.cases.pairing import Pairing

        target = self.build(geometry)
        if self.pair:
            return self.pair(reference, target)
        return Pairing(reference, target, {}, is_ours=False, is_reparameterised=self.is_reparameterised)


class Simulator(Protocol):
    """A model's data, and how it would make them afresh."""

    @property
    def rows(self) -> Rows: ...

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        """A new y for these rows under each draw, shaped (draw, row, ...)."""


def with_replicates(simulator: Simulator, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
    """The real y of these rows, and then a simulated one for each draw."""
    return np.concatenate([rows.y[None], simulator.simulate(params, rows, rng)])


class Response(NamedTuple):
    """What was observed, which models must share if they are to be compared."""

    values: Array
    counts: Any = 1.0
    # Their places in the table, and whether the likelihood is a probability, where those are known.
    rows: Array | None = None
    is_discrete: bool | None = None


class Likelihood(NamedTuple):
    """The simulator of a ready model or a formula, with what a check of its fit must know."""

    # With y; and perhaps count, event, and the trials, exposure or se.
    rows: Rows
    # A frozen SciPy distribution, shaped (draw, row), for some of those rows.
    law: Callable[[Mapping[str, Any], Rows], Any]
    # What its statistics are: of groups' estimates, of counts or of yes and no; or of measurements in this range.
    kind: Literal["groups", "counts", "binary", "real", "positive", "unit"]
    # A regression's sparse design, and the terms that are single columns. Both are indexed by the column "row".
    design: Any = None
    inputs: Mapping[str, Array] = {}
    # Whether a parameter sets the rise in the hazard.
    has_shape: bool = True

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        draws = np.shape(next(iter(params.values())))[0]
        return self.law(params, rows).rvs((draws, len(rows)), random_state=rng)
