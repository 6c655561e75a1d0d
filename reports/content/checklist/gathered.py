"""The one list of a whole report, with an item for each subject over all its cases."""

from collections import defaultdict
from collections.abc import Sequence

from conjcheck.analytic.core.phrases import listed, sentence
from conjcheck.reports.content import analysis, answer
from conjcheck.reports.content.checklist import advice, draws, pairs
from conjcheck.reports.content.checklist.items import Item, Status, Subject, in_order, worst_status
from conjcheck.reports.content.opening import least_accurate
from conjcheck.reports.content.overview import Overview
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import plural

# How many warnings on a comparison of models are quoted.
_MOST_WARNINGS = 3
# How many things that were left out are named.
_MOST_UNCHECKED = 4


def _subject_of_fault(case: CaseRecord) -> Subject | None:
    """Returns the subject of the fault that the answer's first line names."""
    faults = [] if case.sameness else draws.telling_faults(case.checks)
    return draws.subject_of(faults[0], case.basis) if faults else None


def on_verdict(case: CaseRecord) -> list[Item]:
    """Returns the items that bear on a case's verdict, the worst first."""
    items = pairs.of_case(case, case.sameness) if case.sameness else draws.of_case(case)
    return in_order(items, _subject_of_fault(case))


def _in_brief(case: CaseRecord) -> list[Item]:
    """Returns one item in place of all those on the draws: the worst, or else that of the tests."""
    items = on_verdict(case)
    if case.mcmc is None:
        return items or [Item(Subject.MCMC, Status.NOT_RUN, "The answer was found without it.")]
    status = worst_status(items)
    if not status.is_fault:
        items = [item for item in items if item.subject is Subject.REFERENCE]
    return [Item(Subject.MCMC, items[0].status, items[0].text)]


def _share(count: int, total: int, noun: str) -> str:
    if count < total:
        return f"{count:,} of {plural(total, noun)}"
    return f"both {noun}s" if total == 2 else f"all {plural(total, noun)}"


def _over_cases(entries: Sequence[tuple[CaseRecord, Item]], total: int, noun: str) -> Item:
    """Returns one item for those of one subject, each given with its case. There are `total` cases, the worst first."""
    status = worst_status(item for _, item in entries)
    alike = [(case, item) for case, item in entries if item.status is status]
    case, item = alike[0]
    if total == 1 or (status is Status.NOT_RUN and len(alike) == total):
        return item
    share = _share(len(alike), total, noun)
    if status is Status.NOT_RUN:
        return item._replace(text=f"In {share}. {item.text}")
    if status.is_fault:
        above_all = ", above all" if len(alike) > 1 else ":"
        return item._replace(text=f"In {share}{above_all} “{case.name}”. {item.text}")
    text = f"In {share}." if len(alike) == total else f"In the {plural(len(alike), noun)} where it was run."
    if item.subject is Subject.ERRORS:
        text += f" {least_accurate([case for case, _ in alike])}"
    return item._replace(text=text)


def _by_subject(entries: Sequence[tuple[CaseRecord, Item]], total: int, noun: str) -> list[Item]:
    """Returns one item for each subject among the entries."""
    grouped = defaultdict(list)
    for case, item in entries:
        grouped[item.subject].append((case, item))
    return [_over_cases(alike, total, noun) for alike in grouped.values()]


def _on_comparisons(cases: Sequence[CaseRecord]) -> list[Item]:
    warnings = analysis.warnings_on_rivals(cases)
    if not warnings:
        return []
    text = " ".join(warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        text += f" {len(warnings) - _MOST_WARNINGS:,} more are in results.json."
    return [Item(Subject.COMPARISON, Status.NEEDS_LOOK, text)]


def _on_unchecked(cases: Sequence[CaseRecord]) -> list[Item]:
    phrases = list(dict.fromkeys(phrase for case in cases for phrase in case.unchecked))
    if not phrases:
        return []
    return [Item(Subject.UNCHECKED, Status.NOT_RUN, sentence(f"no check looked at {listed(phrases, _MOST_UNCHECKED)}"))]


def of_report(overview: Overview) -> list[Item]:
    """Returns the items, the worst first."""
    cases = [overview.cases[position] for position in overview.worst_first]
    items_of = _in_brief if overview.is_analysis else on_verdict
    on_verdicts = [(case, item) for case in cases for item in items_of(case)]
    items = _by_subject(on_verdicts, len(cases), "case")

    # Samplers or fits that share a model share its advice.
    targets = overview.targets_of(overview.worst_first)
    on_advice = [(target, item) for target in targets for item in advice.of_case(target)]
    items += _by_subject(on_advice, len(targets), "case" if len(targets) == len(cases) else "target")
    items += _on_comparisons(overview.targets) + _on_unchecked(overview.cases)
    said = answer.lines(overview)
    items = [item._replace(text="See the answer above.") if item.text in said else item for item in items]
    return in_order(items, _subject_of_fault(cases[0]))
