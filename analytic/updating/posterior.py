"""Closed-form posteriors, in the form of the `Reference` that the checks hold draws against."""

from functools import cached_property
from typing import Any

from conjcheck.analytic.core.domains import Array, Values
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params, Point
from conjcheck.analytic.reference import DensityReference, Pivot, Reference, Seed
from conjcheck.analytic.updating.model import Model


class ClosedForm(Reference):
    """A model's own distribution over its parameters, when the prior and data behind it are not known."""

    def __init__(self, model: Model, log_evidence: float | None = None) -> None:
        self.model = model.require_proper()
        self.name = model.name
        self.statement = model.statement
        self.variables = model.variables
        self.marginals = model.marginals
        self._log_evidence = log_evidence

    def sample(self, size: int | tuple[int, ...] = 1, seed: Seed = None) -> dict[str, Array]:
        return self.model.sample(size, seed)

    def log_evidence(self) -> float | None:
        return self._log_evidence

    def pivots(self, params: Params) -> list[Pivot]:
        return self.model.pivots(params)

    def mode(self) -> Point:
        return self.model.mode()

    @cached_property
    def described(self) -> dict[str, dict[str, Any]]:
        return self.model.described


class Updated(ClosedForm, DensityReference):
    """The posterior of this prior after these rows. Knowing both, it can give the prior and likelihood apart."""

    def __init__(self, prior: Model, rows: Rows) -> None:
        posterior, self._update_constant = prior.absorb(rows)
        super().__init__(posterior)
        self.prior = prior
        self.rows = rows

    def log_evidence(self) -> float | None:
        return self.prior.evidence(self.rows)

    def log_posterior(self, params: Params) -> Values:
        return self.model.logpdf(**params)

    def log_prior(self, params: Params) -> Values:
        return self.prior.log_kernel(params)

    def log_likelihood(self, params: Params) -> Values:
        return self.prior.log_likelihood(params, self.rows)

    def summation(self) -> tuple[float, int]:
        size = abs(self._update_constant) + self.prior.largest_term() + self.model.largest_term() + self.rows.n
        return size, len(self.rows)
