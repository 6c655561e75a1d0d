"""The third stage: advice on the prior and the fit. It never changes a verdict."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjcheck.validation.cases.case import Case
from conjcheck.validation.cases.model import Adviser, SoundDraws
from conjcheck.validation.cases.posterior import Posterior, Refusal
from conjcheck.validation.decision.conclusion import describe_error
from conjcheck.validation.decision.terms import Evidence
from conjcheck.validation.results.records.advice import PriorCheck
from conjcheck.validation.results.verdicts import Verdict

if TYPE_CHECKING:
    from conjcheck.validation.stages.judge import Judgement


class Advice(NamedTuple):
    """One part of the advice, or why it failed."""

    prior_check: PriorCheck | None = None
    error: str | None = None


def advisers_for(
    case: Case, posterior: Posterior | Refusal, judgements: Sequence["Judgement"], *, has_fits: bool
) -> list[Adviser]:
    """They go by the posterior or, where there is none, by the first of the judged fits that is sound."""
    if isinstance(posterior, Posterior):
        return case.model.advisers(posterior, None, has_fits)
    sound = (draws for draws in map(_sound_draws, judgements) if draws is not None)
    return case.model.advisers(None, next(sound, None), has_fits)


def advise(adviser: Adviser, rng: np.random.Generator) -> Advice:
    """It returns any failure."""
    try:
        return Advice(adviser(rng))
    except Exception as error:
        return Advice(error=f"The prior could not be checked: {describe_error(error)}")


def _sound_draws(judgement: "Judgement") -> SoundDraws | None:
    """Advice needs less of draws than a paper does: that no fault was found in them, and that they have mixed."""
    fit = judgement.fit
    evidence = Evidence(judgement.conclusion.checks)
    ess = evidence.value("least ESS")
    if fit is None or fit.positions is None or ess is None:
        return None
    if judgement.conclusion.verdict is Verdict.DISAGREE or evidence.failed("least ESS"):
        return None
    is_finite = np.isfinite(fit.positions).all(axis=0)
    weights = np.ones(is_finite.sum()) if fit.draws.weights is None else fit.draws.weights.ravel()[is_finite]
    return SoundDraws(fit.positions[:, is_finite], weights / weights.sum(), ess)
