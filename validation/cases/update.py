"""An update: a closed-form model with its prior, and the rows of a table that turn that into a posterior."""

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
    from conjcheck.mcmc_models.target import Geometry, SamplerTarget
    from conjcheck.validation.cases.pairing import Pairing


def our_twin(prior: Model, rows: Rows, geometry: "Geometry | None" = None) -> "ModelTarget":
    """The target of the same model written in PyMC, whose density owes nothing to the closed form."""
    from conjcheck.mcmc_models.twins.building import in_natural_geometry, twin_target  # loads PyMC

    target = twin_target(find_pair(prior.name).twin(), prior.numbers(), rows.columns)
    return in_natural_geometry(target) if geometry == "natural" else target


@dataclass(frozen=True)
class Update:
    """A prior and its rows. They give a case its description, its reference, its twin and its simulator."""

    name: str
    prior: Model
    rows: Rows
    _: KW_ONLY
    # Where the data of a built-in example were published.
    source: str | None = None
    # Notes about the whole table, which only the first of its groups is given.
    table_notes: Sequence[str] = ()
    # The number of rows with a missing value.
    left_out: int = 0
    group: str | None = None
    # Other priors, under which the answer is compared.
    alternatives: Sequence[Model] = ()
    question: Question | None = None
    # Whether the posterior is followed as the rows arrive.
    sequential: bool = False
    # Whether the rows only stand in for values that were given by their n, mean and sd.
    summarised: bool = False
    # The name of the sequential update whose first rows these are.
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
        """A hash of the values as parsed, so that it is the same however the file was saved."""
        return digest_of(self.rows.columns, getattr(self.prior, "labels", None))

    def simulate(self, params: Params, rows: Rows, rng: np.random.Generator) -> Array:
        """A new y for these rows under each draw, shaped (draw, row, ...)."""
        # A matrix model simulates in a frame of its own, which an improper prior lacks.
        return self.posterior.simulate(params, rows, rng)

    def twin(self, geometry: "Geometry | None" = None) -> "ModelTarget":
        return our_twin(self.prior, self.rows, geometry)

    def pairing(self, reference: Reference, twin: "SamplerTarget") -> "Pairing":
        from conjcheck.validation.cases.pairing import Forecast, Pairing

        posterior = self.posterior
        forecast = Forecast(posterior.new_row(), posterior.predictives, posterior.predictive_columns)
        return Pairing(reference, twin, is_ours=True, forecast=forecast)

    def content(self) -> list[Any]:
        """What a record depends on, beside the description."""
        priors = [model.state() for model in (self.prior, *self.alternatives)]
        return [priors, self.sequential, self.summarised]

    def _amount(self) -> str | None:
        """The data in words, such as "163 trials". None where the number of rows says how much there is."""
        model = self.prior.likelihood_model()
        amount = model.amount(self.rows)
        if amount == self.rows.n:
            return None
        if "exposure" in model.roles:
            return f"{plural(self.rows.total(self.rows.y), 'event')} over an exposure of {number(amount, digits=7)}"
        counted = plural(amount, model.unit.removesuffix("s"))
        if "event" in model.roles:
            return f"{plural(self.rows.n, 'lifetime')} with {counted}"
        return counted

    def _events(self) -> float | None:
        """The total of y, where that counts successes or events."""
        roles = self.prior.likelihood_model().roles
        is_count = roles["y"] is BINARY or "trials" in roles or "exposure" in roles
        if is_count and self.rows.y.ndim == 1 and self.rows.n:
            return self.rows.total(self.rows.y)
        return None

    def description(self) -> CaseRecord:
        """A record that describes the model and the data, and has no results yet."""
        notes = list(self.table_notes)
        if self.left_out:
            notes.append(f"{plural(self.left_out, 'row')} with a missing value left out.")
        return CaseRecord(
            name=self.name,
            model=self.prior.name,
            statement=self.prior.statement,
            source=self.source,
            notes=notes,
            table_notes=list(self.table_notes),
            in_prior=[Absorbed(n=n, data_sha256=digest) for n, digest in self.in_prior],
            group=self.group,
            stage_of=self.stage_of,
            n=round(self.rows.n),
            amount=self._amount(),
            events=self._events(),
            left_out=self.left_out,
            prior=self.prior.stated(),
            known=plain(self.prior.likelihood_model().given("known")),
            borrowed=Borrowing.of(self.prior),
            reference_prior=self.prior.is_reference,
            data_sha256=self.data_sha256,
        )
