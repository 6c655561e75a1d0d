"""A conjugate model with its rows. Its posterior is a closed form, and its twin in PyMC is what gets sampled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from conjcheck.analytic.core.domains import COUNT, Array
from conjcheck.analytic.core.errors import InputError
from conjcheck.analytic.core.variables import Params, Variable, flatten
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.updating.model import Model
from conjcheck.analytic.updating.posterior import Updated
from conjcheck.validation.advice.prior_check import check_prior
from conjcheck.validation.advice.scoring import PRIOR_DRAWS, LogPriors, PriorCosts, prior_costs, score_of
from conjcheck.validation.cases.model import Adviser, CaseModel, SoundDraws, Streams
from conjcheck.validation.cases.parts import Response, TargetRecipe
from conjcheck.validation.cases.posterior import Posterior, Queries, Refusal
from conjcheck.validation.cases.update import Update
from conjcheck.validation.limits import LIMITS, require_within
from conjcheck.validation.models.learning import learning_path
from conjcheck.validation.options import DEFAULT_SAMPLES, Settings
from conjcheck.validation.results.records.analyses import Score
from conjcheck.validation.results.wording import prior_label

# In cross-validation, each distinct row costs an evaluation of its own.
_MOST_DISTINCT_ROWS = 2000


def twin_recipe(update: Update) -> TargetRecipe:
    parameters = sum(math.prod(variable.shape) for variable in update.prior.variables)
    return TargetRecipe(update.twin, update.pairing, is_twin=True, form=update.prior.name, parameters=parameters)


@dataclass(frozen=True)
class ConjugateModel(CaseModel):
    update: Update
    asked: Queries
    # False where there are so many groups that it would take too long.
    may_cross_validate: bool = True

    @property
    def variables(self) -> Sequence[Variable]:
        return self.update.prior.variables

    def require_feasible(self, settings: Settings, has_draws: bool) -> None:
        # A group with an improper posterior fails alone, but a whole table with one is bad input.
        if self.update.group is None:
            _ = self.update.reference
        if settings.task == "check" and not has_draws:
            self._require_small_enough_to_sample(settings)

    def _require_small_enough_to_sample(self, settings: Settings) -> None:
        parameters = sum(len(variable.entries) for variable in self.variables)
        require_within("sampled values", parameters * settings.chains * (settings.samples or DEFAULT_SAMPLES))
        rows = self.update.rows
        width = max(self.variables[0].shape, default=1)
        limit = "distinct data values for MCMC"
        if len(rows) * width > LIMITS[limit]:
            # The twin folds equal rows together.
            table = pd.DataFrame(np.column_stack([values for role, values in rows.columns.items() if role != "count"]))
            require_within(limit, len(table.drop_duplicates()) * width)

    def solve(self, sufficient: float | None) -> Reference | Refusal:
        try:
            return self.update.reference
        except InputError as error:
            return Refusal(error)

    def queries(self, reference: Reference) -> Queries:
        return self.asked

    @property
    def recipe(self) -> TargetRecipe:
        return twin_recipe(self.update)

    def advisers(self, posterior: Posterior | None, draws: SoundDraws | None, is_brief: bool) -> list[Adviser]:
        if self.update.stage_of is not None:  # the whole table has the advice
            return []
        return [partial(check_prior, self.update)]

    def details(self, posterior: Posterior, streams: Streams) -> dict[str, Any]:
        if not self.update.sequential:
            return {}
        return {"sequential": learning_path(self.update, streams("sequential"))}

    def response(self) -> Response:
        # Only counts are surely discrete: a model may take yes and no as numbers.
        is_discrete = True if self.update.prior.roles["y"] is COUNT else None
        return Response(self.update.rows.y, self.update.rows.count, is_discrete=is_discrete)

    def scores(self, posterior: Posterior, name: str | None, rng: np.random.Generator) -> list[Score]:
        """Of the prior, and of each alternative."""
        update = self.update
        priors = {name or prior_label(update.prior.stated()) or "your prior": update.prior}
        for number, prior in enumerate(update.alternatives, 1):
            label = prior_label(prior.stated())
            priors[label if label and label not in priors else f"alternative {number}"] = prior
        log_likelihood = self._log_likelihood_by_row()
        scores = []
        for called, prior in priors.items():
            try:
                reference = Updated(prior, update.rows)
                costs = partial(_prior_costs, prior)
                scores.append(score_of(called, reference, log_likelihood, update.rows.count, costs, rng))
            except InputError as error:
                scores.append(Score(name=called, warnings=[f"{called} has no answer: {error}."]))
        return scores

    def _log_likelihood_by_row(self) -> Any:
        """A function from draws to the log likelihood, shaped (draw, row); or the reason that there is none."""
        if self.update.summarised:
            return "the values are given in summary"
        if not self.may_cross_validate:
            return "there are too many groups"
        rows = self.update.rows.replace(count=np.ones(len(self.update.rows)))
        table = np.column_stack([*rows.columns.values()])
        _, distinct, places = np.unique(table, return_index=True, return_inverse=True, axis=0)
        if len(distinct) > _MOST_DISTINCT_ROWS:
            return f"it takes {_MOST_DISTINCT_ROWS:,} distinct rows"
        likelihood = self.update.prior.likelihood_model()

        def log_likelihood(params: Params) -> Array:
            columns = [likelihood.log_likelihood(params, rows.take(slice(row, row + 1))) for row in distinct]
            return np.column_stack(columns)[:, places.ravel()]

        return log_likelihood


def _prior_costs(prior: Model, draws: Params) -> dict[str, PriorCosts]:
    """By entry: what its prior costs the evidence."""
    costs = {}
    for name, values in flatten(prior.variables, draws).items():
        marginal = prior.marginals[name]
        lower, upper = marginal.support()
        typical = marginal.ppf((np.arange(PRIOR_DRAWS) + 0.5) / PRIOR_DRAWS)
        is_scale = lower == 0 and upper == np.inf
        at_posterior = LogPriors(values[:, None], marginal.logpdf(values))
        at_prior = LogPriors(typical[:, None], marginal.logpdf(typical))
        costs[name] = prior_costs(at_posterior, at_prior, is_positive=lower >= 0, is_scale=is_scale)
    return costs
