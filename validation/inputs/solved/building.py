"""The cases of a model that is solved, however it was given: by name, by formula, in PyMC or Bambi, or as a density."""

import pickle
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pymc as pm

from conjcheck.analytic.core.errors import InputError, Unsolvable, unknown
from conjcheck.analytic.core.expressions import Expression, evaluate, names_in
from conjcheck.analytic.log_density import LogDensity
from conjcheck.analytic.reference import Reference
from conjcheck.analytic.solver.clock import Progress, ProgressReport
from conjcheck.analytic.solver.solution import Solution
from conjcheck.mcmc_models.describing import describe_model, prior_draws, unscalable_priors
from conjcheck.mcmc_models.from_bambi import is_bambi
from conjcheck.mcmc_models.target import Geometry, Target
from conjcheck.validation.advice.own_model import advise_own_model
from conjcheck.validation.advice.power_scaling import scale_priors
from conjcheck.validation.advice.prior_check import explain_solved_prior
from conjcheck.validation.advice.solved_fit import check_solved_fit
from conjcheck.validation.cases.case import Adviser, Case, ReadDraws
from conjcheck.validation.cases.own_model import OwnModel
from conjcheck.validation.cases.parts import Response, TargetRecipe
from conjcheck.validation.cases.predictions import Predictor
from conjcheck.validation.cases.questions import Question
from conjcheck.validation.catalogue.ready import READY
from conjcheck.validation.inputs.deriving import ranked, ranked_within, scope_of
from conjcheck.validation.inputs.new_rows import NewRows
from conjcheck.validation.inputs.solved.drafts import Draft
from conjcheck.validation.inputs.solved.formula.bambi_models import bambi_draft, formula_drafts
from conjcheck.validation.inputs.solved.own.inspecting import inspected
from conjcheck.validation.inputs.solved.own.predictions import from_containers
from conjcheck.validation.inputs.solved.own.targets import as_written
from conjcheck.validation.inputs.solved.ready.models import prior_draft, ready_drafts
from conjcheck.validation.inputs.solved.scores import response_of, scores_of
from conjcheck.validation.options import Asking, Deriving, Reading, Settings, Solving, take
from conjcheck.validation.results.digests import digest_of
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.records.analyses import Score
from conjcheck.validation.results.records.case import CaseRecord

_QUIET = 3.0  # seconds


def own_draft(model: object) -> Draft:
    if isinstance(model, LogDensity):
        statement = f"a function of {', '.join(variable.name for variable in model.variables)}"
        return Draft(model, CaseRecord(name="model", model="log density", statement=statement, n=0, prior={}))
    if is_bambi(model):
        return bambi_draft(model)
    if not isinstance(model, pm.Model):
        raise InputError(f"a PyMC or Bambi model or a conjcheck.LogDensity is needed, not {type(model).__name__}")
    priors, likelihoods, observations = describe_model(model)
    description = CaseRecord(
        name=model.name or "model",
        model="PyMC",
        statement="; ".join(f"{name} ~ {law}" for name, law in (likelihoods | priors).items()),
        prior=priors,
        n=sum(map(len, observations.values())),
        data_sha256=digest_of(observations, None) if observations else None,
    )
    return Draft(model, description, predicting=partial(from_containers, model))


def drafts_of(model: Any, data: Any, options: dict[str, Any], task: str) -> list[Draft]:
    """Reads and checks the input, and solves nothing yet."""
    if not isinstance(model, str):
        for key in [*options, *["data"] * (data is not None)]:
            kind = "LogDensity" if isinstance(model, LogDensity) else "PyMC model"
            raise InputError(f"a {kind} holds its own data and priors, and takes no {key}")
        return [own_draft(model)]
    if task == "prior" and model in READY and data is None and "y" not in options:
        return [prior_draft(READY[model], options)]
    reading = Reading(**take(options, Reading))
    if "~" in model:
        return formula_drafts(model, data, options, reading)
    if model not in READY:
        raise InputError(f"{unknown('ready model', model, READY)}; or a formula, such as 'y ~ x'")
    return ready_drafts(READY[model], data, options, reading)


class Wishes(NamedTuple):
    """What is asked of a solved model, whatever that is."""

    solving: Solving
    asking: Asking
    deriving: Deriving
    reading: Reading
    by: object

    @classmethod
    def taken(cls, options: dict[str, Any]) -> "Wishes":
        # The others that `Asking` declares mean something else to a solved model, or nothing.
        keys = ("name", "question", "threshold", *["parameter"] * bool(options.get("best")))
        asking = Asking(**{key: options.pop(key) for key in keys if key in options})
        solving, deriving = Solving(**take(options, Solving)), Deriving(**take(options, Deriving))
        return cls(solving, asking, deriving, Reading(**take(dict(options), Reading)), options.get("by"))


def solved_cases(model: Any, data: Any, options: dict[str, Any], task: str, read: ReadDraws | None) -> list[Case]:
    wishes = Wishes.taken(options)
    return cases_of_drafts(drafts_of(model, data, options, task), wishes, read)


def cases_of_drafts(drafts: Sequence[Draft], wishes: Wishes, read: ReadDraws | None) -> list[Case]:
    if read and len(drafts) > 1:
        raise InputError("draws are of one posterior, so they cannot be split by group (by)")
    solving, asking, deriving, reading, by = wishes
    new = None if deriving.predict is None else NewRows(deriving.predict, reading)
    parts = new.by_group(by, [draft.description.group for draft in drafts]) if new else [None] * len(drafts)
    # Groups are ranked against each other, and a lone model's entries among themselves.
    within = replace(deriving, predict=None, best=deriving.best and len(drafts) == 1)
    cases = [
        _Solvable(draft._replace(predicting=None), solving, asking, within, draft.predictor(own) if own else None).case(
            read
        )
        for draft, own in zip(drafts, parts, strict=True)
    ]
    return ranked(cases, asking.parameter) if deriving.best and not within.best else cases


