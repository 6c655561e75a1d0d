"""A model before it is solved, with what is known of it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.expressions import Expression
from conjcheck.analytic.handover import Observed
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.clock import Progress, ProgressReport
from conjcheck.analytic.solver.solution import ModelContext, Solution
from conjcheck.mcmc_models.by_row import ByRow
from conjcheck.mcmc_models.describing import observations
from conjcheck.validation.cases.case import Addition
from conjcheck.validation.cases.parts import Likelihood
from conjcheck.validation.cases.predictions import Predictor, predicted, prediction_frame, prediction_records
from conjcheck.validation.inputs.new_rows import NewRows
from conjcheck.validation.inputs.solved.solving import solve_model
from conjcheck.validation.options import Solving
from conjcheck.validation.results.records.case import CaseRecord


class Draft(NamedTuple):
    # In PyMC, or a LogDensity.
    model: Any
    description: CaseRecord
    # As a reference has them.
    hidden: Collection[str] = ()
    optional: Collection[str] = ()
    # Free variables whose priors are not varied for advice.
    unscalable: Collection[str] = ()
    additions: Mapping[str, Addition] = {}
    # Or why its fit cannot be checked.
    likelihood: Likelihood | str | None = None
    # Derived quantities that are shown unasked.
    standing: Mapping[str, Expression] = {}
    # How it would predict new rows. This may hold what cannot be sent to another process.
    predicting: Callable[[NewRows], Predictor] | None = None
    # Data that enter by the Potential of that name; and the places in the table of the rows that were used.
    by_potential: Mapping[str, Array] = {}
    rows: Array | None = None
    # By term of a regression: the level that the others are compared with.
    baselines: Mapping[str, str] = {}
    # Makes the PyMC model that a sampler gets, if that has other free variables than the one that is solved.
    reparameterised: Callable[[], Any] | None = None

    def observed(self) -> Observed | None:
        if isinstance(model := self.model, LogDensity):
            return None
        values = {**observations(model), **self.by_potential}
        return Observed(values, partial(ByRow(model).log_likelihood, values), model.named_vars_to_dims, model.coords)

    def predictor(self, new: NewRows) -> Predictor:
        if self.predicting is None:
            hint = ": for survival at other times, give times" * (self.description.model == "weibull")
            raise InputError(f"predict: the {self.description.model} model has no inputs that new rows could set{hint}")
        return self.predicting(new)

    def _predict(self, reference: Reference, data: Any) -> pd.DataFrame:
        predictor = self.predictor(NewRows(data))
        return prediction_frame(
            prediction_records(predictor, predicted(reference, predictor, np.random.default_rng(0)).marginals)
        )

    def notes(self) -> list[str]:
        """For a solution, which has no other place to say that rows were left out, or what was assumed."""
        description = self.description
        notes = list(description.notes)
        if description.left_out:
            notes.insert(0, f"Rows left out for a missing value: {description.left_out:,}.")
        return notes

    def described(self, **changes: Any) -> "Draft":
        return self._replace(description=self.description.model_copy(update=changes))

    def noted(self, notes: Sequence[str] = (), *, of_table: Sequence[str] = ()) -> "Draft":
        """These go before the notes that it has."""
        old = self.description
        return self.described(notes=[*of_table, *notes, *old.notes], table_notes=[*of_table, *old.table_notes])

    def solved(
        self, solving: Solving, progress: Progress, is_hurried: bool = False, notes: Sequence[str] = ()
    ) -> Solution:
        """`notes` go before the solver's own."""

        def labelled(report: ProgressReport) -> None:
            progress(report._replace(text=f"Solving: {report.text}"))

        context = ModelContext(
            hidden=self.hidden, optional=self.optional, observed=self.observed(), predict=self._predict, notes=notes
        )
        return solve_model(self.model, solving.tolerance, labelled, solving.budget, is_hurried, context)
