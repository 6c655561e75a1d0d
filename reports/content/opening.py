"""What a report says of all its cases together: the finding, and the tables that set them side by side."""

from collections.abc import Callable, Sequence
from functools import partial

from conjcheck.reports.content import analysis, matrix, question_tables, ranking, tables, terms
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Cell, Table
from conjcheck.validation.results import estimates, plans
from conjcheck.validation.results.records.advice import Finding
from conjcheck.validation.results.records.base import Summary
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import chance, number, plural, rounded_up, sentence

_MOST_QUOTED = 3
_OUTCOMES = {
    Verdict.DISAGREE: ("disagrees with the {} answer", "fails the check"),
    Verdict.INCONCLUSIVE: ("could not be shown to agree with the {} answer", "could not be shown to be right"),
    Verdict.AGREE: ("agrees with the {} answer", "passes the check"),
}
_LEADS = {
    Verdict.DISAGREE: "{} fails the check.",
    Verdict.INCONCLUSIVE: "The check is inconclusive.",
    Verdict.AGREE: "{} passes the check.",
}


def headline(results: Results) -> str:
    verdicts = [case.verdict for case in results.cases]
    counts = [f"{verdicts.count(verdict):,} {verdict}" for verdict in Verdict if verdict in verdicts]
    flagged = sum(bool(case.flagged) for case in results.cases)
    text = f"{plural(len(verdicts), 'case')}: {', '.join(counts) or 'no MCMC was run'}."
    return text + (f" Advice on the prior or the fit for {flagged:,}." if flagged else "")


def _basis(cases: Sequence[CaseRecord]) -> str:
    return " or ".join(sorted({case.basis for case in cases if case.exact and case.basis})) or "exact"


def least_accurate(cases: Sequence[CaseRecord]) -> str | None:
    """The realised error of the case with the mean or sd that is furthest off."""

    def error(case: CaseRecord, key: str) -> float:
        return max((abs(getattr(e, key) or 0) for e in (case.mcmc.parameters.values() if case.mcmc else ())), default=0)

    if not (measured := [case for case in cases if case.accuracy and case.exact]):
        return None
    in_mean, in_sd = (max(measured, key=partial(error, key=key)) for key in ("mean_error", "sd_error"))
    mean, sd = error(in_mean, "mean_error"), error(in_sd, "sd_error")
    # The same draws measure an sd's relative error √2 times as finely as a mean's error in sds.
    worst, other = (in_mean, in_sd) if mean >= 2**0.5 * sd else (in_sd, in_mean)
    text = f"The least accurate is “{worst.name}”. {worst.accuracy}"
    if other is worst:
        return text
    if other is in_sd:
        return f"{text} In “{other.name}”, an sd is off by {rounded_up(100 * sd):,.12g}%."
    return f"{text} In “{other.name}”, a mean is off by {rounded_up(mean):,.12g} sd."


def _on_mcmc(cases: Sequence[CaseRecord]) -> list[str]:
    judged = [case for case in cases if case.verdict]
    if not judged:
        return []
    worst, verdicts = judged[0], [case.verdict for case in judged]
    assert worst.verdict
    is_mcmc = not any(case.contest or (case.mcmc and case.mcmc.kind == "independent") for case in judged)
    subject = "MCMC" if is_mcmc else "Sampling"
    if len(cases) == 1:
        return [
            "The case could not be finished."
            if worst.error and not worst.mcmc
            else _LEADS[worst.verdict].format(subject),
            *worst.outcome,
        ]
    count, total = verdicts.count(worst.verdict), plural(len(judged), "case")
    share = f"all {total}" if count == len(judged) > 1 else f"{count:,} of {total}"
    counted = [case for case in judged if case.verdict == worst.verdict]
    solved, unsolved = _OUTCOMES[worst.verdict]
    outcome = solved.format(_basis(counted)) if all(case.exact for case in counted) else unsolved
    lead = f"{subject} {outcome} in {share}{' where it was run' * (len(judged) < len(cases))}."
    if worst.verdict == Verdict.DISAGREE and (doubtful := verdicts.count(Verdict.INCONCLUSIVE)):
        lead += f" Another {doubtful:,} {'is' if doubtful == 1 else 'are'} inconclusive."
    if worst.verdict == Verdict.AGREE:
        return [lead, *filter(None, [least_accurate(judged)])]
    return [lead, f"The worst is “{worst.name}”.", *worst.outcome]


def _about(summary: Summary) -> str:
    return f"{estimates.point(summary, 'median', 3)} (95% interval {estimates.ends(summary)})"


