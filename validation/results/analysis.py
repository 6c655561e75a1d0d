"""Figures and clauses on a comparison, a ranking and other priors, which a report and a methods sentence share."""

import math
from collections.abc import Sequence

from conjcheck.analytic.core.digits import to_error
from conjcheck.validation.results.records.advice import Alternative
from conjcheck.validation.results.records.analyses import Best, Borrowing, Rival
from conjcheck.validation.results.wording import (
    BOUND_PER_ERROR,
    bayes_factor,
    chance,
    chance_error,
    listed,
    number,
    plural,
    rounded_up,
)

_MOST_RIVALS = 4


def predicted_name(part: str, row: int) -> str:
    """Among the quantities that draws are judged on."""
    return f"{part} at row {row}"


def shift_text(other: Alternative) -> str:
    shift = other.shift or 0.0
    return to_error(f"{shift:+z.2f}", shift, other.shift_error, coarsest=1)


def widening_text(other: Alternative) -> str:
    percent = 100 * (other.widening or 0)
    return to_error(f"{percent:+z.0f}", percent, 100 * (other.widening_error or 0), coarsest=10) + "%"


def factor_error(rival: Rival, rivals: Sequence[Rival]) -> float:
    """The standard error of its log Bayes factor against the best."""
    best = next((each for each in rivals if each.log_bayes_factor == 0), rival)
    if best is rival:
        return 0.0
    return math.hypot(rival.log_evidence_error or 0, best.log_evidence_error or 0) / BOUND_PER_ERROR


def gap_error(rival: Rival, rivals: Sequence[Rival]) -> float:
    """The Monte Carlo error of its elpd's difference from the best."""
    best = next((each for each in rivals if each.elpd_difference == 0), rival)
    return 0.0 if best is rival else math.hypot(rival.elpd_loo_mcse or 0, best.elpd_loo_mcse or 0)


def _gap(rival: Rival, rivals: Sequence[Rival]) -> str:
    gap = abs(rival.elpd_difference or 0)
    return to_error(f"{gap:,.1f}", gap, gap_error(rival, rivals))


def favoured(rivals: Sequence[Rival]) -> list[str]:
    clauses = []
    by_factor = sorted((r for r in rivals if r.log_bayes_factor is not None), key=lambda r: -(r.log_bayes_factor or 0))
    if others := by_factor[1 : 1 + _MOST_RIVALS]:
        factors = [
            f"{bayes_factor(each.log_bayes_factor or 0, factor_error(each, rivals))} against “{each.name}”"
            for each in others
        ]
        clauses.append(f"the Bayes factor for “{by_factor[0].name}” was {listed(factors)}")
    by_loo = sorted((r for r in rivals if r.elpd_difference is not None), key=lambda r: -(r.elpd_difference or 0))
    if others := by_loo[1 : 1 + _MOST_RIVALS]:
        gaps = [
            f"{_gap(each, rivals)} (standard error {each.elpd_difference_se:,.1f}) above “{each.name}”"
            for each in others
        ]
        clauses.append(f"by leave-one-out cross-validation, the elpd of “{by_loo[0].name}” was {listed(gaps)}")
    return clauses


def chance_of_best(best: Best) -> str:
    probability = best.probability or 0.0
    return chance(probability, chance_error(probability, best.error))


def expected_loss(best: Best) -> str:
    """A loss is a mean over the draws in which the group is not the best, and is known about as well as their count."""
    loss, behind = best.expected_loss, 1 - (best.probability or 0)
    if not loss or not behind:
        return number(loss, digits=3)
    relative_error = 2 * (best.error or 0) / BOUND_PER_ERROR * math.sqrt((2 - behind) / behind)
    return to_error(number(loss, digits=3), loss, loss * relative_error, coarsest=loss)


def on_ranking(label: str, best: Best) -> str:
    loss = "" if best.expected_loss is None else f", with an expected loss of {expected_loss(best)}"
    return f"the probability that {best.parameter} is greatest in {label} was {chance_of_best(best)}{loss}"


def on_borrowing(borrowed: Borrowing) -> str:
    robust = f", with a weight of {borrowed.robust:g} on a vague one" * bool(borrowed.robust)
    without = f", or {borrowed.informative_ess:.3g} without the vague part" * bool(borrowed.robust)
    return (
        f"the borrowed prior was the meta-analytic-predictive distribution of {borrowed.source}, fitted to within "
        f"{rounded_up(borrowed.error):.2g} in its CDF by {plural(borrowed.components, 'conjugate component')}"
        f"{robust}, and its effective sample size (ELIR) was {borrowed.ess:.3g} {borrowed.unit}{without}"
    )
