"""A model whose posterior the solver finds: a user's own, a formula, or a ready one."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import product
from typing import Any

import cloudpickle
import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.core.errors import InputError, Unsolvable
from conjcheck.analytic.core.expressions import Expression, evaluate, names_in
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.clock import Progress, ProgressReport
from conjcheck.analytic.solver.plan import Request
from conjcheck.analytic.solver.solution import ModelContext, Solution
from conjcheck.front_ends.interface import ProbabilisticModel
from conjcheck.front_ends.rows import Predictor
from conjcheck.front_ends.solving import solve_model
from conjcheck.mcmc_models.target import Geometry, SamplerTarget
from conjcheck.validation.advice.own_model import advise_from
from conjcheck.validation.advice.power_scaling import scale_priors
from conjcheck.validation.advice.prior_check import explain_solved_prior
from conjcheck.validation.advice.solved_fit import check_solved_fit
from conjcheck.validation.cases.model import CaseModel, Streams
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


def solution_of(
    model: ProbabilisticModel,
    request: Request,
    progress: Progress,
    predict: Callable[[Reference, Any], Any] | None = None,
    notes: Sequence[str] = (),
) -> Solution:
    """Solves the model, and hands the solution what is known of it. Raises `Unsolvable` if that cannot be done."""

    def report_solving(report: ProgressReport) -> None:
        progress(report._replace(text=f"Solving: {report.text}"))

    interpretation = model.interpretation
    context = ModelContext(model.name, interpretation.hidden, interpretation.optional, model.observed, predict, notes)
    return solve_model(model, request, context, report_solving)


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
    # It is solved where its case runs, and once for all the samplers that are compared there.
    _solutions: dict[bool, Solution | Refusal] = field(default_factory=dict, init=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the model, with any functions of the user's in it, and solves it itself."""
        arguments = [getattr(self, key.name) for key in fields(self) if key.init]
        return _unpacked, (cloudpickle.dumps(arguments),)

    @property
    def front_end(self) -> ProbabilisticModel:
        return self.model

    def require_feasible(self, settings: Settings, has_draws: bool) -> None:
        if settings.task == "prior" and self.model.priors is None:
            raise InputError(f"a {self.model.noun} is in one piece, so it has no prior to give advice on")

    def solve(self, is_hurried: bool, progress: Progress) -> Reference | Refusal:
        if is_hurried not in self._solutions:
            request = Request(self.solving.tolerance, self.solving.budget, is_hurried)
            try:
                self._solutions[is_hurried] = solution_of(self.model, request, progress)
            except Unsolvable as error:
                self._solutions[is_hurried] = Refusal(error)
        return self._solutions[is_hurried]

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

    def advise(self, posterior: Posterior, rng: np.random.Generator, progress: Progress) -> PriorCheck | None:
        if self.model.priors is None:
            return None
        if self.description.is_prior_alone:
            return explain_solved_prior(posterior)
        advice = scale_priors(posterior, self.model.priors, self._unscalable, rng, progress)
        advice.absorb(self._check_fit(posterior.reference, rng, progress))
        return advice

    def _check_fit(self, solution: Reference, rng: np.random.Generator, progress: Progress) -> PriorCheck:
        """By the distribution of each row where that is known, and otherwise by the model's own forward draws."""
        assert isinstance(solution, Solution)
        likelihood = self.model.interpretation.likelihood
        if likelihood is not None:
            return check_solved_fit(solution, self._unscalable, likelihood, rng, progress)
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