def _showable(standing: Mapping[str, Expression], solution: Solution) -> dict[str, Expression]:
    """A coefficient of an input in tiny units has a ratio that no float can hold."""
    found = dict[str, Expression]()
    for name, expression in standing.items():
        if all(entry in solution.marginals for entry in names_in(expression)):
            ends = {entry: solution.marginals[entry].ppf(np.array([1e-7, 1 - 1e-7])) for entry in names_in(expression)}
            values = evaluate(expression, dict(zip(ends, np.transpose([*product(*ends.values())]), strict=True)))
            found |= {name: expression} if ((values > 1e-100) & (values < 1e100)).all() else {}
    return found


def _once_long() -> Progress:
    """Lines on standard error, once the work has turned out to be long, or is projected to be."""
    began = time.monotonic()

    def say(report: ProgressReport) -> None:
        if report.is_projection or time.monotonic() - began > _QUIET:
            print(report.text, file=sys.stderr, flush=True)

    return say


def _unpacked(packed: bytes) -> "_Solvable":
    return _Solvable(*pickle.loads(packed))


@dataclass
class _Solvable:
    """Solved where its case runs, and once for all the samplers that are compared there."""

    draft: Draft
    solving: Solving
    asking: Asking
    deriving: Deriving
    predictor: Predictor | None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the model, with any functions of the user's in it, and solves it itself."""
        return _unpacked, (cloudpickle.dumps((self.draft, self.solving, self.asking, self.deriving, self.predictor)),)

    def case(self, read: ReadDraws | None) -> Case:
        description, likelihood = self.draft.description, self.draft.likelihood
        name = self.asking.name or description.name
        wishes = {"derive": self.deriving.derive, "predict": self.predictor, "best": self.deriving.best}
        return Case(
            description,
            [description.statement, description.data_sha256],
            target=TargetRecipe(self._target, is_reparameterised=bool(self.draft.reparameterised)),
            simulator=None if isinstance(likelihood, str) else likelihood,
            advisers=self._advisers(),
            inspect=self._inspect,
            read_draws=read,
            additions=self.draft.additions,
            wishes=[key for key, is_given in wishes.items() if is_given],
            response=self._response,
            score=self._scores,
            require=self._require,
            prepare=self._prepare,
        ).described(name=name if description.group is None else f"{name}: {description.group}")

    def _target(self, geometry: Geometry | None) -> Target:
        return as_written(self.draft.reparameterised() if self.draft.reparameterised else self.draft.model)

    @cached_property
    def _inspect_once(self) -> Callable[[Reference | None], OwnModel]:
        return cache(partial(inspected, self.draft))

    def _inspect(self, reference: Reference | None) -> OwnModel:
        return self._inspect_once(reference)

    def _response(self) -> Response:
        return response_of(self.draft)

    def _scores(self, case: Case, rng: np.random.Generator) -> list[Score]:
        return scores_of(self.draft, self._unscalable, case, rng)

    def _require(self, case: Case, settings: Settings) -> None:
        if settings.task == "prior" and isinstance(self.draft.model, LogDensity):
            raise InputError("a LogDensity is in one piece, so it has no prior to give advice on")

    @cached_property
    def _progress(self) -> Progress:
        return _once_long()

    def _say(self, line: str) -> None:
        self._progress(ProgressReport(line))

    @cached_property
    def _outcome(self) -> Callable[[bool], Solution | Unsolvable]:
        @cache
        def solved(is_hurried: bool) -> Solution | Unsolvable:
            try:
                return self.draft.solved(self.solving, self._progress, is_hurried)
            except Unsolvable as refusal:
                return refusal

        return solved

    def _prepare(self, case: Case) -> Case:
        if isinstance(solution := self._outcome(case.is_hurried), Unsolvable):
            return replace(case, refusal=solution)
        case = replace(case, reference=solution, say=self._say).described(
            notes=[*case.description.notes, *solution.notes]
        )
        variables = [variable for variable in solution.variables if variable.name not in solution.hidden]
        scope = scope_of(variables, self.deriving.derive, _showable(self.draft.standing, solution))
        question = (
            None if self.asking.question is None else Question.about(self.asking.question, self.asking.threshold, scope)
        )
        case = replace(case, question=question, defined=scope.defined, predictor=self.predictor)
        return ranked_within(case, self.asking.parameter, self.draft.baselines) if self.deriving.best else case

    def _advisers(self) -> list[Adviser]:
        if isinstance(self.draft.model, LogDensity):
            return []
        if self.draft.description.is_prior_alone:
            return [explain_solved_prior]
        return [self._scale_priors, advise_own_model if self.draft.likelihood is None else self._check_fit]

    @cached_property
    def _unscalable(self) -> set[str]:
        if isinstance(self.draft.model, LogDensity):
            return set()
        return {*unscalable_priors(self.draft.model), *self.draft.unscalable}

    def _scale_priors(self, case: Case, rng: np.random.Generator) -> PriorCheck:
        solution = case.reference
        assert isinstance(solution, Solution)
        return scale_priors(solution, self._unscalable, case, partial(prior_draws, self.draft.model, rng=rng))

    def _check_fit(self, case: Case, rng: np.random.Generator) -> PriorCheck:
        solution = case.reference
        assert isinstance(solution, Solution) and self.draft.likelihood is not None
        return check_solved_fit(solution, self._unscalable, self.draft.likelihood, case, rng)