def _on_plan(case: CaseRecord) -> list[str]:
    assert case.design and case.plan
    design, largest = case.design, max(row.n for row in case.plan)
    reached = plans.power_reached(design, case.plan)
    return [
        *map(sentence, filter(None, [reached, plans.chances_at(design, case.plan, largest)])),
        f"Success means that the posterior probability of {design.question} reaches {design.threshold:g}.",
    ]


def _called(case: CaseRecord, name: str) -> str:
    return "the median lifetime" if case.survival and name == "median" else name


def _leading(case: CaseRecord) -> list[str]:
    """The first parameter; but of a regression, the first few slopes, since nobody asks about an intercept.

    Derived quantities come before either.
    """
    assert case.exact
    if case.derived:
        return [*case.derived, *case.reported[1:2] * bool(case.pooling)][:_MOST_QUOTED]
    names = list(case.exact.parameters)
    slopes = [name for name in names if name.partition("[")[0] in (case.reported or ["w"]) and name != "w[intercept]"]
    if case.pooling and case.reported[1:2] and case.reported[1] in names:
        return [names[0], case.reported[1]]
    return slopes[:_MOST_QUOTED] if "regression" in case.model and slopes else names[:1]


def _on_answer(case: CaseRecord) -> list[str]:
    if case.plan and case.design:
        return _on_plan(case)
    if case.is_prior_alone:
        said = [case.reason] * (case.verdict is None)
    elif case.contrast:
        first, second = (arm.group for arm in case.contrast.arms)
        greater = chance(case.contrast.probability_greater or 0)
        said = [f"The probability that {case.contrast.parameter} is greater in {first} than in {second} is {greater}."]
        if case.exact and (difference := case.exact.parameters.get("difference")):
            said.append(f"The difference has a posterior median of {_about(difference)}.")
    elif case.exact and case.exact.parameters:
        (name, summary), *others = ((_called(case, name), case.exact.parameters[name]) for name in _leading(case))
        basis = min({case.derived.get(each, case).basis or "" for each in _leading(case)}, key="exact".__eq__)
        more = "".join(f"; for {name}, {_about(summary)}" for name, summary in others)
        said = [f"For {name}, the {basis} posterior median is {_about(summary)}{more}."]
    else:
        said = []
    return said + ([tables.answer_text(case.answer), *tables.conclusion(case)] if case.answer else [])


def _on_answers(cases: Sequence[CaseRecord]) -> list[str]:
    """A paragraph for each."""
    whole = [case for case in cases if case.stage_of is None] or cases
    if len(whole) == 1:
        return [" ".join(_on_answer(whole[0]))]
    if contrasts := [case for case in cases if case.contrast and case.exact]:
        return [" ".join(_on_answer(case)) for case in contrasts[:_MOST_QUOTED]]
    firsts = [(case, *next(iter(case.exact.parameters.items()))) for case in whole if case.exact and case.group]
    if len({name for _, name, _ in firsts}) != 1:
        return []
    firsts.sort(key=lambda first: first[2].median or 0)
    (low, name, lowest), (high, _, highest) = firsts[0], firsts[-1]
    groups = plural(len({case.group for case, *_ in firsts}), "group")
    name = _called(low, name) if low.survival else f"“{name}”"
    return [
        f"Over {groups}, the {_basis(whole)} posterior median of {name} runs "
        f"from {estimates.point(lowest, 'median', 3)} in “{low.group}” "
        f"to {estimates.point(highest, 'median', 3)} in "
        f"“{high.group}”."
    ]


def _in_order(case: CaseRecord) -> list[Finding]:
    """What bears on the conclusion comes before what bears on an estimate."""
    return sorted(case.flagged, key=lambda finding: finding.topic == "sensitivity")


def _on_advice(cases: Sequence[CaseRecord]) -> list[str]:
    flagged = [case for case in cases if case.flagged]
    if not flagged:
        checked = [case.prior_check for case in cases if case.prior_check and not case.is_prior_alone]
        is_warned = any(row.warnings for case in cases if case.rival for row in case.comparison)
        fit = " or the fit" * any(check.fit for check in checked)
        return [f"Nothing about the prior{fit} needs attention."] * bool(checked and not is_warned)
    if len(cases) == 1:
        return ["The prior or the fit needs a look.", *(finding.sentence for finding in _in_order(flagged[0]))]
    worst = min(flagged, key=ranking.concern)
    share = f"{len(flagged):,} of {plural(len(cases), 'case')}"
    return [
        f"The prior or the fit needs a look in {share}, most of all in “{worst.name}”.",
        _in_order(worst)[0].sentence,
    ]


