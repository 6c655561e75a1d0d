"""Clauses on a comparison, a ranking and a borrowed prior, which a report's opening and a methods sentence share."""

from collections.abc import Sequence

from conjcheck.validation.results.records.analyses import Best, Borrowing, Rival
from conjcheck.validation.results.wording import bayes_factor, chance, listed, number, plural, rounded_up

_MOST_RIVALS = 4


def predicted_name(part: str, row: int) -> str:
    """Among the quantities that draws are judged on."""
    return f"{part} at row {row}"


def favoured(rivals: Sequence[Rival]) -> list[str]:
    clauses = []
    by_factor = sorted((r for r in rivals if r.log_bayes_factor is not None), key=lambda r: -(r.log_bayes_factor or 0))
    if others := by_factor[1 : 1 + _MOST_RIVALS]:
        factors = [f"{bayes_factor(each.log_bayes_factor or 0)} against “{each.name}”" for each in others]
        clauses.append(f"the Bayes factor for “{by_factor[0].name}” was {listed(factors)}")
    by_loo = sorted((r for r in rivals if r.elpd_difference is not None), key=lambda r: -(r.elpd_difference or 0))
    if others := by_loo[1 : 1 + _MOST_RIVALS]:
        gaps = [
            f"{abs(each.elpd_difference or 0):,.1f} (standard error {each.elpd_difference_se:,.1f}) above “{each.name}”"
            for each in others
        ]
        clauses.append(f"by leave-one-out cross-validation, the elpd of “{by_loo[0].name}” was {listed(gaps)}")
    return clauses


def on_ranking(label: str, best: Best) -> str:
    loss = "" if best.expected_loss is None else f", with an expected loss of {number(best.expected_loss, digits=3)}"
    return f"the probability that {best.parameter} is greatest in {label} was {chance(best.probability or 0)}{loss}"


def on_borrowing(borrowed: Borrowing) -> str:
    robust = f", with a weight of {borrowed.robust:g} on a vague one" * bool(borrowed.robust)
    without = f", or {borrowed.informative_ess:.3g} without the vague part" * bool(borrowed.robust)
    return (
        f"the borrowed prior was the meta-analytic-predictive distribution of {borrowed.source}, fitted to within "
        f"{rounded_up(borrowed.error):.2g} in its CDF by {plural(borrowed.components, 'conjugate component')}"
        f"{robust}, and its effective sample size (ELIR) was {borrowed.ess:.3g} {borrowed.unit}{without}"
    )
