"""A closed-form model with a prior and the rows of a table."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from functools import cached_property
from typing import Any

from conjcheck.analytic.core.rows import Rows
from conjcheck.analytic.updating.model import Model, plain
from conjcheck.analytic.updating.posterior import Updated
from conjcheck.validation.cases.case import Case, digest_of
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records import Absorbed, CaseRecord
from conjcheck.validation.results.storage import versions
from conjcheck.validation.results.wording import number, plural


@dataclass(frozen=True)
class TableCase(Case):
    prior: Model
    rows: Rows
    _: KW_ONLY
    left_out: int = 0
    group: str | None = None
    alternatives: Sequence[Model] = ()
    question: Question | None = None
    sequential: bool = False
    # Whether the rows only stand in for values that were given by their n, mean and sd.
    summarised: bool = False
    # The sequential case whose first rows these are.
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

    def _identity(self) -> list[Any]:
        return [self.data_sha256, self.prior.name, self.group]

    def fingerprint(self, settings: Settings) -> str:
        priors = [model.state() for model in (self.prior, *self.alternatives)]
        about: list[Any] = [
            self.name,
            self.source,
            self.notes,
            self.table_notes,
            self.in_prior,
            self.group,
            self.left_out,
            self.question,
            self.sequential,
            self.summarised,
            self.stage_of,
            self.contest,
            self.wants_advice,
        ]
        arrays, drawn = {}, self.draws
        if drawn:
            arrays = drawn.values | ({} if drawn.log_weights is None else {"log weights": drawn.log_weights})
            about += [drawn.kind, drawn.divergences, drawn.log_evidence]
        return digest_of(arrays, [self.data_sha256, priors, about, asdict(settings), self.overrides, versions()])

    def _amount(self) -> str | None:
        model = self.prior.likelihood_model()
        amount = model.amount(self.rows)
        if amount == self.rows.n:
            return None
        if "exposure" in model.roles:
            return f"{plural(self.rows.total(self.rows.y), 'event')} over an exposure of {number(amount, digits=7)}"
        counted = plural(amount, model.unit.removesuffix("s"))
        return f"{plural(self.rows.n, 'lifetime')} with {counted}" if "event" in model.roles else counted

    def blank_record(self) -> CaseRecord:
        known = plain(self.prior.likelihood_model().given("known"))
        return CaseRecord(
            name=self.name,
            model=self.prior.name,
            statement=self.prior.statement,
            source=self.source,
            notes=[
                *self.table_notes,
                *self.notes,
                *[f"{plural(self.left_out, 'row')} with a missing value left out."] * bool(self.left_out),
            ],
            table_notes=list(self.table_notes),
            in_prior=[Absorbed(n=n, data_sha256=digest) for n, digest in self.in_prior],
            group=self.group,
            stage_of=self.stage_of,
            n=round(self.rows.n),
            amount=self._amount(),
            left_out=self.left_out,
            prior=self.prior.stated(),
            known=known,
            reference_prior=self.prior.is_reference,
            data_sha256=self.data_sha256,
        )
