"""A model whose posterior the solver finds: a user's own, a formula, or a ready one."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import cloudpickle
import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.core.expressions import Expression, evaluate, names_in
from conjcheck.analytic.core.progress import ProgressReport, report
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solution import ModelContext, Solution
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.rows import Predictor
from conjcheck.front_ends.solving import solve_model
from conjcheck.mcmc_models.target import Geometry, SamplerTarget
from conjcheck.validation.advice.own_model import advise_from, advise_from_draws, without_posterior
from conjcheck.validation.advice.power_scaling import scale_priors
from conjcheck.validation.advice.prior_check import explain_solved_prior
from conjcheck.validation.advice.prior_predictive import check_prior_predictive, has_data
from conjcheck.validation.advice.reweighting import scale_from_draws
from conjcheck.validation.advice.solved_fit import check_solved_fit
from conjcheck.validation.advice.whole_prior import name_what_is_skipped, scale_whole_prior
from conjcheck.validation.cases.model import Adviser, CaseModel, SoundDraws, Streams
from conjcheck.validation.cases.parts import Response, TargetRecipe
from conjcheck.validation.cases.posterior import Posterior, Queries, Refusal
from conjcheck.validation.cases.questions import Question, scope_of
from conjcheck.validation.models.ranking import ranked_vector, standings_within
from conjcheck.validation.models.solved_scores import response_of, score_solved
from conjcheck.validation.models.survival import survival_details
from conjcheck.validation.options import Asking, Deriving, Settings, Solving
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.analyses import Score
from conjcheck.validation.results.records.case import CaseRecord

# A ratio is shown unasked only if it stays within this factor of 1, over all but this much of each tail.
_LARGEST_RATIO = 1e100
_TAIL = 1e-7


def solution_of(model: ProbabilisticModel, request: Request, context: ModelContext | None = None) -> Solution:
    """Solves the model, and adds what is known of it to the `context`. Raises `Unsolvable` if that cannot be done."""
    report(ProgressReport("Solving: choosing a method"))
    interpretation = model.interpretation
    context = replace(
        context or ModelContext(),
        name=model.name,
        hidden=interpretation.hidden,
        optional=interpretation.optional,
        observed=model.observed,
    )
    return solve_model(model, request, context)


@dataclass(frozen=True, eq=False)
class SolvedModel(CaseModel):
    model: ProbabilisticModel
    description: CaseRecord
    solving: Solving
    asking: Asking
    # Here `best` means that the entries of one of its own vectors are ranked.
    deriving: Deriving
    predictor: Predictor | None = None
    # The places in the table of the rows that were used, where those are known.
    table_rows: Array | None = None
    # One that the user has found already.
    solution: Solution | None = None
    # It is solved where its case runs, and once for all the samplers that are compared there.
    _solutions: dict[float | None, Solution | Refusal] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the model, with any functions of the user's in it, and solves it itself."""
        arguments = [getattr(self, key.name) for key in fields(self) if key.init]
        return _unpacked, (cloudpickle.dumps(arguments),)

    @property
    def front_end(self) -> ProbabilisticModel:
        return self.model

    def require_feasible(self, settings: Settings, has_draws: bool) -> None:
        model = self.model
        if settings.task == "prior" and model.priors is None and model.log_prior is None:
            problem = f"a {model.noun} is in one piece, so it has no prior to give advice on"
            remedy = model.missing_parts.get("log_prior")
            raise InputError(f"{problem}: {remedy}" if remedy else problem)

    def solve(self, sufficient: float | None) -> Reference | Refusal:
        if self.solution:
            return self.solution
        if sufficient not in self._solutions:
            request = Request(self.solving.tolerance, self.solving.budget, sufficient)
            try:
                self._solutions[sufficient] = solution_of(self.model, request)
            except Unsolvable as error:
                self._solutions[sufficient] = Refusal(error)
        return self._solutions[sufficient]

    @property
    def needs_solving(self) -> bool:
        return self.solution is None

    @property
    def stated_solving(self) -> Solving:
        return self.solving

    def queries(self, reference: Reference) -> Queries:
        variables = [variable for variable in reference.variables if variable.name not in reference.hidden]
        scope = scope_of(variables, self.deriving.derive, _showable(self.model.interpretation.ratios, reference))
        question = None
        if self.asking.question is not None:
            question = Question.about(self.asking.question, self.asking.threshold, scope)
        if self.deriving.best:
            self._ranked_vector(reference)  # a vector that is not there is bad input
        return Queries(question, scope.defined, self.predictor)

    def _ranked_vector(self, reference: Reference) -> Any:
        pooling = self.description.pooling
        usual = [pooling.variable] if pooling else list(self.model.interpretation.baselines)
        return ranked_vector(reference, self.asking.parameter, usual)

    @property
    def options_needing_reference(self) -> Sequence[str]:
        options = {
            "question": self.asking.question,
            "derive": self.deriving.derive,
            "predict": self.predictor,
            "best": self.deriving.best,
        }
        return [name for name, value in options.items() if value]

    @property
    def recipe(self) -> TargetRecipe:
        return TargetRecipe(self._target, is_reparameterised=self.model.is_reparameterised)

    def _target(self, geometry: Geometry | None) -> SamplerTarget:
        return self.model.target()

    @cached_property
    def _unscalable(self) -> set[str]:
        """The variables whose priors are not varied."""
        unscalable = set(self.model.interpretation.unscalable)
        if self.model.priors:
            unscalable.update(self.model.priors.unscalable)
        return unscalable

    def advisers(self, posterior: Posterior | None, draws: SoundDraws | None, is_brief: bool) -> list[Adviser]:
        model = self.model
        if model.priors is None:
            return self._advisers_without_priors(posterior, draws)
        if posterior and self.description.is_prior_alone:
            return [lambda rng: explain_solved_prior(posterior)]
        advisers: list[Adviser] = [partial(check_prior_predictive, model)]
        if posterior:
            advisers.append(partial(scale_priors, posterior, model, self._unscalable, is_brief=is_brief))
            advisers.append(partial(self._check_fit, posterior.reference))
        elif draws:
            advisers.append(partial(scale_from_draws, draws, model, self._unscalable))
            advisers.append(partial(advise_from_draws, model, draws))
        elif has_data(model):
            advisers.append(lambda rng: without_posterior())
        return advisers

    def _advisers_without_priors(self, posterior: Posterior | None, draws: SoundDraws | None) -> list[Adviser]:
        model = self.model
        advisers: list[Adviser] = []
        if model.log_prior:
            solution = posterior.reference if posterior else None
            advisers.append(partial(scale_whole_prior, model, solution if isinstance(solution, Solution) else draws))
        if model.missing_parts:
            advisers.append(partial(name_what_is_skipped, model))
        return advisers

    def _check_fit(self, solution: Reference, rng: np.random.Generator) -> PriorCheck:
        """By the distribution of each row where that is known, and otherwise by the model's own forward draws."""
        assert isinstance(solution, Solution)
        likelihood = self.model.interpretation.likelihood
        if likelihood is not None:
            return check_solved_fit(solution, self._unscalable, likelihood, rng)
        density = self.model.density
        assert density
        return advise_from(self.model, lambda count: density.positions_from(solution, count, rng), rng)

    def details(self, posterior: Posterior, streams: Streams) -> dict[str, Any]:
        interpretation = self.model.interpretation
        details: dict[str, Any] = {}
        if interpretation.survival:
            details |= survival_details(interpretation.survival, posterior.reference, streams)
        if self.deriving.best:
            vector = self._ranked_vector(posterior.reference)
            baseline = interpretation.baselines.get(vector.name)
            details["best_within"] = standings_within(posterior.reference, vector, baseline, streams("best_within"))
        return details

    def response(self) -> Response:
        return response_of(self.model, self.table_rows)

    def scores(self, posterior: Posterior, name: str | None, rng: np.random.Generator) -> list[Score]:
        solution = posterior.reference
        assert isinstance(solution, Solution)
        called = name or self.description.name
        return [score_solved(self.model, solution, called, self.description.prior, self._unscalable, rng)]


def _unpacked(packed: bytes) -> SolvedModel:
    return SolvedModel(*pickle.loads(packed))


def _showable(ratios: Mapping[str, Expression], reference: Reference) -> dict[str, Expression]:
    """The ratios that a float can hold. That of a coefficient of an input in tiny units is too large."""
    showable = {}
    for name, expression in ratios.items():
        entries = names_in(expression)
        if not all(entry in reference.marginals for entry in entries):
            continue
        ends = {entry: reference.marginals[entry].ppf(np.array([_TAIL, 1 - _TAIL])) for entry in entries}
        corners = np.transpose([*product(*ends.values())])
        values = evaluate(expression, dict(zip(ends, corners, strict=True)))
        if ((values > 1 / _LARGEST_RATIO) & (values < _LARGEST_RATIO)).all():
            showable[name] = expression
    return showable
