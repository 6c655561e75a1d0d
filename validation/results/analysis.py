"""Text on a comparison of models, a ranking of groups, other priors and a borrowed prior.

A report and a methods sentence both use it, so that they state the same numbers.
"""

import math
from collections.abc import Sequence

from conjcheck.analytic.core.digits import to_error
from conjcheck.analytic.core.phrases import listed
from conjcheck.validation.results.records.advice import Alternative
from conjcheck.validation.results.records.analyses import Best, Borrowing, Rival
from conjcheck.validation.results.wording import (
    BOUND_PER_ERROR,
    bayes_factor,
    chance,
    chance_error,
    number,
    plural,
    rounded_up,
)

# The most models that a sentence compares with the best.
_MOST_RIVALS = 4


def predicted_name(part: str, row: int) -> str:
    """A prediction's name among the quantities that draws are judged on."""
    return f"{part} at row {row}"


def shift_text(other: Alternative) -> str:
    """How far another prior moves an estimate, without the unit."""
    shift = other.shift or 0.0
    return to_error(f"{shift:+z.2f}", shift, other.shift_error, coarsest=1)


def widening_text(other: Alternative) -> str:
    """How much another prior widens a posterior, as a percentage."""
    percent = 100 * (other.widening or 0)
    error = 100 * (other.widening_error or 0)
    return to_error(f"{percent:+z.0f}", percent, error, coarsest=10) + "%"


def factor_error(rival: Rival, rivals: Sequence[Rival]) -> float:
    """The standard error of a model's log Bayes factor against the best."""
    best = next((other for other in rivals if other.log_bayes_factor == 0), rival)
    if best is rival:
        return 0.0
    return math.hypot(rival.log_evidence_error or 0, best.log_evidence_error or 0) / BOUND_PER_ERROR


def gap_error(rival: Rival, rivals: Sequence[Rival]) -> float:
    """The Monte Carlo error of the difference between a model's elpd and the best."""
    best = next((other for other in rivals if other.elpd_difference == 0), rival)
    if best is rival:
        return 0.0
    return math.hypot(rival.elpd_loo_mcse or 0, best.elpd_loo_mcse or 0)


def favoured(rivals: Sequence[Rival]) -> list[str]:
    """Clauses that say which model the data favour: by the Bayes factor, and by cross-validation."""
    clauses = []
    with_factor = [rival for rival in rivals if rival.log_bayes_factor is not None]
    if len(with_factor) > 1:
        best, *others = sorted(with_factor, key=lambda rival: -(rival.log_bayes_factor or 0))
        factors = [_factor_against(other, rivals) for other in others[:_MOST_RIVALS]]
        clauses.append(f"the Bayes factor for “{best.name}” was {listed(factors)}")
    with_elpd = [rival for rival in rivals if rival.elpd_difference is not None]
    if len(with_elpd) > 1:
        best, *others = sorted(with_elpd, key=lambda rival: -(rival.elpd_difference or 0))
        gaps = [_gap_above(other, rivals) for other in others[:_MOST_RIVALS]]
        clauses.append(f"by leave-one-out cross-validation, the elpd of “{best.name}” was {listed(gaps)}")
    return clauses


def _factor_against(rival: Rival, rivals: Sequence[Rival]) -> str:
    factor = bayes_factor(rival.log_bayes_factor or 0, factor_error(rival, rivals))
    return f"{factor} against “{rival.name}”"


def _gap_above(rival: Rival, rivals: Sequence[Rival]) -> str:
    gap = abs(rival.elpd_difference or 0)
    text = to_error(f"{gap:,.1f}", gap, gap_error(rival, rivals))
    return f"{text} (standard error {rival.elpd_difference_se:,.1f}) above “{rival.name}”"


def chance_of_best(best: Best) -> str:
    """A group's probability of being the best, with the digits that are known."""
    probability = best.probability or 0.0
    return chance(probability, chance_error(probability, best.error))


def expected_loss(best: Best) -> str:
    """A group's expected loss, with the digits that are known.

    A loss is a mean over the draws in which the group is not the best, and is known about as well as their count.
    """
    loss = best.expected_loss
    chance_behind = 1 - (best.probability or 0)
    text = number(loss, digits=3)
    if not loss or not chance_behind:
        return text
    relative_error = 2 * (best.error or 0) / BOUND_PER_ERROR * math.sqrt((2 - chance_behind) / chance_behind)
    return to_error(text, loss, loss * relative_error, coarsest=loss)


def on_ranking(label: str, best: Best) -> str:
    """A clause on one group's standing."""
    loss = "" if best.expected_loss is None else f", with an expected loss of {expected_loss(best)}"
    return f"the probability that {best.parameter} is greatest in {label} was {chance_of_best(best)}{loss}"


def on_borrowing(borrowed: Borrowing) -> str:
    """A clause on where a borrowed prior came from, and how much it weighs."""
    origin = (
        f"the borrowed prior was the meta-analytic-predictive distribution of {borrowed.source}, fitted to within "
        f"{rounded_up(borrowed.error):.2g} in its CDF by {plural(borrowed.components, 'conjugate component')}"
    )
    weight = f"its effective sample size (ELIR) was {borrowed.ess:.3g} {borrowed.unit}"
    if borrowed.robust:
        origin += f", with a weight of {borrowed.robust:g} on a vague one"
        weight += f", or {borrowed.informative_ess:.3g} without the vague part"
    return f"{origin}, and {weight}"
