"""The third stage: advice on the prior and the fit. It never changes a verdict."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjcheck.analytic.core.domains import Array
from conjcheck.analytic.solver.clock import Progress
from conjcheck.validation.advice.own_model import advise_from
from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.posterior import Posterior
from conjcheck.validation.decision.conclusion import describe_error
from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.options import Settings
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.verdicts import Verdict

if TYPE_CHECKING:
    from conjcheck.validation.stages.judge import Judgement


class Advice(NamedTuple):
    # None where the model has none to give, or it failed.
    prior_check: PriorCheck | None = None
    # What was not looked at, each as a phrase.
    unchecked: Sequence[str] = ()
    error: str | None = None


def advise(case: Case, basis: "Posterior | Judgement", settings: Settings, progress: Progress) -> Advice:
    """From the posterior or, where there is none, from the draws that were judged. It returns any failure."""
    rng = case.generator(settings.seed, "prior")
    try:
        if isinstance(basis, Posterior):
            return Advice(case.model.advise(basis, rng, progress))
        return _advise_from_draws(case, basis, rng)
    except Exception as error:
        return Advice(error=f"The prior could not be checked: {describe_error(error)}")


def _advise_from_draws(case: Case, judgement: "Judgement", rng: np.random.Generator) -> Advice:
    """Draws are all that it has to go by, so it waits until they are in no doubt."""
    model = case.model.front_end
    fit = judgement.fit
    if model is None or fit is None or fit.positions is None or model.simulator is None:
        return Advice()
    conclusion = judgement.conclusion
    if conclusion.verdict is Verdict.DISAGREE or Evidence(conclusion.checks).failed("least ESS"):
        if not model.simulator.observed:
            return Advice()
        return Advice(unchecked=["the fit to the data, which needs sound draws"])

    positions = fit.positions
    weights = np.isfinite(positions).all(axis=0).astype(float)
    if fit.draws.weights is not None:
        weights *= fit.draws.weights.ravel()

    def resample(count: int) -> Array:
        return rng.choice(positions, count, p=weights / weights.sum(), axis=1)

    return Advice(advise_from(model, resample, rng))
