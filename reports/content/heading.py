"""What a page is about: its title, and the data and basis that all its cases share."""

import re
from collections.abc import Sequence

from conjcheck.reports.content import tables
from conjcheck.reports.content.overview import Overview
from conjcheck.validation.results.records.case import CaseRecord
from conjcheck.validation.results.wording import listed, plural

_MOST_NAMED, _MOST_COUNTED, _LONGEST_FORMULA = 2, 4, 80
_TRIALS = re.compile(r"([\d,]+) trials?")


def _model(case: CaseRecord) -> str:
    formula = re.match(r"(.*?), \w+ link(;|$)", case.statement)
    if formula and len(formula[1]) <= _LONGEST_FORMULA:
        return f"{case.model} {formula[1]}"
    return case.model if formula or case.model.endswith(("analysis", "density")) else f"{case.model} model"


def _files(cases: Sequence[CaseRecord]) -> list[str]:
    return list(dict.fromkeys(case.read_from.data for case in cases if case.read_from and case.read_from.data))


def _analysed(overview: Overview) -> list[CaseRecord]:
    """The cases whose rows no other case repeats."""
    return [case for case in overview.targets if not (case.stage_of or case.contrast)] or overview.targets


def _is_one_analysis(cases: Sequence[CaseRecord]) -> bool:
    groups = {case.group for case in cases} - {None}
    return len(cases) == 1 or (len(groups) == len(cases) and len({case.model for case in cases}) == 1)


def _subject(overview: Overview) -> str:
    cases, contrasts = _analysed(overview), [case.name for case in overview.targets if case.contrast]
    first, files = cases[0], _files(cases)
    data = f" for {listed(files, _MOST_NAMED)}" * bool(files)
    if not _is_one_analysis(cases):
        return f"{plural(len(cases), 'case')}{data}: {listed([case.name for case in cases], _MOST_NAMED)}"
    if first.design or first.calibration:
        return first.name if first.model in first.name else f"{first.name}, {_model(first)}"
    subject = "prior of the " * first.is_prior_alone + _model(first) + data
    if contrasts:
        return f"{subject}: {contrasts[0] if len(contrasts) == 1 else plural(len(contrasts), 'contrast')}"
    if first.group is not None:
        return f"{subject}, in {plural(len(cases), 'group')}"
    return subject if first.name in (first.model, "model") else f"{subject}: {first.name}"


def title(overview: Overview) -> str:
    samplers = list(dict.fromkeys(case.contest.sampler for case in overview.cases if case.contest))
    subject = _subject(overview)
    return subject[:1].upper() + subject[1:] + f", by {listed(samplers, 3)}" * bool(samplers[1:])


def shared(overview: Overview) -> list[tuple[str, str]]:
    """For a page of several cases. One alone has these in its own section."""
    if len(overview.cases) == 1:
        return []
    cases, entries = _analysed(overview), []
    if _is_one_analysis(cases) and 1 < len(cases) <= _MOST_COUNTED:
        entries.append(("Data", "; ".join(f"{case.group}: {case.counts}" for case in cases)))
    elif _is_one_analysis(cases) and len(cases) > 1:
        events = [case.events for case in cases if case.events is not None]
        counts = f"{plural(sum(case.n for case in cases), 'observation')} in {plural(len(cases), 'group')}"
        trials = [int(m[1].replace(",", "")) for case in cases if (m := _TRIALS.fullmatch(case.amount or ""))]
        known: dict[str, Sequence[float]] = {"event": events, "trial": trials}
        totals = [plural(sum(each), noun) for noun, each in known.items() if len(each) == len(cases)]
        entries.append(("Data", counts + f", with {' in '.join(totals)}" * bool(totals)))
    elif len(cases) == 1 and cases[0].data_sha256:
        entries.append(("Data", cases[0].counts))
    if _is_one_analysis(cases):
        entries += tables.sources(cases[0])
    elif files := _files(cases):
        entries.append(("Data files", listed(files, 10)))
    bases = "; ".join(sorted(set(filter(None, map(tables.basis, overview.cases)))))
    return entries + [("Basis", bases.replace("; exact,", " or"))] * bool(bases)
