"""What a report gives once for all its cases: a headline, their common facts and notes, and the tables across them."""

from collections.abc import Sequence

from conjcheck.reports.content import analysis, facts, fits, matrix, question_tables
from conjcheck.reports.content.facts import Fact
from conjcheck.reports.content.overview import Overview
from conjcheck.reports.content.table import Table
from conjcheck.validation.results.records.case import CaseRecord, Results
from conjcheck.validation.results.verdicts import Verdict
from conjcheck.validation.results.wording import plural


def headline(results: Results) -> str:
    """Returns one line that counts the verdicts and the cases with advice."""
    verdicts = [case.verdict for case in results.cases]
    counts = [f"{verdicts.count(verdict):,} {verdict}" for verdict in Verdict if verdict in verdicts]
    text = f"{plural(len(verdicts), 'case')}: {', '.join(counts) or 'no MCMC was run'}."
    flagged = sum(bool(case.flagged) for case in results.cases)
    if flagged:
        text += f" Advice on the prior or the fit for {flagged:,}."
    return text


def basis_adjective(cases: Sequence[CaseRecord]) -> str:
    """Returns "exact", "weighted" or "exact or weighted", for the references of these cases."""
    bases = {case.exact.basis for case in cases if case.exact}
    return " or ".join(sorted(bases)) or "exact"


def table_notes(overview: Overview) -> list[str]:
    """Returns what was noted of each data table as a whole. Where there are several, a case's name tells them apart."""
    cases = [case for case in overview.targets if case.stage_of is None and not case.contrast]
    are_groups = all(case.group is not None for case in cases)
    only_first_has_notes = not any(case.table_notes for case in cases[1:])
    is_one_table = len(cases) == 1 or (are_groups and only_first_has_notes)
    notes = []
    for case in cases:
        prefix = "" if is_one_table else f"{case.name}: "
        notes += [prefix + note for note in case.table_notes]
    return notes


def shared_facts(results: Results) -> list[Fact]:
    """Returns the model if several cases all have it, and with it the prior and known values if those are the same."""
    facts_by_case = [facts.stated(case) for case in results.cases if not case.contrast]
    if len(facts_by_case) < 2:
        return []
    first, *others = facts_by_case
    shared = [fact for fact in first if all(fact in stated for stated in others)]
    model = first[0]
    return shared if model in shared else []


def comparisons(overview: Overview) -> list[Table]:
    """Returns the tables that every format shows above the list of cases."""
    if fits.are_several(overview.cases):
        tables = [fits.side_by_side(overview.cases)]
    else:
        tables = matrix.matrices(overview.cases)
    contrasts = question_tables.contrasts(overview.targets)
    if contrasts:
        tables.append(contrasts)
    return tables + analysis.across(overview.targets)


def provenance(results: Results) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    return f"Seed {results.seed}. {versions}."
