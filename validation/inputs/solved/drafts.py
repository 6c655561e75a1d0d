"""A model that is to be solved, with the description of its input, before anything is asked of it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from conjcheck.analytic.core.domains import Array
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.case import CaseRecord


class Draft(NamedTuple):
    model: ProbabilisticModel
    description: CaseRecord
    # The places in the table of the rows that were used, where those are known.
    table_rows: Array | None = None

    def described(self, **changes: Any) -> "Draft":
        return self._replace(description=self.description.model_copy(update=changes))

    def noted(self, notes: Sequence[str] = (), *, of_table: Sequence[str] = ()) -> "Draft":
        """With these notes before those that it has. Those `of_table` are about the whole table, not this group."""
        earlier = self.description
        return self.described(notes=[*of_table, *notes, *earlier.notes], table_notes=[*of_table, *earlier.table_notes])


def draft_of(model: ProbabilisticModel) -> Draft:
    """Described by what the model says of itself."""
    about = model.describe()
    description = CaseRecord(
        name=about.name,
        model=about.kind,
        statement=about.statement,
        prior=dict(about.priors),
        n=about.rows,
        amount=about.amount,
        events=about.events,
        data_sha256=digest_of(about.data, about.labels) if about.data else None,
        reported=list(about.reported),
        choices=list(about.choices),
        notes=list(about.notes),
    )
    return Draft(model, description)
