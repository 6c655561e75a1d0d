"""The paragraphs that open a report, in plain words: how MCMC did, what the answer is, and what needs a look."""

from collections.abc import Sequence
from typing import Literal

from conjcheck.analytic.core.phrases import listed, sentence
from conjcheck.reports.content import analysis, fits, matrix, ranking, sameness
from conjcheck.reports.content.facts import answer_text
from conjcheck.reports.content.opening import basis_adjective, headline
from conjcheck.reports.content.overview import Overview
from conjcheck.validation.results import estimates, plans
from conjcheck.validation.results.records.advice import Answer, Finding
from conjcheck.validation.results.records.analyses import Compared, Design, PlanRow
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.records.reference import Exact
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import chance, plural, rounded_up

# How many parameters, contrasts or other priors are quoted.
_MOST_QUOTED = 3
# The verdict in words: of a report's only case; of several, against references; and of several that lack one.
_OF_ONE_CASE = {
    Verdict.DISAGREE: "{subject} fails the check.",
    Verdict.INCONCLUSIVE: "The check is inconclusive.",
    Verdict.AGREE: "{subject} passes the check.",
}
_WITH_REFERENCE = {
    Verdict.DISAGREE: "disagrees with the {basis} answer",
    Verdict.INCONCLUSIVE: "could not be shown to agree with the {basis} answer",
    Verdict.AGREE: "agrees with the {basis} answer",
}
_WITHOUT_REFERENCE = {
    Verdict.DISAGREE: "fails the check",
    Verdict.INCONCLUSIVE: "could not be shown to be right",
    Verdict.AGREE: "passes the check",
}


def paragraphs(overview: Overview) -> list[str]:
    """Returns the paragraphs. Advice comes last, unless no verdict matters more."""
    ranked = [overview.cases[position] for position in overview.worst_first]
    if fits.are_several(overview.cases):
        on_draws = [fits.tally(overview.cases), *fits.steps(overview.cases)]
    elif len(ranked) == 1 and ranked[0].sameness:
        on_draws = [sameness.answer(ranked[0], ranked[0].sameness), *ranked[0].outcome]
    elif len(ranked) == 1 and ranked[0].has_given_fit:
        on_draws = ranked[0].outcome
    else:
        on_draws = [" ".join(_on_mcmc(ranked)), " ".join(matrix.tally(overview.cases))]
    on_results = [
        *on_draws,
        *_on_answers(overview.targets),
        *analysis.paragraphs(overview.targets),
    ]
    on_advice = " ".join(_on_advice(overview.targets_of(overview.worst_first)))
    # Whoever brings a fit has asked first whether to use it.
    advice_leads = overview.advice_leads and not (ranked[0].has_given_fit or ranked[0].sameness)
    texts = [on_advice, *on_results] if advice_leads else [*on_results, on_advice]
    return [text for text in texts if text] or [headline(overview.results)]


def _largest_error(case: CaseRecord, field: Literal["mean_error", "sd_error"]) -> float:
    if case.mcmc is None:
        return 0
    return max((abs(getattr(sampled, field) or 0) for sampled in case.mcmc.parameters.values()), default=0)


def least_accurate(cases: Sequence[CaseRecord]) -> str | None:
    """Returns the realised error of the case with the mean or sd that is furthest off."""
    measured = [case for case in cases if case.accuracy and case.exact]
    if not measured:
        return None
    worst_in_mean = max(measured, key=lambda case: _largest_error(case, "mean_error"))
    worst_in_sd = max(measured, key=lambda case: _largest_error(case, "sd_error"))
    mean_error = _largest_error(worst_in_mean, "mean_error")
    sd_error = _largest_error(worst_in_sd, "sd_error")
    # The same draws measure an sd's relative error √2 times as finely as a mean's error in sds.
    worst = worst_in_mean if mean_error >= 2**0.5 * sd_error else worst_in_sd
    text = f"The least accurate is “{worst.name}”. {worst.accuracy}"
    if worst is not worst_in_sd:
        return f"{text} In “{worst_in_sd.name}”, an sd is off by {rounded_up(100 * sd_error):,.12g}%."
    if worst is not worst_in_mean:
        return f"{text} In “{worst_in_mean.name}”, a mean is off by {rounded_up(mean_error):,.12g} sd."
    return text


def _verdict_count(subject: str, verdict: Verdict, judged: Sequence[CaseRecord], case_count: int) -> str:
    """Returns in how many of the judged cases the worst verdict was given."""
    alike = [case for case in judged if case.verdict == verdict]
    if all(case.exact for case in alike):
        outcome = _WITH_REFERENCE[verdict].format(basis=basis_adjective(alike))
    else:
        outcome = _WITHOUT_REFERENCE[verdict]
    total = plural(len(judged), "case")
    share = f"all {total}" if len(alike) == len(judged) > 1 else f"{len(alike):,} of {total}"
    if len(judged) < case_count:
        share += " where it was run"
    text = f"{subject} {outcome} in {share}."
    inconclusive = sum(case.verdict == Verdict.INCONCLUSIVE for case in judged)
    if verdict == Verdict.DISAGREE and inconclusive:
        text += f" Another {inconclusive:,} {'is' if inconclusive == 1 else 'are'} inconclusive."
    return text


