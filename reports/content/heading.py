"""What a page is about: its title, and the data and basis that all its cases share."""

import re
from collections.abc import Sequence

from conjcheck.analytic.core.phrases import listed
from conjcheck.reports.content import facts
from conjcheck.reports.content.facts import Fact
from conjcheck.reports.content.overview import Overview
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import plural

# How many files or cases a title names.
_MOST_NAMED = 2
# How many samplers a title names.
_MOST_SAMPLERS = 3
# How many variables it names, of a model that has no name.
_MOST_VARIABLES = 3
_LIBRARIES = ("PyMC", "NumPyro", "Stan")
# A formula of more characters is left out of the title.
_LONGEST_FORMULA = 80
# The data of more groups than this are given as totals.
_MOST_GROUPS_APART = 4
# How many files the list of shared facts names.
_MOST_FILES = 10
# A record holds its formula only at the start of its statement, and its number of trials only in its amount.
_FORMULA = re.compile(r"(.*?), \w+ link(;|$)")
_TRIALS = re.compile(r"([\d,]+) trials?")


def _model_name(case: CaseRecord) -> str:
    """Returns the model as a noun phrase, with its formula if it has a short one."""
    formula = _FORMULA.match(case.statement)
    if formula and len(formula[1]) <= _LONGEST_FORMULA:
        return f"{case.model} {formula[1]}"
    if formula or case.model.endswith(("analysis", "density")):
        return case.model
    if case.model in _LIBRARIES and case.name == "model" and case.prior:
        # Nothing else tells one such page from another.
        return f"{case.model} model with {listed(list(case.prior), _MOST_VARIABLES)}"
    return f"{case.model} model"


def _data_files(cases: Sequence[CaseRecord]) -> list[str]:
    return list(dict.fromkeys(case.read_from.data for case in cases if case.read_from and case.read_from.data))


def _main_cases(overview: Overview) -> list[CaseRecord]:
    """Returns the cases whose rows no other case repeats, as a stage or a contrast does."""
    cases = [case for case in overview.targets if not case.stage_of and not case.contrast]
    return cases or overview.targets


def _is_one_analysis(cases: Sequence[CaseRecord]) -> bool:
    """Returns whether there is one case, or one model with a case for each group."""
    if len(cases) == 1:
        return True
    groups = {case.group for case in cases if case.group is not None}
    models = {case.model for case in cases}
    return len(groups) == len(cases) and len(models) == 1


def _noun_for(cases: Sequence[CaseRecord]) -> str:
    """A case is one model under one sampler, so where there are several samplers these are not the cases."""
    if any(case.contest for case in cases):
        return "target"
    return "model" if all(case.rival and not case.group for case in cases) else "case"


def _subject(overview: Overview) -> str:
    cases = _main_cases(overview)
    files = _data_files(cases)
    for_files = f" for {listed(files, _MOST_NAMED)}" if files else ""
    if not _is_one_analysis(cases):
        names = listed([case.name for case in cases], _MOST_NAMED)
        return f"{plural(len(cases), _noun_for(cases))}{for_files}: {names}"

    first = cases[0]
    if first.sameness and not first.exact:
        return f"a comparison of {' and '.join(party.title for party in first.sameness.parties)}"
    if first.design or first.calibration:
        return first.name if first.model in first.name else f"{first.name}, {_model_name(first)}"
    subject = _model_name(first) + for_files
    if first.is_prior_alone:
        subject = f"prior of the {subject}"
    contrasts = [case.name for case in overview.targets if case.contrast]
    if len(contrasts) == 1:
        return f"{subject}: {contrasts[0]}"
    if contrasts:
        return f"{subject}: {plural(len(contrasts), 'contrast')}"
    if first.group is not None:
        return f"{subject}, in {plural(len(cases), 'group')}"
    if first.name in (first.model, "model"):
        return subject
    return f"{subject}: {first.name}"


def title(overview: Overview) -> str:
    subject = _subject(overview)
    if any(case.has_given_fit for case in overview.cases) and len(overview.targets) == 1:
        fit_count = len(overview.cases)
        return f"{'A fit' if fit_count == 1 else plural(fit_count, 'fit')} of the {subject}"
    samplers = list(dict.fromkeys(case.contest.sampler for case in overview.cases if case.contest))
    by_samplers = f", by {listed(samplers, _MOST_SAMPLERS)}" if len(samplers) > 1 else ""
    return subject[:1].upper() + subject[1:] + by_samplers


def _totals(cases: Sequence[CaseRecord]) -> str:
    """Returns the amount of data in all the groups. Events and trials are given if every group has them."""
    events = [case.events for case in cases if case.events is not None]
    matches = [_TRIALS.fullmatch(case.amount or "") for case in cases]
    trials = [int(match[1].replace(",", "")) for match in matches if match]
    totals = []
    if len(events) == len(cases):
        totals.append(plural(sum(events), "event"))
    if len(trials) == len(cases):
        totals.append(plural(sum(trials), "trial"))
    text = f"{plural(sum(case.n for case in cases), 'observation')} in {plural(len(cases), 'group')}"
    return f"{text}, with {' in '.join(totals)}" if totals else text


def _data_of_analysis(cases: Sequence[CaseRecord]) -> list[Fact]:
    if len(cases) > _MOST_GROUPS_APART:
        return [Fact("Data", _totals(cases))]
    if len(cases) > 1:
        return [Fact("Data", "; ".join(f"{case.group}: {case.counts}" for case in cases))]
    if cases[0].data_sha256:
        return [Fact("Data", cases[0].counts)]
    return []


def shared(overview: Overview) -> list[Fact]:
    """Returns the data and the basis of a page of several cases. One case alone has these in its own section."""
    if len(overview.cases) == 1:
        return []
    cases = _main_cases(overview)
    if _is_one_analysis(cases):
        on_data = _data_of_analysis(cases) + facts.sources(cases[0])
    elif files := _data_files(cases):
        on_data = [Fact("Data files", listed(files, _MOST_FILES))]
    else:
        on_data = []
    return on_data + facts.basis(overview.cases)
