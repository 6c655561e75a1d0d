"""An analysis's own result in a line or two: its estimates, its plan, or which model or group is best."""

from collections.abc import Sequence

from conjcheck.analytic.core.phrases import listed, sentence
from conjcheck.reports.content import analysis
from conjcheck.reports.content.facts import answer_text
from conjcheck.reports.content.opening import basis_adjective
from conjcheck.validation.results import estimates, plans
from conjcheck.validation.results.records.advice import Answer
from conjcheck.validation.results.records.analyses import Compared, Design, PlanRow, Pooling
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.reference import Exact
from conjcheck.validation.results.wording import chance, number, plural

# How many parameters, contrasts, sample sizes or other priors are quoted.
_MOST_QUOTED = 3


def of_analysis(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns nothing for cases that have no result in common."""
    winners = [line for line in (analysis.on_rivals(cases), analysis.on_best_group(cases)) if line]
    without_stages = [case for case in cases if case.stage_of is None] or cases
    contrasts = [case for case in cases if case.contrast and case.exact]
    if len(without_stages) == 1:
        results = _on_case(without_stages[0])
    elif all(case.rival and case.question and not case.group for case in cases):
        results = [_under_rivals(cases)]
    elif len(contrasts) == 1:
        results = _on_case(contrasts[0])
    elif contrasts:
        results = [_on_contrasts(contrasts)]
    else:
        results = _on_range_of_groups(without_stages)
    if winners and results:
        return [" ".join(winners), " ".join(results)]
    return winners or results


def _median(summary: Summary) -> str:
    return estimates.point(summary, "median", 3)


def _median_and_interval(summary: Summary) -> str:
    return f"{_median(summary)} (95% interval {estimates.ends(summary)})"


def _on_case(case: CaseRecord) -> list[str]:
    """Returns a line on one case's estimates, and one on any question that it was asked."""
    if case.plan and case.design:
        return _on_plan(case.design, case.plan)
    if case.is_prior_alone or not case.exact or not case.exact.parameters:
        result = case.reason
    elif case.contrast:
        result = _on_contrast(case.contrast, case.exact)
    else:
        result = _on_parameters(case, case.exact)
    if case.question is None:
        return [result]
    return [result, answer_text(case.question) + _under_other_priors(case, case.question)]


def _under_rivals(cases: Sequence[CaseRecord]) -> str:
    """Returns the probability of the question under each of the first few models."""
    answers = {case.rival: case.question for case in cases if case.question}
    chances = [f"{chance(each.probability, each.total_error)} under “{name}”" for name, each in answers.items()]
    first, *_ = answers.values()
    text = f"P({first.question}) is {listed(chances, _MOST_QUOTED)}."
    if len({each.probability >= each.threshold for each in answers.values()}) > 1:
        text += f" So whether it reaches {first.threshold:g} depends on which you take."
    return text


def _on_plan(design: Design, rows: Sequence[PlanRow]) -> list[str]:
    """The chances are those of the sizes that the first sentence names or, if it names none, of the largest."""
    sizes = sorted({row.n for row in plans.smallest_with_power(design, rows).values() if row})
    quoted = sizes[-_MOST_QUOTED:] or [max(row.n for row in rows)]
    clauses = [plans.power_reached(design, rows), *(plans.chances_at(design, rows, size) for size in quoted)]
    first, *others = (sentence(clause) for clause in clauses if clause)
    others.append(f"Success means that the posterior probability of {design.question} reaches {design.threshold:g}.")
    return [first, " ".join(others)]


def _on_contrast(contrast: Compared, exact: Exact) -> str:
    first, second = (arm.group for arm in contrast.arms)
    probability = chance(contrast.probability_greater or 0)
    text = f"The probability that {contrast.parameter} is greater in {first} than in {second} is {probability}."
    kinds = [kind for kind in ("difference", "ratio") if kind in exact.parameters]
    if not kinds:
        return text
    medians = [f"the {kind} is {_median_and_interval(exact.parameters[kind])}" for kind in kinds]
    return f"By their posterior medians, {' and '.join(medians)}. {text}"


def _on_contrasts(cases: Sequence[CaseRecord]) -> str:
    """Returns the probability that each of the first few groups is above the control."""
    contrasts = [case.contrast for case in cases if case.contrast]
    chances = [f"{chance(each.probability_greater or 0)} in {each.arms[0].group}" for each in contrasts]
    first = contrasts[0]
    opening = f"The probability that {first.parameter} is greater than in {first.arms[1].group}"
    return f"{opening} is {listed(chances, _MOST_QUOTED)}."


def _in_words(case: CaseRecord, name: str) -> str:
    return "the median lifetime" if case.survival and name == "median" else name


def _quoted_parameters(case: CaseRecord, exact: Exact) -> list[str]:
    """Returns the first parameter; but of a regression, the first few slopes, since nobody asks about an intercept.

    Derived quantities come before either. A pooled model adds its second reported variable, the groups' spread.
    """
    spread = case.reported[1] if case.pooling and len(case.reported) > 1 else None
    if case.derived:
        quoted = list(case.derived)
        if spread is not None:
            quoted.append(spread)
        return quoted[:_MOST_QUOTED]
    names = list(exact.parameters)
    if spread is not None and spread in names:
        return [names[0], spread]
    # A conjugate regression reports nothing by name, and calls its weights w.
    variables = case.reported or ["w"]
    slopes = [name for name in names if name.partition("[")[0] in variables and name != "w[intercept]"]
    if "regression" in case.model and slopes:
        return slopes[:_MOST_QUOTED]
    return names[:1]


def _on_parameters(case: CaseRecord, exact: Exact) -> str:
    names = _quoted_parameters(case, exact)
    bases = {case.derived[name].basis if name in case.derived else exact.basis for name in names}
    # A quantity that is counted in draws of an exact posterior is neither exact, nor of a weighted one.
    posterior = f"{exact.basis} posterior" if bases == {exact.basis} else "posterior"
    first, *others = names
    median = _median_and_interval(exact.parameters[first])
    clauses = [f"For {_in_words(case, first)}, the {posterior} median is {median}"]
    clauses += [f"for {_in_words(case, name)}, {_median_and_interval(exact.parameters[name])}" for name in others]
    text = sentence(*clauses)
    if case.pooling and case.pooling.centres:
        text += f" {_on_moderators(case.pooling, exact)}"
    return text


def _on_moderators(pooling: Pooling, exact: Exact) -> str:
    """Returns where the estimates of a meta-analysis hold, and how its mean changes from there."""
    places = [f"{name} = {number(centre)}" for name, centre in pooling.centres.items()]
    clauses = [f"that is at {listed(places, _MOST_QUOTED)}, the studies' mean"]
    for name in list(pooling.centres)[:_MOST_QUOTED]:
        if slope := exact.parameters.get(f"slope[{name}]"):
            clauses.append(f"each unit more of {name} adds {_median_and_interval(slope)} to {pooling.overall}")
    return sentence(*clauses)


def _under_other_priors(case: CaseRecord, answer: Answer) -> str:
    """Returns a further sentence, if other priors take the probability across its threshold."""
    others = case.prior_check.sensitivity[1:] if case.prior_check else []
    reaches = answer.probability >= answer.threshold
    crossings = []
    for prior in others:
        if prior.probability is not None and (prior.probability >= answer.threshold) != reaches:
            crossings.append(f"{chance(prior.probability, prior.probability_error)} under {prior.called}")
    return f" But it is {listed(crossings, _MOST_QUOTED)}." if crossings else ""


def _on_range_of_groups(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns a line on the lowest and highest group, if all groups have the same first parameter."""
    names = set()
    groups: list[tuple[CaseRecord, Summary]] = []
    for case in cases:
        if case.exact and case.group:
            name, summary = next(iter(case.exact.parameters.items()))
            names.add(name)
            groups.append((case, summary))
    if len(names) != 1:
        return []
    (name,) = names
    groups.sort(key=lambda group: group[1].median or 0)
    lowest_case, lowest = groups[0]
    highest_case, highest = groups[-1]
    count = plural(len({case.group for case, _ in groups}), "group")
    parameter = _in_words(lowest_case, name) if lowest_case.survival else f"“{name}”"
    return [
        f"Over {count}, the {basis_adjective(cases)} posterior median of {parameter} runs "
        f"from {_median(lowest)} in “{lowest_case.group}” to {_median(highest)} in “{highest_case.group}”."
    ]