def finding(overview: Overview) -> list[str]:
    """In plain words, a paragraph each: how MCMC did, what the answer is, and what needs a look."""
    ranked = [overview.cases[i] for i in overview.worst_first]
    on_mcmc, tally = map(" ".join, (_on_mcmc(ranked), matrix.tally(overview.cases)))
    on_answers, on_advice = (
        _on_answers(overview.targets),
        " ".join(_on_advice(overview.targets_of(overview.worst_first))),
    )
    paragraphs = [on_mcmc, tally, *on_answers, *analysis.paragraphs(overview.targets), on_advice]
    if overview.results.verdict in (Verdict.AGREE, None) and any(case.flagged for case in overview.cases):
        paragraphs = [on_advice, *paragraphs[:-1]]
    return list(filter(None, paragraphs)) or [headline(overview.results)]


def table_notes(overview: Overview) -> list[str]:
    """What was noted of each table as a whole. Where there are several tables, a case's name tells them apart."""
    cases = [case for case in overview.targets if case.stage_of is None and not case.contrast]
    one_table = len(cases) == 1 or (
        all(case.group is not None for case in cases) and not any(case.table_notes for case in cases[1:])
    )
    return [note if one_table else f"{case.name}: {note}" for case in cases for note in case.table_notes]


def shared_facts(results: Results) -> list[tuple[str, str]]:
    """The model and the prior, where several cases have the same."""
    first, *others = [tables.stated(case) for case in results.cases if not case.contrast] or [[]]
    shared = [fact for fact in first if all(fact in facts for facts in others)]
    return shared if others and shared[:1] == first[:1] else []


def comparisons(overview: Overview) -> list[Table]:
    """The tables that every format shows above the list of cases."""
    contrasts = question_tables.contrasts(overview.targets)
    return [
        table for table in (*matrix.matrices(overview.cases), contrasts, *analysis.across(overview.targets)) if table
    ]


def _verdict(case: CaseRecord) -> str:
    text = (case.verdict or "–") + (f" ({case.blame})" if case.blame else "")
    return Cell(text, tone=case.verdict, order=ranking.URGENCY[case.verdict])


def _amount(case: CaseRecord) -> str:
    text = (case.amount or f"{case.n:,}") + (f" ({case.left_out:,} left out)" if case.left_out else "")
    return text if case.n or case.data_sha256 else "–"


def _estimate(case: CaseRecord) -> str:
    if not case.exact or not case.exact.parameters:
        return "–"
    name, first = next(iter(case.exact.parameters.items()))
    return Cell(f"{name}: {estimates.mean(first)}", order=first.median if first.mean is None else first.mean)


def _advice(case: CaseRecord) -> str:
    topics = dict.fromkeys(finding.topic for finding in case.flagged)
    return Cell(", ".join(topics), tone="advice") if topics else "–"


def verdicts(overview: Overview, positions: Sequence[int]) -> Table | None:
    """A row for each of several cases, without the columns that none of them fills."""
    if len(overview.cases) == 1:
        return None
    cases = [overview.cases[i] for i in positions]
    asked = list(dict.fromkeys(case.answer.question for case in cases if case.answer))

    def answer(case: CaseRecord) -> str:
        if (found := case.answer) is None:
            return "–"
        return Cell(
            f"P({found.question}): " * (len(asked) > 1) + chance(found.probability, found.total_error),
            order=found.probability,
        )

    samplers = {case.sampler for case in cases} - {None}
    columns: dict[str, Callable[[CaseRecord], str]] = {
        "Verdict": _verdict,
        "Sampler": lambda case: case.sampler if case.sampler and len(samplers) > 1 else "–",
        "Resolution": lambda case: Cell(tables.resolutions(case), order=case.resolution),
        "n": _amount,
        "Events": lambda case: Cell(number(case.events, digits=7), order=case.events),
        f"{_basis(cases).capitalize()} mean (95% interval)": _estimate,
        f"P({asked[0]})" if len(asked) == 1 else "Question": answer,
    }
    cells: dict[str, list[str]] = {"Case": [Cell(overview.cases[i].name, case=i) for i in positions]}
    cells |= {"Verdict": [], "Advice": [_advice(overview.target_of(i)) for i in positions]}
    cells |= {name: list(map(cell_of, cases)) for name, cell_of in columns.items()}
    cells = {name: column for name, column in cells.items() if name == "Case" or set(column) != {"–"}}
    used = [
        *(name.partition(" mean ")[2] or name for name in cells),
        *(finding.topic for case in cases for finding in case.flagged),
    ]
    note = terms.explain([*used, *["blame"] * any(case.blame for case in cases)], terms.OF_CASES)
    title = "Cases, worst first" if any(map(ranking.needs_attention, cases)) else "Cases"
    return Table(title, list(cells), list(zip(*cells.values(), strict=True)), note, sortable=True)


def provenance(results: Results) -> str:
    return f"Seed {results.seed}. " + ", ".join(f"{name} {version}" for name, version in results.versions.items()) + "."