def _on_mcmc(ranked: Sequence[CaseRecord]) -> list[str]:
    """Returns sentences on the verdicts of cases that are ranked with the worst first."""
    judged = [case for case in ranked if case.verdict]
    if not judged:
        return []
    worst = judged[0]
    assert worst.verdict
    may_not_be_mcmc = any(case.contest or (case.mcmc and case.mcmc.kind == "independent") for case in judged)
    subject = "Sampling" if may_not_be_mcmc else "MCMC"
    if len(ranked) == 1:
        if worst.error and not worst.mcmc:
            return ["The case could not be finished.", *worst.outcome]
        return [_OF_ONE_CASE[worst.verdict].format(subject=subject), *worst.outcome]

    sentences = [_verdict_count(subject, worst.verdict, judged, len(ranked))]
    if worst.verdict != Verdict.AGREE:
        sentences += [f"The worst is “{worst.name}”.", *worst.outcome]
    elif accuracy := least_accurate(judged):
        sentences.append(accuracy)
    return sentences


def _median(summary: Summary) -> str:
    return estimates.point(summary, "median", 3)


def _median_and_interval(summary: Summary) -> str:
    return f"{_median(summary)} (95% interval {estimates.ends(summary)})"


def _on_plan(design: Design, rows: Sequence[PlanRow]) -> list[str]:
    largest_size = max(row.n for row in rows)
    clauses = [plans.power_reached(design, rows), plans.chances_at(design, rows, largest_size)]
    sentences = [sentence(clause) for clause in clauses if clause]
    sentences.append(f"Success means that the posterior probability of {design.question} reaches {design.threshold:g}.")
    return sentences


def _on_contrast(contrast: Compared, exact: Exact | None) -> list[str]:
    first, second = (arm.group for arm in contrast.arms)
    probability = chance(contrast.probability_greater or 0)
    sentences = [f"The probability that {contrast.parameter} is greater in {first} than in {second} is {probability}."]
    if exact and "difference" in exact.parameters:
        difference = _median_and_interval(exact.parameters["difference"])
        sentences.append(f"The difference has a posterior median of {difference}.")
    return sentences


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
    basis = "weighted" if "weighted" in bases else "exact"
    first, *others = names
    text = (
        f"For {_in_words(case, first)}, the {basis} posterior median is {_median_and_interval(exact.parameters[first])}"
    )
    for name in others:
        text += f"; for {_in_words(case, name)}, {_median_and_interval(exact.parameters[name])}"
    return f"{text}."


def _under_other_priors(case: CaseRecord, answer: Answer) -> list[str]:
    """Returns a sentence on whether other priors take the probability across its threshold, if any were tried."""
    others = case.prior_check.sensitivity[1:] if case.prior_check else []
    if all(prior.probability is None for prior in others):
        return []
    reaches = answer.probability >= answer.threshold
    crossings = []
    for prior in others:
        if prior.probability is not None and (prior.probability >= answer.threshold) != reaches:
            crossings.append(f"{chance(prior.probability, prior.probability_error)} under {prior.called}")
    if crossings:
        return [f"But it is {listed(crossings, _MOST_QUOTED)}."]
    return ["That conclusion is the same under each other prior tried."]


def _on_answer(case: CaseRecord) -> str:
    """Returns a paragraph on one case's estimates, and on the question that it was asked."""
    if case.plan and case.design:
        return " ".join(_on_plan(case.design, case.plan))
    sentences = []
    if case.is_prior_alone:
        if case.verdict is None:
            sentences.append(case.reason)
    elif case.contrast:
        sentences += _on_contrast(case.contrast, case.exact)
    elif case.exact and case.exact.parameters:
        sentences.append(_on_parameters(case, case.exact))
    if case.question:
        sentences.append(answer_text(case.question))
        sentences += _under_other_priors(case, case.question)
    return " ".join(sentences)


def _on_range_of_groups(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns a paragraph on the lowest and highest group, if all groups have the same first parameter."""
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


def _on_answers(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns paragraphs on the only case, or else on the first few contrasts, or else on the range of the groups."""
    without_stages = [case for case in cases if case.stage_of is None] or cases
    if len(without_stages) == 1:
        return [_on_answer(without_stages[0])]
    contrasts = [case for case in cases if case.contrast and case.exact]
    if contrasts:
        return [_on_answer(case) for case in contrasts[:_MOST_QUOTED]]
    return _on_range_of_groups(without_stages)


def _flags_in_order(case: CaseRecord) -> list[Finding]:
    """Returns the flagged advice, with what bears on the conclusion before what bears on an estimate."""
    return sorted(case.flagged, key=lambda finding: finding.topic == "sensitivity")


def _all_clear(cases: Sequence[CaseRecord]) -> list[str]:
    """Returns a sentence that nothing needs attention, if something was checked and no comparison has a warning."""
    # The prior is cleared only if it was varied.
    checks = [case.prior_check for case in cases if case.prior_check and case.prior_check.sensitivity]
    rivals = [case for case in cases if case.rival]
    has_warnings = any(rival.warnings for case in rivals for rival in case.comparison)
    has_other_model = any(case.sameness and case.verdict is not Verdict.AGREE for case in cases)
    if not checks or has_warnings or has_other_model:
        return []
    checked = "the prior or the fit" if any(check.fit for check in checks) else "the prior"
    return [f"Nothing about {checked} needs attention."]


def _on_advice(cases: Sequence[CaseRecord]) -> list[str]:
    flagged = [case for case in cases if case.flagged]
    if not flagged:
        return _all_clear(cases)
    if len(cases) == 1:
        return ["The prior or the fit needs a look.", *(finding.sentence for finding in _flags_in_order(flagged[0]))]
    worst = min(flagged, key=ranking.concern)
    share = f"{len(flagged):,} of {plural(len(cases), 'case')}"
    return [
        f"The prior or the fit needs a look in {share}, most of all in “{worst.name}”.",
        _flags_in_order(worst)[0].sentence,
    ]
