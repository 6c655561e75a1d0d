"""A closed-form model with a prior and the rows of a table."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from conjcheck.analytic.core.domains import BINARY, Array
from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.core.variables import Params
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.updating.model import Model, plain
from conjcheck.analytic.updating.posterior import Updated
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.catalogue.registry import find_pair
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.analyses import Borrowing
from conjcheck.validation.results.records.case import Absorbed, CaseRecord
from conjcheck.validation.results.wording import number, plural

if TYPE_CHECKING:
    from conjcheck.mcmc_models.model_target import ModelTarget
    from conjcheck.mcmc_models.target import Geometry, Target
    from conjcheck.validation.cases.pairing import Pairing


def our_twin(prior: Model, rows: Rows, geometry: "Geometry | None" = None) -> "ModelTarget":
    from conjcheck.mcmc_models.twins.building import in_natural_geometry, twin_target  # loads PyMC

    target = twin_target(find_pair(prior.name).twin(), prior.numbers(), rows.columns)
    return in_natural_geometry(target) if geometry == "natural" else target


@dataclass(frozen=True)
class Update:
    """It gives a case its description, its reference, its twin and its simulator."""

    name: str
    prior: Model
    rows: Rows
    _: KW_ONLY
    source: str | None = None
    # About the whole table, and so given to the first of its groups alone.
    table_notes: Sequence[str] = ()
    left_out: int = 0
    group: str | None = None
    alternatives: Sequence[Model] = ()
    question: Question | None = None
    sequential: bool = False
    # Whether the rows only stand in for values that were given by their n, mean and sd.
    summarised: bool = False
    # The sequential update whose first rows these are.
    stage_of: str | None = None
    # The size and hash of each table that went into a stored prior.
    in_prior: Sequence[tuple[int, str]] = ()

    @cached_property
    def reference(self) -> Updated:
        return Updated(self.prior, self.rows)

    @property
    def posterior(self) -> Model:
        return self.reference.model

    @cached_property
    def data_sha256(self) -> str:
        """Of the values as parsed, so that it is the same however the file was saved."""
        return digest_of(self.rows.columns, getattr(self.prior, "labels", None))

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        # A matrix model simulates in a frame of its own, which an improper prior lacks.
        return self.posterior.simulate(params, rows, rng)

    def twin(self, geometry: "Geometry | None" = None) -> "ModelTarget":
        return our_twin(self.prior, self.rows, geometry)

    def pairing(self, reference: Reference, twin: "Target") -> "Pairing":
        from conjcheck.validation.cases.pairing import Forecast, Pairing

        posterior = self.posterior
        forecast = Forecast(posterior.new_row(), posterior.predictives, posterior.predictive_columns)
        return Pairing(reference, twin, {}, True, forecast)

    def content(self) -> list[Any]:
        """What a record depends on, beside the description."""
        return [[model.state() for model in (self.prior, *self.alternatives)], self.sequential, self.summarised]

    def _amount(self) -> str | None:
        model = self.prior.likelihood_model()
        amount = model.amount(self.rows)
        if amount == self.rows.n:
            return None
        if "exposure" in model.roles:
            return f"{plural(self.rows.total(self.rows.y), 'event')} over an exposure of {number(amount, digits=7)}"
        counted = plural(amount, model.unit.removesuffix("s"))
        return f"{plural(self.rows.n, 'lifetime')} with {counted}" if "event" in model.roles else counted

    def _events(self) -> float | None:
        roles = self.prior.likelihood_model().roles
        is_count = self.rows.y.ndim == 1 and (roles["y"] is BINARY or bool({"trials", "exposure"} & roles.keys()))
        return self.rows.total(self.rows.y) if is_count and self.rows.n else None

    def description(self) -> CaseRecord:
        known = plain(self.prior.likelihood_model().given("known"))
        return CaseRecord(
            name=self.name,
            model=self.prior.name,
            statement=self.prior.statement,
            source=self.source,
            notes=[
                *self.table_notes,
                *[f"{plural(self.left_out, 'row')} with a missing value left out."] * bool(self.left_out),
            ],
            table_notes=list(self.table_notes),
            in_prior=[Absorbed(n=n, data_sha256=digest) for n, digest in self.in_prior],
            group=self.group,
            stage_of=self.stage_of,
            n=round(self.rows.n),
            amount=self._amount(),
            events=self._events(),
            left_out=self.left_out,
            prior=self.prior.stated(),
            known=known,
            borrowed=Borrowing.of(self.prior),
            reference_prior=self.prior.is_reference,
            data_sha256=self.data_sha256,
        )
